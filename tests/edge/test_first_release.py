"""Files as release 0.1.0 wrote them. Never write them again: they stand for those in the field.

The recording, its reports, tracks and marks are one run of the calibrated bundle under the config.
"""

import json
import shutil

import pytest

import faintsight
from faintsight.app.check import verify
from faintsight.files.track_files import read_tracks
from faintsight.models.bundle import open_bundle
from faintsight.recording import read_recording
from faintsight.viewer.marks import Marks
from helpers import ROOT

FILES = ROOT / "tests/release-0.1.0"
CALIBRATED = FILES / "bundles/calibrated"
TRACK = "a0123456789b-1"


def about(value):
    """Another processor may give other last digits."""
    if isinstance(value, dict):
        return {key: about(inner) for key, inner in value.items()}
    return pytest.approx(value, rel=1e-5, abs=0.02) if isinstance(value, float) else value


def as_released(row):
    return {key: value for key, value in row.items() if key not in ("moving", "speed")}


@pytest.mark.parametrize("name", ["matched-filter", "calibrated", "bank", "wide-spot", "kernel", "region", "knn"])
def test_a_bundle_gives_its_stored_result(name):
    bundle = open_bundle(FILES / "bundles" / name)
    assert any(bundle.manifest.check.expected)
    verify(bundle)


def test_the_config_loads():
    settings = faintsight.load(CALIBRATED, FILES / "config.toml").settings
    assert (settings.fps, settings.point.max_proposals, settings.geo.pitch, settings.link.kbits) == (30, 500, -90, 20)


def test_the_recording_opens_and_replays_to_the_same_reports(cli):
    recording = read_recording(FILES / "recording")
    lines = [json.loads(line) for line in (FILES / "reports.jsonl").read_text().splitlines()]
    assert [recording.report(position).to_dict() for position in range(len(recording))] == lines
    assert "lat" in lines[-1]["detections"][0]
    for old, new in zip(lines, cli("run", CALIBRATED, recording.path).ok().lines, strict=True):
        assert list(map(as_released, new["detections"])) == list(map(about, old["detections"]))


@pytest.mark.parametrize("name", ["tracks.jsonl", "tracks.csv", "tracks.geojson"])
def test_tracks_are_read_and_written_whole(cli, tmp_path, name):
    [track] = read_tracks(FILES / name)
    assert (track.id, track.position.ground) == (TRACK, "rangefinder")
    for source in "recording", "tracks.jsonl":
        cli("tracks", FILES / source, "-o", name, "--overwrite").ok()
        assert read_tracks(tmp_path / name) == [track]


def test_a_new_recording_stores_tracks_in_the_same_form(cli):
    cli("run", CALIBRATED, FILES / "recording", "--record", "again").ok()
    old, new = (read_recording(path).parts[0].contents.tracks[1] for path in (FILES / "recording", "again"))
    # That release gave a track its newest position, and this one gives it its best.
    assert new["position"].pop("radius") <= old["position"].pop("radius")
    assert {name: new[name] for name in old} == about(old)


def test_marks_can_be_changed(tmp_path):
    marks = Marks(shutil.copytree(FILES / "marks", tmp_path / "marks"))
    assert (marks.verdicts, marks.unlabelled) == ({TRACK: "right"}, set())
    marks.set_verdict([TRACK], "wrong")
    old, new = (json.loads((folder / "annotations.json").read_text()) for folder in (FILES / "marks", marks.folder))
    assert new["annotations"] == [{**row, "negative": True, "track": TRACK} for row in old["annotations"]]
    assert new["images"] == old["images"]
    marks.set_verdict([TRACK], None)
    assert not list(marks.folder.glob("images/*"))


def test_training_reads_the_marks():
    from faintsight_train.data.dataset import Dataset

    assert {(each.partial, each.group, len(each.objects)) for each in Dataset(FILES / "marks")} == {(True, TRACK, 1)}
