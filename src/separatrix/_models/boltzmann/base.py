"""What the three Boltzmann estimators share, and what the two classifiers do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from separatrix._core.certificate import Certificate, Status
from separatrix._core.errors import ParameterError
from separatrix._core.types import Array, Floats, Matrix
from separatrix._models.base import Certified
from separatrix._models.boltzmann.machine import MOST_STATES, Machine, softmax
from separatrix._models.boltzmann.model import (
    MachineModel,
    RBMClassifierModel,
    clipped,
    decision_scores,
)
from separatrix._models.boltzmann.solvers.exact import train_exactly
from separatrix._models.boltzmann.solvers.initialisation import initialise
from separatrix._models.boltzmann.solvers.problem import TOLERANCE, Fit, Problem, measure
from separatrix._models.boltzmann.solvers.stochastic import Plan, train_stochastically
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.inputs import check_features, check_labels
from separatrix._runtime.memory import require_memory
from separatrix._runtime.monitor import Monitor, monitored
from separatrix._runtime.threads import single_threaded_blas, thread_count

M = TypeVar("M", bound=MachineModel)
C = TypeVar("C", bound=RBMClassifierModel)

# What n_iter=None comes to.
_EXACT_STEPS, _LEAST_EPOCHS, _LEAST_STEPS = 200, 10, 1500


class BoltzmannEstimator(Certified[M]):
    n_components: int
    learning_rate: float
    batch_size: int
    method: str
    gibbs_steps: int
    verbose: bool | int
    random_state: Any
    max_time: float | None
    n_jobs: int | None

    def _checked(self, X: Any, fitting: bool, learning: bool = False) -> Matrix:
        """Return X within [0, 1]. To learn from other values is an error; to use them is not."""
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
        if self.method == "exact" and problem.beta and machine.states_to_enumerate > MOST_STATES:
            raise ParameterError(
                f"method='exact' sums over at most 2**{MOST_STATES.bit_length() - 1} states, too"
                f" few for {machine.inputs} columns and {machine.hidden} hidden units. Use"
                " method='pcd', or a smaller machine."
            )
        return self.method == "exact"

    def _plan(self, epochs: int, batch_size: int, adam: bool) -> Plan:
        rate, persistent = float(self.learning_rate), self.method != "cd"
        return Plan(int(epochs), int(batch_size), rate, persistent, int(self.gibbs_steps), adam)

    @contextmanager
    def _training(self) -> Iterator[Monitor]:
        with (
            single_threaded_blas(),
            np.errstate(over="ignore", invalid="ignore"),  # `_certify` reports an overflow.
            monitored(
                f"Fitting {type(self).__name__}", bool(self.verbose), self.max_time
            ) as monitor,
        ):
            yield monitor

    def _measure(self, problem: Problem) -> tuple[Status, float, float]:
        """Return the status, objective and residual that the fitted attributes earn."""
        machine = self._model.machine()
        exact = self._is_exact(machine, problem)
        objective, residual = measure(machine, problem, exact, thread_count(self.n_jobs))
        if not (np.isfinite(objective) and np.isfinite(machine.theta).all()):
            return "stopped", np.inf, np.inf
        return "stationary" if exact and residual <= TOLERANCE else "trained", objective, residual

    def _certify(self, problem: Problem, fit: Fit, monitor: Monitor) -> None:
        status, objective, residual = self._measure(problem)
        if status == "stopped":
            raise ParameterError(
                f"The weights overflowed with learning_rate={self.learning_rate}. Lower it."
            )
        self._history = fit.history
        self.certificate_ = Certificate(
            "stopped" if fit.limit else status,
            objective,
            None,
            residual,
            fit.iterations,
            monitor.seconds,
        )


class JointClassifier(ClassifierMixin, BoltzmannEstimator[C]):
    """A machine over inputs and label, which predicts the label that makes a row likeliest."""

    n_iter: int | None
    objective: str
    classes_: Array
    components_: Floats
    label_components_: Floats
    intercept_hidden_: Floats
    intercept_visible_: Floats
    intercept_label_: Floats

    def _new_machine(self, n: int) -> Machine:
        """Return a blank machine, if there is the memory to train it on n rows."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from new random weights. A sample weight scales its row's gradient."""
        self._begin_fit()
        X = self._checked(X, fitting=True)
        labels = check_labels(y, X.shape[0], sample_weight)
        self.classes_ = labels.classes
        problem = Problem.of(X, labels.codes, labels.weights, self.objective)
        rng = generator(self.random_state)
        with self._training() as monitor:
            machine = self._new_machine(len(problem.rows))
            initialise(machine, problem, rng)
            if self._is_exact(machine, problem):
                steps = _EXACT_STEPS if self.n_iter is None else self.n_iter
                fit = train_exactly(machine, problem, steps, monitor)
            else:
                batches = -(-len(problem.rows) // self.batch_size)
                enough = max(_LEAST_EPOCHS, -(-_LEAST_STEPS // batches))
                epochs = enough if self.n_iter is None else self.n_iter
                plan = self._plan(epochs, self.batch_size, adam=True)
                fit = train_stochastically(machine, problem, plan, rng, monitor)
            self._publish(machine)
            self.n_iter_ = fit.iterations
            self._certify(problem, fit, monitor)
        warn_if_stopped(self, fit.limit)
        return self

    def _publish(self, machine: Any) -> None:
        d = machine.inputs
        self.components_, self.label_components_ = (
            part.T.copy() for part in np.split(machine.weights, [d])
        )
        self.intercept_visible_, self.intercept_label_ = np.split(machine.visible_bias.copy(), [d])
        self.intercept_hidden_ = machine.hidden_bias.copy()

    def _log_joint(self, X: Any) -> Floats:
        X = self._checked(X, fitting=False)
        return self._model.log_joint(X)

    def decision_function(self, X: Any) -> Floats:
        """Return each class's log probability, or with two classes the second's log odds."""
        scores = decision_scores(self._log_joint(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the most probable class."""
        winners = self._log_joint(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> Floats:
        """Return p(y | x) for each class."""
        return softmax(self._log_joint(X))[0]

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return np.asarray(special.log_softmax(self._log_joint(X), axis=1))


def generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
