"""From the graph being built to an ONNX model, by the passes of onnx-ir."""

from collections.abc import Mapping, Sequence

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

from separatrix._formats.onnx.tensors import (
    Port,
    check_size,
    concat,
    current_graph,
    multi_op,
    new_graph,
    op,
    placeholder,
    typed,
)
from separatrix._version import __version__

# Opset 20 is the first with regular expressions, and IR version 9 the first that has it.
_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 3}, 9
# A graph in which a row takes more numbers than this runs on one block of rows at a time.
_MAX_UNBLOCKED_WIDTH = 512
_NUMBERS_PER_BLOCK = 2**20


def write(
    inputs: Sequence[Port], outputs: Sequence[Port], metadata: Mapping[str, str]
) -> onnx.ModelProto:
    """Return the model that computes these outputs of the current graph."""
    graph, inputs = current_graph.get(), _with_unique_names(inputs, outputs)
    graph.outputs.extend(
        typed(op("Identity", p.tensor), p.dtype, [None, *p.shape]) for p in outputs
    )
    passes.RemoveUnusedNodesPass()(ir.Model(graph, ir_version=_IR_VERSION))
    width = max(node.outputs[0].meta.get("width", 0) for node in graph)
    if width > _MAX_UNBLOCKED_WIDTH:
        graph, inputs = _in_blocks(graph, inputs, outputs, max(_NUMBERS_PER_BLOCK // width, 1))

    graph.inputs.extend(typed(port.tensor, port.dtype) for port in inputs)
    for value, port in zip([*graph.inputs, *graph.outputs], [*inputs, *outputs], strict=True):
        value.name, value.shape = port.name, ir.Shape(["rows", *port.shape])
    graph.opset_imports.update(_OPSETS)
    model = ir.Model(
        graph,
        ir_version=_IR_VERSION,
        producer_name="separatrix",
        producer_version=__version__,
        metadata_props=dict(metadata),
    )
    ir.passes.Sequential(
        passes.NameFixPass(),
        passes.LiftConstantsToInitializersPass(size_limit=0),
        passes.LiftSubgraphInitializersToMainGraphPass(),
        passes.RemoveUnusedOpsetsPass(),
    )(model)
    check_size(sum(v.const_value.nbytes for v in graph.initializers.values() if v.const_value))
    return ir.to_proto(model)


def _with_unique_names(inputs: Sequence[Port], outputs: Sequence[Port]) -> list[Port]:
    """Add underscores to an input that has the name of an output, or of an earlier input."""
    taken, wanted = {port.name for port in outputs}, {port.name for port in inputs}
    renamed = []
    for port in inputs:
        name = port.name
        while name in taken or (name != port.name and name in wanted):
            name += "_"
        taken.add(name)
        renamed.append(port._replace(name=name))
    return renamed


def _in_blocks(
    body: ir.Graph, inputs: Sequence[Port], outputs: Sequence[Port], max_rows: int
) -> tuple[ir.Graph, list[Port]]:
    """Return a graph that scans `body` over equal blocks of rows, and that graph's inputs.

    The last block is padded with copies of the last row.
    """
    whole, rows = [port._replace(tensor=placeholder()) for port in inputs], placeholder()
    for inner, outer in zip(inputs, whole, strict=True):
        inner.tensor.value.replace_all_uses_with(outer.tensor.take(rows, axis=0).value)
    body.inputs.append(typed(rows, int, [None]))
    body.sort()

    with new_graph(str(body.name)) as graph:
        # The longest input counts, so that a short one is an error and not a lost row.
        n = op("Max", *(op("Shape", port.tensor, end=1) for port in whole))
        n_blocks = op("Max", (n + (max_rows - 1)) / max_rows, [1])
        size = (n + n_blocks - 1) / n_blocks
        indices = op("Min", op("Range", 0, (n_blocks * size).take(0), 1), n - 1)
        indices = op("Reshape", indices, concat([n_blocks, size]), allowzero=1)
        results = multi_op("Scan", len(outputs), indices, body=body, num_scan_inputs=1)
        for result, port in zip(results, outputs, strict=True):
            shape = concat([n_blocks * size, *([d] for d in port.shape)])
            padded = op("Reshape", result, shape, allowzero=1)
            graph.outputs.append(typed(op("Slice", padded, [0], n, [0]), port.dtype))
    return graph, whole
