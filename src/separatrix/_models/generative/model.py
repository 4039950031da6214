"""A fitted generative classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Matrix
from separatrix._formats.model_file.schema import Sizes, check_fields, require, stored
from separatrix._models import parameters as rules
from separatrix._models.fitted import FittedClassifier, relative_to_best
from separatrix._models.generative.categorical import Categorical, CategoryCounts
from separatrix._models.generative.class_moments import Moments
from separatrix._models.generative.encoding import Vocabularies, encode_columns
from separatrix._models.generative.independent import ColumnSums
from separatrix._models.generative.solver import FAMILIES, JointDistribution, SufficientStatistics
from separatrix._models.matrices import canonical
from separatrix._runtime.background import blas_for


def _list_of(words: str, rule: rules.Rule) -> rules.Rule:
    def allows(values: Any) -> bool:
        is_list = isinstance(values, list | tuple) or getattr(values, "ndim", 0) == 1
        return is_list and all(map(rule.allows, values))

    return rules.Rule(words, allows)


_FAMILY = rules.one_of(*FAMILIES)
_RULES = {
    "family": _FAMILY | _list_of("a list of those, one for each column", _FAMILY),
    "covariance": rules.one_of("shared", "per-class"),
    "diagonal": rules.FLAG,
    "shrinkage": rules.NONE
    | rules.one_of("auto")
    | rules.number("a number from 0 to 1", lambda v: 0 <= v <= 1),
    "alpha": rules.NOT_NEGATIVE,
    "priors": rules.NONE | _list_of("a list of probabilities", rules.NOT_NEGATIVE),
}


_STATISTICS = {"gaussian": Moments, "categorical": CategoryCounts}


@stored("GenerativeClassifier")
@dataclass(frozen=True, kw_only=True, eq=False)
class GenerativeModel(FittedClassifier):
    RULES = _RULES
    ATTRIBUTES: ClassVar = {"mixture": "_mixture", "summary": "_summary", "words": "_words"}

    mixture: JointDistribution
    summary: SufficientStatistics
    words: dict[int, list[str]]  # by column, the text that its category numbers stand for

    def scores(self, X: Matrix) -> Floats:
        logs = self.log_joint(X)
        return logs[:, 1:] - logs[:, :1] if len(self.classes) == 2 else logs

    def shifted_logits(self, X: Matrix) -> Floats:
        return relative_to_best(self.log_joint(X))  # A prior of 0 makes the log odds infinite.

    def log_joint(self, X: Matrix) -> Floats:
        """Return log p(x, y) for each class, up to a constant for each row."""
        X = self.encoded(X)
        with blas_for(X.shape[1]):
            return self.mixture.scores(X)

    def encoded(self, X: Matrix) -> Matrix:
        """Return X in float64, with text categories as numbers and unseen ones as NaN."""
        X = X if X.dtype == object else canonical(X).astype(np.float64, copy=False)
        X, words = encode_columns(
            self.feature_names, X, self.mixture.families, self.words, learn=False
        )
        self.refuse_text_for_numbers(words)
        return X

    def decoded(self, column: int, values: Floats) -> Array:
        if column not in self.words:
            return values
        words = np.array([*self.words[column], None], dtype=object)
        return np.asarray(words[np.nan_to_num(values, nan=-1).astype(np.intp)])

    @property
    def categories(self) -> list[Array]:
        density = self.mixture.densities.get("categorical")
        if not isinstance(density, Categorical):
            return []
        columns = np.flatnonzero(self.mixture.families == "categorical").tolist()
        ends = np.searchsorted(density.columns, np.arange(1, len(columns)))
        parts = zip(columns, np.split(density.values.copy(), ends), strict=True)
        return [self.decoded(j, values) for j, values in parts]

    def refuse_text_for_numbers(self, words: Vocabularies) -> None:
        """The text "1" is not the category 1, so the whole column would count as unseen."""
        columns = np.flatnonzero(self.mixture.families == "categorical")
        for j in sorted(words.keys() - self.words.keys()):
            if len(self.categories[np.searchsorted(columns, j)]):
                raise DataError(
                    f"Column {j} of X (counting from 0) held numbers in training, and now holds"
                    " text. Give numbers; an array that mixes the two needs dtype=object."
                )

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        mixture, summary = self.mixture, self.summary
        _check_part(mixture, JointDistribution, sizes)
        _check_part(summary, SufficientStatistics, sizes)
        require(mixture.families.dtype.kind == "U", "families")
        require(summary.totals.any(), "totals")
        _require_unit_sums(mixture.priors.sum(), "priors")
        names = set(mixture.families.tolist())
        require(names == set(mixture.densities) == set(summary.statistics), "families")
        require(names <= set(FAMILIES), "families")
        require(names.issuperset(summary.incomplete), "incomplete")
        for j, known in self.words.items():
            require(0 <= j < sizes["d"] and mixture.families[j] == "categorical", "words")
            require(len(set(known)) == len(known), "words")
        for name in names:
            self._check_family(name)

    def _check_family(self, name: str) -> None:
        columns = np.flatnonzero(self.mixture.families == name)
        density: Any = self.mixture.densities[name]
        statistics = self.summary.statistics[name]
        sizes = {"k": len(self.classes), "d": len(columns)}
        _check_part(density, FAMILIES[name], sizes)
        _check_part(statistics, _STATISTICS.get(name, ColumnSums), sizes)
        if name == "gaussian":
            _check_gaussian(density, statistics, sizes)
        elif name == "categorical":
            _check_categories(density, columns, self.words)
            _check_categories(statistics, columns, self.words)
            source_columns = density.columns
            _require_unit_sums(
                [np.bincount(source_columns, row)[source_columns] for row in density.shares],
                "shares",
            )
        elif name == "multinomial":
            _require_unit_sums(density.shares.sum(axis=1), "shares")


def _check_part(part: Any, cls: type, sizes: Sizes) -> None:
    """Check that a nested object has this class, and shapes that agree with `sizes`."""
    require(type(part) is cls, f"a record that should be {cls.__name__}")
    check_fields(cls, vars(part), sizes)


def _require_unit_sums(totals: Any, what: str) -> None:
    require(np.allclose(totals, 1, rtol=0, atol=1e-8), f"the sum of {what}")


def _check_gaussian(density: Any, moments: Any, sizes: Mapping[str, int]) -> None:
    require(sizes["g"] in (1, sizes["k"]), "the number of covariances")
    require(density.is_multivariate == (moments.scatter is not None), "scatter")
    require((moments.pair_counts is None) == (moments.pair_sums is None), "pair_sums")
    S = density.covariance
    require(
        ((S.diagonal(axis1=1, axis2=2) if density.is_multivariate else S) > -1e-6).all(),
        "covariance",
    )


def _check_categories(record: Any, columns: Any, words: Mapping[int, Any]) -> None:
    source_columns, values = record.columns, record.values
    require(
        ((source_columns >= 0) & (source_columns < len(columns))).all(), "the columns of categories"
    )
    keys = source_columns + 1j * values
    require(np.array_equal(keys, np.unique(keys)), "the order of categories")
    for j, known in words.items():
        require(np.isin(values[columns[source_columns] == j], np.arange(len(known))).all(), "words")
