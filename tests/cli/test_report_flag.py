import json
from pathlib import Path

import polars as pl
import pytest

from separatrix import load
from tests.report.pages import PARTS, Page

QUICK = ("--target", "species", "--model", "least-squares", "--no-tune", "--holdout", 0.3)


def page_at(path):
    return Page(Path(path).read_text("utf-8"))


@pytest.mark.parametrize(
    ("name", "target", "rows", "family"),
    [("titanic.csv", "Survived", 891, "logistic"), ("letter.csv", "lettr", 2000, "generative")],
)
def test_a_report_holds_every_part_and_needs_no_network(
    run, write, data_dir, name, target, rows, family
):
    data = write("".join((data_dir / name).read_text().splitlines(True)[: rows + 1]), name)
    result = run("train", data, "--target", target, "--model", family, "--json", "--report", "p")
    report, page, frame = json.loads(result.out), page_at("p"), pl.read_csv(data)
    scored = report["holdout"]
    assert [part.get("id") for part in page.root.iter("section")] == PARTS
    assert page.outside_references() == []
    assert [line[2] for line in page.table("score")] == [
        f"{scored[key]:.1%}" for key in ("accuracy", "baseline")
    ]
    matrix = [[int(cell or 0) for cell in line[1:]] for line in page.table("confusion")]
    assert matrix == scored["confusion"]
    assert page.figures("curves") == ["ROC curve", "Precision-recall curve", "Calibration curve"]
    assert len(page.figures("tuning")) == len({trial["rows"] for trial in report["tuning"]}) > 0
    assert page.table("leaderboard")[0][2] == f"{report['leaderboard'][0]['score']:.1%}"
    strongest = next(iter(report["importance"]))
    assert page.table("importance")[0][0] == strongest
    assert len(page.table("mistakes")) == 10
    for line, true, answer, _, cell, *_ in page.table("mistakes"):
        row = frame.row(int(line) - 2, named=True)
        assert (true, cell) == (str(row[target]), str(row[strongest]))
        assert answer != true
    assert all(column in page.text("reading") for column in frame.columns)
    assert "that is proven" in page.text("certificate")


def test_the_report_changes_neither_the_json_nor_the_model(run, penguins):
    def outputs(*more):
        printed = json.loads(run("train", penguins, *QUICK, "--json", *more).out)
        del printed["seconds"], printed["certificate"]["seconds"]
        del printed["members"][0]["certificate"]["seconds"]
        return printed, load("penguins.sepx").report_.keys()

    assert outputs("--report", "page.html") == outputs()
    assert page_at("page.html").table("confusion")


def test_evaluate_reports_on_its_own_table(run, model, penguins):
    frame = pl.read_csv(penguins, infer_schema=False).head(40)
    frame[7, "species"] = "Gentoo"
    frame.rename(str.upper).write_csv("new.csv")
    assert run("evaluate", model, "new.csv", "--report", "page.html").status == 0
    page = page_at("page.html")
    assert "97.5% of 40 rows." in page.text()
    assert [line[:3] for line in page.table("mistakes")] == [["9", "Gentoo", "Adelie"]]
    assert "flatter" not in page.text()

    frame.head(5).write_csv("one class.csv")
    run("evaluate", model, "one class.csv", "--report", "page.html")
    assert page_at("page.html").figures("curves") == ["Calibration curve"]

    run("evaluate", model, penguins, "--report", "page.html")
    assert "the very rows that the model was trained on" in page_at("page.html").text()


def test_warnings_and_the_threshold_reach_the_page(run, write):
    data = write("x,leak,y\n" + "".join(f"{k % 7},{k % 2},{'ab'[k % 2]}\n" for k in range(99)))
    result = run("train", data, "--target", "y", *QUICK[2:], "--report", "page.html")
    assert "gives the answer away" in result.err
    assert "gives the answer away: 'leak'" in page_at("page.html").text()
    run("evaluate", "table.sepx", data, "--threshold", 0.25, "--report", "page.html")
    assert "a probability of 25.0% or more" in page_at("page.html").text("score")


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("nowhere/page.html", 1, "No such file"),
        (".", 1, "directory"),
        ("table.csv", 2, "also an input"),
        ("./table.sepx", 2, "also the model file"),
        ("--json", 2, "takes a file name"),
        ("", 2, "takes a file name"),
    ],
)
def test_a_bad_path_is_refused_before_any_work(run, write, path, status, words):
    data = write("not a table that could be trained on")
    for command in (["train", data], ["evaluate", "table.sepx", data]):
        result = run(*command, "--report", path)
        assert (result.status, words in result.err) == (status, True)
    assert list(Path().iterdir()) == [Path("table.csv")]


def test_a_failed_write_keeps_the_old_page(run, model, penguins, write, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    old = write("old", "page.html")
    monkeypatch.setattr("os.fsync", full)
    result = run("evaluate", model, penguins, "--report", old)
    assert (result.status, "No space" in result.err, "Accuracy" in result.out) == (1, True, True)
    assert (old.read_text(), list(Path().iterdir())) == ("old", [Path("page.html")])
