"""What the estimators of the linear models share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats
from separatrix._models.base import CertifiedEstimator, M
from separatrix._models.block_inputs import BlockwiseClassifier, blockwise
from separatrix._models.inputs import as_scikit_learn_sparse, check_features
from separatrix._models.linear.fit import Fit
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.monitor import Monitor, monitored
from separatrix._runtime.threads import single_threaded_blas


class LinearEstimator(CertifiedEstimator[M]):
    coef_: Any
    intercept_: Any
    verbose: bool | int
    max_time: float | None
    _history: Floats

    @contextmanager
    def _solving(self, title: str) -> Iterator[Monitor]:
        """Run a solver. Solvers use their own threads, and check their results for overflow."""
        # Freeing a block this large raises glibc's mmap threshold. Otherwise every temporary array
        # would get fresh pages, which costs twice as much as the arithmetic.
        np.empty(2**24, np.uint8)
        with (
            single_threaded_blas(),
            np.errstate(all="ignore"),
            monitored(title, bool(self.verbose), self.max_time) as monitor,
        ):
            yield monitor

    def _scores(self, X: Any) -> Floats:
        X = check_features(self, X, fitting=False)
        return self._model.scores(X)


class LinearClassifier(BlockwiseClassifier, LinearEstimator[M]):
    """`coef_` has a row for each class, or with two classes one row, for the second."""

    classes_: Array

    @blockwise
    def decision_function(self, X: Any) -> Floats:
        """Return a score for each class, or with two classes the score of the second."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @blockwise
    def predict(self, X: Any) -> Array:
        """Return the class with the largest score."""
        scores = self.decision_function(X)
        predicted = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[predicted])


class SparsifiableClassifier(LinearClassifier[M]):
    _class_weight: Floats

    @property
    def _dense_coef(self) -> Floats:
        return np.asarray(to_dense_or_csr(self.coef_, as_sparse=False))

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which saves memory where most weights are zero."""
        check_is_fitted(self)
        self.coef_ = as_scikit_learn_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        check_is_fitted(self)
        self.coef_ = self._dense_coef
        return self


class LinearRegressor(RegressorMixin, LinearEstimator[M]):
    def predict(self, X: Any) -> Floats:
        """Return the fitted values."""
        return self._scores(X)[:, 0]

    def _set_fit(self, fit: Fit) -> None:
        self.coef_, self.intercept_ = fit.coef[0], float(fit.intercept[0])
        self._history, self.n_iter_ = fit.history, fit.certificate.iterations
        self.certificate_ = fit.certificate


class MultiOutputRegressor(MultiOutputMixin, LinearRegressor[M]):
    """As in scikit-learn, y may have a column for each of several targets."""

    def predict(self, X: Any) -> Floats:
        """Return the fitted values, with a column for each target if there are several."""
        scores = self._scores(X)
        return scores[:, 0] if self.coef_.ndim == 1 else scores

    def _set_targets_fit(self, fit: Fit, y: Floats) -> None:
        self.coef_ = fit.coef if len(fit.coef) > 1 else fit.coef[0]
        self.intercept_ = fit.intercept if y.ndim == 2 else float(fit.intercept[0])
        self._history, self.n_iter_ = fit.history, fit.certificate.iterations
        self.certificate_ = fit.certificate

    def _parameters_for(self, y: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts by target, if y has that many targets."""
        coef = np.atleast_2d(self.coef_)
        if y[0].size != len(coef):
            raise DataError(f"The model has {len(coef)} targets, and y has {y[0].size}.")
        return coef, np.full(len(coef), self.intercept_)
