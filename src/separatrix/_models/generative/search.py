"""The hyperparameters that `train` tunes for the generative classifier."""

from scipy import sparse

from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Matrix
from separatrix._models.search import Axis, Params, SearchSpace, log_axis

# Past this, a covariance matrix for each class is too expensive, and too poorly estimated.
_MAX_PER_CLASS_COLUMNS = 300


def _defaults(X: Matrix, fixed: Params) -> Params:
    if "family" in fixed:
        return {}
    if sparse.issparse(X):
        return {"family": "multinomial"} if X.min() >= 0 else {"diagonal": True}
    return {"diagonal": True} if X.shape[1] > 10 * _MAX_PER_CLASS_COLUMNS else {}


def _axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    if fixed.get("family", "gaussian") != "gaussian":
        return {"alpha": log_axis(1, 5, -4, 2)}
    shapes = ("shared", "per-class")[: 1 + (X.shape[1] <= _MAX_PER_CLASS_COLUMNS)]
    return {"covariance": Axis(shapes), "shrinkage": Axis((0.001, 0.01, 0.05, 0.2, 0.5, 0.9), 2)}


def _preprocessing(fixed: Params) -> Preprocessing:
    """Counts and durations mean nothing once they are centred, and target means are neither."""
    is_gaussian = fixed.get("family", "gaussian") == "gaussian"
    return Preprocessing() if is_gaussian else Preprocessing("raw", encoding="sparse")


SPACE = SearchSpace(
    _axes, _defaults, _preprocessing, takes_basis=True, takes_blocks=True, auto_priority=1
)
