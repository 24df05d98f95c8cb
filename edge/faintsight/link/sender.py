"""Sends reports and heartbeats. Nothing here blocks the loop or fails because of the network."""

from __future__ import annotations

import contextlib
import secrets
import socket
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from faintsight.errors import log
from faintsight.link import wire
from faintsight.link.address import Address
from faintsight.report import Report, Status

HEARTBEAT_SECONDS = 1.0
_WATCH_SECONDS = 0.1
"""A change of status goes out within this time, ahead of the next regular heartbeat."""
_LOOK_UP_WAIT_SECONDS = 0.3
_LOOK_UP_RETRY_SECONDS = 2.0
_BUFFER_BYTES = 1_000_000


class _Receiver:
    """One destination. Its name is looked up on a thread of its own, until that succeeds."""

    def __init__(self, address: Address, closed: threading.Event) -> None:
        self._address, self._closed = address, closed
        self._route: tuple[socket.socket, Any] | None = None
        self._complained = False
        looking = threading.Thread(target=self._look_up, name=f"look up {address}", daemon=True)
        looking.start()
        looking.join(_LOOK_UP_WAIT_SECONDS)

    def send(self, datagram: bytes) -> bool:
        if self._route is None:
            return False
        try:
            self._route[0].sendto(datagram, self._route[1])
        except OSError as error:
            self._complain(error)
            return False
        return True

    def close(self) -> None:
        if self._route:
            self._route[0].close()

    def _look_up(self) -> None:
        while True:
            try:
                family, place = self._address.look_up()
                # Left unconnected: a connected socket raises whenever nobody listens.
                link = socket.socket(family, socket.SOCK_DGRAM)
            except (OSError, UnicodeError) as error:
                self._complain(error)
                if self._closed.wait(_LOOK_UP_RETRY_SECONDS):
                    return
                continue
            link.setblocking(False)
            for option, value in (socket.SO_BROADCAST, 1), (socket.SO_SNDBUF, _BUFFER_BYTES):
                with contextlib.suppress(OSError):
                    link.setsockopt(socket.SOL_SOCKET, option, value)
            self._route = link, place
            return

    def _complain(self, error: Exception) -> None:
        if not self._complained:
            log.warning("cannot send to %s (%s); carrying on and trying again", self._address, error)
        self._complained = True


class Sender:
    """`figures` gives the heartbeat's content. It is called from the heartbeat's own thread."""

    def __init__(self, addresses: Sequence[str], figures: Callable[[], dict[str, Any]]) -> None:
        self.run = secrets.token_hex(6)
        self.unsent = 0
        self._figures = figures
        self._seq = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        parsed = [Address.parse(address) for address in addresses]
        self._receivers = [_Receiver(address, self._closed) for address in parsed]
        self._beat(figures())
        self._heart = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)
        self._heart.start()

    def send(self, report: Report) -> None:
        """Frames without detections are not sent: the heartbeat speaks for them."""
        if len(report.detections):
            line = report.to_dict()
            with self._lock:
                self._transmit(wire.split(line, self.run, self._seq))

    def close(self) -> None:
        """The last heartbeat lets a receiver count what it lost at the very end."""
        self._closed.set()
        self._heart.join()
        self._beat({**self._figures(), "status": Status.ENDED})
        for receiver in self._receivers:
            receiver.close()

    def _keep_beating(self) -> None:
        while not self._closed.wait(min(_WATCH_SECONDS, self._due - time.monotonic())):
            figures = self._figures()
            if time.monotonic() >= self._due or figures["status"] != self._status:
                self._beat(figures)

    def _beat(self, figures: dict[str, Any]) -> None:
        self._due, self._status = time.monotonic() + HEARTBEAT_SECONDS, figures["status"]
        with self._lock:
            self._transmit([wire.heartbeat({**figures, "unsent": self.unsent}, self.run, self._seq)])

    def _transmit(self, datagrams: list[bytes]) -> None:
        self._seq += len(datagrams)
        for datagram in datagrams:
            for receiver in self._receivers:
                self.unsent += not receiver.send(datagram)
