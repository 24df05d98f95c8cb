"""Pictures that are labelled in part, as the viewer's marks are."""

import json

import numpy as np
import pytest

import faintsight
from faintsight.core.detections import Detections
from faintsight.detectors.point.proposer import FilterWeights, Proposer
from faintsight.files.pictures import encode_picture
from faintsight.models.bundle import open_bundle
from faintsight.settings import PointSettings
from faintsight.sim.spots import add_spot, energy_for_peak
from faintsight.viewer.label_file import Box
from faintsight.viewer.marks import Encoded, Marks, Picture
from faintsight_train.data.dataset import Dataset
from faintsight_train.model import open_model
from faintsight_train.point.scenes import Mix, Scenes
from faintsight_train.point.scoring import Tally
from faintsight_train.point.targets import CLUTTER, assign
from helpers import scene
from label_sets import write


@pytest.fixture
def marks(tmp_path, monkeypatch):
    """Each picture has three spots: one marked right, one marked wrong, and one not marked."""
    # They are all alike, so correcting for the wrong ones would take every round.
    monkeypatch.setattr("faintsight_train.nets.correction._STEPS", 10)
    monkeypatch.setattr("faintsight_train.point.marks._OTHER_SCENES", 10)
    monkeypatch.setattr("faintsight_train.point.marks._VIEWS", 1)
    files, images, boxes = {}, [], []
    for number in range(8):
        files[f"images/{number}.png"], truth = scene(seed=number)
        images.append({"id": number, "file_name": f"{number}.png", "partial": True, "sequence": "flight"})
        for which in 0, 1:
            box = [truth.x[which] - 1.5, truth.y[which] - 1.5, 4, 4]
            boxes.append({"image_id": number, "category_id": 1, "bbox": box, "negative": bool(which)})
    labels = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "point"}]}
    return write(tmp_path / "marks", {**files, "annotations.json": json.dumps(labels)})


def test_only_the_marks_teach(marks):
    scenes = Scenes(list(Dataset(marks)), np.random.default_rng(0), Mix(simulated=0))
    proposer = Proposer(open_bundle("point").weights(FilterWeights), PointSettings().threshold)
    taught = np.zeros(2, int)
    for _ in range(20):
        drawn = scenes.draw()
        peaks = proposer.peaks(drawn.pixels)
        owner = assign(peaks, drawn)
        assert drawn.partial
        assert len(drawn.objects) <= 1
        for which, (teaching, boxes) in enumerate([(owner >= 0, drawn.objects), (owner == CLUTTER, drawn.negatives)]):
            taught[which] += teaching.any()
            for x, y in zip(peaks.x[teaching], peaks.y[teaching], strict=True):
                assert np.hypot(x - boxes[0, 0], y - boxes[0, 1]) < 8
    assert taught.min() >= 10


def test_only_the_marks_are_scored(marks):
    truth, counted = scene(seed=0)[1], Tally()
    found = Detections(truth.x, truth.y, [3] * 3, [3] * 3, [0.9, 0.8, 0.7])
    scores, false = counted.add(next(iter(Dataset(marks))), found)
    assert (scores.tolist(), false.score.tolist(), counted.negative_scores.tolist()) == ([0.9], [0.8], [0.8])
    assert (counted.frames, counted.partial, len(counted.false_scores)) == (0, 1, 0)


def test_marks_alone_keep_the_threshold_and_claim_no_rate(cli, tmp_path, marks):
    result = cli("train", "point", marks, "--from", "point", "--steps", 2, "-o", "model").ok()
    card = open_model(tmp_path / "model").card
    assert (card.curve, card.settings["min_score"]) == (None, open_bundle("point").manifest.settings["min_score"])
    assert "held out marked negatives rejected" in result.out
    assert "false alarms" not in result.out
    cli("export", "model", "-o", "bundle").ok()


def test_whole_frames_alone_give_the_rate(cli, tmp_path, marks):
    cli("simulate", "clutter", "-o", "empty", "--frames", 16, "--width", 96, "--height", 64).ok()
    cli("train", "point", marks, "empty", "--from", "point", "--steps", 1, "-o", "model").ok()
    assert open_model(tmp_path / "model").card.curve.frames == 2


def test_evaluate_claims_no_rate_from_marks(cli, marks):
    shown = cli("evaluate", "point", marks).ok().out
    assert "8 marked negatives" in shown
    assert "Pd@" not in shown


def test_what_cannot_use_marks_says_so(cli, marks):
    assert "--from point" in cli("train", "point", marks, "-o", "model").err.splitlines()[-1]
    cli("train", "transient", marks, "--from", "transient", "--set", "fps=9", "-o", "model").refused("labelled in part")
    cli("evaluate", "transient", marks).refused("labelled in part")


def test_a_spot_that_is_marked_wrong_goes_and_others_stay(cli, tmp_path):
    def frame(seed):
        """A lamp beside a wall, which is the same in every frame but for where it lies, and three objects."""
        pixels, truth = scene(seed=seed)
        pixels, x, y = pixels.astype(np.float32), 20 + 1.3 * seed, 104
        pixels[y - 14 :, :60] = np.median(pixels) + np.random.default_rng(seed).normal(0, 2, (30, 60))
        add_spot(pixels, x, y, 1.6, energy_for_peak(150, 1.6))
        clear = (truth.y < y - 20) | (truth.x > 66)
        return pixels, x, y, np.c_[truth.x, truth.y][clear]

    def reported(bundle):
        pipeline, lamps, objects = faintsight.load(bundle), 0, 0
        for pixels, x, y, others in map(frame, range(8, 16)):
            found = pipeline.process(pixels)
            lamps += (np.hypot(found.x - x, found.y - y) < 3).any()
            objects += sum((np.hypot(found.x - x, found.y - y) < 3).any() for x, y in others)
        return lamps, objects

    marks = Marks(tmp_path / "marks")
    marks.set_verdict(["a-1"], "wrong")
    seen = [(Encoded(".tif", encode_picture(each[0], ".tif"), 160, 120), *each[1:3]) for each in map(frame, range(8))]
    marks.label({"a-1": [(Picture(f"{x:.0f}", "a", lambda e=e: e), Box(x, y, 5, 5, "point")) for e, x, y in seen]})
    assert "no longer reported" in cli("train", "point", "marks", "--from", "point", "-o", "model").ok().err
    cli("export", "model", "-o", "bundle").ok()
    (lamps, objects), (lamps_after, objects_after) = reported("point"), reported("bundle")
    assert (lamps, lamps_after) == (8, 0) and objects_after >= 0.85 * objects > 0
