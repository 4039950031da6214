"""Every example runs, draws one picture, and shows what the gallery says that it does."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from separatrix import DataWarning

ROOT = Path(__file__).parent.parent
NAMES = sorted(path.stem for path in (ROOT / "examples").glob("*.py"))


@pytest.fixture
def example(request, monkeypatch):
    """Return a function that runs the script that the test is named for, and gives its names."""
    shown = []
    plt.switch_backend("agg")
    plt.close("all")
    monkeypatch.setattr(plt, "show", lambda: shown.extend(plt.get_fignums()))

    def run():
        script = ROOT / "examples" / f"{request.node.name.removeprefix('test_')}.py"
        names = runpy.run_path(str(script), run_name="__main__")
        assert shown == [names["figure"].number]
        names["figure"].draw_without_rendering()
        return SimpleNamespace(**names)

    yield run
    plt.close("all")


def test_each_example_has_a_test_and_a_place_in_the_gallery():
    gallery = (ROOT / "docs" / "gallery.md").read_text("utf-8")
    assert sorted(re.findall(r"\(\.\./examples/(\w+)\.py\)", gallery)) == NAMES
    assert sorted(re.findall(r"\(images/(\w+)\.png\)", gallery)) == NAMES
    assert [name for name in NAMES if f"test_{name}" not in globals()] == []


def test_masking(example):
    with pytest.warns(DataWarning, match=r"\['middle'\] are masked"):
        plain, logistic, quadratic = example().found.values()
    assert plain < 0.2
    assert min(logistic, quadratic) > 0.95


def test_margins(example):
    e = example()
    perceptron, hard, soft = e.models.values()
    least = [((2 * e.y - 1) * m.decision_function(e.X)).min() for m in (perceptron, hard, soft)]
    assert min(least[:2]) > 1 - 1e-6
    assert least[2] < 0.5
    widths = [1 / np.linalg.norm(model.coef_) for model in (perceptron, hard, soft)]
    assert 1.2 * widths[0] < widths[1] < widths[2] / 1.2
    assert e.u.min() >= 0
    assert np.allclose(np.bincount(e.y, e.u), 1)
    assert np.allclose(e.u[e.y == 1] @ e.moved[e.y == 1], e.shared)


def test_kernels(example):
    linear, *curved = example().accuracy.values()
    assert linear < 0.7
    assert min(curved) > 0.95


def test_generative_and_logistic(example):
    e = example()
    assert e.distance[-1] < e.distance[0] / 20
    assert np.allclose([e.generative[:, -1], e.logistic[:, -1]], e.truth, atol=0.1)


def test_learning_rate(example):
    e = example()
    small, best, large = (e.loss(path[-1]) - e.least for path in e.paths.values())
    assert e.loss(e.newton[4]) - e.least < 1e-12
    assert 1e-5 < best < min(small, large) / 10
    others = [e.loss(e.descend(rate)[-1]) - e.least for rate in np.arange(0.02, 0.6, 0.02)]
    assert best < 2 * min(others)


def test_rbm_digits(example):
    e = example()
    # Pixels drawn one by one have the digits' frequencies, and none of their shapes.
    noise = np.random.default_rng(0).random(e.samples.shape) < e.X.mean(axis=0)
    drawn, chance = (cdist(rows, e.X, "cityblock").min(axis=1) for rows in (e.samples, noise))
    assert drawn.mean() < 0.75 * chance.mean()
    assert np.median(drawn) > 0
    assert len(np.unique(e.samples, axis=0)) == len(e.samples)


def test_width(example):
    errors = np.array(example().errors)
    assert (errors[2:] < errors[:-2]).all()
    assert errors[-1] < errors[0] / 100


def test_minimum_norm(example):
    e = example()
    assert np.allclose(e.X @ e.another, e.y)
    assert np.linalg.norm(e.another) > 5 * np.linalg.norm(e.steps[-1])
    assert (np.diff(e.distance) < 0).all()
    assert e.distance[-1] < 1e-4


def test_dropout_ridge(example):
    e = example()
    for keep, model in zip(e.keeps, e.models, strict=True):
        assert np.linalg.norm(model.coef_ - e.ridge(keep)) < 0.05 * np.linalg.norm(e.ridge(keep))
