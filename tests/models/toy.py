"""A whole model in one module: the nearest class mean. Nothing in the package knows of it."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin

from separatrix import Certificate
from separatrix._core.types import Floats
from separatrix._formats.model_file.schema import Shaped
from separatrix._formats.onnx.algebra import classify_by_log_proba, product
from separatrix._models import parameters as rules
from separatrix._models.base import CertifiedEstimator
from separatrix._models.fitted import FittedClassifier
from separatrix._models.inputs import check_features, check_labels
from separatrix._models.search import Axis, SearchSpace
from separatrix._models.spec import ModelSpec


@dataclass(frozen=True, kw_only=True, eq=False)
class NearestMeanModel(FittedClassifier):
    RULES: ClassVar = {"alpha": rules.NOT_NEGATIVE}

    means: Annotated[Floats, Shaped("k d")]

    def scores(self, X):
        return X @ self.means.T - (self.means**2).sum(axis=1) / 2


class NearestMean(ClassifierMixin, CertifiedEstimator):
    """The class means m minimise ½ Σ s ‖x − m_y‖² + ½ α Σ ‖m‖²."""

    _model_class = NearestMeanModel

    def __init__(self, *, alpha=0.0):
        self.alpha = alpha

    def fit(self, X, y, sample_weight=None):
        self._begin_fit()
        X = check_features(self, X, fitting=True)
        labels = check_labels(y, len(X), sample_weight)
        members = labels.weights * (labels.codes == np.arange(len(labels.classes))[:, None])
        self.classes_ = labels.classes
        self.means_ = members @ X / (members.sum(axis=1, keepdims=True) + self.alpha)
        (self.certificate_,) = verify_nearest_mean(self, X, y, sample_weight)
        return self

    def predict(self, X):
        X = check_features(self, X, fitting=False)
        return self.classes_[self._model.scores(X).argmax(axis=1)]


def verify_nearest_mean(estimator, X, y, sample_weight):
    labels = check_labels(y, len(X), sample_weight)
    means, alpha = estimator.means_, estimator.alpha
    residuals = means[labels.codes] - X
    objective = (labels.weights @ (residuals**2).sum(axis=1) + alpha * (means**2).sum()) / 2
    gradient = alpha * means
    np.add.at(gradient, labels.codes, labels.weights[:, None] * residuals)
    curvature = np.bincount(labels.codes, labels.weights) + alpha
    gap = float((gradient**2).sum(axis=1) @ (1 / curvature) / 2 / objective)
    status = "optimal" if gap < 1e-9 else "stopped"
    return [Certificate(status, float(objective), gap, float(abs(gradient).max()), 1, 0.0)]


def nearest_mean_graph(model, X):
    scores = product(X, model.means) - (model.means**2).sum(axis=1) / 2
    return classify_by_log_proba(scores, len(model.classes))


SPEC = ModelSpec(
    name="NearestMean",
    estimator=NearestMean,
    model=NearestMeanModel,
    verifier=verify_nearest_mean,
    graph=nearest_mean_graph,
    task="classification",
    option="nearest-mean",
    search=SearchSpace(lambda X, fixed: {"alpha": Axis((0.0, 1.0, 10.0), 1)}),
)
