"""Reports over the telemetry radio: on a simulated clock, and through real connections."""

import ast
import itertools
import os
import re
import socket
import sys
from contextlib import closing

import numpy as np
import pytest

import faintsight
import flights
from faintsight import Frame, Report
from faintsight.core.runs import Run
from faintsight.core.tracks import Position
from faintsight.geo.mavlink import REPORTS, Autopilot
from faintsight.link import compact
from faintsight.link.inlets import is_address
from faintsight.link.notices import describe
from faintsight.settings.geo import GeoSettings
from flights import mavlink
from helpers import ROOT, start, wait_for
from lossy_link import PIXELS, track
from telemetry_radio import Flight, as_heard, finds

SENT = {"HEARTBEAT", "COMMAND_LONG", "STATUSTEXT", "CAMERA_IMAGE_CAPTURED", "TUNNEL"}
"""Every type of message that faintsight can send. None commands the vehicle, and none is traffic."""
SMALL = "sim:movers,width=160,height=120,objects=2,snr=25"


def test_no_other_message_or_command_is_named_anywhere_in_the_source():
    made, commands = set(), set()
    for path in itertools.chain(*((ROOT / folder).rglob("*.py") for folder in ("edge", "deploy"))):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            name = getattr(node, "attr", None) or getattr(node, "id", None) or getattr(node, "name", None) or ""
            if maker := re.fullmatch(r"MAVLink_(\w+)_message|(\w+)_(?:send|encode)", name):
                made.add((maker[1] or maker[2]).upper())
            commands |= set(re.findall(r"MAV_CMD_\w+", name))
    assert {name for name in made if hasattr(mavlink, f"MAVLINK_MSG_ID_{name}")} == SENT
    assert commands == {"MAV_CMD_SET_MESSAGE_INTERVAL"}


def test_the_connection_refuses_every_other_message():
    assert {"HEARTBEAT", "COMMAND_LONG"} == SENT - REPORTS
    with closing(Autopilot(GeoSettings(mavlink="udpin:127.0.0.1:0"))) as autopilot:
        for number, kind in mavlink.mavlink_map.items():
            if kind.msgname not in REPORTS:
                with pytest.raises(ValueError, match="never sends"):
                    autopilot.send(mavlink.MAVLink_message(number, kind.msgname))


@pytest.mark.parametrize("signed", [False, True])
def test_a_find_every_five_seconds_arrives_in_time_and_within_the_budget(tmp_path, signed):
    (tmp_path / "key").write_text("0123456789abcdef")
    flight = Flight(**{"key_file": str(tmp_path / "key")} if signed else {}).fly(500, finds()).fly(5)
    assert len(flight.confirmed) == 100 and (flight.delays() < 5).mean() >= 0.99
    assert len(flight.joiner.thumbnails) >= 80
    assert flight.kbits() <= 2.01
    assert {message.get_type() for _, message in flight.sent} == REPORTS
    assert flight.joiner.heartbeat["pose"] == "ok"


@pytest.mark.parametrize(("station", "seconds"), [(True, 60), (False, 180)])
def test_all_finds_arrive_after_an_outage(station, seconds):
    flight, frames = Flight(station=station), finds()
    flight.fly(60, frames).down = True
    flight.fly(120, frames).down = False
    assert len(flight.heard) < 14
    assert flight.fly(seconds).heard.keys() == flight.confirmed.keys()


def test_a_station_that_comes_back_is_told_what_it_missed():
    flight, frames = Flight(loss=0), finds(every=10)
    flight.fly(25, frames).down = True
    flight.fly(90, frames).down = False
    flight.fly(40)
    assert {message.image_index for _, message in flight.of("CAMERA_IMAGE_CAPTURED")} == flight.confirmed.keys()
    assert [message.text[-3:] for _, message in flight.of("STATUSTEXT", 115)] == [" +8"]
    assert len(flight.fly(30).joiner.thumbnails) == 12


def test_each_find_gets_one_text_and_one_marker_and_few_are_read_aloud():
    flight = Flight(loss=0).fly(60, finds()).fly(10)
    texts, markers = ([message for _, message in flight.of(kind)] for kind in ("STATUSTEXT", "CAMERA_IMAGE_CAPTURED"))
    assert [int(text.text.split()[1]) for text in texts] == [each.image_index for each in markers] == [*range(200, 212)]
    for text, marker in zip(texts, markers, strict=True):
        lat, lon = re.fullmatch(r"Find \d+ Person (\S+),(\S+) \d+m", text.text).groups()
        entry = flight.joiner.tracks[f"{flight.run.id}-{marker.image_index}"]
        assert flights.metres((float(lat), float(lon)), (entry.lat, entry.lon)) < 3
        assert flights.metres((marker.lat / 1e7, marker.lon / 1e7), (entry.lat, entry.lon)) < 3
        assert marker.capture_result == 1
    assert sum(text.severity < mavlink.MAV_SEVERITY_INFO for text in texts) == 2
    assert not Flight(loss=0, markers=False).fly(10, finds()).of("CAMERA_IMAGE_CAPTURED")


def test_a_second_pass_over_a_find_is_no_news():
    flight, here, there = Flight(loss=0), Position(47.0, 8.0, 9.0, "terrain"), Position(47.01, 8.0, 9.0, "terrain")
    for number, place in enumerate([here, there, here]):
        seen = track(number, first=60.0 * number, last=60.0 * number + 1, position=place, ended=True)
        flight.fly(10, [(Frame(PIXELS, number), Report(number, tracks=[seen]))])
    assert [message.text[:6] for _, message in flight.of("STATUSTEXT")] == ["Find 0", "Find 1"]
    assert len(flight.of("CAMERA_IMAGE_CAPTURED")) == 2 and len(flight.joiner.tracks) == 3


def test_a_crowd_is_counted_in_a_few_texts():
    flight = Flight(loss=0).fly(20, finds(every=1, together=20, life=1)).fly(30)
    times, texts = zip(*flight.of("STATUSTEXT"), strict=True)
    assert np.diff(times).min() >= 4 and flight.kbits() <= 2.03
    assert sum(1 + int(text.text.partition("+")[2] or 0) for text in texts) == len(flight.confirmed) == 400


def test_a_text_keeps_its_place_whatever_the_label():
    place = Position(-35.362981, -149.164939, 1234.5, "terrain")
    assert describe(track(12, label="Person", position=place)) == "Find 12 Person -35.36298,-149.16494 1235m"
    text = describe(track(123_456, label="<b>Öl</b> " * 6, position=place), 250)
    assert text == "Find 123456 ?b??l? -35.36298,-149.16494 1235m +250"
    assert describe(track(3, replayed=True)) == "Replay 3 point no position"


def test_the_pilot_is_told_of_blindness_but_not_of_each_flicker():
    flight = Flight(loss=0)
    for status, seconds in [("warming-up", 5), ("ok", 9), ("flat", 0.4), ("ok", 9), *[("frozen", 1), ("ok", 1)] * 40]:
        flight.metrics["status"] = status
        flight.fly(seconds)
    for message in flight.fly(20).downlink.at_end(flight.now):
        flight.transmit(message)
    times, texts = zip(*flight.of("STATUSTEXT"), strict=True)
    blind, stopped = (4, "faintsight is blind: frozen"), (4, "faintsight has stopped")
    assert [(text.severity, text.text) for text in texts] == [blind, blind, (6, "faintsight sees again"), stopped]
    assert 24 < times[0] < 26.5
    assert flight.joiner.heartbeat["status"] == "ended"


def test_a_filling_radio_is_given_way_to():
    flight, frames, rates = Flight(), finds(), []
    for free in 100, 60, 100, 10, None:
        flight.free = free
        since = flight.fly(25, frames).now
        rates.append(flight.fly(30, frames).kbits(since))
    assert rates == pytest.approx([2, 0.4, 2, 0.4, 2], abs=0.06)
    assert Flight(mavlink_kbits=1).fly(60, finds()).kbits() == pytest.approx(1, abs=0.03)


def test_an_idle_link_is_never_silent_and_a_restarted_service_sends_its_earlier_tracks():
    earlier = [track(7).published("b0123456789c")]
    flight = Flight(loss=0, run=Run(earlier=earlier)).fly(30)
    assert list(flight.joiner.tracks) == ["b0123456789c-7"] and not flight.of("STATUSTEXT")
    idle = Flight(loss=0).fly(30)
    assert np.diff([time for time, _ in idle.of("TUNNEL")]).max() < 1.1 and idle.kbits() < 0.8


def test_from_run_through_an_autopilot_to_a_station_s_forwarding(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (key := tmp_path / "key").write_text("0123456789abcdef")
    with (
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as autopilot,
        faintsight.listen("udpin:127.0.0.1:0", key_file=key) as listener,
        faintsight.listen("127.0.0.1:0", key_file=key) as by_udp,
    ):
        board, ground = ("127.0.0.1", flights.free_port()), ("127.0.0.1", int(listener.address.rpartition(":")[2]))
        options = [f"--set=geo.{each}" for each in ("fov=50", "pitch=-90", "mavlink=udpin:{}:{}".format(*board))]
        options += [
            "--set=link.mavlink=true",
            "--set=link.mavlink_kbits=20",
            "--key-file",
            key,
            "--udp",
            by_udp.address,
        ]
        with flights.flying(lambda data: autopilot.sendto(data, board)):
            cli("run", "point", f"{SMALL},fps=8,frames=16", "--realtime", *options, "--tracks", "own.jsonl").ok()
        autopilot.setblocking(False)
        messages = []
        with pytest.raises(BlockingIOError):
            while datagram := autopilot.recv(300):
                messages += mavlink.MAVLink(None).parse_buffer(datagram)
                autopilot.sendto(datagram, ground)
        wait_for(lambda: by_udp.poll() or (by_udp.heartbeat or {}).get("status") == "ended")
        wait_for(lambda: listener.poll() or (listener.heartbeat or {}).get("status") == "ended")
        wait_for(lambda: by_udp.poll() or by_udp.tracks == listener.tracks)
    assert any(entry.position for entry in listener.tracks.values())
    assert listener.joiner.thumbnails.keys() == listener.tracks.keys()
    assert {message.get_type() for message in messages} == SENT
    assert {(message.get_srcSystem(), message.get_srcComponent()) for message in messages} == {(1, 191)}
    assert [message.text for message in messages if message.get_type() == "STATUSTEXT"][-1] == "faintsight has stopped"
    assert {path.name for path in (tmp_path / "faintsight").glob("*.json")} == {"heard.json", "heard-by-radio.json"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_listen_prints_the_tracks_from_a_serial_radio_and_poses_as_no_ground_station(cli):
    pytest.importorskip("serial")
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    process, codec = start("listen", os.ttyname(theirs)), mavlink.MAVLink(None)
    try:
        (beat, *_) = wait_for(lambda: codec.parse_buffer(os.read(ours, 100)))
        assert (beat.get_type(), beat.type) == ("HEARTBEAT", 0) and beat.get_srcSystem() not in (1, 255)
        cli("listen", os.ttyname(theirs)).refused("another program has the port", "udpin")
        foreign = mavlink.MAVLink_tunnel_message(0, 0, compact.PAYLOAD_TYPE - 1, 3, bytes(128))
        os.write(ours, b"line noise" + as_heard(foreign).get_msgbuf())
        os.write(ours, b"".join(message.get_msgbuf() for _, message in Flight().fly(2, finds()).sent))
        assert '"track":200' in process.stdout.readline()
    finally:
        process.terminate()
        os.close(ours), os.close(theirs)
    assert "0 not ours; 1 tracks" in process.communicate(timeout=60)[1]


def test_mistakes_are_named(cli, tmp_path, caplog):
    with faintsight.listen("127.0.0.1:0") as listener, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as station:
        for _, message in Flight().fly(20).sent:
            station.sendto(message.get_msgbuf(), ("127.0.0.1", int(listener.address.rpartition(":")[2])))
        wait_for(lambda: listener.poll() or f"listen on udpin:{listener.address}" in caplog.text)
    cli("run", "point", SMALL, "--set", "link.mavlink=true").refused("link.mavlink needs geo.mavlink")
    cli("listen", "udpin:127.0.0.1:0", "--jsonl", "-").refused("no frames' reports", "--tracks")
    cli("view", f"{tmp_path}/ttyUSB0,57600").refused("ttyUSB0", "No such file")


@pytest.mark.parametrize("text", ["COM3", "com12,57600", "/dev/ttyUSB0", "/dev/cu.a b, 57600", "tcp:a:5760", ":5570"])
def test_addresses_are_told_from_recordings(text):
    assert is_address(text) and not is_address("flights/monday") and not is_address(str(ROOT))
