"""The base class of the scikit-learn estimators `SVC`, `SVR` and `OneClassSVM`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.base import CertifiedEstimator, M
from separatrix._models.inputs import as_scikit_learn_sparse, check_features
from separatrix._models.kernel.arguments import (
    call_kernel,
    check_gram,
    check_objects,
    kernel_blocks,
    resolve_gamma,
    row_count,
)
from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.smo.resources import Settings
from separatrix._runtime.threads import thread_count


class BaseSVM(CertifiedEstimator[M]):
    """Handles the arguments that they share, and a kernel that is precomputed or callable."""

    kernel: str | Callable[[Any, Any], Any]
    degree: int
    gamma: str | float
    coef0: float
    tol: float
    cache_size: float | None
    max_iter: int
    max_time: float | None
    verbose: bool | int
    n_jobs: int | None

    _kernel: Kernel
    _coef: Matrix | None
    support_: Ints

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    @property
    def coef_(self) -> Matrix:
        """The weights of the linear kernel, one row for each decision function."""
        check_is_fitted(self)
        if self._coef is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        if sparse.issparse(self._coef):
            return as_scikit_learn_sparse(self._coef.copy())
        view = self._coef.view()
        view.flags.writeable = False
        return view

    def _checked(self, X: Any, fitting: bool) -> Any:
        if callable(self.kernel):
            return check_objects(self, X, fitting)
        return check_features(self, X, fitting=fitting)

    def _training_matrix(self, rows: Any) -> Matrix:
        """Return what the solver sees: the rows, or their kernel matrix."""
        data = call_kernel(self.kernel, rows, rows) if callable(self.kernel) else rows
        if callable(self.kernel) or self.kernel == "precomputed":
            check_gram(data)
        return data

    def _apply(self, method: Callable[[M, Matrix], Array], X: Any) -> Array:
        """Check X, and call a method of the fitted model on it."""
        check_is_fitted(self)
        model, X = self._model, self._checked(X, fitting=False)
        if not callable(self.kernel):
            return method(model, X)
        # To the model this is a precomputed kernel, with a column for each support vector.
        model = replace(model, support=np.arange(len(self.support_)))  # type: ignore[call-arg]
        blocks = kernel_blocks(self.kernel, X, self.support_vectors_)
        return np.concatenate([method(model, block) for block in blocks])

    def _resolve_kernel(self, data: Matrix, sample_weight: Floats) -> Kernel:
        name = "precomputed" if callable(self.kernel) else self.kernel
        gamma = 0.0
        if name not in ("precomputed", "linear"):
            gamma = resolve_gamma(self.gamma, data, sample_weight, thread_count(self.n_jobs))
        return Kernel(name, gamma, int(self.degree), float(self.coef0))

    def _settings(self, trial: bool = False) -> Settings:
        max_iter = None if self.max_iter < 0 else min(int(self.max_iter), 2**62)
        threads = thread_count(self.n_jobs)
        return Settings(float(self.tol), max_iter, self.cache_size, threads, trial)

    def _set_support(self, X: Any, support: Ints, vectors: Matrix | None, beta: Floats) -> None:
        """Set the attributes of the support vectors. `vectors` is None for a kernel matrix."""
        self.shape_fit_ = getattr(X, "shape", (row_count(X),))
        self.support_ = support.astype(np.int32)
        self.dual_coef_: Matrix = np.ascontiguousarray(beta) + 0.0  # Adding 0 turns −0 into 0.
        self.support_vectors_: Any = np.empty((0, 0)) if vectors is None else vectors
        if callable(self.kernel):
            self.support_vectors_ = _safe_indexing(X, self.support_)
        if sparse.issparse(vectors):
            self.support_vectors_ = as_scikit_learn_sparse(vectors)
            self.dual_coef_ = as_scikit_learn_sparse(self.dual_coef_)
