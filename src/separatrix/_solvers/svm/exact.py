"""The scores f = Kβ in float64, on which a certificate rests.

Among the support vectors K is symmetric, so each tile there is computed once and used twice.
"""

import numpy as np

from separatrix._math.kernels import kernel_matrix
from separatrix._runtime.threads import parallel_map
from separatrix._solvers.svm.resources import Resources
from separatrix._types import Floats, Ints

_TILE = 512
# The sum is always split this many ways, so that its rounding does not depend on the threads.
_SHARES = 8


def exact_scores(resources: Resources, data_rows: Ints, beta: Floats) -> Floats:
    """Return f on these rows of the data, which must include every support vector."""
    space, n, m = resources.space, len(beta), int(np.count_nonzero(beta))
    order = np.argsort(beta == 0, kind="stable")
    data_rows, beta = data_rows[order], beta[order]
    # A cheap tile should stay in a core's cache; a dear one, repay the gathering of its rows.
    height = 96 if resources.entry_cost < 3 else 256
    tops = range(0, m, height)

    def share(first: int) -> Floats:
        f = np.zeros(n)
        for top in tops[first::_SHARES]:
            band = slice(top, min(top + height, m))
            for left in range(top, n, _TILE):
                resources.monitor.check()
                tile = slice(left, left + _TILE)
                K = kernel_matrix(
                    space.formula, space.rows, data_rows[band], space.rows, data_rows[tile]
                )
                f[tile] += beta[band] @ K
                beyond = max(band.stop - left, 0)
                if left + beyond < m:
                    f[band] += K[:, beyond:] @ beta[tile][beyond:]
        return f

    threads = resources.threads if m * n * resources.entry_cost > 3e5 else 1
    shares = parallel_map(share, range(min(len(tops), _SHARES)), threads, resources.monitor.cancel)
    scores = np.empty(n)
    scores[order] = sum(shares)
    return scores
