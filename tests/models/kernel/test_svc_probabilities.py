"""`predict_proba`: coherent with the other outputs, and close to the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from separatrix import SVC, DataWarning
from tests.helpers import blobs, gram


@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_probabilities_sum_to_one_and_agree_with_the_label(kernel, classes):
    (X, y), queries = blobs(120, classes), 2 * blobs(1000, seed=1)[0]
    model = SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    p, labels, scores = (
        model.predict_proba(queries),
        model.predict(queries),
        model.decision_function(queries),
    )
    assert p.shape == (1000, classes)
    assert p.min() >= 0
    assert_allclose(p.sum(axis=1), 1, rtol=1e-12)
    assert_array_equal(p.argmax(axis=1), labels)
    assert_array_equal(model.predict_log_proba(queries).argmax(axis=1), labels)
    assert_allclose(np.exp(model.predict_log_proba(queries)), p, rtol=1e-12)
    assert_array_equal(scores > 0 if classes == 2 else scores.argmax(axis=1), labels)
    assert_array_equal(SVC(kernel=kernel).fit(X, y).decision_function(queries), scores)


@pytest.mark.parametrize("priors", [(0.5, 0.5), (0.25, 0.75), (0.2, 0.5, 0.3)], ids=str)
def test_probabilities_are_near_the_true_posterior(priors):
    rng, k = np.random.default_rng(0), len(priors)
    y = np.append(np.roll(np.arange(k), -1), rng.choice(k, 1500, p=priors))
    X = 1.5 * np.eye(k)[y] + rng.normal(size=(len(y), k))
    truth = softmax(1.5 * X + np.log(priors), axis=1)
    model = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    assert abs(model.predict_proba(X) - truth).mean() < 0.03


def test_an_overfitted_model_is_not_confident():
    X, y = blobs(200, 2, distance=0)
    model = SVC(C=1000, gamma=2, probability=True, random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert model.predict_proba(X).max() < 0.7


@pytest.mark.parametrize("first", [0, 1])
def test_the_sigmoid_has_the_signs_of_libsvm(first):
    X, y = blobs(200, 2, distance=3)
    y[0], y[-30:] = first, 0
    model = SVC(probability=True, random_state=0).fit(X, y)
    # LIBSVM's own score favours the first class, and so does its sigmoid.
    f = -model.decision_function(X)
    clear = abs(f) > 0.9
    expected = 1 / (1 + np.exp(model.probA_ * f + model.probB_))
    assert abs(model.probB_[0]) > 0.01
    assert_allclose(model.predict_proba(X)[clear, 0], expected[clear], rtol=1e-9)


def test_renaming_the_classes_only_moves_the_columns():
    X, y = blobs(120, 4)
    names = np.array([2, 0, 3, 1])
    p = SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)
    renamed = SVC(probability=True, random_state=0).fit(X, names[y]).predict_proba(X)
    assert_array_equal(renamed[:, names], p)


def test_the_seed_draws_the_folds():
    X, y = blobs()
    a, b, c = (SVC(probability=True, random_state=seed).fit(X, y).probA_ for seed in (0, 0, 1))
    assert_array_equal(a, b)
    assert not np.allclose(a, c)


def test_every_form_of_input_gives_the_same_probabilities():
    X, y = blobs()

    def probabilities(data, **arguments):
        return SVC(probability=True, random_state=0, **arguments).fit(data, y).predict_proba(data)

    expected = probabilities(X, gamma=1)
    assert_allclose(probabilities(sparse.csr_array(X), gamma=1), expected, atol=1e-7)
    assert_allclose(probabilities(gram(X, X, "rbf"), kernel="precomputed"), expected, atol=1e-7)
    assert_allclose(probabilities(X, kernel=lambda A, B: gram(A, B, "rbf")), expected, atol=1e-7)


def test_a_small_class_is_named_and_leaves_other_pairs_cross_validated():
    X, y = blobs(100, 2, distance=0)
    X, y = np.vstack([X, np.full((2, 4), 9)]), np.array(["a", "b", "rare"])[[*y, 2, 2]]
    with pytest.warns(DataWarning, match=r"Classes \['rare'\]") as caught:
        model = SVC(C=1000, gamma=2, probability=True, random_state=0).fit(X, y)
    assert caught[0].filename == __file__
    assert model.predict_proba(X[:100]).max() < 0.7
    assert_array_equal(model.predict_proba(X[100:]).argmax(axis=1), 2)


def test_running_out_of_time_still_gives_probabilities():
    X, y = blobs()
    with pytest.warns(ConvergenceWarning), pytest.warns(DataWarning, match="max_time came before"):
        model = SVC(probability=True, max_time=1e-9).fit(X, y)
    assert_allclose(model.predict_proba(X), 1 / 3, atol=1e-6)


def test_probabilities_must_be_asked_for_before_the_fit():
    X, y = blobs()
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "predict_log_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
