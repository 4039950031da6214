"""The base class of the fitted transformers that may come before a model, and the bases.

scikit-learn's are stored by their documented attributes and a few arguments, so that a file
outlives the version of scikit-learn that wrote it.
"""

import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass, replace
from functools import reduce
from itertools import combinations, combinations_with_replacement
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy import sparse

from separatrix._core.errors import ModelFileError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._formats.model_file.schema import (
    DENSE_OR_SPARSE,
    FLOATS,
    INTEGERS,
    Shaped,
    Sizes,
    conforms,
    require,
    stored,
)
from separatrix._models import parameters as rules
from separatrix._models.fitted import Fitted
from separatrix._numerics.rows import to_dense_or_csr

_OUTPUT = "set_output"  # among the parameters
# Nystroem keeps its centres in the type that X had.
_NUMBERS = [np.dtype(code).name for code in "?bBhHiIqQfd"]
_KERNELS = "additive_chi2 chi2 cosine laplacian linear poly polynomial rbf sigmoid"
_KERNEL_NUMBERS = {
    "gamma": rules.NONE | rules.NOT_NEGATIVE,
    "coef0": rules.NONE | rules.FINITE,
    "degree": rules.NONE | rules.number("a number from 1", lambda v: 1 <= v < np.inf),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedTransformer(Fitted):
    ESTIMATOR: ClassVar[str]  # as "module:name"

    @classmethod
    def estimator_class(cls) -> type[Any]:
        found: type[Any] = resolve_name(cls.ESTIMATOR)
        return found

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        fitted = super().from_estimator(estimator)
        # scikit-learn has no public way to read what `set_output` was given.
        output = vars(estimator).get("_sklearn_output_config", {}).get("transform", "default")
        if output == "default":
            return fitted
        return replace(fitted, params={**fitted.params, _OUTPUT: output})

    def to_estimator(self) -> Any:
        transformer = self._without_output()._restored()
        output = self.params.get(_OUTPUT)
        return transformer if output is None else transformer.set_output(transform=output)

    def _without_output(self) -> Self:
        return replace(self, params={k: v for k, v in self.params.items() if k != _OUTPUT})

    def _restored(self) -> Any:
        return super().to_estimator()

    def _unfitted(self) -> Any:
        # An older scikit-learn may lack an option, which does no harm if it is off.
        kind, params = self.estimator_class(), self._without_output().params
        known = inspect.signature(kind).parameters
        if lacking := [k for k, v in params.items() if k not in known and v is not False]:
            raise ModelFileError(
                f"The model's {kind.__name__} uses {lacking[0]!r}, which this version of"
                " scikit-learn lacks. Upgrade scikit-learn."
            )
        return kind(**{k: v for k, v in params.items() if k in known})

    def _named(self, transformer: Any) -> Any:
        if self.feature_names is not None:
            transformer.feature_names_in_ = self.feature_names
        return transformer

    def check(self, sizes: Sizes) -> None:
        Fitted.check(self._without_output(), sizes)
        require(self.params.get(_OUTPUT) in (None, "pandas", "polars"), _OUTPUT)

    @property
    def n_outputs(self) -> int:
        return self.n_features

    def transform(self, X: Matrix) -> Matrix:
        """The bases of `train` override this, so that predicting needs no scikit-learn."""
        return self.to_estimator().transform(X)


def is_transformer(step: Any) -> bool:
    """Tell whether a field of a model file is the dataclass of something that transforms."""
    return is_dataclass(step) and hasattr(step, "transform") and hasattr(step, "n_outputs")


def _is_degree(value: Any) -> bool:
    ends = list(value) if isinstance(value, tuple | list) else [0, value]
    return conforms(ends, list[int]) and len(ends) == 2 and 0 <= ends[0] <= ends[1] < 2**16


@stored("PolynomialFeatures")
@dataclass(frozen=True, kw_only=True, eq=False)
class FittedPolynomial(FittedTransformer):
    ESTIMATOR = "sklearn.preprocessing:PolynomialFeatures"
    RULES: ClassVar = {
        "degree": rules.Rule("a whole number, or the least and the greatest", _is_degree),
        "interaction_only": rules.FLAG,
        "include_bias": rules.FLAG,
    }

    @property
    def _degrees(self) -> range:
        degree = self.param("degree")
        least, most = np.ravel(degree).tolist() if np.ndim(degree) else (1, degree)
        return range(max(least, 1), most + 1)

    @property
    def n_outputs(self) -> int:
        d, repeats = self.n_features, not self.param("interaction_only")
        counts = (math.comb(d + (k - 1) * repeats, k) for k in self._degrees)
        return sum(counts) + bool(self.param("include_bias"))

    def monomials(self) -> Iterator[Ints]:
        """Yield, for each degree, a row for each monomial with the columns that it multiplies."""
        choose = combinations if self.param("interaction_only") else combinations_with_replacement
        for degree in self._degrees:
            if terms := list(choose(range(self.n_features), degree)):
                yield np.array(terms)

    def transform(self, X: Matrix) -> Matrix:
        if sparse.issparse(X):
            return super().transform(X)
        bias = np.ones((len(X), int(self.param("include_bias"))))
        with np.errstate(over="ignore", invalid="ignore"):  # The pipeline refuses the result.
            products = [reduce(np.multiply, (X[:, j] for j in m.T[::-1])) for m in self.monomials()]
        return np.hstack([bias, *products])

    def _restored(self) -> Any:
        # It learns only the width.
        return self._named(self._unfitted().fit(sparse.csr_array((1, self.n_features))))

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        # Past this there are over 2**64 monomials, and even counting them takes long.
        require(min(self.n_features, self._degrees.stop - 1) <= 64, "degree")


def _are_kernel_numbers(value: Any) -> bool:
    return isinstance(value, dict) and all(
        name in _KERNEL_NUMBERS and _KERNEL_NUMBERS[name].allows(v) and v is not None
        for name, v in value.items()
    )


@stored("Nystroem")
@dataclass(frozen=True, kw_only=True, eq=False)
class FittedNystroem(FittedTransformer):
    ESTIMATOR = "sklearn.kernel_approximation:Nystroem"
    RULES: ClassVar = {
        "kernel": rules.one_of(*_KERNELS.split()),
        **_KERNEL_NUMBERS,
        "kernel_params": rules.NONE | rules.Rule("gamma, coef0 or degree", _are_kernel_numbers),
        "n_components": rules.whole(1),
        **rules.common("random_state"),
    }
    ATTRIBUTES: ClassVar = {
        "centres": "components_",
        "centre_rows": "component_indices_",
        "normalisation": "normalization_",
    }

    centres: Annotated[Matrix, Shaped("m d", _NUMBERS, DENSE_OR_SPARSE)]
    centre_rows: Annotated[Ints, Shaped("m", INTEGERS)]
    normalisation: Annotated[Floats, Shaped("m m", FLOATS)]

    @property
    def n_outputs(self) -> int:
        return len(self.normalisation)

    @property
    def is_rbf(self) -> bool:
        return bool(self.param("kernel") == "rbf")

    @property
    def gamma(self) -> float:
        return self.argument("gamma", 1 / self.n_features)

    def argument(self, name: str, default: float) -> float:
        """Return an argument of the kernel, as scikit-learn resolves it."""
        given = self.param(name), (self.param("kernel_params") or {}).get(name)
        return float(next((value for value in given if value is not None), default))

    def transform(self, X: Matrix) -> Matrix:
        if not self.is_rbf:
            return super().transform(X)
        C = self.centres.astype(np.float64)
        C = sparse.csr_array(C) if sparse.issparse(C) else C
        out, step = np.empty((X.shape[0], self.n_outputs)), max(2**18 // C.shape[0], 256)
        with np.errstate(over="ignore", invalid="ignore"):  # The pipeline refuses the result.
            norms = (C * C).sum(axis=1)
            for top in range(0, len(out), step):
                A = X[top : top + step]
                products = to_dense_or_csr(A @ C.T, as_sparse=False)
                distances = np.maximum((A * A).sum(axis=1)[:, None] - 2 * products + norms, 0)
                out[top : top + step] = np.exp(-self.gamma * distances) @ self.normalisation.T
        return out

    def _restored(self) -> Any:
        transformer = super()._restored()
        # Only `get_feature_names_out` reads this, and the public way to set it costs an SVD.
        transformer._n_features_out = self.n_outputs
        return transformer


@stored("Splines")
@dataclass(frozen=True, kw_only=True, eq=False)
class FittedSplines(FittedTransformer):
    """Feature j is a ramp, or clipped linear basis function, of column `columns[j]`.

    It rises from 0 to 1 between the two `knots[j]`.
    """

    ESTIMATOR = "separatrix._models.pipeline.bases:Splines"
    RULES: ClassVar = {"n_knots": rules.whole(2)}

    columns: Annotated[Ints, Shaped("m", INTEGERS, ge=0)]
    knots: Annotated[Floats, Shaped("m 2")]

    @property
    def n_outputs(self) -> int:
        return self.n_features + len(self.columns) - len(set(self.columns))

    def transform(self, X: Matrix) -> Matrix:
        plain = np.setdiff1d(np.arange(X.shape[1]), self.columns)
        (low, high), ramps = self.knots.T, X[:, self.columns]
        if not sparse.issparse(X):
            return np.hstack([X[:, plain], np.clip((ramps - low) / (high - low), 0, 1)])
        # Subtract each ramp's value at 0 to keep sparsity. The intercept absorbs it.
        low, high = low[ramps.indices], high[ramps.indices]
        ramps.data = (np.clip(ramps.data, low, high) - np.clip(0, low, high)) / (high - low)
        ramps.eliminate_zeros()
        return sparse.hstack([X[:, plain], ramps], "csr")

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require((self.columns < self.n_features).all(), "a spline's column")
        require((np.diff(self.knots) > 0).all(), "a spline's knots")
