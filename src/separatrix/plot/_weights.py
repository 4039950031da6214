"""Coefficients, and the weights of hidden units."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from separatrix._core.errors import ParameterError
from separatrix._core.types import Floats, Ints
from separatrix._models import parameters as rules
from separatrix._numerics.rows import to_dense_or_csr
from separatrix.plot._canvas import PLAIN, add_legend, axes_or_new, colours, literal
from separatrix.plot._models import class_names, input_names, steps_of

# Beyond these, only the largest are drawn.
_MOST_INPUTS = 25
_MOST_IN_GRID = 26
_MOST_IMAGES = 100
# Beyond this many bars for each input, a grid of colours is easier to read.
_MOST_BARS = 3


@dataclass(frozen=True)
class _Layer:
    W: Floats  # a row for each class, pair of classes or hidden unit
    names: list[str]  # of the rows
    kind: str  # what the rows are, in the plural
    hidden: bool = False


def weights(model: Any, *, shape: tuple[int, int] | None = None, ax: Axes | None = None) -> Axes:
    """Draw a linear model's coefficients, or the weights into the first layer of hidden units.

    They are bars, or a grid of colours for hidden units and for more than three classes. Where
    there are too many to read, the largest are drawn and a label says so. Weights apply to what
    the estimator takes: in a `Pipeline` or `TableModel`, to the transformed features.

    Parameters
    ----------
    model : estimator, Pipeline or TableModel
        A fitted linear model, network or Boltzmann machine.
    shape : (int, int), optional
        The height and width of the images that the rows hold. Each class or hidden unit is then
        drawn as such an image.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from separatrix import MinimumNormRegressor, plot
    >>> model = MinimumNormRegressor().fit([[1, 2]], [5])
    >>> ax = plot.weights(model, ax=Figure().subplots())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x1', 'x0']
    """
    layer = _first_layer(model)
    if shape is not None:
        _check_shape(shape, layer.W.shape[1])
        return _images(axes_or_new(ax), layer, shape)
    ax, width = axes_or_new(ax), layer.W.shape[1]
    inputs = _largest(layer.W.T, _MOST_INPUTS)
    as_bars = len(layer.W) <= _MOST_BARS and not layer.hidden
    (_bars if as_bars else _grid)(ax, layer, inputs)
    names = _weight_names(model, width)
    labels = [literal(names[j]) for j in inputs]
    ax.set_yticks(range(len(inputs)), labels, fontsize="small", **PLAIN)
    ax.set(ylim=(len(inputs) - 0.5, -0.5), ylabel=_share(len(inputs), width, "features"))
    return ax


def _first_layer(model: Any) -> _Layer:
    estimator = steps_of(model)[1]
    if getattr(estimator, "_embedding", None) is not None:
        raise ParameterError(
            "This network's weights act on an embedding of its inputs, not on the inputs. weights"
            " takes a network with embedding_size=0."
        )
    if hasattr(estimator, "components_") or len(getattr(estimator, "coefs_", ())) > 1:
        W = estimator.coefs_[0].T if hasattr(estimator, "coefs_") else estimator.components_
        return _Layer(W, list(map(str, range(len(W)))), "hidden units", hidden=True)
    if not (hasattr(estimator, "coef_") or hasattr(estimator, "coefs_")):
        raise ParameterError(
            f"This {type(estimator).__name__} has no weights on its inputs, as a kernel or a"
            " covariance for each class leaves none. weights takes a linear model, a network or a"
            " Boltzmann machine."
        )
    W = estimator.coefs_[0].T if hasattr(estimator, "coefs_") else estimator.coef_
    W = np.atleast_2d(to_dense_or_csr(W, as_sparse=False))
    if not hasattr(estimator, "classes_"):
        return _Layer(W, [f"y{k}" for k in range(len(W))] if len(W) > 1 else [""], "targets")
    names = list(map(literal, class_names(model)))
    if len(W) > 1 and hasattr(estimator, "support_"):
        pairs = [f"{first} over {second}" for first, second in combinations(names, 2)]
        return _Layer(W, pairs, "pairs of classes")
    return _Layer(W, names[-len(W) :], "classes")


def _weight_names(model: Any, width: int) -> list[str]:
    estimator = steps_of(model)[1]
    names = input_names(model) or [f"x{j}" for j in range(estimator.n_features_in_)]
    if categories := list(getattr(estimator, "categories_", ())):
        # A categorical column of a generative model has a weight for each category.
        families, columns, names = np.broadcast_to(estimator.family, len(names)), names, []
        for column, family in zip(columns, families, strict=True):
            is_plain = family != "categorical"
            names += [column] if is_plain else [f"{column}={x}" for x in categories.pop(0)]
    return names if len(names) == width else [f"x{j}" for j in range(width)]


def _check_shape(shape: Any, width: int) -> None:
    sound = np.shape(shape) == (2,) and all(rules.whole(1).allows(n) for n in shape)
    if not (sound and math.prod(shape) == width):
        raise ParameterError(
            f"shape must be (height, width), with the model's {width} inputs as their product,"
            f" not {shape!r}."
        )


def _largest(W: Floats, most: int) -> Ints:
    """Return the rows that hold the largest weights, from the largest down."""
    return np.argsort(-np.abs(W).max(axis=1), kind="stable")[:most]


def _share(shown: int, total: int, kind: str) -> str:
    return f"the {shown} of {total:,} {kind} with the largest weights" if shown < total else ""


def _bars(ax: Axes, layer: _Layer, inputs: Ints) -> None:
    k = len(layer.W)
    entries: list[tuple[Artist, str]] = []
    for c, colour in enumerate(colours(k)):
        places = np.arange(len(inputs)) + 0.8 * ((c + 0.5) / k - 0.5)
        ax.barh(places, layer.W[c, inputs], 0.8 / k, color=colour)
        entries.append((Patch(color=colour), layer.names[c]))
    ax.axvline(0, color=mpl.rcParams["text.color"], linewidth=0.8)
    if k > 1:
        for place in range(1, len(inputs), 2):  # Stripes show which bars belong together.
            ax.axhspan(place - 0.5, place + 0.5, color="grey", alpha=0.12, linewidth=0, zorder=0)
        add_legend(ax, entries)
    favours = f" (positive favours class {layer.names[0]})" * (k == 1 and layer.kind == "classes")
    ax.set_xlabel(f"weight{favours}", **PLAIN)


def _grid(ax: Axes, layer: _Layer, inputs: Ints) -> None:
    rows = np.sort(_largest(layer.W, _MOST_IN_GRID))
    _paint(ax, layer.W[np.ix_(rows, inputs)].T, "auto")
    names = [layer.names[row] for row in rows]
    crowded = len(names) * max(map(len, names)) > 40
    ax.set_xticks(range(len(rows)), names, fontsize="small", rotation=90 * crowded, **PLAIN)
    ax.set_xlabel(_share(len(rows), len(layer.W), layer.kind) or layer.kind)


def _images(ax: Axes, layer: _Layer, shape: tuple[int, int]) -> Axes:
    rows = np.sort(_largest(layer.W, _MOST_IMAGES))
    (height, width), across = shape, math.ceil(math.sqrt(len(rows)))
    # Above each image is room for its name.
    gap = max(max(shape) // 8, 1)
    above = gap if layer.hidden else 2 * gap
    mosaic = np.full((-(-len(rows) // across) * (height + above), across * (width + gap)), np.nan)
    for place, row in enumerate(rows):
        top, left = place // across * (height + above) + above, place % across * (width + gap)
        mosaic[top : top + height, left : left + width] = layer.W[row].reshape(shape)
        if not layer.hidden:
            at = left + (width - 1) / 2, top - 0.5
            ax.text(*at, layer.names[row], ha="center", va="bottom", fontsize="small", **PLAIN)
    _paint(ax, mosaic[gap * layer.hidden :, :-gap], "equal")
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_xlabel(_share(len(rows), len(layer.W), layer.kind))
    return ax


def _paint(ax: Axes, values: Floats, aspect: Any) -> None:
    """Show zero as light grey, which stands apart from the paper between images."""
    reach = float(np.nanmax(np.abs(values))) or 1.0
    image = ax.imshow(values, "coolwarm", vmin=-reach, vmax=reach, aspect=aspect)
    image.set_interpolation("nearest")
    ax.grid(False)
    ax.figure.colorbar(image, ax=ax, label="weight", shrink=0.8)
