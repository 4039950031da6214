"""The unrestricted Boltzmann machine over inputs and label."""

from typing import Any

from separatrix._core.errors import ParameterError
from separatrix._models.boltzmann.base import JointClassifier
from separatrix._models.boltzmann.machine import Machine
from separatrix._models.boltzmann.model import BoltzmannClassifierModel
from separatrix._models.boltzmann.solvers.problem import Problem
from separatrix._models.boltzmann.unrestricted import MOST_ENUMERATED_HIDDEN, Unrestricted

# method="auto" is exact if neither the model's sum nor the data's has more terms than this.
_QUICK_TERMS = 2**17


class BoltzmannClassifier(JointClassifier[BoltzmannClassifierModel]):
    """Boltzmann machine over inputs, a one-hot label and hidden units, with every coupling.

    Inputs x lie in [0, 1]. The exponent of `RBMClassifier` gains ½ vᵀAv + ½ hᵀBh, where v is x
    followed by the one-hot label. Up to 10 hidden units are summed by enumeration, which makes the
    class probabilities exact; more are summed by mean field.

    Parameters
    ----------
    n_components : int, default=8
        The number of hidden units.
    method : {"auto", "exact", "pcd", "cd"}, default="auto"
        How the model's moments are found: by enumerating all states, of which there may be up to
        2**20, by persistent chains, or by chains that start at each batch. "auto" is "exact" for
        a small machine on few rows, and otherwise "pcd".
    objective, gibbs_steps, learning_rate, batch_size, n_iter, random_state, verbose, max_time, \
n_jobs
        As in `RBMClassifier`.

    Attributes
    ----------
    certificate_ : Certificate
        As in `RBMClassifier`.
    visible_couplings_ : ndarray of shape (n_features + n_classes, n_features + n_classes)
        A, which is symmetric, and zero on its diagonal and among the labels.
    hidden_couplings_ : ndarray of shape (n_components, n_components)
        B, which is symmetric, and zero on its diagonal.
    components_, label_components_, intercept_hidden_, intercept_visible_, intercept_label_, \
n_iter_, classes_, n_features_in_, feature_names_in_
        As in `RBMClassifier`, with the same shapes and places in the exponent.

    Examples
    --------
    >>> from itertools import product
    >>> from separatrix import BoltzmannClassifier
    >>> X = list(product([0, 1], repeat=4))
    >>> parity = [sum(x) % 2 for x in X]
    >>> BoltzmannClassifier(random_state=0).fit(X, parity).score(X, parity)
    1.0
    """

    _model_class = BoltzmannClassifierModel

    def __init__(
        self,
        n_components: int = 8,
        *,
        method: str = "auto",
        objective: str = "hybrid",
        gibbs_steps: int = 1,
        learning_rate: float = 0.03,
        batch_size: int = 64,
        n_iter: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.objective = objective
        self.gibbs_steps = gibbs_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.random_state = random_state
        self.verbose = verbose
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _is_exact(self, machine: Machine, problem: Problem) -> bool:
        enumerates = machine.hidden <= MOST_ENUMERATED_HIDDEN
        if self.method == "auto":
            terms = (
                max(machine.visible_states, len(problem.rows) * machine.labels) << machine.hidden
            )
            return enumerates and terms <= _QUICK_TERMS
        if self.method == "exact" and not enumerates:
            raise ParameterError(
                f"method='exact' takes at most {MOST_ENUMERATED_HIDDEN} hidden units, and"
                f" n_components is {machine.hidden}. Lower it, or use method='pcd'."
            )
        return super()._is_exact(machine, problem)

    def _new_machine(self, n: int) -> Unrestricted:
        d, k, hidden = self.n_features_in_, len(self.classes_), int(self.n_components)
        units, rows = d + k + hidden, min(self.batch_size, n)
        each = 1 << hidden if hidden <= MOST_ENUMERATED_HIDDEN else hidden
        self._require_memory(units**2 + rows * k * each // 2, units, rows)
        return Unrestricted(d, k, hidden)

    def _publish(self, machine: Any) -> None:
        super()._publish(machine)
        v = machine.visible
        self.visible_couplings_ = machine.couplings[:v, :v].copy()
        self.hidden_couplings_ = machine.couplings[v:, v:].copy()
