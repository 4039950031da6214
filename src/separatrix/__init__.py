"""Fast classifiers for tables, each fit with a certificate that can be checked.

Only the names listed here are public. Each is imported on first use, because scikit-learn and
Numba take a second or two to load and the command should not wait for them to print its help.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from separatrix._version import __version__ as __version__

if TYPE_CHECKING:
    from separatrix import plot as plot
    from separatrix._certificate import Certificate as Certificate
    from separatrix._errors import DataError as DataError
    from separatrix._errors import DataWarning as DataWarning
    from separatrix._errors import ModelFileError as ModelFileError
    from separatrix._errors import NotSeparableError as NotSeparableError
    from separatrix._errors import SeparationError as SeparationError
    from separatrix._errors import SeparatrixError as SeparatrixError
    from separatrix._estimators.boltzmann import BoltzmannClassifier as BoltzmannClassifier
    from separatrix._estimators.dropout import DropoutRegressor as DropoutRegressor
    from separatrix._estimators.generative import GenerativeClassifier as GenerativeClassifier
    from separatrix._estimators.least_squares import (
        LeastSquaresClassifier as LeastSquaresClassifier,
    )
    from separatrix._estimators.linear_svc import LinearSVC as LinearSVC
    from separatrix._estimators.logistic import LogisticRegression as LogisticRegression
    from separatrix._estimators.minimum_norm import MinimumNormRegressor as MinimumNormRegressor
    from separatrix._estimators.mlp import MLPClassifier as MLPClassifier
    from separatrix._estimators.mlp import MLPRegressor as MLPRegressor
    from separatrix._estimators.perceptron import Perceptron as Perceptron
    from separatrix._estimators.rbm import BernoulliRBM as BernoulliRBM
    from separatrix._estimators.rbm_classifier import RBMClassifier as RBMClassifier
    from separatrix._estimators.separation import Separation as Separation
    from separatrix._estimators.separation import separate as separate
    from separatrix._estimators.svc import SVC as SVC
    from separatrix._export.to_onnx import to_onnx as to_onnx
    from separatrix._operations.to_network import to_network as to_network
    from separatrix._operations.verify import verify as verify
    from separatrix._storage.model_file import load as load
    from separatrix._storage.model_file import save as save
    from separatrix._tables.reading import read_table as read_table
    from separatrix._workflow.table_model import TableModel as TableModel
    from separatrix._workflow.training import train as train

_HOMES = {
    "BernoulliRBM": "_estimators.rbm",
    "BoltzmannClassifier": "_estimators.boltzmann",
    "Certificate": "_certificate",
    "DataError": "_errors",
    "DataWarning": "_errors",
    "DropoutRegressor": "_estimators.dropout",
    "GenerativeClassifier": "_estimators.generative",
    "LeastSquaresClassifier": "_estimators.least_squares",
    "LinearSVC": "_estimators.linear_svc",
    "LogisticRegression": "_estimators.logistic",
    "MLPClassifier": "_estimators.mlp",
    "MLPRegressor": "_estimators.mlp",
    "MinimumNormRegressor": "_estimators.minimum_norm",
    "ModelFileError": "_errors",
    "NotSeparableError": "_errors",
    "Perceptron": "_estimators.perceptron",
    "RBMClassifier": "_estimators.rbm_classifier",
    "SVC": "_estimators.svc",
    "Separation": "_estimators.separation",
    "SeparationError": "_errors",
    "SeparatrixError": "_errors",
    "TableModel": "_workflow.table_model",
    "load": "_storage.model_file",
    "read_table": "_tables.reading",
    "save": "_storage.model_file",
    "separate": "_estimators.separation",
    "to_network": "_operations.to_network",
    "to_onnx": "_export.to_onnx",
    "train": "_workflow.training",
    "verify": "_operations.verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":  # Not in `__all__`, so that `import *` does not load Matplotlib.
        return import_module("separatrix.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'separatrix' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"separatrix.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__", "plot"])
