"""A real gst-launch pipe."""

import itertools
import os
import signal
import sys

import psutil
import pytest

from board_helpers import heartbeat, recovers
from faintsight import open_source
from helpers import ROOT, wait_for

pytestmark = pytest.mark.system


@pytest.fixture
def launches(monkeypatch, tmp_path):
    """For each start of gst-launch so far, its process id and its words."""
    (tmp_path / "gst-launch-1.0").symlink_to(ROOT / "tests/system/stand_ins/gst-launch-1.0")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("LAUNCHES", str(tmp_path / "launches"))
    return lambda: [line.split(" ", 1) for line in (tmp_path / "launches").read_text().splitlines()]


def test_frames_come_whole_and_in_bgr_at_a_width_that_would_be_padded(launches):
    camera = {"size": "162x122", "pixels": "colour", "exposure_ms": 2, "gain": 4}
    with open_source("csi:1", fps=29.97, camera=camera) as source:
        frames = list(itertools.islice(source, 5))
    for frame in frames:
        assert frame.pixels.shape == (122, 162, 3)
        red = frame.pixels[frame.pixels[..., 2] > 200]
        assert 900 < len(red) < 1400 and red[:, :2].mean() < 30
    pid, words = launches()[-1]
    for word in "sensor-id=1", "framerate=2997/100", 'exposuretimerange="2000000 2000000"', 'gainrange="4 4"':
        assert word in words
    wait_for(lambda: not running(int(pid)))


def test_a_child_that_freezes_or_dies_is_replaced_and_none_is_left(launches, spawn, listener):
    words = "run", "point", "csi:0", "--set", "camera.size=160x120", "--udp", listener.address
    process = spawn(sys.executable, "-m", "faintsight", *words)
    for fault in signal.SIGSTOP, signal.SIGKILL:
        recovers(listener, lambda fault=fault: os.kill(int(launches()[-1][0]), fault))
    process.terminate()
    assert process.wait(60) == 0
    assert len(launches()) >= 3
    wait_for(lambda: not any(map(running, (int(pid) for pid, _ in launches()))))


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_gstreamers_complaint_reaches_the_heartbeat(launches, spawn, listener):
    spawn(sys.executable, "-m", "faintsight", "run", "point", "csi:9", "--udp", listener.address)
    wait_for(lambda: "absent-camera" in heartbeat(listener, "no-camera")["camera"])
