"""Results as plain text."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from separatrix._core.certificate import Certificate
from separatrix._display.text import for_terminal

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
}
LEAST_IMPORTANCE = 5e-4  # A smaller one prints as 0.
_MOST_COLUMNS_SHOWN = 8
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
    """Use more digits where one would round a share to none or all."""
    if share is None:
        return "-"
    for digits in (1, 2, 3):
        if round(share, 12) in (0, 1) or 0 < round(100 * share, digits) < 100:
            return f"{100 * share:.{digits}f}%"
    return "<0.001%" if share < 0.5 else ">99.999%"


def span(low: float, high: float) -> str:
    """Write a range, with the digits that tell its ends apart."""
    ratio = max(abs(low), abs(high)) / (high - low) if high > low else 1e15
    digits = min(4 + math.ceil(math.log10(max(ratio, 100))), 15)
    return f"{low:.{digits}g} to {high:.{digits}g}"


def amount(count: float) -> str:
    """Write a number of rows, or their weight."""
    return f"{count:,.0f}" if 1000 <= count < 1e15 else f"{count:,.4g}"


def settings(params: Mapping[str, Any], width: int = 1000) -> str:
    """List as many settings as fit. Those that were tuned come first."""
    shown = [f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in params.items()]
    while len(shown) > 1 and len(", ".join(shown)) > width:
        shown.pop()
    return ", ".join(shown) or "default settings"


def recipe_of(entry: Mapping[str, Any]) -> str:
    """Name a model and what is done to its features."""
    extras = [entry["basis"], "ranks" * (entry["scaling"] == "ranks")]
    return " on ".join([entry["model"], *filter(None, extras)])


def training_view(report: Mapping[str, Any]) -> str:
    kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(report["columns"].values()).items())
    target = f"{report['target']}, with {len(report['classes'])} classes"
    if report["threshold"] is not None:
        target += f"; {report['positive']} from a probability of {report['threshold']:.3g}"
    facts = [
        ("Data", f"{report['rows']:,} rows; columns: {kinds}"),
        ("Target", target),
        ("Model", f"{recipe_of(report)}: {settings(report['params'])}"),
        ("Optimiser", str(Certificate(**report["certificate"]))),
    ]
    scored = report["holdout"]
    if scored is None:
        facts.append(("Accuracy", "unknown: no rows were held out"))
    else:
        how = {"holdout": "held-out rows", "test table": "rows of the test table"}
        facts += _score_facts(scored, how.get(scored["method"], f"rows, by {scored['method']}"))
    views = [_leaderboard_view(report), grid(facts, 2), scored and _classes_view(scored)]
    return "\n\n".join(filter(None, [*views, _importance_view(report["importance"])]))


def evaluation_view(scored: Mapping[str, Any]) -> str:
    return f"{grid(_score_facts(scored, 'rows'), 2)}\n\n{_classes_view(scored)}"


def table_view(found: Mapping[str, Any]) -> str:
    rows = [["Column", "Read as", "Values", "Missing", "Distinct"]]
    for column in found["by_column"]:
        if column["error"]:
            rows.append([_short(column["name"]), "error", "", "", ""])
            continue
        kind = column["kind"] + (
            f", left out: {column['why_dropped']}" if column["why_dropped"] else ""
        )
        values = column["values"]
        if column["kind"] == "number" and values:
            shown = span(*values)
        else:
            shown = (", " if column["kind"] == "category" else " to ").join(
                _short(value, 16) for value in values
            )
        counts = (f"{column[name]:,}" for name in ("missing", "distinct"))
        rows.append([_short(column["name"]), kind, shown, *counts])
    return f"{found['rows']:,} rows\n\n{grid(rows, 3)}"


def score_text(metric: str, value: float | None) -> str:
    return percent(value) if value is None or "accuracy" in metric else f"{value:.3f}"


def is_weighted(scored: Mapping[str, Any]) -> bool:
    """Without weights, the confusion matrix holds whole numbers."""
    return isinstance(scored["confusion"][0][0], float)


def _score_facts(scored: Mapping[str, Any], how: str) -> list[tuple[str, str]]:
    def with_interval(metric: str, interval: list[float] | None) -> str:
        ends = " to ".join(score_text(metric, end) for end in interval or ())
        return score_text(metric, scored[metric]) + f" (95% interval {ends})" * bool(ends)

    accuracy, metric = with_interval("accuracy", scored["accuracy_interval"]), scored["metric"]
    how += ", counted by weight" * is_weighted(scored)
    facts = [
        ("Accuracy", f"{accuracy} on {scored['rows']:,} {how}"),
        ("Baseline", f"{percent(scored['baseline'])}, by always answering the largest class"),
    ]
    if metric != "accuracy":
        facts.append((METRIC_NAMES[metric], with_interval(metric, scored["metric_interval"])))
    return facts


def _leaderboard_view(report: Mapping[str, Any]) -> str:
    if len(report["leaderboard"]) < 2:
        return ""
    metric = report["metric"]
    rows = [
        [
            recipe_of(entry),
            f"failed: {_short(entry['error'], 50)}"
            if entry["error"]
            else settings(entry["params"], 45),
            f"{entry['rows']:,}",
            score_text(metric, entry["score"]),
        ]
        for entry in report["leaderboard"]
    ]
    return grid([["Candidate", "Settings", "Rows", f"CV {METRIC_NAMES[metric].lower()}"], *rows], 2)


def _importance_view(falls: Mapping[str, float]) -> str:
    top = [
        (_short(name), f"{fall:.3f}") for name, fall in falls.items() if fall >= LEAST_IMPORTANCE
    ]
    return grid([("Column", "Importance"), *top[:_MOST_COLUMNS_SHOWN]]) if top else ""


def _classes_view(scored: Mapping[str, Any]) -> str:
    classes = scored["by_class"]
    head = ["Class", "Rows", "Precision", "Recall"]
    rows = [
        [_short(c["label"]), f"{c['rows']:,}", percent(c["precision"]), percent(c["recall"])]
        for c in classes
    ]
    if len(classes) <= _MOST_CLASSES_CONFUSED:
        head += [f"as {_short(c['label'], 12)}" for c in classes]
        for row, counts in zip(rows, scored["confusion"], strict=True):
            row += map(amount, counts)
    hidden = len(rows) - _MOST_CLASSES_SHOWN
    more = f"\n... and {hidden} more classes, which --json lists" * (hidden > 0)
    return grid([head, *rows[:_MOST_CLASSES_SHOWN]]) + more


def _short(label: object, most: int = 30) -> str:
    text = str(label)
    return text if len(text) <= most else text[: most - 3] + "..."
