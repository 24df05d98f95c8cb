"""Rewrites parts of a graph for int8, with the same results, in the form that ONNX Runtime runs fastest.

The runtime keeps int8 tensors channels last, so it cancels the transpositions that are added here.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
from onnx.helper import make_node

from faintsight.core.arrays import Array
from faintsight_export.graphs import portable

_NARROW = 16
"""Channels. The runtime's int8 kernels need twice as many to reach their speed."""
_LAST, _FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
"""The transpositions to channels last, and back."""


def with_shortcuts_folded(graph: bytes) -> bytes:
    """Each sum of a convolution and its own input becomes one convolution, as in RepVGG. `graph` is in float."""
    model = onnx.load_from_string(graph)
    convolutions = {node.output[0]: node for node in model.graph.node if node.op_type == "Conv"}
    for total in [node for node in model.graph.node if node.op_type == "Add"]:
        if (conv := convolutions.get(total.input[0])) and conv.input[0] == total.input[1]:
            weights = _values(model.graph, conv.input[1]).copy()
            channels, _, rows, columns = weights.shape
            weights[:, :, rows // 2, columns // 2] += np.eye(channels, dtype=weights.dtype)
            _store(model.graph, conv.input[1], weights)
            conv.output[0] = total.output[0]
            model.graph.node.remove(total)
    return portable(model)


def with_pixels_paired(quantised: bytes) -> bytes:
    """Each narrow 3x3 convolution gives two neighbouring pixels at once. Channels last, those are the same bytes."""
    model = onnx.load_from_string(quantised)
    graph = model.graph
    for conv in [node for node in graph.node if node.op_type == "Conv" and _is_int8(graph, node)]:
        widening = [_maker(graph, name) for name in conv.input[1:]]
        weights, attributes = _values(graph, widening[0].input[0]), {each.name: each for each in conv.attribute}
        if (
            weights.shape != (_NARROW, _NARROW, 3, 3)
            or [*attributes["strides"].ints, *attributes["pads"].ints] != [1] * 6
        ):
            continue
        for name in {name for node in widening for name in node.input}:
            _store(graph, name, np.concatenate([_values(graph, name)] * 2))
        left, right = (np.pad(weights, [(0, 0)] * 3 + [beside]) for beside in ((0, 1), (1, 0)))
        _store(graph, widening[0].input[0], np.concatenate([left, right]))
        attributes["kernel_shape"].ints[1], attributes["strides"].ints[1] = 4, 2
        narrowing, step = _user(graph, conv.output[0]), [f"{conv.name}.{number}" for number in range(4)]
        _store(graph, step[3], np.array([0, 0, -1, _NARROW], np.int64))
        unpairing = [
            make_node("QuantizeLinear", narrowing.input, [step[0]]),
            make_node("Transpose", [step[0]], [step[1]], perm=_LAST),
            make_node("Reshape", [step[1], step[3]], [step[2]]),
            make_node("Transpose", [step[2]], narrowing.output, perm=_FIRST),
        ]
        _replace(graph, [narrowing], unpairing)
    return portable(model)


def with_channels_last_in_float(quantised: bytes) -> bytes:
    """Where a float layer feeds int8 ones, the runtime would reorder its pixels twice. This way, once will do."""
    model = onnx.load_from_string(quantised)
    graph, shapes = model.graph, _shapes(model)
    rectified = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    for narrowing in [node for node in graph.node if node.op_type == "QuantizeLinear" and node.input[0] in rectified]:
        count, channels, *sides = shapes[narrowing.input[0]]
        step = [f"{narrowing.name}.{number}" for number in range(5)]
        _store(graph, step[4], np.array([count, *sides, channels], np.int64))
        # Flattening keeps the runtime from cancelling the two transpositions against each other.
        reordering = [
            make_node("Transpose", narrowing.input[:1], [step[0]], perm=_LAST),
            make_node("Flatten", [step[0]], [step[1]]),
            make_node("QuantizeLinear", [step[1], *narrowing.input[1:]], [step[2]]),
            make_node("Reshape", [step[2], step[4]], [step[3]]),
            make_node("Transpose", [step[3]], narrowing.output, perm=_FIRST),
        ]
        _replace(graph, [narrowing], reordering)
    return portable(model)


def double_by_copying(model: onnx.ModelProto) -> None:
    """Replaces each upsampling by two, which the runtime does byte by byte, with copies of whole pixels."""
    graph, known = model.graph, _shapes(model)
    for resize in [node for node in graph.node if node.op_type == "Resize"]:
        before = _maker(graph, resize.input[0])
        after = _user(graph, resize.output[0])
        step = [f"{resize.name}.{number}" for number in range(10)]
        shapes = [0, 0, -1, known[resize.input[0]][1]], [-1, 1, 0, 0], [1, -1, 0, 0]
        for name, shape in zip(step[7:], shapes, strict=True):
            _store(graph, name, np.array(shape, np.int64))
        copying = [
            make_node("Transpose", before.input[:1], [step[0]], perm=_LAST),
            make_node("Concat", [step[0]] * 2, [step[1]], axis=3),
            make_node("Reshape", [step[1], step[7]], [step[2]]),
            make_node("Reshape", [step[2], step[8]], [step[3]]),
            make_node("Concat", [step[3]] * 2, [step[4]], axis=1),
            make_node("Reshape", [step[4], step[9]], [step[5]]),
            make_node("Transpose", [step[5]], after.output, perm=_FIRST),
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
    _store(graph, step[4], weights[:, :, 0, 0])
    _store(graph, step[5], biases[:, None])
    _store(graph, step[6], np.array([-1, weights.shape[1]], np.int64))
    _store(graph, step[7], np.array([side.dim_value for side in shape], np.int64))
    product = [
        make_node("Transpose", widening.input[:1], [step[0]], perm=_LAST),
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


def _user(graph: onnx.GraphProto, tensor: str) -> onnx.NodeProto:
    user: onnx.NodeProto = next(node for node in graph.node if tensor in node.input)
    return user


def _is_int8(graph: onnx.GraphProto, conv: onnx.NodeProto) -> bool:
    return any(node.op_type == "DequantizeLinear" and conv.input[1] in node.output for node in graph.node)


def _shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    return {value.name: [side.dim_value for side in value.type.tensor_type.shape.dim] for value in inferred}


def _values(graph: onnx.GraphProto, name: str) -> Array:
    return onnx.numpy_helper.to_array(next(tensor for tensor in graph.initializer if tensor.name == name))


def _store(graph: onnx.GraphProto, name: str, values: Array) -> None:
    """Adds a constant, or replaces it."""
    stored = next((tensor for tensor in graph.initializer if tensor.name == name), None) or graph.initializer.add()
    stored.CopyFrom(onnx.numpy_helper.from_array(values, name))


def _replace(graph: onnx.GraphProto, old: Sequence[onnx.NodeProto], new: Sequence[onnx.NodeProto]) -> None:
    """The new nodes take the place of the last old one."""
    place = list(graph.node).index(old[-1])
    for node in reversed(new):
        graph.node.insert(place, node)
    for node in old:
        graph.node.remove(node)
