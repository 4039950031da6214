"""The report page: one HTML file that needs no script, font or picture from anywhere else.

The modules that it calls prepare numbers, and the templates hold the words.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from separatrix._report import terminal
from separatrix._report.columns import column_groups, strongest
from separatrix._tasks.classification.curves import curves_of
from separatrix._report.mistakes import confusion_of, worst_mistakes
from separatrix._display.text import for_terminal
from separatrix._report.tuning import surface_of
from separatrix._tables.table import Table, counted
from separatrix._training.scored_rows import evidence_in
from separatrix._training.table_model import TableModel
from separatrix._version import __version__


@dataclass(frozen=True)
class Run:
    """A run of `train`, or of `evaluate` if it has `scored`."""

    model: TableModel
    model_path: str
    table: Table  # the one that the run was given, with the evidence that it left there
    warnings: Sequence[str] = ()
    scored: dict[str, Any] | None = None
    threshold: float | None = None  # in place of the model's own


def render(run: Run) -> str:
    parts, report, table = run.model._parts, run.model.report_, run.table
    scored, evidence = run.scored or report["holdout"], evidence_in(table, parts.schema)
    sources = table.source, (evidence.table if evidence else table).source
    # The table of columns says the same.
    left_out = tuple(f"Column {name!r} is left out" for name in report["dropped"])
    notes = [note for note in table.notes if not note.startswith(left_out)]
    facts = {
        "report": report,
        "scored": scored,
        "evaluating": run.scored is not None,
        "on_training_rows": _on_training_rows(run),
        "weighted": scored and terminal.is_weighted(scored),
        "threshold": report["threshold"] if run.threshold is None else run.threshold,
        "table": table,
        "source": _last_name(table.source),
        "model_file": _last_name(run.model_path),
        "warnings": _without_folders(run.warnings, sources),
        "notes": _without_folders(notes, sources),
        "confusion": scored and confusion_of(scored),
        "curves": evidence and curves_of(evidence.outcome, report["classes"]),
        "mistakes": evidence and worst_mistakes(evidence, parts.schema, report["importance"]),
        "surface": surface_of(report),
        "importance": strongest(report["importance"]),
        "column_groups": column_groups(parts.fitted.preprocessor, report["dropped"]),
        "version": __version__,
        "today": date.today(),
    }
    page = _environment().get_template("page.html").render(facts)
    return "".join(f"{line}\n" for line in page.split("\n") if line.strip())


def _last_name(path: str) -> str:
    return PurePath(path).name or path


def _without_folders(messages: Sequence[str], paths: Sequence[str]) -> list[str]:
    """The page is for sending on, and the sender's folders are not the reader's business."""
    spellings = {each for path in paths for each in (path.rstrip("/\\"), str(PurePath(path)))}
    for path in sorted(spellings, key=len, reverse=True):
        messages = [text.replace(path, _last_name(path)) for text in messages]
    return list(dict.fromkeys(messages))


def _on_training_rows(run: Run) -> bool:
    parts = run.model._parts
    if run.scored is None or run.scored["rows"] != parts.report["rows"]:
        return False
    return parts.schema.read_examples(run.table).fingerprint() == parts.fingerprint


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
    )
    environment.filters |= {
        "percent": terminal.percent,
        "score": lambda value, metric: terminal.score_text(metric, value),
        "settings": terminal.settings,
        "amount": terminal.amount,
        "counted": counted,
        "clipped": _clipped,
        "shell": shlex.quote,
    }
    environment.globals["METRICS"] = terminal.METRIC_NAMES
    environment.globals["LEAST_IMPORTANCE"] = terminal.LEAST_IMPORTANCE
    return environment


def _visible(value: Any) -> Any:
    """Escaping leaves control characters, some of which reverse the text that follows."""
    return value if isinstance(value, Markup) else for_terminal(value)


def _clipped(value: object, most: int = 60) -> str:
    """Cut from the middle, as long names tend to differ at their ends."""
    text = str(value)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) :]}"
