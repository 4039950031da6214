"""A type that a file or frame declares wins over what its cells look like."""

from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from separatrix import DataError, DataWarning, load, save, to_onnx, train, verify
from separatrix._tables.blocks import partitions
from separatrix._tables.blocks.stream import open_stream
from separatrix._tables.dataset import infer_dataset, read_dataset
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions

LEVELS = ["aa", "NA", "Aa", "Other", "AA"]
CLASSES = ["NA", "emea", "EMEA", "APAC", "null"]
CELLS = {"g": LEVELS * 8, "y": CLASSES * 8}
QUICK = {"model": "logistic", "tune": False, "holdout": 0}


def declaring(kind, tmp_path):
    path = tmp_path / "table"
    if kind == "arff":
        header = "".join(f"@attribute {n} {{{','.join(c[:5])}}}\n" for n, c in CELLS.items())
        rows = "".join(f"{g},{y}\n" for g, y in zip(*CELLS.values(), strict=True))
        path.write_text(f"@relation r\n{header}@data\n{rows}")
        return path
    if kind == "pandas":
        return pd.DataFrame({n: pd.Categorical(c, c[:5]) for n, c in CELLS.items()})
    types = {
        n: pl.Categorical if "categorical" in kind else pl.Enum(c[:5]) for n, c in CELLS.items()
    }
    if "parquet" not in kind:
        return pl.DataFrame(CELLS, types)
    pl.DataFrame(CELLS, types).write_parquet(path)
    return path


def inferred(data):
    return infer_dataset(open_table(data, ReadOptions()), ["x"], ["x"])[0]


def parsed(data, like):
    return read_dataset(open_table(data, ReadOptions()), like.specs, {"x": "x"}).columns[0]


@pytest.mark.parametrize("kind", ["arff", "pandas", "enum", "categorical", "parquet enum"])
def test_declared_levels_stay_apart(kind, tmp_path, write):
    model = train(declaring(kind, tmp_path), "y", **QUICK)
    assert model.predict({"g": LEVELS}).tolist() == CLASSES
    as_text = write(pl.DataFrame(CELLS).write_csv())
    assert model.predict(as_text).tolist() == CELLS["y"]
    save(model, tmp_path / "model.sepx")
    assert verify(load(tmp_path / "model.sepx"), as_text).status == "optimal"
    if kind != "categorical":
        names = ["g=aa", "g=NA", "g=Aa", "g=other", "g=AA"]
        assert model._parts.predictor.preprocessor.feature_names() == names


@pytest.mark.parametrize("kind", ["parquet enum", "parquet categorical"])
def test_declared_levels_stay_apart_in_blocks(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "PARQUET_CELLS", 14)
    reading = partitions.ReadArguments(ReadOptions(), ["y"])
    with open_stream(str(declaring(kind, tmp_path)), reading) as stream:
        assert train(stream, "y", **QUICK).predict({"g": LEVELS}).tolist() == CLASSES


def test_case_is_forgiven_only_where_it_leaves_no_doubt(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = train(declaring("enum", tmp_path), "y", **QUICK)
    assert model.predict({"g": [" OTHER"]}).tolist() == ["APAC"]
    cells = np.array([*LEVELS, " OTHER", "aA", "na", "#SPILL!"], object)
    with pytest.warns(DataWarning, match="1 cell of categories not seen in training: 'aA'"):
        expected = model.predict_proba({"g": cells.tolist()})
    session = runtime.InferenceSession(to_onnx(model).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"g": cells})[1], expected, atol=1e-6)


def test_text_that_differs_only_by_case_is_no_constant():
    assert inferred({"x": ["AA", "Aa", "aa", "?"]}).columns[0].values.tolist() == [0, 1, 2, -1]


def test_a_model_of_format_1_ignores_what_is_declared(write):
    model = load(Path(__file__).parents[2] / "storage" / "format_1" / "table.sepx")
    row = {"size": [1], "price": [5], "member": ["no"], "note": ["x"]}
    plain = model.predict_proba({**row, "town": [None], "day": ["2003-02-21"]})
    header = "".join(f"@attribute {name} string\n" for name in row)
    header += "@attribute town {NA}\n@attribute day date yy-MM-dd\n"
    path = write(f"@relation r\n{header}@data\n1,5,no,x,NA,21-02-03\n")
    np.testing.assert_array_equal(model.predict_proba(path), plain)


def test_a_declared_date_format_holds_for_later_text(write):
    first = inferred(write("@relation r\n@attribute x date yy-MM-dd\n@data\n21-02-03\n"))
    assert parsed({"x": ["21-02-03", "2021-02-03"]}, first).values.tolist() == [18661, 18661]


INSTANTS = pd.Series(pd.to_datetime(["2024-01-15 20:00", None, "2024-07-15 20:00"], utc=True))
ZONED = {
    "pandas": lambda times: pd.DataFrame({"x": times}),
    "objects": lambda times: pd.DataFrame({"x": times.astype(object)}),
    "series": lambda times: {"x": times},
    "text": lambda times: {"x": [None if pd.isna(t) else t.isoformat() for t in times]},
}


@pytest.mark.parametrize("given", ZONED.values(), ids=ZONED)
@pytest.mark.parametrize(
    ("zone", "hours"),
    [("Asia/Tokyo", [29, 29]), (timezone(timedelta(hours=-3.5)), [16.5, 16.5]), ("UTC", [20, 20])],
)
def test_instants_are_read_on_the_clock_of_training(given, zone, hours):
    first = inferred(given(INSTANTS.dt.tz_convert(zone)))
    expected = np.array([19737 + hours[0] / 24, np.nan, 19919 + hours[1] / 24])
    np.testing.assert_allclose(first.columns[0].values, expected, rtol=1e-14)
    for other in ZONED.values():
        later = parsed(other(INSTANTS.dt.tz_convert("America/New_York")), first)
        np.testing.assert_allclose(later.values, expected, rtol=1e-14)


def test_the_same_instants_get_the_same_answers():
    times = pd.date_range("2024-01-01", periods=96, freq="h", tz="Asia/Tokyo")
    model = train({"x": times, "y": times.hour < 12}, "y", **QUICK)
    later = pd.DataFrame({"x": times[[6, 18]].tz_convert("UTC")})
    assert model.predict(later).tolist() == [True, False]


def test_a_model_of_months_predicts_from_their_csv(write):
    months = pd.period_range("2020-01", periods=48, freq="M")
    frame = pd.DataFrame({"x": months, "y": months.year > 2021})
    model, path = train(frame, "y", **QUICK), write(frame.to_csv(index=False))
    np.testing.assert_array_equal(model.predict_proba(path), model.predict_proba(frame))


def test_a_named_zone_keeps_its_summer_time():
    times = pl.Series(["2024-01-15T12:00Z", "2024-07-15T12:00Z"])
    zoned = times.str.to_datetime("%Y-%m-%dT%H:%MZ", time_zone="UTC")
    first = inferred(pl.DataFrame({"x": zoned.dt.convert_time_zone("Europe/Paris")}))
    for later in (times, zoned, ["2024-01-15 13:00", "2024-07-15 14:00"]):
        np.testing.assert_allclose(24 * (parsed({"x": later}, first).values % 1), [13, 14])


COLUMNS = {
    **{
        frequency: pd.period_range("2019-11-05", periods=4, freq=frequency)
        for frequency in ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-TUE", "D", "h", "s"]
    },
    "durations": pd.to_timedelta([-1.5, 0, 30, 3000.25], unit="h"),
    "whole days": pd.to_timedelta([-1, 0, 1, 30], unit="D"),
    "intervals": pd.interval_range(0.0, 2.0, 4),
    "zoned": pd.date_range("2024-03-30", periods=4, tz="Europe/Paris"),
    "bins": pd.cut([1, 3, 7, 20], [0, 2, 5, 10, 100]),
    "days as levels": pd.Categorical(pd.date_range("2024-03-30", periods=4)),
    "numbers as levels": pd.Categorical([1, 2, 3, 10]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_frame_reads_as_its_own_csv(name, write):
    frame = pd.DataFrame({"x": COLUMNS[name], "y": "a"}).reindex(range(5)).fillna({"y": "a"})
    first = inferred(frame)
    later = parsed(write(frame.to_csv(index=False)), first)
    np.testing.assert_array_equal(later.cell_keys(), first.columns[0].cell_keys())
    assert len(set(later.cell_keys())) == 5


@pytest.mark.parametrize(
    "name", [name for name in COLUMNS if name not in ("bins", "days as levels")]
)
def test_a_frame_reads_as_its_own_parquet(name, tmp_path):
    frame = pd.DataFrame({"x": COLUMNS[name]}).reindex(range(5))
    frame.to_parquet(tmp_path / "table")
    if isinstance(frame["x"].dtype, pd.PeriodDtype | pd.IntervalDtype) and not hasattr(
        pl, "Extension"
    ):
        with pytest.raises(DataError, match="a type that Polars cannot read"):
            inferred(tmp_path / "table")
        return
    found, expected = (inferred(data).columns[0] for data in (tmp_path / "table", frame))
    assert (found.kind, found.spec.date_format) == (expected.kind, expected.spec.date_format)
    np.testing.assert_array_equal(found.cell_keys(), expected.cell_keys())
    if hasattr(pl, "Extension") and name != "numbers as levels":
        found = inferred(pl.read_parquet(tmp_path / "table")).columns[0]
        np.testing.assert_array_equal(found.cell_keys(), expected.cell_keys())
