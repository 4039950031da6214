"""The restricted Boltzmann machine over inputs and label."""

from typing import Any

from separatrix._models.boltzmann.base import JointClassifier
from separatrix._models.boltzmann.model import RBMClassifierModel
from separatrix._models.boltzmann.restricted import Restricted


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
        What training raises: log p(y | x) + β log p(x, y), log p(y | x), or log p(x, y).
        β is 0.05, or 2 / n_features if that is less.
    method : {"pcd", "cd", "exact"}, default="pcd"
        How the model's moments are found: by persistent chains, by chains that start at each
        batch, or by enumerating the smaller layer, which may have up to 2**20 states. "exact"
        takes L-BFGS steps on all rows, and so has no use for the next three arguments. The others
        take Adam steps on batches.
    gibbs_steps : int, default=1
        The chains' sweeps in each step. The discriminative objective has no chains.
    learning_rate : float, default=0.03
        Adam's first rate, which falls linearly to zero.
    batch_size : int, default=64
        The rows in a stochastic step, and the number of chains.
    n_iter : int, optional
        Epochs: by default 10, or as many as make 1,500 steps if that is more. For exact training,
        the most steps: by default 200.
    random_state : int or RandomState, optional
        Draws the first weights, the order of the rows and the chains.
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
        self.n_components = n_components
        self.objective = objective
        self.method = method
        self.gibbs_steps = gibbs_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.random_state = random_state
        self.verbose = verbose
        self.max_time = max_time
        self.n_jobs = n_jobs

    def _new_machine(self, n: int) -> Restricted:
        d, k, hidden = self.n_features_in_, len(self.classes_), int(self.n_components)
        self._require_memory((d + k) * hidden, d + k + hidden, min(self.batch_size, n))
        return Restricted(d, k, hidden)
