"""Finished tasks, kept in the user's cache under a hash of their code, bundle, settings and data."""

from __future__ import annotations

import hashlib
import os
import time
import zlib
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np

from faintsight.core.errors import InputError, blame, log
from faintsight.files.folders import files_below
from faintsight.files.output import cache_folder, write_file
from faintsight.recording.provenance import fingerprint
from faintsight.settings.files import files_of
from faintsight_train.tasks.task import Task, code_digest

_KEPT_SECONDS = 30 * 86400
_LARGE_BYTES = 8_000_000
"""A larger file is read again only when its size or times have changed."""


class Results:
    """They are pickles, so they lie where only their owner can write."""

    def __init__(self, fresh: bool = False) -> None:
        self._folder = cache_folder() / "results"
        self._fresh, self._warned = fresh, False
        self._digests: dict[Path, bytes] = {}
        self._bundles: dict[int, tuple[object, str]] = {}
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()

    def key(self, task: Task[Any]) -> str:
        """Files count by name and content, so footage that is moved is not searched again."""
        if id(task.bundle) not in self._bundles:
            self._bundles[id(task.bundle)] = task.bundle, fingerprint(task.bundle)
        places = [*task.inputs, *map(Path, files_of(task.settings).values())]
        files = [file for place in places for file in (files_below(place) if place.is_dir() else [place])]
        facts = [
            *(code_digest(), _libraries(), task.work.__module__, task.work.__qualname__),
            *(self._bundles[id(task.bundle)][1], repr(task.settings).encode(errors="replace"), task.facts),
            [(os.fsencode(file.name), self._digest(file)) for file in files],
        ]
        return hashlib.sha256(msgspec.msgpack.encode(facts)).hexdigest()

    def get(self, key: str) -> bytes | None:
        with suppress(OSError, zlib.error):
            if not self._fresh:
                # The stream's checksum tells a file that a crash has spoiled.
                content = zlib.decompress((self._folder / key).read_bytes())
                os.utime(self._folder / key)
                return content
        return None

    def put(self, key: str, content: bytes) -> None:
        try:
            with blame(self._folder, "set XDG_CACHE_HOME to a folder that can be written"):
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
            write_file(self._folder / key, zlib.compress(content, 1), durable=False)
        except InputError as error:
            if not self._warned:
                log.warning("this run cannot be resumed: %s", error)
            self._warned = True

    def _digest(self, file: Path) -> bytes:
        if file not in self._digests:
            with blame(file, "check the path"):
                stat = file.stat()
                if stat.st_size < _LARGE_BYTES:
                    self._digests[file] = _sha256(file)
                else:
                    seen = repr((file.absolute(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
                    key = hashlib.sha256(seen.encode()).hexdigest()
                    self._digests[file] = self.get(key) or _sha256(file)
                    self.put(key, self._digests[file])
        return self._digests[file]


def _sha256(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(partial(file.read, 2**20), b""):
            digest.update(block)
    return digest.digest()


@cache
def _libraries() -> list[str]:
    """The runtime has several distributions, and is not imported for its number."""
    runtimes = []
    for name in "onnxruntime", "onnxruntime-gpu":
        with suppress(metadata.PackageNotFoundError):
            runtimes.append(metadata.version(name))
    return [np.__version__, cv2.__version__, *runtimes]
