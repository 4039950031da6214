"""A random sample of the distinct rows, which does not depend on their order or their blocks.

It is the rows with the smallest hashes (bottom-k sampling). Equal rows have equal hashes, so a
row enters with all its duplicates, and they become one row with their summed weight.
"""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Matrix
from separatrix._models.kernel.nystrom.source import Rows, Source

# The sample has this many rows, or so many for each centre, unless they hold too many numbers.
_ROWS, _ROWS_PER_CENTRE, _MAX_NUMBERS = 2**16, 16, 2**26


class Sample(NamedTuple):
    rows: Rows  # in random order
    scatter: float  # Σ s ‖y − the mean y of its duplicates‖², which no model can reduce
    table_rows: int
    table_weight: float
    is_complete: bool  # whether it has every distinct row


class _Smallest(NamedTuple):
    hashes: Array
    rows: int
    weight: float
    cells: int  # that are stored


class _Merged(NamedTuple):
    hashes: Array
    rows: Rows
    scatter: float


def draw_sample(source: Source, centres: int, seed: int) -> Sample:
    """Return a sample for a fit on this many centres. It has at least twice as many rows, or all.

    One pass finds the largest hash that is taken, and a second fetches the rows.
    """
    wanted = max(_ROWS, _ROWS_PER_CENTRE * centres)
    found = source.reduce(partial(_hashes_of, seed), partial(_smallest, wanted + 1))
    size = max(min(wanted, _MAX_NUMBERS * found.rows // max(found.cells, 1)), 2 * centres)
    parts = source.reduce(partial(_fetched, seed, found.hashes[:size][-1]), partial(_joined, size))
    _, rows, scatter = _merged(parts)
    return Sample(rows, scatter, found.rows, found.weight, len(found.hashes) <= size)


def merge_duplicates(rows: Rows, keys: Array) -> tuple[Rows, float]:
    """Return a row for each distinct key, in the keys' order, and the scatter that is lost."""
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    totals: Floats = np.bincount(merged, rows.weights).astype(float)
    averaging = sparse.csr_array((rows.weights / totals[merged], (merged, np.arange(len(keys)))))
    means = averaging @ rows.Y
    scatter = rows.weights @ np.square(rows.Y - means[merged]).sum(axis=1)
    return Rows(rows.X[first], means, totals), float(scatter)


def row_hashes(X: Matrix, seed: int) -> Array:
    """Return a hash of each row. A zero adds nothing to it, so it is the same in any layout."""
    is_sparse = sparse.issparse(X)
    columns = X.indices if is_sparse else np.arange(X.shape[1])
    factors = _mixed(columns.astype(np.uint64) + np.uint64((seed + 1) % 2**32 << 32)) | np.uint64(1)
    cells = _mixed(np.add(X.data if is_sparse else X, 0.0).view(np.uint64))  # −0.0 becomes 0.0.
    cells *= factors
    if not is_sparse:
        return _mixed(cells.sum(axis=1))
    return _mixed(np.diff(np.append(np.uint64(0), cells.cumsum())[X.indptr]))


def _mixed(bits: Array) -> Array:
    """Apply MurmurHash3's finaliser in place. It maps 0 to 0."""
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits ^= bits >> np.uint64(33)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(33)
    return bits


def _hashes_of(seed: int, rows: Rows) -> _Smallest:
    hashes = _distinct(row_hashes(rows.X, seed))
    return _Smallest(hashes, len(rows.Y), float(rows.weights.sum()), rows.X.size)


def _smallest(count: int, a: _Smallest, b: _Smallest) -> _Smallest:
    hashes = _distinct(np.append(a.hashes, b.hashes), "stable")[:count]
    return _Smallest(hashes, a.rows + b.rows, a.weight + b.weight, a.cells + b.cells)


def _distinct(hashes: Array, kind: Literal["stable"] | None = None) -> Array:
    hashes = np.sort(hashes, kind=kind)
    return np.asarray(hashes[np.append(True, hashes[1:] != hashes[:-1])])


def _fetched(seed: int, largest: int, rows: Rows) -> list[_Merged]:
    taken = np.flatnonzero((hashes := row_hashes(rows.X, seed)) <= largest)
    return [_Merged(hashes[taken], rows.take(taken), 0.0)] if len(taken) else []


def _joined(size: int, a: list[_Merged], b: list[_Merged]) -> list[_Merged]:
    """Merge the parts only when their duplicates would fill the memory."""
    return [_merged(a + b)] if sum(len(part.hashes) for part in a + b) > 2 * size else a + b


def _merged(parts: list[_Merged]) -> _Merged:
    X, Y, weights = zip(*(part.rows for part in parts), strict=True)
    stacked = sparse.vstack(X, "csr") if sparse.issparse(X[0]) else np.vstack(X)
    hashes = np.concatenate([part.hashes for part in parts])
    rows, scatter = merge_duplicates(Rows(stacked, np.vstack(Y), np.concatenate(weights)), hashes)
    return _Merged(_distinct(hashes), rows, scatter + sum(part.scatter for part in parts))
