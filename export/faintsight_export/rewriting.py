"""Rewrites parts of an int8 graph, with the same results, in the form that ONNX Runtime runs fastest.

The runtime keeps int8 tensors channels last, so it cancels the transpositions that are added here.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
from onnx.helper import make_node

from faintsight.core.arrays import Array
from faintsight_export.graphs import portable


def double_by_copying(model: onnx.ModelProto) -> None:
    """Replaces each upsampling by two, which the runtime does byte by byte, with copies of whole pixels."""
    graph, inferred = model.graph, onnx.shape_inference.infer_shapes(model).graph
    channels = {value.name: value.type.tensor_type.shape.dim[1:2] for value in inferred.value_info}
    for resize in [node for node in graph.node if node.op_type == "Resize"]:
        before = _maker(graph, resize.input[0])
        after = next(node for node in graph.node if resize.output[0] in node.input)
        step = [f"{resize.name}.{number}" for number in range(10)]
        shapes = [0, 0, -1, channels[resize.input[0]][0].dim_value], [-1, 1, 0, 0], [1, -1, 0, 0]
        for name, shape in zip(step[7:], shapes, strict=True):
            _constant(graph, name, np.array(shape, np.int64))
        copying = [
            make_node("Transpose", before.input[:1], [step[0]], perm=[0, 2, 3, 1]),
            make_node("Concat", [step[0]] * 2, [step[1]], axis=3),
            make_node("Reshape", [step[1], step[7]], [step[2]]),
            make_node("Reshape", [step[2], step[8]], [step[3]]),
            make_node("Concat", [step[3]] * 2, [step[4]], axis=1),
            make_node("Reshape", [step[4], step[9]], [step[5]]),
            make_node("Transpose", [step[5]], after.output, perm=[0, 3, 1, 2]),
        ]
        _replace(graph, [before, resize, after], copying)


def with_head_as_product(quantised: bytes, output: str) -> bytes:
    """`output` comes from a 1x1 convolution in float, for which the runtime would reorder the pixels three times."""
    model = onnx.load_from_string(quantised)
    graph, head = model.graph, _maker(model.graph, output)
    widening = _maker(graph, head.input[0])
    stored = [next(tensor for tensor in graph.initializer if tensor.name == name) for name in head.input[1:]]
    weights, biases = map(onnx.numpy_helper.to_array, stored)
    shape = next(value for value in graph.output if value.name == output).type.tensor_type.shape.dim
    step = [f"{head.name}.{number}" for number in range(8)]
    _constant(graph, step[4], weights[:, :, 0, 0])
    _constant(graph, step[5], biases[:, None])
    _constant(graph, step[6], np.array([-1, weights.shape[1]], np.int64))
    _constant(graph, step[7], np.array([side.dim_value for side in shape], np.int64))
    product = [
        make_node("Transpose", widening.input[:1], [step[0]], perm=[0, 2, 3, 1]),
        make_node("Reshape", [step[0], step[6]], [step[1]]),
        make_node("DequantizeLinear", [step[1], *widening.input[1:]], [step[2]]),
        make_node("Gemm", [step[4], step[2], step[5]], [step[3]], transB=1),
        make_node("Reshape", [step[3], step[7]], [output]),
    ]
    _replace(graph, [widening, head], product)
    for tensor in stored:
        graph.initializer.remove(tensor)
    return portable(model)


def _maker(graph: onnx.GraphProto, tensor: str) -> onnx.NodeProto:
    maker: onnx.NodeProto = next(node for node in graph.node if tensor in node.output)
    return maker


def _constant(graph: onnx.GraphProto, name: str, values: Array) -> None:
    graph.initializer.append(onnx.numpy_helper.from_array(values, name))


def _replace(graph: onnx.GraphProto, old: Sequence[onnx.NodeProto], new: Sequence[onnx.NodeProto]) -> None:
    """The new nodes take the place of the last old one."""
    place = list(graph.node).index(old[-1])
    for node in reversed(new):
        graph.node.insert(place, node)
    for node in old:
        graph.node.remove(node)
