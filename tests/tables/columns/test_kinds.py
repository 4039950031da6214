"""What holds for every kind of column, and what it takes to add one."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from separatrix import load, save, train
from separatrix._core.preprocessing import Preprocessing
from separatrix._formats.model_file import schema
from separatrix._tables.columns import kinds
from separatrix._tables.columns.base import ColumnSpec, Encoder
from separatrix._tables.columns.floats import FloatColumn
from separatrix._tables.columns.raw import RawColumn
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions

CELLS = {
    "number": ["1,5", None, "2,25", "1,5", "7"],
    "date": ["31/01/2024", None, "01/02/2024", "31/01/2024", "05/06/2025"],
    "category": ["Oslo", None, "Lima", "OSLO", "Pune"],
    "text": ["Came late", None, "Came, and fine", "came  LATE", "Late, but fine"],
    "sparse": [[{"index": k, "value": 1.0 + k}] for k in (3, 9, 4, 3, 1)],
}


def raw(cells, forced=None):
    return RawColumn(open_table(pl.DataFrame({"x": cells}), ReadOptions()), "x", forced)


def inferred(kind):
    """So few cells are text only if the user says so."""
    return kinds.infer_column(raw(CELLS[kind], "text" if kind == "text" else None))


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_selecting_parsed_rows_equals_parsing_selected_rows(kind):
    cells, rows = CELLS[kind], np.array([4, 2, 1])
    whole = inferred(kind)
    assert whole.kind == kind
    taken, parsed = whole.take(rows), kinds.parse_column(raw([cells[k] for k in rows]), whole.spec)
    encoder = whole.fit_encoder(Preprocessing())
    X, expected = (sparse.csr_array(encoder.transform(c)).toarray() for c in (taken, parsed))
    np.testing.assert_array_equal(X, expected)
    assert X.shape == (3, len(encoder.feature_names("x")))
    np.testing.assert_array_equal(taken.cell_keys(), parsed.cell_keys())


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_only_equal_cells_have_equal_keys(kind):
    keys = inferred(kind).cell_keys()
    assert keys[0] == keys[3]
    assert len(set(keys)) == 4


class StarsColumn(FloatColumn):
    """Ratings such as ***."""

    kind = "stars"

    @classmethod
    def infer(cls, raw):
        is_rating = raw.text.str.contains(r"^\*+$").all()
        return cls.parse(raw, ColumnSpec(raw.name, cls.kind)) if is_rating else None

    @classmethod
    def parse(cls, raw, spec):
        return cls(spec, raw.text.str.len_chars().cast(pl.Float64).to_numpy())

    def fit_encoder(self, preprocessing):
        return StarsEncoder(float(self.values.mean()))


@dataclass(frozen=True)
class StarsEncoder(Encoder):
    mean: float

    kind = StarsColumn.kind

    def feature_names(self, name):
        return [name]

    def transform(self, column):
        return column.values[:, None] - self.mean

    @classmethod
    def to_onnx(cls, columns, na):
        raise NotImplementedError

    def describe(self, spec):
        return "Ratings", ""


def test_a_new_kind_trains_saves_and_loads(monkeypatch, tmp_path):
    monkeypatch.setattr(kinds, "_CLASSES", [StarsColumn, *kinds._CLASSES])
    monkeypatch.setitem(kinds.KINDS, "stars", StarsColumn)
    monkeypatch.setitem(schema.CLASSES, "StarsEncoder", StarsEncoder)
    monkeypatch.setitem(schema._LAYOUTS, StarsEncoder, ("StarsEncoder", ["mean"]))

    stars = np.arange(60) % 4 + 1
    table = {"rating": ["*" * k for k in stars], "y": np.where(stars > 2, "good", "bad")}
    model = train(table, target="y", model="logistic", tune=False)
    assert model.report_["columns"] == {"rating": "stars"}
    save(model, tmp_path / "model.sepx")
    # As a category, five stars would be unseen.
    predicted = load(tmp_path / "model.sepx").predict({"rating": ["*", "*****"]})
    assert predicted.tolist() == ["bad", "good"]


def test_preprocessing_imports_no_heavy_library():
    program = """
import sys
from separatrix._tables.dataset import infer_dataset
from separatrix._tables.preprocessor import Preprocessing, Preprocessor
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions

cells = {"x": [1, 2], "c": ["a", "b"], "d": ["2024-01-31", "2024-02-01"]}
data, _ = infer_dataset(open_table(cells, ReadOptions()), list(cells))
Preprocessor.fit(data, Preprocessing()).transform(data)
print([name for name in ("sklearn", "numba", "onnx") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
