"""The scores f = Kβ, computed afresh. In float64, they are what a certificate rests on."""

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.smo.resources import Resources
from separatrix._models.kernel.tiles import NO_DOWN, Across, Down, Keep, sweep
from separatrix._runtime.threads import parallel_map

# The sum is always split this many ways, so that its rounding does not depend on the threads.
_SHARES = 8
# The most sources and targets of one call. So many targets stay in the shared cache.
_BAND, _RANGE = 256, 1536
# The work, in rough nanoseconds, that repays the waking of a thread.
_WORTH_A_THREAD = 3e5


def scores_at(
    resources: Resources, single: bool, targets: Ints, sources: Ints, beta: Floats
) -> Floats:
    """Return K[targets, sources] β. Both lists name rows of the data."""
    n, f = len(targets), np.zeros(len(targets))
    threads = resources.threads_for(n * len(sources) * resources.entry_cost / _WORTH_A_THREAD)
    width = 1 + n // (threads * (1 + n // (threads * _RANGE)))

    def score(start: int) -> None:
        part = slice(start, start + width)
        for top in range(0, len(sources), 4 * _BAND):
            band = slice(top, top + 4 * _BAND)
            _sweep(resources, single, targets[part], sources[band], Across(beta[band], f[part]))

    parallel_map(score, range(0, n, width), threads, resources.monitor.cancel)
    return f


def exact_scores(resources: Resources, data_rows: Ints, beta: Floats) -> Floats:
    """Return f in float64 on these rows of the data, which must include every support vector.

    Among the support vectors K is symmetric, so each value there is computed once and used twice.
    """
    vectors, others = np.flatnonzero(beta), np.flatnonzero(beta == 0)
    sources, beta, m = data_rows[vectors], beta[vectors], len(vectors)
    work = m * m * resources.entry_cost
    if work < _WORTH_A_THREAD:
        return scores_at(resources, False, data_rows, sources, beta)
    height = min(32 * (1 + m // 1024), _BAND)
    tops, places, row_zero = range(0, m, height), np.arange(_RANGE + 1), np.zeros(_RANGE, np.int64)

    def share(first: int) -> Floats:
        f = np.zeros(m)
        for top in tops[first::_SHARES]:
            band = slice(top, top + height)
            _sweep(resources, False, sources[band], sources[band], Across(beta[band], f[band]))
            for start in range(band.stop, m, _RANGE):
                part = slice(start, start + _RANGE)
                mirror = Down(places, row_zero, beta[part], f[band], 0)
                across = Across(beta[band], f[part])
                _sweep(resources, False, sources[part], sources[band], across, mirror)
        return f

    threads = resources.threads_for(work / _WORTH_A_THREAD)
    shares = parallel_map(share, range(min(len(tops), _SHARES)), threads, resources.monitor.cancel)
    scores = np.empty(len(data_rows))
    scores[vectors] = sum(shares)
    scores[others] = scores_at(resources, False, data_rows[others], sources, beta)
    return scores


def _sweep(
    resources: Resources,
    single: bool,
    targets: Ints,
    sources: Ints,
    across: Across,
    down: Down = NO_DOWN,
) -> None:
    resources.monitor.check()
    rows, scratch = resources.rows(single), resources.scratch(single)
    nothing = Keep(targets[:0], rows.norms, 0)
    sweep(resources.space.formula, rows, targets, rows, sources, scratch, across, down, nothing)
