"""The ways to fit a kernel SVM: ours, and the peers', which are stopped once they are too slow."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Dataset, generate
from benchmarks.intelex import INTELEX, own_code_only
from benchmarks.machine import thread_counts
from benchmarks.process import limited
from benchmarks.quality.kernel_svm import Parameters
from benchmarks.rounds import MAX_SLOWDOWN, OURS, BestTimes, Outcome, Stoppable, Variants
from benchmarks.timing import timed

TOL = 1e-3
CACHE_MEGABYTES = 2048

_WARM_UP_ROWS = 600
_ENOUGH_SECONDS = 0.25
_SLACK = 0.1  # added to every limit, as a share and as seconds


class Workload(NamedTuple):
    data: str
    C: float = 10.0
    kernel: str = "rbf"
    rows: int | None = None
    sparse: bool = False
    predicts: bool = True
    cap: float = math.inf  # seconds for a peer's fit, or twice ours if that is more


class Limits(NamedTuple):
    fit: float = math.inf
    predict: float = math.inf


def ours(data: Dataset, workload: Workload) -> dict[str, Variants]:
    return {OURS: {"defaults": partial(separatrix, data, workload)}}


def scikit_learn(data: Dataset, workload: Workload) -> dict[str, Variants]:
    # LIBSVM converts to float64 and has one thread, which leaves only shrinking to choose.
    variants = {
        f"shrinking={shrinking}": Stoppable(partial(_scikit_learn, data, workload, shrinking))
        for shrinking in (True, False)
    }
    return {"scikit-learn": variants}


def intelex(data: Dataset, workload: Workload) -> dict[str, Variants]:
    """The likely winners come first, so that the others can be stopped early."""
    # The conversion is not charged to the peer. Test rows stay in float64 for every library.
    by_type = {"float32": replace(data, X=data.X.astype(np.float32)), "float64": data}
    counts = thread_counts()[::-1]
    variants = {
        f"{dtype}, n_jobs={n}": Stoppable(partial(_intelex, typed, workload, n, n == counts[0]))
        for n in counts
        for dtype, typed in by_type.items()
    }
    return {INTELEX: variants}


def all_libraries(data: Dataset, workload: Workload) -> dict[str, Variants]:
    return ours(data, workload) | intelex(data, workload) | scikit_learn(data, workload)


def limits(workload: Workload, best: BestTimes, *, own: bool, others: bool) -> Limits:
    """Return when to stop a variant.

    `own` limits the fit by the same library's best time, and `others` by the other peers'. A
    stopped fit cannot predict, so a caller sets them only if this variant cannot be the fastest at
    predicting. In a workload that does not predict, both limits always apply.
    """
    allowed = {phase: MAX_SLOWDOWN * seconds for phase, seconds in best.others.items()}
    fit = min(
        best.own.get("fit", math.inf) if own or not workload.predicts else math.inf,
        allowed.get("fit", math.inf) if others or not workload.predicts else math.inf,
    )
    fit, predict = (s * (1 + _SLACK) + _SLACK for s in (fit, allowed.get("predict", math.inf)))
    return Limits(min(fit, max(workload.cap, MAX_SLOWDOWN * best.ours["fit"])), predict)


# Each job imports its own library, so that a process holds no other.
def separatrix(data: Dataset, workload: Workload, n_jobs: int | None = None) -> Outcome:
    from separatrix import SVC

    make = partial(SVC, n_jobs=n_jobs)
    _warm_up(make, data, workload)
    return _fit_and_predict(make, data, workload, Limits())


def _scikit_learn(data: Dataset, workload: Workload, shrinking: bool, best: BestTimes) -> Outcome:
    from sklearn.svm import SVC

    make = partial(SVC, cache_size=CACHE_MEGABYTES, shrinking=shrinking)
    _warm_up(make, data, workload)
    # Both variants predict alike, so only the first has to finish.
    until = limits(workload, best, own=not shrinking, others=not shrinking)
    return _fit_and_predict(make, data, workload, until)


def _intelex(
    data: Dataset, workload: Workload, threads: int, all_cores: bool, best: BestTimes
) -> Outcome:
    with own_code_only():  # Checked separately, as the log of a stopped fit is not read.
        from sklearnex.svm import SVC

        make = partial(SVC, cache_size=CACHE_MEGABYTES, n_jobs=threads)
        _warm_up(make, data, workload)
    with own_code_only():
        # Fewer threads go on to predict only if they keep up in the fit.
        until = limits(workload, best, own=not all_cores, others=False)
        return _fit_and_predict(make, data, workload, until)


def first_use() -> None:
    from separatrix import SVC

    for classes in (2, 3):
        X, y = generate(_WARM_UP_ROWS, 3, classes)
        SVC().fit(X, y).predict(X)


def _warm_up(make: Callable[..., Any], data: Dataset, workload: Workload) -> None:
    """A first call loads code and starts threads, in every library."""
    few = slice(None, None, math.ceil(len(data.y) / _WARM_UP_ROWS))  # Rows may be sorted by class.
    model = make(kernel=workload.kernel).fit(data.X[few], data.y[few])
    if workload.predicts:
        model.predict(data.X_test[:_WARM_UP_ROWS])


def _fit_and_predict(
    make: Callable[..., Any], data: Dataset, workload: Workload, until: Limits
) -> Outcome:
    make = partial(make, C=workload.C, kernel=workload.kernel, tol=TOL)
    model, fit = timed_or_stopped(
        lambda: make().fit(data.X, data.y), Outcome({"fit": until.fit}, None, "fit")
    )
    fitted = Parameters.of(model), None
    if not workload.predicts:
        return Outcome({"fit": fit}, fitted)
    stopped = Outcome({"fit": fit, "predict": until.predict}, fitted, "predict")
    predicted, predict = timed_or_stopped(lambda: model.predict(data.X_test), stopped)
    return Outcome({"fit": fit, "predict": predict}, (fitted[0], predicted))


def timed_or_stopped(call: Callable[[], Any], stopped: Outcome) -> tuple[Any, float]:
    # A quick call repeats, so the last may start this late.
    with limited(stopped.seconds[stopped.stopped] + _ENOUGH_SECONDS, stopped):
        return timed(call, _ENOUGH_SECONDS)
