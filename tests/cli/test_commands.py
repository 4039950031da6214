import csv
import io
import json
import subprocess
import sys

import pytest

from separatrix import SVC, __version__, load, save
from separatrix._models.registry import trainable_models
from separatrix._runtime import monitor
from separatrix._tables.readers import reading
from separatrix._training import training


def test_train_predict_evaluate_verify(run, penguins):
    trained = run("train", penguins, "--target", 1, "--model", "svm", "--set", "C=10", "--json")
    report = json.loads(trained.out)
    assert (trained.status, report["model"], report["rows"]) == (0, "svm", 344)
    assert report["params"]["C"] == 10
    assert report["certificate"]["status"] == "optimal"
    assert report["holdout"]["accuracy"] > 0.97

    rows = list(
        csv.DictReader(io.StringIO(run("predict", "penguins.sepx", penguins, "--proba").out))
    )
    assert list(rows[0]) == ["prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    truth = [row["species"] for row in csv.DictReader(penguins.read_text().splitlines())]
    right = sum(row["prediction"] == label for row, label in zip(rows, truth, strict=True))
    scored = json.loads(run("evaluate", "penguins.sepx", penguins, "--json").out)
    assert (scored["rows"], scored["accuracy"]) == (344, right / 344)

    checked = run("verify", "penguins.sepx", penguins, "--json")
    assert checked.status == 0
    assert json.loads(checked.out)["objective"] == pytest.approx(report["certificate"]["objective"])


def test_verify_fails_an_altered_model(run, model, penguins):
    altered = load(model)
    altered.estimator_.intercept_ += 0.1
    save(altered, "altered.sepx")
    checked = run("verify", "altered.sepx", penguins)
    assert (checked.status, checked.out[:7]) == (1, "Stopped")


@pytest.mark.parametrize(
    ("content", "flags", "status", "message"),
    [
        ("x,y\n1,a\n2,b\n", ["--target", "yy"], 1, "no column 'yy'. Did you mean 'y'?"),
        ("x,y\n1,a\n2,b\n", [], 2, "give --target one of 'x', 'y'"),
        ("x,y\n1,a\n2,a\n", ["--target", "y"], 1, "only one class, 'a'"),
        ("x,y\n", ["--target", "y"], 1, "no rows"),
        ("x,y\n1,a\n2,b,c\n3,a\n", ["--target", "y"], 1, "line 3"),
        ("x,y\n1,a\ninf,b\n", ["--target", "y"], 1, "line 3, column 'x'"),
        ("x,y\n1,a\n1,b\n", ["--target", "y"], 1, "'x' is constant"),
        ("1 1:1\n0 1:2\n", ["--set", "C"], 2, "NAME=VALUE"),
        ("1 1:1\n0 1:2\n", ["--model", "svm", "--set", "C=-1"], 2, "'C' parameter"),
        ("1 1:1\n0 1:2\n", ["--model", "svm", "--set", "c=1"], 2, "no setting 'c'"),
        ("", ["--metric", "auc"], 2, "--metric must be one of"),
        ("1 1:1\n0 1:2\n", ["--model", "forest"], 2, "--model must be one of"),
        ("1 1:1\n0 1:1\n", ["--model", "svm", "--set", "C=inf"], 1, "no hard margin"),
    ],
)
def test_a_mistake_gets_one_message_and_spoils_nothing(run, write, content, flags, status, message):
    old = write("old", "m.sepx")
    result = run("train", write(content), "--out", old, *flags)
    errors = [line for line in result.err.splitlines() if not line.startswith("Note")]
    assert (result.status, result.out, len(errors)) == (status, "", 1)
    assert message in errors[0]
    assert old.read_text() == "old"


def test_a_failed_prediction_spoils_nothing(run, write, model, penguins):
    old, cut = write("old", "out.csv"), write(model.read_bytes()[:-9], "cut.sepx")
    save(SVC().fit([[0], [1]], [0, 1]), "bare.sepx")
    for arguments, message in [
        ((model, write("island,year\nDream,2007\n")), "lacks 5 columns"),
        ((cut, penguins), "damaged"),
        ((penguins, model), "not a Separatrix model"),
        (("absent.sepx", penguins), "absent.sepx: No such file"),
        (("bare.sepx", penguins), "bare SVC"),
    ]:
        result = run("predict", *arguments, "--out", old)
        assert (result.status, old.read_text()) == (1, "old")
        assert message in result.err


def test_outputs_are_checked_before_the_work(run, write):
    data = write("not even a table")
    assert "also an input" in run("train", data, "--out", data).err
    assert "absent/m.sepx: No such file" in run("train", data, "--out", "absent/m.sepx").err
    assert "Is a directory" in run("train", data, "--out", ".").err
    for command in (["train", data], ["predict", data, data], ["export", data]):
        for name in ("", "--json"):
            result = run(*command, "--out", name)
            assert (result.status, "--out takes a file name" in result.err) == (2, True)


def test_text_from_a_file_stays_text(run, write):
    labels = ["=1+1", "[bold]\x1b[31m"]
    data = write("x,y\n" + "".join(f"{k},{labels[k > 9]}\n" for k in range(20)))
    shown = run("train", data, "--target", "y", "--model", "svm", "--no-tune").out
    assert r"[bold]\x1b[31m" in shown
    assert "\x1b" not in shown
    assert run("predict", "table.sepx", data).out.splitlines()[1] == "'=1+1"


def test_keep_carries_columns_through_as_text(run, write):
    data = write("id;x;y\n" + "".join(f"={k:03};{k % 7},5;{k % 2}\n" for k in range(30)))
    run("train", data, "--target", "y", "--model", "logistic")
    lines = run("predict", "table.sepx", data, "--keep", "id", "--threshold", 0).out.splitlines()
    assert lines[:3] == ["id,prediction", "'=000,1", "'=001,1"]


def test_inspect_shows_a_table_and_all_its_faults(run, write):
    data = write("id;x;z;c\n1;1,5;2;a\n2;NA;oops;b\n3;2,5;3;a\n4;3;4;a\n5;3;5;a\n")
    result = run("inspect", data, "--json")
    identity, x, z, c = json.loads(result.out)["by_column"]
    assert (identity["why_dropped"], x["kind"], x["missing"], x["values"]) == (
        "an id",
        "number",
        1,
        [1.5, 3],
    )
    assert (result.status, c["values"]) == (1, ["a", "b"])
    assert "line 3, column 'z'" in z["error"]
    assert "decimal comma" in result.err
    assert "left out" not in run("inspect", data, "--na", "oops", "--use", "id").out


def test_inspect_shows_a_model(run, model):
    assert json.loads(run("inspect", model, "--json").out)["columns"]["island"] == "category"
    assert "Optimal" in run("inspect", model).out
    for flags in (["--sep", ";"], ["--no-header"], ["--use", "year"]):
        result = run("inspect", model, *flags)
        assert (result.status, f"{flags[0]} is for a table" in result.err) == (2, True)


@pytest.mark.parametrize("name", trainable_models("classification"))
def test_every_model_trains_verifies_and_predicts(run, penguins, name):
    quick = ["--no-tune", "--set", "n_iter=40"] * (name in ("rbm", "boltzmann"))
    flags = "--target", "species", "--model", name, "--holdout", 0.3, "--json"
    trained = run("train", penguins, *flags, *quick)
    assert (trained.status, "Warning" in trained.err) == (0, False)
    assert json.loads(trained.out)["holdout"]["accuracy"] > 0.93
    assert run("verify", "penguins.sepx", penguins).status == 0
    assert run("predict", "penguins.sepx", penguins, "--proba").out.splitlines()[1][:6] == "Adelie"


def test_adult_is_evaluated_as_it_is(run, data_dir):
    run(
        "train", data_dir / "adult-train.csv", "--model", "logistic", "--no-tune", "--out", "m.sepx"
    )
    result = run("evaluate", "m.sepx", data_dir / "adult-test.csv", "--json")
    scored = json.loads(result.out)
    assert (scored["rows"], round(scored["accuracy"], 2)) == (16_281, 0.85)
    assert "'>50K.' is read as '>50K'" in result.err


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "separatrix", "train", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--target" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "sklearn", "polars"))


def test_svmguide1_with_no_flags(run, data_dir):
    assert run("train", data_dir / "svmguide1", "--out", "m.sepx").status == 0
    scored = json.loads(run("evaluate", "m.sepx", data_dir / "svmguide1.t", "--json").out)
    assert scored["accuracy"] >= 0.965
    assert run("verify", "m.sepx", data_dir / "svmguide1").status == 0
    assert run("verify", "m.sepx", data_dir / "svmguide1.t").status == 1


def test_a_sparse_test_file_may_have_higher_indices(run, data_dir):
    run("train", data_dir / "sparse-demo", "--model", "svm", "--no-tune", "--out", "m.sepx")
    result = run("evaluate", "m.sepx", data_dir / "sparse-demo.t", "--json")
    assert json.loads(result.out)["accuracy"] > 0.9
    assert "indices not seen in training" in result.err


def test_reading_counts_against_max_time(run, penguins, monkeypatch):
    now, read = [0.0], reading.open_table

    def slow(*arguments):
        now[0] += 100
        return read(*arguments)

    monkeypatch.setattr(reading, "open_table", slow)
    monkeypatch.setattr(monitor, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    limits, train = [], training.train
    monkeypatch.setattr(
        training, "train", lambda *a, **k: limits.append(k["max_time"]) or train(*a, **k)
    )
    flags = ("--target", "species", "--model", "least-squares", "--no-tune", "--max-time", 130)
    assert (run("train", penguins, *flags).status, limits) == (0, [30])


def test_the_version_and_the_short_flag_for_help(run):
    assert run("--version") == (0, f"separatrix {__version__}\n", "")
    assert run("train", "-h") == run("train", "--help")


@pytest.mark.parametrize(
    ("flags", "last"),
    [
        (("--model", "logistic", "--set", "C=inf"), ""),
        (("--model", "poisson", "--set", "alpha=0"), ""),
        (("--model", "svm", "--set", "C=inf", "--set", "kernel=linear"), "-1,1\n"),
    ],
)
def test_an_error_with_a_proof_mentions_no_python_attribute(run, write, flags, last):
    data = write("x,y\n" + "0,0\n1,1\n" * 20 + last)
    status, _, err = run("train", data, "--target", "y", "--no-tune", "--holdout", 0, *flags)
    assert status == 1
    assert "no maximum" in err or "no hard margin" in err
    assert "witness" not in err


def test_inspect_reads_a_column_as_text_if_asked_and_nothing_else_is(run, penguins):
    columns = json.loads(run("inspect", penguins, "--text", "island", "--json").out)["by_column"]
    assert {column["name"]: column["kind"] for column in columns}["island"] == "text"
    status, _, err = run("inspect", penguins, "--text", "island", "--numeric", "island")
    assert (status, "only one of --text" in err) == (2, True)
