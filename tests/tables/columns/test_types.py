"""What the cells of a column are taken to mean."""

from datetime import date, datetime

import pytest

from separatrix import DataError, read_table


@pytest.fixture
def read(write):
    def read(*cells, sep=";", **options):
        text = f"x{sep}y\n" + "".join(f'"{cell}"{sep}a\n' for cell in cells)
        return read_table(write(text), header=True, **options)["x"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1.234.567", "1.000"], [1234567, 1000]),
        (["1\u00a0234,5", "0,125"], [1234.5, 0.125]),
        (["1'234.5", "1,23,456"], [1234.5, 123456]),
        (["$1,200.50", "-$3", "($4.25)", "7"], [1200.5, -3, -4.25, 7]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["50%", "12.5 %"], [0.5, 0.125]),
        (["\u22125", "5-", "1E3", "1,5e-1"], [-5, -5, 1000, 0.15]),
        (["36 months", "60 months"], [36, 60]),
        (["9:30", "12:05 AM", "1:00\u202fpm", "36:15:01.5"], [34200, 300, 46800, 130501.5]),
        (["1", "", "NA", "n/a", "?", "-", "#DIV/0!", "NaN", "None"], [1, *[None] * 8]),
    ],
)
def test_numbers(read, cells, values):
    assert read(*cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "012", "100"],
        ["1", "2", "3+", "3+", "1"],
        ["5 kg", "300 g", "2 kg", "40 g"],
        ["$5", "€5", "$6", "€7"],
        ["None", "Some", "-"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["EU", "NA", "AS"],
        ["59:30", "58:10", "1:02:03"],
    ],
)
def test_what_only_resembles_numbers_or_missing_values_stays_text(read, cells):
    assert read(*cells) == cells


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_a_mark_that_could_mean_two_things_is_not_guessed(read, cell):
    with pytest.raises(DataError, match=r"line 2, column 'x'.*--decimal"):
        read(cell, "5")
    assert read(cell, "5", decimal=cell[1]) == [1.234, 5]
    assert read(cell, "5", decimal="," if cell[1] == "." else ".") == [1234, 5]


def test_another_column_or_the_separator_settles_the_mark(read, write):
    assert read_table(write("x;z\n1.234;0,5\n5;1\n"))["x"].to_list() == [1234, 5]
    assert read_table(write("x;z\n1.234;0.5\n5;1\n"))["x"].to_list() == [1.234, 5]
    assert read("1.234", "5", sep=",") == [1.234, 5]
    with pytest.raises(DataError, match="--decimal"):  # The two disagree.
        read_table(write('x,z\n1.234,"1,2"\n5,a\n'))


@pytest.mark.parametrize("typo", ["about 3", "inf", "1e999", "2,5", "12.5¹"])
def test_a_typo_among_numbers_is_named(read, typo):
    cells = ["1.5", "2.25", typo, "4.5", "5"]
    with pytest.raises(DataError, match=rf"line 4, column 'x': '{typo}'.*--na"):
        read(*cells)
    assert read(*cells, na=[typo]) == [1.5, 2.25, None, 4.5, 5]
    assert read(*cells, numeric=["x"]) == [1.5, 2.25, None, 4.5, 5]
    assert read(*cells, categorical=["x"]) == cells


@pytest.mark.parametrize("name", ["net price", "Net_Price", "1", 1])
def test_numeric_takes_a_column_as_other_options_do(write, name):
    path = write("net price,y\n1,a\nfree,b\n3,a\n")
    assert read_table(path, numeric=[name, "y"]).rows() == [(1, None), (None, None), (3, None)]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01"],
        ["2024/1/31", "2024/2/1"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/24", "2/1/24"],
        ["31.01.2024", "1.2.2024"],
        ["31 Jan 2024", "1-Feb-24"],
        ["January 31, 2024", "Feb 1st, 2024"],
    ],
)
def test_dates(read, cells):
    assert read(*cells) == [date(2024, 1, 31), date(2024, 2, 1)]


def test_times(read):
    found = read("2024-01-31T18:30:15Z", "2024-02-01 12:05 AM")
    assert found == [datetime(2024, 1, 31, 18, 30, 15), datetime(2024, 2, 1, 0, 5)]


def test_the_order_of_a_date_is_not_guessed(read):
    with pytest.raises(DataError, match="--dates"):
        read("01/02/2024", "03/04/2024")
    assert read("01/02/2024", "03/04/2024", dates="mdy")[0] == date(2024, 1, 2)


def test_a_year_of_four_digits_is_as_written(read):
    assert read("0001-01-01", "0068-01-01") == [date(1, 1, 1), date(68, 1, 1)]


def test_dates_in_the_other_order_are_named(read):
    with pytest.raises(DataError, match="line 2, column 'x': '01/31/2024' is not a date"):
        read("01/31/2024", "02/20/2024", "03/04/2024", dates="dmy")
    with pytest.raises(DataError, match="line 5, column 'x': '01/31/2024' is not a date"):
        read("31/01/2024", "20/02/2024", "21/02/2024", "01/31/2024", "02/20/2024")


@pytest.mark.parametrize("cell", ["2023-02-29", "2023-02-28 10:75", "44985"])
def test_an_impossible_date_is_named(read, cell):
    with pytest.raises(DataError, match=f"line 3, column 'x': '{cell}' is not a date"):
        read("2023-02-28", cell, "2023-03-01", "2023-03-02")
