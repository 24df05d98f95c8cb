"""What a Python user tries without reading the docs."""

import runpy

import numpy as np
import pytest

import faintsight
from helpers import ROOT, scene


def test_detections_can_be_looped_over_and_indexed():
    found = faintsight.load("point").process(scene()[0])
    assert len(found) == 3
    assert list(found) == [found[0], found[np.int64(1)], found[-1]] == found.rows()
    assert found[found.score.argmax()] == found.rows()[0]
    with pytest.raises(IndexError):
        found[3]


def test_settings_may_be_numpy_numbers():
    settings = faintsight.load("point", min_score=np.float32(0.5), fps=np.float64(30), threads=np.int64(1)).settings
    assert (settings.min_score, settings.fps, settings.threads) == (0.5, 30, 1)


def test_reports_take_bare_arrays():
    pipeline, pixels = faintsight.load("point", fps=10), scene()[0]
    reports = [pipeline.report(pixels), *(report for _, report in pipeline.reports(np.stack([pixels] * 2)))]
    assert [(report.frame, report.t, len(report.detections)) for report in reports] == [
        (n, n / 10, 3) for n in range(3)
    ]


def test_habits_from_opencv_get_their_remedy():
    for image in None, "frame.png":
        with pytest.raises(faintsight.InputError, match="open_source"):
            faintsight.load("point").process(image)
    with pytest.raises(faintsight.InputError, match="/dev/video0"):
        faintsight.open_source(0)


def test_the_example_lists_the_tracks(monkeypatch, capsys):
    script = str(ROOT / "examples/list_tracks.py")
    monkeypatch.setattr("sys.argv", [script])
    runpy.run_path(script)
    *tracks, frames = capsys.readouterr().out.splitlines()
    assert ([line[:23] for line in tracks], frames) == (
        [f"{n}: point, 0.0 to 1.0 s," for n in (1, 2, 3)],
        "frames: 30 ok",
    )
    monkeypatch.setattr("sys.argv", [script, "absent.mp4"])
    with pytest.raises(SystemExit, match=r"absent\.mp4"):
        runpy.run_path(script)
