"""Shares work among copies of a function, in this process and in others."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from faintsight.core.child import Answer, Child

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

WORTH_SECONDS = 0.15
"""Processes are started once the work has taken this much processor time, so a short job never pays for them."""


class Copies(Generic[_Item, _Result]):
    """`make` must pickle, and what it makes must keep no state between calls. One thread uses it.

    One of the `count` copies is in this process, and runs on the caller's thread: a thread of its own would fight that
    one for the lock. It takes what the others have no time for, and stands in for any that fails.
    """

    def __init__(self, make: Callable[[], Callable[[_Item], _Result]], count: int) -> None:
        self._make, self._own, self._unstarted = make, make(), count - 1
        self._spent, self._said = 0.0, set[tuple[int, str]]()
        self.children: list[Child[_Item, _Result]] = []

    def start(self, item: _Item, backlog: int) -> Future[Answer]:
        """Hands the item to a child that has fewer than `backlog` to do, or else does it now."""
        child = min(self.children, key=Child.backlog, default=None)
        if child and child.backlog() < backlog:
            return child.ask(item)
        done, began = Future[Answer](), time.thread_time()
        try:
            done.set_result(Answer(self._own(item)))
        except Exception as error:
            # It is raised in its turn, after the results of the earlier items.
            done.set_result(Answer(error=error))
        self._spent += time.thread_time() - began
        if self._spent >= WORTH_SECONDS:
            self.start_children()
        return done

    def start_children(self) -> None:
        """For a job that is known to be long, there is no need to wait."""
        while self._unstarted:
            self._unstarted -= 1
            with suppress(OSError):
                self.children.append(Child(self._make))

    def finish(self, started: Future[Answer], item: _Item) -> _Result:
        answer = started.result()
        if answer.error:
            # What is wrong with the item goes wrong here too. What was wrong with the child does not.
            return self._own(item)
        # Each copy says once what a single one would.
        new = [message for message in answer.messages if message not in self._said]
        self._said.update(new)
        result: _Result = answer._replace(messages=new).told()
        return result
