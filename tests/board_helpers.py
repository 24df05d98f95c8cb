"""What the tests of cameras and of deployment share."""

import platform
import subprocess
import sys
import sysconfig
import tarfile
import time
import zipfile
from unittest import mock

import msgspec

from faintsight.models.bundle import open_bundle
from faintsight_deploy.boards import Board
from faintsight_deploy.kit import make_kit
from helpers import Result, wait_for

THIS_MACHINE = Board(
    "this-machine",
    "{}.{}".format(*sys.version_info),
    28,
    "2.0",
    "/dev/video-absent",
    machine=platform.machine(),
)


def heartbeat(listener, status, seconds=120, **metrics):
    """Waits for a new heartbeat with this status."""
    listener.poll(0)
    before = listener.heartbeat

    def heard():
        listener.poll()
        beat = listener.heartbeat
        return beat is not before and {"status": status, **metrics}.items() <= beat.items() and beat

    return wait_for(heard, seconds)


def more_frames(listener):
    """Waits until the sender is searching frames."""
    first = heartbeat(listener, "ok")["frames"]
    deadline = time.monotonic() + 120
    while (beat := heartbeat(listener, "ok"))["frames"] == first:
        assert time.monotonic() < deadline
    return beat


def recovers(listener, fault):
    """For a fault that mends itself, perhaps before a slow test has seen its status."""
    outages = more_frames(listener)["outages"]
    fault()
    wait_for(lambda: heartbeat(listener, "ok")["outages"] > outages, 120)
    more_frames(listener)


def write_wheel(folder, name, version="1.0", tag="py3-none-any", requires=(), files=()):
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", "\n".join([*lines, *(f"Requires-Dist: {need}" for need in requires), ""]))
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        for file, content in dict(files).items():
            wheel.writestr(file, content)
    return path


def local_kit(path, bundle="point", config=None, files=()):
    """A kit for this machine. In place of the libraries' wheels it has a pointer to those that the tests use."""

    def fetch(board, needs, given, folder):
        write_wheel(folder, "libraries", files={"libraries.pth": sysconfig.get_path("purelib"), **dict(files)})

    with mock.patch("faintsight_deploy.wheels.fetch", fetch):
        make_kit(path, THIS_MACHINE, open_bundle(bundle), config)
    return path


def unhealthy_kit(path, files=()):
    """Its bundle expects what no machine gives."""
    bundle = open_bundle("point")
    check = bundle.manifest.check
    moved = [[{**row, "x": row["x"] + 9} for row in rows] for rows in check.expected]
    check = msgspec.structs.replace(check, expected=moved, expected_in_int8=moved)
    bundle.changed(check=check).save(path.with_suffix(".bundle"))
    with mock.patch("faintsight_deploy.kit.rehearse"):
        return local_kit(path, path.with_suffix(".bundle"), files=files)


def unpacked(kit):
    folder = kit.with_suffix(".unpacked")
    if not folder.exists():
        with tarfile.open(kit) as archive:
            archive.extractall(folder, filter="data")
    return folder / "faintsight-kit"


def finished(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200, **options)
    return Result(done.returncode, done.stdout, done.stderr)
