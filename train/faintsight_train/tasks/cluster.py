"""The workers of a Dask cluster. Its scheduler gives the tasks of one that dies to the others."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import dask.config
import distributed

from faintsight.errors import blame, log

_CONNECT_SECONDS = 10
_REMEDY = "give the address that `dask scheduler` prints, such as tcp://10.0.0.2:8786"


class Cluster:
    def __init__(self, address: str) -> None:
        self._subject = f"--scheduler {address}"
        connect: Any = distributed.Client
        with blame(self._subject, _REMEDY, ValueError):
            self._client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        self._executor = self._client.get_executor(pure=False)
        if not self._client.nthreads():
            log.info("%s has no workers yet; waiting for some", address)

    def slots(self) -> int:
        """Workers come and go, so it is asked anew."""
        with blame(self._subject, "start the scheduler, and run this again to resume", RuntimeError):
            return max(int(sum(self._client.nthreads().values())), 1)

    def submit(self, function: Callable[..., bytes], name: str, *arguments: object) -> Future[bytes]:
        # A task carries its bundle, so that no worker needs the folder.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            future: Future[bytes] = self._executor.submit(function, name, *arguments)
        return future

    def close(self) -> None:
        self._client.close()
