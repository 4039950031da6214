import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from separatrix import DataError, read_table
from separatrix._tables.columns.kinds import infer_column
from separatrix._tables.columns.raw import RawColumn
from separatrix._tables.readers.reading import open_table
from separatrix._tables.table import ReadOptions


def matrix_of(frame):
    pairs = infer_column(RawColumn(open_table(frame, ReadOptions()), "features"))
    X = np.zeros((frame.height, pairs.indices.max() + 1))
    X[:, pairs.indices] = pairs.values.toarray()
    return X


@pytest.mark.parametrize(
    "content",
    [
        "1 1:0.5 3:2\n-1\n1 2:-1e1\n",
        "+1 1:.5 3:2 \r\n-1 \r\n\r\n1\t2:-10",
        "# a comment\n1 qid:4 3:2 1:0.5 # another\n-1\n1 2:-10 3:0\n",
    ],
)
def test_forms_of_one_file(write, content):
    frame = read_table(write(content))
    assert frame["label"].to_list() == [1, -1, 1]
    assert matrix_of(frame).tolist() == [[0, 0.5, 0, 2], [0, 0, 0, 0], [0, 0, -10, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:x", "'2:x' is not"),
        ("1 2:", "'2:' is not"),
        ("1 1:1 2", "'2' is not"),
        ("1 -2:1", "'-2:1' is not"),
        ("1 2:nan", "'2:nan' is not"),
        ("1 2:1 2:3", "'2:3' repeats"),
        ("1 99999999999999999999:1", "above the limit"),
        ("1,2 1:1", "several labels"),
    ],
)
def test_a_broken_line_is_named(write, line, message):
    with pytest.raises(DataError, match=f"line 3: .*{message}"):
        read_table(write(f"1 1:1\n0 2:1\n{line}\n"))


def test_times_in_a_csv_file_are_not_pairs(write):
    assert read_table(write("at,y\n12:30,1\n13:45,0\n")).columns == ["at", "y"]


@pytest.mark.parametrize("name", ["svmguide1", "w8a"])
def test_agrees_with_scikit_learn(data_dir, name):
    X, y = load_svmlight_file(data_dir / name, zero_based=True)
    frame = read_table(data_dir / name)
    np.testing.assert_array_equal(matrix_of(frame), X.toarray())
    np.testing.assert_array_equal(frame["label"], y)
