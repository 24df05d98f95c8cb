"""Whether this machine's clock can be taken for UTC. A board without a network starts with the wrong date."""

from __future__ import annotations

import ctypes
import math
import sys
import time
from pathlib import Path

EARLIEST_UTC, LATEST_UTC = 1e8, 1e11
"""Seconds since 1970. A time outside these is no date."""
_CHECK_SECONDS = 5.0
_SYNCHRONISED = Path("/run/systemd/timesync/synchronized")
_TIME_ERROR = 5
_TIMEX_BYTES = 512
"""More than the kernel's struct on any processor. All zeros ask for no change."""


class SystemClock:
    def __init__(self, trusted: bool | None) -> None:
        self._given, self._trusted, self._checked = trusted, bool(trusted), -math.inf

    def utc(self, moment: float) -> float | None:
        """Of a time of the monotonic clock."""
        now = time.monotonic()
        if self._given is None and now - self._checked > _CHECK_SECONDS:
            self._trusted, self._checked = synchronised(), now
        return time.time() - (now - moment) if self._trusted else None


def synchronised() -> bool:
    """Only Linux is asked: desktops keep their own time. The service may not call the kernel, but sees the file."""
    if sys.platform != "linux":
        return True
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
    return bool(0 <= state < _TIME_ERROR) or _SYNCHRONISED.exists()
