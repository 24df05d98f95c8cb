"""Sends datagrams over UDP."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from faintsight.core.address import Address
from faintsight.core.errors import log
from faintsight.core.frame import Frame
from faintsight.core.report import Report
from faintsight.core.runs import Run
from faintsight.link import wire
from faintsight.link.keys import Key
from faintsight.link.outbox import Outbox
from faintsight.link.sending import Sending
from faintsight.settings.link import LinkSettings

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


class Sender(Sending):
    """`metrics` gives the heartbeat's content. It is called from the sender's own thread."""

    def __init__(self, settings: LinkSettings, metrics: Callable[[], dict[str, Any]], run: Run | None = None) -> None:
        self.unsent, run = 0, run or Run()
        self._run, self._seq = run.id, 0
        self._key = Key(settings.key_file) if settings.key_file else None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        parsed = [Address.parse(address) for address in settings.udp]
        super().__init__(Outbox(settings, lambda: {**metrics(), "unsent": self.unsent}, run), "link")
        self._receivers = [_Receiver(address, self._closed) for address in parsed]
        self._turn()
        self._thread.start()

    def write(self, frame: Frame, report: Report) -> None:
        if at_once := self._outbox.put(frame, report, time.monotonic()):
            self._transmit(at_once)

    def close(self) -> None:
        super().close()
        self._closed.set()
        for receiver in self._receivers:
            receiver.close()
        if self.unsent:
            log.warning("%d datagrams could not be sent", self.unsent)

    def _send_last(self) -> None:
        self._transmit(self._outbox.at_end())

    def _turn(self) -> None:
        for bodies in self._outbox.due(time.monotonic()):
            self._transmit(bodies)

    def _transmit(self, bodies: list[bytes]) -> None:
        """Numbers them in a row, which is how a receiver knows the parts of one frame."""
        with self._lock:
            for body in bodies:
                datagram = wire.seal(body, self._run, self._seq, self._key)
                self._seq += 1
                for receiver in self._receivers:
                    self.unsent += not receiver.send(datagram)
