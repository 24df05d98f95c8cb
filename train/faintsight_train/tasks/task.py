"""A piece of work, and how it is done in whichever process gets it."""

from __future__ import annotations

import hashlib
import logging
import pickle
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import cv2
import msgspec

import faintsight
import faintsight_train
from faintsight.core.errors import InputError, log
from faintsight.files.folders import files_in
from faintsight.models.bundle import Bundle, find_bundle
from faintsight.settings import Settings, resolve
from faintsight.settings.files import files_of
from faintsight.sources import photron

_T = TypeVar("_T")
_UNUSED = ("link", "record", "camera", "geo")
"""Sections that shape no detection, and may hold secrets or open ports."""
_working = threading.local()


@dataclass(frozen=True)
class Task(Generic[_T]):
    """`work(bundle, settings, *arguments)`, whose result must depend on nothing else but the files in `inputs`."""

    name: str
    """For messages."""
    work: Callable[..., _T]
    bundle: Bundle
    settings: Settings
    arguments: tuple[Any, ...] = ()
    """Paths in them must be absolute: a cluster's workers have working folders of their own."""
    inputs: Sequence[Path] = ()
    facts: Any = None
    """Stands for `arguments` in the hash. It must hold all of them that shapes the result, as JSON's types or bytes."""


class Done(NamedTuple):
    result: Any
    """The work's own, or an InputError."""
    warnings: list[str]


def portable(settings: Settings) -> Settings:
    """With absolute paths, and with nothing that a task has no use for."""
    kept = {key: value for key, value in msgspec.to_builtins(settings).items() if key not in _UNUSED}
    paths = {
        key: str((find_bundle(path) if key == "classify" else Path(path)).absolute())
        for key, path in files_of(settings).items()
        if key.partition(".")[0] in kept
    }
    return resolve([("the settings", kept), ("the settings", {**paths, "realtime": False})])


def located(source: str) -> tuple[str, list[Path]]:
    """A source as any working folder can open it, and the files or folders that it is read from."""
    if source.startswith("sim:"):
        return source, []
    path = Path(source).absolute()
    if path.suffix.lower() in photron.SUFFIXES and path.exists():
        return str(path), [file for file in files_in(path.parent, photron.SUFFIXES) if file.stem == path.stem]
    return str(path), [path]


def about(source: str, error: InputError) -> InputError:
    """A task's error under the name that the user gave its source, whatever its own subject is."""
    same = error.subject in (source, str(Path(source).absolute()))
    return InputError(source, error.cause if same else f"{error.subject}: {error.cause}", error.remedy)


@cache
def code_digest() -> str:
    """A release's number would not tell one checkout from another."""
    digest = hashlib.sha256()
    for package in faintsight, faintsight_train:
        root = Path(str(package.__file__)).parent
        for path in sorted(root.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def execute(name: str, code: str, pickled_task: bytes) -> bytes:
    """A pickled `Done`. Bytes go both ways, so that no scheduler looks into them, and so that they can be stored."""
    _working.warnings = warnings = list[str]()
    log.addFilter(_held_back)
    try:
        if code != code_digest():
            raise InputError(name, "its worker has another faintsight", "install the same one on every machine")
        task: Task[Any] = pickle.loads(pickled_task)
        cv2.setNumThreads(task.settings.threads)
        result = task.work(task.bundle, task.settings, *task.arguments)
    except InputError as error:
        result = error
    # One recording that trips a library must not cost hours of work on the others.
    except Exception as error:
        result = failure(name, error)
    finally:
        _working.warnings = None
    return pickle.dumps(Done(result, warnings), pickle.HIGHEST_PROTOCOL)


def failure(name: str, error: BaseException) -> InputError:
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return InputError(name, cause, "try it alone with `faintsight run`")


def _held_back(record: logging.LogRecord) -> bool:
    """A task's warnings travel with its result, so that they are shown in order, and again when it is resumed."""
    if (warnings := getattr(_working, "warnings", None)) is None:
        return True
    if record.levelno >= logging.WARNING:
        warnings.append(record.getMessage())
    return False
