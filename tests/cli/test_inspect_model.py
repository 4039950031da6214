import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

from separatrix import SVC, LogisticRegression, load, save, train
from separatrix._report.coefficients import coefficients_of
from separatrix._tables.blocks.partitions import ReadArguments
from separatrix._tables.blocks.stream import open_stream
from separatrix._tables.table import ReadOptions

FIT = ("--model", "logistic", "--holdout", 0, "--set", "tol=1e-12", "--out", "m.sepx")


@pytest.fixture
def patients(tmp_path):
    """Write a table, and return the design that a statistician would make of it."""
    rng, n = np.random.default_rng(0), 400
    dose, town = rng.normal(5000, 800, n).round(), rng.choice(["ayr", "bath", "cork"], n)
    age = np.where(rng.random(n) < 0.1, np.nan, rng.integers(20, 80, n))
    ill = rng.random(n) < expit((dose - 5000) / 800 + (town == "cork"))
    table = {"dose": dose, "town": town, "age": age, "ill": np.where(ill, "yes", "no")}
    pl.DataFrame({**table, "stage": ill + rng.integers(2, size=n)}).write_csv(tmp_path / "t.csv")
    middle = np.nanquantile(age, 0.5, method="lower")
    columns = {
        "(intercept)": np.ones(n),
        "dose": dose,
        "town=bath": town == "bath",
        "town=cork": town == "cork",
        "age": np.nan_to_num(age, nan=middle),
        "age is missing": np.isnan(age),
    }
    return pl.DataFrame(columns).cast(pl.Float64)


def table_of(run, *flags, target="ill"):
    other = "stage" if target == "ill" else "ill"
    assert run("train", "t.csv", "--target", target, "--drop", other, *FIT, *flags).status == 0
    return json.loads(run("inspect", "m.sepx", "--json").out)["coefficients"]


@pytest.mark.parametrize("target", ["ill", "stage"])
def test_coefficients_are_in_the_tables_units(run, patients, target):
    found = table_of(run, "--set", "C=inf", target=target)
    labels, y = np.unique(pl.read_csv("t.csv")[target].to_list(), return_inverse=True)
    peer, rows = sm.MNLogit(y, patients.to_numpy()).fit(disp=0), pl.DataFrame(found["by_term"])
    assert found["reference"] == labels[0]
    assert rows.select("class", "term").rows() == [
        (label, term) for label in labels[1:] for term in patients.columns
    ]
    np.testing.assert_allclose(rows["coef"], peer.params.T.ravel(), rtol=1e-5)
    np.testing.assert_allclose(rows["odds_ratio"], np.exp(rows["coef"]))
    for field, values in [
        ("std_error", peer.bse.T),
        ("p_value", peer.pvalues.T),
        ("ci_low", peer.conf_int()[..., 0]),
    ]:
        np.testing.assert_allclose(rows[field], values.ravel(), rtol=1e-4)
    assert "compared with 'town=ayr'" in " ".join(found["notes"])


def test_the_published_error_of_an_intercept(run, data_dir):
    """The Elements of Statistical Learning, table 4.2."""
    drop = ("--drop", "adiposity", "--drop", "typea")
    run("train", data_dir / "saheart.csv", "--target", "chd", "--set", "C=inf", *drop, *FIT)
    first = json.loads(run("inspect", "m.sepx", "--json").out)["coefficients"]["by_term"][0]
    assert (first["coef"], first["std_error"]) == pytest.approx((-4.12960, 0.96419), abs=5.1e-6)


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize(
    ("offset", "unit", "scaling"),
    [(1e8, 1, "raw"), (0, 1e-15, "raw"), (1e15, 1, "standard"), (0, 1e-200, "standard")],
)
def test_columns_go_unscaled_only_where_no_digit_is_lost(
    run, patients, offset, unit, scaling, in_blocks
):
    days = pl.Series("day", 19_000 + np.arange(400) % 5).cast(pl.Date)
    table = pl.read_csv("t.csv").select("dose", days, "ill")
    table.with_columns(pl.col("dose") * unit + offset).write_csv("far.csv")
    options = {"model": "logistic", "params": {"C": np.inf, "tol": 1e-12}, "holdout": 0}
    with open_stream("far.csv", ReadArguments(ReadOptions(), ["ill"])) as stream:
        model = train(stream if in_blocks else "far.csv", "ill", **options)
    design = np.column_stack([np.ones(400), table["dose"], days.cast(int)])
    peer = sm.Logit((table["ill"] == "yes").to_numpy(), design).fit(disp=0)
    assert (model.report_["scaling"], model.certificate_.status) == (scaling, "optimal")
    X = model._parts.predictor.preprocessor.transform(
        model._parts.schema.read_features(model._open("far.csv"))
    )
    np.testing.assert_allclose(model.estimator_.predict_proba(X)[:, 1], peer.predict(), 1e-5)
    intercept, dose, day = coefficients_of(model).plain()["by_term"]
    errors = [dose["std_error"] * unit, day["std_error"]]
    np.testing.assert_allclose(
        [dose["coef"] * unit, *errors], [peer.params[1], *peer.bse[1:]], 1e-4
    )
    at_zero = np.array([1, -offset, 0])
    error = pytest.approx((at_zero @ peer.cov_params() @ at_zero) ** 0.5, rel=1e-4)
    assert intercept["std_error"] == (error if scaling == "raw" else None)


def test_the_positive_class_is_the_subject(run, patients):
    usual = table_of(run, "--set", "firth=true")
    turned = table_of(run, "--set", "firth=true", "--positive", "no")
    assert (turned["reference"], turned["by_term"][1]["class"]) == ("yes", "no")
    assert turned["by_term"][1]["coef"] == pytest.approx(-usual["by_term"][1]["coef"])
    assert "log odds of class 'no' against 'yes'" in run("inspect", "m.sepx").out


def test_firths_published_estimates(run, data_dir):
    """Heinze and Schemper (2002), as R's logistf gives them."""
    run("train", data_dir / "endometrial.csv", "--target", "HG", "--set", "firth=true", *FIT)
    lines = [line.split() for line in run("inspect", "m.sepx").out.splitlines()]
    table = lines[[line[:1] for line in lines].index(["term"]) + 1 :][:4]
    assert {line[0]: float(line[1]) for line in table} == pytest.approx(
        {"(intercept)": 3.7746, "NV": 2.9293, "PI": -0.034752, "EH": -2.6042}, rel=1e-4
    )


def test_spline_terms_rebuild_the_models_log_odds(run, patients):
    rows, total = table_of(run, "--set", "C=inf", "--basis", "spline:3")["by_term"], 0
    for row in rows:
        name, ramp, stretch = row["term"].partition(" from ")
        x = patients[name].to_numpy()
        total += row["coef"] * (
            np.interp(x, np.double(stretch.split(" to ")), [0, 1]) if ramp else x
        )
    model = load("m.sepx")
    X = next(model._training_problems("t.csv"))[1]
    np.testing.assert_allclose(total, model.estimator_.decision_function(X), atol=1e-9)


def test_other_bases_say_that_their_units_are_not_the_tables(run, patients):
    found = table_of(run, "--set", "C=inf", "--basis", "poly:2", "--drop", "age")
    errors = {row["term"]: row["std_error"] for row in found["by_term"]}
    assert (errors["dose^2"] > 0, errors["town=bath^2"]) == (True, None)
    assert all(words in " ".join(found["notes"]) for words in ("standardised", "collinear"))


def test_a_penalised_model_has_no_table(run, patients):
    assert table_of(run, "--set", "C=1") is None
    assert "--set C=inf" in run("inspect", "m.sepx").out


def test_a_bare_estimator_is_shown_too(run):
    X, y = pl.DataFrame({"x\x1b[2J": [0] * 4 + [1] * 4}), [1, 0, 0, 0, 1, 1, 1, 0]
    save(LogisticRegression(C=np.inf, tol=1e-12).fit(X, y), "m.sepx")
    found = json.loads(run("inspect", "m.sepx", "--json").out)
    assert (found["params"]["C"], found["coefficients"]["reference"]) == ("inf", 0)
    assert found["coefficients"]["by_term"][1]["odds_ratio"] == pytest.approx(9)
    assert "\x1b" not in run("inspect", "m.sepx").out
    save(SVC(class_weight={0: 2.0}).fit(X, y), "m.sepx")
    assert "SVC: class_weight" in run("inspect", "m.sepx").out
