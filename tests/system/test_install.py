"""Real installs, as root, in namespaces with private layers over /etc, /opt, /usr/local and /var."""

import hashlib
import os
import re
import shutil
import socket
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from board_helpers import finished, heartbeat, local_kit, unhealthy_kit, unpacked
from helpers import ROOT, wait_for
from rtsp_camera import free_port

pytestmark = pytest.mark.system

STAND_INS = ROOT / "tests/system/stand_ins"
UNIT = "/etc/systemd/system/faintsight.service"
# The service's user may not be able to reach the tests' own libraries where they lie.
LIBRARIES = {"libraries.pth": "/run/libraries"}
BOOT = """
card=$1
mount -t tmpfs -o mode=755 none /run
mkdir /run/libraries /run/sshd && mount --bind "$2" /run/libraries
cp "$3/systemctl" "$3/dying_installer.py" /run
for folder in etc opt usr/local var; do
    mkdir -p "$card/$folder/upper" "$card/$folder/work"
    mount -t overlay none -o "lowerdir=/$folder,upperdir=$card/$folder/upper,workdir=$card/$folder/work" "/$folder"
done
cp /run/systemctl /usr/local/bin
echo booted
read -r _
"""


class Board:
    """`card` is what survives a power cut."""

    def __init__(self, card):
        self.card, self._power = card, None

    def boot(self):
        command = ["unshare", "-mpf", "--mount-proc", "--kill-child", "bash", "-ec", BOOT, "boot", self.card]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._power = subprocess.Popen([*command, sysconfig.get_path("purelib"), STAND_INS], **pipes)
        assert self._power.stdout.readline() == b"booted\n"
        spaces = f"/proc/{self._power.pid}/ns"
        environment = "env", "-i", "PATH=/usr/local/bin:/usr/bin:/usr/sbin"
        self.enter = "nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children", *environment

    def cut(self):
        """When the first process ends, the kernel kills the rest."""
        self._power.communicate()

    def run(self, *command):
        return finished(*self.enter, *command)

    def sh(self, script):
        return self.run("sh", "-ec", script).ok().out.strip()

    def install(self, kit):
        return self.run("sh", unpacked(kit) / "install.sh")

    def dying(self, step, kit, action="install"):
        return self.run("/usr/bin/python3", "-I", "/run/dying_installer.py", step, unpacked(kit), action)

    def current(self):
        """The current release's number, and a checksum of all that it needs."""
        link = self.card / "opt/upper/faintsight/current"
        if not link.is_symlink():
            return None
        digest = hashlib.sha256()
        for path in sorted(link.resolve().rglob("*")):
            if path.is_file() and not path.is_symlink() and path.suffix != ".pyc" and path.name != "release.json":
                digest.update(path.read_bytes())
        return link.readlink().name, digest.hexdigest()


@pytest.fixture
def board():
    # In memory, because every power cut flushes the disk that the card lies on.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        board = Board(Path(folder, "card"))
        board.boot()
        yield board
        board.cut()


def kit_with(folder, name, config=None):
    if config:
        (folder / f"{name}.toml").write_text(config)
    return local_kit(folder / f"{name}.tar", config=config and folder / f"{name}.toml", files=LIBRARIES)


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    return kit_with(tmp_path_factory.mktemp("kit"), "kit")


def test_the_service_runs_unprivileged_and_the_unit_passes_systemds_checks(board, tmp_path, listener):
    config = f"link.udp = ['{listener.address}']\ncamera.source = 'rtsp://me:hunter2@127.0.0.1:{free_port()}/a'"
    installed = board.install(kit_with(tmp_path, "kit", config)).ok()
    assert "active (running)" in installed.out
    heartbeat(listener, "no-camera", provider="cpu")
    assert board.sh("stat -c %U /proc/$(cat /run/service.pid)") == "faintsight"
    assert "current  release 1" in board.sh("faintsight deploy status")
    assert board.sh(f"systemd-analyze verify --recursive-errors=no {UNIT} 2>&1") == ""
    assert board.sh("/usr/bin/systemctl --root=/ is-enabled faintsight") == "enabled"
    exposure = re.search(r"level for .*: ([0-9.]+)", board.sh(f"systemd-analyze security --offline=true {UNIT}"))
    assert float(exposure[1]) < 4
    assert "hunter2" not in installed.err + board.sh("cat /run/journal /proc/$(cat /run/service.pid)/cmdline")
    search = "grep -rls hunter2 /opt/faintsight /etc/faintsight /var/lib/faintsight || true"
    assert board.sh(search) == "/opt/faintsight/releases/1/config/config.toml"
    assert board.run("runuser", "-u", "nobody", "--", "sh", "-c", search).ok().out == ""


def test_a_bad_bundle_and_a_service_that_dies_both_leave_the_old_release_running(board, kit, tmp_path):
    board.install(kit).ok()
    before, pid = board.current(), board.sh("cat /run/service.pid")
    failed = board.install(unhealthy_kit(tmp_path / "bad.tar", LIBRARIES))
    assert failed.status == 2 and "health check" in failed.err and "another result" in failed.err
    assert (board.current(), board.sh("cat /run/service.pid")) == (before, pid)

    failed = board.install(kit_with(tmp_path, "dies", "camera.source = '/no/such/video.mp4'"))
    assert failed.status == 2 and "release 1 runs again" in failed.err
    assert (board.current(), board.sh("ls /opt/faintsight/releases")) == (before, "1")
    assert "active (running)" in board.sh("faintsight deploy status")


def test_a_service_that_dies_at_its_first_frame_is_taken_off_again(board, tmp_path):
    cv2.imwrite(str(tmp_path / "small.png"), np.eye(8, dtype=np.uint8) * 255)
    failed = board.install(kit_with(tmp_path, "kit", "ignore = 'small.png'\ncamera.source = 'sim:spots'"))
    assert failed.status == 2 and "nothing is installed" in failed.err
    assert board.current() is None
    board.sh(f"[ ! -L {UNIT} ] && [ ! -L /usr/local/bin/faintsight ]")


@pytest.mark.parametrize("limit", ["size=29m", "nr_inodes={inodes}"])
def test_a_full_disk_changes_nothing(board, kit, limit):
    """Too few bytes are seen beforehand. Too few inodes end the install half way."""
    board.sh("mkdir /opt/faintsight && mount -t tmpfs -o mode=755 none /opt/faintsight")
    board.install(kit).ok()
    listing = "find /opt/faintsight | sort; cat /run/service.pid"
    before = board.sh(listing)
    board.sh(f"mount -o remount,{limit.format(inodes=len(before.splitlines()) + 60)} /opt/faintsight")
    failed = board.install(kit)
    assert failed.status == 2 and "make room" in failed.err.splitlines()[-1], failed.err
    assert board.sh(listing) == before
    board.sh("mount -o remount,size=500m,nr_inodes=100000 /opt/faintsight")
    assert "current  release 2" in board.install(kit).ok().out


@pytest.mark.parametrize(("releases", "action"), [(0, "install"), (3, "install"), (2, "rollback")])
def test_killed_at_each_step_it_leaves_the_old_release_or_the_new_one(board, kit, releases, action):
    for _ in range(releases):
        board.dying(0, kit).ok()
    board.sh("mkdir -p /etc/faintsight /var/lib/faintsight; echo '# mine' >/etc/faintsight/config.toml")
    board.sh("echo footage >/var/lib/faintsight/flight")
    board.cut()
    finished("cp", "-a", board.card, board.card.with_name("before")).ok()
    board.boot()
    old = board.current()
    steps = int(board.dying(0, kit, action).ok().out.split()[-1])
    new, outcomes = board.current(), []
    for step in range(1, steps + 1):
        board.cut()
        shutil.rmtree(board.card)
        finished("cp", "-a", board.card.with_name("before"), board.card).ok()
        board.boot()
        assert board.dying(step, kit, action).status in (-9, 137), step
        board.cut()
        board.boot()
        outcome = board.current()
        assert outcome in (old, new), step
        assert board.sh("cat /etc/faintsight/config.toml /var/lib/faintsight/flight") == "# mine\nfootage"
        if outcome:
            board.sh("[ -f /etc/systemd/system/multi-user.target.wants/faintsight.service ]")
        if outcome and outcome not in outcomes:
            board.sh("systemctl restart faintsight")
        if step % 10 == 0:
            board.dying(0, kit).ok()
        outcomes.append(outcome)
    assert steps >= 8 and outcomes == [old] * outcomes.count(old) + [new] * outcomes.count(new)
    assert old != new and old in outcomes and new in outcomes
    print(f"{action} over {releases} releases: {steps} steps")


def test_push_status_and_rollback_through_a_real_sshd(board, kit, cli, spawn, tmp_path):
    port = free_port()
    for key in "host_key", "user_key":
        finished("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key).ok()
    board.sh("useradd -p '*' -d /run pilot; printf 'Defaults !fqdn\\npilot ALL=NOPASSWD: ALL\\n' >/etc/sudoers")
    board.run("install", "-m", "644", tmp_path / "user_key.pub", "/run/keys").ok()
    server = [f"-oListenAddress=127.0.0.1:{port}", "-oAuthorizedKeysFile=/run/keys", "-h", tmp_path / "host_key"]
    spawn(*board.enter, "/usr/sbin/sshd", "-D", "-f", os.devnull, *server)
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host_key.pub').read_text()}")
    options = [
        f"Port={port}",
        "IdentityFile=user_key",
        "IdentitiesOnly=yes",
        "UserKnownHostsFile=known",
        "BatchMode=yes",
    ]

    def deploy(action, *words, user="pilot"):
        return cli("deploy", action, f"{user}@127.0.0.1", *words, *(f"--ssh={option}" for option in options))

    def listening():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    wait_for(listening)
    deploy("status").refused("no release is installed")
    assert "current  release 1" in deploy("push", kit).ok().out
    awkward = Path(shutil.copy(kit, tmp_path / "kit $(touch x); 'two'.tar"))
    assert "current  release 2" in deploy("push", awkward).ok().out
    assert "earlier  release 1" in deploy("status").ok().out
    assert "current  release 1" in deploy("rollback").ok().out
    assert "releases/1/" in board.sh("cat /proc/$(cat /run/service.pid)/cmdline")
    assert deploy("push", unhealthy_kit(tmp_path / "bad.tar", LIBRARIES)).status == 2
    assert "faintsight-" not in board.sh("ls /var/tmp")
    refused = deploy("status", user="stranger")
    assert refused.status == 2 and "ssh could not connect" in refused.err
