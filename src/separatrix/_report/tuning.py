"""The tuning surface: how the chosen model's score moved with its settings."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from separatrix._core.types import Floats
from separatrix._display.figures import BLUE, INK, ORANGE, figure
from separatrix._tasks.evaluation import Metric
from separatrix._tasks.registry import METRICS

_SHADES = LinearSegmentedColormap.from_list("shades", ["#eef3f9", "#7fb0e0"])
_MOST_LABELLED = 7


class Rung(NamedTuple):
    """Trials on the same number of rows, whose scores can therefore be compared."""

    rows: int
    ticks: dict[str, list[str]]  # the values of one setting, or of two
    scores: Floats  # with an axis for each; NaN where there is none
    chosen: tuple[int, ...] | None


class Surface(NamedTuple):
    varied: list[str]
    figures: dict[int, Markup]  # by rows


def surface_of(report: Mapping[str, Any]) -> Surface:
    figures = {}
    for found in rounds_of(report):
        draw, height = _draw_line, 2.6
        if found.scores.ndim == 2:
            draw, height = _draw_grid, min(1.0 + 0.42 * found.scores.shape[1], 4.5)
        paint = partial(draw, found, METRICS[report["metric"]])
        figures[found.rows] = figure(f"Tuning surface on {found.rows} rows", paint, height)
    return Surface(_varied(report), figures)


def rounds_of(report: Mapping[str, Any]) -> list[Rung]:
    """Where more than two settings vary, a point has its best score over the others."""
    names, rounds = _varied(report)[:2], []
    better = np.fmin if METRICS[report["metric"]].is_loss else np.fmax
    scored = [trial for trial in report["tuning"] if names and trial["score"] is not None]
    for rows in sorted({trial["rows"] for trial in scored}):
        # A setting that was tried again has its later score, from more folds.
        trials = {str(_settings(t)): t for t in scored if t["rows"] == rows}.values()
        ticks = {n: sorted({_settings(t)[n] for t in trials}, key=_by_size) for n in names}
        scores, chosen = np.full([len(values) for values in ticks.values()], np.nan), None
        for trial in trials:
            cell = tuple(ticks[name].index(_settings(trial)[name]) for name in names)
            scores[cell] = better(scores[cell], trial["score"])
            chosen = cell if _settings(trial) == _settings(report) else chosen
        rounds.append(Rung(rows, ticks, scores, chosen))
    return rounds


def _settings(entry: Mapping[str, Any]) -> dict[str, str]:
    def spelt(value: Any) -> str:
        if isinstance(value, list | tuple):
            return "+".join(map(spelt, value))
        return f"{value:g}" if isinstance(value, float) else str(value)

    given = {**entry["params"], "basis": entry["basis"], "log target": entry.get("log_target")}
    # A report that comes from a file may lack a setting in some trial.
    return defaultdict(str, {name: spelt(v) for name, v in given.items()})


def _varied(report: Mapping[str, Any]) -> list[str]:
    tried = [_settings(trial) for trial in report["tuning"]]
    return [name for name in _settings(report) if len({each[name] for each in tried}) > 1]


def _by_size(value: str) -> tuple[list[float], str]:
    return [float(n) for n in re.findall(r"\d+(?:\.\d+)?(?:e[+-]\d+)?", value)], value


def _draw_line(found: Rung, metric: Metric, axes: Axes) -> None:
    [(name, values)] = found.ticks.items()
    axes.plot(found.scores, "o-", color=BLUE, markersize=5, linewidth=1.5)
    if found.chosen is not None:
        ring: dict[str, Any] = {"fillstyle": "none", "markersize": 13, "markeredgewidth": 2}
        axes.plot(found.chosen, found.scores[found.chosen], "o", color=ORANGE, **ring)
    # Keep a minimum y range, so that noise is not magnified.
    low, high = found.scores.min(), found.scores.max()
    margin = max(0.15 * (high - low), 0.01 * metric.unit(float(high)))
    top = min(high + margin, metric.bounds[1] + margin / 2)
    axes.set(xlim=(-0.5, len(values) - 0.5), ylim=(low - margin, top))
    axes.set(xlabel=name, ylabel=metric.title)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if metric.is_percentage:
        axes.yaxis.set_major_formatter(PercentFormatter(1, 1))
    axes.grid(axis="y")
    _label_across(axes, values)


def _draw_grid(found: Rung, metric: Metric, axes: Axes) -> None:
    (across, xs), (up, ys) = found.ticks.items()
    goodness = -found.scores if metric.is_loss else found.scores
    high = np.nanmax(goodness)
    low = min(np.nanmin(goodness), high - 0.02 * metric.unit(float(high)))
    for x, y in np.argwhere(~np.isnan(goodness)).tolist():
        shade = _SHADES(((goodness[x, y] - low) / (high - low)) ** 2)
        axes.add_patch(Rectangle((x - 0.47, y - 0.45), 0.94, 0.9, facecolor=shade))
        if len(xs) <= _MOST_LABELLED:
            text, size = metric.text(found.scores[x, y]), 9 if len(xs) < 6 else 7
            axes.text(x, y, text, ha="center", va="center", color=INK, size=size)
    if found.chosen is not None:
        corner = found.chosen[0] - 0.47, found.chosen[1] - 0.45
        axes.add_patch(Rectangle(corner, 0.94, 0.9, fill=False, edgecolor=ORANGE, linewidth=2))
    axes.set(xlim=(-0.55, len(xs) - 0.45), ylim=(-0.55, len(ys) - 0.45), xlabel=across, ylabel=up)
    axes.set_yticks(range(len(ys)), ys)
    _label_across(axes, xs)


def _label_across(axes: Axes, values: list[str]) -> None:
    crowded = len(values) * max(map(len, values)) > 30
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(values)), values, **(slant if crowded else {}))
