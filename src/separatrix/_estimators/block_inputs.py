"""Dask arrays as input: checked block by block, and never brought together."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from separatrix._cluster.arrays import by_rows, is_dask, mapped, row_blocks
from separatrix._cluster.blocks import Blocks
from separatrix._errors import DataError, ParameterError
from separatrix._estimators import inputs
from separatrix._estimators.inputs import Labels
from separatrix._solvers.blocks.data import Block, Data, Extent
from separatrix._types import Array, Floats, Ints

Method = TypeVar("Method", bound=Callable[..., Any])
# A block's number, and its X, y and weights as they were given.
Given = tuple[int, Any, Any, Any]


def in_blocks(X: Any) -> bool:
    """Tell a Dask collection, or the `Blocks` of `Given` that the command makes of files."""
    return is_dask(X) or isinstance(X, Blocks)


def refuse_settings(estimator: Any, **used: bool) -> None:
    """Refuse those of the named settings that are `used`: they need all the rows at once."""
    for name in filter(used.get, used):
        raise ParameterError(
            f"{type(estimator).__name__} with {name}={getattr(estimator, name)!r} needs all the"
            " rows at once, so it cannot take a Dask array or a table in blocks. Leave that"
            " setting at its default, or fit a sample."
        )


class _Census(NamedTuple):
    width: int
    classes: Array
    counts: Ints  # of each class's rows that have weight
    totals: Floats
    lightest: Floats
    extent: Extent | None

    def merged(self, other: "_Census") -> "_Census":
        both = (np.concatenate(pair) for pair in zip(self[1:5], other[1:5], strict=True))
        a, b = self.extent, other.extent
        return _census(self.width, *both, a.merged(b) if a and b else a or b)  # type: ignore[call-arg]


def _census(
    width: int, y: Array, counts: Array, totals: Floats, lightest: Floats, extent: Extent | None
) -> _Census:
    classes, codes = np.unique(y, return_inverse=True)
    least = np.full(len(classes), np.inf)
    np.minimum.at(least, codes, lightest)
    rows = np.bincount(codes, counts).astype(np.int64)
    return _Census(width, classes, rows, np.bincount(codes, totals), least, extent)


def read_blocks(
    estimator: Any,
    given: tuple[Any, Any, Any],
    *,
    fitting: bool,
    penalised: bool = False,
    allow_nan: bool = False,
) -> tuple[Data, Labels]:
    """Check (X, y, sample_weight) in one pass. The labels that are returned have a row a class.

    For a `penalised` model, class weights apply, classes without weight are left out of the
    numbering, and the columns are measured.
    """
    blocks = given[0] if isinstance(given[0], Blocks) else row_blocks(*given)
    found = blocks.reduce(partial(_surveyed, penalised, allow_nan), _Census.merged)
    if found is None:
        raise DataError("X has no rows. Give at least one of each class.")
    if fitting and is_dask(given[0]):
        vars(estimator).pop("feature_names_in_", None)
    inputs.check_width(estimator, found.width, fitting=fitting)
    k = len(found.classes)
    if fitting:
        setting = estimator.class_weight if penalised else None
        labels = inputs.check_labels(found.classes, k, found.totals, setting)
    else:
        classes = estimator.classes_
        factors = estimator._class_weight if penalised else np.ones(len(classes))
        codes = inputs.encode_known(found.classes, k, classes)
        labels = Labels(classes, codes, inputs.check_weights(found.totals, k), factors)
    factors, present = labels.class_weight[labels.codes], labels.weights > 0
    codes = np.cumsum(present) - 1 if penalised else labels.codes
    data = Data(
        blocks.map(partial(_prepared, found.classes, codes, factors)),
        int(found.counts[present].sum()),
        np.bincount(codes[present], labels.weights[present]),
        float((found.lightest[present] * factors[present]).min(initial=np.inf)),
        found.extent,
    )
    return data, labels


@contextmanager
def _naming(block: int) -> Iterator[None]:
    try:
        with inputs.as_data_error():
            yield
    except DataError as error:
        raise DataError(f"In block {block}: {error}") from None


def _surveyed(measure: bool, allow_nan: bool, given: Given) -> _Census | None:
    number, X, y, sample_weight = given
    with _naming(number):
        if sparse.issparse(X) or np.asarray(X[:0]).dtype.kind == "c":
            raise DataError("X must be dense and real. Convert its blocks with map_blocks.")
        if len(X) == 0 and np.size(y) <= (y is None):
            return None
        X, labels = np.asarray(X, np.float64), inputs.check_target(y, len(X))
        if not allow_nan:
            inputs.check_finite(X)
        s = inputs.check_weights(sample_weight, len(X), may_vanish=True)
    extent = Extent.of(X if s.all() else X[s > 0]) if measure and s.any() else None
    return _census(X.shape[1], labels, s > 0, s, np.where(s > 0, s, np.inf), extent)


def _prepared(classes: Array, codes: Ints, factors: Floats, given: Given) -> Block | None:
    _, X, y, sample_weight = given
    if len(X) == 0:
        return None
    places = np.searchsorted(classes, y)
    s = factors[places] * (1.0 if sample_weight is None else np.asarray(sample_weight, np.float64))
    block = Block(np.asarray(X, np.float64), codes[places], s)
    if not s.all():
        block = Block(*(part[s > 0] for part in block))
    return block if len(block.s) else None


def blockwise(method: Method) -> Method:
    """Let a classifier's method of X alone take a Dask array, and return a lazy one."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        check_is_fitted(self)
        inputs.check_width(self, by_rows(X).shape[1], fitting=False)
        k, name = len(self.classes_), method.__name__
        empty = np.empty(0) if name == "decision_function" and k == 2 else np.empty((0, k))
        return mapped(
            X, partial(_call, self, name), self.classes_[:0] if name == "predict" else empty
        )

    return cast("Method", dispatch)


def _call(model: Any, name: str, X: Any) -> Any:
    return getattr(model, name)(X)


class BlockwiseClassifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on these rows."""
        if not is_dask(X):
            return float(super().score(X, y, sample_weight))
        check_is_fitted(self)
        right, whole = row_blocks(X, y, sample_weight).total(partial(_hits, self)) or (0, 0)
        if not whole:
            raise DataError("No row of X has a weight above zero, so there is no accuracy.")
        return float(right / whole)


def _hits(model: Any, given: Given) -> tuple[float, float] | None:
    number, X, y, sample_weight = given
    if (n := X.shape[0]) == 0:
        return None
    with _naming(number):
        total = inputs.check_weights(sample_weight, n, may_vanish=True).sum()
        weights = None if np.ndim(sample_weight) == 0 else sample_weight
        return (total * model.score(X, y, weights), total) if total else None
