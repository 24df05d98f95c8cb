"""HOST:PORT, as people type it."""

from __future__ import annotations

import re
import socket
from typing import Any, NamedTuple

from faintsight.core.errors import InputError

DEFAULT_PORT = 5570


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, *, listening: bool = False, anywhere: str = "0.0.0.0") -> Address:
        """A listener may leave the host out, for `anywhere`, and may ask for port 0, for any free one."""
        host, _, port = text.strip().removeprefix("udp://").rpartition(":")
        if not (re.fullmatch("[0-9]{1,5}", port) and int(not listening) <= int(port) <= 65535 and (host or listening)):
            raise InputError(
                text,
                "is not an address",
                f"write HOST:PORT, such as 127.0.0.1:{DEFAULT_PORT} or [::1]:{DEFAULT_PORT}",
            )
        return cls(host.strip("[]") or anywhere, int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def look_up(self) -> tuple[socket.AddressFamily, Any]:
        """May block. IPv4 comes first, so that both ends take `localhost` to mean the same."""
        found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_DGRAM)
        family, *_, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return family, place
