import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from chip_sets import TILES, bundle_of, phoenix, radar, radar_chip, tile, write_set
from faintsight import classifier
from faintsight.classifier.preparation import Preparation
from faintsight_train.chips import methods
from faintsight_train.chips.clutter import object_mask
from faintsight_train.chips.estimators import Boosted
from faintsight_train.chips.folders import ChipSet, read_chips
from faintsight_train.chips.layout import study
from faintsight_train.chips.network import ChipNet
from faintsight_train.chips.validation import climb, folds_of, thinned
from faintsight_train.nets.frozen import fold

KINDS = ["bar", "post"]


@pytest.fixture
def chips(tmp_path):
    return write_set(tmp_path / "chips", radar_chip, KINDS, 6)


def accuracy(bundle, make, kinds):
    loaded, rng = classifier.load(bundle, reject=0), np.random.default_rng(9)
    return np.mean([loaded.classify(make(rng, kind)).label == kind for kind in list(kinds) * 15])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda chips: shutil.rmtree(chips / "post"), ["only one class", "bar"]),
        (lambda chips: (chips / "hollow" / "inner").mkdir(parents=True), ["hollow", "empty"]),
        (lambda chips: write_set(chips, radar_chip, ["ring"], 2), ["ring", "too few"]),
        (lambda chips: (chips / "bar" / "notes.txt").write_text("x"), ["notes.txt", "not a picture"]),
        (lambda chips: (chips / "bar" / "9.png").write_text("x"), ["9.png", "damaged"]),
        (lambda chips: shutil.copy(chips / "bar" / "0.png", chips), ["0.png", "no class"]),
        (lambda chips: (chips / "bar").rename(chips / "unknown"), ["unknown", "rename"]),
        (lambda chips: [(chips / a).rename(chips / b) for a, b in [("bar", "train"), ("post", "test")]], ["splits"]),
        (lambda chips: [shutil.copy(chips / "bar/0.png", chips / f"bar/{n}.png") for n in (1, 2)], ["bar", "too few"]),
        (shutil.rmtree, ["chips"]),
    ],
)
def test_bad_data_is_named_before_any_training(chips, cli, tmp_path, spoil, words):
    spoil(chips)
    cli("train", "chips", chips, "-o", "model").refused(*words)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "options", [["--method", "svm", "--distance", "manhattan"], ["--neighbours", 0], ["--crop", 2], ["--from", "point"]]
)
def test_bad_settings_are_refused(chips, cli, options):
    cli("train", "chips", chips, "-o", "model", *options).refused(options[-2])


def test_folders_merge_at_any_depth_with_any_size_and_type(chips, tmp_path):
    rng, deep = np.random.default_rng(1), tmp_path / "more" / "bar" / "17_DEG" / "SN_1"
    deep.mkdir(parents=True)
    (deep / "HB1.000").write_bytes(phoenix(radar(rng, [("bar", 32, 30)], (60, 64))))
    read = read_chips([chips, tmp_path / "more"])
    assert (read.classes, np.bincount(read.labels).tolist()) == (KINDS, [7, 6])
    layout = study(read)
    assert (layout.whole, layout.one_type, layout.glinting, layout.centred) == ((48, 48), False, True, True)


def test_the_size_of_a_chip_does_not_give_its_class_away(tmp_path):
    sides = {"bar": 40, "post": 64}
    data = write_set(tmp_path / "sized", lambda rng, kind: radar_chip(rng, kind, sides[kind]), KINDS, 10)
    bundle = bundle_of(data, "--method", "knn")
    assert accuracy(bundle, lambda rng, kind: radar_chip(rng, kind, 104 - sides[kind]), KINDS) == 1


def test_tiles_are_kept_whole_and_in_colour():
    rng = np.random.default_rng(0)
    layout = study(ChipSet(list(TILES), [tile(rng, kind) for kind in list(TILES) * 8], np.arange(24) % 3))
    assert (layout.crop, layout.colour, layout.centred) == (None, True, False)


@pytest.mark.parametrize("method", ["knn", "svm"])
def test_a_large_class_does_not_swamp_a_small_one(method):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [600, 20])
    vectors = (rng.normal(size=(620, 2)) + 1.5 * labels[:, None]).astype(np.float32)
    settings, _ = methods.choose(method, vectors, labels)
    assert methods.fit(method, settings, vectors, labels).predict(rng.normal(size=(400, 2)) + 1.5).mean() > 0.7


def test_boosted_votes_give_scikit_learns_labels():
    rng, labels = np.random.default_rng(0), np.arange(150) % 3
    vectors = rng.normal(size=(150, 4)) + np.eye(4)[labels]
    tree = DecisionTreeClassifier(max_depth=2, max_features="sqrt", min_samples_leaf=2)
    expected = AdaBoostClassifier(tree, n_estimators=15, random_state=0).fit(vectors, labels).predict(vectors)
    assert np.array_equal(Boosted(15, 2).fit(vectors, labels).predict(vectors), expected)


def grain(rng, kind):
    noise = cv2.GaussianBlur(rng.normal(size=(32, 32, 3)), (0, 0), {"fine": 0.6, "coarse": 2.0}[kind])
    return np.clip(rng.uniform(80, 160, 3) + 12 * noise / noise.std(), 0, 255).astype(np.uint8)


def test_tiles_that_differ_only_in_grain_get_texture_features(tmp_path):
    bundle = bundle_of(write_set(tmp_path / "grain", grain, ["fine", "coarse"], 15), "--method", "svm")
    assert classifier.load(bundle).preparation.features == "texture"
    assert accuracy(bundle, grain, ["fine", "coarse"]) == 1


def test_every_fold_has_every_class_and_thinning_spares_small_ones():
    labels = np.repeat([0, 1, 2], [5, 40, 1000])
    assert len(set(zip(folds_of(labels), labels, strict=True))) == 15
    assert np.bincount(labels[thinned(labels, 145)]).tolist() == [5, 40, 100]


def test_search_keeps_the_preferred_value_unless_beaten_and_stops_on_time():
    options, scores = {"a": [0, 1], "b": [0, 1]}, {(0, 0): 0.5, (1, 0): 0.505, (0, 1): 0.7}
    assert climb(options, lambda s: scores[s["a"], s["b"]], 0.01, np.inf) == ({"a": 0, "b": 1}, 0.7)
    assert climb(options, lambda s: scores[s["a"], s["b"]], 0.01, -np.inf) == ({"a": 0, "b": 0}, 0.5)


def test_object_mask_holds_the_object_and_its_shadow_only():
    chip = radar(np.random.default_rng(0), [("bar", 32, 36)], (64, 64))
    chip[20:32, 26:39] *= 0.1
    mask = object_mask(chip)
    assert mask[36, 26:39].all() and mask[23:30, 29:36].all()
    assert mask.mean() < 0.25


@pytest.mark.parametrize("window", [(8, 8), (9, 33), (41, 63), (64, 64), (200, 10)])
@pytest.mark.parametrize("anchor", [None, (0, 0)])
def test_the_network_takes_any_window_and_folds_exactly(window, anchor):
    steps = Preparation(window=window, anchor=anchor, longest=64)
    net, batch = ChipNet(steps, 10), torch.randn(4, *steps.shape)
    with torch.no_grad():
        net(batch)
        torch.testing.assert_close(fold(net)(batch), net.eval()(batch))
    assert steps.shape[1] < 40 or sum(weights.numel() for weights in net.parameters()) < 300_000


def stripes(rng, kind):
    wave = 128 + 60 * np.sin(np.arange(12) * 1.5 + rng.uniform(0, 7)) + rng.normal(0, 10, (12, 12))
    return (wave if kind == "upright" else wave.T).astype(np.uint8)


def test_turning_chips_does_not_merge_classes_that_differ_by_a_turn(tmp_path):
    data = write_set(tmp_path / "stripes", stripes, ["upright", "level"], 20)
    assert accuracy(bundle_of(data, "--method", "cnn", "--steps", 60), stripes, ["upright", "level"]) == 1


def test_a_network_continues_with_a_new_class(tmp_path):
    first = bundle_of(write_set(tmp_path / "two", radar_chip, KINDS, 10), "--method", "cnn", "--steps", 30)
    assert accuracy(first, radar_chip, KINDS) == 1
    assert classifier.load(first, reject=1e-6).classify(np.full((48, 48), 7, np.uint8)).label == "unknown"
    kinds = [*KINDS, "cross"]
    second = bundle_of(write_set(tmp_path / "three", radar_chip, kinds, 10), "--from", first, "--steps", 40)
    assert accuracy(second, radar_chip, kinds) > 0.95
    assert len(json.loads((second / "bundle.json").read_text())["trained_on"]) == 2


def test_without_a_method_the_best_wins_and_names_survive_to_the_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(methods, "_TREES", 5)
    write_set(tmp_path / "tiles", tile, TILES, 10)
    said = cli("train", "chips", "tiles", "-o", "model", "--steps", 1, "--reject", 0.01).ok().err
    assert all(f"{method}: " in said for method in ("knn", "svm", "forest", "adaboost", "cnn"))
    assert "chose knn" in said
    cli("export", "model", "-o", "bundle").ok()
    write_set(tmp_path / "test", tile, TILES, 4, seed=1)
    shutil.copy(tmp_path / "tiles/forêt/0.png", tmp_path / "test/<b>sand/mislabelled.png")
    write_set(tmp_path / "test", lambda rng, _: rng.integers(0, 255, (16, 16, 3), np.uint8), ["static"], 3)
    text = cli("evaluate", "bundle", "test", "--report", "page.html").ok().out
    assert "(12 of 13), with --reject 0.01" in text
    assert "(static) admitted: 0.00% (0 of 3)" in text
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;sand/mislabelled.png: forêt" in page
    assert "open water 2" in page and "<b>" not in page


def test_reproduce_prints_both_tables_beside_the_paper(cli, tmp_path):
    for seed, part in enumerate(["train", "test"]):
        write_set(tmp_path / "data" / part, radar_chip, KINDS, 8, seed)
    text = cli("reproduce", "knn-svm", "data").ok().out
    rows = [line.split() for line in text.splitlines() if line.startswith("crop+wavelet")]
    assert rows[0][1] == rows[1][1] == rows[1][2] == "100.00"
    assert rows[2][1:] == ["0", "/", "0"] * 2
    assert "Mahalanobis" in text and "94.31" in text
    cli("reproduce", "knn-svm", "data/train").refused("train")
