"""Classifiers that are Boltzmann machines over the inputs and a one-hot label."""

from typing import Any, Self, TypeVar

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin

from separatrix._core.errors import ParameterError
from separatrix._core.types import Array, Floats
from separatrix._models.boltzmann.base import BoltzmannEstimator, generator
from separatrix._models.boltzmann.machine import Machine, softmax
from separatrix._models.boltzmann.model import (
    BoltzmannClassifierModel,
    RBMClassifierModel,
    decision_scores,
)
from separatrix._models.boltzmann.restricted import RestrictedMachine
from separatrix._models.boltzmann.solvers.exact import train_exactly
from separatrix._models.boltzmann.solvers.problem import Problem
from separatrix._models.boltzmann.solvers.stochastic import train_stochastically
from separatrix._models.boltzmann.unrestricted import MAX_ENUMERATED_HIDDEN, UnrestrictedMachine
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.inputs import check_labels

C = TypeVar("C", bound=RBMClassifierModel)

# The defaults for n_iter=None.
_EXACT_STEPS, _MIN_EPOCHS, _MIN_STEPS = 200, 10, 1500
# method="auto" is exact if the sums over the model and over the data have at most this many terms.
_MAX_AUTO_EXACT_TERMS = 2**17
# Keeps the bias of a unit that is never on, or always on, finite.
_MIN_MEAN = 1e-3


def _initialise(machine: Machine, problem: Problem, rng: np.random.Generator) -> None:
    """Give the visible units the data's means, and the hidden ones random, centred logits.

    Small weights would not do: the model with none is a saddle point, and for a target such as
    parity a very flat one.
    """
    d, labels = machine.inputs, machine.labels
    priors = np.bincount(problem.codes, problem.row_weights, labels)
    means = np.concatenate([problem.input_means(), priors])
    W = rng.normal(0, 1 / np.sqrt(machine.visible), machine.weights.shape)
    machine.weights[:] = W
    if isinstance(machine, UnrestrictedMachine):
        machine.couplings += machine.couplings.T.copy()
    machine.hidden_bias[:] = -means @ W
    machine.visible_bias[:d] = special.logit(np.clip(means[:d], _MIN_MEAN, 1 - _MIN_MEAN))
    machine.visible_bias[d:] = np.log(np.maximum(priors, 1e-30))
    # The hidden units start with probability ½. This cancels their effect on the visible units.
    machine.visible_bias -= W.sum(axis=1) / 2


class JointClassifier(ClassifierMixin, BoltzmannEstimator[C]):
    """A machine over inputs and label, which predicts the label of highest joint probability."""

    n_iter: int | None
    objective: str
    classes_: Array
    components_: Floats
    label_components_: Floats
    intercept_hidden_: Floats
    intercept_visible_: Floats
    intercept_label_: Floats

    def _new_machine(self, n: int) -> Machine:
        """Return a machine with zero weights, if there is the memory to train it on n rows."""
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
            _initialise(machine, problem, rng)
            if self._is_exact(machine, problem):
                steps = _EXACT_STEPS if self.n_iter is None else self.n_iter
                fit = train_exactly(machine, problem, steps, monitor)
            else:
                batches = -(-len(problem.rows) // self.batch_size)
                enough = max(_MIN_EPOCHS, -(-_MIN_STEPS // batches))
                epochs = enough if self.n_iter is None else self.n_iter
                schedule = self._schedule(epochs, self.batch_size, adam=True)
                fit = train_stochastically(machine, problem, schedule, rng, monitor)
            self._set_parameters(machine)
            self.n_iter_ = fit.iterations
            self._certify(problem, fit, monitor)
        warn_if_stopped(self, fit.limit)
        return self

    def _set_parameters(self, machine: Any) -> None:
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


class RBMClassifier(JointClassifier[RBMClassifierModel]):
    """Restricted Boltzmann machine whose visible units are the inputs and a one-hot label.

    Inputs x lie in [0, 1]. With label k and hidden units h, a state has probability proportional
    to exp(cᵀx + b_k + dᵀh + hᵀWx + hᵀU_·k). The class probabilities are exact: p(k | x) is
    proportional to exp(b_k + Σ_j softplus(d_j + W_j·x + U_jk)).

    Parameters
    ----------
    n_components : int, default=64
        The number of hidden units.
    objective : {"hybrid", "discriminative", "generative"}, default="hybrid"
        What training maximises: log p(y | x) + β log p(x, y), log p(y | x), or log p(x, y).
        β is 0.05, or 2 / n_features if that is less.
    method : {"pcd", "cd", "exact"}, default="pcd"
        Persistent contrastive divergence or contrastive divergence, with Adam steps on batches.
        "exact" enumerates the smaller layer, which may have up to 2**20 states. It takes L-BFGS
        steps on all rows, and ignores the next three arguments.
    gibbs_steps : int, default=1
        The Gibbs sweeps in each step. The discriminative objective has no chains.
    learning_rate : float, default=0.03
        Adam's initial learning rate, which falls linearly to zero.
    batch_size : int, default=64
        The rows in a stochastic step, and the number of chains.
    n_iter : int, optional
        Epochs: by default 10, or as many as make 1,500 steps if that is more. For exact training,
        the maximum number of steps: by default 200.
    random_state : int or RandomState, optional
        Seeds the initial weights, the shuffling and the Gibbs chains.
    verbose : bool, default=False
        Whether to show a progress bar on a terminal.
    max_time : float, optional
        Seconds after which to stop training. The certificate is still computed.
    n_jobs : int, optional
        Threads for scoring rows. By default, the cores that this process may use.

    Attributes
    ----------
    certificate_ : Certificate
        Its objective is the mean of −log p(y | x); after exact training, minus the mean of what
        `objective` names.
    components_ : ndarray of shape (n_components, n_features)
        W, the couplings of hidden units with inputs.
    label_components_ : ndarray of shape (n_components, n_classes)
        U, their couplings with the label.
    intercept_hidden_ : ndarray of shape (n_components,)
        d, the biases of the hidden units.
    intercept_visible_ : ndarray of shape (n_features,)
        c, the biases of the inputs. They change no prediction.
    intercept_label_ : ndarray of shape (n_classes,)
        b, the biases of the label.
    n_iter_ : int
        The epochs, or exact steps, that ran.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from separatrix import RBMClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> RBMClassifier(random_state=0).fit(X, y).predict([[0, 1], [1, 1]]).tolist()
    ['differ', 'same']
    """

    _model_class = RBMClassifierModel

    def __init__(
        self,
        n_components: int = 64,
        *,
        objective: str = "hybrid",
        method: str = "pcd",
        gibbs_steps: int = 1,
        learning_rate: float = 0.03,
        batch_size: int = 64,
        n_iter: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_arguments(locals())

    def _new_machine(self, n: int) -> RestrictedMachine:
        d, k, hidden = self.n_features_in_, len(self.classes_), int(self.n_components)
        self._require_memory((d + k) * hidden, d + k + hidden, min(self.batch_size, n))
        return RestrictedMachine(d, k, hidden)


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
        As in `RBMClassifier`, but "exact" enumerates all states, of which there may be up to
        2**20. "auto" is "exact" for a small machine on few rows, and otherwise "pcd".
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
        As in `RBMClassifier`, with the same shapes and meanings.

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
        self._store_arguments(locals())

    def _is_exact(self, machine: Machine, problem: Problem) -> bool:
        enumerates = machine.hidden <= MAX_ENUMERATED_HIDDEN
        if self.method == "auto":
            terms = (
                max(machine.visible_states, len(problem.rows) * machine.labels) << machine.hidden
            )
            return enumerates and terms <= _MAX_AUTO_EXACT_TERMS
        if self.method == "exact" and not enumerates:
            raise ParameterError(
                f"method='exact' takes at most {MAX_ENUMERATED_HIDDEN} hidden units, and"
                f" n_components is {machine.hidden}. Lower it, or use method='pcd'."
            )
        return super()._is_exact(machine, problem)

    def _new_machine(self, n: int) -> UnrestrictedMachine:
        d, k, hidden = self.n_features_in_, len(self.classes_), int(self.n_components)
        units, rows = d + k + hidden, min(self.batch_size, n)
        each = 1 << hidden if hidden <= MAX_ENUMERATED_HIDDEN else hidden
        self._require_memory(units**2 + rows * k * each // 2, units, rows)
        return UnrestrictedMachine(d, k, hidden)

    def _set_parameters(self, machine: Any) -> None:
        super()._set_parameters(machine)
        v = machine.visible
        self.visible_couplings_ = machine.couplings[:v, :v].copy()
        self.hidden_couplings_ = machine.couplings[v:, v:].copy()
