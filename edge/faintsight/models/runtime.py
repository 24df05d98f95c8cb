"""The one ONNX loader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from faintsight.core.arrays import Array
from faintsight.models.bundle import Bundle
from faintsight.models.providers import installed_providers, start_session
from faintsight.settings import Settings


class Network(Protocol):
    """Maps inputs to outputs, all with any number of items along their first axis."""

    def __call__(self, *inputs: Array) -> list[Array]: ...


NetworkLoader = Callable[[str], Network]
"""Gives a detector its networks by file name. Training passes its torch modules in this way."""


def int8_name(file: str) -> str:
    """A bundle may hold a graph a second time under this name, quantised."""
    return file.removesuffix(".onnx") + ".int8.onnx"


def wants_int8(settings: Settings) -> bool:
    """A GPU runs the float graphs faster."""
    return settings.runtime.int8 and (settings.runtime.provider == "cpu" or installed_providers() == ["cpu"])


class OnnxNetwork:
    """A graph with static shapes. Inputs are cut into batches of the graph's size, the last one padded."""

    def __init__(self, bundle: Bundle, file: str, settings: Settings) -> None:
        if int8_name(file) in bundle.files and wants_int8(settings):
            file = int8_name(file)
        started = start_session(f"{bundle.name}/{file}", bundle.file(file), settings)
        self._session, self._feed, outputs, self.provider = started
        self._batch = len(next(iter(self._feed.values())))
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._empty = [output[:0] for output in outputs]

    def __call__(self, *inputs: Array) -> list[Array]:
        count = len(inputs[0])
        batches = [self._run(inputs, start) for start in range(0, count, self._batch)] or [self._empty]
        if len(batches) == 1:
            return [output[:count] for output in batches[0]]
        return [np.concatenate(parts)[:count] for parts in zip(*batches, strict=True)]

    def _run(self, inputs: tuple[Array, ...], start: int) -> list[Array]:
        feed = {}
        for (name, padded), given in zip(self._feed.items(), inputs, strict=True):
            part = feed[name] = given[start : start + self._batch]
            if len(part) < self._batch or part.dtype != padded.dtype:
                padded[: len(part)] = part
                feed[name] = padded
        outputs: list[Array] = self._session.run(self._outputs, feed)
        return outputs


class Networks:
    """The `NetworkLoader` of a bundle's own graphs."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self._bundle, self._settings = bundle, settings
        self._loaded: dict[str, OnnxNetwork] = {}

    def __call__(self, file: str) -> Network:
        if file not in self._loaded:
            self._loaded[file] = OnnxNetwork(self._bundle, file, self._settings)
        return self._loaded[file]

    @property
    def provider(self) -> str:
        """What the graphs really run on: `tensorrt`, `cuda` or `cpu`, joined by `+` where they differ."""
        return "+".join(sorted({network.provider for network in self._loaded.values()})) or "cpu"
