"""The report of training in a model file, which `inspect` and the report page show again."""

from typing import Annotated, Any, Literal, TypedDict, get_type_hints

import numpy as np
from msgspec import Meta

from separatrix._core.preprocessing import Scaling
from separatrix._formats.model_file.schema import Count, Finite, Fraction, Scalar, conforms, require
from separatrix._models.registry import offered
from separatrix._tasks.classification.evaluation import METRICS

# Log loss, which has a floor on its probabilities, goes furthest. A chart needs a range.
_Score = Annotated[float, Meta(gt=-100, lt=100)]
_Interval = Annotated[list[float], Meta(min_length=2, max_length=2)]


class _Candidate(TypedDict):
    model: str
    params: dict[str, Any]
    basis: Annotated[str, Meta(pattern=r"\A(poly|spline|rbf):[0-9]{1,6}\Z")] | None
    scaling: Scaling


class _Trial(_Candidate):
    score: _Score | None
    rows: Count
    error: str | None


class _ClassScores(TypedDict):
    label: Scalar
    rows: Count
    precision: _Score | None
    recall: _Score | None


class _Holdout(TypedDict):
    """These are the scores that every file has. A metric that is added later does not join them."""

    method: str
    rows: Count
    accuracy: _Score | None
    balanced_accuracy: _Score | None
    f1: _Score | None
    roc_auc: _Score | None
    log_loss: _Score | None
    accuracy_interval: _Interval
    metric: str
    metric_interval: _Interval | None
    baseline: Finite
    by_class: list[_ClassScores]
    confusion: list[list[Count | Finite]]


class _Report(_Candidate):
    rows: Count
    target: str
    classes: list[Scalar]
    metric: str
    class_weight: Literal["balanced"] | None
    positive: Scalar
    threshold: Fraction | None
    columns: dict[str, str]
    dropped: dict[str, str]
    notes: list[str]
    holdout: _Holdout | None
    importance: dict[str, _Score]
    leaderboard: list[_Trial]
    tuning: list[_Trial]
    seconds: Finite


def storable(value: Any) -> Any:
    """Return a report whose settings, which the user may have given as objects, print as JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(storable, value))
    return repr(value) if isinstance(value, np.random.RandomState) else value


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    return (
        all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, Scalar)
    )


def check_report(report: Any, n_classes: int) -> None:
    require(_is_plain(report), "the report")
    for key, hint in get_type_hints(_Report, include_extras=True).items():
        require(key in report and conforms(report[key], hint), f"{key} in the report")
    models = {entry["model"] for entry in (report, *report["leaderboard"], *report["tuning"])}
    require(models <= set(offered()), "model in the report")
    require(report["metric"] in METRICS, "metric in the report")
    by_class = [report["classes"]]
    if (scored := report["holdout"]) is not None:
        metric = scored["metric"]
        require(
            metric in METRICS and conforms(scored.get(metric, ""), _Score | None),
            "the score in the report",
        )
        by_class += [scored["by_class"], scored["confusion"], *scored["confusion"]]
    require(all(len(each) == n_classes for each in by_class), "the number of classes in the report")
