"""Runs inside the virtual machine at each boot, and does what a board's owner would. The console shows its progress."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
link.bind(("127.0.0.1", 5570))
link.settimeout(300)


def sh(command):
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(done.stdout, flush=True)
    assert not done.returncode, command
    return done.stdout


def heartbeat(wanted):
    deadline = time.monotonic() + 400
    while not ((beat := json.loads(link.recv(2000))).get("type") == "heartbeat" and wanted(beat)):
        assert time.monotonic() < deadline, beat
    print(beat, flush=True)
    return beat


def passed(step):
    print(f"PASSED {step}", flush=True)


def first_boot():
    sh("modprobe vivid n_devs=1 node_types=0x1 && udevadm settle")
    sh("sh /faintsight-kit/install.sh")
    run = heartbeat(lambda beat: beat["frames"] > 3)["run"]
    assert "320x180, grey, 16 bits" in sh("journalctl -u faintsight -o cat")
    assert "/dev/video0" in sh("faintsight doctor")
    passed("Y16 frames in the hardened unit")

    Path("/sys/bus/platform/drivers/vivid/unbind").write_text("vivid.0")
    frames = heartbeat(lambda beat: "No such file" in beat.get("camera", ""))["frames"]
    sh("rmmod vivid && modprobe vivid n_devs=1 node_types=0x1")
    assert heartbeat(lambda beat: beat["frames"] > frames + 3)["run"] == run
    passed("unplugged and plugged in again")

    sh("systemctl kill --signal=STOP faintsight")
    heartbeat(lambda beat: beat["run"] != run and beat["frames"])
    assert "Watchdog timeout" in sh("journalctl -u faintsight -o cat")
    passed("restarted by the watchdog")

    sh("systemctl stop faintsight")
    assert sh("systemctl show -p Result -p ExecMainStatus --value faintsight").split() == ["success", "0"]
    assert "current  release 2" in sh("sh /faintsight-kit/install.sh")
    passed("stopped and updated")
    # A reset with no flush, as in a power cut.
    Path("/proc/sysrq-trigger").write_text("b")


def second_boot():
    heartbeat(lambda beat: beat["status"] == "no-camera")
    status = sh("faintsight deploy status")
    assert "current  release 2" in status and "active (running)" in status and "another release" not in status
    passed("started at boot without a camera")
    assert "current  release 1" in sh("faintsight deploy rollback")
    assert "releases/1/" in sh("systemctl show -p ExecStart faintsight")
    passed("rolled back")


try:
    second_boot() if os.path.lexists("/opt/faintsight/current") else first_boot()
finally:
    sh("journalctl -u faintsight -o cat -n 40")
