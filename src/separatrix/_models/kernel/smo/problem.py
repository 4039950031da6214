"""The quadratic programme that SMO solves, as in LIBSVM's `Solver`:

    minimise ½ βᵀKβ + pᵀβ   subject to   lower ≤ β ≤ upper,  Σ β = total.

The multipliers β are signed (LIBSVM's y α), so the solver needs no labels. A model chooses p, the
box and a feasible start. Several variables may share one row of the kernel matrix.
"""

from typing import NamedTuple, Self

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.smo.duality import Duality, best_intercept, measure


class Problem:
    """Variable k uses row `rows[k]` of the kernel matrix. The box must be finite.

    `start` must lie in the box, and is zero by default. Its sum is the `total`.

    The methods are hooks for a model that knows more about its problem. Most need none of them.
    """

    # For regression: the second half of the variables mirrors the first, as `folding` describes.
    epsilon: float | None = None
    # What the model adds to the solution's intercept, having taken it out of p.
    offset = 0.0

    def __init__(
        self, rows: Ints, p: Floats, lower: Floats, upper: Floats, start: Floats | None = None
    ) -> None:
        self.rows, self.p, self.lower, self.upper = rows, p, lower, upper
        self.start = np.zeros(len(p)) if start is None else start
        self.total = float(self.start.sum())

    def intercept(self, beta: Floats, gradient: Floats) -> float:
        """Return an intercept that meets the KKT conditions as nearly as β does."""
        return best_intercept(self.lower, self.upper, beta, gradient)

    def measure(
        self, beta: Floats, gradient: Floats, intercept: float, norm: float, mismatch: float
    ) -> Duality:
        """Return the objective, duality gap and KKT violation. See `duality.measure`."""
        constraints = self.lower, self.upper, self.total
        return Duality(*measure(self.p, *constraints, beta, gradient, intercept, norm, mismatch))

    def is_diverging(self, beta: Floats) -> bool:
        """Tell whether β is running off to infinity, when a finite cap replaces C = ∞."""
        return False

    def check_bounded(self, beta: Floats, duality: Duality, convex: bool) -> None:
        """Raise an error if this point shows that the problem has no optimum."""

    def with_tight_box(self) -> Self:
        """Return the problem in a box not far larger than its optimum, for an interior start."""
        return self

    def margin_scale_factor(self, duality: Duality, tol: float) -> float:
        """Return a factor on a nearly optimal β that would lower its duality gap."""
        return 1.0


class Variables(NamedTuple):
    """The state that SMO updates in place, in the form that compiled code takes."""

    rows: Ints
    lower: Floats
    upper: Floats
    beta: Floats
    gradient: Floats  # Kβ + p

    def subset(self, indices: Ints) -> "Variables":
        """Return a copy of these variables."""
        return Variables._make(array[indices] for array in self)

    def assign(self, indices: Ints | slice, part: "Variables") -> None:
        """Overwrite these variables."""
        for array, values in zip(self, part, strict=True):
            array[indices] = values
