"""Matplotlib views of a fitted model. Each takes axes, or makes some, and returns them.

Examples
--------
>>> from matplotlib.figure import Figure
>>> from separatrix import LogisticRegression, plot
>>> X, y = [[0, 0], [1, 2], [2, 1], [3, 3]], [0, 0, 1, 1]
>>> model = LogisticRegression().fit(X, y)
>>> left, right = Figure().subplots(1, 2)
>>> plot.boundary(model, X, y, ax=left) is left, plot.weights(model, ax=right) is right
(True, True)
"""

from separatrix.plot._boundary import boundary
from separatrix.plot._convergence import convergence
from separatrix.plot._curve import curve
from separatrix.plot._weights import weights

__all__ = ["boundary", "convergence", "curve", "weights"]
