"""The table of a logistic regression's coefficients."""

from __future__ import annotations

import math
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from separatrix._core.certificate import Certificate
from separatrix._core.errors import ParameterError
from separatrix._core.types import Floats

if TYPE_CHECKING:
    import polars as pl

_HEADINGS = {
    "std_error": "std. error",
    "p_value": "p",
    "ci_low": "lower",
    "ci_high": "upper",
    "odds_ratio": "odds ratio",
}
_FORMATS = {"z": ".2f", "p_value": ".3g", "odds_ratio": ".4g"}


@dataclass(frozen=True)
class Summary:
    """A row for each class and term. A number that does not exist is None."""

    title: str
    columns: dict[str, list[Any]]
    notes: list[str]

    def _cells(self) -> tuple[list[list[str]], int]:
        """Return the headings and rows as text, and how many leading columns are labels."""
        labels = ["class", "term"][len(set(self.columns["class"])) == 1 :]
        columns = [[name, *map(_printable, self.columns[name])] for name in labels]
        for name, values in list(self.columns.items())[2:]:
            text = ["" if v is None else format(v, _FORMATS.get(name, ".5g")) for v in values]
            columns.append([_HEADINGS.get(name, name), *text])
        return [list(row) for row in zip(*columns, strict=True)], len(labels)


class LogisticSummary:
    """The table of `LogisticRegression.summary`. It prints as text, and in a notebook as HTML."""

    def __init__(self, table: Summary) -> None:
        self._table = table

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with a row for each class and term.

        Its columns are ``class``, ``term`` and ``coef``; then, if there are standard errors,
        ``std_error``, ``z``, ``p_value``, ``ci_low`` and ``ci_high``; then ``odds_ratio``.
        """
        import polars as pl

        columns = self._table.columns
        numbers = {name: pl.Float64 for name in columns if name not in ("class", "term")}
        return pl.DataFrame(columns, schema_overrides=numbers)

    def __repr__(self) -> str:
        table = self._table
        cells, labels = table._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if k < labels else cell.rjust(width)
                for k, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in cells
        ]
        rule = "-" * (sum(widths) + 2 * len(widths) - 2)
        return "\n".join([table.title, "", lines[0], rule, *lines[1:], "", *table.notes])

    def _repr_html_(self) -> str:
        table = self._table
        cells, labels = table._cells()

        def line(row: list[str], tag: str) -> str:
            sides = ["left" if k < labels else "right" for k in range(len(row))]
            return "".join(
                f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )

        body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in cells[1:])
        return (
            f"<table><caption>{escape(table.title)}</caption>"
            f"<thead><tr>{line(cells[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
            + "".join(f"<p>{escape(note)}</p>" for note in table.notes)
        )


def summarise(
    weights: Floats,
    errors: Floats | None,
    terms: list[str],
    classes: list[Any],
    reference: Any,
    level: float,
    penalised: bool,
    certificate: Certificate,
) -> Summary:
    """`weights` has a row for each class. `terms` names its columns, and may omit the last."""
    if reference is not None and reference not in classes:
        raise ParameterError(f"reference must be one of {classes[:30]}. Got {reference!r} instead.")
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise ParameterError(f"level must be between 0 and 1, such as 0.95. Got {level!r} instead.")
    base = 0 if reference is None else classes.index(reference)
    others = [c for c in range(len(classes)) if c != base]
    order = np.roll(np.arange(len(terms)), int(len(terms) == weights.shape[1]))
    coef = (weights - weights[base])[others][:, order].ravel()
    numbers, notes = {"coef": coef}, [str(certificate)]
    with np.errstate(all="ignore"):
        if penalised:
            notes.append(
                "A penalty biases the coefficients, so there are no standard errors or p-values."
                " Use C=inf or firth=True for those."
            )
        elif errors is None or certificate.status == "stopped":
            notes.append(
                "There are no standard errors: the fit stopped short, or its information matrix"
                " is too large or too nearly singular to invert."
            )
        else:
            error = errors[base, others][:, order].ravel()
            z, half_width = coef / error, special.ndtri((1 + level) / 2) * error
            numbers |= {"std_error": error, "z": z, "p_value": 2 * special.ndtr(-np.abs(z))}
            numbers |= {"ci_low": coef - half_width, "ci_high": coef + half_width}
            notes.append(f"Lower and upper are the ends of {100 * level:g}% Wald intervals.")
            if np.isnan(error).any():
                notes.append("A blank marks a collinear column, whose coefficient is held at 0.")
        numbers["odds_ratio"] = np.exp(coef)
    columns: dict[str, list[Any]] = {
        "class": [classes[c] for c in others for _ in order],
        "term": [terms[j] for j in order] * len(others),
    }
    for name, values in numbers.items():
        columns[name] = [None if math.isnan(v) else v for v in values.tolist()]
    method = (
        "Penalised" if penalised else "Firth's" if certificate.gap is None else "Maximum-likelihood"
    )
    subject = f"class {classes[others[0]]!r}" if len(others) == 1 else "each class"
    title = f"{method} logistic regression: log odds of {subject} against {classes[base]!r}"
    return Summary(title, columns, notes)


def _printable(label: Any) -> str:
    """Keep a line break or an escape code in a name from breaking the table."""
    return str(label) if str(label).isprintable() else repr(label)
