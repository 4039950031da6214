"""A regressor's parts of the terminal's report and of the page."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from separatrix._core.types import Ints
from separatrix._display.formatting import format_number
from separatrix._tasks.regression.evaluation import METRICS, NumberPredictions
from separatrix._tasks.view import WORST_ROWS, View


class Miss(NamedTuple):
    true: float
    predicted: float


class RegressionView(View):
    SECTIONS: ClassVar = {"score": "Score", "residuals": "Errors", "mistakes": "Worst rows"}

    def target_line(self, report: Mapping[str, Any]) -> str:
        return f"{report['target']}, a number"

    def score_lines(self, scored: Mapping[str, Any] | None, rows: str) -> list[tuple[str, str]]:
        if scored is None:
            return [("RMSE", "unknown: no rows were held out")]

        def line(name: str) -> tuple[str, str]:
            interval = scored.get(f"{name}_interval", scored["metric_interval"])
            return METRICS[name].title, METRICS[name].text(scored[name], interval)

        rows += ", counted by weight" * scored["weighted"]
        baseline = f"{format_number(scored['baseline'])}, by always answering the mean"
        return [
            ("RMSE", f"{line('rmse')[1]} on {scored['rows']:,} {rows}"),
            ("Baseline", f"{baseline}, {format_number(scored['mean'])}"),
            *(
                line(name)
                for name in dict.fromkeys(("mae", "r2", scored["metric"]))
                if name != "rmse"
            ),
        ]

    def details(self, scored: Mapping[str, Any]) -> str:
        return ""

    def page_facts(
        self,
        report: Mapping[str, Any],
        scored: Mapping[str, Any] | None,
        predictions: NumberPredictions | None,
    ) -> dict[str, Any]:
        from separatrix._tasks.regression.charts import charts_of  # It loads Matplotlib.

        return {"charts": predictions and charts_of(predictions)}

    def worst_rows(
        self, report: Mapping[str, Any], predictions: NumberPredictions
    ) -> tuple[Ints, list[Miss]]:
        y, predicted = predictions.y, predictions.predicted
        rows = np.argsort(-np.abs(y - predicted), kind="stable")
        return rows, [Miss(float(y[row]), float(predicted[row])) for row in rows[:WORST_ROWS]]
