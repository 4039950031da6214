"""What a fit claims about itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Status = Literal["optimal", "stationary", "trained", "stopped"]
# Why a solver gave up: the argument that ran out, or the limit of float64.
StopReason: TypeAlias = Literal["max_iter", "max_fun", "max_time", "rounding"]

_STRONGEST_FIRST: tuple[Status, ...] = ("optimal", "stationary", "trained", "stopped")


@dataclass(frozen=True)
class Certificate:
    """How a fit ended and, for a convex model, how near its optimum. It prints as a sentence.

    Attributes
    ----------
    status : {"optimal", "stationary", "trained", "stopped"}
        ``"optimal"``: the problem is convex and `gap` is within tolerance. ``"stationary"``: there
        is no bound, as when it is not convex, and `residual` is within tolerance. ``"trained"``:
        the planned epochs ran; a learned kernel also has the `gap` of its final solve.
        ``"stopped"``: a limit came first, or `verify` found the claim untrue.
    objective : float
        The value reached, summed over the subproblems (such as pairs of classes).
    gap : float or None
        An upper bound on (objective − optimum) / objective, the worst over the subproblems;
        None where there is no bound.
    residual : float
        The largest violation of the optimality conditions.
    iterations : int
        The solver's steps.
    seconds : float
        The time taken.

    Examples
    --------
    >>> from separatrix import SVC
    >>> SVC().fit([[0], [1]], [0, 1]).certificate_.status
    'optimal'
    """

    status: Status
    objective: float
    gap: float | None
    residual: float
    iterations: int
    seconds: float

    def __str__(self) -> str:
        value = f"the objective, {self.objective:.7g},"
        if self.status == "trained" and self.gap is None:
            return f"Trained: {value} comes with no claim about the optimum."
        if self.gap is None:
            bound = f"has an optimality residual of {self.residual:.2g} and no proven bound"
        else:
            bound = f"is within a relative {self.gap:.2g} of the best possible"
        if self.status == "trained":
            return f"Trained: {value} {bound} given the learned metric, which comes with no claim."
        if self.status == "stopped":
            return (
                f"Stopped short of the tolerance: {value} {bound} (residual {self.residual:.2g})."
            )
        return f"{self.status.capitalize()}: {value} {bound}."


def combine(parts: Sequence[Certificate], seconds: float) -> Certificate:
    """Return the certificate of a model made of independent subproblems."""
    gaps = [part.gap for part in parts if part.gap is not None]
    return Certificate(
        status=max((part.status for part in parts), key=_STRONGEST_FIRST.index),
        objective=float(sum(part.objective for part in parts)),
        gap=float(max(gaps)) if len(gaps) == len(parts) else None,
        residual=float(max(part.residual for part in parts)),
        iterations=int(sum(part.iterations for part in parts)),
        seconds=seconds,
    )
