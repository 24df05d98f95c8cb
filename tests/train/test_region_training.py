import json

import cv2
import numpy as np
import pytest
import torch

import faintsight
from faintsight.app.check import verify
from faintsight.core.detections import Detections
from faintsight.detectors.region.pyramid import Pyramid
from faintsight.detectors.region.weights import RegionWeights
from faintsight.models.bundle import open_bundle
from faintsight_train.data.dataset import Dataset
from faintsight_train.data.examples import Example, no_objects
from faintsight_train.data.repeats import near_repeats
from faintsight_train.data.split import hold_out_sequences
from faintsight_train.model import open_model
from faintsight_train.region import dataset
from faintsight_train.region.augmentation import Augmentation
from faintsight_train.region.cuts import Scene
from faintsight_train.region.fine_tuning import for_fine_tuning, networks_of
from faintsight_train.region.mosaics import Mosaics
from faintsight_train.region.sampler import Sampler
from faintsight_train.region.scoring import Tally
from figures import ground, labelled_folder, with_figures


def test_new_classes_in_colour_from_the_shipped_bundle(cli, tmp_path):
    labelled_folder(tmp_path / "data", 24, colour=True)
    trained = cli("train", "region", "data", "--steps", 70, "-o", "model").ok()
    assert "21 frames to train on, 3 held out" in trained.err
    assert "held-out AP50, walker" in trained.out
    cli("export", "model", "-o", "bundle").ok()
    bundle = open_bundle("bundle")
    verify(bundle)
    assert (bundle.manifest.labels, bundle.manifest.weights["colour"]) == (["walker", "slab"], True)
    pipeline, tally = faintsight.load("bundle", min_score=0), Tally()
    for example in list(Dataset(labelled_folder(tmp_path / "more", 34, colour=True)))[24:]:
        tally.add(example, pipeline.process(example.pixels))
    assert min(tally.ap50().values()) > 0.6
    assert len(pipeline.process(example.pixels[..., 1])), "a colour bundle takes grey frames too"


def test_thermal_training_learns_the_polarity_and_shrinks_enlarged_frames(cli, tmp_path):
    labelled_folder(tmp_path / "data", 4, size=(640, 512))
    assert "Person or Animal" in cli("train", "region", "data", "--thermal", "-o", "model").err
    coco = json.loads((tmp_path / "data/annotations.json").read_text().replace("walker", "Person"))
    for picture in (tmp_path / "data/images").iterdir():
        soft = cv2.GaussianBlur(cv2.imread(str(picture), 0), (0, 0), 1)
        cv2.imwrite(str(picture), cv2.resize(soft, None, fx=2, fy=2))
    for entry in coco["annotations"]:
        entry["bbox"] = [2 * side for side in entry["bbox"]]
    (tmp_path / "data/annotations.json").write_text(json.dumps(coco))
    cli("train", "region", "data", "--thermal", "--steps", 3, "-o", "model").ok()
    assert (512, 640) in {sample.shape for sample in open_model(tmp_path / "model").samples}
    cli("export", "model", "-o", "bundle").ok()
    frame, pipeline = with_figures(ground(640, 512), [(60, 120)]), faintsight.load("bundle", min_score=0)
    assert pipeline.process(255 - frame).score[0] == pytest.approx(pipeline.process(frame).score[0], abs=0.1)


def test_continuing_starts_from_the_same_function():
    shipped, tiles = open_bundle("aerial-thermal"), torch.randn(2, 3, 64, 64)
    chips, context = torch.randn(16, 3, 32, 32), torch.rand(16, 34)
    pair = for_fine_tuning(
        shipped,
        RegionWeights(colour=True, widths=(40, 72, 104)),
        ["boat", "CAR"],
        lambda net: (net.proposer(tiles), net.second_stage(chips, context)),
    )
    old = networks_of(shipped)
    for training in False, True:
        pair.train(training)
        assert torch.allclose(pair.proposer(tiles)[0], old.proposer(tiles[:, :1])[0], atol=0.3 if training else 1e-3)
    car = 4 + shipped.manifest.labels.index("Car")
    said = pair.eval().second_stage(chips, context)[:, [0, 1, 2, 3, 5]]
    assert torch.allclose(said, old.second_stage(chips[:, :1], context)[:, [0, 1, 2, 3, car]], atol=0.05)


def test_marks_correct_one_thing_and_keep_the_rest(cli, tmp_path):
    def with_skylight(seed, x, y):
        pixels = with_figures(ground(160, 128, seed), [(30, 40)])
        pixels[y - 15 : y + 15, x - 7 : x + 7], pixels[y - 8 : y + 14, x - 3 : x + 3] = 40, 30
        return cv2.GaussianBlur(pixels, (0, 0), 0.5)

    def scores(bundle):
        found = faintsight.load(bundle, min_score=0).process(with_skylight(9, 110, 77))
        return [found.score[np.hypot(found.x - x, found.y - y) < 6].max(initial=0) for x, y in [(30, 40), (110, 77)]]

    (tmp_path / "marks/images").mkdir(parents=True)
    for n in range(4):
        cv2.imwrite(str(tmp_path / f"marks/images/{n}.png"), with_skylight(n, 90 + 5 * n, 70))
    marks = {
        "images": [{"id": n, "file_name": f"{n}.png", "partial": True} for n in range(4)],
        "annotations": [
            {"image_id": n, "category_id": 0, "bbox": [83 + 5 * n, 55, 14, 30], "negative": True} for n in range(4)
        ],
        "categories": [{"id": 0, "name": "Car"}],
    }
    (tmp_path / "marks/annotations.json").write_text(json.dumps(marks))
    cli("train", "region", "marks", "-o", "model").ok()
    cli("export", "model", "-o", "bundle").ok()
    (person, skylight), (person_after, skylight_after) = scores("aerial-thermal"), scores("bundle")
    assert skylight_after < faintsight.load("bundle").min_score < skylight
    assert person_after > person - 0.15
    assert faintsight.load("bundle").min_score == faintsight.load("aerial-thermal").min_score


def test_large_objects_add_a_level_and_frames_may_wait_on_disk(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "_IN_MEMORY", 1_000_000)
    labelled_folder(tmp_path / "data", 4, size=(640, 480), side=400)
    cli("train", "region", "data", "--steps", 1, "-o", "model").ok()
    assert json.loads((tmp_path / "model/model.json").read_text())["weights"]["levels"] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "model"]


def test_advice_and_refusals(cli, tmp_path):
    labelled_folder(tmp_path / "tiny", 2)
    coco = json.loads((tmp_path / "tiny/annotations.json").read_text())
    for entry in coco["annotations"]:
        entry["bbox"][2:] = 3, 3
    (tmp_path / "tiny/annotations.json").write_text(json.dumps(coco))
    assert "`train point`" in cli("train", "region", "tiny", "--steps", 1, "-o", "a").ok().err
    cli("train", "region", "tiny", "--fresh", "--from", "aerial-thermal", "-o", "b").refused("--fresh")
    cli("train", "region", "tiny", "--from", "point", "-o", "b").refused("region bundle")
    (tmp_path / "tiny/annotations.json").unlink()
    cli("train", "region", "tiny", "-o", "b").refused("has no labels", "--unlabelled empty")


@pytest.mark.parametrize(("side", "levels"), [(14, 1), (70, 1), (500, 2)])
def test_boxes_follow_their_objects_into_the_mosaic(side, levels, monkeypatch):
    monkeypatch.setattr(Augmentation, "photometric", lambda _, pixels, *rest: pixels)
    monkeypatch.setattr("faintsight_train.region.mosaics.copy_paste", lambda *_: (no_objects(), np.empty(0, int)))
    pixels = np.zeros((900, 1000), np.float32)
    pixels[200 : 200 + side, 300 : 300 + side // 2] = 1
    box = np.array([[299.5 + side // 2 / 2, 199.5 + side / 2, side // 2, side]])
    scene = Scene(Pyramid([pixels]), box, np.zeros(1, int), no_objects(), no_objects(), False)
    rng, checked = np.random.default_rng(0), 0
    for mosaic in Mosaics(Sampler([scene], levels, rng), 1, rng).draw(15):
        for x, y, w, h in mosaic.objects:
            # Where a box touches the edge of its cut, a neighbour's pixels would count.
            left, top, right, bottom = (round(v) for v in (x - w / 2 - 2, y - h / 2 - 2, x + w / 2 + 4, y + h / 2 + 4))
            if min(left, top) < 0 or (left // 192, top // 192) != (right // 192, bottom // 192):
                continue
            moments = cv2.moments(mosaic.pixels[0, top:bottom, left:right].copy())
            centre = moments["m10"] / moments["m00"] + left, moments["m01"] / moments["m00"] + top
            assert centre == pytest.approx((x, y), abs=0.25)
            assert moments["m00"] == pytest.approx(w * h, rel=0.06)
            checked += 1
    assert checked > 20


def test_whole_sequences_are_held_out_and_repeats_named():
    def example(name, seed, label="a"):
        return Example(name, ground(64, 48, seed), np.ones((1, 4)), labels=[label])

    flights = [example(f"flight{f}_{n:04}.jpg", f, "rare" if f == 3 else "a") for f in range(16) for n in range(10)]
    for seed in range(5):
        training, held = hold_out_sequences(flights, seed)
        sides = [{e.name.split("_")[0] for e in some} for some in (training, held)]
        assert (len(held), sides[0] & sides[1], "flight3" in sides[0]) == (20, set(), True)
    _, held = hold_out_sequences([example(f"IMG_{n}.jpg", n) for n in range(80)], 0)
    assert np.diff([int(e.name[4:-4]) for e in held]).tolist() == [1] * 9
    views = [Example("", ground(640, 512, seed)) for seed in range(3)]
    assert near_repeats([views[0], Example("", np.roll(views[2].pixels, 3, 1) * 2 + 500)], views[1:]) == {1: 1}


def test_scoring_by_class_with_ignored_areas():
    objects, ignored = np.array([[20.0, 20, 10, 20], [60, 20, 10, 20]]), np.array([[200.0, 200, 100, 100]])
    x, y = [20, 200, 100, 61, 60], [20, 200, 100, 20, 20]
    tally = Tally()
    tally.add(
        Example("", np.zeros(1), objects, ignored, labels=["person"] * 2),
        Detections(x, y, [10] * 5, [20] * 5, [0.9, 0.8, 0.7, 0.6, 0.95], ["Person"] * 4 + ["Car"]),
    )
    assert tally.ap50() == {"person": pytest.approx((51 + 50 * 2 / 3) / 101)}
    assert tally.outcome.objects.score.tolist() == [0.9, 0.6]
    assert tally.outcome.false.score.tolist() == [0.7, 0.95]
