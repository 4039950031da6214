import json
import stat

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy import sparse
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from separatrix import (
    SVC,
    BernoulliRBM,
    GenerativeClassifier,
    LogisticRegression,
    ModelFileError,
    load,
    save,
    train,
    verify,
)
from separatrix._report.model import model_json
from tests.helpers import blobs, dense, sparse_blobs

X, Y = blobs(45)


@pytest.fixture
def path(tmp_path):
    save(SVC().fit(X, Y), tmp_path / "model.sepx")
    return tmp_path / "model.sepx"


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (SVC(), np.asfortranarray(X), Y),
        (SVC(C=np.inf, gamma=2.0), X, np.array(["é", "b", "=c"])[Y]),
        (SVC(kernel="linear", class_weight={0: 2.0}), X, Y > 0),
        (SVC(kernel="poly", degree=2, coef0=1), pd.DataFrame(X, columns=list("abcd")), Y * 1.0),
        (
            SVC(probability=True, random_state=np.random.RandomState(0)),
            X,
            Y.astype(str).astype("O"),
        ),
        (SVC(kernel="precomputed"), X @ X.T, Y),
        (SVC(kernel="linear"), sparse.csr_array(sparse_blobs(45)[0]), Y),
    ],
)
def test_a_model_comes_back_whole(tmp_path, model, X, y):
    save(model.fit(X, y), tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert vars(loaded).keys() == vars(model).keys()
    for name, value in vars(model).items():
        assert type(getattr(loaded, name)) is type(value), name
        if name != "random_state":
            np.testing.assert_array_equal(dense(getattr(loaded, name)), dense(value), strict=True)
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert verify(loaded, X, y).status == "optimal"


def test_a_table_model_comes_back_whole(tmp_path, penguins):
    model = train(penguins, "species", model="svm", tune=False)
    save(model, tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert loaded.report_ == model.report_
    np.testing.assert_array_equal(loaded.predict_proba(penguins), model.predict_proba(penguins))
    assert verify(loaded, penguins).status == "optimal"


def test_the_file_is_plain_safetensors_with_a_normal_mode(path, tmp_path):
    with safetensors.safe_open(path, "numpy") as opened:
        assert json.loads(opened.metadata()["separatrix"])["format"] == 2
        assert opened.get_tensor("model.intercept").shape == (3,)
    (tmp_path / "other").touch()
    assert stat.S_IMODE(path.stat().st_mode) == stat.S_IMODE((tmp_path / "other").stat().st_mode)


def test_other_files_are_refused(path):
    for content in (b"a,b\n1,2\n", safetensors.numpy.save({"w": np.zeros(2)})):
        path.write_bytes(content)
        with pytest.raises(ModelFileError):
            load(path)


@pytest.mark.parametrize("layout", [np.array, np.float32, pd.DataFrame, sparse.csr_array, np.int16])
@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(with_mean=False),
        PolynomialFeatures((2, 3), interaction_only=True),
        Nystroem("poly", degree=2, n_components=5, random_state=np.random.RandomState(0)),
        BernoulliRBM(3, n_iter=1, random_state=0),
    ],
)
def test_a_pipeline_comes_back_whole(tmp_path, step, layout):
    given = layout((X > 0) * 1.0)
    model = make_pipeline(clone(step), LogisticRegression()).fit(given, Y)
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(
        load(tmp_path / "m").predict_proba(given), model.predict_proba(given)
    )


def test_loaded_transformers_name_their_features_and_go_on_learning(tmp_path):
    steps = StandardScaler(), PolynomialFeatures(), Nystroem(n_components=2, random_state=0)
    model = make_pipeline(*steps, LogisticRegression()).fit(X, Y)
    save(model, tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert loaded[:-1].get_feature_names_out().tolist() == ["nystroem0", "nystroem1"]
    np.testing.assert_allclose(loaded[0].partial_fit(X[:9]).var_, np.vstack([X, X[:9]]).var(axis=0))


def test_a_parameter_may_be_a_series(tmp_path):
    given = {"family": pd.Series(["gaussian"] * 4), "priors": pd.Series([0.5, 0.25, 0.25])}
    save(GenerativeClassifier(**given).fit(X, Y), tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert (list(loaded.family), list(loaded.priors)) == (["gaussian"] * 4, [0.5, 0.25, 0.25])


def test_settings_given_as_objects_still_print_as_json(tmp_path, penguins):
    params = {"priors": np.array([0.5, 0.25, 0.25])}
    model = train(penguins, "species", model="generative", params=params, tune=False, holdout=0)
    save(model, tmp_path / "m")
    assert json.loads(model_json(load(tmp_path / "m")))["params"]["priors"] == [0.5, 0.25, 0.25]
