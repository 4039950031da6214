"""The table of a linear model's coefficients, with their standard errors and tests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from separatrix._core.certificate import Certificate
from separatrix._core.errors import ParameterError
from separatrix._core.types import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

_HEADINGS = {
    "std_error": "std. error",
    "p_value": "p",
    "ci_low": "lower",
    "ci_high": "upper",
    "odds_ratio": "odds ratio",
    "mean_ratio": "mean ratio",
}
_FORMATS = {"z": ".2f", "t": ".2f", "p_value": ".3g", "odds_ratio": ".4g", "mean_ratio": ".4g"}
_LABELS = ("class", "term")


@dataclass(frozen=True)
class Summary:
    """A row for each term, and any class. A number that does not exist is None."""

    title: str
    columns: dict[str, list[Any]]
    notes: list[str]

    def _cells(self) -> tuple[list[list[str]], int]:
        """Return the headings and rows as text, and how many leading columns are labels."""
        labels = _LABELS if len(set(self.columns.get("class", ()))) > 1 else ("term",)
        columns = [[name, *map(_printable, self.columns[name])] for name in labels]
        for name in (name for name in self.columns if name not in _LABELS):
            values = self.columns[name]
            text = ["" if v is None else format(v, _FORMATS.get(name, ".5g")) for v in values]
            columns.append([_HEADINGS.get(name, name), *text])
        return [list(row) for row in zip(*columns, strict=True)], len(labels)


class PrintableSummary:
    """What `summary()` returns. It prints as text, and in a notebook as HTML."""

    def __init__(self, table: Summary) -> None:
        self._table = table

    def to_frame(self) -> pl.DataFrame:
        """Return a Polars frame with a row for each term, of each class if there are classes.

        Its columns are a classifier's ``class``, then ``term`` and ``coef``. If there are standard
        errors, ``std_error``, ``z`` or ``t``, ``p_value``, ``ci_low`` and ``ci_high`` follow. Last
        is exp(coef): a logistic model's ``odds_ratio``, or under a log link the ``mean_ratio``.
        """
        import polars as pl

        columns = self._table.columns
        numbers = {name: pl.Float64 for name in columns if name not in _LABELS}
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
    title: str,
    labels: dict[str, list[Any]],
    coef: Floats,
    errors: Floats | None,
    certificate: Certificate,
    level: float,
    *,
    unpenalise: str | None,
    degrees_of_freedom: float | None = None,
    ratio: str | None = None,
    collinear: str = "is held at 0",
) -> Summary:
    """Return a row for each entry of `coef`. A collinear column's standard error is NaN.

    For a penalised fit, `unpenalise` names the setting that would remove the penalty. Given
    `degrees_of_freedom`, the tests use Student's t in place of z. `ratio` names a column of
    exp(coef). `collinear` says what became of a collinear column's coefficient.
    """
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise ParameterError(f"level must be between 0 and 1, such as 0.95. Got {level!r} instead.")
    numbers, notes = {"coef": coef}, [str(certificate)]
    with np.errstate(all="ignore"):
        if unpenalise:
            notes.append(
                "A penalty biases the coefficients, so there are no standard errors or p-values."
                f" Use {unpenalise} for those."
            )
        elif errors is None or certificate.status == "stopped":
            notes.append(
                "There are no standard errors: the fit stopped short, or its information matrix"
                " is too large or too nearly singular to invert."
            )
        else:
            numbers |= _wald_tests(coef, errors, level, degrees_of_freedom)
            notes.append(f"Lower and upper are the ends of {100 * level:g}% Wald intervals.")
            if degrees_of_freedom is not None:
                notes.append(f"The t distribution has {degrees_of_freedom:g} degrees of freedom.")
            if np.isnan(errors).any():
                notes.append(f"A blank marks a collinear column, whose coefficient {collinear}.")
        if ratio:
            numbers[ratio] = np.exp(coef)
    columns = dict(labels)
    for name, values in numbers.items():
        columns[name] = [None if math.isnan(v) else v for v in values.tolist()]
    return Summary(title, columns, notes)


def summarise_regressor(
    estimator: Any, title: str, errors: Floats | None, level: float, **options: Any
) -> Summary:
    """Return `summarise` of a fitted regressor. `errors` is by column, with the intercept last."""
    terms = term_names(estimator, bool(estimator.fit_intercept or estimator.intercept_))
    weights = np.append(estimator.coef_, estimator.intercept_)
    order = intercept_first(len(terms), len(weights))
    labels, errors = {"term": [terms[j] for j in order]}, None if errors is None else errors[order]
    certificate = estimator.certificate_
    return summarise(title, labels, weights[order], errors, certificate, level, **options)


def term_names(estimator: Any, intercept: bool, columns: Sequence[str] | None = None) -> list[str]:
    """Return the names of the columns, by default the estimator's own, and of any intercept."""
    if columns is None:
        default = [f"x{j}" for j in range(estimator.n_features_in_)]
        columns = getattr(estimator, "feature_names_in_", default)
    return [*map(str, columns), *["(intercept)"] * intercept]


def intercept_first(n_terms: int, n_weights: int) -> Ints:
    """Return the order of a table's rows. The last weight is the intercept, if it is a term."""
    return np.roll(np.arange(n_terms), int(n_terms == n_weights))


def _wald_tests(coef: Floats, errors: Floats, level: float, df: float | None) -> dict[str, Floats]:
    statistic, upper = coef / errors, (1 + level) / 2
    if df is None:
        name, tail, quantile = "z", special.ndtr(-np.abs(statistic)), special.ndtri(upper)
    else:
        name, tail, quantile = "t", special.stdtr(df, -abs(statistic)), special.stdtrit(df, upper)
    return {
        "std_error": errors,
        name: statistic,
        "p_value": 2 * tail,
        "ci_low": coef - quantile * errors,
        "ci_high": coef + quantile * errors,
    }


def _printable(label: Any) -> str:
    """Keep a line break or an escape code in a name from breaking the table."""
    return str(label) if str(label).isprintable() else repr(label)
