"""Counts of the word and character n-grams of texts.

A model file stores the n-grams but not how they are found, so a change here changes the format.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from separatrix._core.types import Ints, Matrix

_WORD = r"\w{1,40}"
# Character n-grams are taken within these runs, each with a space at either end.
_TOKEN = r"\S{1,40}"
_LENGTHS = (2, 3, 4, 5)


class _Counts(NamedTuple):
    matrix: Matrix  # by item and term
    terms: pl.Series  # sorted


@dataclass(frozen=True)
class NGrams:
    """Each text's count of each term is `tokens @ by_token`.

    That product is many times the size of the texts, so it is formed only for the rows in use.
    """

    tokens: Matrix
    by_token: Matrix
    terms: pl.Series

    def counts(self, texts: Ints) -> Matrix:
        return self.tokens[texts] @ self.by_token

    def counts_of(self, terms: list[str], texts: Ints) -> Matrix:
        """Return a column for each of these `terms`, whether or not the texts have it."""
        wanted = pl.DataFrame({"term": terms}, {"term": pl.String}).with_row_index("column")
        found = self.terms.to_frame("term").with_row_index("row").join(wanted, "term")
        chosen = _matrix(found["row"], found["column"], (len(self.terms), len(terms)))
        counts = self.tokens[texts] @ (self.by_token @ chosen)
        counts.sort_indices()
        return counts


def word_ngrams(texts: pl.Series) -> NGrams:
    """Count words, and pairs of adjacent words."""
    words = _exploded(texts.str.extract_all(_WORD))
    item, term = pl.col("item"), pl.col("term")
    pairs = words.select(
        item, term=pl.when(item == item.shift(-1)).then(term + " " + term.shift(-1))
    )
    matrix, terms = _counted(pl.concat([words, pairs.drop_nulls()]), len(texts))
    return NGrams(matrix, sparse.eye_array(len(terms), format="csr"), terms)


def character_ngrams(texts: pl.Series) -> NGrams:
    """Count runs of two to five characters. Each distinct token is cut up only once."""
    matrix, tokens = _counted(_exploded(texts.str.extract_all(_TOKEN)), len(texts))
    term, start = pl.col("term"), pl.col("start")
    padded = (" " + tokens).to_frame("term").with_row_index("item").with_columns(term + " ")
    starts = padded.with_columns(start=pl.int_ranges(0, term.str.len_chars())).explode("start")
    parts = [
        starts.filter(start + n <= term.str.len_chars()).select("item", term.str.slice(start, n))
        for n in _LENGTHS
    ]
    return NGrams(matrix, *_counted(pl.concat(parts), len(tokens)))


def _exploded(lists: pl.Series) -> pl.DataFrame:
    items = lists.to_frame("term").with_row_index("item")
    return items.filter(pl.col("term").list.len() > 0).explode("term")


def _counted(pairs: pl.DataFrame, items: int) -> _Counts:
    terms = pairs["term"].unique().sort()
    found = pairs.join(terms.to_frame().with_row_index("column"), "term")
    return _Counts(_matrix(found["item"], found["column"], (items, len(terms))), terms)


def _matrix(rows: pl.Series, columns: pl.Series, shape: tuple[int, int]) -> Matrix:
    """Return how often each pair of a row and a column occurs."""
    indices = rows.to_numpy().astype(np.int32), columns.to_numpy().astype(np.int32)
    return sparse.csr_array((np.ones(len(rows)), indices), shape)
