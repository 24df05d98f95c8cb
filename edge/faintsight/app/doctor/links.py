"""Whether reports have a way to the ground."""

from __future__ import annotations

import socket
from collections.abc import Iterator

from faintsight.app.doctor import Finding, doubt
from faintsight.app.doctor.vehicle import Monitor
from faintsight.core.address import Address
from faintsight.core.errors import InputError, blame
from faintsight.link.downlink import FILLING
from faintsight.link.keys import Key
from faintsight.link.notices import NOTICE
from faintsight.settings.link import LinkSettings

TEST_TEXT = "faintsight doctor: link test"


def examine(link: LinkSettings, monitor: Monitor | None) -> Iterator[Finding]:
    if not (link.udp or link.mavlink):
        yield doubt("link", "nothing is sent to the ground", "set link.mavlink = true, or link.udp")
    yield from map(_udp, link.udp)
    if link.mavlink and monitor:
        yield from _radio(link, monitor)
    try:
        if link.key_file and Key(link.key_file):
            yield Finding("link", "reports are signed, so give the receiver the same --key-file")
    except InputError as error:
        yield Finding("link", f"link.key_file: {error.cause}", error.remedy)


def _udp(address: str) -> Finding:
    try:
        with blame(address, "check the name, and that this machine is on that network", UnicodeError):
            family, place = Address.parse(address).look_up()
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                # This sends nothing.
                probe.connect(place)
    except InputError as error:
        return Finding("link", f"{address}: {error.cause}", error.remedy)
    return Finding("link", f"there is a route to {address}; only the receiver can tell that reports arrive")


def _radio(link: LinkSettings, monitor: Monitor) -> Iterator[Finding]:
    autopilot = monitor.autopilot
    if not autopilot.vehicle:
        yield Finding("link", "the radio is reached through the autopilot", "mend that connection first")
        return
    autopilot.send(autopilot.dialect.MAVLink_statustext_message(NOTICE, TEST_TEXT.encode()))
    if monitor.mavlink_1:
        remedy = monitor.advice("set SERIALn_PROTOCOL = 2 for this port and the radio's", "set MAV_PROTO_VER = 2")
        yield Finding("link", "the autopilot speaks MAVLink 1, which cannot carry tracks", remedy)
    if not monitor.ground:
        forward = monitor.advice(
            "clear \"Don't forward mavlink\" in the options of this port and the radio's",
            "set MAV_0_FORWARD = 1 and MAV_1_FORWARD = 1",
        )
        yield Finding("link", "no ground station is heard through the autopilot", f"connect one; if it is, {forward}")
        return
    free = monitor.radio_free
    room = "the radio's load is not forwarded" if free is None else f"the radio's buffer is {free}% free"
    seen = f'a ground station is heard, and should now show "{TEST_TEXT}"; {link.mavlink_kbits:g} kbit/s, {room}'
    lighter = "lower the autopilot's stream rates for the radio, or raise the radio's air speed"
    yield doubt("link", seen, lighter) if free is not None and free < FILLING else Finding("link", seen)
