"""Copies of a function in other processes, for work that holds Python's global lock too long to share threads."""

from __future__ import annotations

import logging
import math
import os
import pickle
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from logging.handlers import BufferingHandler
from typing import IO, Any, Generic, NamedTuple, TypeVar

from faintsight.core.errors import log

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# multiprocessing would run the user's own script again.
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from faintsight.core.copies import serve; serve()"
WORTH_SECONDS = 0.15
"""Processes are started once the work has taken this much processor time, so a short job never pays for them."""
_PIPE_BYTES = 2**20


class Answer(NamedTuple):
    result: Any
    messages: Sequence[tuple[int, str]] = ()
    """What a child logged, with the levels."""
    error: Exception | None = None


class Copies(Generic[_Item, _Result]):
    """`make` must pickle, and what it makes must keep no state between calls. One thread uses it.

    One of the `count` copies is in this process, and runs on the caller's thread: a thread of its own would fight that
    one for the lock. It takes what the others have no time for, and stands in for any that fails.
    """

    def __init__(self, make: Callable[[], Callable[[_Item], _Result]], count: int) -> None:
        self._make, self._own, self._unstarted = make, make(), count - 1
        self._spent, self._said = 0.0, set[str]()
        self.children: list[_Child] = []
        weakref.finalize(self, _end, self.children)

    def start(self, item: _Item, backlog: int) -> Future[Answer]:
        """Hands the item to a child that has fewer than `backlog` to do, or else does it now."""
        child = min(self.children, key=_Child.backlog, default=None)
        if child and child.backlog() < backlog:
            return child.ask(item)
        done, began = Future[Answer](), time.thread_time()
        try:
            done.set_result(Answer(self._own(item)))
        except Exception as error:
            # It is raised in its turn, after the results of the earlier items.
            done.set_result(Answer(None, error=error))
        self._spent += time.thread_time() - began
        while self._unstarted and self._spent >= WORTH_SECONDS:
            self._unstarted -= 1
            with suppress(OSError):
                self.children.append(_Child(self._make))
        return done

    def finish(self, started: Future[Answer], item: _Item) -> _Result:
        if started.exception():
            # Whatever went wrong in the child goes wrong here too, where it can be told.
            return self._own(item)
        result: _Result
        result, messages, error = started.result()
        if error:
            raise error
        for level, message in messages:
            if message not in self._said:
                self._said.add(message)
                log.log(level, "%s", message)
        return result


class _Child:
    """It answers in the order of the questions. One thread writes those, and one reads the answers."""

    def __init__(self, make: object) -> None:
        self.process = spawn()
        self._writer, self._reader = ThreadPoolExecutor(1, "questions"), ThreadPoolExecutor(1, "answers")
        self._asked = self.answers = 0
        self._failed = False
        self.ask(make)

    def backlog(self) -> float:
        """Endless until it has started, and once it has failed."""
        return math.inf if self._failed or not self.answers else self._asked - self.answers

    def ask(self, question: object) -> Future[Answer]:
        self._asked += 1
        self._writer.submit(self._write, question)
        return self._reader.submit(self._read)

    def _write(self, question: object) -> None:
        assert self.process.stdin
        try:
            send(question, self.process.stdin)
        except Exception:
            # The reader would wait for ever.
            self.process.kill()

    def _read(self) -> Answer:
        assert self.process.stdout
        try:
            answer: Answer = pickle.load(self.process.stdout)
        except Exception:
            self._failed = True
            raise
        self.answers += 1
        return answer


def spawn(files: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """A process that will `serve`. It inherits the open `files`."""
    return subprocess.Popen(
        [sys.executable, "-I", "-c", _CHILD, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        # Ctrl-C is for the parent, which finishes the frames that it has begun.
        start_new_session=True,
        pass_fds=files,
    )


def end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    # Leaving it closes the pipes and waits for the process.
    with suppress(OSError), process:
        pass


def _end(children: list[_Child]) -> None:
    for child in children:
        end(child.process)


def send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """A child's life. It ends at any error, and so when its parent has gone."""
    import cv2

    cv2.setNumThreads(1)
    if sys.platform == "linux":
        import fcntl

        # A frame then goes through in one piece.
        with suppress(OSError):
            fcntl.fcntl(sys.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    # What a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    log.addHandler(said := BufferingHandler(sys.maxsize))
    log.setLevel(logging.INFO)
    function = pickle.load(sys.stdin.buffer)()
    send(Answer(None), answers)
    while True:
        said.flush()
        result = function(pickle.load(sys.stdin.buffer))
        send(Answer(result, [(record.levelno, record.getMessage()) for record in said.buffer]), answers)
