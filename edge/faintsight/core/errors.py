"""The one error that users are meant to read, and the channel for messages."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager

log = logging.getLogger("faintsight")

COPY_AGAIN = "copy or record it again"
OUT_OF_MEMORY = "out of memory", "close other programs, lower --threads, or cut large frames into tiles"
_LONGEST_WORD = 300
_NO_MEMORY = ("Insufficient memory", "bad_alloc", "bad allocation", "allocate memory", "can't start new thread")
"""How OpenCV, ONNX Runtime, torch and Python's threads say it, in errors of their own types."""


class InputError(ValueError):
    """Input or settings that the user must fix. The command line prints it as one line and exits 2."""

    def __init__(self, subject: object, cause: str, remedy: str) -> None:
        super().__init__(str(subject), cause, remedy)
        self.subject, self.cause, self.remedy = str(subject), cause, remedy

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause}; {self.remedy}"


@contextmanager
def blame(subject: object, remedy: str, *kinds: type[BaseException]) -> Iterator[None]:
    """Turns a library's error about `subject` (an OSError, or one of `kinds`) into an InputError."""
    caught: tuple[type[BaseException], ...] = (OSError, *kinds)
    try:
        yield
    except InputError:
        raise
    except caught as error:
        if is_out_of_memory(error) and MemoryError not in kinds:
            raise InputError(subject, *OUT_OF_MEMORY) from error
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        # Libraries quote what they could not read, however long it is.
        words = (word[:_LONGEST_WORD] + "..." * (len(word) > _LONGEST_WORD) for word in cause.split())
        raise InputError(subject, " ".join(words), remedy) from error


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY)


@contextmanager
def memory_for(subject: object) -> Iterator[None]:
    """Turns running out of memory, in any library, into an InputError."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not is_out_of_memory(error):
            raise
        raise InputError(subject, *OUT_OF_MEMORY) from error


def raise_if_unread(subject: object, errors: Sized) -> None:
    """For the end of a command that has done what it could, and has named each of the `errors`."""
    if count := len(errors):
        raise InputError(subject, f"{count} of its files could not be read", "replace or remove those named above")


def first_few(items: Iterable[object], most: int) -> str:
    """For a message: `a, b, ...`."""
    shown = list(map(str, itertools.islice(items, most + 1)))
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def printable(text: str) -> str:
    """Escapes control characters, so that text from a file name or the link cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
