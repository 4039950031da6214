"""Our classes that `sklearn.linear_model` also has, so that only an import need change."""

from separatrix import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    PoissonRegressor,
    Ridge,
    RidgeCV,
)

__all__ = [
    "ElasticNet",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Perceptron",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
]
