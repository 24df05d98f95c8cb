"""A function with a state of its own in another process. Its arguments' arrays go through shared memory."""

from __future__ import annotations

import io
import mmap
import os
import pickle
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from faintsight.core.copies import Answer, end, send, spawn
from faintsight.core.errors import InputError, log, memory_for

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_SUBJECT = "the detector's process"
_ALIGNMENT = 64
_MAPPED = 32
"""More slots than are ever in use at once."""


class _Slot(NamedTuple):
    """A part of the shared file."""

    start: int
    size: int


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Only an array in one piece can stay out of the message."""
        if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
            return np.ascontiguousarray(value).__reduce_ex__(5)
        return NotImplemented


class Remote(Generic[_Item, _Result]):
    """`make` must pickle. It raises OSError if the process, or a file in memory, cannot be had.

    Messages are so short that the pipe holds all that are started ahead, so it needs no threads.
    """

    def __init__(self, make: Callable[[], Callable[[_Item], _Result]]) -> None:
        if not hasattr(os, "memfd_create"):
            raise OSError("there is no file in memory to share")
        self._file = os.memfd_create("faintsight")
        weakref.finalize(self, os.close, self._file)
        self.process = spawn([self._file])
        weakref.finalize(self, end, self.process)
        self._mapped, self._size = _mapper(self._file), 0
        self._waiting: deque[tuple[_Slot, Future[Answer]]] = deque()
        self._free: list[_Slot] = []
        self.failed = False
        self._ask(partial(_Server, make, self._file))
        if self._answer().error:
            raise OSError("the process did not start")

    def start(self, item: _Item) -> Future[Answer]:
        """The item's arrays are copied at once, so the caller may overwrite them. Only `finish` ends the future."""
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(message := io.BytesIO(), 5, buffer_callback=buffers.append).dump(item)
        spans, size = [], 0
        for buffer in buffers:
            spans.append(slice(size, size + buffer.raw().nbytes))
            size = _rounded_up(spans[-1].stop, _ALIGNMENT)
        slot = self._free_slot(size)
        for buffer, span in zip(buffers, spans, strict=True):
            self._mapped(slot)[span] = buffer.raw()
        self._ask((message.getvalue(), slot, spans))
        self._waiting.append((slot, started := Future[Answer]()))
        return started

    def finish(self, started: Future[Answer]) -> _Result:
        while not started.done():
            # Ctrl-C is likeliest during the wait, and must leave the question in its place.
            answer, (slot, oldest) = self._answer(), self._waiting.popleft()
            oldest.set_result(answer)
            self._free.append(slot)
        result: _Result
        result, messages, error = started.result()
        for level, message in messages:
            log.log(level, "%s", message)
        if error := error or (result if isinstance(result, InputError) else None):
            raise error
        return result

    def _ask(self, question: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # The answer will tell.
            send(question, self.process.stdin)

    def _answer(self) -> Answer:
        assert self.process.stdout
        try:
            answer: Answer = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.failed = True
            return Answer(None, error=InputError(_SUBJECT, "was ended from outside, or failed", "run with --threads 1"))
        return answer

    def _free_slot(self, size: int) -> _Slot:
        while self._free:
            if (slot := self._free.pop()).size >= size:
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
            with memory_for(_SUBJECT):
                return self._function(pickle.loads(message, buffers=[self._mapped(slot)[span] for span in spans]))
        except InputError as error:
            return error


def _mapper(file: int) -> Callable[[_Slot], memoryview]:
    return lru_cache(_MAPPED)(lambda slot: memoryview(mmap.mmap(file, slot.size, offset=slot.start)))


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
