"""A function with a state of its own in another process. Its arguments' arrays go through shared memory."""

from __future__ import annotations

import mmap
import os
import pickle
import sys
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

from faintsight.core.copies import Answer, Child, end
from faintsight.core.errors import InputError, log, memory_for

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_ALIGNMENT = 64
_MAPPED = 32
"""More slots than are ever in use at once."""


class _Slot(NamedTuple):
    """A part of the shared file."""

    start: int
    size: int


class Remote(Generic[_Item, _Result]):
    """`make` must pickle. It raises OSError if the process cannot be started, and on any system but Linux."""

    def __init__(self, make: Callable[[], Callable[[_Item], _Result]]) -> None:
        if sys.platform != "linux":
            raise OSError("there is no file in memory to share")
        self._file = os.memfd_create("faintsight")
        weakref.finalize(self, os.close, self._file)
        self.child = Child(partial(_Server, make, self._file), [self._file])
        weakref.finalize(self, end, [self.child])
        if self.child.started.exception():
            raise OSError("the process did not start")
        self._mapped, self._size = _mapper(self._file), 0
        self._slots: deque[tuple[_Slot, Future[Answer]]] = deque()
        """Each with the last call that used it, oldest first."""

    def start(self, item: _Item) -> Future[Answer]:
        """The item's arrays are copied at once, so the caller may overwrite them."""
        buffers: list[pickle.PickleBuffer] = []
        message, spans, size = pickle.dumps(item, 5, buffer_callback=buffers.append), [], 0
        for buffer in buffers:
            spans.append(slice(size, size + buffer.raw().nbytes))
            size = _rounded_up(spans[-1].stop, _ALIGNMENT)
        slot = self._free_slot(size)
        for buffer, span in zip(buffers, spans, strict=True):
            self._mapped(slot)[span] = buffer.raw()
        self._slots.append((slot, started := self.child.ask((message, slot, spans))))
        return started

    def finish(self, started: Future[Answer]) -> _Result:
        if started.exception():
            raise InputError("the detector's process", "was ended from outside, or failed", "run with --threads 1")
        result: _Result
        result, messages, _ = started.result()
        for level, message in messages:
            log.log(level, "%s", message)
        if isinstance(error := started.result().result, InputError):
            raise error
        return result

    def _free_slot(self, size: int) -> _Slot:
        while self._slots and self._slots[0][1].done():
            if (slot := self._slots.popleft()[0]).size >= size:
                return slot
        # What is never written takes no memory, so there is room for frames that come with a mask or grow a little.
        slot = _Slot(self._size, _rounded_up(2 * size + 1, mmap.ALLOCATIONGRANULARITY))
        self._size += slot.size
        os.ftruncate(self._file, self._size)
        return slot


class _Server:
    def __init__(self, make: Callable[[], Callable[[Any], Any]], file: int) -> None:
        self._function, self._mapped = make(), _mapper(file)

    def __call__(self, question: tuple[bytes, _Slot, list[slice]]) -> Any:
        message, slot, spans = question
        try:
            with memory_for("the detector's process"):
                return self._function(pickle.loads(message, buffers=[self._mapped(slot)[span] for span in spans]))
        except InputError as error:
            return error


def _mapper(file: int) -> Callable[[_Slot], memoryview]:
    return lru_cache(_MAPPED)(lambda slot: memoryview(mmap.mmap(file, slot.size, offset=slot.start)))


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
