"""int8 graphs, which a CPU runs faster. They are kept only if they give the float graphs' scores."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from faintsight.core.arrays import Array
from faintsight_export.graphs import portable
from faintsight_export.rewriting import double_by_copying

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
    """`feeds` are typical inputs. Nodes whose names begin with one of `left_in_float` stay as they are."""
    model = onnx.load_from_string(graph)
    kept = [node.name for node in model.graph.node if node.name.startswith(tuple(left_in_float))]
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
    double_by_copying(model)
    del model.graph.value_info[:]
    return portable(model)
