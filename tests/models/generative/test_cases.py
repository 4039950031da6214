"""The generative classifier on known hard cases, awkward input and bad input."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from separatrix import DataError, GenerativeClassifier, ModelFileError, load, save, verify
from separatrix._core.errors import ParameterError
from tests.helpers import blobs, column

GAUSSIANS = [
    {"covariance": covariance, "diagonal": diagonal}
    for covariance in ("shared", "per-class")
    for diagonal in (False, True)
]
OTHERS = ["bernoulli", "poisson", "exponential", "gamma", "multinomial", "categorical"]
every_gaussian = pytest.mark.parametrize("shape", GAUSSIANS, ids=str)
every_model = pytest.mark.parametrize(
    "settings",
    [
        *GAUSSIANS,
        {"covariance": "per-class", "shrinkage": "auto"},
        *({"family": f} for f in OTHERS),
    ],
    ids=str,
)


@every_gaussian
def test_a_column_constant_within_each_class_decides(shape):
    X, y = [[0, -1], [0, 1], [1, -1], [1, 1]], [0, 0, 1, 1]
    assert_allclose(GenerativeClassifier(**shape).fit(X, y).predict_proba(X)[:, 1], y)


@every_gaussian
def test_one_huge_column_does_not_drown_the_others(shape):
    X, y = [[0, 1e6], [0.1, -1e6], [1, -1e6], [1.1, 1e6]], [0, 0, 1, 1]
    assert_allclose(GenerativeClassifier(**shape).fit(X, y).predict_proba(X)[:, 1], y, atol=1e-9)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_an_unseen_category_is_summed_out(layout):
    X = layout([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = GenerativeClassifier(family="categorical").fit(X, [0, 0, 1, 1])
    assert_allclose(model.predict_proba(layout([[1, 2]])), [[0.25, 0.75]])
    model.fit(layout([[1, 1], [1, 1], [2, 1], [2, 2]]), [0, 0, 1, 1])
    assert_allclose(model.predict_proba(layout([[2, 0]])), [[0.25, 0.75]])


@every_gaussian
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("units", "offsets"),
    [(np.logspace(-8, 8, 7), 0), (1e-150, 0), (1e150, 0), (1, 1e9), (1, 10.0 ** np.arange(3, 10))],
)
def test_units_and_offsets_change_nothing(shape, layout, units, offsets):
    X, y = blobs(distance=3)
    X = np.column_stack([np.round(3 * X), np.eye(3)[np.arange(90) % 3]])
    moved, plain = layout(X * units + offsets), GenerativeClassifier(**shape).fit(X, y)
    blockwise = GenerativeClassifier(**shape)
    for start in range(0, 90, 9):
        blockwise.partial_fit(moved[start : start + 9], y[start : start + 9], [0, 1, 2])
    for model in (GenerativeClassifier(**shape).fit(moved, y), blockwise):
        assert_array_equal(model.predict(moved), plain.predict(X))
        assert_allclose(model.predict_proba(moved), plain.predict_proba(X), atol=1e-4)
        assert verify(model, moved, y).status == "optimal"


@pytest.mark.parametrize("family", ["exponential", "gamma"])
@pytest.mark.parametrize("units", [np.logspace(-8, 8, 4), 1e-150, 1e150])
def test_units_do_not_change_positive_amounts(family, units):
    X, y = blobs()
    p, q = (
        GenerativeClassifier(family=family).fit(A, y).predict_proba(A) for A in (X**2, X**2 * units)
    )
    assert_allclose(p, q, atol=1e-10)


@pytest.mark.parametrize("covariance", ["shared", "per-class"])
def test_collinear_constant_and_empty_columns_add_nothing(covariance):
    X, y = blobs()
    hot = np.eye(3)[np.arange(90) % 3]
    reduced, full = np.hstack([X, hot[:, :2]]), np.hstack([X, hot, X[:, :1], np.full((90, 1), 0.1)])
    model = GenerativeClassifier(covariance=covariance)
    expected = model.fit(reduced, y).predict_proba(reduced)
    assert_allclose(model.fit(full, y).predict_proba(full), expected, atol=1e-5)
    empty = np.hstack([reduced, np.full((90, 1), np.nan)])
    assert_allclose(model.fit(empty, y).predict_proba(np.nan_to_num(empty)), expected, atol=1e-9)


@every_model
def test_degenerate_data_gives_the_priors(settings):
    X, y = np.ones((4, 9)), [0, 0, 1, 1]
    X[:, 0] = X[0, 1] = X[2, 1] = np.nan
    model = GenerativeClassifier(**settings).fit(X, y)
    assert_allclose(model.predict_proba(np.vstack([X, np.ones(9)])), 0.5, atol=1e-6)
    assert verify(model, X, y).status == model.certificate_.status
    assert model.sample(3, 0)[0].shape == (3, 9)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weight", [1e-9, 1e-12])
def test_duplicate_columns_change_nothing_in_a_rare_wide_class_with_missing_cells(seed, weight):
    rng, y = np.random.default_rng(seed), np.arange(400) % 2
    weights = np.where(y == 1, weight, 1.0)
    X = rng.normal(size=(400, 2)) / np.sqrt(weights)[:, None]
    X[rng.random(400) < 0.2, 1] = np.nan
    duplicates = [0, 0, 0, 1]
    model = GenerativeClassifier(covariance="per-class", priors=[0.5, 0.5])
    reduced, duplicated = (
        model.fit(table, y, sample_weight=weights)._mixture.densities["gaussian"].covariance[1]
        for table in (X, X[:, duplicates])
    )
    assert_allclose(duplicated, reduced[np.ix_(duplicates, duplicates)], rtol=1e-6)
    assert_array_equal(model.predict(X[:, duplicates]), y)


@every_model
def test_one_row_for_each_of_500_classes(settings):
    y = np.arange(500)
    bits = y[:, None] >> np.arange(9) & 1
    X = np.hstack([bits, 1 - bits]) + (settings.get("family") == "gamma")
    model = GenerativeClassifier(**settings).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert verify(model, X, y).status == "optimal"


@every_gaussian
def test_a_class_of_zero_weight_is_never_predicted(shape):
    X, y = column(0, 1, 5, 6, 10, 11), [0, 0, 1, 1, 2, 2]
    model = GenerativeClassifier(**shape).fit(X, y, [0, 0, 1, 1, 1, 1])
    assert model.predict(X).tolist() == [1, 1, 1, 1, 2, 2]
    assert not model.predict_proba(X)[:, 0].any()


def test_fifty_thousand_sparse_columns():
    y = np.arange(3000) % 3
    words = np.random.default_rng(0).integers(0, 16_000, (3000, 20)) * 3 + y[:, None]
    X = sparse.csr_array((np.ones(60_000), words.ravel(), 20 * np.arange(3001)), (3000, 50_000))
    X = X.sign()
    with pytest.raises(DataError, match=r"50,000 columns.*diagonal=True"):
        GenerativeClassifier().fit(X, y)
    counts = ({"family": family} for family in OTHERS if family != "gamma")
    for settings in [*GAUSSIANS[1::2], *counts]:
        model = GenerativeClassifier(**settings).fit(X, y)
        assert model.score(X, y) > 0.99
        assert verify(model, X, y).status == "optimal"


def test_covariances_beyond_memory_are_refused():
    with pytest.raises(DataError, match=r"GB of memory.*diagonal=True"):
        GenerativeClassifier(covariance="per-class").fit(sparse.eye(900, 9000), np.arange(900))


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, lambda data: pd.DataFrame(data).convert_dtypes()]
)
def test_text_categories_and_missing_cells_in_frames(tmp_path, frame):
    X = frame({"size": [1.0, 2.0, None, 4.0, 6.0], "colour": ["red", None, "red", "blue", "red"]})
    y, model = ["a", "a", "b", "b", "b"], GenerativeClassifier(family=["gaussian", "categorical"])
    model.partial_fit(X[:3], y[:3], ["a", "b"])
    save(model, tmp_path / "m.sepx")
    model = load(tmp_path / "m.sepx").partial_fit(X[3:], y[3:])
    assert model.categories_[0].tolist() == ["red", "blue"]
    query = frame({"size": [None, None], "colour": ["blue", "green"]})
    assert_allclose(model.predict_proba(query)[:, 0], [5 / 14, 0.4])
    assert set(model.sample(50, 0)[0][:, 1]) == {"red", "blue"}
    assert verify(model, X, y).status != "stopped"


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("family", "value"),
    [("gaussian", np.inf), ("bernoulli", 0.5), ("poisson", -1.0), ("gamma", 0.0)],
)
def test_a_cell_outside_its_family_is_located(layout, family, value):
    X, model = np.ones((4, 3)), GenerativeClassifier(family=["categorical", family, family])
    model.fit(X, [0, 0, 1, 1])
    X[1, 2] = value
    for call in (model.predict, lambda X: model.fit(X, [0, 0, 1, 1])):
        with pytest.raises(DataError, match=f"{value} at row 1, column 2.*{family}"):
            call(layout(X))


@pytest.mark.parametrize("X", [[["a", 1], [2, 1]], [["a", 1], ["b", "c"]]])
def test_text_where_a_number_belongs_is_located(X):
    with pytest.raises(DataError, match="at row 1"):
        GenerativeClassifier(family=["categorical", "gaussian"]).fit(X, [0, 1])


def test_text_in_a_column_that_held_numbers_is_refused():
    X, y = [["a", 1], ["b", 1], ["a", 2], ["b", 2]], [0, 0, 1, 1]
    model = GenerativeClassifier(family="categorical").fit(X, y)
    for call in (model.predict, lambda X: model.partial_fit(X, y)):
        with pytest.raises(DataError, match=r"Column 1 .* held numbers"):
            call(np.array(X))
    model.fit([[None, 1], [None, 2]], [0, 1])
    assert model.predict(X).tolist() == y


def test_a_cell_that_is_neither_number_nor_text_is_located():
    with pytest.raises(TypeError, match="at row 1, column 0"):
        GenerativeClassifier(family="categorical").fit([["a"], [date(2020, 1, 1)]], [0, 1])


def test_numbers_beyond_float64_are_refused():
    model = GenerativeClassifier(covariance="per-class").fit(column(0, 1, 2, 4), [0, 0, 1, 1])
    with pytest.raises(DataError, match=r"Row 1 .* too far"):
        model.predict(column(0, 1e200))
    found = verify(model, column(0, 1, 2, 4) * 1e200, [0, 0, 1, 1])
    assert (found.status, found.objective, found.gap) == ("stopped", np.inf, None)
    with pytest.raises(DataError, match="beyond float64"):
        GenerativeClassifier(family="poisson").fit(column(1e308, 1e308, 1), [0, 0, 1])


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "normal"},
        {"family": ["gaussian"] * 3},
        {"shrinkage": 2},
        {"priors": [0.5, 0.5]},
        {"priors": [0.5, 0.5, 0.5]},
    ],
)
def test_a_bad_argument_is_named(settings):
    with pytest.raises(ParameterError, match=next(iter(settings))):
        GenerativeClassifier(**settings).fit(*blobs())


def test_a_block_that_is_refused_changes_nothing():
    X, y = blobs()
    model = GenerativeClassifier()
    with pytest.raises(DataError, match="classes must be passed"):
        model.partial_fit(X, y)
    before = model.partial_fit(X, y, [0, 1, 2]).predict_proba(X)
    with pytest.raises(DataError, match="the model's classes"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ParameterError, match="cannot change"):
        model.set_params(diagonal=True).partial_fit(X, y)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    ("family", "name", "damage"),
    [
        ("gaussian", "covariance", np.negative),
        ("gaussian", "means", lambda means: means[:1]),
        ("categorical", "columns", lambda columns: columns + 1),
        ("categorical", "values", np.negative),
        ("bernoulli", "odds", np.zeros_like),
    ],
)
def test_a_file_with_impossible_densities_is_refused(tmp_path, family, name, damage):
    model = GenerativeClassifier(family=family).fit(np.eye(4), [0, 0, 1, 1])
    density = model._mixture.densities[family]
    model._mixture.densities[family] = replace(density, **{name: damage(getattr(density, name))})
    with pytest.raises(ModelFileError, match="not valid"):
        save(model, tmp_path / "m.sepx")


def test_listing_the_classes_again_keeps_their_type():
    X, y = blobs(30, 2)
    model = GenerativeClassifier().partial_fit(X, y, [0, 1]).partial_fit(X, y, [0.0, 1.0])
    assert model.predict(X).dtype.kind == "i"
