"""No command loses what the user has: not by a mistake in its options, a full disk, a twin or a kill."""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest

from faintsight import Frame, InputError, Position, Report, open_source
from faintsight.app.health import Health
from faintsight.core.runs import Run
from faintsight.files.output import write_file
from faintsight.files.track_files import format_of, read_tracks
from faintsight.link.sender import Sender
from faintsight.models.bundle import find_bundle, open_bundle
from faintsight.recording import read_recording
from faintsight.settings.link import LinkSettings
from faintsight.sinks.tracks import take_up
from faintsight.viewer.marks import Marks
from helpers import scene, start, wait_for
from lossy_link import track

MOVERS = "sim:movers,width=160,height=120,objects=2,snr=30,frames=6"
POSES = "t,lat,lon,above_ground,roll,pitch,yaw\n0,47,8,90,0,0,0\n1,47,8,90,0,0,0\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def on_a_full_disk(room, *words):
    process = start(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    said = process.communicate(timeout=60)[1]
    return process.returncode, said.splitlines()[-1]


@pytest.fixture
def dead():
    """The id of a process that has ended."""
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        return process.pid


@pytest.mark.parametrize(
    "mistake",
    [
        ("--udp", "127.0.0.1:9", "--key-file", "absent.key"),
        ("--udp", "127.0.0.1:port"),
        ("--set", "ignore=mask.png"),
        ("--draw", "one.png"),
        ("--tracks", "found.shp"),
    ],
)
def test_a_run_that_fails_at_its_start_replaces_nothing(cli, tmp_path, mistake):
    cv2.imwrite("mask.png", np.zeros((5, 5), np.uint8))
    words = "run", "point", MOVERS, "--record", "flight", "--jsonl", "a.jsonl", "--tracks", "a.csv", "--draw", "a.mp4"
    cli(*words).ok()
    before = contents(tmp_path)
    assert cli(*words, "--overwrite", *mistake).status == 2
    assert contents(tmp_path) == before


def test_a_recording_stays_if_the_new_one_cannot_be_written(cli, tmp_path):
    cli("run", "point", MOVERS, "--record", "flight").ok()
    before = contents(tmp_path)
    assert on_a_full_disk(4000, "run", "point", MOVERS, "--record", "flight", "--overwrite")[0] == 2
    assert contents(tmp_path) == before
    cli("run", "point", MOVERS + ",frames=2", "--record", "flight", "--overwrite").ok()
    assert (contents(tmp_path).keys(), len(read_recording("flight"))) == (before.keys(), 2)


@pytest.mark.parametrize(
    "output",
    [
        ("--tracks", "clip.csv"),
        ("--jsonl", "clip.pose.csv"),
        ("--jsonl", "clip.SRT"),
        ("--jsonl", "clip/0.png"),
        ("--jsonl", "hard-link"),
        ("--tracks", "link.csv"),
        ("--draw", "links"),
        ("--draw", "clip/../clip"),
        ("--draw", "masks"),
        ("--record", "clip"),
        ("--jsonl", "a.toml"),
        ("--jsonl", "mine/bundle.json"),
        ("--jsonl", "mine/verifier.onnx"),
    ],
    ids=" ".join,
)
def test_no_input_is_replaced_under_any_name(cli, tmp_path, output):
    for name in "clip", "links", "masks":
        (tmp_path / name).mkdir()
    cv2.imwrite("clip/0.png", scene()[0])
    cv2.imwrite("masks/0.png", np.zeros((120, 160), np.uint8))
    for name in "clip.csv", "clip.pose.csv", "clip.SRT":
        (tmp_path / name).write_text(POSES)
    (tmp_path / "a.toml").write_text('ignore = "masks/0.png"\nfps = 30\ngeo = {fov = 40, pitch = -90}')
    shutil.copytree(find_bundle("point"), "mine")
    os.link("clip/0.png", "hard-link")
    (tmp_path / "link.csv").symlink_to("clip.csv")
    (tmp_path / "links/0.png").symlink_to("../clip/0.png")
    before = contents(tmp_path)
    result = cli("run", "mine", "clip", "--config", "a.toml", *output, "--overwrite")
    assert (result.status, "an input" in result.err) == (2, True)
    assert contents(tmp_path) == before


def test_the_tracks_of_an_earlier_run_are_not_taken_for_a_pose_log(cli):
    np.save("clip.npy", [frame.pixels for frame in open_source(MOVERS)])
    for _ in range(2):
        result = cli(
            "run", "point", "clip.npy", "--fps", 30, "--set", "geo.fov=40", "--tracks", "clip.csv", "--overwrite"
        )
        assert "has no pose" in result.ok().err


def test_other_commands_keep_their_inputs(cli, tmp_path):
    shutil.copytree(find_bundle("point"), "site")
    shutil.copytree(find_bundle("point"), "site/first")
    (tmp_path / "site/a.toml").write_text("")
    (tmp_path / "a.csv").write_text("a key that is long enough")
    before = contents(tmp_path)
    calibrate = MOVERS, "--false-alarms", 1, "-o", "site", "--overwrite"
    cli("calibrate", "site/first", *calibrate).refused("an input")
    cli("calibrate", "point", *calibrate, "--config", "site/a.toml").refused("an input")
    for command in "listen", "view":
        cli(command, "127.0.0.1:0", "--key-file", "a.csv", "--tracks", "a.csv", "--overwrite").refused("an input")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "outputs",
    [
        ("--jsonl", "x.jsonl", "--tracks", "x.jsonl"),
        ("--jsonl", "-", "--tracks", "-"),
        ("--jsonl", "here/x.csv", "--tracks", "x.csv"),
        ("--jsonl", "x.mp4", "--draw", "x.mp4"),
        ("--jsonl", "x", "--draw", "x"),
        ("--jsonl", "x", "--record", "x/flight"),
        ("--jsonl", "x/000001.mcap", "--record", "x"),
        ("--jsonl", "x/000001.png", "--draw", "x"),
        ("--jsonl", "old.jsonl", "--tracks", "twin.jsonl"),
    ],
    ids=" ".join,
)
def test_two_outputs_cannot_share_a_file(cli, tmp_path, outputs):
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "old.jsonl").touch()
    os.link("old.jsonl", "twin.jsonl")
    cli("run", "point", MOVERS, *outputs, "--overwrite").refused("both", outputs[0], outputs[2])
    assert len(list(tmp_path.iterdir())) == 3


def test_outputs_can_share_a_folder(cli, tmp_path):
    cli("run", "point", MOVERS, "--record", "x", "--draw", "x", "--jsonl", "x/a.jsonl", "--tracks", "x/a.csv").ok()
    assert len(contents(tmp_path)) == 9
    cli("view", "127.0.0.1:0", "--tracks", "marks/annotations.json").refused("--marks", "--tracks")


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv", "a.mov"])
def test_a_video_that_does_not_fit_is_an_error_and_replaces_nothing(cli, tmp_path, name):
    cli("run", "point", MOVERS, "--draw", name).ok()
    before = contents(tmp_path)
    size = (tmp_path / name).stat().st_size
    for room in size // 2, size - 10:
        status, said = on_a_full_disk(room, "run", "point", MOVERS, "--draw", name, "--overwrite")
        assert (status, name in said) == (2, True)
        assert contents(tmp_path) == before


def test_a_video_of_high_speed_footage_has_every_frame(cli):
    cli("run", "point", MOVERS, "--fps", 2000, "--draw", "a.avi").ok()
    assert len(list(open_source("a.avi"))) == 6


MARK = """
import sys, pathlib
from faintsight.viewer.marks import Box, Encoded, Marks, Picture
marks = Marks(pathlib.Path("marks"))
print(flush=True)
sys.stdin.read()
for number in range(20):
    marks.set_verdict([name := f"{sys.argv[1]}-{number}"], "right")
    marks.label({name: [(Picture(name, "", lambda: Encoded(".png", b"", 8, 8)), Box(4, 4, 2, 2, "a"))]})
"""


def test_two_viewers_keep_each_other_s_marks(tmp_path):
    options = {"cwd": tmp_path, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    viewers = [subprocess.Popen([sys.executable, "-c", MARK, run], **options) for run in "ab"]
    for viewer in viewers:
        viewer.stdout.readline()
    for viewer in viewers:
        viewer.stdin.close()
    assert [viewer.wait(60) for viewer in viewers] == [0, 0]
    marks = Marks(tmp_path / "marks")
    assert len(marks.verdicts) == 40 and not marks.unlabelled
    assert sorted(path.name for path in marks.folder.iterdir()) == ["annotations.json", "images"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("a.csv", ["listen"]), ("a.jsonl", ["listen", "--overwrite"]), ("a.geojson", ["view", "--http", ":0"])],
)
def test_a_restarted_receiver_goes_on_with_its_file(tmp_path, name, words):
    path = tmp_path / name
    for count, (run, end) in enumerate([("first", signal.SIGKILL), ("second", signal.SIGTERM)], 1):
        process = start(*words, "127.0.0.1:0", "--tracks", name, cwd=tmp_path)
        try:
            address = next(line for line in process.stderr if line.startswith("listening")).split()[-1]
            with closing(Sender(LinkSettings(udp=(address,), thumbnails=False), Health().metrics, Run(run))) as sender:
                sender.write(Frame(np.zeros((8, 8))), Report(0, tracks=[track(1)]))
            wait_for(lambda count=count: path.exists() and len(read_tracks(path)) == count)
        finally:
            process.send_signal(end)
            process.communicate(timeout=60)
    assert [each.id for each in read_tracks(path)] == ["first-1", "second-1"]
    assert set(tmp_path.iterdir()) - {tmp_path / "marks"} == {path}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.geojson"])
def test_a_file_that_is_taken_up_keeps_every_field_and_the_newest_state(tmp_path, name):
    path, place = tmp_path / name, Position(-33.856784, 151.215297, 7.2, "take-off")
    labels = "=1+1", "", "null", "two\nlines, 'quoted'"
    old = [track(n, label=label, hits=9, utc=1.8e9 + 0.123, position=place) for n, label in enumerate(labels)]
    old = [each.published("123", replayed=True) for each in old]
    torn = b'{"run":"a","tra' if name == "a.jsonl" else b""
    path.write_bytes(format_of(name).encode(old) + torn)
    with take_up(str(path)) as file:
        file.add([track(0, hits=3).published("123"), new := track(1).published("b")])
        with pytest.raises(InputError, match="another process"), take_up(str(path)):
            pass
    assert read_tracks(path) == [*old, new]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.geojson"])
def test_a_file_of_something_else_is_not_taken_up(cli, tmp_path, name):
    (tmp_path / name).write_text(json.dumps({"features": [{"properties": {"name": "mine"}}]}))
    before = contents(tmp_path)
    cli("listen", "127.0.0.1:0", "--tracks", name).refused(name, "--overwrite")
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        cli("listen", f"127.0.0.1:{taken.getsockname()[1]}", "--tracks", name, "--overwrite").refused("free port")
    assert contents(tmp_path) == before


def test_what_a_kill_leaves_is_cleared_by_the_next_run(cli, tmp_path):
    process = start("run", "point", MOVERS + ",frames=999999", "--draw", "a.avi", cwd=tmp_path)
    try:
        [partial] = wait_for(lambda: list(tmp_path.glob(".partial-*")))
        cli("run", "point", MOVERS, "--jsonl", "meanwhile").ok()
        assert partial.exists()
    finally:
        process.kill()
        process.communicate()
    cli("run", "point", MOVERS, "--draw", "b.avi").ok()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.avi", "meanwhile"]


def test_a_leftover_that_is_being_rescued_stays(cli, tmp_path, dead):
    cv2.imwrite(name := f".partial-{dead}-a.png", scene()[0])
    cli("run", "point", name, "--draw", "b.png").ok()
    assert (tmp_path / name).exists()


def test_an_output_that_had_stepped_aside_comes_back(cli, tmp_path, dead):
    for name in f".replaced-{dead}-site", f".partial-{dead}-site", f"b/.replaced-{dead}-site", "b/site":
        shutil.copytree(find_bundle("point"), name)
    result = cli("calibrate", "point", MOVERS, "--false-alarms", 1, "-o", "site")
    assert (result.status, "already exists" in result.err) == (2, True)
    write_file(tmp_path / "b/other", "")
    assert sorted(path.name for path in [*tmp_path.iterdir(), *tmp_path.glob("b/*")]) == [
        *("b", "other", "site", "site", "site-2")
    ]
    assert open_bundle("site").files == open_bundle("b/site-2").files
