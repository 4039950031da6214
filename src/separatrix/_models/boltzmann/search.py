"""The hyperparameters that `train` tunes for the Boltzmann classifiers."""

from functools import partial

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Matrix
from separatrix._models.search import Axis, Params, SearchSpace


def _boltzmann_axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    is_exact = fixed.get("method") == "exact"  # It has no learning rate.
    return {} if is_exact else {"learning_rate": Axis((0.01, 0.03, 0.1), 1)}


_space = partial(
    SearchSpace, preprocessing=lambda fixed: Preprocessing("unit"), convex=False, slow=True
)
RBM_SPACE = _space(lambda X, fixed: {"n_components": Axis((16, 64, 256), 1)})
BOLTZMANN_SPACE = _space(_boltzmann_axes)
