"""A classifier's parts of the terminal's report and of the page."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from separatrix._core.types import Ints
from separatrix._display.formatting import amount, grid, percent, short
from separatrix._tasks.classification.confusion import confusion_of
from separatrix._tasks.classification.evaluation import METRICS, ClassPredictions
from separatrix._tasks.view import WORST_ROWS, View

_MOST_CLASSES_SHOWN = 30
_MOST_CLASSES_CONFUSED = 10


class Mistake(NamedTuple):
    true: Any
    predicted: Any
    probability: float  # of the class predicted


class ClassificationView(View):
    SECTIONS: ClassVar = {
        "score": "Score",
        "confusion": "Confusion matrix",
        "curves": "Curves",
        "mistakes": "Worst mistakes",
    }

    def target_line(self, report: Mapping[str, Any]) -> str:
        line = f"{report['target']}, with {len(report['classes'])} classes"
        if report["threshold"] is not None:
            line += f"; {report['positive']} from a probability of {report['threshold']:.3g}"
        return line

    def score_lines(self, scored: Mapping[str, Any] | None, rows: str) -> list[tuple[str, str]]:
        if scored is None:
            return [("Accuracy", "unknown: no rows were held out")]
        accuracy = METRICS["accuracy"].text(scored["accuracy"], scored["accuracy_interval"])
        rows += ", counted by weight" * _is_weighted(scored)
        lines = [
            ("Accuracy", f"{accuracy} on {scored['rows']:,} {rows}"),
            ("Baseline", f"{percent(scored['baseline'])}, by always answering the largest class"),
        ]
        if (name := scored["metric"]) != "accuracy":
            metric = METRICS[name]
            lines.append((metric.title, metric.text(scored[name], scored["metric_interval"])))
        return lines

    def details(self, scored: Mapping[str, Any]) -> str:
        classes = scored["by_class"]
        head = ["Class", "Rows", "Precision", "Recall"]
        rows = [
            [short(c["label"]), f"{c['rows']:,}", percent(c["precision"]), percent(c["recall"])]
            for c in classes
        ]
        if len(classes) <= _MOST_CLASSES_CONFUSED:
            head += [f"as {short(c['label'], 12)}" for c in classes]
            for row, counts in zip(rows, scored["confusion"], strict=True):
                row += map(amount, counts)
        hidden = len(rows) - _MOST_CLASSES_SHOWN
        more = f"\n... and {hidden} more classes, which --json lists" * (hidden > 0)
        return grid([head, *rows[:_MOST_CLASSES_SHOWN]]) + more

    def page_facts(
        self,
        report: Mapping[str, Any],
        scored: Mapping[str, Any] | None,
        predictions: ClassPredictions | None,
    ) -> dict[str, Any]:
        from separatrix._tasks.classification.curves import curves_of  # It loads Matplotlib.

        return {
            "weighted": scored and _is_weighted(scored),
            "confusion": scored and confusion_of(scored),
            "curves": predictions and curves_of(predictions, report["classes"]),
        }

    def worst_rows(
        self, report: Mapping[str, Any], predictions: ClassPredictions
    ) -> tuple[Ints, list[Mistake]]:
        """The worst mistakes are those of which the model was surest."""
        y, predicted, labels = predictions.y, predictions.predicted, report["classes"]
        wrong, p = np.flatnonzero(y != predicted), predictions.probabilities
        rows = wrong[np.argsort(-p[wrong, predicted[wrong]], kind="stable")]
        return rows, [
            Mistake(labels[y[row]], labels[predicted[row]], float(p[row, predicted[row]]))
            for row in rows[:WORST_ROWS]
        ]


def _is_weighted(scored: Mapping[str, Any]) -> bool:
    """Without weights, the confusion matrix holds whole numbers."""
    return isinstance(scored["confusion"][0][0], float)
