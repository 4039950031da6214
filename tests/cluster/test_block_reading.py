"""A file that is read in blocks gives what it gives when read whole, or is refused."""

import gzip
import io
import json
import re
import sys

import numpy as np
import polars as pl
import pytest

from separatrix import DataError, save, train
from separatrix._tables.blocks import partitions
from separatrix._tables.blocks.partitions import ReadArguments
from separatrix._tables.blocks.stream import open_stream
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions
from separatrix._tasks import evaluation

ROWS = 240
HEAD = "size,town,day,y"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(partitions, "TEXT_BYTES", 1200)
    monkeypatch.setattr(partitions, "PARQUET_CELLS", 280)


def lines(size="{:.2f}".format, town=("Köln", "Bern", "Oslo"), day="2024-01-{:02}".format):
    rng = np.random.default_rng(0)
    sizes = rng.uniform(1, 9, ROWS)
    labels = np.where(sizes + rng.normal(size=ROWS) > 5, "big", "small")
    return [
        f"{size(sizes[k])},{town[k % len(town)]},{day(1 + k % 28)},{labels[k]}" for k in range(ROWS)
    ]


def text(rows, head=HEAD):
    return "\n".join([head, *rows]) + "\n"


def changed(rows, **cells):
    """Replace some rows: r7="a,b,c,d" replaces row 7."""
    return [cells.get(f"r{k}", row) for k, row in enumerate(rows)]


PLAIN = text(lines())
QUOTED = text(lines(town=('"a\n\n,""b"""', '5" disk', ' "c,\r\nd"', "Köln")))
FILES = {
    "plain": PLAIN,
    "no last line end": PLAIN[:-1],
    "quotes that hide line ends": QUOTED,
    "Windows": QUOTED.replace("\r", "").replace("\n", "\r\n"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "doubled returns": PLAIN.replace("\n", "\r\r\n"),
    "UTF-8 with a BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16": QUOTED.encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "Windows-1252, late": text(lines(town=["Bern"] * 230 + ["Köln"] * 10)).encode("cp1252"),
    "gzip": gzip.compress(QUOTED.encode()),
    "semicolons": '"sep=;"\n' + PLAIN.replace(",", ";").replace(".", ","),
    "spaces": PLAIN.replace(",", "  "),
    "no header": PLAIN.partition("\n")[2],
    "titles and notes": "Survey\n\n" + PLAIN + "Total,9,,\n\nSource: us\n",
    "a total above many blank rows": PLAIN + "Total,,,\n" + ",,,\n" * 2000,
    "comments and blank rows": text(
        changed(lines(), r50="# a", r99=HEAD, r150=",,,", r151="", r200="# b")
    ),
    "a stretch of blank rows": text([*lines()[:100], *[",,,"] * 1500, *lines()[100:]]),
}


@pytest.mark.parametrize("name", FILES)
def test_blocks_hold_the_rows_of_the_whole(write, name):
    path = str(write(FILES[name]))
    whole = open_table(path, ReadOptions())
    with open_stream(path, ReadArguments(ReadOptions())) as stream:
        blocks = list(stream.each(lambda table: table))
    assert len(blocks) > 3
    assert pl.concat([block.frame for block in blocks]).equals(whole.frame)
    assert np.concatenate([block.positions for block in blocks]).tolist() == list(whole.positions)
    assert sorted(stream.notes) == sorted(whole.notes)


@pytest.mark.parametrize(
    "content",
    [
        text(changed(lines(), r200="1,2")),
        text(changed(lines(), r100='1,"Bern,2024-01-01,big')),
        QUOTED + "1,2,3,4,5\n",
        b"\xef\xbb\xbf" + PLAIN.encode()[:-40] + b"\xff\n",
        gzip.compress(PLAIN.encode())[:-30],
    ],
    ids=["short row", "open quote", "long row", "not UTF-8", "cut gzip"],
)
def test_a_fault_is_named_as_in_the_whole(write, content):
    path = str(write(content))
    with pytest.raises(DataError) as whole:
        open_table(path, ReadOptions())
    message = re.escape(str(whole.value))
    with (
        pytest.raises(DataError, match=message),
        open_stream(path, ReadArguments(ReadOptions())) as s,
    ):
        list(s.each(lambda table: table))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    (folder / "t.csv").write_text(PLAIN.replace("2024-01-", "2024-02-", 99), "utf-8")
    dated = re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", (folder / "t.csv").read_text("utf-8"))
    (folder / "t.csv").write_text(dated, "utf-8")
    trained = train(folder / "t.csv", "y", model="generative", tune=False, holdout=0, metric="f1")
    save(trained, folder / "m.sepx")
    return folder / "m.sepx"


@pytest.fixture
def both(run, monkeypatch):
    """Run a command in blocks, and then on the whole file."""

    def both(*arguments):
        in_blocks = run(*arguments)
        with monkeypatch.context() as patch:
            patch.setattr(partitions, "TEXT_BYTES", 2**20)
            patch.setattr(partitions, "PARQUET_CELLS", 2**20)
            return in_blocks, run(*arguments)

    return both


def assert_same_predictions(found, expected):
    assert (found.status, found.err) == (0, expected.err)
    found, expected = (pl.read_csv(run.out.encode()) for run in (found, expected))
    assert found.select(pl.col(pl.String)).equals(expected.select(pl.col(pl.String)))
    np.testing.assert_allclose(found["p_big"], expected["p_big"], rtol=1e-9)


@pytest.mark.parametrize(
    "name", ["semicolons", "comments and blank rows", "parquet", "unseen towns"]
)
def test_predict_and_evaluate_match_the_whole(both, write, model, name):
    path = write(FILES.get(name, PLAIN.replace("Oslo", "Rome").replace("big\n", "\n", 60)))
    if name == "parquet":
        pl.read_csv(path).write_parquet(path, row_group_size=50)
    assert_same_predictions(*both("predict", model, path, "--proba", "--keep", "town"))
    found, expected = both("evaluate", model, path, "--json")
    assert found.err == expected.err
    found, expected = json.loads(found.out), json.loads(expected.out)
    assert found.pop("metric_interval") == pytest.approx(expected.pop("metric_interval"), abs=0.03)
    assert found.pop("log_loss") == pytest.approx(expected.pop("log_loss"))
    assert found == expected


def test_scores_of_more_rows_than_are_kept(both, write, model, monkeypatch):
    monkeypatch.setattr(evaluation, "SAMPLE_ROWS", 120)
    found, expected = (json.loads(r.out) for r in both("evaluate", model, write(PLAIN), "--json"))
    assert found.pop("metric_interval") == pytest.approx(expected.pop("metric_interval"), abs=0.03)
    for name in ("log_loss", "roc_auc", "accuracy_interval"):
        assert found.pop(name) == pytest.approx(expected.pop(name), rel=1e-5)
    assert found == expected


THOUSANDS = lines(size="{:.3f}".format)
SLASHED = lines(day="01/{:02}/2024".format)
LATE = 200  # The rows from here on are in other blocks than the first.
# In each, late rows cast doubt on how the first blocks are read.
LATE_CONFLICTS = {
    "decimal mark": text(changed(THOUSANDS, r230='"1,5",Bern,2024-01-01,big')),
    "decimal mark, shown by another column": text(
        [row.replace(",", "\t") + "\t" + "0,5" * (k > LATE) for k, row in enumerate(THOUSANDS)],
        HEAD.replace(",", "\t") + "\trate",
    ),
    "date order": text(lines(day=lambda day: "01/02/2024")[:LATE] + SLASHED[LATE:]),
    "NA": text(changed(lines(town=("EU", "NA", "AS")), r230="1,Bern,2024-01-01,big")),
    "total": "town,size,day,y\n"
    + "".join(f"{town},1,2024-01-01,big\n" for town in ["Total", *["Bern"] * ROWS, "Total"]),
}


# Here no cell is ambiguous, but the late ones have another format.
MIXED = {
    "decimal mark": lines()[:LATE] + ['"1,5",Bern,2024-01-01,big'] * 40,
    "date order": ["1,Bern,25/01/2024,big"] * LATE + ["1,Bern,01/25/2024,big"] * 40,
}


@pytest.mark.parametrize("name", [name for name in LATE_CONFLICTS if name not in ("NA", "total")])
def test_late_rows_that_refute_training_are_refused_as_in_the_whole(both, write, model, name):
    for result in both("predict", model, write(LATE_CONFLICTS[name])):
        assert (result.status, result.out) == (1, "")
        assert f"Give {'--dates' if name == 'date order' else '--decimal'}" in result.err


def test_na_means_in_every_block_what_it_did_in_training(both, write, model):
    found, whole = both("predict", model, write(LATE_CONFLICTS["NA"]), "--proba")
    assert_same_predictions(found._replace(err=whole.err), whole)


def test_blocks_that_disagree_are_refused(both, write, model):
    found, whole = both("predict", model, write(LATE_CONFLICTS["total"]))
    assert whole.status == 0
    assert (found.status, found.out) == (1, "")
    assert "disagree about the total" in found.err


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("decimal mark", ["--decimal", ","]),
        ("date order", ["--dates", "mdy"]),
        ("NA", ["--na", "NA"]),
    ],
)
def test_the_flag_that_is_named_settles_it(both, write, model, name, flags):
    found, whole = both("predict", model, write(LATE_CONFLICTS[name]), "--proba", *flags)
    assert_same_predictions(found._replace(err=whole.err), whole)


@pytest.mark.parametrize("name", MIXED)
def test_the_small_files_of_a_folder_must_agree_too(run, model, tmp_path, monkeypatch, name):
    monkeypatch.setattr(partitions, "TEXT_BYTES", 2**20)
    rows = MIXED[name]
    (tmp_path / "parts").mkdir()
    for file, part in (("a", rows[:LATE]), ("b", rows[LATE:])):
        (tmp_path / "parts" / f"{file}.csv").write_text(text(part), "utf-8")
    found = run("predict", model, "parts")
    assert (found.status, found.out) == (1, "")
    assert re.search(f"disagree about the {name}.* 2 to 201 of parts.a.csv", found.err)


def test_each_file_of_a_folder_may_end_in_a_total(run, model, tmp_path):
    (tmp_path / "parts").mkdir()
    for file in "ab":
        (tmp_path / "parts" / f"{file}.csv").write_text(PLAIN + "Total,,,\n", "utf-8")
    assert len(run("predict", model, "parts").out.splitlines()) == 1 + 2 * ROWS


def test_a_change_of_unit_between_blocks_is_refused(run, write, model):
    content = text(lines(size="{:.1f} kg".format)).encode()
    last = partitions.partition_file(str(write(content)), "", ReadArguments(ReadOptions()))[
        -1
    ].start
    path = write(content[:last] + content[last:].replace(b"kg", b"lb"))
    assert "disagree about the unit: 'kg'" in run("predict", model, path).err


def test_a_late_fault_leaves_no_output(run, write, model):
    path, out = write(text(changed(lines(), r230="x,Bern,2024-01-01,big"))), write("old", "out.csv")
    result = run("predict", model, path, "--out", out)
    assert (result.status, out.read_text()) == (1, "old")
    assert "line 232, column 'size': 'x' is not a finite number" in result.err


def test_standard_input_comes_in_blocks_too(run, write, model, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    assert run("predict", model, "-").out == run("predict", model, write(PLAIN)).out != ""
