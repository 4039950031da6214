"""BernoulliRBM against enumeration and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn import neural_network

from separatrix import BernoulliRBM, DataError, verify
from separatrix._core.errors import ParameterError
from separatrix._models.boltzmann import base as boltzmann_base
from separatrix._models.boltzmann import likelihood, rbm
from separatrix._models.boltzmann.solvers import gibbs_steps
from tests.models.boltzmann.reference import Enumerated, bits, noisy_patterns


def fitted(columns=5, hidden=3, **settings):
    X, _ = noisy_patterns(columns=columns)
    return BernoulliRBM(hidden, **{"n_iter": 30, "random_state": 0, **settings}).fit(X), X


@pytest.mark.parametrize(("columns", "hidden"), [(5, 3), (3, 5)])
def test_every_method_matches_enumeration(columns, hidden):
    model, _ = fitted(columns, hidden)
    truth = Enumerated.of_model(model)
    V, log_p = truth.V, truth.log_p(truth.V)
    values, error = model.log_likelihood(V, return_std=True)
    assert error == 0
    assert_allclose(values, log_p, atol=1e-12)
    assert_allclose(model.transform(V), truth.hidden_means(V), atol=1e-12)
    pseudo = sum(np.log(expit(log_p - truth.log_p(abs(V - e)))) for e in np.eye(columns))
    assert_allclose(model.score_samples(V), pseudo, atol=1e-12)
    assert_allclose(truth.frequencies(model.sample(20_000, 0)), np.exp(log_p), atol=0.012)
    logs = truth.logs(V)
    transition = softmax(logs, axis=0) @ softmax(logs[1])
    assert_allclose(truth.frequencies(model.gibbs(V[[1] * 20_000])), transition, atol=0.012)


def test_samples_from_chains_follow_the_model(monkeypatch):
    model, _ = fitted()
    monkeypatch.setattr(likelihood, "MAX_STATES", 0)
    monkeypatch.setattr(likelihood, "_BURN_IN", 100)
    truth = Enumerated.of_model(model)
    found = truth.frequencies(model.sample(10_000, 0))
    assert_allclose(found, np.exp(truth.log_p(truth.V)), atol=0.018)


def test_the_pseudo_likelihood_of_wide_rows_is_right_on_average():
    model, _ = fitted(columns=12)
    V = bits(12)
    log_p = model.log_likelihood(V)
    full = sum(np.log(expit(log_p - model.log_likelihood(abs(V - e)))) for e in np.eye(12))
    assert model.score_samples(V).mean() == pytest.approx(full.mean(), rel=0.01)


def test_importance_sampling_is_within_three_standard_errors(monkeypatch):
    X, _ = noisy_patterns(600, columns=40, classes=8)
    model = BernoulliRBM(16, n_iter=40, learning_rate=0.02, method="cd", random_state=0).fit(X)
    exact = model.log_likelihood(X)
    assert exact.mean() > -20  # Independent columns have about −26.
    monkeypatch.setattr(rbm, "MAX_STATES", 0)
    estimate, error = model.log_likelihood(X, return_std=True)
    assert 0 < error < 0.05
    assert np.abs(estimate - exact).max() <= 3 * error


@pytest.mark.parametrize(("columns", "hidden"), [(6, 3), (3, 5)])
def test_exact_training_never_lowers_the_likelihood(columns, hidden):
    likelihoods = []
    for steps in range(20):
        model, X = fitted(columns, hidden, method="exact", n_iter=steps)
        likelihoods.append(Enumerated.of_model(model).log_p(X).mean())
    for _ in range(5):
        likelihoods.append(Enumerated.of_model(model.partial_fit(X)).log_p(X).mean())
    assert np.diff(likelihoods).min() >= -1e-14
    assert likelihoods[-1] > likelihoods[0] + 0.3
    assert model.certificate_.objective == pytest.approx(-likelihoods[-1], abs=1e-12)


def test_exact_training_finds_the_weighted_frequencies():
    X, weights = bits(2), np.array([4.0, 1.0, 2.0, 3.0])
    model = BernoulliRBM(2, method="exact", n_iter=500, random_state=0).fit(X, None, weights)
    assert_allclose(np.exp(model.log_likelihood(X)), weights / 10, atol=1e-5)
    assert model.certificate_.status == verify(model, X, None, weights).status == "stationary"
    assert verify(model, X).status == "stopped"


@pytest.mark.parametrize(("method", "sweeps"), [("pcd", 1), ("cd", 1), ("cd", 3)])
def test_chains_learn_as_much_as_scikit_learn(method, sweeps):
    model, X = fitted(10, 6, method=method, gibbs_steps=sweeps, n_iter=60)
    peer = neural_network.BernoulliRBM(6, n_iter=60, random_state=0).fit(X)
    reference = Enumerated.of_model(peer).log_p(X).mean()
    assert reference > -5
    assert model.log_likelihood(X).mean() > reference - 0.15
    assert model.certificate_.status == "trained"
    assert model.certificate_.objective == pytest.approx(-model.score_samples(X).mean())


def test_it_has_scikit_learns_interface():
    X = noisy_patterns()[0].astype(np.float32)
    ours, theirs = BernoulliRBM().fit(X), neural_network.BernoulliRBM().fit(X)
    assert theirs.get_params().items() <= ours.get_params().items()
    for name in ("components_", "intercept_hidden_", "intercept_visible_", "h_samples_"):
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
        setattr(theirs, name, mine)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    for rows in (X, X[0]):
        mine, other = ours.gibbs(rows), theirs.gibbs(rows)
        assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
    assert not np.array_equal(ours.gibbs(X), ours.gibbs(X))


def test_partial_fit_takes_one_step_of_the_stated_size():
    model, X = fitted(learning_rate=0.25)
    # With these biases every chain's visible units are off.
    model.intercept_visible_[:] = -100
    W, positive = model.components_.copy(), model.transform(X)
    model.partial_fit(X)
    assert_allclose(model.components_ - W, 0.25 * positive.T @ X / len(X), atol=1e-6)
    with pytest.raises(DataError, match="from 0 to 1"):
        model.partial_fit(255 * X)


def test_a_failed_partial_fit_leaves_the_model_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model, X = fitted()
    before = model.transform(X)
    with pytest.raises(ParameterError, match="learning_rate"):
        model.set_params(learning_rate=1e308).partial_fit(X)
    with monkeypatch.context() as patch:
        patch.setattr(boltzmann_base, "objective_and_residual", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.set_params(learning_rate=0.1).partial_fit(X)
    with pytest.raises(ParameterError, match="n_components"):
        model.set_params(n_components=9).partial_fit(X)
    assert_array_equal(model.transform(X), before)
    assert verify(model, X).status == "trained"


def test_a_stream_of_batches_learns():
    X, _ = noisy_patterns(columns=10)
    model = BernoulliRBM(6, random_state=0)
    for batch in np.split(np.tile(X, (60, 1)), 480):
        model.partial_fit(batch)
    assert model.log_likelihood(X).mean() > -5.2


def test_impossible_requests_are_refused():
    with pytest.raises(ParameterError, match="30 columns and 21 hidden"):
        fitted(30, 21, method="exact")
    model, _ = fitted()
    with pytest.raises(ParameterError, match="n_samples"):
        model.sample(0)
    with pytest.raises(DataError, match="memory"):
        model.sample(10**12)


@pytest.mark.parametrize("method", ["pcd", "cd"])
def test_threads_share_a_step_without_changing_it(method, monkeypatch):
    X, _ = noisy_patterns(250, columns=150, classes=8)
    model = BernoulliRBM(200, batch_size=60, n_iter=1, method=method, random_state=0)
    one, three = (model.set_params(n_jobs=n).fit(X).components_ for n in (1, 3))
    np.testing.assert_array_equal(one, three)
    monkeypatch.setattr(gibbs_steps, "_TASK_WORK", 2**40)  # One task has all the units.
    np.testing.assert_allclose(model.fit(X).components_, one, atol=1e-6)
