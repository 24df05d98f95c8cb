"""int8 graphs, which a CPU runs faster. They are kept only if they give the float graphs' scores."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from faintsight.core.arrays import Array
from faintsight_export.graphs import portable

_OPERATORS = ["Conv", "Add", "Relu", "Resize"]


class _Feeds(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[Mapping[str, Array]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Mapping[str, Array] | None:
        return next(self._feeds, None)


def batches(size: int, inputs: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    """The whole batches that the inputs make."""
    for start in range(0, min(map(len, inputs.values())) - size + 1, size):
        yield {name: values[start : start + size] for name, values in inputs.items()}


def quantised(graph: bytes, feeds: Iterable[Mapping[str, Array]], left_in_float: Collection[str]) -> bytes:
    """`feeds` are typical inputs. Nodes whose names hold one of `left_in_float` stay as they are."""
    model = onnx.load_from_string(graph)
    kept = [node.name for node in model.graph.node if any(part in node.name for part in left_in_float)]
    # It gives its advice through the root logger.
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
            source.write_bytes(graph)
            quantize_static(
                source,
                target,
                _Feeds(feeds),
                QuantFormat.QDQ,
                op_types_to_quantize=_OPERATORS,
                nodes_to_exclude=kept,
                activation_type=QuantType.QUInt8,
                weight_type=QuantType.QInt8,
                per_channel=True,
                # Weights of 7 bits, since an x86 processor without VNNI overflows on 8.
                reduce_range=True,
            )
            model = onnx.load(target)
    finally:
        logging.disable(level)
    _double_by_copying(model)
    del model.graph.value_info[:]
    return portable(model)


def _double_by_copying(model: onnx.ModelProto) -> None:
    """Replaces each upsampling by two, which ONNX Runtime does byte by byte in int8, with copies of whole pixels.

    The runtime keeps int8 tensors channels last, so it cancels the two transpositions.
    """
    graph, inferred = model.graph, onnx.shape_inference.infer_shapes(model).graph
    channels = {value.name: value.type.tensor_type.shape.dim[1:2] for value in inferred.value_info}
    for resize in [node for node in graph.node if node.op_type == "Resize"]:
        before = next(node for node in graph.node if resize.input[0] in node.output)
        after = next(node for node in graph.node if resize.output[0] in node.input)
        step = [f"{resize.name}.{number}" for number in range(10)]
        shapes = [0, 0, -1, channels[resize.input[0]][0].dim_value], [-1, 1, 0, 0], [1, -1, 0, 0]
        for name, shape in zip(step[7:], shapes, strict=True):
            graph.initializer.append(onnx.numpy_helper.from_array(np.array(shape, np.int64), name))
        copying = [
            make_node("Transpose", before.input[:1], [step[0]], perm=[0, 2, 3, 1]),
            make_node("Concat", [step[0]] * 2, [step[1]], axis=3),
            make_node("Reshape", [step[1], step[7]], [step[2]]),
            make_node("Reshape", [step[2], step[8]], [step[3]]),
            make_node("Concat", [step[3]] * 2, [step[4]], axis=1),
            make_node("Reshape", [step[4], step[9]], [step[5]]),
            make_node("Transpose", [step[5]], after.output, perm=[0, 3, 1, 2]),
        ]
        place = list(graph.node).index(after)
        for node in reversed(copying):
            graph.node.insert(place, node)
        for node in before, resize, after:
            graph.node.remove(node)
