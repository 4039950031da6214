"""Every command, on a table whose target is a number."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def houses(write):
    rng = np.random.default_rng(0)
    lines = ["area,street,day,w,price"]
    for k in range(240):
        area = rng.uniform(30, 200)
        price = 2000 * area + rng.normal(0, 10_000)
        lines.append(f'{area:.1f},s{k % 24},2020-01-{1 + k % 28:02},{1 + k % 3},"${price:,.2f}"')
    return write("\n".join(lines) + "\n")


def test_from_training_to_export(run, houses):
    flags = ("--target", "price", "--model", "ridge", "--out", "m.sepx", "--report", "r.html")
    trained = run("train", houses, *flags, "--drop", "day")  # ONNX reads no dates.
    assert trained.status == 0, trained.err
    assert all(word in trained.out for word in ("RMSE", "95% interval", "the mean", "R²"))
    page = Path("r.html").read_text("utf-8")
    assert all(words in page for words in ("Predicted against true", "Residuals", "most wrong"))

    predicted = pl.read_csv(run("predict", "m.sepx", houses, "--keep", "area").out.encode())
    assert predicted.columns == ["area", "prediction"]
    assert np.abs(predicted["prediction"] - 2000 * predicted["area"]).mean() < 4000
    scored = json.loads(run("evaluate", "m.sepx", houses, "--json", "--report", "e.html").out)
    assert scored["rmse_interval"][0] < 10_000 < scored["rmse_interval"][1] < scored["baseline"]
    assert run("verify", "m.sepx", houses).out.startswith("Optimal")
    assert "price, a number" in run("inspect", "m.sepx").out
    assert run("export", "m.sepx", "--out", "m.onnx").status == 0
    for flag in (["--proba"], ["--threshold", 0.5]):
        refused = run("predict", "m.sepx", houses, *flag)
        assert (refused.status, refused.out) == (2, "")
        assert "predicts numbers" in refused.err


@pytest.mark.filterwarnings("ignore:.*the training table too")
@pytest.mark.parametrize(
    "flags",
    [("--weight", "w"), ("--group", "street"), ("--time", "day"), ("--max-time", 60), ("--test",)],
)
def test_the_ways_to_score(run, houses, flags):
    flags = (*flags, houses) if flags == ("--test",) else flags
    result = run("train", houses, "--target", "price", "--model", "ridge", "--json", *flags)
    scored = json.loads(result.out)["holdout"]
    assert 8000 < scored["rmse"] < 13_000
    assert scored["weighted"] == ("--weight" in flags)
