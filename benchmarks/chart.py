"""Draw the ratios to peers that one or more benchmark runs wrote."""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D


class Group(NamedTuple):
    title: str
    suite: str
    phase: str = "fit"
    shows_mean: bool = False


class Row(NamedTuple):
    label: str
    ratio: float | None = None  # None for a group's title
    lower_bound: bool = False


GROUPS = [
    Group("Kernel SVM, fit", "svm", shows_mean=True),
    Group("Kernel SVM, predict", "svm", "predict", shows_mean=True),
    Group("Kernel SVM, 300 classes", "svm_classes"),
    Group("Kernel SVM, the league's tables", "svm_league", shows_mean=True),
    Group("Kernel SVM, large", "svm_large"),
    Group("Kernel SVM, sparse", "svm_sparse", shows_mean=True),
    Group("Kernel ridge on centres", "nystrom"),
    Group("Tuning C and gamma", "tuning", "tune"),
    Group("Two cores against one", "svm_cores"),
    Group("Logistic regression", "logistic", shows_mean=True),
    Group("Linear SVM", "linear_svm", shows_mean=True),
    Group("Network, an epoch", "networks", "run one more epoch"),
    Group("RBM", "boltzmann"),
    Group("Other data and kernels", "svm_kernels"),
    Group("150 rows", "small"),
]

_MEAN = "geometric mean"
_FASTER, _SLOWER, _GRID = "#2f6db3", "#d9822b", "#e4e4e4"
_MAX_ROWS = 56  # in a column, unless one group is longer
_ROW_INCHES = 0.19
_TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)


def rows_of(group: Group, records: Iterable[dict[str, Any]]) -> list[Row]:
    """Return the group's rows. Where runs share a workload, the last one counts."""
    rows: dict[str, Row] = {}
    for record in records:
        found = record["suites"].get(group.suite, {}).get("ratios", {}).get(group.phase, {})
        for name, ratio in found.get("workloads", {}).items():
            rows[name] = Row(name, ratio, name in found.get("lower_bounds", ()))
    if rows and group.shows_mean:
        mean = geometric_mean(row.ratio for row in rows.values())
        rows[_MEAN] = Row(_MEAN, mean, any(row.lower_bound for row in rows.values()))
    return [Row(group.title), *rows.values()] if rows else []


def draw(groups: Sequence[list[Row]]) -> Figure:
    columns = _in_columns(groups)
    height = max(map(len, columns))
    values = [row.ratio for rows in groups for row in rows if row.ratio]
    limits = min(*values, 1) / 1.3, max(*values, 1) * 2.6
    figure = Figure((5.8 * len(columns), _ROW_INCHES * height + 1.2), layout="constrained")
    for axes, rows in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True):
        axes.set_xscale("log")
        axes.set_xticks(_TICKS, [f"{tick:g}\N{MULTIPLICATION SIGN}" for tick in _TICKS])
        axes.set(xlim=limits, ylim=(height - 0.3, -0.7))
        _draw_column(axes, rows)
    figure.suptitle("How many times as fast as the fastest peer", fontsize=13, fontweight="bold")
    key = [
        Line2D([], [], color=_FASTER, linewidth=7, label="Separatrix is faster"),
        Line2D([], [], color=_SLOWER, linewidth=7, label="A peer is faster"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    return figure


def _in_columns(groups: Sequence[list[Row]]) -> list[list[Row]]:
    """Lay whole groups out in columns of about the same length, with a blank row between them."""
    total = sum(len(rows) + 1 for rows in groups)
    count = -(-total // _MAX_ROWS)
    columns: list[list[Row]] = [[] for _ in range(count)]
    start = 0
    for rows in groups:
        columns[int((start + len(rows) / 2) * count / total)] += [*rows, Row("")]
        start += len(rows) + 1
    return [rows[:-1] for rows in columns if rows]


def _draw_column(axes: Any, rows: list[Row]) -> None:
    axes.set_yticks(range(len(rows)), [row.label for row in rows])
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    axes.grid(axis="x", color=_GRID)
    axes.set_axisbelow(True)
    axes.axvline(1, color="#888888", linewidth=0.8)
    for y, (row, label) in enumerate(zip(rows, axes.get_yticklabels(), strict=True)):
        if row.ratio is None:
            label.set_fontweight("bold")
            continue
        colour = _FASTER if row.ratio >= 1 else _SLOWER
        axes.barh(y, row.ratio - 1, left=1, height=0.62, color=colour)
        weight = "bold" if row.label == _MEAN else "normal"
        label.set_fontstyle("italic" if row.label == _MEAN else "normal")
        text = "> " * row.lower_bound + f"{row.ratio:.{(row.ratio < 9.995) + (row.ratio < 99.95)}f}"
        axes.text(
            1, y, text, transform=axes.get_yaxis_transform(), ha="right", va="center", weight=weight
        )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files; later ones prevail")
    parser.add_argument("--out", type=Path, required=True, help="a .png or .svg file")
    options = parser.parse_args(arguments)
    records = []
    for path in options.results:
        try:
            records.append({"suites": json.loads(path.read_text())["suites"]})
        except (OSError, ValueError, LookupError, TypeError) as error:
            parser.error(f"{path} is not a file that `python -m benchmarks` wrote ({error})")
    if not (groups := [rows for group in GROUPS if (rows := rows_of(group, records))]):
        parser.error("these results hold no ratio to a peer")
    try:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        with rc_context({"font.size": 9, "text.parse_math": False}):
            draw(groups).savefig(options.out, dpi=130)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
