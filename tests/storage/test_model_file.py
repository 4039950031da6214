import json
import os
import stat

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy import sparse
from sklearn.exceptions import NotFittedError

from separatrix import SVC, ModelFileError, load, save, train, verify
from separatrix._storage import container
from tests.helpers import blobs, dense, sparse_blobs

X, Y = blobs(45)


def altered(path, change):
    """Rewrite a file, under a correct checksum, after `change(fields, arrays)`."""
    node, arrays = container.unpack(path.read_bytes(), "")
    arrays = {name: array.copy() for name, array in arrays.items()}
    change(node["object"][1], arrays)
    path.write_bytes(container.pack(node, arrays))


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
        assert json.loads(opened.metadata()["separatrix"])["format"] == 1
        assert opened.get_tensor("model.intercept").shape == (3,)
    (tmp_path / "other").touch()
    assert stat.S_IMODE(path.stat().st_mode) == stat.S_IMODE((tmp_path / "other").stat().st_mode)


def test_any_truncation_is_noticed(path):
    data = path.read_bytes()
    for size in range(len(data)):
        with pytest.raises(ModelFileError):
            container.unpack(data[:size], "")


def test_a_changed_byte_is_noticed_or_harmless(path):
    data, rng = path.read_bytes(), np.random.default_rng(0)
    scores, noticed = load(path).decision_function(X), 0
    for place in rng.integers(len(data), size=300):
        changed = bytearray(data)
        changed[place] ^= rng.integers(1, 256)
        path.write_bytes(changed)
        try:
            np.testing.assert_array_equal(load(path).decision_function(X), scores)
        except ModelFileError:
            noticed += 1
    assert noticed > 290


@pytest.mark.parametrize(
    "change",
    [
        lambda fields, arrays: arrays["model.support"].fill(45),
        lambda fields, arrays: arrays["model.support_counts"].fill(1),
        lambda fields, arrays: arrays["model.class_order"].fill(0),
        lambda fields, arrays: arrays["model.intercept"].fill(np.nan),
        lambda fields, arrays: arrays.update({"model.support_vectors": np.zeros((2, 4))}),
        lambda fields, arrays: arrays.pop("model.dual_coef"),
        lambda fields, arrays: fields.update(n_features=5),
        lambda fields, arrays: fields.update(kernel={"object": ["os.system", {}]}),
        lambda fields, arrays: fields.update(certificate=None),
    ],
)
def test_nonsense_under_a_correct_checksum_is_refused(path, change):
    altered(path, change)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(container, "FORMAT", 2)
        save(load(path), path)
    with pytest.raises(ModelFileError, match=r"format 2.*Upgrade"):
        load(path)


def test_other_files_are_refused(path):
    for content in (b"a,b\n1,2\n", safetensors.numpy.save({"w": np.zeros(2)})):
        path.write_bytes(content)
        with pytest.raises(ModelFileError):
            load(path)


def test_what_cannot_be_saved_leaves_the_old_file(path, monkeypatch):
    before, model = path.read_bytes(), load(path)
    with pytest.raises(ModelFileError, match="callable kernel"):
        save(SVC(kernel=lambda A, B: A @ B.T).fit(X, Y), path)
    with pytest.raises(NotFittedError):
        save(SVC(), path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.sepx"):
        save(model, path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
