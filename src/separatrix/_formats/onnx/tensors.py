"""Tensors that record the ONNX operators which make them, so that a graph reads as its maths.

A tensor's first axis is the rows, unless a comment says otherwise. Only what an output depends
on is ever written.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.errors import ModelFileError

# Protocol buffers end at 2 GB, and the operators need some of that.
_MOST_BYTES = 2**31 - 2**26
_serials = count()


@dataclass(frozen=True, eq=False)
class Tensor:
    operator: str  # ONNX's; or "Input"; or "Result", for one of an operator's several
    inputs: tuple["Tensor", ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    name: str = ""  # of the operator, which a runtime quotes when it fails
    width: int = 0  # the numbers that a row takes, where that may be many
    is_complete: bool = False  # whether it is known to have no missing cell
    in_loop: bool = False  # whether it changes from one step of a loop to the next
    serial: int = field(default_factory=_serials.__next__)

    __array_ufunc__ = None  # An array on the left then leaves the arithmetic to us.

    def __add__(self, other: Any) -> "Tensor":
        return op("Sum" if _passes_for(0, other) else "Add", self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return op("Sum", self, -other) if _passes_for(0, other) else op("Sub", self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return op("Sub", other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return self * (other * 2.0) / 2.0 if _passes_for(1, other) else op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self / (other * 2.0) * 2.0 if _passes_for(1, other) else op("Div", self, other)

    def __neg__(self) -> "Tensor":
        return op("Neg", self)

    def __lt__(self, other: Any) -> "Tensor":
        return op("Less", self, other)

    def __gt__(self, other: Any) -> "Tensor":
        return op("Greater", self, other)

    def __ge__(self, other: Any) -> "Tensor":
        return op("GreaterOrEqual", self, other)

    def __or__(self, other: "Tensor") -> "Tensor":
        return op("Or", self, other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return op("And", self, other)

    def __invert__(self) -> "Tensor":
        return op("Not", self)

    def equals(self, other: Any) -> "Tensor":
        return op("Equal", self, other)

    def floats(self) -> "Tensor":
        return op("Cast", self, to=np.dtype(np.float64))

    def ints(self) -> "Tensor":
        return op("Cast", self, to=np.dtype(np.int64))

    def take(self, places: Any, axis: int = -1) -> "Tensor":
        return op("Gather", self, places, axis=axis)

    def new_axis(self, axis: int = -1) -> "Tensor":
        return op("Unsqueeze", self, [axis])

    def sum(self, axis: int = -1) -> "Tensor":
        return self.reduce("Sum", axis)

    def reduce(self, how: str, axis: int = -1) -> "Tensor":
        return op(f"Reduce{how}", self, [axis], keepdims=0)

    def argmax(self) -> "Tensor":
        """Return the first of the largest columns."""
        return op("ArgMax", self, axis=1, keepdims=0)

    def largest(self, number: Any) -> tuple["Tensor", "Tensor"]:
        """Return that many of each row's largest values, in order, and their columns."""
        values = op("TopK", self, number)
        return values, op("Result", values, place=1)

    def wide(self, numbers: int) -> "Tensor":
        """Declare the numbers that a row takes here, so that the graph may work in blocks."""
        return replace(op("Identity", self), width=numbers)

    def complete(self) -> "Tensor":
        """Declare that no cell is missing, which lets some models make a smaller graph."""
        return replace(op("Identity", self), is_complete=True)


class Port(NamedTuple):
    """An input or output of the graph. Its `shape` leaves out the rows."""

    name: str
    tensor: Tensor
    dtype: Any
    shape: tuple[int | str, ...] = ()


class Answers(NamedTuple):
    """What a classifier says of each row."""

    winner: Tensor  # a place in the classes
    scores: Tensor  # `decision_function`, with a column even where that has none
    columns: int  # of the scores
    probabilities: Tensor | None = None
    margins: Tensor | None = None  # for calibration, where the scores do not serve


def given(name: str, dtype: Any, *shape: int | str) -> Port:
    return Port(name, Tensor("Input"), dtype, shape)


def numbers_output(name: str, values: Tensor, columns: int) -> Port:
    """Return an output that, as in scikit-learn, is a vector if it has one column."""
    if columns == 1:
        return Port(name, values.take(0), np.float64)
    return Port(name, values, np.float64, (int(columns),))


def op(operator: str, *inputs: Any, **attributes: Any) -> Tensor:
    tensors = tuple(map(constant, inputs))
    return Tensor(operator, tensors, attributes, in_loop=any(t.in_loop for t in tensors))


def constant(value: Any) -> Tensor:
    """Return numbers as a tensor of float64 or int64. A tensor is returned as it is."""
    if isinstance(value, Tensor):
        return value
    if sparse.issparse(value):
        check_size(8 * value.shape[0] * value.shape[1])
        value = value.toarray()
    array = np.asarray(value)
    dtype = {"f": np.float64, "i": np.int64, "u": np.int64}.get(array.dtype.kind, array.dtype)
    return Tensor("Constant", attributes={"value": array.astype(dtype, copy=False)})


def check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise ModelFileError(
            f"The model takes {size / 2**30:.1f} GB as ONNX, and the format holds 2 GB. Export a"
            " smaller model, such as a linear one."
        )


def where(condition: Any, chosen: Any, otherwise: Any) -> Tensor:
    return op("Where", condition, chosen, otherwise)


def joined(parts: Sequence[Any]) -> Tensor:
    """Put tensors side by side."""
    return op("Concat", *parts, axis=-1)


def filled(like: Tensor, width: int, value: Any = 0.0) -> Tensor:
    """Return `width` columns of a value, with as many rows as `like` has."""
    return op("Expand", value, joined([op("Shape", like, end=1), [width]]))


def places_in(keys: Any, items: Tensor, default: int) -> Tensor:
    """Return the place of each item among the keys, which are all text or all whole numbers."""
    listed = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": list(keys)}
    places = list(range(len(keys)))
    return op("LabelEncoder", items, **listed, values_int64s=places, default_int64=default)


def loop(steps: Tensor, start: Tensor, step: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Return the state after `state = step(j, state)` for each j below `steps`."""
    j, state = Tensor("Input", in_loop=True), Tensor("Input", in_loop=True)
    return Tensor("Loop", (steps, start, j, state, step(j, state)))


def refusing(X: Tensor, bad: Tensor, message: str) -> Tensor:
    """Return X, in a graph that fails with this message if any cell is bad.

    ONNX has no assertion, but an index out of range is an error, which names its operator.
    Two operators may not have one name, so each message must differ.
    """
    faults = op("ReduceSum", bad.ints(), keepdims=0)
    return X + replace(constant([0.0]).take(faults), name=message)


def _passes_for(neutral: int, operand: Any) -> bool:
    """ONNX Runtime drops the addition of 0 or a factor of 1, and judges those in float32."""
    if isinstance(operand, Tensor) and operand.operator == "Constant":
        operand = operand.attributes["value"]
    if not isinstance(operand, float | np.ndarray) or np.size(operand) != 1:
        return False
    value = np.asarray(operand).item()
    return bool(value != neutral and abs(value) < 2 and np.float32(value) == neutral)
