"""Random tables in random dialects read back as they were, and random bytes only fail cleanly."""

import contextlib
import csv
import gzip
import io
import random
from datetime import date, timedelta

import pytest

from separatrix import DataError, read_table

WORDS = [
    "red",
    "Zoë",
    "a, b",
    "c; d",
    'say "hi"',
    "two\nlines",
    "x|y",
    "New York",
    "50-50",
    "#1 fan",
]
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]


def random_column(rng, rows, mark):
    """Return values, and how to write one."""
    kind = rng.choice(["whole", "decimal", "word", "date"])
    if kind == "word":
        return [rng.choice(WORDS) for _ in range(rows)], str
    if kind == "date":
        days = [date(2000, 1, 1) + timedelta(rng.randrange(9000)) for _ in range(rows - 1)]
        form = rng.choice(DATE_FORMS)
        return [date(2020, 3, 25), *days], lambda day: day.strftime(form)
    if kind == "whole":
        return [rng.randrange(-(10**6), 10**6) for _ in range(rows)], str
    thousands = rng.choice(["", " ", "'", "," if mark == "." else "."])
    money = rng.choice(["{}", "${}", "{} €"])
    marks = str.maketrans({",": thousands, ".": mark})
    values = [round(rng.uniform(-1e5, 1e5), 2) for _ in range(rows)]
    return values, lambda value: money.format(f"{value:,.2f}".translate(marks))


def random_file(rng):
    rows, mark = rng.randint(8, 40), rng.choice(".,")
    columns = [random_column(rng, rows, mark) for _ in range(rng.randint(2, 5))]
    columns.append((list(range(rows)), str))
    table = list(zip(*(values for values, _ in columns), strict=True))
    table[1:] = [(*(None if rng.random() < 0.1 else v for v in r[:-1]), r[-1]) for r in table[1:]]
    missing, pad = rng.choice(["", "NA", "?", "null", "#N/A"]), rng.choice(["{}", " {} "])
    text, end = io.StringIO(newline=""), rng.choice(["\n", "\r\n", "\r"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting)
    writer.writerows([["Monthly report"], []] * rng.randint(0, 1))
    writer.writerows([[f"name {k}" for k in range(len(columns))]] * (rng.random() < 0.8))
    for row in table:
        cells = zip(row, columns, strict=True)
        writer.writerow([pad.format(missing if v is None else show(v)) for v, (_, show) in cells])
        writer.writerows([[]] * (rng.random() < 0.05))
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return table, text.getvalue().replace("\r\n", end).encode(encoding)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_table_reads_back(write, seed):
    rng = random.Random(seed)
    table, content = random_file(rng)
    assert read_table(write(rng.choice([bytes, gzip.compress])(content))).rows() == table


STARTS = [
    b"",
    b"",
    b"PK\x03\x04",
    b"PAR1",
    b"\x1f\x8b",
    b"\xff\xfe",
    b'{"a":',
    b"1 1:1\n",
    b"a,b\n",
]
STARTS += [
    b"\xd0\xcf\x11\xe0",
    b"@relation r\n@attribute a ",
    b"@relation r\n@attribute a real\n@data\n",
]
ALPHABETS = [bytes(range(256)), b'01.,;:-+e"\n\n \t#a{}[]%$/?']


@pytest.mark.parametrize("seed", range(10))
def test_random_bytes_give_a_table_or_a_data_error(write, seed):
    rng, refused = random.Random(seed), 40
    for _ in range(40):
        content = rng.choice(STARTS) + bytes(
            rng.choices(rng.choice(ALPHABETS), k=rng.randrange(80))
        )
        with contextlib.suppress(DataError):
            assert read_table(write(content)).height > 0
            refused -= 1
    assert refused > 10
