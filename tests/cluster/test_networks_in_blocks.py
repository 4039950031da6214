"""Networks on rows in blocks, against the same networks in memory."""

import os
import signal
from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss

import separatrix as sx
from separatrix._models.neural.blocks import read_rows
from separatrix._numerics.block_data import Block, deal_rows
from separatrix._runtime.cluster.blocks import Blocks

FOR_TABLES = {
    "hidden_layer_sizes": 24,
    "embedding_size": 2,
    "average": True,
    "use_float32": True,
    "batch_size": 32,
    "learning_rate_init": 0.01,
    "max_iter": 4,
    "random_state": 0,
}


def rings(n, seed=0):
    """Return points, and which of four rings each lies in."""
    X = np.random.default_rng(seed).normal(size=(n, 2))
    return X, np.digitize(np.hypot(*X.T), [0.8, 1.2, 1.7])


def in_order(keys, *arrays, size=500):
    order = np.argsort(keys, kind="stable")
    return [da.from_array(a[order], (size, *a.shape[1:])) for a in arrays]


@pytest.mark.parametrize("by", ["nothing", "class", "column"])
def test_sorted_rows_train_as_well_as_in_memory(here, by):
    (X, y), (X_test, y_test) = rings(10_000), rings(3000, 1)
    keys = {"nothing": 0 * y, "class": y, "column": X[:, 0]}[by]
    model = sx.MLPClassifier(**FOR_TABLES)
    # Two replicas take half as many steps in an epoch.
    in_memory = clone(model).set_params(batch_size=64).fit(X, y)
    model.fit(*in_order(keys, X, y))
    found, expected = (log_loss(y_test, m.predict_proba(X_test)) for m in (model, in_memory))
    assert found < 1.15 * expected < 0.2
    assert (model.t_, model.n_iter_) == (40_000, 4)


def test_a_regression_that_is_sorted_by_its_target(here):
    X, _ = rings(6000)
    y = np.sin(2 * X[:, 0]) * X[:, 1]
    given = in_order(y, X, y)
    model = sx.MLPRegressor(**FOR_TABLES, early_stopping=True, validation_fraction=0.05)
    assert model.set_params(max_iter=8).fit(*given).score(X, y) > 0.9
    assert model.t_ == 8 * 5700
    assert model.best_validation_score_ == max(model.validation_scores_) > 0.9
    assert_allclose(model.predict(da.from_array(X, 2000)).compute(), model.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        sx.MLPClassifier(3, class_weight={0: 0, 1: 3.0}, alpha=0.5, dropout=0.1),
        sx.MLPClassifier(3, class_weight="balanced", solver="sgd", early_stopping="loss"),
        sx.MLPRegressor("poisson", 3, embedding_size=2, max_norm=0.5),
    ],
    ids=repr,
)
def test_the_certificate_is_that_of_all_the_rows_in_memory(here, model, tmp_path):
    X, y = rings(400)
    weights = np.random.default_rng(0).integers(0, 4, 400) * (np.arange(400) != 150)
    cuts = (0, 150, 1, 0, 139, 110, 0)
    given = [da.from_array(a, (cuts, *a.shape[1:])) for a in (X, y, weights)]
    sx.save(clone(model).set_params(max_iter=2, random_state=0).fit(*given), tmp_path / "m.sepx")
    model = sx.load(tmp_path / "m.sepx")
    for data in (given, (X, y, weights)):
        checked = sx.verify(model, *data)
        assert checked.status == "trained"
        assert checked.objective == pytest.approx(model.certificate_.objective, rel=1e-12)
        assert checked.residual == pytest.approx(model.certificate_.residual, rel=1e-9)
    assert sx.verify(model, given[0], y[::-1], weights).status == "stopped"


def test_only_sorted_rows_are_shuffled(here):
    X, y = rings(20_000)
    X, model = np.column_stack([X, np.full(len(y), 0.1)]), sx.MLPClassifier()
    encode = partial(model._fit_targets, continuing=False)
    is_rare = np.arange(len(y)) % 200 == 0
    for keys, labels, expected in ((0 * y, y, False), (X[:, 1], y, True), (is_rare, is_rare, True)):
        given = *in_order(keys, X, labels, size=2000), None
        assert read_rows(model, given, encode, fitting=True).is_sorted == expected


@pytest.mark.parametrize("count", [2, 9, 70])
def test_a_shuffle_keeps_every_row_and_mixes_all_the_blocks(count):
    rows = np.arange(count * 8000).reshape(count, -1)
    blocks = Blocks([Block(own[:, None], own // 8000, own + 1.0) for own in rows])
    mixed = list(blocks.shuffled(partial(deal_rows, 0)))
    X, y, s = map(np.concatenate, zip(*mixed, strict=True))
    assert_array_equal(np.sort(X[:, 0]), rows.ravel())
    assert_array_equal(np.c_[y, s], np.c_[X // 8000, X + 1])
    shares = np.array([np.bincount(block.y, minlength=count) for block in mixed]) * count / 8000
    assert len(mixed) == count
    assert 0.3 < shares.min() <= shares.max() < 2


def test_bad_input_is_located(here):
    X, y = rings(400)
    with pytest.raises(sx.DataError, match="only one class"):
        sx.MLPClassifier().fit(da.from_array(X, 100), 0 * y)
    with pytest.raises(sx.DataError, match="no rows with a weight above zero"):
        sx.MLPRegressor().fit(da.from_array(X, 100), y, 0 * y)
    with pytest.raises(sx.DataError, match="In block 3: y is negative at row 1"):
        sx.MLPRegressor("poisson").fit(da.from_array(X, 100), y - 9 * (np.arange(400) == 301))
    X[153, 1] = np.nan
    with pytest.raises(sx.DataError, match="In block 1: X contains NaN at row 53, column 1"):
        sx.MLPClassifier().fit(da.from_array(X, 100), y)


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_neither_the_workers_nor_the_death_of_one_changes_the_model(client, monkeypatch):
    X, y = rings(2000)
    given, model = in_order(y, X, y, size=200), sx.MLPClassifier(**FOR_TABLES, dropout=0.1)
    with dask.config.set(scheduler="synchronous"):
        expected = clone(model.set_params(max_iter=2)).fit(*given)
    before, take, rounds = set(client.run(os.getpid).values()), Blocks.take, []

    def kill_at_the_fourth_round(blocks, indices):
        """The worker takes with it the shuffled blocks that it holds."""
        rounds.append(isinstance(indices, np.ndarray))
        if rounds[-1] and sum(rounds) == 4:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            os.kill(client.run(os.getpid)[holder], getattr(signal, "SIGKILL", signal.SIGTERM))
        return take(blocks, indices)

    monkeypatch.setattr(Blocks, "take", kill_at_the_fourth_round)
    model.fit(*given)
    client.wait_for_workers(2)
    assert before - set(client.run(os.getpid).values())
    assert_array_equal(model._model.network.theta, expected._model.network.theta)
    assert model.certificate_.objective == pytest.approx(expected.certificate_.objective, rel=1e-12)
