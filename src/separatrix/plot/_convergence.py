"""The gap, or the loss, against the solver's steps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from separatrix._core.errors import ParameterError
from separatrix._models.kernel.svc.estimator import SVC
from separatrix._models.linear.minimum_norm.estimator import MinimumNormRegressor
from separatrix._models.linear.perceptron.estimator import Perceptron
from separatrix.plot._canvas import axes_or_new
from separatrix.plot._models import steps_of

# A gap of zero has no place on a logarithmic axis, and one below this is rounding.
_LEAST_GAP = 1e-16
_MOST_MARKERS = 50


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the relative gap against the iterations of a fit, or the loss where there is no gap.

    Each call adds one line, so several fits can share the axes. A gap below 1e-16 is drawn there.

    Parameters
    ----------
    model : estimator, Pipeline or TableModel
        A fitted model. A `GenerativeClassifier` takes no steps, and is refused.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from separatrix import LogisticRegression, plot
    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], [0, 1, 0, 1])
    >>> ax = plot.convergence(model, ax=Figure().subplots())
    >>> ax.get_xlabel(), ax.get_ylabel(), ax.get_yscale()
    ('iteration', 'relative gap', 'log')
    """
    estimator = steps_of(model)[1]
    name, history = type(estimator).__name__, getattr(estimator, "_history", ())
    if len(history) == 0:
        raise ParameterError(
            f"This {name} has no record of iterations to draw. convergence takes a Separatrix"
            " model that was fitted by steps; for a closed form, print its certificate_."
        )
    (steps, values), gap = np.asarray(history).T, _gap_name(estimator)
    if gap:
        values = np.maximum(values, _LEAST_GAP)
    ax = axes_or_new(ax)
    ax.plot(steps, values, marker="o" if len(steps) <= _MOST_MARKERS else "", ms=4, label=name)
    if gap or 0 < 100 * values.min() < values.max():
        ax.set_yscale("log")
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1)
        )
    ax.set(xlabel="epoch" if _counts_epochs(estimator) else "iteration", ylabel=gap or "loss")
    return ax


def _gap_name(estimator: Any) -> str | None:
    """Return what the history holds, unless it is the loss."""
    if isinstance(estimator, MinimumNormRegressor):
        return "relative gap, or residual if larger"
    if isinstance(estimator, Perceptron):  # It has a gap only at the end.
        return None
    if estimator.certificate_.gap is not None:
        return "relative gap"
    # An indefinite kernel has a gap between its two objectives, which bounds nothing.
    return "relative gap (not a bound)" if isinstance(estimator, SVC) else None


def _counts_epochs(estimator: Any) -> bool:
    method = getattr(estimator, "solver", getattr(estimator, "method", None))
    return method in ("incremental", "adam", "sgd", "pcd", "cd")
