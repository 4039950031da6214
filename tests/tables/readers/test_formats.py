"""Excel, Parquet, ARFF and JSON Lines give the table that CSV gives."""

import gzip
import io
import json
import sys
from datetime import date, time, timedelta

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from separatrix import DataError, read_table
from separatrix._tables import limits
from separatrix._tables.blocks.partitions import ReadArguments
from separatrix._tables.blocks.stream import open_stream
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions, TrainingHints

NAMES = ["x", "city", "day", "y"]
ROWS = [
    (1.234e-12, "São Paulo", date(2024, 1, 31), "a"),
    (None, "Bern", date(2024, 2, 1), "b"),
    (-3.5, None, date(2023, 12, 25), "a"),
]
ARFF = """% a comment
@RELATION 'a table'
@attribute x\tinteger
@attribute city {'São Paulo', Bern}
@attribute day date "yyyy-MM-dd"
@attribute y {a,b}
@data
1.234e-12,'São Paulo',2024-01-31,a

?,Bern,2024-02-01,b
-3.5,?,2023-12-25,a
"""
RECORDS = [{n: v for n, v in zip(NAMES, row, strict=True) if v is not None} for row in ROWS]
JSON_LINES = "".join(json.dumps(record, default=str) + "\n" for record in RECORDS)


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for k, row in enumerate(rows):
                sheet.write_row(k, 1, row)
    return stream.getvalue()


def parquet():
    stream = io.BytesIO()
    pl.DataFrame(ROWS, NAMES, orient="row").write_parquet(stream)
    return stream.getvalue()


FILES = {
    "excel": workbook(notes=[["About"]], data=[[], ["Survey"], [], NAMES, *ROWS]),
    "parquet": parquet(),
    "arff": ARFF.encode(),
    "json lines": ("// a comment\n" + JSON_LINES).encode(),
    "padded json": JSON_LINES.replace("Bern", "Bern\\u0000").encode(),
    "wrapped json": json.dumps({"page": 1, "data": RECORDS}, default=str).encode(),
    "json list": json.dumps(RECORDS, default=str, indent=1).encode(),
}


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_reads_the_same_values(write, content, pack):
    frame = read_table(write(pack(content)))
    assert (frame.columns, frame.rows()) == (NAMES, ROWS)


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert read_table("-").rows() == ROWS


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_limit_on_columns(write, monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 3)
    with pytest.raises(DataError, match="limit"):
        read_table(write(content))


def test_a_sheet_is_chosen_by_name_or_number(write):
    path = write(workbook(small=[["a", "b"], [1, 2]], large=[["c", "d"], [1, 2], [3, 4]]))
    assert read_table(path).columns == ["c", "d"]
    assert (
        read_table(path, sheet="Small").columns == read_table(path, sheet=1).columns == ["a", "b"]
    )
    with pytest.raises(DataError, match=r"no sheet 'third'\. It has 'small', 'large'"):
        read_table(path, sheet="third")


def test_late_text_in_a_sheet_is_named_and_codes_keep_their_zeros(write):
    rows = [["x", "code"], *([k + 0.5, f"{k % 9:03}"] for k in range(1200))]
    assert read_table(write(workbook(data=rows)))["code"][7] == "007"
    with pytest.raises(DataError, match="row 1202, column 'x': 'broken'"):
        read_table(write(workbook(data=[*rows, ["broken", "001"]])))


def test_a_stray_far_cell_is_refused_before_the_sheet_is_laid_out(write):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        sheet.write(10**6, 16_000, "y")
    with pytest.raises(DataError, match="column WQK and row 1,000,001, which is above the limit"):
        read_table(write(stream.getvalue()))


def test_a_far_cell_that_is_only_formatted_does_no_harm(write):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write_blank(2**20 - 1, 1023, None, book.add_format({"bold": True}))
    assert read_table(write(stream.getvalue())).rows() == [(1,), (2,)]


def test_times_are_the_same_in_any_format(write):
    times, spans = [time(0, 0), time(9, 30, 5)], [timedelta(hours=2), timedelta(hours=36.25)]
    sheet = workbook(data=[["at", "took"], *zip(times, spans, strict=True)])
    for data in (
        write(sheet, "a.xlsx"),
        write("at,took\n0:00,2:00:00\n9:30:05,36:15:00\n", "a.csv"),
    ):
        assert read_table(data).rows() == [(0, 7200), (34205, 130500)]


@pytest.mark.parametrize(
    "content",
    [
        workbook(data=[["number", "text"], [1.234, "1.234"], [2.5, "2,5"]]),
        '{"number": 1.234, "text": "1.234"}\n{"number": 2.5, "text": "2,5"}\n',
    ],
    ids=["excel", "json"],
)
def test_a_decimal_comma_is_only_for_text(write, content):
    assert read_table(write(content), decimal=",").rows() == [(1.234, 1234), (2.5, 2.5)]


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_own_missing_values_apply_to_typed_cells(write, content):
    frame = read_table(write(content), na=[-3.5, "2023-12-25", "a"])
    assert frame.row(2) == (None, None, None, None)


def test_a_nominal_attribute_can_be_numeric(write):
    path = write("@relation r\n@attribute doors {2,4}\n@data\n4\n2\n")
    assert read_table(path, numeric="doors")["doors"].to_list() == [4, 2]


@pytest.mark.parametrize(
    ("content", "option", "flag"),
    [
        ("a,b\n1,2\n", {"sheet": 1}, "sheet"),
        ("1 1:2\n", {"header": True}, "header"),
        (FILES["excel"], {"sep": ";"}, "sep"),
        (FILES["parquet"], {"encoding": "cp1252"}, "encoding"),
        (FILES["arff"], {"sep": ","}, "sep"),
        (FILES["json list"], {"header": False}, "no-header"),
    ],
    ids=range(6),
)
def test_an_option_that_cannot_apply_is_never_ignored_silently(write, content, option, flag):
    path, message = str(write(content)), f"to which --{flag} does not apply"
    with pytest.raises(ValueError, match=message):
        read_table(path, **option)
    reading = ReadArguments(ReadOptions(**option))
    with pytest.raises(ValueError, match=message), open_stream(path, reading) as stream:
        stream.first()
    later = open_table(path, reading.options, earlier=TrainingHints(widths=(4, 3)))
    assert any(message in note for note in later.notes)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "values"])
def test_json_that_is_not_by_rows_is_refused(write, orient):
    content = pd.DataFrame({"x": [1, 2], "y": ["a", "b"]}).to_json(orient=orient)
    with pytest.raises(DataError, match=r"an object for each row|a row must be an object"):
        read_table(write(content))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ('{"data": [{"x": 1, "y": 2}]}', ["x", "y"]),
        ('{"home": {"x": 1}, "work": {"x": 2}}', ["home.x", "work.x"]),
        ('{"items": [{"x": 1}, {"x": 2}]}', ["items.1.x", "items.2.x"]),
    ],
)
def test_one_row_of_json_is_known_by_the_columns_expected(write, content, names):
    frame = open_table(write(content), ReadOptions(), names).frame
    assert (frame.columns, frame.rows()) == (names, [("1", "2")])


def test_nested_json_becomes_columns(write):
    frame = read_table(write('{"a": {"b": 1}, "c": [2, 3], "d": true}\n'))
    assert frame.rows(named=True) == [{"a.b": 1, "c.1": 2, "c.2": 3, "d": "true"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF.replace("?,Bern", "?,Oslo"), "line 10: a value is not among"),
        (ARFF.replace("-3.5,?,", "-3.5,"), "line 11: the row does not have one value"),
        (ARFF.replace("2024-02-01", "'\\ud800'"), "half a character"),
        (JSON_LINES[:-9], "line 3: this is not JSON"),
        (JSON_LINES + "7\n", "line 4: a row must be an object"),
        (FILES["excel"][:-200], "cannot be read as a workbook"),
        (FILES["parquet"][:-20], "damaged Parquet"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(write, content, message):
    with pytest.raises(DataError, match=message):
        read_table(write(content))
