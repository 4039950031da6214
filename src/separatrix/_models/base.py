"""What our estimators have in common, and what the linear ones do."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from separatrix._core.certificate import Certificate
from separatrix._core.types import Array, Floats
from separatrix._models.block_inputs import BlockwiseClassifier, blockwise
from separatrix._models.inputs import as_scikit_learn_sparse, check_features
from separatrix._models.parameters import Rule, check_parameters
from separatrix._numerics.rows import in_layout


class Certified(BaseEstimator):
    """An estimator that takes sparse input, and counts as fitted once it has a certificate."""

    certificate_: Certificate

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _begin_fit(self, rules: Mapping[str, Rule]) -> None:
        """Check the arguments, and see that a fit that fails leaves no half-model behind."""
        check_parameters(self, rules)
        self.__dict__.pop("certificate_", None)


class LinearModel(Certified):
    coef_: Any
    intercept_: Any

    def _linear_scores(self, X: Any) -> Floats:
        scores = check_features(self, X, fitting=False) @ self.coef_.T
        return np.asarray(
            (scores.toarray() if sparse.issparse(scores) else scores) + self.intercept_
        )


class LinearClassifier(BlockwiseClassifier, LinearModel):
    """`coef_` has a row for each class, or with two classes one row, for the second."""

    classes_: Array

    @blockwise
    def decision_function(self, X: Any) -> Floats:
        """Return a score for each class, or with two classes the score of the second."""
        scores = self._linear_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the class with the largest score."""
        scores = self.decision_function(X)
        winners = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[winners])


class SparsifiableClassifier(LinearClassifier):
    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which saves memory where most weights are zero."""
        check_is_fitted(self)
        self.coef_ = as_scikit_learn_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        check_is_fitted(self)
        self.coef_ = in_layout(self.coef_, as_sparse=False)
        return self


class LinearRegressor(RegressorMixin, LinearModel):
    def predict(self, X: Any) -> Floats:
        """Return the fitted values."""
        return self._linear_scores(X)
