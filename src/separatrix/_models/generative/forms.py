"""The generative classifier in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from separatrix._formats.model_file.forms import (
    CLASSES,
    INTEGERS,
    Estimator,
    Field,
    Form,
    Record,
    Value,
    check_array,
)
from separatrix._formats.model_file.patterns import require

_PACKAGE = "separatrix._models.generative"
# For each record, its module and the shapes of its arrays: k classes, d columns of its family,
# g covariances and c categories. A shape that ends in ? may be None.
_RECORDS = {
    "Moments": (
        "class_moments",
        {
            "unit": "d",
            "counts": "k d",
            "means": "k d",
            "squares": "k d",
            "scatter": "g d d?",
            "pair_counts": "k d d?",
            "pair_sums": "k d d?",
        },
    ),
    "Tally": ("independent", {"counts": "k d", "sums": "k d", "base": "d"}),
    "Frequencies": ("categorical", {"columns": "c", "values": "c", "counts": "k c"}),
    "Gaussian": ("gaussian", {"means": "k d", "centre": "d", "spread": "d", "covariance": "g d"}),
    "Bernoulli": ("independent", {"odds": "k d"}),
    "Poisson": ("independent", {"rates": "k d"}),
    "Multinomial": ("independent", {"shares": "k d", "length": "1"}),
    "Exponential": ("independent", {"means": "k d", "shapes": "d"}),
    "Gamma": ("independent", {"means": "k d", "shapes": "d"}),
    "Categorical": ("categorical", {"columns": "c", "values": "c", "shares": "k c"}),
}
_POSITIVE = {"unit", "odds", "shares", "shapes"}
_NOT_NEGATIVE = {"counts", "sums", "squares", "pair_counts", "spread", "rates", "length"}
_STATISTICS = {"gaussian": "Moments", "categorical": "Frequencies"}


def _check_record(record: Any, kind: str, sizes: dict[str, int]) -> None:
    require(type(record).__name__ == kind, f"a record that should be {kind}")
    for name, shape in _RECORDS[kind][1].items():
        value = getattr(record, name)
        if value is None:
            continue
        shape = "g d d" if name == "covariance" and value.ndim == 3 else shape.removesuffix("?")
        spec = Field(name, shape, INTEGERS) if name == "columns" else Field(name, shape)
        check_array(value, name, spec, sizes)
        require(name not in _POSITIVE or (value > 0).all(), name)
        require(name not in _NOT_NEGATIVE or (value >= 0).all(), name)


def _require_ones(totals: Any, what: str) -> None:
    require(np.allclose(totals, 1, rtol=0, atol=1e-8), f"the sum of {what}")


def _check_gaussian(density: Any, moments: Any, sizes: Mapping[str, int]) -> None:
    require(sizes["g"] in (1, sizes["k"]), "the number of covariances")
    require(density.is_joint == (moments.scatter is not None), "scatter")
    require((moments.pair_counts is None) == (moments.pair_sums is None), "pair_sums")
    S = density.covariance
    require(((S.diagonal(axis1=1, axis2=2) if density.is_joint else S) > -1e-6).all(), "covariance")


def _check_categories(record: Any, columns: Any, words: Mapping[int, Any]) -> None:
    owners, values = record.columns, record.values
    require(((owners >= 0) & (owners < len(columns))).all(), "the columns of categories")
    keys = owners + 1j * values
    require(np.array_equal(keys, np.unique(keys)), "the order of categories")
    for j, known in words.items():
        require(np.isin(values[columns[owners] == j], np.arange(len(known))).all(), "words")


def _check_generative(model: Any, sizes: Mapping[str, int]) -> None:
    from separatrix._models.generative.solver import FAMILIES

    mixture, summary, words = model._mixture, model._summary, model._words
    check_array(mixture.families, "families", Field("families", "d", None), dict(sizes))
    require(mixture.families.dtype.kind == "U", "families")
    for name, shares in (("priors", mixture.priors), ("totals", summary.totals)):
        check_array(shares, name, Field(name, "k"), dict(sizes))
        require((shares >= 0).all() and shares.any(), name)
    _require_ones(mixture.priors.sum(), "priors")
    names = set(mixture.families.tolist())
    require(names == set(mixture.densities) == set(summary.statistics), "families")
    require(names.issuperset(summary.incomplete), "incomplete")
    for j, known in words.items():
        require(0 <= j < sizes["d"] and mixture.families[j] == "categorical", "words")
        require(len(set(known)) == len(known), "words")
    for name in names:
        columns = np.flatnonzero(mixture.families == name)
        density, statistics = mixture.densities[name], summary.statistics[name]
        own = {"k": sizes["k"], "d": len(columns)}
        require(name in FAMILIES, "families")
        _check_record(density, name.capitalize(), own)
        _check_record(statistics, _STATISTICS.get(name, "Tally"), own)
        if name == "gaussian":
            _check_gaussian(density, statistics, own)
        elif name == "categorical":
            _check_categories(density, columns, words)
            _check_categories(statistics, columns, words)
            owners = density.columns
            _require_ones([np.bincount(owners, row)[owners] for row in density.shares], "shares")
        elif name == "multinomial":
            _require_ones(density.shares.sum(axis=1), "shares")
        elif name in ("exponential", "gamma"):
            require((density.means >= 0).all(), "means")


def _record(kind: str) -> Record:
    module, shapes = _RECORDS[kind]
    types = {
        name: (np.ndarray, None) if shape.endswith("?") else np.ndarray
        for name, shape in shapes.items()
    }
    return Record(f"{_PACKAGE}.{module}:{kind}", types)


FORMS: dict[str, Form] = {
    "GenerativeClassifier": Estimator(
        "separatrix._models.generative.estimator:GenerativeClassifier",
        {
            "classes": CLASSES,
            "mixture": Value("_mixture", "Mixture"),
            "summary": Value("_summary", "Summary"),
            "words": Value("_words", {int: [str]}),
        },
        _check_generative,
    ),
    "GenerativeMixture": Record(
        "separatrix._models.generative.solver:Mixture",
        {"families": np.ndarray, "priors": np.ndarray, "densities": dict},
    ),
    "GenerativeSummary": Record(
        "separatrix._models.generative.solver:Summary",
        {"totals": np.ndarray, "statistics": dict, "incomplete": [str]},
    ),
    **{f"Generative{kind}": _record(kind) for kind in _RECORDS},
}
