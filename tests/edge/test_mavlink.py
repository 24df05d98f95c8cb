import math
import os
import random
import socket
import sys
import time
from contextlib import closing

import numpy as np
import pytest

import faintsight
import flights
from faintsight.core.signals import Stop
from faintsight.geo.attitude import quaternion_of
from faintsight.geo.locator import Locator
from faintsight.geo.mavlink import RATES, Autopilot, _Requests
from faintsight.geo.telemetry import Telemetry
from faintsight.settings.geo import GeoSettings
from faintsight.sources.pacing import pace
from flights import HOME, attitude_message, mavlink, place_message
from fuzzing import SCALE
from helpers import wait_for

SMALL = "sim:movers,width=160,height=120,objects=2,snr=25"


def heard(*entries, **settings):
    """Each entry is an arrival time, a message, and optionally its system and component. All go through the codec."""
    telemetry = Telemetry(GeoSettings(**settings))
    for arrived, message, *sender in entries:
        telemetry.take(
            mavlink.MAVLink(None).parse_char(message.pack(mavlink.MAVLink(None, *sender or (1, 1)))), arrived
        )
    return telemetry


def hovering(attitude=(0, 0, 90)):
    return [(10, place_message(5000)), (10, attitude_message(5000, attitude))]


def gimbal(flags, attitude=(0, -60, 30), device=0):
    quaternion = quaternion_of(attitude)
    return mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, 77, flags, quaternion, 0, 0, 0, 0, 0, 0, device)


def greeting(firmware):
    return 10, mavlink.MAVLink_heartbeat_message(2, getattr(mavlink, f"MAV_AUTOPILOT_{firmware}"), 0, 0, 4, 3)


def test_exact_geometry_over_loopback_through_north():
    # Frames are read late, so that a busy machine cannot make a pose stale.
    errors = flights.mavlink_errors(seconds=1.6, behind=1.0)
    assert len(errors) > 100
    assert errors.max() < 0.5


def test_queues_add_no_error_and_a_backlog_is_stale():
    delays = np.random.default_rng(0).uniform(0, 0.3, 30)
    delays[0] = 0
    entries = [(10, place_message(5000))]
    for n, delay in enumerate(delays):
        entries += [
            (10 + n / 10 + delay, make(5000 + 100 * n))
            for make in (place_message, lambda ms: attitude_message(ms, (0, 0, ms / 50)))
        ]
    assert heard(*entries).pose(12.05).attitude[2] == pytest.approx(141, abs=0.05)
    assert heard(*entries, (20, place_message(8100))).pose(20) is None


def test_an_autopilot_that_restarts_is_followed():
    assert heard(*hovering(), (30, place_message(900, height=7))).pose(30).above_takeoff == 7


@pytest.mark.parametrize(("flags", "yaw"), [(0, 120), (16, 30), (32, 120), (48, 120), (64, 30)])
def test_a_gimbal_s_yaw_counts_from_what_its_flags_say(flags, yaw):
    pose = heard(*hovering((20, 10, 90)), (10, gimbal(flags), 1, 154)).pose(10)
    assert pose.gimbal == pytest.approx((0, -60, yaw), abs=1e-3)


@pytest.mark.parametrize(("before", "flags"), [([], 30), ([greeting("PX4")], 30), ([greeting("PX4")], 12)])
def test_px4_s_servo_gimbal_gives_no_pose_until_a_setting_says_what_it_counts_from(before, flags):
    flight = *before, *hovering((20, -10, 120)), (10, gimbal(flags, (0, -45, 15)))
    assert heard(*flight).pose(10) is None
    assert heard(*flight).trouble() == "set geo.gimbal_frame"
    assert heard(*flight, pitch=-90).pose(10).gimbal is None
    assert heard(*flight, gimbal_frame="heading").pose(10).gimbal == pytest.approx((0, -45, 135), abs=1e-3)
    assert heard(*flight, gimbal_frame="north").pose(10).gimbal == pytest.approx((0, -45, 15), abs=1e-3)
    on_body = flights.turn(heard(*flight, gimbal_frame="body").pose(10).gimbal)
    assert (on_body.inv() * flights.turn((20, -10, 120)) * flights.turn((0, -45, 15))).magnitude() < 1e-5


@pytest.mark.parametrize(
    ("firmware", "flags", "component", "yaw"),
    [("ARDUPILOTMEGA", 12, 1, 120), ("ARDUPILOTMEGA", 60, 1, 120), ("PX4", 30, 154, 30), ("PX4", 44, 1, 120)],
)
def test_other_gimbals_need_no_setting(firmware, flags, component, yaw):
    pose = heard(greeting(firmware), *hovering(), (10, gimbal(flags), 1, component)).pose(10)
    assert pose.gimbal == pytest.approx((0, -60, yaw), abs=1e-3)


@pytest.mark.parametrize("device", [0, 1, 154])
@pytest.mark.parametrize(("flags", "own_yaw"), [(44, 30), (76, 120)])
def test_a_gimbal_that_ardupilot_repeats_is_one_gimbal(device, flags, own_yaw):
    start = greeting("ARDUPILOTMEGA"), *hovering()
    own, repeated = (10, gimbal(flags, (0, -60, own_yaw)), 1, 154), (10, gimbal(44, (0, -60, 30), device))
    for order in (own, repeated), (repeated, own):
        assert heard(*start, *order).pose(10).gimbal == pytest.approx((0, -60, 120), abs=1e-3)


def test_two_gimbals_that_part_are_told_apart():
    both = [(10 + n, gimbal(44, (0, -60, 30 + 20 * n * (part > 1))), 1, part) for n in range(4) for part in (1, 154)]
    assert heard(*hovering(), *both[:4]).trouble() is None
    assert heard(*hovering(), *both).trouble() == "set geo.gimbal to 1 or 154"


def test_either_gps_receiver_may_have_the_fix():
    def first(kind):
        return mavlink.MAVLink_gps_raw_int_message(0, kind, 0, 0, 0, 0, 0, 0, 0, 9, h_acc=8000)

    second = 10, mavlink.MAVLink_gps2_raw_message(0, 6, 0, 0, 0, 0, 0, 0, 0, 20, 0, 0, h_acc=20)
    for kind in 1, 3:
        assert heard(*hovering(), second, (10.1, first(kind))).pose(10.1).accuracy == 0.02
    assert heard(*hovering(), second, (16, first(1))).trouble() == "no GPS fix"


def test_an_autopilot_that_cannot_give_the_rates_is_asked_ever_less_often_until_it_restarts():
    telemetry = heard(*hovering())
    requests = _Requests(telemetry)
    assert [now for now in range(200) if requests.due(now)] == [0, 5, 15, 35, 75, 135, 195]
    restarted = place_message(900)
    restarted.pack(mavlink.MAVLink(None, 1, 1))
    telemetry.take(restarted, 200)
    assert requests.due(200)


def test_other_senders_are_not_mistaken_for_ours():
    other = (10, place_message(1000, (1, 1)), 2, 1)
    assert heard(*hovering(), other).trouble() == "set geo.system to 1 or 2"
    assert heard(*hovering(), other).pose(10) is None
    assert heard(*hovering(), other, system=2).pose(10).lat == 1
    assert heard(*hovering(), (10.1, attitude_message(5100, (0, 0, 0)), 1, 154)).pose(10.1).attitude[
        2
    ] == pytest.approx(90)
    gimbals = (10, gimbal(64, device=1)), (10, gimbal(64, (0, -10, 0), device=2))
    assert heard(*hovering(), *gimbals).pose(10) is None
    assert heard(*hovering(), *gimbals, gimbal=2).pose(10).gimbal[1] == pytest.approx(-10)


@pytest.mark.parametrize(
    ("centimetres", "facing", "quality", "height"),
    [(4000, 25, 0, 20), (5000, 25, 0, None), (4000, 0, 0, None), (4000, 25, 1, None)],
)
def test_only_a_valid_downward_range_counts(centimetres, facing, quality, height):
    message = mavlink.MAVLink_distance_sensor_message(
        5000, 10, 5000, centimetres, 0, 0, facing, 255, signal_quality=quality
    )
    assert heard(*hovering((60, 0, 0)), (10, message)).pose(10).above_ground == pytest.approx(height)


@pytest.mark.parametrize(("north", "spacing", "height"), [(0, 100, 70), (0, 0, None), (0.1, 100, None)])
def test_only_terrain_below_the_vehicle_counts(north, spacing, height):
    message = mavlink.MAVLink_terrain_report_message(
        round((HOME[0] + north) * 1e7), round(HOME[1] * 1e7), spacing, 430, 70, 0, 9
    )
    assert heard(*hovering(), (10, message)).pose(10).above_terrain == height


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("mount", [{"pitch": -90}, {}, {"gimbal_frame": "body"}], ids=str)
def test_messages_of_random_bytes_give_a_position_on_earth_or_none(mount):
    rng, settings, codec = random.Random(0), GeoSettings(fov=50, **mount), mavlink.MAVLink(None, 1, 1)
    kinds = [mavlink.mavlink_map[getattr(mavlink, f"MAVLINK_MSG_ID_{name}")] for name in ("HEARTBEAT", *RATES)]
    positions = []
    for _ in range(30 * SCALE):
        telemetry = Telemetry(settings)
        for tick in range(1, 9):
            kind = rng.choice(kinds)
            payload = bytes(rng.choice([0, 0, 255, rng.randrange(256)]) for _ in range(kind.unpacker.size))
            noise = mavlink.MAVLink_message(kind.id, kind.msgname)._pack(codec, kind.crc_extra, payload)
            usual = place_message(100 * tick).pack(codec), attitude_message(100 * tick, (0, 0, 0)).pack(codec)
            for packet in *usual, noise:
                telemetry.take(codec.decode(bytearray(packet)), tick / 10)
            if pose := telemetry.pose(tick / 10):
                positions += Locator(settings).locate(pose, flights.SHAPE, np.ones(1), np.ones(1)).positions()
    assert any(positions) and all(abs(at.lat) <= 90 and at.radius < math.inf for at in positions if at)


def test_the_fix_the_time_and_broken_numbers():
    def fix(kind):
        return 10, mavlink.MAVLink_gps_raw_int_message(0, kind, 0, 0, 0, 0, 0, 0, 0, 9, h_acc=8000)

    assert heard(*hovering(), fix(3)).pose(10).accuracy == 8
    assert heard(*hovering(), fix(1)).pose(10) is None
    assert heard((10, place_message(5000, (0, 0)))).pose(10) is None
    assert heard(*hovering((math.nan, 0, 0))).pose(10).attitude is None
    assert (
        heard(*hovering(), (10.4, mavlink.MAVLink_system_time_message(1_800_000_000_000_000, 5000))).utc_offset
        == 1.8e9 - 10
    )
    assert heard(*hovering(), (10, mavlink.MAVLink_system_time_message(0, 5000))).utc_offset is None


def located_over(spec, connect):
    """Flies until a frame has a pose, then returns what the autopilot was sent. `connect` gives a write and a read."""
    with flights.camera_with(iter(time.monotonic, None), mavlink=spec) as source:
        assert next(source.frames).pose is None
        assert source.metrics[0]()["pose"] != "ok"
        write, read = connect()
        write(b"\xfd\x09 line noise" * 3 + bytes(300))
        with flights.flying(write):
            wait_for(lambda: next(source.frames) and source.metrics[0]() == {"pose": "ok"})
        wait_for(lambda: next(source.frames).pose is None)
        assert source.metrics[0]() == {"pose": "stale"}
        codec, sent = mavlink.MAVLink(None), []
        wait_for(lambda: sent.extend(codec.parse_buffer(read()) or []) or len(sent) > len(RATES))
    assert {(message.get_srcSystem(), message.get_srcComponent()) for message in sent} == {(1, 191)}
    beats = [message for message in sent if message.get_type() == "HEARTBEAT"]
    requests = [message for message in sent if message.get_type() != "HEARTBEAT"]
    assert {(beat.type, beat.autopilot) for beat in beats} == {(18, 8)}
    assert {(each.get_type(), each.command, each.target_system) for each in requests} == {("COMMAND_LONG", 511, 1)}
    assert (30, 40_000) in {(request.param1, request.param2) for request in requests}


def test_tcp_sends_nothing_but_heartbeats_and_requests_for_rates():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        links = []

        def connect():
            links.append(server.accept()[0])
            return links[0].sendall, lambda: links[0].recv(4096)

        located_over(f"tcp:127.0.0.1:{server.getsockname()[1]}", connect)
        links[0].close()


def test_udpout_makes_itself_known():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as router:
        router.bind(("127.0.0.1", 0))
        router.settimeout(60)

        def connect():
            _, board = router.recvfrom(4096, socket.MSG_PEEK)
            return lambda data: router.sendto(data, board), lambda: router.recv(4096)

        located_over(f"udpout:127.0.0.1:{router.getsockname()[1]}", connect)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_serial_port():
    pytest.importorskip("serial")
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    located_over(
        f"{os.ttyname(theirs)},921600", lambda: (lambda data: os.write(ours, data), lambda: os.read(ours, 4096))
    )
    os.close(ours)
    os.close(theirs)


def test_run_locates_tracks_and_a_replay_gives_the_same_positions(cli):
    port, link = flights.free_port(), socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    geo = ["--set", "geo.fov=50", "--set", "geo.pitch=-90", "--set", f"geo.mavlink=udpin:127.0.0.1:{port}"]
    with closing(link), flights.flying(lambda data: link.sendto(data, ("127.0.0.1", port))):
        live = cli(
            "run", "point", f"{SMALL},fps=8,frames=16", "--realtime", *geo, "--record", "rec", "--jsonl", "-"
        ).ok()
    rows = [row for line in live.lines for row in line["detections"]]
    located = [row for row in rows if "lat" in row]
    assert located
    assert all(row["ground"] == "take-off" and row["track"] and abs(row["lat"] - HOME[0]) < 0.01 for row in located)
    assert [row for line in cli("run", "point", "rec", "--jsonl", "-").ok().lines for row in line["detections"]] == rows


def test_a_slow_file_gets_the_pose_of_when_each_frame_is_due(monkeypatch):
    asked = []
    monkeypatch.setattr(Autopilot, "at", lambda _, moment: asked.append(moment - time.monotonic()) or (None, None))
    with faintsight.open_source(f"{SMALL},fps=2,frames=3", realtime=True, geo={"mavlink": "udpin:127.0.0.1:0"}) as clip:
        pace(clip, Stop())
        assert len(list(clip)) >= 2
    assert len(asked) == 3 and max(asked) <= 0


def test_old_footage_never_gets_the_pose_of_now(cli):
    result = cli(
        "run", "point", f"{SMALL},frames=4", "--set", "geo.mavlink=udpin:127.0.0.1:0", "--set", "geo.fov=50"
    ).ok()
    assert "nothing is located" in result.err


def test_a_wrong_connection_is_refused(cli):
    cli("run", "point", SMALL, "--realtime", "--set", "geo.mavlink=14550").refused("geo.mavlink", "udpin:HOST:PORT")


@pytest.mark.parametrize("trusted", [True, False])
def test_a_camera_s_frames_get_utc_from_a_trusted_clock(trusted):
    with flights.camera_with([time.monotonic() - 100], trust_clock=trusted) as source:
        assert next(source.frames).utc == (pytest.approx(time.time() - 100, abs=30) if trusted else None)
