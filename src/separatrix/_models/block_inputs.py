"""Dask arrays as input: checked block by block, and never brought together."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from separatrix._core.errors import DataError, ParameterError
from separatrix._core.types import Array, Floats, Ints
from separatrix._models import inputs
from separatrix._models.inputs import Labels
from separatrix._models.matrices import check_finite
from separatrix._numerics.block_data import Block, Data, Extent
from separatrix._runtime.cluster.arrays import by_rows, is_dask, mapped, row_blocks
from separatrix._runtime.cluster.blocks import Blocks

Method = TypeVar("Method", bound=Callable[..., Any])
# A block's number, and its X, y and weights as they were given.
Given = tuple[int, Any, Any, Any]
# The size of the sample whose fit is the first guess, unless the rows are very wide.
_SAMPLE_NUMBERS = 2**21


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
    """What some blocks hold. The four arrays have an entry for each label, or for each row."""

    width: int
    labels: Array
    counts: Array  # of rows that have weight
    totals: Array
    lightest: Floats
    extent: Extent | None
    samples: list[Given]

    def by_class(self) -> "_Census":
        labels, codes = np.unique(self.labels, return_inverse=True)
        counts, totals = (np.bincount(codes, x) for x in (self.counts, self.totals))
        lightest = np.full(len(labels), np.inf)
        np.minimum.at(lightest, codes, self.lightest)
        return self._replace(labels=labels, counts=counts, totals=totals, lightest=lightest)

    def merged(self, other: "_Census") -> "_Census":
        y, counts, totals, lightest = map(np.concatenate, zip(self[1:5], other[1:5], strict=True))
        a, b, samples = self.extent, other.extent, self.samples + other.samples
        extent = a.merged(b) if a and b else a or b
        return _Census(self.width, y, counts, totals, lightest, extent, samples).by_class()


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
    numbering, the columns are measured, and a sample is drawn.
    """
    blocks = given[0] if isinstance(given[0], Blocks) else row_blocks(*given)
    found = blocks.reduce(partial(_surveyed, penalised, allow_nan, len(blocks)), _Census.merged)
    if found is None:
        raise DataError("X has no rows. Give at least one of each class.")
    if fitting and is_dask(given[0]):
        vars(estimator).pop("feature_names_in_", None)
    inputs.check_width(estimator, found.width, fitting=fitting)
    k = len(found.labels)
    if fitting:
        setting = estimator.class_weight if penalised else None
        labels = inputs.check_labels(found.labels, k, found.totals, setting)
    else:
        classes = estimator.classes_
        factors = estimator._class_weight if penalised else np.ones(len(classes))
        codes = inputs.encode_known(found.labels, k, classes)
        labels = Labels(classes, codes, inputs.check_weights(found.totals, k), factors)
    factors, present = labels.class_weight[labels.codes], labels.weights > 0
    codes = np.cumsum(present) - 1 if penalised else labels.codes
    prepared = partial(_prepared, found.labels, codes, factors)
    samples = list(Blocks(found.samples).map(prepared))
    data = Data(
        blocks.map(prepared),
        int(found.counts[present].sum()),
        np.bincount(codes[present], labels.weights[present]).astype(np.float64),
        float((found.lightest[present] * factors[present]).min(initial=np.inf)),
        found.extent,
        Block(*map(np.concatenate, zip(*samples, strict=True))) if samples else None,
    )
    return data, labels


@contextmanager
def _naming(block: int) -> Iterator[None]:
    try:
        with inputs.as_data_error():
            yield
    except DataError as error:
        raise DataError(f"In block {block}: {error}") from None


def _surveyed(measure: bool, allow_nan: bool, blocks: int, given: Given) -> _Census | None:
    number, X, y, sample_weight = given
    with _naming(number):
        if sparse.issparse(X) or np.asarray(X[:0]).dtype.kind == "c":
            raise DataError("X must be dense and real. Convert its blocks with map_blocks.")
        if len(X) == 0 and np.size(y) <= (y is None):
            return None
        X, labels = np.asarray(X, np.float64), inputs.check_target(y, len(X))
        if not allow_nan:
            check_finite(X)
        s = inputs.check_weights(sample_weight, len(X), may_vanish=True)
    extent = Extent.of(X if s.all() else X[s > 0]) if measure and s.any() else None
    (n, d), samples = X.shape, []
    wanted = min(max(_SAMPLE_NUMBERS // d, 16 * d), 8 * _SAMPLE_NUMBERS // d)
    if measure and (count := min(-(-wanted // blocks), n // 8)):
        rows = np.sort(np.random.default_rng(n).choice(n, count, replace=False))
        samples = [(number, X[rows], labels[rows], s[rows] * (n / count))]
    return _Census(d, labels, s > 0, s, np.where(s > 0, s, np.inf), extent, samples).by_class()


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
