"""int8 graphs, which a CPU runs faster. They are kept only if they give the float graphs' scores."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from faintsight.core.arrays import Array
from faintsight_export.graphs import portable
from faintsight_export.rewriting import double_by_copying

_OPERATORS = ["Conv", "Add", "Relu", "Resize"]
_LARGEST = 64
"""Of a weight with 7 bits, since an x86 processor without VNNI overflows on 8."""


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
    exact = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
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
                reduce_range=True,
            )
            model = onnx.load(target)
    finally:
        logging.disable(level)
    _round_evenly(model, exact)
    double_by_copying(model)
    del model.graph.value_info[:]
    return portable(model)


def _round_evenly(model: onnx.ModelProto, exact: Mapping[str, Array]) -> None:
    """Rounds the convolutions' weights again, so that their errors cancel. After SQuant (Guo et al., 2022).

    A layer's inputs are alike from pixel to pixel, and positive. So what counts is the sum of a kernel's errors, and
    then that of a whole filter's.
    """
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, weights in exact.items():
        if weights.ndim == 4 and (tensor := stored.get(f"{name}_quantized")):
            scales = onnx.numpy_helper.to_array(stored[f"{name}_scale"])
            kernels = weights.reshape(*weights.shape[:2], -1) / scales[:, None, None]
            sums = kernels.sum(2)
            rounded = _rounded(kernels, _rounded(sums, sums.sum(1).round())).clip(-_LARGEST, _LARGEST)
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded.reshape(weights.shape).astype(np.int8), tensor.name))


def _rounded(values: Array, totals: Array) -> Array:
    """Whole numbers that have these totals along the last axis, by the largest remainders."""
    floors = np.floor(values)
    ranks = (floors - values).argsort().argsort()
    rounded: Array = floors + (ranks < (totals - floors.sum(-1))[..., None])
    return rounded
