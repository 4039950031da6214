import subprocess
import sys

import numpy as np
import onnx
import polars as pl
import pytest

from separatrix import BoltzmannClassifier, DropoutRegressor, save, to_onnx, train
from separatrix._cli.app import main
from tests.export.onnx_helpers import feed_of, outputs_of, session_of


@pytest.fixture
def export(capsys, tmp_path, monkeypatch):
    """Return a function that runs the command in an empty folder, for its status and messages."""
    monkeypatch.chdir(tmp_path)

    def export(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["export", *arguments])
        return ending.value.code, capsys.readouterr().err

    return export


@pytest.fixture
def line(export):
    model = DropoutRegressor(keep=1.0).fit([[0], [1]], [1, 3])
    save(model, "line.sepx")
    return model


def test_a_table_model_is_exported(export, penguins):
    model = train(penguins, "species", model="svm", tune=False)
    save(model, "birds.sepx")
    assert export("birds.sepx", "--out", "birds.onnx") == (0, "Saved: birds.onnx\n")
    graph = onnx.load("birds.onnx")
    assert graph == to_onnx(model)
    found = outputs_of(session_of(graph), feed_of(pl.read_csv(penguins, null_values="NA"), model))
    assert found["label"].tolist() == model.predict(penguins).tolist()
    assert np.abs(found["probabilities"] - model.predict_proba(penguins)).max() < 1e-6


def test_a_bare_estimator_is_exported(export, line):
    assert export("line.sepx", "--out", "line.onnx")[0] == 0
    found = outputs_of(session_of(onnx.load("line.onnx")), {"X": np.array([[10.0]])})
    assert found["prediction"] == pytest.approx([21])


def test_a_refusal_leaves_the_old_file(export, tmp_path):
    save(BoltzmannClassifier(11, n_iter=0).fit([[0], [1]], [0, 1]), "large.sepx")
    (tmp_path / "old.onnx").write_text("old")
    status, message = export("large.sepx", "--out", "old.onnx")
    assert (status, (tmp_path / "old.onnx").read_text()) == (1, "old")
    assert message.startswith("Error: A BoltzmannClassifier of 11 hidden units")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["line.sepx"], 2, "--out"),
        (["line.sepx", "--out", "line.sepx"], 2, "also an input"),
        (["line.sepx", "--out", "nowhere/line.onnx"], 1, "nowhere/line.onnx"),
        (["none.sepx", "--out", "line.onnx"], 1, "none.sepx"),
    ],
)
def test_bad_paths(export, line, arguments, status, message):
    found, said = export(*arguments)
    assert found == status
    assert message in said


@pytest.mark.parametrize("package", ["onnx", "onnx_ir"])
def test_without_the_extra_the_error_says_how_to_install_it(export, line, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, "separatrix._formats.onnx.writing", raising=False)
    with pytest.raises(ImportError, match="the onnx extra"):
        to_onnx(line)
    status, message = export("line.sepx", "--out", "line.onnx")
    assert status == 1
    assert 'pip install ".[onnx]"' in message


def test_describing_a_graph_imports_no_optional_package():
    code = """
import sys
from separatrix import to_onnx
from separatrix._models.registry import specs
graphs = [spec.graph for spec in specs().values()]
assert not {"onnx", "onnx_ir"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
