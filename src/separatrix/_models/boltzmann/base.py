"""The base class of the three Boltzmann estimators."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from sklearn.utils import check_random_state

from separatrix._core.certificate import Certificate, Status
from separatrix._core.errors import ParameterError
from separatrix._core.types import Matrix
from separatrix._models.base import CertifiedEstimator
from separatrix._models.boltzmann.machine import MAX_STATES, Machine
from separatrix._models.boltzmann.model import MachineModel, clipped
from separatrix._models.boltzmann.solvers.problem import (
    TOLERANCE,
    Problem,
    SolverResult,
    objective_and_residual,
)
from separatrix._models.boltzmann.solvers.stochastic import Schedule
from separatrix._models.inputs import check_features
from separatrix._runtime.memory import require_memory
from separatrix._runtime.monitor import Monitor, monitored
from separatrix._runtime.threads import single_threaded_blas, thread_count

M = TypeVar("M", bound=MachineModel)


class BoltzmannEstimator(CertifiedEstimator[M]):
    n_components: int
    learning_rate: float
    batch_size: int
    method: str
    gibbs_steps: int
    verbose: bool | int
    random_state: Any
    max_time: float | None
    n_jobs: int | None

    def _store_arguments(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: arguments[name] for name in self._model_class.RULES})

    def _checked(self, X: Any, fitting: bool, learning: bool = False) -> Matrix:
        """Return X within [0, 1]. Other values are an error in training, and clipped later."""
        X = check_features(self, X, fitting=fitting, dtype=(np.float64, np.float32))
        names = getattr(self, "feature_names_in_", None)
        return clipped(X, type(self).__name__, names, strict=fitting or learning)

    def _require_memory(self, parameters: int, units: int, rows: int) -> None:
        copies = 35 if self.method == "exact" else 8  # L-BFGS keeps its past steps.
        require_memory(
            copies * parameters + 6 * rows * units,
            f"A machine of {units:,} units, on batches of {rows:,} rows,",
            "Use fewer columns, or lower n_components or batch_size.",
        )

    def _is_exact(self, machine: Machine, problem: Problem) -> bool:
        if self.method == "exact" and problem.beta and machine.states_to_enumerate > MAX_STATES:
            raise ParameterError(
                f"method='exact' sums over at most 2**{MAX_STATES.bit_length() - 1} states, too"
                f" few for {machine.inputs} columns and {machine.hidden} hidden units. Use"
                " method='pcd', or a smaller machine."
            )
        return self.method == "exact"

    def _schedule(self, epochs: int, batch_size: int, adam: bool) -> Schedule:
        rate, persistent = float(self.learning_rate), self.method != "cd"
        return Schedule(int(epochs), int(batch_size), rate, persistent, int(self.gibbs_steps), adam)

    @contextmanager
    def _training(self) -> Iterator[Monitor]:
        title = f"Fitting {type(self).__name__}"
        with (
            single_threaded_blas(),
            np.errstate(over="ignore", invalid="ignore"),  # `_certify` reports an overflow.
            monitored(title, bool(self.verbose), self.max_time) as monitor,
        ):
            yield monitor

    def _evaluate(self, problem: Problem) -> tuple[Status, float, float]:
        """Return the status, objective and residual of the fitted attributes."""
        machine = self._model.machine()
        exact, threads = self._is_exact(machine, problem), thread_count(self.n_jobs)
        objective, residual = objective_and_residual(machine, problem, exact, threads)
        if not (np.isfinite(objective) and np.isfinite(machine.theta).all()):
            return "stopped", np.inf, np.inf
        return "stationary" if exact and residual <= TOLERANCE else "trained", objective, residual

    def _certify(self, problem: Problem, fit: SolverResult, monitor: Monitor) -> None:
        status, objective, residual = self._evaluate(problem)
        if status == "stopped":
            raise ParameterError(
                f"The weights overflowed with learning_rate={self.learning_rate}. Lower it."
            )
        self._history = fit.history
        status, seconds = "stopped" if fit.limit else status, monitor.seconds
        self.certificate_ = Certificate(status, objective, None, residual, fit.iterations, seconds)


def generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
