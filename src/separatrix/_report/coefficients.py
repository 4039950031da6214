"""The coefficient table of an unpenalised or Firth logistic model, in the user's own units."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures

from separatrix._core.types import Floats
from separatrix._display.formatting import format_range
from separatrix._models.linear.logistic.estimator import LogisticRegression
from separatrix._models.linear.model import NEVER
from separatrix._models.linear.summary import Summary
from separatrix._models.pipeline.bases import Splines
from separatrix._models.pipeline.model import last_step
from separatrix._tables.preprocessor import Preprocessor
from separatrix._tables.table import listing
from separatrix._training.table_model import TableModel

_FIELDS = ("class", "term", "coef", "std_error", "z", "p_value", "ci_low", "ci_high", "odds_ratio")


class Coefficients(NamedTuple):
    summary: Summary
    reference: Any

    def plain(self) -> dict[str, Any]:
        """Return what `--json` prints. Every row has every field."""
        columns, count = self.summary.columns, len(self.summary.columns["term"])
        rows = [{f: columns[f][k] if f in columns else None for f in _FIELDS} for k in range(count)]
        return {"reference": self.reference, "by_term": rows, "notes": self.summary.notes}


class _Terms(NamedTuple):
    """The estimator was given (term − centre) / scale."""

    names: list[str]
    centre: Floats
    scale: Floats


def coefficients_of(model: Any) -> Coefficients | None:
    """Take a `TableModel` or a bare estimator. Under a penalty, there is no table to trust."""
    if isinstance(model, TableModel) and len(model._parts.predictor.members) > 1:
        return None
    classifier = last_step(model.estimator_) if isinstance(model, TableModel) else model
    if not isinstance(classifier, LogisticRegression) or classifier._penalised:
        return None
    if classifier is model:
        first = np.argmax(classifier.intercept_ != NEVER)  # of the classes of positive weight
        return Coefficients(classifier._summary(), classifier.classes_.tolist()[first])

    parts, (terms, units) = model._parts, _terms_of(model)
    labels = model.classes_[classifier.classes_].tolist()
    reference = labels[parts.report["positive"] == labels[0]]
    summary = _unscaled(classifier, terms)._summary(reference, 0.95, terms.names, labels)
    notes = [*summary.notes[1:], units, *_term_notes(parts.lead.preprocessor)]
    if terms.centre.any() and "std_error" in summary.columns:
        for row in range(0, len(summary.columns["term"]), len(terms.names) + 1):
            for field in _FIELDS[3:-1]:
                summary.columns[field][row] = None
        notes.append("The intercept has no standard error, as the fit was on centred columns.")
    if parts.schema.weight is not None or parts.report["class_weight"]:
        notes.append("Rows are weighted, and the standard errors count a weight as that many rows.")
    notes.append("predict --proba calibrates these log odds, so its probabilities may differ.")
    return Coefficients(replace(summary, notes=notes), reference)


def _unscaled(classifier: LogisticRegression, terms: _Terms) -> LogisticRegression:
    """Return the same model of the terms themselves, but for the intercept's standard error.

    That would take the covariance of the weights, which a model does not keep.
    """
    plain = copy.copy(classifier)
    plain.coef_ = classifier._dense_coef / terms.scale
    plain.intercept_ = classifier.intercept_ - plain.coef_ @ terms.centre
    if classifier._errors is not None:
        plain._errors = classifier._errors / np.append(terms.scale, 1.0)
    return plain


def _terms_of(model: TableModel) -> tuple[_Terms, str]:
    """Return the terms, and a sentence on their units."""
    preprocessor = model._parts.lead.preprocessor
    terms = _Terms(preprocessor.feature_names(), *preprocessor.centre_and_scale())
    if not isinstance(model.estimator_, Pipeline):
        return terms, "A coefficient is for one unit of its column, as the table has it."
    basis = model.estimator_[0]
    if isinstance(basis, Splines):
        units = "A term 'from A to B' is the change in log odds over that stretch of its column."
        return _ramps_of(basis, terms), units
    names = [f"basis {k + 1}" for k in range(model.estimator_[-1].n_features_in_)]
    if isinstance(basis, PolynomialFeatures):
        names = basis.get_feature_names_out(terms.names).tolist()
    units = "The terms are functions of the standardised columns, and not in the table's units."
    return _Terms(names, np.zeros(len(names)), np.ones(len(names))), units


def _ramps_of(splines: Splines, columns: _Terms) -> _Terms:
    bent = splines.columns_
    plain = np.setdiff1d(np.arange(len(columns.names)), bent)
    ends = splines.knots_ * columns.scale[bent, None] + columns.centre[bent, None]
    # Undoing the scaling leaves a knot at 0 a rounding error away from it.
    ends[np.abs(ends) < 1e-12 * columns.scale[bent, None]] = 0.0
    ramps = [
        f"{columns.names[j]} from {format_range(*pair)}" for j, pair in zip(bent, ends, strict=True)
    ]
    return _Terms(
        [columns.names[j] for j in plain] + ramps,
        np.append(columns.centre[plain], np.zeros(len(bent))),
        np.append(columns.scale[plain], np.ones(len(bent))),
    )


def _term_notes(preprocessor: Preprocessor) -> list[str]:
    """Say what the terms that are not plain numbers are measured from."""
    items: dict[tuple[int, str], list[str]] = {}
    for spec, encoder in preprocessor:
        for note in encoder.term_notes(spec):
            items.setdefault((note.order, note.prefix), []).append(note.item)
    return [f"{prefix} {listing(names, 50)}." for (_, prefix), names in sorted(items.items())]
