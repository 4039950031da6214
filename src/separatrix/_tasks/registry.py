"""The list of all tasks."""

from separatrix._core.errors import ParameterError
from separatrix._tasks.classification.task import Classification
from separatrix._tasks.task import ScoringOptions, Task

TASKS: dict[str, type[Task]] = {task.NAME: task for task in (Classification,)}
METRICS = {name: metric for task in TASKS.values() for name, metric in task.METRICS.items()}


def checked_goal(
    metric: str, class_weight: str | None, positive: object, threshold: float | None
) -> ScoringOptions:
    """Refuse what is wrong whatever the table."""
    name = str(metric).replace("-", "_")
    if name not in METRICS:
        names = ", ".join(METRICS).replace("_", "-")
        raise ParameterError(f"--metric must be one of {names}; not {metric!r}.")
    if class_weight not in (None, "balanced"):
        raise ParameterError(f"--class-weight takes only 'balanced', not {class_weight!r}.")
    return ScoringOptions(name, class_weight == "balanced", positive, threshold)
