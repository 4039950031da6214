"""Support vector regression, as a problem for SMO. With f(x) = wᵀφ(x) + b, it is

    minimise ½‖w‖² + Σ C_k max(0, |y_k − f(x_k)| − ε),

where C_k is C times the row's weight. Its dual has two variables for each row: one in [0, C_k] with
p = ε − y, and one in [−C_k, 0] with p = −ε − y. All of them sum to zero.
"""

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.smo.problem import Problem
from separatrix._models.regression_inputs import check_representable


class Regression(Problem):
    def __init__(self, rows: Ints, y: Floats, C: Floats, epsilon: float) -> None:
        # Only the intercept depends on the origin of y, and centring keeps the gradient's digits.
        self.offset = float(np.quantile(y, 0.5, method="lower"))
        self.epsilon, zeros = float(epsilon), np.zeros(len(y))
        with np.errstate(over="ignore"):
            y = y - self.offset
            p = np.append(epsilon - y, -epsilon - y)
        check_representable(p)
        super().__init__(np.tile(rows, 2), p, np.append(zeros, -C), np.append(C, zeros))
