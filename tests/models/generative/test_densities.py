"""The generative classifier against SciPy's densities, CVXPY and its own identities."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, stats
from scipy.special import expit, softmax

from separatrix import GenerativeClassifier, load, save, verify
from tests.helpers import blobs

MIXED = ["gaussian", "categorical", "poisson", "gaussian", "gamma", "bernoulli"]
MIXED += ["multinomial", "exponential", "categorical", "multinomial", "gaussian", "multinomial"]
SHAPES = [
    {"covariance": covariance, "diagonal": diagonal}
    for covariance in ("shared", "per-class")
    for diagonal in (False, True)
]
every_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)


def mixed(n=240, classes=3, missing=0.0):
    rng = np.random.default_rng(0)
    y = rng.choice(classes, n, p=softmax(np.arange(classes) / 3))
    common = rng.normal(size=n)

    def draw(family):
        level = rng.uniform(1, 3, classes)[y]
        if family in ("poisson", "multinomial"):
            return rng.poisson(level)
        if family in ("bernoulli", "categorical"):
            return rng.binomial(1 if family == "bernoulli" else 2, 0.3 + level / 8)
        if family == "gaussian":
            return np.round(rng.normal(level) + common, 1) * (rng.random(n) < 0.8)
        return rng.gamma(3 if family == "gamma" else 1, level)

    X = np.column_stack([draw(family) for family in MIXED])
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


def log_joint(X, y, Q, covariance, diagonal):
    """Return log p(row, class) at the maximum-likelihood parameters, with NaN summed out."""
    family, classes = np.array(MIXED), np.unique(y)
    centred = X - np.array([X[y == c].mean(axis=0) for c in classes])[y]
    x, scale = X[:, 4], (X - centred)[:, 4]
    a = optimize.minimize_scalar(
        lambda a: -stats.gamma.logpdf(x, a, scale=scale / a).sum(), (2, 3), tol=1e-12
    ).x
    out = np.zeros((len(Q), len(classes)))
    for c in classes:
        own, mean = X[y == c], X[y == c].mean(axis=0)
        R = centred if covariance == "shared" else centred[y == c]
        S = R.T @ R / len(R)
        S = np.diag(np.diag(S)) if diagonal else S
        for i, q in enumerate(Q):
            terms = [np.log(np.mean(y == c))]
            if (o := (family == "gaussian") & ~np.isnan(q)).any():
                terms.append(stats.multivariate_normal.logpdf(q[o], mean[o], S[np.ix_(o, o)]))
            if (o := (family == "multinomial") & ~np.isnan(q)).any():
                terms.append(stats.multinomial.logpmf(q[o], q[o].sum(), mean[o] / mean[o].sum()))
            terms += [np.log(np.mean(own[:, j] == q[j])) for j in (1, 8) if not np.isnan(q[j])]
            out[i, c] = sum(terms)
        singles = [
            stats.poisson.logpmf(Q[:, 2], mean[2]),
            stats.gamma.logpdf(Q[:, 4], a, scale=mean[4] / a),
            stats.bernoulli.logpmf(Q[:, 5], mean[5]),
            stats.expon.logpdf(Q[:, 7], scale=mean[7]),
        ]
        out[:, c] += np.nansum(singles, axis=0)
    return out


@every_shape
def test_the_posterior_is_bayes_rule_with_missing_cells_summed_out(shape):
    X, y = mixed(150)
    Q = np.vstack([X[:5], mixed(40, missing=0.4)[0], np.full(12, np.nan)])
    model = GenerativeClassifier(family=MIXED, alpha=0, **shape).fit(X, y)
    expected = softmax(log_joint(X, y, Q, **shape), axis=1)
    assert_allclose(model.predict_proba(Q), expected, atol=1e-7)
    assert_allclose(model.predict_proba(sparse.csr_array(Q)), expected, atol=1e-7)
    likelihood = log_joint(X, y, X, **shape)[np.arange(150), y].sum()
    assert model.certificate_.objective == pytest.approx(-likelihood, rel=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("diagonal", [False, True])
def test_the_posterior_is_logistic_in_the_exposed_weights(classes, diagonal):
    X, y = mixed(classes=classes)
    model = GenerativeClassifier(family=MIXED, diagonal=diagonal, shrinkage=0.2).fit(X, y)
    categories = iter(model.categories_)
    parts = zip(X.T[:, :, None], MIXED, strict=True)
    wide = np.hstack([x == next(categories) if f == "categorical" else x for x, f in parts])
    scores = wide @ model.coef_.T + model.intercept_
    expected = expit(scores * [-1, 1]) if classes == 2 else softmax(scores, axis=1)
    assert_allclose(model.predict_proba(X), expected, atol=1e-12)


def test_a_covariance_for_each_class_has_no_weights():
    model = GenerativeClassifier(covariance="per-class").fit(*blobs())
    with pytest.raises(AttributeError, match="quadratic"):
        _ = model.coef_


def test_logistic_regression_finds_the_same_weights_on_a_large_sample():
    X, y = mixed(classes=2)
    keep = np.array(MIXED) != "categorical"
    model = GenerativeClassifier(family=np.array(MIXED)[keep]).fit(X[:, keep], y)
    X, y = model.sample(100_000, random_state=0)
    A, w = np.column_stack([X, np.ones(len(X))]), np.zeros(keep.sum() + 1)
    for _ in range(12):
        p = expit(A @ w)
        H = A.T * (p * (1 - p)) @ A
        w += np.linalg.solve(H, A.T @ (y - p))
    errors = np.sqrt(np.diag(np.linalg.inv(H)))
    assert errors.max() < 0.06
    assert np.abs((w - np.append(model.coef_, model.intercept_)) / errors).max() < 3.5


@every_shape
def test_a_model_fitted_to_its_own_sample_is_the_same(shape):
    X, y = mixed()
    model = GenerativeClassifier(family=MIXED, **shape).fit(X, y)
    again = GenerativeClassifier(family=MIXED, **shape).fit(*model.sample(60_000, random_state=0))
    assert np.abs(again.predict_proba(X) - model.predict_proba(X)).mean() < 0.005
    assert_array_equal(model.sample(5, 1)[0], model.sample(5, 1)[0])


@every_shape
@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("shrinkage", [None, "auto"])
def test_weights_layouts_blocks_and_files_all_give_one_model(tmp_path, shape, missing, shrinkage):
    X, y = mixed(missing=missing)
    X[:30] = mixed()[0][:30]  # The first blocks have no missing cell.
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    weights[[0, 1, 30]] = 1

    def new():
        return GenerativeClassifier(family=MIXED, shrinkage=shrinkage, **shape)

    repeated, blockwise = new().fit(X.repeat(weights, 0), y.repeat(weights)), new()
    for rows in np.split(np.arange(len(y)), [1, 30, 31, 100]):
        blockwise.partial_fit(X[rows], y[rows], [0, 1, 2], weights[rows])
        save(blockwise, tmp_path / "m.sepx")
        blockwise = load(tmp_path / "m.sepx")
    S = sparse.csr_array(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    for array in (X, S.data, S.indices, S.indptr):
        array.flags.writeable = False
    for model in (new().fit(X, y, weights), new().fit(S, y, weights), blockwise):
        assert_allclose(model.predict_proba(X), repeated.predict_proba(X), atol=1e-10)
        for certificate in (model.certificate_, verify(model, X, y, weights)):
            assert certificate.status == ("trained" if missing else "optimal")
            assert certificate.objective == pytest.approx(repeated.certificate_.objective)


def test_with_missing_cells_independent_columns_still_have_the_exact_maximum():
    X, y = blobs()
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    model = GenerativeClassifier(covariance="per-class", diagonal=True).fit(X, y)
    means, deviations = ([f(X[y == c], 0) for c in range(3)] for f in (np.nanmean, np.nanstd))
    logs = np.nansum(stats.norm.logpdf(X[:, None], means, deviations), axis=2) - np.log(3)
    assert_allclose(model.predict_proba(X), softmax(logs, axis=1))
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(-logs[np.arange(90), y].sum())


def test_a_full_covariance_is_consistent_when_cells_are_missing_at_random():
    rng = np.random.default_rng(0)
    y, S = rng.integers(0, 2, 100_000), np.array([[1, 0.9], [0.9, 1]])
    X = rng.multivariate_normal([0, 0], S, len(y)) + np.outer(y, [1, 0])
    X[rng.random(X.shape) < 0.3] = np.nan
    assert_allclose(GenerativeClassifier().fit(X, y).coef_[0], np.linalg.inv(S)[0], rtol=0.05)


def test_smoothing_adds_alpha_to_each_outcome():
    X, y = [[1, 0], [1, 1], [0, 0], [0, 1], [0, 1]], [0, 0, 1, 1, 1]

    def weights(family):
        return GenerativeClassifier(family=family, alpha=2).fit(X, y).coef_[0]

    assert_allclose(weights("bernoulli"), np.log([(2 / 5) / (4 / 2), (4 / 3) / (3 / 3)]))
    assert_allclose(weights("multinomial"), np.log([(2 / 6) / (4 / 7), (4 / 6) / (3 / 7)]))
    assert_allclose(weights("poisson")[0], np.log((2 / (3 + 5)) / (4 / (2 + 5))))


def test_priors_reweight_the_posterior():
    X, y = blobs()
    p = GenerativeClassifier().fit(X, y).predict_proba(X) * [0.8, 0.2, 0]
    model = GenerativeClassifier(priors=[0.8, 0.2, 0]).fit(X, y)
    assert_allclose(model.predict_proba(X), p / p.sum(axis=1, keepdims=True))
    assert verify(model, X, y).status == "optimal"


def test_shrinkage_moves_towards_the_shared_diagonal():
    X, y = blobs(classes=2)
    means = np.array([X[y == c].mean(axis=0) for c in (0, 1)])
    S = np.cov((X - means[y]).T, bias=True)
    expected = np.linalg.solve(0.7 * S + 0.3 * np.diag(np.diag(S)), means[1] - means[0])
    assert_allclose(GenerativeClassifier(shrinkage=0.3).fit(X, y).coef_[0], expected)
    whole = GenerativeClassifier(covariance="per-class", shrinkage=1).fit(X, y)
    assert_allclose(
        whole.predict_proba(X), GenerativeClassifier(diagonal=True).fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize("covariance", ["shared", "per-class"])
def test_automatic_shrinkage_helps_few_rows_and_fades_with_many(covariance):
    X, y = blobs(20_000, 2, 30, distance=2.5)
    auto, plain = (GenerativeClassifier(covariance=covariance, shrinkage=s) for s in ("auto", None))
    few = [model.fit(X[:36], y[:36]).score(X, y) for model in (auto, plain)]
    assert few[0] > few[1] + 0.1
    X = X[:, :4] @ np.triu(np.ones((4, 4)))
    assert_allclose(auto.fit(X, y).predict_proba(X), plain.fit(X, y).predict_proba(X), atol=0.01)


def test_the_gap_of_a_model_fitted_to_other_rows_is_the_true_one():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = (rng.random((60, 3)) < 0.3 + 0.4 * y[:, None]).astype(float)
    theta = cp.Variable((2, 3))
    rows = np.eye(2)[y] @ theta
    loss = cp.sum(cp.logistic(rows) - cp.multiply(X, rows)) + cp.sum(2 * cp.logistic(theta) - theta)
    best = cp.Problem(cp.Minimize(loss)).solve(cp.CLARABEL) + 60 * np.log(2)
    model = GenerativeClassifier(family="bernoulli")
    assert model.fit(X, y).certificate_.objective == pytest.approx(best)
    found = verify(model.fit(X[:20], y[:20]), X, y)
    assert found.status == "stopped"
    assert found.gap == pytest.approx(1 - best / found.objective, abs=1e-7)


def test_the_gaussian_gap_is_the_true_one():
    X, y = blobs(60, 2, 2)
    # In the precision P and θ = P μ, minus the log-likelihood is convex.
    P, theta = cp.Variable((2, 2), PSD=True), cp.Variable((2, 2))
    loss = cp.trace(P @ (X.T @ X)) / 2 - 30 * cp.log_det(P) + 60 * np.log(4 * np.pi)
    loss += sum(15 * cp.matrix_frac(theta[c], P) - theta[c] @ X[y == c].sum(0) for c in (0, 1))
    best = cp.Problem(cp.Minimize(loss)).solve(cp.CLARABEL)
    assert GenerativeClassifier().fit(X, y).certificate_.objective == pytest.approx(best)
    found = verify(GenerativeClassifier().fit(X[:20], y[:20]), X, y)
    assert found.status == "stopped"
    assert found.gap == pytest.approx(1 - best / found.objective, abs=1e-6)


@every_shape
@pytest.mark.parametrize("missing", [0.0, 0.1])
def test_verify_fails_a_change_to_any_parameter(shape, missing):
    X, y = mixed(missing=missing)
    model = GenerativeClassifier(family=MIXED, **shape).fit(X, y)
    densities = model._mixture.densities.values()
    arrays = [getattr(d, name) for d in densities for name in d.__dataclass_fields__]
    for array in [model._mixture.priors, *(a for a in arrays if a.dtype.kind == "f")]:
        kept = array.copy()
        array *= 1.001
        assert verify(model, X, y).status == "stopped"
        array[:] = kept
    assert verify(model, X, y).status != "stopped"
    assert verify(model.set_params(diagonal=not shape["diagonal"]), X, y).status != "stopped"
    assert verify(model.set_params(alpha=2), X, y).status == "stopped"
