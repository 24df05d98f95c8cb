"""A real RTSP server, mediamtx."""

import itertools
import json
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from board_helpers import heartbeat, more_frames
from helpers import wait_for
from rtsp_camera import PASSWORD, RtspCamera

pytestmark = pytest.mark.system


@pytest.fixture
def camera(parts, tmp_path):
    with closing(RtspCamera(parts, tmp_path)) as camera:
        yield camera


@pytest.fixture
def run(spawn, listener):
    command = sys.executable, "-m", "faintsight", "run", "point"
    return lambda *words: spawn(*command, *words, "--udp", listener.address, stderr=subprocess.PIPE)


def test_a_server_that_is_absent_frozen_killed_and_restarted(camera, run, listener, tmp_path):
    process = run(camera.address, "--jsonl", tmp_path / "lines.jsonl")
    beats = [heartbeat(listener, "no-camera")]
    camera.start()
    more_frames(listener)
    wait_for(lambda: any(len(line["detections"]) == 2 for line in listener.poll()))
    for fault, cure in [
        (lambda: camera.server.send_signal(signal.SIGSTOP), lambda: camera.server.send_signal(signal.SIGCONT)),
        (camera.kill, camera.start),
    ]:
        fault()
        beats.append(heartbeat(listener, "no-camera"))
        cure()
        more_frames(listener)
    camera.server.send_signal(signal.SIGSTOP)
    assert heartbeat(listener, "no-camera")["outages"] >= 4
    process.terminate()
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 0, said
    assert said.count("160x128, grey") >= 3
    written = (tmp_path / "lines.jsonl").read_text()
    assert PASSWORD not in said + written + str(beats)
    reports = [json.loads(line) for line in written.splitlines()]
    assert all(a["t"] <= b["t"] and a["frame"] < b["frame"] for a, b in itertools.pairwise(reports))
    assert f"{reports[-1]['frame'] + 1 - len(reports)} dropped" in said


def test_a_wrong_password_is_no_camera_and_is_not_printed(camera, run, listener):
    camera.start()
    process = run(camera.address.replace(PASSWORD, "letmein"))
    wait_for(lambda: "password" in heartbeat(listener, "no-camera")["camera"])
    process.terminate()
    assert "letmein" not in process.communicate(timeout=60)[1]
