"""Pickles for another process. Their arrays go through a file in memory, where the system has such files."""

from __future__ import annotations

import io
import mmap
import os
import pickle
import weakref
from collections import deque
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

_ALIGNMENT = 64
_MAPPED = 32
"""More slots than are ever in use at once."""


class Slot(NamedTuple):
    """A part of the shared file."""

    start: int
    size: int


class Parcel(NamedTuple):
    pickled: bytes
    slot: Slot | None = None
    spans: tuple[slice, ...] = ()
    """Where in the slot its arrays are."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Only an array in one piece can stay out of the message."""
        if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
            return np.ascontiguousarray(value).__reduce_ex__(5)
        return NotImplemented


class SharedArrays:
    """Each process has one for the same `file`, and closes that with it. Without a file, a parcel holds its arrays."""

    def __init__(self, file: int | None) -> None:
        self.file, self._size = file, 0
        self._free: deque[Slot] = deque()
        if file is not None:
            self._mapped = lru_cache(_MAPPED)(partial(_mapped, file))
            weakref.finalize(self, os.close, file)

    @classmethod
    def new(cls) -> SharedArrays:
        return cls(os.memfd_create("faintsight") if hasattr(os, "memfd_create") else None)

    def pack(self, item: object) -> Parcel:
        """The item's arrays are copied at once, so the caller may overwrite them."""
        if self.file is None:
            return Parcel(pickle.dumps(item, 5))
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(message := io.BytesIO(), 5, buffer_callback=buffers.append).dump(item)
        spans, size = [], 0
        for buffer in buffers:
            spans.append(slice(size, size + buffer.raw().nbytes))
            size = _rounded_up(spans[-1].stop, _ALIGNMENT)
        slot = self._free_slot(self.file, size)
        for buffer, span in zip(buffers, spans, strict=True):
            self._mapped(slot)[span] = buffer.raw()
        return Parcel(message.getvalue(), slot, tuple(spans))

    def unpack(self, parcel: Parcel) -> Any:
        """Its arrays hold until the sender has released the parcel."""
        return pickle.loads(parcel.pickled, buffers=[self._mapped(parcel.slot)[span] for span in parcel.spans])

    def release(self, parcel: Parcel) -> None:
        """Any thread may call it."""
        if parcel.slot:
            self._free.append(parcel.slot)

    def _free_slot(self, file: int, size: int) -> Slot:
        while self._free:
            if (slot := self._free.pop()).size >= size:
                return slot
        # What is never written takes no memory, so there is room for frames that come with a mask or grow a little.
        slot = Slot(self._size, _rounded_up(2 * size + 1, mmap.ALLOCATIONGRANULARITY))
        self._size += slot.size
        os.ftruncate(file, self._size)
        return slot


def _mapped(file: int, slot: Slot) -> memoryview:
    return memoryview(mmap.mmap(file, slot.size, offset=slot.start))


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
