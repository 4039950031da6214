"""The restricted Boltzmann machine, as a transformer and a model of the data."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from separatrix._core.certificate import StopReason
from separatrix._core.errors import ParameterError
from separatrix._core.types import Array, Floats, Matrix
from separatrix._models import parameters as rules
from separatrix._models.boltzmann.base import BoltzmannEstimator, generator
from separatrix._models.boltzmann.likelihood import (
    annealed_log_partition,
    pseudo_likelihood,
    sample_inputs,
)
from separatrix._models.boltzmann.machine import MAX_STATES, dense_rows
from separatrix._models.boltzmann.model import RBMModel
from separatrix._models.boltzmann.solvers.exact import train_exactly
from separatrix._models.boltzmann.solvers.problem import Problem
from separatrix._models.boltzmann.solvers.stochastic import train_stochastically
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.inputs import check_weights
from separatrix._models.rollback import unchanged_on_failure
from separatrix._runtime.memory import require_memory
from separatrix._runtime.threads import single_threaded_blas, thread_count


class BernoulliRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BoltzmannEstimator[RBMModel]):
    """Restricted Boltzmann machine with binary units, trained for the likelihood of its inputs.

    Inputs lie in [0, 1]. A state has probability proportional to exp(cᵀv + dᵀh + hᵀWv).

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    learning_rate : float, default=0.1
        The size of a stochastic step.
    batch_size : int, default=10
        The rows in a stochastic step, and the number of persistent chains.
    n_iter : int, default=10
        The number of epochs or, for exact training, the maximum number of steps.
    verbose : bool or int, default=0
        Whether to show a progress bar on a terminal.
    random_state : int or RandomState, optional
        Seeds the initial weights, the shuffling and the Gibbs chains.
    method : {"pcd", "cd", "exact"}, default="pcd"
        Persistent contrastive divergence, contrastive divergence, or the exact gradient. That
        enumerates the smaller layer, which may have up to 20 units.
    gibbs_steps : int, default=1
        The Gibbs sweeps in each step.
    max_time : float, optional
        Seconds after which to stop training. The certificate is still computed.
    n_jobs : int, optional
        Threads for scoring rows. By default, the cores that this process may use.

    Attributes
    ----------
    certificate_ : Certificate
        Its objective is minus the mean of `score_samples`; after exact training, of
        `log_likelihood`.
    components_ : ndarray of shape (n_components, n_features)
        W, the couplings of hidden units with inputs.
    intercept_hidden_ : ndarray of shape (n_components,)
        d, the biases of the hidden units.
    intercept_visible_ : ndarray of shape (n_features,)
        c, the biases of the inputs.
    h_samples_ : ndarray of shape (batch_size, n_components)
        The chains' hidden states. Exact training has no chains, and leaves zeros.
    random_state_ : RandomState
        What `partial_fit` and `gibbs` draw from.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from separatrix import BernoulliRBM
    >>> X = [[0, 0], [0, 0], [0, 0], [1, 1], [1, 1], [0, 1], [1, 0], [1, 1]]
    >>> model = BernoulliRBM(2, method="exact", n_iter=100, random_state=0).fit(X)
    >>> np.exp(model.log_likelihood([[0, 0], [0, 1]])).round(3).tolist()
    [0.375, 0.125]
    """

    _model_class = RBMModel

    n_iter: int
    components_: Floats
    intercept_hidden_: Floats
    intercept_visible_: Floats
    h_samples_: Floats

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int = 10,
        verbose: bool | int = 0,
        random_state: Any = None,
        method: str = "pcd",
        gibbs_steps: int = 1,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store_arguments(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train from new random weights. A sample weight scales its row's gradient."""
        self._begin_fit()
        X = self._checked(X, fitting=True)
        self._start(X)
        warn_if_stopped(self, self._train(X, sample_weight, self.n_iter, self.batch_size))
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, with all of X as the batch. The certificate is then about that batch."""
        self._check_parameters()
        first = not self.__sklearn_is_fitted__()
        if not first and self.n_components != len(self.components_):
            raise ParameterError(
                f"n_components is {self.n_components}, and the machine to train further has"
                f" {len(self.components_)} hidden units. Call fit to start afresh."
            )
        with unchanged_on_failure(self):
            X = self._checked(X, fitting=first, learning=True)
            if first:
                self._start(X)
            limit = self._train(X, sample_weight, 1, X.shape[0])
        warn_if_stopped(self, limit)
        return self

    def transform(self, X: Any) -> Floats:
        """Return p(h = 1 | v) for each row and hidden unit."""
        X = self._checked(X, fitting=False)
        return self._model.hidden_probabilities(X)

    def gibbs(self, v: Any) -> Array:
        """Return the visible units, as booleans, after one Gibbs sweep from the rows v."""
        is_vector = np.ndim(v) == 1
        X = self._checked(np.asarray(v)[None] if is_vector else v, fitting=False)
        machine, rng = self._model.machine(), generator(self.random_state_)
        rows = []
        for block in machine.blocks(X.shape[0]):
            V = dense_rows(X, block)
            rows.append(
                machine.sample_visible(machine.start_chains(V, machine.posterior(V), rng), rng) > 0
            )
        return rows[0][0] if is_vector else np.concatenate(rows)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw rows of zeros and ones from the model.

        They are exact if a layer has at most 20 units. Otherwise each is the end of 1,000 Gibbs
        sweeps from one of the training chains.
        """
        check_is_fitted(self)
        if not rules.whole(1).allows(n_samples):
            raise ParameterError(f"n_samples must be a whole number from 1, not {n_samples!r}.")
        size = 4 * int(n_samples) * sum(self.components_.shape)
        require_memory(size, f"A sample of {n_samples} rows", "Draw fewer at a time.")
        with single_threaded_blas():
            return sample_inputs(
                self._model.machine(), self._chains, n_samples, generator(random_state)
            )

    def score_samples(self, X: Any) -> Floats:
        """Return each row's log pseudo-likelihood, Σ_i log p(x_i | the other columns).

        Beyond 8 columns it is estimated from 8, which depend on the row alone.
        """
        X, machine = self._checked(X, fitting=False), self._model.machine()
        return machine.map_rows(
            lambda V: pseudo_likelihood(machine, V, np.ones(len(V)))[0],
            X,
            thread_count(self.n_jobs),
        )

    def log_likelihood(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, float]:
        """Return log p(x) for each row, and if `return_std` the standard error that they share.

        It is exact, with an error of 0, if a layer has at most 20 units. Otherwise each call
        estimates the normalising constant by annealed importance sampling.
        """
        X, machine = self._checked(X, fitting=False), self._model.machine()
        with single_threaded_blas():
            if machine.states_to_enumerate <= MAX_STATES:
                log_z, error = machine.log_partition(), 0.0
            else:
                rng = generator(self.random_state)
                log_z, error = annealed_log_partition(machine, self._chains, rng)
        values = (
            machine.map_rows(machine.unnormalised_log_prob, X, thread_count(self.n_jobs)) - log_z
        )
        return (values, error) if return_std else values

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def _chains(self) -> Floats:
        return self.h_samples_.astype(np.float64)

    def _start(self, X: Matrix) -> None:
        hidden, d = int(self.n_components), X.shape[1]
        self._require_memory(hidden * d, hidden + d, int(self.batch_size))
        rng = generator(self.random_state)
        self.random_state_ = np.random.RandomState(rng.integers(2**32))
        # Exact steps have no noise to carry them off the saddle point at zero weights.
        spread = 1 / np.sqrt(d) if self.method == "exact" else 0.01
        self.components_ = rng.normal(0, spread, (d, hidden)).astype(X.dtype).T
        self.intercept_hidden_ = np.zeros(hidden, X.dtype)
        self.intercept_visible_ = np.zeros(d, X.dtype)
        self.h_samples_ = np.zeros((self.batch_size, hidden), X.dtype)

    def _train(
        self, X: Matrix, sample_weight: Any, epochs: int, batch_size: int
    ) -> StopReason | None:
        n, dtype = X.shape[0], self.components_.dtype
        self._require_memory(self.components_.size, sum(self.components_.shape), min(batch_size, n))
        problem = Problem.of(
            X, np.zeros(n, np.int64), check_weights(sample_weight, n), "generative"
        )
        with self._training() as monitor:
            machine = self._model.machine()
            if self._is_exact(machine, problem):
                fit = train_exactly(machine, problem, epochs, monitor)
            else:
                schedule = self._schedule(epochs, batch_size, False)
                given = generator(self.random_state_), monitor, self.h_samples_
                fit = train_stochastically(
                    machine, problem, schedule, *given, thread_count(self.n_jobs)
                )
            if fit.chains is not None:
                # Contrastive divergence has a chain for each row of the last batch.
                shape = (len(self.h_samples_), machine.hidden)
                self.h_samples_ = np.resize(fit.chains[:, : machine.hidden], shape).astype(dtype)
            self.components_ = machine.weights.astype(dtype).T
            self.intercept_hidden_ = machine.hidden_bias.astype(dtype)
            self.intercept_visible_ = machine.visible_bias.astype(dtype)
            self._certify(problem, fit, monitor)
        return fit.limit
