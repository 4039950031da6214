"""Our classes that `sklearn.neural_network` also has, so that only an import need change."""

from separatrix import BernoulliRBM, MLPClassifier, MLPRegressor

__all__ = ["BernoulliRBM", "MLPClassifier", "MLPRegressor"]
