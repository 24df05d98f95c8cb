"""`doctor` with a config: each fault of an aircraft is named with its remedy."""

import json
import os
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from faintsight.app import doctor
from faintsight.app.doctor import checkup, disk, links, picture, software, uart, vehicle
from faintsight.app.doctor.trial import Speed, Trial
from faintsight.app.timing import time_bundle
from faintsight.geo.mavlink import Autopilot
from faintsight.settings import resolve
from figures import ground, with_figures
from flights import mavlink
from helpers import wait_for
from telemetry_radio import as_heard, radio_status, station_heartbeat

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
PX4, SMALL = mavlink.MAV_AUTOPILOT_PX4, "sim:movers,width=160,height=120"
CONFIG = {"geo.mavlink": "udpin:127.0.0.1:0", "geo.fov": 50, "geo.pitch": -90, "link.mavlink": True}


def told(findings):
    return "\n".join(f"{each.verdict} {each.topic}: {each.seen} -> {each.remedy}" for each in findings)


@pytest.fixture
def examined(monkeypatch):
    """Hands six seconds of a flight to the connection's hearers, on a clock of its own."""
    from aircraft import made_up_flight

    def examine(config=(), others=True, keep=lambda t, message: True, **flight):
        settings, codec = resolve([("test", CONFIG | dict(config))]), mavlink.MAVLink(None)
        with closing(Autopilot(settings.geo)) as autopilot:
            monitor, heard = vehicle.Monitor(autopilot), []
            for t, packet in made_up_flight(**flight):
                if t > 6:
                    break
                heard += [(t, message) for message in codec.parse_buffer(packet) if keep(t, message)]
            heard += [(6, as_heard(station_heartbeat(), 255, 190))] if others is True else [(6, m) for m in others]
            for t, message in heard:
                for hear in autopilot.hearers:
                    hear(message, 100 + t)
            monkeypatch.setattr(vehicle, "time", SimpleNamespace(monotonic=lambda: 106.0, time=time.time))
            return told([*vehicle.examine(monitor, settings.geo, None), *links.examine(settings.link, monitor)])

    return examine


def gimbal(flags):
    return lambda ms: [mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, ms, flags, [1, 0, 0, 0], 0, 0, 0, 0)]


def test_a_sound_aircraft_passes(examined):
    out = examined()
    assert [line.split(":")[0] for line in out.splitlines()] == [
        f"ok {topic}" for topic in ("autopilot", "pose", "gimbal", "clock", "link")
    ]
    assert "ArduPilot" in out and "20 attitudes and 10 positions" in out and "UTC is the autopilot's" in out
    assert "ok gimbal: it points at a pitch of 0" in examined({"geo.pitch": None}, more=gimbal(44))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"fix": 1}, ["PROBLEM pose: no GPS fix", "outdoors"]),
        ({"config": {"geo.fov": None}}, ["PROBLEM pose", "set geo.fov"]),
        ({"config": {"geo.ground": "rangefinder"}}, ["PROBLEM pose: no height comes from the rangefinder"]),
        ({"keep": lambda t, _: t % 2 == 0}, ["PROBLEM pose: it is stale", "SRn_EXTRA1"]),
        ({"keep": lambda t, _: t % 0.5 == 0, "firmware": PX4}, ["CHECK pose: only 2 attitudes", "MAV_1_MODE"]),
        ({"config": {"geo.pitch": None}}, ["PROBLEM gimbal: none is heard", "geo.pitch", "MNT1_TYPE"]),
        ({"config": {"geo.pitch": None}, "firmware": PX4}, ["PROBLEM gimbal: none is heard", "MAV_n_FORWARD"]),
        ({"config": {"geo.pitch": None}, "firmware": PX4, "more": gimbal(30)}, ["PROBLEM gimbal", "geo.gimbal_frame"]),
        ({"more": gimbal(44)}, ["CHECK gimbal", "geo.mount"]),
        (
            {"config": {"geo.trust_clock": False}, "keep": lambda _, message: message.get_type() != "SYSTEM_TIME"},
            ["CHECK clock", "BRD_RTC_TYPES"],
        ),
        ({"others": [], "firmware": PX4}, ["PROBLEM link: no ground station", "MAV_1_FORWARD = 1"]),
        ({"others": []}, ["PROBLEM link: no ground station", "Don't forward"]),
        (
            {"others": [as_heard(station_heartbeat(), 255, 190), as_heard(radio_status(20), 51, 68)]},
            ["CHECK link", "20% free", "stream rates"],
        ),
        ({"keep": lambda *_: False}, ["PROBLEM autopilot", "no autopilot heard", "PROBLEM link"]),
        ({"config": {"link.mavlink": False}}, ["CHECK link: nothing is sent"]),
        (
            {"config": {"link.udp": "127.0.0.1:9", "link.key_file": "absent"}},
            ["ok link", "PROBLEM link: link.key_file"],
        ),
    ],
)
def test_a_fault_is_named_with_its_remedy(examined, fault, words):
    out = examined(**fault)
    assert all(word in out for word in words), out


def test_a_wrong_baud_rate_and_a_port_that_is_taken():
    pytest.importorskip("serial")
    ours, theirs = os.openpty()
    geo = resolve([("test", {"geo.mavlink": os.ttyname(theirs)})]).geo
    with closing(Autopilot(geo)) as first:
        monitor = vehicle.Monitor(first)
        wait_for(lambda: os.write(ours, b"\x80\x00\xf8" * 9) and monitor.counts["BAD_DATA"])
        assert "same baud rate" in told(vehicle.examine(monitor, geo, None))
        with closing(Autopilot(geo)) as second:
            wait_for(lambda: "another program" in second.trouble())
            assert "deploy doctor" in told(vehicle.examine(vehicle.Monitor(second), geo, None))
    os.close(ours), os.close(theirs)


def test_a_pi_5_s_debug_connector_and_the_serial_console(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "ROOT", tmp_path)
    files = {"proc/device-tree/model": "Raspberry Pi 5", "proc/cmdline": "console=serial0,115200", "dev/ttyAMA10": ""}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "dev/serial0").symlink_to("ttyAMA10")
    out = told(uart.examine("/dev/serial0", heard=False))
    assert "debug connector" in out and "/dev/ttyAMA0" in out and "login shell off" in out
    assert not told(uart.examine("/dev/ttyAMA0", heard=False))


def trial(blur=0, search_fps=60.0, **changes):
    pixels = with_figures(ground(320, 256), [(x, y) for x in range(20, 300, 40) for y in range(30, 240, 50)])
    pixels = cv2.GaussianBlur(pixels, (0, 0), blur) if blur else pixels
    speed = Speed("320x256", 8, "cpu", 1, 30.0, search_fps, max(1 - search_fps / 30, 0), 20, 30)
    return Trial(**{"name": "it", "pixels": pixels, "status": "ok", "speed": speed, **changes})


@pytest.mark.parametrize(
    ("seen", "config", "words"),
    [
        ({}, {}, ["ok camera", "ok focus", "ok speed"]),
        ({"blur": 4}, {}, ["CHECK focus", "focus the lens"]),
        ({}, {"camera.source": "picamera2:0", "camera.focus": 2}, ["PROBLEM focus: the lens is set to 0.5 m"]),
        ({"status": "featureless"}, {}, ["PROBLEM camera", "lens cap"]),
        ({}, {"fps": 60}, ["CHECK camera", "not 60"]),
        ({"search_fps": 15}, {}, ["CHECK speed", "fps = 12"]),
        ({"search_fps": 15, "needs_every_frame": True}, {}, ["PROBLEM speed", "needs every frame"]),
        ({"search_fps": 2}, {}, ["PROBLEM speed"]),
    ],
)
def test_the_picture_and_the_speed_are_judged(seen, config, words):
    out = told(picture.examine(trial(**seen), resolve([("test", config)]), "point"))
    assert all(word in out for word in words), out


@pytest.mark.parametrize("sigma", [1, 3])
def test_blur_is_measured_in_pixels_through_noise(sigma):
    squares = np.kron(np.indices((4, 5)).sum(0) % 2, np.full((64, 64), 3000.0))
    pixels = cv2.GaussianBlur(squares, (0, 0), sigma) + np.random.default_rng(0).normal(8000, 20, squares.shape)
    assert picture.blur(pixels.astype(np.uint16)) == pytest.approx(sigma, rel=0.3)
    assert picture.blur(np.random.default_rng(0).integers(90, 110, (200, 200), np.uint8)) is None


def test_a_disk_that_is_full_slow_or_closed(tmp_path, monkeypatch):
    def examine(free_gb, speed):
        monkeypatch.setattr(disk.shutil, "disk_usage", lambda _: SimpleNamespace(free=free_gb * 1e9))
        return told(disk.examine(resolve([("test", {"record.folder": str(tmp_path / "a/b")})]).record, trial(), speed))

    assert examine(50, 20).startswith("ok")
    assert examine(0.3, 20).startswith("PROBLEM") and "cannot be written" in examine(50, None)
    assert examine(50, 1).startswith("CHECK") and "for about 6 minutes" in examine(1, 20)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(software, "examine", lambda: [])
    monkeypatch.setattr(checkup, "shipped_names", lambda: ["point"])
    monkeypatch.setattr(
        checkup, "time_in_own_process", lambda name, given, *_: time_bundle(name, given, (160, 120), 0.05)
    )


def test_findings_and_timings_are_saved_without_secrets(cli, quick, tmp_path):
    (tmp_path / "a.toml").write_text("camera.source = 'rtsp://me:hunter2@127.0.0.1:9/a'\ncamera.timeout = 0.2")
    checked = cli("doctor", "--config", "a.toml", "--seconds", 0.1, "--save", "a.json").refused("camera")
    saved = (tmp_path / "a.json").read_text()
    assert "hunter2" not in saved + checked.out and json.loads(saved)["settings"]["camera.timeout"] == 0.2
    assert json.loads(saved)["timings"]["shipped"][0]["fps"] > 0
    cli("doctor", "--config", "a.toml", "--save", "a.json").refused("already exists")
    cli("doctor", "--config", "a.toml", "--save", "a.toml", "--overwrite").refused("would replace an input")


@pytest.mark.parametrize("bundle", ["point", "transient"])
def test_the_bundle_is_timed_on_the_configured_source(cli, quick, tmp_path, bundle):
    cli("doctor", bundle, "--set", f"camera.source={SMALL},fps=20,frames=9999", "--seconds", 0.5, "--save", "a.json")
    timing = json.loads((tmp_path / "a.json").read_text())["timings"]["camera"]
    assert (timing["size"], timing["camera_fps"]) == ("160x120", 20) and timing["search_fps"] > 0


def test_an_absent_camera_and_a_config_without_one(cli, quick):
    assert (
        "No such file"
        in cli("doctor", "--set", "camera.source=/dev/video-absent", "--seconds", 0.3).refused("camera").out
    )
    assert "set camera.source" in cli("doctor", "point").refused("camera").out
