"""A detector that decides late, through the pipeline and the command line."""

import cv2
import msgspec
import numpy as np
import pytest

import faintsight
from chip_sets import bundle_of, radar_chip, write_set
from faintsight import Detections, Frame, InputError, Status
from faintsight.app.check import verify
from faintsight.models.bundle import open_bundle
from faintsight.sim.scene import Scene, render

SCENE = Scene(width=80, height=64, frames=41, fps=30.0, objects=1, snr=6.0, speed=25.0, seed=3)
PICTURES = [pixels for pixels, _ in render(SCENE)]


def frames():
    return (Frame(pixels, index, index / 30) for index, pixels in enumerate(PICTURES))


def seen_in(reports):
    return sorted(row["frame"] for _, report in reports for row in report.detections.rows())


def test_the_last_report_holds_what_was_pending():
    pipeline = faintsight.load("transient", fps=30)
    early = Detections.concatenate([pipeline.process(pixels) for pixels in PICTURES])
    pending = pipeline.finish()
    reports = list(pipeline.reports(frames()))
    assert len(reports) == len(PICTURES)
    assert 40 in pending.extra["frame"]
    assert seen_in(reports) == sorted([*early.extra["frame"], *pending.extra["frame"]])
    assert not len(pipeline.finish())


@pytest.mark.parametrize("fault", ["raises", "yields rubbish"])
def test_a_source_that_fails_loses_nothing(fault):
    def failing():
        yield from frames()
        if fault == "raises":
            raise InputError("the clip", "is cut off", "copy it again")
        yield Frame(np.zeros(5), 41, 2.0)

    reports = []
    with pytest.raises(InputError):
        reports.extend(faintsight.load("transient", fps=30).reports(failing()))
    assert len(reports) == len(PICTURES)
    assert 40 in seen_in(reports)


def test_a_single_frame_detector_does_not_wait_for_the_next_frame():
    stream = frames()
    next(faintsight.load("point").reports(stream))
    assert next(stream).index == 1


def test_a_source_brings_its_own_frame_rate():
    source = faintsight.open_source("sim:movers,width=80,height=64,frames=30,objects=1")
    assert len(seen_in(faintsight.load("transient").reports(source))) > 15
    with pytest.raises(InputError, match="--fps"):
        faintsight.load("transient").process(PICTURES[0])


def test_a_change_of_size_restarts_and_says_so(caplog):
    pictures = PICTURES + [pixels[:, 8:] for pixels in PICTURES]
    stream = (Frame(pixels, index, index / 30) for index, pixels in enumerate(pictures))
    reports = list(faintsight.load("transient", fps=30).reports(stream))
    first = reports[41][1]
    assert first.status == Status.WARMING_UP
    assert "80x64 to 72x64" in first.to_dict()["restarted"]
    assert "restarts" in caplog.text
    assert 40 in seen_in(reports[41:42])
    assert len([frame for frame in seen_in(reports) if frame > 40]) > 20


def test_run_prints_the_rate_its_origin_and_the_speeds(cli):
    np.save("stack.npy", PICTURES)
    result = cli("run", "transient", "stack.npy", "--fps", 30, "--speed", "10:90").ok()
    assert "30 frames a second, from --fps" in result.err
    assert "10 to 90 pixels a second" in result.err
    assert [line["frame"] for line in result.lines] == list(range(41))
    assert {"x", "y", "frame", "vx", "vy"} <= result.lines[-1]["detections"][0].keys()


def test_stills_and_bad_speeds_are_refused(cli):
    np.save("stack.npy", PICTURES)
    cv2.imwrite("still.png", PICTURES[0])
    assert not cli("run", "transient", "still.png").refused("--fps").out
    assert not cli("run", "transient", "stack.npy").refused("--fps").out
    assert "single still" in cli("run", "transient", "still.png", "--fps", 30).err
    for speed in "fast", "30", "9:3", "0:10", "1:inf", "nan:3", "0.001:1000":
        cli("run", "transient", "stack.npy", "--fps", 30, "--speed", speed).refused("--speed", speed)


def test_a_classifier_labels_late_detections_and_leaves_their_places(tmp_path):
    classifier = bundle_of(write_set(tmp_path / "radar", radar_chip, ["bar", "cross"], 12), "--method", "knn")
    plain, labelled = (
        Detections.concatenate(report.detections for _, report in pipeline.reports(frames()))
        for pipeline in (
            faintsight.load("transient", fps=30),
            faintsight.load("transient", fps=30, classify=classifier),
        )
    )
    assert "mover" not in labelled.label
    np.testing.assert_array_equal([labelled.x, labelled.y], [plain.x, plain.y])


def test_calibration_holds_on_other_footage(cli):
    empty = "sim:noise,width=64,height=64,frames=200,seed={}"
    cli("calibrate", "transient", empty.format(1), "--false-alarms", 1, "-o", "site").ok()
    lines = cli("run", "site", empty.format(2)).ok().lines
    assert 0.3 < np.mean([len(line["detections"]) for line in lines]) < 3


def test_the_shipped_bundle_passes_its_own_check():
    bundle = open_bundle("transient")
    verify(bundle)
    assert sum(map(len, bundle.manifest.check.expected)) > 20


def test_the_check_forgives_a_step_of_a_path_but_not_the_path():
    bundle = open_bundle("transient")
    check = bundle.manifest.check

    def verify_with(change):
        expected = [[changed for row in rows if (changed := change(row))] for rows in check.expected]
        verify(bundle.changed(check=msgspec.structs.replace(check, expected=expected)))

    verify_with(lambda row: row["frame"] != 12 and row)
    for change in (lambda row: row["frame"] < 18 and row), (lambda row: row | {"x": row["x"] + 3}), (lambda _: None):
        with pytest.raises(InputError, match="another result"):
            verify_with(change)


def test_the_demo_follows_a_mover_that_no_frame_shows(cli):
    assert "places on its path, and 0 off it" in cli("demo").ok().out
