import csv
import json
import resource
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest

from faintsight import Frame, Source, open_source
from faintsight.core.signals import Stop
from faintsight.sources.pacing import pace
from helpers import scene, start, wait_for

SMALL = "sim:movers,width=160,height=120,objects=2,snr=30"


def test_a_line_for_every_frame_and_a_summary(cli):
    result = cli("run", "point", SMALL + ",frames=4").ok()
    assert [(line["v"], line["frame"], line["status"]) for line in result.lines] == [(1, n, "ok") for n in range(4)]
    assert result.lines[3]["t"] == pytest.approx(0.1)
    assert result.lines[0]["detections"][0].keys() >= {"x", "y", "w", "h", "score", "label", "scnr"}
    assert all(
        word in result.err for word in ("4 frames", "0 dropped", "8 detections", "latency", "false alarms a frame")
    )


def test_thresholds(cli):
    def scores(*words):
        lines = cli("run", "point", "sim:clutter,frames=4,objects=4,snr=7", *words).ok().lines
        return [found["score"] for line in lines for found in line["detections"]]

    every, bearable = scores("--min-score", 0), scores("--false-alarms", 2)
    assert len(every) > len(bearable) >= len(scores("--false-alarms", 0.05))
    assert len(set(every)) == len(every)
    assert sorted(scores("--min-score", np.sort(every)[-3])) == sorted(every)[-3:]
    cli("run", "point", SMALL, "--false-alarms", 1e-6).refused("calibrate")
    cli("run", "point", SMALL, "--false-alarms", 1, "--min-score", 0.5).refused("keep one")


def test_simulate_writes_a_truth_that_run_finds(cli, tmp_path):
    cli("simulate", "spots", "-o", "sim", "--frames", 2, "--bits", 16, "--snr", 30).ok()
    lines = {line["name"]: line["detections"] for line in cli("run", "point", "sim").ok().lines}
    truth = list(csv.DictReader((tmp_path / "sim/truth.csv").read_text().splitlines()))
    assert len(truth) == 10
    for row in truth:
        assert min(np.hypot(d["x"] - float(row["x"]), d["y"] - float(row["y"])) for d in lines[row["name"]]) < 0.5
    cli("simulate", "-o", "sim").refused("sim", "--overwrite")
    cli("simulate", "-o", "other", "--bits", 12).refused("bits")


def test_draw(cli, tmp_path):
    cli("run", "point", SMALL + ",frames=3,bits=16", "--draw", "pictures").ok()
    picture = cv2.imread(str(tmp_path / "pictures/000002.png"))
    assert (picture == (80, 255, 80)).all(2).sum() > 50
    cli("run", "point", SMALL + ",frames=3,width=161", "--draw", "film.mp4").ok()
    assert len(list(open_source(tmp_path / "film.mp4"))) == 3
    cli("run", "point", "pictures/000002.png", "--draw", "one.jpg").ok()
    cli("run", "point", "pictures", "--draw", "two.jpg").refused("folder")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["film.mp4", "one.jpg", "pictures"]


@pytest.mark.parametrize(
    "words", [("--jsonl", "mine"), ("--draw", "mine.mp4"), ("--draw", "mine.png"), ("--draw", "folder")]
)
def test_outputs_are_not_replaced_unasked(cli, tmp_path, words):
    (tmp_path / "folder").mkdir()
    mine = [tmp_path / name for name in ("mine", "mine.mp4", "mine.png", "folder/notes.txt")]
    for path in mine:
        path.write_text("mine")
    cli("run", "point", SMALL + ",frames=1", *words).refused(words[1], "--overwrite")
    cli("run", "point", "missing.mp4", *words, "--overwrite").refused("missing.mp4")
    assert {path.read_bytes() for path in mine} == {b"mine"}
    cli("run", "point", SMALL + ",frames=1", *words, "--overwrite").ok()
    assert mine[-1].read_text() == "mine"


def test_an_input_is_never_replaced(cli, tmp_path):
    (tmp_path / "frames").mkdir()
    cv2.imwrite("frames/a.png", scene()[0])
    before = (tmp_path / "frames/a.png").read_bytes()
    cli("run", "point", "frames", "--draw", "frames", "--overwrite").refused("frames")
    cli("run", "point", "frames/a.png", "--draw", "frames", "--overwrite").refused("frames")
    cli("run", "point", "frames/a.png", "--draw", "frames/a.png", "--overwrite").refused("input")
    cli("run", "point", "frames/a.png", "--jsonl", "frames/a.png", "--overwrite").refused("input")
    assert (tmp_path / "frames/a.png").read_bytes() == before


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 0)])
def test_signals_end_with_whole_outputs(tmp_path, number, status):
    log = tmp_path / "log.jsonl"
    process = start("run", "point", SMALL + ",frames=9999999", "--jsonl", log, "--draw", tmp_path / "film.mp4")
    wait_for(lambda: log.exists() and log.stat().st_size > 2000)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    frames = [json.loads(line)["frame"] for line in log.read_text().splitlines()]
    assert frames == [frame.index for frame in open_source(tmp_path / "film.mp4")]


def test_a_full_disk_leaves_whole_lines(tmp_path):
    log = tmp_path / "log.jsonl"
    process = start(
        "run",
        "point",
        SMALL,
        "--jsonl",
        log,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert "log.jsonl" in process.communicate()[1].splitlines()[-1]
    assert process.returncode == 2
    assert len([json.loads(line) for line in log.read_text().splitlines()]) > 5


def test_a_reader_that_leaves_is_no_error():
    process = start("run", "point", SMALL + ",frames=9999999")
    process.stdout.readline()
    process.stdout.close()
    assert "Error" not in process.stderr.read()
    assert process.wait() == 0


def test_realtime_waits_for_frames_and_drops_those_that_are_late(cli):
    source = Source("test", (Frame(np.zeros((2, 2)), n, n / 200) for n in range(40)), fps=200)
    seen = []
    pace(source, Stop())
    for frame in source:
        assert time.monotonic() >= frame.captured
        seen.append(frame.index)
        time.sleep(0.02)
    assert (seen[0], seen[-1]) == (0, 39)
    assert len(seen) < 20
    cli("run", "point", "sim:spots", "--realtime").refused("--fps")


def test_usage_errors_are_one_line(cli):
    cli("run", "point").refused("SOURCE")
    cli("frobnicate").refused("frobnicate")
    cli("run", "point", SMALL, "--threads", "many").refused("threads", "many")


@pytest.mark.parametrize(
    "allocate",
    [
        lambda *_: np.empty(2**60, np.uint8),
        lambda *_: cv2.resize(np.zeros((2, 2)), (2**28, 2**28)),
    ],
    ids=["numpy", "opencv"],
)
def test_running_out_of_memory_is_one_line(cli, monkeypatch, allocate):
    cv2.imwrite("a.png", scene()[0])
    monkeypatch.setattr("faintsight.detectors.point.detector.PointDetector.detect", allocate)
    cli("run", "point", "a.png").refused("a.png", "out of memory")
    monkeypatch.setattr(cv2, "imdecode", allocate)
    cli("run", "point", "a.png").refused("a.png", "out of memory")


def test_a_plain_run_loads_neither_the_link_nor_the_maps_nor_other_readers(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), scene()[0])
    code = "import sys; from faintsight.cli.main import main; main(['run', 'point', 'a.png']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path).stdout.split()
    unwanted = {"faintsight.link", "faintsight.mapping.search", "av", "bs4", "imagesize", "PIL", "shapely", "tifffile"}
    assert "onnxruntime" in loaded and unwanted.isdisjoint(loaded)
