"""The hyperparameters that `train` tunes for a network."""

from separatrix._core.types import Matrix
from separatrix._models.search import Axis, Params, SearchSpace, log_axis


def _defaults(X: Matrix, fixed: Params) -> Params:
    """A thousand steps or more, however few the rows, and few enough epochs for the search."""
    if fixed.get("solver", "adam") != "adam":
        return {}
    batch = min(max(X.shape[0] // 25, 2), 128)
    return {"batch_size": batch, "learning_rate_init": 0.003, "max_iter": 40}


def _axes(X: Matrix, fixed: Params) -> dict[str, Axis]:
    layers = Axis(((32,), (100,), (128, 128), (256, 256)), 1)
    if fixed.get("solver") in ("lbfgs", "newton"):  # These take no dropout.
        return {"hidden_layer_sizes": layers, "alpha": log_axis(0.01, 10, -3, 2)}
    return {"hidden_layer_sizes": layers, "dropout": Axis((0.0, 0.2, 0.5), 1)}


# The first layer is dense, so it is expensive on a wide table.
SPACE = SearchSpace(_axes, _defaults, convex=False, auto_priority=3, auto_max_features=5000)
