"""The least-squares classifier: identities, published figures, masking and awkward data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from separatrix import (
    DataError,
    DataWarning,
    GenerativeClassifier,
    LeastSquaresClassifier,
    ModelFileError,
    load,
    save,
    verify,
)
from separatrix._models.linear import ridge
from tests.helpers import blobs, column, sparse_blobs

may_mask = pytest.mark.filterwarnings("ignore:Classes .* are masked")


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("alpha", [0.0, 3.0])
def test_it_is_regression_on_indicators(classes, alpha):
    X, y = blobs(classes=classes, distance=3)
    A = np.block([[X, np.ones((90, 1))], [np.sqrt(alpha) * np.eye(4, 5)]])
    W, squares, *_ = np.linalg.lstsq(A, np.vstack([np.eye(classes)[y], np.zeros((4, classes))]))
    model = LeastSquaresClassifier(alpha=alpha).fit(X, y)
    scores = A[:90] @ W
    assert_allclose(model.decision_function(X), scores @ [-1, 1] if classes == 2 else scores)
    for certificate in (model.certificate_, verify(model, X, y)):
        assert certificate.status == "optimal"
        assert certificate.objective == pytest.approx(squares.sum() / 2)


def test_the_scores_of_a_row_sum_to_one():
    X, y = blobs()
    assert_allclose(LeastSquaresClassifier(alpha=2).fit(X, y).decision_function(9 * X).sum(1), 1)


def test_two_classes_give_the_direction_of_shared_gaussians():
    X, y = blobs()
    a, b = (m.fit(X, y == 0).coef_ for m in (LeastSquaresClassifier(), GenerativeClassifier()))
    assert_allclose(a / np.linalg.norm(a), b / np.linalg.norm(b))


@may_mask
@pytest.mark.parametrize(
    ("model", "wrong"),
    [
        (LeastSquaresClassifier(), [252, 308]),
        (GenerativeClassifier(), [167, 257]),
        (GenerativeClassifier(covariance="per-class"), [6, 244]),
    ],
)
def test_the_published_vowel_errors(data_dir, model, wrong):
    parts = [
        np.loadtxt(data_dir / f"vowel-{part}.csv", delimiter=",", skiprows=1)
        for part in ("train", "test")
    ]
    model.fit(parts[0][:, 2:], parts[0][:, 1])
    assert [np.sum(model.predict(part[:, 2:]) != part[:, 1]) for part in parts] == wrong


@pytest.mark.parametrize("sizes", [(100, 100, 100), (100, 104, 100)])
def test_a_middle_class_is_masked_and_a_quadratic_basis_cures_it(sizes):
    y = np.repeat(["low", "middle", "high"], sizes)
    x = np.repeat([-4.0, 0, 4], sizes) + np.random.default_rng(0).normal(0, 0.7, len(y))
    with pytest.warns(DataWarning, match=r"\['middle'\] are masked.*quadratic"):
        assert LeastSquaresClassifier().fit(x[:, None], y).score(x[:, None], y) < 0.75
    X = PolynomialFeatures().fit_transform(x[:, None])
    assert LeastSquaresClassifier().fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("rows", [20, 90])
def test_weights_equal_repeated_rows_and_sparse_equals_dense(alpha, rows):
    X, y = sparse_blobs(rows)
    weights = np.random.default_rng(0).integers(0, 4, rows)
    repeated = LeastSquaresClassifier(alpha=alpha).fit(X.repeat(weights, 0), y.repeat(weights))
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for data in (X, sparse.csc_matrix(X), wide):
        model = LeastSquaresClassifier(alpha=alpha).fit(data, y, weights)
        assert_allclose(model.decision_function(data), repeated.decision_function(X), atol=1e-9)
        assert verify(model, data, y, weights).status == "optimal"


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("units", "offsets"),
    [(np.logspace(-8, 8, 7), 0), (1e-150, 0), (1e150, 0), (1, 1e9), (1, 10.0 ** np.arange(3, 10))],
)
def test_units_and_offsets_change_nothing(layout, units, offsets):
    X, y = blobs(distance=3)
    X = np.column_stack([np.round(3 * X), np.eye(3)[np.arange(90) % 3]])
    moved = layout(X * units + offsets)
    plain, model = LeastSquaresClassifier().fit(X, y), LeastSquaresClassifier().fit(moved, y)
    assert_array_equal(model.predict(moved), plain.predict(X))
    assert_allclose(model.decision_function(moved), plain.decision_function(X), atol=1e-6)
    assert verify(model, moved, y).status == "optimal"


@may_mask
@pytest.mark.parametrize(
    ("X", "y", "objective"),
    [
        (column(0, 1), [0, 1], 0),
        (column(0, 3, 3) + 1e9, [0, 1, 1], 0),
        (np.full((4, 3), 0.1), [0, 1, 0, 1], 1),
        (np.eye(2, 9).repeat(2, 0), [0, 1, 1, 1], 0.5),
        (np.eye(500), np.arange(500), 0),
    ],
)
def test_degenerate_data(X, y, objective):
    certificate = LeastSquaresClassifier().fit(X, y).certificate_
    assert certificate.status == "optimal"
    assert certificate.objective == pytest.approx(objective, abs=1e-12)


def test_an_offset_that_the_intercept_cannot_hold_is_not_called_optimal():
    with pytest.warns(ConvergenceWarning, match="Centre the columns"):
        model = LeastSquaresClassifier().fit(column(0, 1, 2, 4, 7) + 2.0**51, [0, 0, 1, 0, 1])
    assert model.certificate_.status == "stopped"


def documents(n):
    rng = np.random.default_rng(0)
    y = np.arange(n) % 3
    words = rng.integers(0, 50_000, (n, 30))
    words[:, 0] = y
    return sparse.csr_array((np.ones(30 * n), words.ravel(), 30 * np.arange(n + 1)), (n, 50_000)), y


@pytest.mark.parametrize(("rows", "alpha"), [(300, 0.0), (300, 1.0), (4500, 0.0)])
def test_fifty_thousand_sparse_columns(rows, alpha):
    X, y = documents(rows)
    model = LeastSquaresClassifier(alpha=alpha).fit(X, y)
    assert model.certificate_.status == verify(model, X, y).status == "optimal"
    assert model.score(X, y) == 1


@pytest.mark.parametrize(("rows", "status"), [(60, "optimal"), (200, "stationary")])
def test_the_history_holds_gaps_or_objectives_and_never_both(rows, status, monkeypatch):
    """Without a factor, a gap is known only once the rows are fitted exactly."""
    monkeypatch.setattr(ridge, "MAX_FACTOR_SIZE", 0)
    model = LeastSquaresClassifier().fit(*blobs(rows, 2, 70))
    certificate, values = model.certificate_, model._history[:, 1]
    assert certificate.status == status
    assert values[-1] == (certificate.gap if status == "optimal" else certificate.objective)
    assert values[0] == 1 if status == "optimal" else values[-1] < values[0] < rows / 4


def test_max_time_stops_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = LeastSquaresClassifier(alpha=1, max_time=1e-9).fit(*documents(300))
    assert model.certificate_.status == "stopped"


def test_too_many_scores_for_memory_are_refused():
    X = sparse.csr_array((3000, 2**30))
    with pytest.raises(DataError, match="GB of memory"):
        LeastSquaresClassifier().fit(X, np.arange(3000))


@pytest.mark.parametrize("name", ["coef_", "intercept_", "alpha"])
def test_a_loaded_model_verifies_until_it_is_altered(tmp_path, name):
    X, y = blobs()
    fitted = LeastSquaresClassifier(alpha=1).fit(X, y)
    save(fitted, tmp_path / "m.sepx")
    model = load(tmp_path / "m.sepx")
    assert_array_equal(model.decision_function(X), fitted.decision_function(X))
    assert_array_equal(model._history, fitted._history)
    assert verify(model, X, y).status == "optimal"
    setattr(model, name, getattr(model, name) * 2)
    assert verify(model, X, y).status == "stopped"


def test_a_file_with_too_few_scores_is_refused(tmp_path):
    model = LeastSquaresClassifier().fit(*blobs())
    model.coef_, model.intercept_ = model.coef_[:2], model.intercept_[:2]
    with pytest.raises(ModelFileError, match="coef"):
        save(model, tmp_path / "m.sepx")
