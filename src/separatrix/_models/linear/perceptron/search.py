"""The hyperparameters that `train` tunes for the perceptron."""

from separatrix._models.search import Axis, SearchSpace

SPACE = SearchSpace(axes=lambda X, fixed: {"solver": Axis(("incremental", "lp"))}, takes_basis=True)
