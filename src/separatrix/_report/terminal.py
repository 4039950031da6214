"""Results as plain text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from separatrix._certificate import Certificate
from separatrix._report.text import for_terminal

_MOST_CLASSES_SHOWN = 30
_MOST_CLASSES_CONFUSED = 10


def grid(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """Line up a table: the first `text_columns` to the left, and the numbers after them right."""
    cells = [[for_terminal(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, k: int) -> str:
        space = " " * (widths[k] - cell_len(cell))
        return cell + space if k < text_columns else space + cell

    return "\n".join("  ".join(padded(c, k) for k, c in enumerate(row)).rstrip() for row in cells)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def settings(params: Mapping[str, Any]) -> str:
    shown = (f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in params.items())
    return ", ".join(shown) or "default settings"


def training_view(report: Mapping[str, Any]) -> str:
    kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(report["columns"].values()).items())
    tried, scored = len(report["leaderboard"]), report["holdout"]
    facts = [
        ("Data", f"{report['rows']:,} rows; columns: {kinds}"),
        ("Target", f"{report['target']}, with {len(report['classes'])} classes"),
        (
            "Model",
            f"{report['model']}, {settings(report['params'])}"
            + f" (best of {tried})" * (tried > 1),
        ),
        ("Fit", str(Certificate(**report["certificate"]))),
    ]
    if scored is None:
        return grid([*facts, ("Accuracy", "unknown: too few rows to hold any out")], 2)
    how = "held-out rows" if scored["method"] == "holdout" else f"rows, by {scored['method']}"
    return f"{grid([*facts, *_score_facts(scored, how)], 2)}\n\n{_classes_view(scored)}"


def evaluation_view(scored: Mapping[str, Any]) -> str:
    return f"{grid(_score_facts(scored, 'rows'), 2)}\n\n{_classes_view(scored)}"


def _score_facts(scored: Mapping[str, Any], how: str) -> list[tuple[str, str]]:
    low, high = map(percent, scored["accuracy_interval"])
    accuracy = f"{percent(scored['accuracy'])} (95% interval {low} to {high})"
    return [
        ("Accuracy", f"{accuracy} on {scored['rows']:,} {how}"),
        ("Baseline", f"{percent(scored['baseline'])}, by always answering the largest class"),
    ]


def _classes_view(scored: Mapping[str, Any]) -> str:
    classes = scored["classes"]
    head = ["Class", "Rows", "Precision", "Recall"]
    rows = [
        [_short(c["label"]), f"{c['rows']:,}", percent(c["precision"]), percent(c["recall"])]
        for c in classes
    ]
    if len(classes) <= _MOST_CLASSES_CONFUSED:
        head += [f"as {_short(c['label'], 12)}" for c in classes]
        for row, counts in zip(rows, scored["confusion"], strict=True):
            row += [f"{count:,.6g}" if count < 1e6 else f"{count:,.0f}" for count in counts]
    hidden = len(rows) - _MOST_CLASSES_SHOWN
    more = f"\n... and {hidden} more classes, which --json lists" * (hidden > 0)
    return grid([head, *rows[:_MOST_CLASSES_SHOWN]]) + more


def _short(label: object, most: int = 30) -> str:
    text = str(label)
    return text if len(text) <= most else text[: most - 3] + "..."
