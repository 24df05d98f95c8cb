import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faintsight
from faintsight import Frame
from faintsight.app.check import verify
from faintsight.core.boxes import overlaps, same_pairs, suppress_boxes
from faintsight.core.pose import Pose
from faintsight.detectors.region.bodies import Bodies
from faintsight.detectors.region.dead_pixels import repaired
from faintsight.detectors.region.focus import in_focus
from faintsight.detectors.region.nms import nested
from faintsight.detectors.region.pyramid import CHIP, Pyramid, chip_sides
from faintsight.detectors.region.search import TILES, spans
from faintsight.detectors.region.zoom import zooms_for
from faintsight.models.bundle import open_bundle
from figures import ground, with_figures

PLACES = [(40, 50), (150, 130), (260, 60), (300, 200)]
FRAME = with_figures(ground(320, 256), PLACES)


@pytest.fixture(scope="module")
def pipeline():
    return faintsight.load("aerial-thermal", min_score=0.2)


def hits(found, places):
    """For each place, the number of detections on it."""
    x, y = np.transpose(places)
    return np.count_nonzero(np.hypot(found.x[:, None] - x, found.y[:, None] - y) < 6, axis=0).tolist()


def test_the_shipped_bundle_finds_and_names_figures(pipeline):
    verify(open_bundle("aerial-thermal"))
    found = pipeline.process(FRAME)
    assert hits(found, PLACES) == [1] * 4
    assert set(found.label[:4]) == {"Person"}
    assert np.all((found.h[:4] > 14) & (found.h[:4] < 28) & (found.w[:4] < found.h[:4]))


@pytest.mark.parametrize(
    "changed",
    [
        FRAME.astype(np.uint16) * 2 + 7300,
        FRAME.astype(np.int32) * 1000 - 2_000_000_000,
        FRAME / 255e3 + 290,
        FRAME.astype(">u2"),
        np.dstack([FRAME] * 3),
        np.asfortranarray(FRAME),
    ],
    ids=["counts", "int32", "kelvin", "big-endian", "colour", "columns first"],
)
def test_type_gain_and_pedestal_make_no_difference(changed):
    # In int8 a last bit of the input can move a score by a hundredth.
    pipeline = faintsight.load("aerial-thermal", min_score=0.2, runtime={"int8": False})
    expected, found = pipeline.process(FRAME), pipeline.process(changed)
    assert np.allclose(found.score[:4], expected.score[:4], atol=0.01)
    assert np.allclose(found.x[:4], expected.x[:4], atol=0.05)


def test_dead_pixels_and_a_fire(pipeline):
    counts = FRAME.astype(np.uint16) + 7300
    counts[150:250, 10:90] = 50_000
    dead = np.random.default_rng(0).integers(counts.size, size=200)
    counts.flat[dead[:100]], counts.flat[dead[100:]] = 0, 65535
    counts[:, 151], counts[50, 40:42] = 0, 65535
    untouched, found = counts.copy(), pipeline.process(counts)
    assert hits(found, PLACES) == [1] * 4
    assert found.score[:4].mean() > pipeline.process(FRAME).score[:4].mean() - 0.1
    assert np.array_equal(counts, untouched)


def test_repair_leaves_what_optics_could_have_made():
    peak = np.zeros((15, 15), np.float32)
    peak[7, 7] = 1000
    blurred = cv2.GaussianBlur(peak, (0, 0), 0.8)
    assert repaired(blurred, 1.0) is blurred
    assert not repaired(peak, 1.0).any()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(1, 20_000), st.sampled_from(np.ravel(list(TILES.values())).tolist()))
def test_tiles_answer_for_every_pixel_once_and_see_around_it(length, tile):
    parts = spans(length, tile)
    assert (parts[0][:2], parts[-1][2]) == ((0, 0), length)
    assert parts[-1][0] + tile >= length
    for (start, _, seam), (following, same_seam, _) in itertools.pairwise(parts):
        assert seam == same_seam
        assert min(start + tile - seam, seam - following) >= 64


@pytest.mark.parametrize(
    ("width", "height", "tile"), [(1100, 860, "proposer.onnx"), (1280, 1024, "proposer-large.onnx")]
)
def test_no_object_is_doubled_or_lost_at_a_seam(pipeline, width, height, tile):
    (_, _, x), (_, _, y) = spans(width, TILES[tile][1])[0], spans(height, TILES[tile][0])[0]
    offsets = list(enumerate(range(-6, 7)))
    places = [(x + by, 20 + 30 * n) for n, by in offsets] + [(20 + 40 * n, y + by) for n, by in offsets] + [(x, y)]
    assert hits(pipeline.process(with_figures(ground(width, height), places)), places) == [1] * len(places)


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (33, 5), (289, 385)])
def test_any_size(pipeline, shape):
    found = pipeline.process(np.random.default_rng(0).integers(0, 255, shape, np.uint8))
    assert np.all(found.x + found.w / 2 <= shape[1] - 0.499)


@pytest.mark.parametrize("box", [(100.3, 80.7, 9, 19), (150, 120, 70, 40), (160.5, 130, 140, 150)])
def test_a_chip_is_centred_on_its_box_at_every_level(box):
    rows, columns = np.mgrid[:256, :320].astype(np.float32)
    for axis, ramp in enumerate([columns, rows]):
        chip = Pyramid([ramp]).chips(np.array([box]), 1)[0, 0]
        assert chip.mean() == pytest.approx(box[axis], abs=0.05)
        assert np.ptp(chip) == pytest.approx(chip_sides(np.array([box]))[0, axis] * (CHIP - 1) / CHIP, abs=0.3)


def test_suppression_keeps_neighbours():
    boxes = np.array([[10, 10, 8, 16], [11, 10, 8, 16], [16, 10, 8, 16], [-50, -50, 4, 4]], float)
    assert overlaps(boxes[:1], boxes)[0] == pytest.approx([1, 7 / 9, 1 / 7, 0])
    assert suppress_boxes(boxes, 0.5).tolist() == [0, 2, 3]
    assert suppress_boxes(boxes[:0], 0.5).tolist() == []


@pytest.mark.parametrize("count", [0, 1, 400])
def test_the_sweep_finds_every_overlapping_pair(count):
    boxes = np.random.default_rng(0).uniform((0, 0, 0, 0), (200, 100, 40, 40), (count, 4)).round()
    wanted = np.argwhere(np.triu(overlaps(boxes, boxes) > 0.3, 1)).tolist()
    assert sorted(np.sort(same_pairs(boxes, 0.3).T).tolist()) == wanted


def test_a_part_of_a_body_is_not_another_body():
    whole, torso, neighbour, group = [50, 50, 60, 20], [35, 50, 24, 16], [50, 66, 60, 20], [50, 58, 70, 50]
    assert nested(np.array([whole, torso, neighbour, group], float)).tolist() == [False, True, False, True]
    row = np.c_[30.0 * np.arange(300), np.full((300, 3), 10)]
    assert np.flatnonzero(nested(np.concatenate([row, row[[5]]]))).tolist() == [300]


def test_doubt_between_person_and_animal_does_not_weaken_a_body():
    logits = Bodies(["Car", "Animal", "person"]).joined(np.array([[0.2, 0.0, 0.0], [-5, 3, 0]]))
    assert logits.argmax(1).tolist() == [2, 1]
    assert logits[0, 2] == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("shape", "person", "zooms"),
    [
        ((512, 640), None, [1]),
        ((512, 640), 30, [1]),
        ((512, 640), 10, [2]),
        ((512, 640), 200, [0.25, 0.75]),
        ((256, 320), None, [1, 2]),
        ((1024, 1280), None, [1, 0.5]),
        ((3000, 4000), 5, [1]),
    ],
)
def test_zooms(shape, person, zooms):
    assert zooms_for(shape, person and 1.7 / person) == pytest.approx(zooms)


def test_the_scale_follows_from_height_and_view():
    """From 8 m, a figure of 1.7 m is 230 pixels long."""
    pixels = cv2.resize(FRAME[20:74, 14:68], None, fx=12, fy=12, interpolation=cv2.INTER_CUBIC)
    fov = float(np.degrees(2 * np.arctan(54 * 1.7 / 19 / 2 / 8)))
    pipeline = faintsight.load("aerial-thermal", geo={"fov": fov})
    found = pipeline.process(Frame(pixels, pose=Pose(47.0, 8.0, gimbal=(0.0, -90.0, 0.0), above_ground=8.0)))
    assert (found.x[0], found.y[0], found.h[0]) == pytest.approx((12 * 26.5, 12 * 30.5, 230), abs=50)
    assert found.score[0] > pipeline.process(pixels).score.max(initial=0)


@pytest.mark.parametrize("quarters", [1, 3])
def test_a_camera_on_its_side_loses_nothing(pipeline, quarters):
    frame = with_figures(ground(640, 512), PLACES)
    upright, found = pipeline.process(frame), pipeline.process(np.rot90(frame, quarters))
    places = [(y, 639 - x) if quarters == 1 else (511 - y, x) for x, y in PLACES]
    assert hits(found, places) == [1] * 4
    assert np.all(found.w[:4] > found.h[:4])
    assert np.all(found.score[:4] > upright.score[:4] - 0.02)


def test_only_a_soft_picture_is_sharpened():
    scenery = cv2.resize(np.random.default_rng(0).integers(60, 200, (32, 40), np.uint8), (640, 512), None, 0, 0, 0)
    sharp, soft = (Pyramid.of(pixels, False, False) for pixels in (scenery, cv2.GaussianBlur(scenery, (0, 0), 2)))
    assert in_focus(sharp) is sharp
    errors = [np.square(pyramid.planes[0] - scenery.astype(float)).mean() for pyramid in (in_focus(soft), soft)]
    assert errors[0] < 0.85 * errors[1]


def test_int8_and_float_graphs_both_pass_the_check_and_agree():
    bundle = open_bundle("aerial-thermal")
    verify(bundle, [("test", {"runtime.int8": False})])
    int8, exact = (faintsight.load("aerial-thermal", runtime={"int8": on}).process(FRAME) for on in (True, False))
    assert 0 < np.abs(int8.score[:4] - exact.score[:4]).max() < 0.05


def test_the_cap_is_announced_and_the_mask_does_not_use_it_up(tmp_path):
    capped = faintsight.load("aerial-thermal", min_score=0.2, region={"max_proposals": 2})
    assert len(capped.process(with_figures(ground(640, 512), PLACES))) <= 2
    assert capped.status == "crowded"
    mask = np.full(FRAME.shape, 255, np.uint8)
    mask[190:210, 290:310] = 0
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    masked = faintsight.load("aerial-thermal", min_score=0.2, region={"max_proposals": 2}, ignore=tmp_path / "mask.png")
    assert hits(masked.process(FRAME), PLACES) == [0, 0, 0, 1]
