"""From tensors to an ONNX model. No other module needs the `onnx` package."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from separatrix._formats.onnx.tensors import Port, Tensor, check_size, joined, op
from separatrix._version import __version__

# Opset 20 is the first with regular expressions.
_OPSETS = {"": 20, "ai.onnx.ml": 3}
_DOMAINS = {"LabelEncoder": "ai.onnx.ml"}
# A graph in which a row takes more numbers than this works on a block of rows at a time.
_WIDEST_UNBLOCKED = 512
_BLOCK_NUMBERS = 2**20


def write(
    title: str, inputs: Sequence[Port], outputs: Sequence[Port], metadata: Mapping[str, str]
) -> onnx.ModelProto:
    """Return the model that computes these outputs."""
    inputs = _named_apart(inputs, outputs)
    writer = _Writer([*inputs, *outputs])
    width = max(tensor.width for tensor in _ancestry(port.tensor for port in outputs))
    if width > _WIDEST_UNBLOCKED:
        results = _in_blocks(writer, inputs, outputs, max(_BLOCK_NUMBERS // width, 1))
    else:
        writer.names.update({port.tensor: port.name for port in inputs})
        results = [port.tensor for port in outputs]
    nodes = writer.nodes(results, [port.name for port in outputs])
    ends = ([_info(p.name, p.dtype, ["rows", *p.shape]) for p in ps] for ps in (inputs, outputs))
    opsets = [helper.make_opsetid(d, version) for d, version in _OPSETS.items() if d in writer.used]
    model = helper.make_model(
        helper.make_graph(nodes, title, next(ends), next(ends), writer.constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="separatrix",
        producer_version=__version__,
    )
    helper.set_model_props(model, dict(metadata))
    return model


def _named_apart(inputs: Sequence[Port], outputs: Sequence[Port]) -> list[Port]:
    """Add underscores to an input that has the name of an output, or of an earlier input."""
    taken, wanted = {port.name for port in outputs}, {port.name for port in inputs}
    apart = []
    for port in inputs:
        name = port.name
        while name in taken or (name != port.name and name in wanted):
            name += "_"
        taken.add(name)
        apart.append(port._replace(name=name))
    return apart


def _in_blocks(
    writer: "_Writer", inputs: Sequence[Port], outputs: Sequence[Port], most: int
) -> list[Tensor]:
    """Return the outputs, scanned over equal blocks of rows. The last row fills the last block."""
    whole, rows = [Tensor("Input") for _ in inputs], Tensor("Input")
    writer.names.update({tensor: port.name for tensor, port in zip(whole, inputs, strict=True)})
    writer.names[rows] = writer.new_name("rows")
    block = [writer.new_name("block") for _ in inputs]
    nodes = writer.nodes([tensor.take(rows, axis=0) for tensor in whole], block)
    writer.names.update({port.tensor: name for port, name in zip(inputs, block, strict=True)})
    answers = [_info(writer.new_name(p.name), p.dtype, [None, *p.shape]) for p in outputs]
    nodes += writer.nodes([port.tensor for port in outputs], [info.name for info in answers])
    body = helper.make_graph(nodes, "block", [_info(writer.names[rows], np.int64, [None])], answers)

    # The longest input counts, so that a short one is an error and not a lost row.
    n = op("Max", *(op("Shape", tensor, end=1) for tensor in whole))
    blocks = op("Max", (n + (most - 1)) / most, [1])
    size = (n + blocks - 1) / blocks
    places = op("Min", op("Range", 0, (blocks * size).take(0), 1), n - 1)
    places = op("Reshape", places, joined([blocks, size]), allowzero=1)
    scan = op("Scan", places, body=body, num_scan_inputs=1)
    results = []
    for place, port in enumerate(outputs):
        shape = joined([blocks * size, *([d] for d in port.shape)])
        flat = op("Reshape", op("Result", scan, place=place), shape, allowzero=1)
        results.append(op("Slice", flat, [0], n, [0]))
    return results


class _Writer:
    """Names each tensor, and writes its operator once."""

    def __init__(self, ports: Sequence[Port]) -> None:
        self.names: dict[Tensor, str] = {}
        self.constants: list[onnx.TensorProto] = []
        self.used = {""}  # domains
        self._taken = {port.name for port in ports}
        self._results: dict[Tensor, list[str]] = {}
        self._bytes = 0

    def new_name(self, stem: str) -> str:
        name = f"{stem}.{len(self._taken)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def nodes(
        self, results: Sequence[Tensor], names: Sequence[str], in_loop: bool = False
    ) -> list[onnx.NodeProto]:
        """Return the operators, not yet written, that give the results under these names."""
        nodes = []
        for tensor in _ancestry(results):
            if tensor in self.names or tensor.in_loop != in_loop:
                continue
            if tensor.operator == "Constant":
                self._add_constant(tensor)
            elif tensor.operator == "Result":
                self.names[tensor] = self._results[tensor.inputs[0]][tensor.attributes["place"]]
            else:
                nodes.append(self._node(tensor))
        pairs = zip(results, names, strict=True)
        return nodes + [helper.make_node("Identity", [self.names[t]], [name]) for t, name in pairs]

    def _add_constant(self, tensor: Tensor) -> None:
        value = tensor.attributes["value"]
        self._bytes += value.nbytes
        check_size(self._bytes)
        self.names[tensor] = self.new_name("constant")
        self.constants.append(numpy_helper.from_array(value, self.names[tensor]))

    def _node(self, tensor: Tensor) -> onnx.NodeProto:
        operator, attributes = tensor.operator, dict(tensor.attributes)
        if operator == "Loop":
            attributes["body"] = self._loop_body(*tensor.inputs[2:])
            inputs = [self.names[tensor.inputs[0]], "", self.names[tensor.inputs[1]]]
        else:
            inputs = [self.names[source] for source in tensor.inputs]
        if operator == "Cast":
            attributes["to"] = helper.np_dtype_to_tensor_dtype(attributes["to"])
        count = len(attributes["body"].output) if operator == "Scan" else 1 + (operator == "TopK")
        self._results[tensor] = outputs = [self.new_name(operator) for _ in range(count)]
        self.names[tensor], domain = outputs[0], _DOMAINS.get(operator)
        self.used.add(domain or "")
        return helper.make_node(operator, inputs, outputs, tensor.name, None, domain, **attributes)

    def _loop_body(self, j: Tensor, state: Tensor, result: Tensor) -> onnx.GraphProto:
        going = Tensor("Input", in_loop=True)
        self.names.update({tensor: self.new_name("step") for tensor in (j, going, state)})
        still_going, after = self.new_name("step"), self.new_name("step")
        inputs = [
            _info(self.names[j], np.int64, []),
            _info(self.names[going], bool, []),
            _info(self.names[state], np.float64),
        ]
        nodes = self.nodes([going, result], [still_going, after], in_loop=True)
        outputs = [_info(still_going, bool, []), _info(after, np.float64)]
        return helper.make_graph(nodes, "step", inputs, outputs)


def _ancestry(results: Iterable[Tensor]) -> list[Tensor]:
    """Return these tensors and all that they are made from, each after its inputs."""
    found, waiting = set(), list(results)
    while waiting:
        if (tensor := waiting.pop()) not in found:
            found.add(tensor)
            waiting += tensor.inputs
    return sorted(found, key=lambda tensor: tensor.serial)


def _info(name: str, dtype: Any, shape: Any = None) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
