"""Predicted against true values, and the residuals."""

from functools import partial
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from separatrix._core.types import Floats
from separatrix._display.figures import BLUE, MUTED, figure
from separatrix._tasks.regression.evaluation import NumberPredictions

_MOST_POINTS = 1000  # Each is an element of the page.


class Charts(NamedTuple):
    agreement: Markup
    residuals: Markup
    histogram: Markup
    points: int  # how many rows the first two show
    within: float  # nine errors in ten are at most this large


def charts_of(predictions: NumberPredictions) -> Charts:
    y, predicted, weights = predictions.y, predictions.predicted, predictions.weights
    residuals = y - predicted
    # A sample that is even over the sizes of the errors, and so has the largest.
    order = np.argsort(np.abs(residuals), kind="stable")
    rows = order[np.unique(np.linspace(0, len(y) - 1, _MOST_POINTS).astype(int))]
    ninth = order[np.searchsorted(np.cumsum(weights[order]), 0.9 * weights.sum())]
    return Charts(
        figure("Predicted against true", partial(_draw, predicted[rows], y[rows], "True", 1)),
        figure(
            "Residuals", partial(_draw, predicted[rows], residuals[rows], "True minus predicted", 0)
        ),
        figure("Histogram of residuals", partial(_draw_histogram, residuals, weights), 2.4),
        len(rows),
        abs(float(residuals[ninth])),
    )


def _draw(predicted: Floats, heights: Floats, label: str, slope: int, axes: Axes) -> None:
    """`slope` is that of the line on which perfect predictions lie."""
    ends = np.array([predicted.min(), predicted.max()])
    axes.plot(ends, slope * ends, color=MUTED, linewidth=0.8, linestyle=(0, (4, 4)), zorder=3)
    axes.plot(predicted, heights, "o", color=BLUE, markersize=3, markeredgewidth=0, alpha=0.45)
    axes.set(xlabel="Predicted", ylabel=label)
    axes.locator_params(nbins=5)
    axes.grid()


def _draw_histogram(residuals: Floats, weights: Floats, axes: Axes) -> None:
    reach = float(np.abs(residuals).max()) or 1.0
    heights, edges = np.histogram(residuals / reach, 41, (-1, 1), weights=weights / weights.sum())
    axes.stairs(100 * heights, reach * edges, fill=True, color=BLUE)
    axes.set(xlabel="True minus predicted", ylabel="Rows, %")
    axes.locator_params(nbins=5)
