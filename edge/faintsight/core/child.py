"""A function in another process, for work that holds Python's global lock too long to share threads."""

from __future__ import annotations

import logging
import math
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from logging.handlers import BufferingHandler
from typing import IO, Any, Generic, NamedTuple, TypeVar

from faintsight.core.errors import InputError, log, memory_for
from faintsight.core.shared_arrays import Parcel, SharedArrays

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# multiprocessing would run the user's own script again.
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from faintsight.core.child import serve; serve()"
_SUBJECT = "the detector's process"


class Answer(NamedTuple):
    result: Any = None
    messages: Sequence[tuple[int, str]] = ()
    """What the child logged, with the levels."""
    error: Exception | None = None

    def told(self) -> Any:
        """Logs the messages here, and then gives the result or raises the error."""
        for level, message in self.messages:
            log.log(level, "%s", message)
        if self.error:
            raise self.error
        return self.result


class Child(Generic[_Item, _Result]):
    """`make` must pickle, and gives the function. The process ends with this object. OSError if it cannot be had.

    It answers in the order of the questions. One thread asks them.
    """

    def __init__(self, make: Callable[[], Callable[[_Item], _Result]]) -> None:
        self._shared = shared = SharedArrays.new()
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            # Ctrl-C is for the parent, which finishes the frames that it has begun.
            start_new_session=True,
            pass_fds=() if shared.file is None else (shared.file,),
        )
        weakref.finalize(self, _end, self.process)
        self._writer, self._reader = ThreadPoolExecutor(1, "questions"), ThreadPoolExecutor(1, "answers")
        self._asked = self.answers = 0
        self.failed = False
        self.started = self._post(Parcel(pickle.dumps((make, shared.file))))
        """Its answer has an error if the function could not be made."""

    def backlog(self) -> float:
        """Endless until it has started, and once it has failed."""
        return math.inf if self.failed or not self.answers else self._asked - self.answers

    def ask(self, item: _Item) -> Future[Answer]:
        """The item's arrays are copied at once, so the caller may overwrite them."""
        return self._post(self._shared.pack(item))

    def _post(self, parcel: Parcel) -> Future[Answer]:
        self._asked += 1
        if parcel.slot:
            self._write(parcel)
        else:
            # With its arrays it is more than the pipe holds, so the writing waits for the child.
            self._writer.submit(self._write, parcel)
        return self._reader.submit(self._read, parcel)

    def _write(self, parcel: Parcel) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # The answer will tell.
            _send(parcel, self.process.stdin)

    def _read(self, parcel: Parcel) -> Answer:
        assert self.process.stdout
        try:
            answer: Answer = pickle.load(self.process.stdout)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            self.failed = True
            return Answer(error=InputError(_SUBJECT, "was ended from outside, or failed", "run with --threads 1"))
        self._shared.release(parcel)
        self.answers += 1
        return answer


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    # Leaving it closes the pipes and waits for the process.
    with suppress(OSError), process:
        pass


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """A child's life. It ends at any error that is not the input's, and so when its parent has gone."""
    import cv2

    cv2.setNumThreads(1)
    # What a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    log.addHandler(said := BufferingHandler(sys.maxsize))
    log.setLevel(logging.INFO)
    make, file = pickle.loads(pickle.load(sys.stdin.buffer).pickled)
    function, shared = make(), SharedArrays(file)
    _send(Answer(), answers)
    while True:
        said.flush()
        try:
            with memory_for(_SUBJECT):
                answer = Answer(function(shared.unpack(pickle.load(sys.stdin.buffer))))
        except InputError as error:
            answer = Answer(error=error)
        _send(answer._replace(messages=[(record.levelno, record.getMessage()) for record in said.buffer]), answers)
