"""The real picamera2 on libcamera's virtual camera, in Debian 13's Python 3.13 and numpy 2.2."""

import itertools
import json
import signal
import subprocess

import pytest

from board_helpers import finished, heartbeat, recovers
from helpers import ROOT

pytestmark = pytest.mark.system

ENTER = """
root=$1 edge=$2 stand_ins=$3 scratch=$4; shift 4
mount -t tmpfs none "$root/tmp" && mount -t tmpfs none "$root/dev"
mkdir -p "$root/proc" "$root/sys" "$root/tmp/edge"
mount --rbind /proc "$root/proc" && mount --rbind /sys "$root/sys" && mount --bind "$edge" "$root/tmp/edge"
touch "$root/dev/udmabuf" "$root/dev/null" && mount --bind /dev/null "$root/dev/null"
cp "$stand_ins/adapted.py" "$scratch/no_dmabuf.so" "$root/tmp"
mount --bind "$stand_ins" "$root/usr/share/libcamera/pipeline/virtual"
export PYTHONPATH=/tmp/edge:/site
exec chroot "$root" /lib64/ld-linux-x86-64.so.2 --preload /tmp/no_dmabuf.so /usr/bin/python3.13 /tmp/adapted.py "$@"
"""


@pytest.fixture
def run(parts, spawn, tmp_path):
    stand_ins = ROOT / "tests/system/stand_ins/virtual_camera"
    finished("gcc", "-shared", "-fPIC", "-o", tmp_path / "no_dmabuf.so", stand_ins / "no_dmabuf.c").ok()
    enter = "unshare", "-m", "sh", "-ec", ENTER, "sh", parts / "libcamera", ROOT / "edge", stand_ins, tmp_path
    return lambda *words, **options: spawn(*enter, "run", "point", *words, **options)


def test_a_stalled_camera_is_reported_and_opened_again(run, listener, tmp_path):
    with (tmp_path / "lines").open("w") as lines:
        process = run("picamera2:0", "--udp", listener.address, "--jsonl", "-", stdout=lines)
    recovers(listener, lambda: process.send_signal(signal.SIGUSR1))
    process.terminate()
    assert process.wait(60) == 0
    reports = [json.loads(line) for line in (tmp_path / "lines").read_text().splitlines()]
    steps = [(b["t"] - a["t"], b["frame"] - a["frame"]) for a, b in itertools.pairwise(reports)]
    assert min(steps)[0] >= 0 and min(frames for _, frames in steps) >= 1
    assert max(steps)[0] > 2 and max(steps)[1] > 1


def test_colour_and_an_absent_second_camera(run, listener):
    colour = run("picamera2:0", "--set", "camera.pixels=colour", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert json.loads(colour.stdout.readline())["status"] == "ok"
    colour.terminate()
    assert "640x480, colour, 8 bits" in colour.communicate(timeout=60)[1]
    run("picamera2:1", "--udp", listener.address)
    heartbeat(listener, "no-camera", camera="libcamera lists no such camera: check the ribbon cable")


def test_a_control_that_the_camera_lacks_is_refused(run):
    process = run("picamera2:0", "--set", "camera.exposure_ms=2", stderr=subprocess.PIPE)
    assert "has no ExposureTime" in process.communicate(timeout=120)[1]
    assert process.returncode == 2
