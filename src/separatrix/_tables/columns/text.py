"""Columns of free text. They become TF-IDF weights of n-grams, or a few scores learned on those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from separatrix._core.errors import ModelFileError
from separatrix._core.preprocessing import Preprocessing
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._formats.model_file.schema import Shaped, Sizes, Text, require, stored
from separatrix._runtime.cached import cached_property
from separatrix._tables.cells import factorize
from separatrix._tables.columns.base import (
    MIN_ROWS_FOR_ID,
    CoefficientFootnote,
    ColumnSpec,
    Encoder,
    Subgraph,
    empty_or_constant,
)
from separatrix._tables.columns.category_encoders import MAX_LEVELS
from separatrix._tables.columns.cross_fitting import LinearScores, Supervision, TargetScores
from separatrix._tables.columns.levels import LevelColumn
from separatrix._tables.columns.ngrams import NGrams, character_ngrams, word_ngrams
from separatrix._tables.columns.number import NumberColumn, NumberEncoder
from separatrix._tables.columns.raw import RawColumn
from separatrix._tables.table import Table, listing, quoted

# These scripts put no spaces between words, so each of their characters counts as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
WORD = rf"{_UNSPACED}|[\S--{_UNSPACED}]+"
_SAMPLE = 1000
_MAX_TERMS = 50_000  # of words, and of characters
_MAX_COEFFICIENTS = 5_000_000  # terms times classes
# The length of a row's vector of words, and of characters. At 1, text would want a penalty many
# times weaker than the other columns do.
_NORM = 2.0
_RIDGE_PENALTY = 4.0
_RIDGE_STEPS = 15


@dataclass(frozen=True)
class Corpus:
    """A table's distinct texts, whose n-grams are found once for every selection of its rows."""

    levels: list[str]

    @cached_property
    def texts(self) -> pl.Series:
        """The last is blank, for the index −1 of a missing cell."""
        return pl.Series([*self.levels, ""], dtype=pl.String)

    @cached_property
    def ngrams(self) -> tuple[NGrams, NGrams]:
        return word_ngrams(self.texts), character_ngrams(self.texts)


@dataclass(frozen=True)
class TextColumn(LevelColumn):
    corpus: Corpus

    kind = "text"

    @classmethod
    def infer(cls, raw: RawColumn) -> Self | None:
        may_be_text = raw.may_be_text and not (raw.forced or raw.is_categorical)
        if raw.forced == cls.kind or (may_be_text and _is_free_text(raw.counts)):
            return cls.parse(raw, ColumnSpec(raw.name, cls.kind))
        return None

    @classmethod
    def parse(cls, raw: RawColumn, spec: ColumnSpec) -> Self:
        codes, levels = factorize(raw.text_keeping_na_words(levels=()))
        return cls(spec, codes, levels, Corpus(levels))

    def sort_keys(self) -> None:
        return None

    def reason_to_drop(self, table: Table, requested: bool) -> str | None:
        return empty_or_constant(self.values[self.values >= 0], len(self.values), requested)

    def statistics(self) -> int:
        """In blocks, a text's encoder is fitted on the sample."""
        return 0

    def compacted(self) -> Self:
        """Return the column without the texts of other rows, whose n-grams would be found too."""
        used = np.unique(self.values[self.values >= 0])
        levels = [self.levels[k] for k in used.tolist()]
        codes = np.where(self.values < 0, -1, np.searchsorted(used, self.values))
        return replace(self, values=codes, levels=levels, corpus=Corpus(levels))

    def log_lengths(self) -> NumberColumn:
        lengths = self.corpus.texts.str.len_chars().to_numpy().astype(np.float64)
        return NumberColumn(self.spec, np.log1p(lengths[self.values]))

    def fit_encoder(self, preprocessing: Preprocessing) -> "TextEncoder":
        return TextEncoder.fit(self, preprocessing, _MAX_TERMS)

    def fit_supervised(self, preprocessing: Preprocessing, rows: Supervision) -> Encoder:
        if preprocessing.encoding == "sparse":
            classes = 1 if rows.y.dtype.kind == "f" else int(rows.y.max()) + 1
            most = min(_MAX_TERMS, _MAX_COEFFICIENTS // classes)
            return TextEncoder.fit(self, preprocessing, most)
        ngrams = self.fit_encoder(preprocessing)
        scores = TargetScores.fit(ridge, ngrams.tf_idf(self), rows, preprocessing)
        return TextScoreEncoder(ngrams, scores)


def _is_free_text(counts: dict[str, int]) -> bool:
    """Tell phrases and sentences from categories, ids, and the names of people and places."""
    present = sum(counts.values())
    if present < MIN_ROWS_FOR_ID:
        return False
    mostly_unique = list(counts.values()).count(1) > present / 2
    if not mostly_unique and len(counts) <= max(MAX_LEVELS, present / 5):
        return False
    if all(cell.isascii() and len(cell.split()) < 3 for cell in counts):
        return False
    texts = pl.Series(list(counts)).sort().gather_every(-(-len(counts) // _SAMPLE))
    tokens = texts.str.extract_all(WORD).to_frame("word")
    word = pl.col("word")
    words = tokens.with_row_index("text").filter(word.list.len() > 0).explode("word")
    words = words.filter(word.str.contains(r"\p{L}"))
    length = len(words) / len(texts)
    if length < (2.5 if mostly_unique else 5):
        return False
    capitalised = words["word"].str.contains(r"^\W*\p{Lu}(\W|\p{Ll}|$)").sum() / len(words)
    # A word tells nothing if only one text has it, or if all do, as in "order 17 of the shop".
    holders = words.with_columns(word.str.to_lowercase()).unique()["word"].unique_counts()
    shared = holders.filter((holders > 1) & (holders < len(texts))).sum() / len(texts)
    return bool(shared >= 0.5 and not (length < 4.5 and capitalised > 0.9))


@stored("TextEncoder")
@dataclass(frozen=True)
class TextEncoder(Encoder):
    """The log of a text's length, and then a sparse feature for each n-gram."""

    length: NumberEncoder
    words: list[Text]
    characters: list[Text]
    idf: Annotated[Floats, Shaped("d", ge=1)]  # of the words, and then the characters

    kind = TextColumn.kind

    def check(self, sizes: Sizes) -> None:
        require(len(set(self.words)) == len(self.words), "words")
        require(len(set(self.characters)) == len(self.characters), "characters")
        require(sizes["d"] == len(self.words) + len(self.characters), "the shape of idf")
        require(not self.length.flag, "length")

    @classmethod
    def fit(cls, column: TextColumn, preprocessing: Preprocessing, most: int) -> Self:
        """Keep the `most` commonest n-grams of each sort, of those that two rows or more have."""
        terms, frequencies = [], []
        for ngrams in column.corpus.ngrams:
            holders = np.bincount(ngrams.counts(column.values).indices, minlength=len(ngrams.terms))
            shared = np.flatnonzero(holders > 1)
            kept: Ints = np.sort(shared[np.argsort(-holders[shared], kind="stable")[:most]])
            terms.append(ngrams.terms.gather(kept).to_list())
            frequencies.append(holders[kept])
        idf = 1 + np.log((1 + len(column.values)) / (1 + np.concatenate(frequencies)))
        return cls(column.log_lengths().fit_encoder(preprocessing), terms[0], terms[1], idf)

    def feature_names(self, name: str) -> list[str]:
        words = [f"{name}: word {term!r}" for term in self.words]
        return [f"{name}: log length", *words, *(f"{name}: {term!r}" for term in self.characters)]

    def tf_idf(self, column: TextColumn) -> Matrix:
        """Return (1 + log count) × idf, normalised for words and for characters apart."""
        blocks, idfs = [], np.split(self.idf, [len(self.words)])
        sorts = zip(column.corpus.ngrams, (self.words, self.characters), idfs, strict=True)
        for ngrams, terms, idf in sorts:
            X = ngrams.counts_of(terms, column.values)
            X.data = (1 + np.log(X.data)) * idf[X.indices]
            X.data *= _NORM / np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
            blocks.append(X)
        return sparse.hstack(blocks, "csr")

    def transform(self, column: TextColumn) -> Matrix:
        length = sparse.csr_array(self.length.transform(column.log_lengths()))
        return sparse.hstack([length, self.tf_idf(column)], "csr")

    @classmethod
    def to_onnx(cls, columns: Sequence[tuple[ColumnSpec, Any]], na: set[str]) -> Iterator[Subgraph]:
        names = [spec.name for spec, _ in columns]
        flags = " ".join(f"--drop {quoted(name)}" for name in names)
        raise ModelFileError(
            f"ONNX cannot find the n-grams of free text, and the model reads it from"
            f" {listing(names)}. Train again with {flags}."
        )

    def describe(self, spec: ColumnSpec) -> tuple[str, str]:
        return "Free text", "Read as words, pairs of words and runs of characters."

    def centre_and_scale(self) -> tuple[list[float], list[float]]:
        return self.length.centre_and_scale()

    def gives_sparse(self) -> bool:
        return True


@stored("TextScoreEncoder")
@dataclass(frozen=True)
class TextScoreEncoder(Encoder):
    """The log of a text's length, and the predictions of a ridge regression on its n-grams."""

    ngrams: TextEncoder
    scores: LinearScores

    kind = TextColumn.kind

    def check(self, sizes: Sizes) -> None:
        require(len(self.scores.coef) == len(self.ngrams.idf), "the shape of coef")

    def feature_names(self, name: str) -> list[str]:
        return [
            f"{name}: log length",
            *(f"{name}: score {k + 1}" for k in range(self.scores.width)),
        ]

    def transform(self, column: TextColumn) -> Floats:
        return self._with_length(column, self.scores.of_new_rows(self.ngrams.tf_idf(column)))

    def transform_training(self, column: TextColumn, rows: Supervision) -> Floats:
        X = self.ngrams.tf_idf(column)
        return self._with_length(column, self.scores.of_training_rows(ridge, X, rows))

    def _with_length(self, column: TextColumn, scores: Floats) -> Floats:
        return np.hstack([self.ngrams.length.transform(column.log_lengths()), scores])

    @classmethod
    def to_onnx(cls, columns: Sequence[tuple[ColumnSpec, Any]], na: set[str]) -> Iterator[Subgraph]:
        return TextEncoder.to_onnx(columns, na)

    def describe(self, spec: ColumnSpec) -> tuple[str, str]:
        return "Free text", "Scored by how its words and runs of characters go with the target."

    def centre_and_scale(self) -> tuple[list[float], list[float]]:
        return self.ngrams.centre_and_scale()

    def term_notes(self, spec: ColumnSpec) -> Iterator[CoefficientFootnote]:
        yield CoefficientFootnote(
            5, "A score is a cross-fitted prediction from the text of", spec.name
        )


def ridge(X: Matrix, Y: Floats, weights: Floats) -> Floats:
    """Take a few steps of conjugate gradients on the normal equations of ridge regression.

    A feature needs no exact optimum. Nothing here calls BLAS, so threads cannot change the result.
    """

    def dots(A: Floats, B: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", A, B))

    residual = X.T @ (weights[:, None] * Y)
    coef, direction, size = np.zeros_like(residual), residual, dots(residual, residual)
    negligible = 1e-20 * size
    for _ in range(_RIDGE_STEPS):
        image = X.T @ (weights[:, None] * (X @ direction)) + _RIDGE_PENALTY * direction
        active = size > negligible
        step = np.divide(size, dots(direction, image), out=np.zeros_like(size), where=active)
        coef += step * direction
        residual = residual - step * image
        before, size = size, dots(residual, residual)
        ratio = np.divide(size, before, out=np.zeros_like(size), where=active)
        direction = residual + ratio * direction
    return np.asarray(coef)
