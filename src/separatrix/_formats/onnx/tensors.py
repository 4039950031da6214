"""NumPy-like arithmetic that adds nodes to an onnx-ir graph, so graphs are written as formulas.

Every operation adds to the innermost open `new_graph`. A tensor's first axis is the rows, unless
a comment says otherwise. onnx-ir is optional, so it is imported only once a graph is being built.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.errors import ModelFileError
from separatrix._core.types import Array

if TYPE_CHECKING:
    from onnx_ir import Graph, Value

# A protocol buffer holds 2 GB, and the nodes need some of that.
_MAX_BYTES = 2**31 - 2**26
# Every value starts with this name, and `NameFixPass` numbers them.
_VALUE_NAME = "value"
_INT64, _DOUBLE = 7, 11  # the codes of `onnx.TensorProto.DataType`

current_graph: ContextVar["Graph"] = ContextVar("current_graph")


@dataclass(frozen=True, eq=False)
class Tensor:
    value: "Value"
    array: Array | None = None  # the contents, if this is a constant
    is_complete: bool = False  # whether it is known to have no missing value

    __array_ufunc__ = None  # Makes `array - tensor` call `__rsub__`.

    def __add__(self, other: Any) -> "Tensor":
        return op("Sum" if _rounds_to(0, other) else "Add", self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return op("Sum", self, -other) if _rounds_to(0, other) else op("Sub", self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return op("Sub", other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return self * (other * 2.0) / 2.0 if _rounds_to(1, other) else op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self / (other * 2.0) * 2.0 if _rounds_to(1, other) else op("Div", self, other)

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
        return op("Cast", self, to=_DOUBLE)

    def ints(self) -> "Tensor":
        return op("Cast", self, to=_INT64)

    def take(self, indices: Any, axis: int = -1) -> "Tensor":
        return op("Gather", self, indices, axis=axis)

    def new_axis(self, axis: int = -1) -> "Tensor":
        return op("Unsqueeze", self, [axis])

    def sum(self, axis: int = -1) -> "Tensor":
        return self.reduce("Sum", axis)

    def reduce(self, how: str, axis: int = -1) -> "Tensor":
        return op(f"Reduce{how}", self, [axis], keepdims=0)

    def argmax(self) -> "Tensor":
        """Return the index of each row's largest value; of equal ones, the first."""
        return op("ArgMax", self, axis=1, keepdims=0)

    def top_k(self, k: Any) -> tuple["Tensor", "Tensor"]:
        """Return each row's k largest values, in descending order, and their indices."""
        values, indices = multi_op("TopK", 2, self, k)
        return values, indices

    def with_row_width(self, width: int) -> "Tensor":
        """Declare how many numbers a row takes here. A wide graph runs on blocks of rows."""
        result = op("Identity", self)
        result.value.meta["width"] = width
        return result

    def assume_no_nan(self) -> "Tensor":
        """Declare that no value is missing, which lets some models make a smaller graph."""
        return replace(self, is_complete=True)


class Port(NamedTuple):
    """An input or output of the graph. Its `shape` leaves out the rows."""

    name: str
    tensor: Tensor
    dtype: Any
    shape: tuple[int | str, ...] = ()


class ClassifierOutputs(NamedTuple):
    """A classifier's outputs for each row."""

    winner: Tensor  # the index of the predicted class
    scores: Tensor  # `decision_function`, two-dimensional even for two classes
    columns: int  # the number of columns of `scores`
    probabilities: Tensor | None = None
    margins: Tensor | None = None  # what calibration uses, if not the scores


@contextmanager
def new_graph(name: str) -> Iterator["Graph"]:
    """Yield an empty graph, which receives the nodes that are made inside the block."""
    import onnx_ir as ir

    token = current_graph.set(ir.Graph([], [], nodes=[], name=name))
    try:
        yield current_graph.get()
    finally:
        current_graph.reset(token)


def placeholder() -> Tensor:
    """Return a tensor that no node computes, to become an input of a graph."""
    import onnx_ir as ir

    return Tensor(ir.Value(name=_VALUE_NAME))


def typed(tensor: Tensor, dtype: Any, shape: Sequence[int | str | None] | None = None) -> "Value":
    """Return the tensor's value with a declared type, which a graph's inputs and outputs need."""
    import onnx_ir as ir

    tensor.value.dtype = ir.DataType.from_numpy(np.dtype(dtype))
    tensor.value.shape = None if shape is None else ir.Shape(shape)
    return tensor.value


def graph_input(name: str, dtype: Any, *shape: int | str) -> Port:
    """Return an input of the model. The members of an ensemble share those of one name."""
    known = current_graph.get().meta.setdefault("inputs", {})
    port: Port = known.setdefault((name, dtype), Port(name, placeholder(), dtype, shape))
    return port


def float_output(name: str, values: Tensor, columns: int) -> Port:
    """Return an output that, as in scikit-learn, is a vector if it has one column."""
    if columns == 1:
        return Port(name, values.take(0), np.float64)
    return Port(name, values, np.float64, (int(columns),))


def op(operator: str, *inputs: Any, **attributes: Any) -> Tensor:
    """Apply an ONNX operator. An input that is not a tensor becomes a constant."""
    return multi_op(operator, 1, *inputs, **attributes)[0]


def multi_op(
    operator: str,
    n_outputs: int,
    *inputs: Any,
    domain: str = "",
    name: str | None = None,
    **attributes: Any,
) -> list[Tensor]:
    """Apply an ONNX operator that has several outputs. None omits an optional input."""
    import onnx_ir as ir

    values = [None if x is None else constant(x).value for x in inputs]
    results = [placeholder() for _ in range(n_outputs)]
    outputs = [result.value for result in results]
    node = ir.node(operator, values, attributes, domain=domain, outputs=outputs, name=name)
    current_graph.get().append(node)
    return results


def constant(value: Any) -> Tensor:
    """Return a constant tensor, with numbers as float64 or int64. A tensor is returned as it is."""
    import onnx_ir as ir

    if isinstance(value, Tensor):
        return value
    if sparse.issparse(value):
        check_size(8 * value.shape[0] * value.shape[1])
        value = value.toarray()
    array = np.asarray(value)
    dtype = {"f": np.float64, "i": np.int64, "u": np.int64}.get(array.dtype.kind, array.dtype)
    array = array.astype(dtype, copy=False)
    contents: ir.TensorProtocol
    if array.dtype.kind in "OU":
        texts = [text.encode() for text in array.flat]
        contents = ir.StringTensor(texts, shape=ir.Shape(array.shape))
    else:
        contents = ir.Tensor(array)
    return replace(op("Constant", value=contents), array=array)


def check_size(size: int) -> None:
    if size > _MAX_BYTES:
        raise ModelFileError(
            f"The model takes {size / 2**30:.1f} GB as ONNX, and the format holds 2 GB. Export a"
            " smaller model, such as a linear one."
        )


def where(condition: Any, chosen: Any, otherwise: Any) -> Tensor:
    return op("Where", condition, chosen, otherwise)


def concat(parts: Sequence[Any]) -> Tensor:
    """Concatenate tensors along the last axis."""
    return op("Concat", *parts, axis=-1)


def filled(like: Tensor, width: int, value: Any = 0.0) -> Tensor:
    """Return `width` columns of a value, with as many rows as `like` has."""
    return op("Expand", value, concat([op("Shape", like, end=1), [width]]))


def label_encode(keys: Any, items: Tensor, default: int) -> Tensor:
    """Return the index of each item among the keys, which are all strings or all integers."""
    kind, convert = ("strings", str) if isinstance(keys[0], str) else ("int64s", int)
    table = {f"keys_{kind}": list(map(convert, keys)), "values_int64s": list(range(len(keys)))}
    return op("LabelEncoder", items, domain="ai.onnx.ml", default_int64=default, **table)


def loop(steps: Tensor, start: Tensor, step: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Return the state after `state = step(j, state)` for each j below `steps`.

    `step` should use no other tensor: onnx-ir keeps such a tensor even if it removes the loop.
    """
    j, condition, state = placeholder(), placeholder(), placeholder()
    with new_graph("step") as body:
        body.inputs.extend([typed(j, int, []), typed(condition, bool, []), typed(state, float)])
        body.outputs.append(typed(op("Identity", condition), bool, []))
        body.outputs.append(typed(step(j, state), float))
    return op("Loop", steps, None, start, body=body)


def fail_if(X: Tensor, bad: Tensor, message: str) -> Tensor:
    """Return X, in a graph that fails with this message if any element of `bad` is true.

    ONNX has no assertion. But an index out of range is an error, which quotes its node's name.
    """
    n_bad = op("ReduceSum", bad.ints(), keepdims=0)
    return X + op("Gather", [0.0], n_bad, name=message)


def _rounds_to(identity: int, operand: Any) -> bool:
    """Tell whether a scalar constant equals `identity` in float32, but not in float64.

    ONNX Runtime removes `x + 0` and `x * 1`, and compares in float32. The operators above write
    such a step in another way, so that it is kept.
    """
    if isinstance(operand, Tensor):
        operand = operand.array
    if not isinstance(operand, float | np.ndarray) or np.size(operand) != 1:
        return False
    value = np.asarray(operand).item()
    return bool(value != identity and abs(value) < 2 and np.float32(value) == identity)
