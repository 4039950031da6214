"""City-block distances between rows, and their gradient. BLAS has no routine for either."""

from separatrix._core.types import Array
from separatrix._numerics.reassociate import plus
from separatrix._runtime.jit import jit_no_alloc


@jit_no_alloc
def add_distances(A: Array, B_transposed: Array, out: Array) -> None:
    """Add ‖a_i − b_j‖₁ to out[i, j]."""
    B, width = B_transposed, A.shape[1]
    for i in range(A.shape[0]):
        # Four columns at a time, so that `out` is loaded and stored less often.
        for c in range(0, width - 3, 4):
            a0, a1, a2, a3 = A[i, c], A[i, c + 1], A[i, c + 2], A[i, c + 3]
            for j in range(out.shape[1]):
                first = abs(a0 - B[c, j]) + abs(a1 - B[c + 1, j])
                out[i, j] += first + (abs(a2 - B[c + 2, j]) + abs(a3 - B[c + 3, j]))
        for c in range(width - width % 4, width):
            a0 = A[i, c]
            for j in range(out.shape[1]):
                out[i, j] += abs(a0 - B[c, j])


@jit_no_alloc
def distance_gradient(A_transposed: Array, G: Array, out: Array) -> None:
    """Set out[i, c] to Σ_j G[i, j] sign(a_ic − a_jc)."""
    A, zero = A_transposed, G.dtype.type(0)
    for i in range(G.shape[0]):
        for c in range(A.shape[0]):
            own, total = A[c, i], zero
            for j in range(G.shape[1]):
                g, other = G[i, j], A[c, j]
                total = plus(total, (g if own > other else zero) - (g if own < other else zero))
            out[i, c] = total
