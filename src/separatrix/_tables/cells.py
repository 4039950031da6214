"""What the text of one cell means: whether it is missing, and when two cells say the same.

A model file does not store these words and rules, so a change to any of them changes the format.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from separatrix._core.types import Ints
from separatrix._tables.table import Table

# These mean "missing" in any column.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "?", "<na>", "nat", "\\n", "#n/a", "#na", "#null!"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
# These do too among numbers and dates, but may well be the name of a category or class.
OFTEN_MISSING = frozenset(
    {"none", "nil", "missing", "unknown", "-", "--", "\u2013", "—", ".", ".."}
)

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n"), 0.0),
}

INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,14})?([.,][0-9]+)?(e[+-]?[0-9]{1,2})?")


def normalise_text(text: str) -> str:
    """Normalise white space and Unicode (NFKC), and remove invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(INVISIBLE))
    return " ".join(text.split())


def normal_form(text: str) -> str:
    """Return a text's key: a normal form that ignores case, spacing and a number's spelling.

    "+1" and "1.0" are "1", but "007" is a code and stays as it is.
    """
    key = normalise_text(text).casefold()
    if key[-1:].isdigit() and key[0] != "e" and _PLAIN_NUMBER.fullmatch(key):
        try:
            return repr(float(key.replace(",", ".")) + 0.0).removesuffix(".0")
        except ValueError:
            pass
    return key


def as_text(column: pl.Series) -> pl.Series:
    """Return any column as stripped text, with null for a blank or NaN."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        column = pl.Series(column.name, cells, dtype=pl.String)
    return replace_with_null(column.cast(pl.String).str.strip_chars(), [""])


def replace_with_null(text: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """Replace these spellings by null."""
    found = text.is_in(list(spellings)).arg_true()
    return text.clone().scatter(found, None) if len(found) else text


def text_of(
    table: Table, name: str, among_numbers: bool, na_is_code: bool | None = None
) -> pl.Series:
    """Return a column as text, with null for the usual spellings of "missing" and the user's own.

    Only in training is `na_is_code` None: the other cells then decide whether "NA" is a category.
    """
    text, na = as_text(table.frame[name]), table.options.na
    user_keys = {normal_form(spelling) for spelling in na}
    longest = max([7, *(len(spelling) + 8 for spelling in na)])
    candidates = text.filter(text.str.len_chars() <= longest)
    if not user_keys:
        candidates = candidates.filter(~candidates.str.contains("[1-9]"))
    found = candidates.unique().to_list()
    missing = user_keys | MISSING | (OFTEN_MISSING if among_numbers else frozenset())
    spellings = [cell for cell in found if normal_form(cell) in missing]
    may_be_code = "NA" in spellings and "na" not in user_keys and not among_numbers
    if may_be_code and (_are_codes(text) if na_is_code is None else na_is_code):
        spellings.remove("NA")
    return replace_with_null(text, spellings)


def _are_codes(text: pl.Series) -> bool:
    """Tell whether the column holds two-letter codes, among which "NA" is not a missing value."""
    codes = text.drop_nulls().unique()
    return len(codes) > 2 and bool(codes.str.contains("^[A-Z]{2}$").all())


def is_typed_number(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)


def factorize(text: pl.Series) -> tuple[Ints, list[str]]:
    """Return each cell's index in the sorted, distinct keys (−1 for null), and those keys."""
    spellings = text.drop_nulls().unique().to_list()
    keys, codes = np.unique(
        np.array([normal_form(s) for s in spellings], object), return_inverse=True
    )
    return codes_of(text, spellings, codes), keys.tolist()


def codes_of(text: pl.Series, spellings: list[str], codes: Ints) -> Ints:
    """Give each cell the code of its spelling, and −1 where it is null."""
    index = text.cast(pl.Enum(spellings)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return np.asarray(np.append(codes, -1).astype(np.int32)[index])


def is_missing(cell: str) -> bool:
    return normal_form(cell) in MISSING


def looks_like_a_value(cell: str) -> bool:
    """Tell a number, amount or date from a name, roughly: enough to find a header."""
    return re.fullmatch(r"[^\w]{0,3}\d[\d\s.,'/:+-]*([eET][\d:.+Z-]+)?[^\w]{0,2}", cell) is not None
