import re

import matplotlib
import numpy as np
import polars as pl
import pytest

from separatrix import Certificate, train
from separatrix._report.page import Run, render
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions
from tests.report.pages import AWKWARD, PARTS, Page, page_of, text_of


def test_names_stay_text(awkward_page):
    page = Page(awkward_page)
    assert page.outside_references() == []
    assert not {"b", "i"} & {element.tag for element in page.root.iter()}
    assert text_of(page.root.find(".//title")) == f"Predicting {AWKWARD[3]} in a&amp;b.csv"
    for part in ("confusion", "curves", "mistakes", "reading"):
        assert all(name in page.text(part) for name in AWKWARD)
    assert all(name in page.text("importance") for name in AWKWARD[:3])
    assert "back\\u202ewards" in page.text("reading")
    assert "\u202e" not in awkward_page


def test_ids_are_unique_and_links_lead_to_them(awkward_page):
    ids = re.findall(r' id="([^"]+)"', awkward_page)
    assert len(ids) == len(set(ids))
    assert set(PARTS) < set(re.findall(r'(?:href="|url\()#(\w+)', awkward_page)) <= set(ids)


@pytest.mark.parametrize("method", ["holdout", "nested", "test"])
def test_a_mistake_is_traced_to_its_line(write, method):
    """Some labels are wrong, in a file whose lines are not its rows."""
    rng = np.random.default_rng(1)
    lines, flipped = ["secret,x,w,y"], {}
    for k in range(150):
        x = round(rng.normal(4 * (-1) ** k, 0.3), 4)
        wrong = k % 25 == 12
        label = "" if k % 10 == 3 else "ab"[(k + wrong) % 2]
        lines += [""] * (k == 5) + [f"hush{k},{x},{int(k % 10 != 4)},{label}"]
        if wrong:
            flipped[str(len(lines))] = [label, "ab"[k % 2], str(x)]
    path = write("\n".join(lines))
    options = {"holdout": 0.5 if method == "holdout" else None, "weight": "w", "tune": False}
    if method == "test":
        path, options["test"] = write("\n".join([lines[0], *lines[:0:-1]]), "other.csv"), path
    html = page_of(path, "y", drop=["secret"], **options)
    found = {line: [true, said, x] for line, true, said, _, x in Page(html).table("mistakes")}
    assert found
    assert found.items() <= flipped.items()
    assert method == "holdout" or found == flipped
    assert "hush" not in html
    assert str(path.parent) not in html


@pytest.mark.parametrize("given", [".", "{}/"])
def test_a_folders_mistakes_name_their_files(tmp_path, monkeypatch, given):
    """One label is wrong in each file."""
    monkeypatch.chdir(tmp_path)
    for name, wrong in (("a.csv", 5), ("b.csv", 8)):
        rows = (f"{k % 2 + k / 999 + wrong / 9999},{(k + (k == wrong)) % 2}\n" for k in range(30))
        (tmp_path / name).write_text("x,y\n" + "".join(rows))
    table = open_table(given.format(tmp_path), ReadOptions())
    model = train(table, "y", model="least-squares", tune=False)
    page = Page(render(Run(model, "m.sepx", table, [f"{table.origins[0]} is 0.5 full."])))
    assert sorted(row[0] for row in page.table("mistakes")) == ["10 in b.csv", "7 in a.csv"]
    folder = "" if given == "." else f"{tmp_path.name}/"
    assert f"rely on this {folder}a.csv is 0.5 full." in page.text()


def test_800_columns_and_40_classes_are_summed_up(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(120) % 40
    X = rng.normal(size=(120, 800))
    X[:, :40] += 12 * np.eye(40)[y]
    frame = pl.DataFrame(X.round(2), [f"gene {j}" for j in range(800)])
    frame.with_columns(y=pl.Series(f"tissue {k}" for k in y)).write_parquet(tmp_path / "wide")
    html = page_of(tmp_path / "wide", "y", tune=False)
    page = Page(html)
    assert len(html) < 400_000
    assert len(page.table("importance")) == 16
    assert "784 columns" in page.text("importance")
    assert "gene 799" in page.text("reading")
    assert len(page.part("reading").findall(".//td/bdi")) < 50
    # With the column for the classes left out, each line still adds up to its one row.
    matrix = page.table("confusion")
    assert [sum(int(cell or 0) for cell in line[1:]) for line in matrix] == [1] * 30


def test_a_sparse_table_shows_its_pairs(write):
    lines = [f"{k % 2} {1 + (k + (k % 9 == 0)) % 2}:1 {3 + k}:0.5" for k in range(90)]
    page = Page(page_of(write("\n".join(lines)), None, tune=False))
    assert page.table("mistakes")
    for line, *_, cell in page.table("mistakes"):
        assert lines[int(line) - 1][2:] == cell


def test_with_no_rows_held_out_each_part_says_so(penguins):
    page = Page(page_of(penguins, "species", holdout=0, tune=False))
    assert "accuracy is unknown" in page.text()
    for part in ("score", "confusion", "curves", "mistakes"):
        assert "No rows were held out" in page.text(part)
    assert "No setting was tuned" in page.text("tuning")
    assert "the one to quote" not in page.text()


def test_a_model_that_has_learnt_nothing_is_called_out(write):
    rng = np.random.default_rng(0)
    rows = "".join(f"{rng.normal()},{int(rng.random() < 0.2)}\n" for _ in range(100))
    assert "do not show that the model is more" in page_of(write("x,y\n" + rows), "y", tune=False)


def test_the_users_matplotlib_settings_change_nothing_and_are_kept(penguins):
    plain = page_of(penguins, "species", tune=False)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert page_of(penguins, "species", tune=False) == plain
        assert matplotlib.rcParams["text.usetex"]


@pytest.mark.parametrize(
    ("status", "gap", "words"),
    [
        ("optimal", 2.5e-4, "is proven. For this model .* by more than 0.025%\\."),
        ("optimal", 0.0, "one part in a billion"),
        ("stationary", None, "no proof that a quite different solution"),
        ("trained", None, "nothing is claimed"),
        ("stopped", 0.4, "stopped early.* by more than 40.0%\\."),
        ("stopped", 1.0, "may give a better model. This is about"),
        ("stopped", None, "stopped early.*no bound"),
    ],
)
def test_the_certificate_claims_no_more_than_its_status(penguins, status, gap, words):
    table = open_table(penguins, ReadOptions())
    model = train(table, "species", model="least-squares", tune=False, holdout=0)
    model.estimator_.certificate_ = Certificate(status, 1.0, gap, 0.1, 3, 0.0)
    text = Page(render(Run(model, "m.sepx", table))).text("certificate")
    assert re.search(words, text)
    assert ("proven" in text) == (status == "optimal")
