"""The one ONNX loader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from faintsight.arrays import Array
from faintsight.bundle import DAMAGED, Bundle
from faintsight.errors import blame
from faintsight.settings import Settings


class Network(Protocol):
    """Maps inputs to outputs, all with any number of items along their first axis."""

    def __call__(self, *inputs: Array) -> list[Array]: ...


NetworkLoader = Callable[[str], Network]
"""Gives a detector its networks by file name. Training passes its torch modules in this way."""


class OnnxNetwork:
    """A graph with static shapes. Inputs are cut into batches of the graph's size, the last one padded."""

    def __init__(self, bundle: Bundle, file: str, settings: Settings) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = settings.threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        # Idle threads would otherwise busy-wait between frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # ONNX Runtime's errors share no base class but Exception.
        with blame(f"{bundle.name}/{file}", DAMAGED, Exception):
            self._session = onnxruntime.InferenceSession(bundle.file(file), options, ["CPUExecutionProvider"])
        self._feed = {given.name: np.zeros(given.shape, np.float32) for given in self._session.get_inputs()}
        self._batch = len(next(iter(self._feed.values())))
        self._empty = [output[:0] for output in self._session.run(None, self._feed)]

    def __call__(self, *inputs: Array) -> list[Array]:
        count = len(inputs[0])
        batches = [self._empty]
        for start in range(0, count, self._batch):
            for buffer, given in zip(self._feed.values(), inputs, strict=True):
                buffer[: count - start] = given[start : start + self._batch]
            batches.append(self._session.run(None, self._feed))
        return [np.concatenate(parts)[:count] for parts in zip(*batches, strict=True)]


class Networks:
    """The `NetworkLoader` of a bundle's own graphs."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self._bundle, self._settings = bundle, settings

    def __call__(self, file: str) -> Network:
        return OnnxNetwork(self._bundle, file, self._settings)
