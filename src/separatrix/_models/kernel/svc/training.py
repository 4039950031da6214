"""From checked input to `SVC`'s fitted attributes."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, check_random_state

from separatrix._core.certificate import Limit, combine
from separatrix._core.errors import DataWarning, NotSeparableError, ParameterError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.class_names import names_of
from separatrix._models.inputs import Labels, check_labels
from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.smo.resources import Settings
from separatrix._models.kernel.svc.attributes import publish
from separatrix._models.kernel.svc.calibration import FOLDS, fit_sigmoids
from separatrix._models.kernel.svc.kernel_arguments import resolve_gamma, row_count
from separatrix._models.kernel.svc.decision import Machine, assemble
from separatrix._models.kernel.svc.one_vs_one import PairFit, solve_one_vs_one
from separatrix._models.kernel.svc.pairwise import pairs_after, pairs_of
from separatrix._runtime.monitor import Monitor, monitored
from separatrix._runtime.threads import single_threaded_blas, thread_count


def train(svc: Any, X: Any, y: Any, sample_weight: Any) -> Limit | None:
    """Set the fitted attributes, and return the limit that was met, if any."""
    rows = svc._checked(X, fitting=True)
    labels = check_labels(y, row_count(rows), sample_weight, svc.class_weight)
    data = svc._training_matrix(rows)
    with (
        single_threaded_blas(),
        monitored("Fitting the SVM", bool(svc.verbose), svc.max_time) as monitor,
    ):
        problem = Problem(svc, data, labels, monitor)
        (fits,) = problem.solve(problem.members, bounds(svc.C, labels.weights))
        problem.describe(svc, fits)
    svc.shape_fit_ = getattr(rows, "shape", (row_count(rows),))
    if callable(svc.kernel):
        svc.support_vectors_ = _safe_indexing(rows, svc.support_)
    limit = next((fit.limit for fit in fits if fit.limit), None)
    svc.fit_status_ = int(limit is not None)
    svc.certificate_ = combine([fit.certificate for fit in fits], monitor.seconds)
    return limit


class Problem:
    """The data and settings of a fit, with classes numbered by first appearance."""

    def __init__(
        self, svc: Any, data: Matrix, labels: Labels, monitor: Monitor, trial: bool = False
    ) -> None:
        self._data, self._labels, self._monitor = data, labels, monitor
        self.kernel = _resolve_kernel(svc, data, labels)
        self.order, present = labels.by_first_appearance()
        self._classes, self._weights = np.argsort(self.order)[labels.codes], labels.weights
        self.members = members_of(self._classes, self._weights, present)
        max_iter = None if svc.max_iter < 0 else min(int(svc.max_iter), 2**62)
        threads = thread_count(svc.n_jobs)
        self.settings = Settings(float(svc.tol), max_iter, svc.cache_size, threads, trial)
        self._share = 1 / (1 + FOLDS) if svc._wants_probabilities else 1.0

    def solve(
        self, members: list[Ints], U: Floats, factors: Sequence[float] = (1.0,)
    ) -> list[list[PairFit]]:
        given = self.kernel, self._data, members, U, self.settings, self._monitor
        try:
            return solve_one_vs_one(*given, self._share, factors)
        except NotSeparableError as error:
            raise _not_separable(error.witness, self._labels) from None

    def describe(self, svc: Any, fits: list[PairFit]) -> None:
        """Set the attributes that describe the pairs, and fit their sigmoids if asked."""
        k, back, machine = len(self.order), np.argsort(self.order), self._assembled(fits)
        svc.classes_, svc.class_weight_ = self._labels.classes, self._labels.class_weight
        svc._kernel, svc._class_order = self.kernel, self.order
        publish(svc, machine.renumbered(back))
        places, signs = pairs_after(back)
        steps = np.zeros((k, k), np.int64)
        for fit in fits:
            steps[fit.first, fit.second] = fit.certificate.iterations
        svc.n_iter_ = steps[pairs_of(k)][places]
        # Like the certificate's gap, the curve is that of the worst pair.
        svc._history = np.array(max((fit.history for fit in fits), key=lambda h: h[-1][1]), float)
        svc.probA_, svc.probB_ = np.empty(0), np.empty(0)
        if svc._wants_probabilities:
            sigmoids = self._sigmoids(svc, machine)
            svc.probA_, svc.probB_ = -sigmoids[places, 0], -sigmoids[places, 1] * signs

    def _assembled(self, fits: list[PairFit]) -> Machine:
        return assemble(self.kernel, self._data, self._classes, len(self.order), fits)

    def _sigmoids(self, svc: Any, machine: Machine) -> Floats:
        out_of_time, U = self._monitor.out_of_time, bounds(svc.C, self._weights)

        def refit(members: list[Ints]) -> Machine | None:
            part = None if out_of_time() else self._assembled(self.solve(members, U)[0])
            return None if out_of_time() else part

        rows = self._data, self._classes, self.members, self._weights
        rng = check_random_state(svc.random_state)
        sigmoids, in_sample = fit_sigmoids(machine, refit, *rows, rng, self.settings.threads)
        if in_sample:
            named = names_of(self._labels.classes[self.order[in_sample]])[:10]
            reason = f"Classes {named} have fewer than {FOLDS} rows, so their"
            if out_of_time():
                reason = "max_time came before cross-validation had ended, so the"
            warnings.warn(
                f"{reason} probabilities are fitted on training scores and may be too confident.",
                DataWarning,
                stacklevel=5,
            )
        return sigmoids


def members_of(classes: Ints, weights: Floats, count: int) -> list[Ints]:
    """Return the rows that have weight, for each of the first `count` classes."""
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(classes[rows], kind="stable")]
    return np.split(rows, np.cumsum(np.bincount(classes[rows], minlength=count))[: count - 1])


def bounds(C: float, weights: Floats) -> Floats:
    """Return each multiplier's upper bound. Only C = inf makes it infinite."""
    if np.isinf(C):
        return np.full(len(weights), np.inf)
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(C * weights, 1e-300, 1e290))


def _resolve_kernel(svc: Any, data: Matrix, labels: Labels) -> Kernel:
    name = "precomputed" if callable(svc.kernel) else svc.kernel
    gamma = 0.0
    if name not in ("precomputed", "linear"):
        gamma = resolve_gamma(svc.gamma, data, labels.sample_weight, thread_count(svc.n_jobs))
    kernel = Kernel(name, gamma, int(svc.degree), float(svc.coef0))
    if np.isinf(svc.C) and kernel.is_positive_semidefinite is False:
        raise ParameterError(
            f"C=inf has no solution with this {name} kernel, which is not positive"
            " semidefinite. Use a finite C, or another kernel."
        )
    return kernel


def _not_separable(witness: Any, labels: Labels) -> NotSeparableError:
    first, second = names_of(labels.classes[np.unique(labels.codes[witness > 0])])
    return NotSeparableError(
        f"No surface of this kernel separates class {first!r} from class {second!r}, to the"
        " precision of float64, so there is no hard margin. Use a finite C. The error's `witness`"
        " weights the rows of each class to the same point.",
        witness,
    )
