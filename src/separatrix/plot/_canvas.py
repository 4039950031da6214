"""Axes, colours and labels, as all the plots use them."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from separatrix._core.errors import ParameterError

_LONGEST_LABEL = 40
_LEGEND_ROWS = 16
# The style of whatever holds users' text. A style that sends text to LaTeX would run it as code.
PLAIN: dict[str, Any] = {"usetex": False}


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # It picks a backend, which given axes have no need of.

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise ParameterError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    return ax


def literal(label: object) -> str:
    """Return users' text as one short line, in which Matplotlib sees no maths."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > _LONGEST_LABEL:  # Names often differ only at the end.
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def colours(count: int) -> list[Any]:
    """Return different colours: those of the present style, if it has enough."""
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if count <= len(cycle):
        return list(cycle[:count])
    return list(mpl.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Add a legend, beside the axes if it would hide much of them."""
    place: dict[str, Any] = {}
    if len(entries) > 7:
        columns = -(-len(entries) // _LEGEND_ROWS)
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": columns}
    # Matplotlib leaves out a label that starts with an underscore, unless it is set afterwards.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["-"] * len(entries), fontsize="small", **place)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **PLAIN)
