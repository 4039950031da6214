"""The table of a linear model's coefficients, with their standard errors and tests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import scipy

from separatrix._core.certificate import Certificate
from separatrix._core.errors import ParameterError
from separatrix._core.types import Floats

if TYPE_CHECKING:
    import polars as pl

_HEADINGS = {
    "std_error": "std. error",
    "p_value": "p",
    "ci_low": "coef lower",
    "ci_high": "coef upper",
    "odds_ratio": "odds ratio",
    "mean_ratio": "mean ratio",
    "ratio_low": "ratio lower",
    "ratio_high": "ratio upper",
}
_FORMATS = {"z": ".2f", "t": ".2f", "p_value": ".3g"}
_FORMATS |= dict.fromkeys(("odds_ratio", "mean_ratio", "ratio_low", "ratio_high"), ".4g")
_LABELS = ("class", "term")
# The name of exp(coef), by family.
_RATIOS = {"logistic": "odds_ratio", "poisson": "mean_ratio", "gamma": "mean_ratio"}


@dataclass(frozen=True)
class Estimates:
    """A fit's coefficients. A classifier has a row of them for each class but the reference."""

    family: Literal["logistic", "poisson", "gamma", "gaussian"]
    title: str
    columns: list[str]
    weights: Floats  # by column, and then the intercept
    errors: Floats | None  # of the weights; NaN for a collinear column
    has_intercept: bool
    certificate: Certificate
    unpenalise: str | None  # the setting that would remove the penalty, if there is one
    classes: Sequence[Any] = ()
    degrees_of_freedom: float | None = None  # if the tests use Student's t in place of z
    is_firth: bool = False


@dataclass(frozen=True)
class Summary:
    """A row for each term, and any class. A number that does not exist is None."""

    title: str
    columns: dict[str, list[Any]]
    notes: list[str]

    def with_ratio_intervals(self) -> Summary:
        """Add the ends of an interval for exp(coef), if the table has that and standard errors."""
        if "ci_low" not in self.columns or self.columns.keys().isdisjoint(_RATIOS.values()):
            return self
        with np.errstate(over="ignore"):
            ends = {
                f"ratio_{end}": _listed(np.exp(np.array(self.columns[f"ci_{end}"], np.float64)))
                for end in ("low", "high")
            }
        return replace(self, columns=self.columns | ends)

    def _cells(self) -> tuple[list[list[str]], int]:
        """Return the headings and rows as text, and how many leading columns are labels."""
        labels = _LABELS if len(set(self.columns.get("class", ()))) > 1 else ("term",)
        columns = [[name, *map(_printable, self.columns[name])] for name in labels]
        for name, values in self.with_ratio_intervals().columns.items():
            if name not in _LABELS:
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


def summarise(estimates: Estimates, level: float) -> Summary:
    """Return a row for each term, the intercept first."""
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise ParameterError(f"level must be between 0 and 1, such as 0.95. Got {level!r} instead.")
    terms = [*estimates.columns, "(intercept)"]
    has_intercept = bool(estimates.has_intercept or estimates.weights[:, -1].any())
    order = np.roll(np.arange(len(terms) - 1 + has_intercept), int(has_intercept))
    coef, df = estimates.weights[:, order].ravel(), estimates.degrees_of_freedom
    numbers, notes = {"coef": coef}, [str(estimates.certificate)]
    with np.errstate(all="ignore"):
        if estimates.unpenalise:
            notes.append(
                "A penalty biases the coefficients, so there are no standard errors or p-values."
                f" Use {estimates.unpenalise} for those."
            )
        elif estimates.errors is None or estimates.certificate.status == "stopped":
            notes.append(
                "There are no standard errors: the fit stopped short, or its information matrix"
                " is too large or too nearly singular to invert."
            )
        else:
            errors = estimates.errors[:, order].ravel()
            numbers |= _wald_tests(coef, errors, level, df)
            notes.append(f"Lower and upper are the ends of {100 * level:g}% Wald intervals.")
            if df is not None:
                notes.append(f"The t distribution has {df:g} degrees of freedom.")
            if np.isnan(errors).any():
                is_held = estimates.family != "gaussian"
                fate = "is held at 0" if is_held else "is one of many that fit equally well"
                notes.append(f"A blank marks a collinear column, whose coefficient {fate}.")
        if ratio := _RATIOS.get(estimates.family):
            numbers[ratio] = np.exp(coef)
    columns = {"class": [c for c in estimates.classes for _ in order]} if estimates.classes else {}
    columns["term"] = [terms[j] for j in order] * len(estimates.weights)
    return Summary(estimates.title, columns | {k: _listed(v) for k, v in numbers.items()}, notes)


def regressor_estimates(
    estimator: Any, family: Any, title: str, errors: Floats | None, unpenalise: str | None
) -> Estimates:
    """Take a fitted regressor of one target. `errors` is by column, with the intercept last."""
    return Estimates(
        family,
        title,
        column_names(estimator),
        np.append(estimator.coef_, estimator.intercept_)[None],
        None if errors is None else errors[None],
        bool(estimator.fit_intercept),
        estimator.certificate_,
        unpenalise,
    )


def column_names(estimator: Any) -> list[str]:
    default = [f"x{j}" for j in range(estimator.n_features_in_)]
    return list(map(str, getattr(estimator, "feature_names_in_", default)))


def _listed(values: Floats) -> list[Any]:
    return [None if math.isnan(v) else v for v in values.tolist()]


def _wald_tests(coef: Floats, errors: Floats, level: float, df: float | None) -> dict[str, Floats]:
    statistic, upper = coef / errors, (1 + level) / 2
    if df is None:
        name, tail, quantile = (
            "z",
            scipy.special.ndtr(-np.abs(statistic)),
            scipy.special.ndtri(upper),
        )
    else:
        name, tail, quantile = (
            "t",
            scipy.special.stdtr(df, -abs(statistic)),
            scipy.special.stdtrit(df, upper),
        )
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
