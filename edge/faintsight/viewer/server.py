"""Serves the page. No other page in the operator's browser may read from it or write to it."""

from __future__ import annotations

import hmac
import ipaddress
import json
import os
import secrets
import socketserver
import sys
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec

from faintsight.core.address import Address
from faintsight.core.errors import InputError, blame
from faintsight.core.tracks import Verdict
from faintsight.mapping.exports import DOWNLOADS
from faintsight.viewer.basemap import Basemap, picture_type
from faintsight.viewer.display import Display
from faintsight.viewer.footage import Footage
from faintsight.viewer.label_file import Box
from faintsight.viewer.labeller import Labeller

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_JSON, _TEXT = "application/json", "text/plain; charset=utf-8"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LONGEST_BODY = 1_000_000


class _Answer(NamedTuple):
    body: bytes
    kind: str
    headers: Mapping[str, str] = {}


class _Verdict(msgspec.Struct):
    tracks: list[str]
    verdict: Verdict | None


class _Labels(msgspec.Struct):
    run: str
    position: int
    boxes: list[Box]
    complete: bool


class _Carry(msgspec.Struct):
    run: str
    origin: int
    position: int
    boxes: list[Box]


class Server(socketserver.ThreadingTCPServer):
    """Not `HTTPServer`, whose look-up of its own name can take long without a network."""

    daemon_threads = True
    request_queue_size = 64
    # On Windows it would let a second program take the port.
    allow_reuse_address = os.name != "nt"

    def __init__(
        self, address: str, display: Display, labeller: Labeller | None = None, basemap: Basemap | None = None
    ) -> None:
        """Without a host, it is bound to loopback. Beyond loopback, the page's address holds a secret."""
        self.display, self.labeller, self.basemap = display, labeller, basemap
        with blame(address, "choose a free port with --http HOST:PORT", UnicodeError):
            given = Address.parse(address, listening=True, anywhere="127.0.0.1")
            self.address_family, place = given.look_up()
            super().__init__(place, _Handler)
        self.host = given.host.lower()
        bound = ipaddress.ip_address(self.socket.getsockname()[0])
        self.prefix = "/" if bound.is_loopback else f"/{secrets.token_urlsafe(16)}/"
        shown = Address("localhost" if bound.is_unspecified else str(bound), self.server_address[1])
        self.url = f"http://{shown}{self.prefix}"

    def __enter__(self) -> Server:
        threading.Thread(target=self.serve_forever, args=[0.05], name="page", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A browser hangs up on a picture that it no longer needs.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        self._answer()

    def do_POST(self) -> None:
        # A refused request's body is left unread, and must not be taken for the next request.
        self.close_connection = True
        self._answer()

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

    def _answer(self) -> None:
        status = HTTPStatus.OK
        try:
            url, prefix = urlsplit(self.path), self.server.prefix
            name = url.path[len(prefix) :]
            if not (self._is_ours(name) and hmac.compare_digest(url.path[: len(prefix)].encode(), prefix.encode())):
                status, answer = HTTPStatus.FORBIDDEN, _Answer(b"Open the address that `view` printed.", _TEXT)
            else:
                answer = self._post(name) if self.command == "POST" else self._get(name, dict(parse_qsl(url.query)))
        except InputError as error:
            status, answer = HTTPStatus.INTERNAL_SERVER_ERROR, _Answer(str(error).encode(errors="replace"), _TEXT)
        except LookupError:
            status, answer = HTTPStatus.NOT_FOUND, _Answer(b"There is no such thing here.", _TEXT)
        except (ValueError, msgspec.DecodeError, RecursionError):
            status, answer = HTTPStatus.BAD_REQUEST, _Answer(b"The request is malformed.", _TEXT)
        self.send_response(status)
        closing = {"Connection": "close"} if self.close_connection else {}
        about = {"Content-Type": answer.kind, "Content-Length": len(answer.body), **answer.headers}
        for header, value in {**_HEADERS, **closing, **about}.items():
            self.send_header(header, str(value))
        self.end_headers()
        self.wfile.write(answer.body)

    def _is_ours(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, but cannot make a number its name."""
        host = self.headers.get("Host", "")
        if (named := urlsplit(f"//{host}").hostname) not in ("localhost", self.server.host):
            try:
                ipaddress.ip_address(named or "")
            except ValueError:
                return False
        own = f"http://{host}"
        if self.headers.get("Origin", own if self.command == "GET" else None) != own:
            return False
        # A link from elsewhere may open the page itself.
        return not name or self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")

    def _get(self, name: str, query: dict[str, str]) -> _Answer:
        display, labeller, basemap = self.server.display, self.server.labeller, self.server.basemap
        if name == "state":
            return _json(display.state(int(query.get("since", 0))) | {"basemap": basemap and basemap.outline})
        if name == "ground":
            return _json(display.ground())
        if name in ("close-up", "thumbnail"):
            large, small, place = display.subject.close_up(display.finds[query["id"]])
            # Headers are ASCII.
            headers = {"Faintsight-Place": json.dumps(msgspec.to_builtins(place))}
            return _image(large if name == "close-up" else small)._replace(headers=headers)
        if name == "tile" and basemap:
            return _image(basemap.tile(*(int(query[axis]) for axis in "zxy")))
        if name in DOWNLOADS:
            return _Answer(display.file(name), DOWNLOADS[name], {"Content-Disposition": "attachment"})
        if name in ("frame", "picture") and labeller and isinstance(footage := display.subject, Footage):
            frame = query["run"], int(query["position"])
            if name == "picture":
                return _image(footage.picture(*frame))
            return _json(footage.frame(*frame, display.find_of) | {"labels": labeller.labels(*frame)})
        path = {path.name: path for path in _STATIC.iterdir()}[name or "index.html"]
        return _Answer(path.read_bytes(), f"{_TYPES[path.suffix]}; charset=utf-8")

    def _post(self, name: str) -> _Answer:
        display, labeller = self.server.display, self.server.labeller
        length = int(self.headers.get("Content-Length", 0))
        if self.headers.get_content_type() != _JSON or not 0 < length <= _LONGEST_BODY:
            raise ValueError(length)
        body = self.rfile.read(length)
        if name == "verdict":
            mark = msgspec.json.decode(body, type=_Verdict)
            return _json(display.set_verdict(mark.tracks, mark.verdict))
        if name == "labels" and labeller:
            labels = msgspec.json.decode(body, type=_Labels)
            labeller.draw(labels.run, labels.position, labels.boxes, labels.complete)
            return _json({"finds": []})
        if name == "carry" and isinstance(display.subject, Footage):
            carry = msgspec.json.decode(body, type=_Carry)
            return _json(display.subject.carry(carry.run, carry.origin, carry.position, carry.boxes))
        raise LookupError(name)


def _json(content: Any) -> _Answer:
    return _Answer(msgspec.json.encode(content), _JSON)


def _image(content: bytes | None) -> _Answer:
    if not content or not (kind := picture_type(content)):
        raise LookupError("no picture")
    return _Answer(content, kind)
