import cv2
import numpy as np
import pytest

import faintsight
from faintsight import InputError, Status
from faintsight.detectors.point.candidate import suppress
from faintsight.models.bundle import open_bundle, settings_for
from faintsight.pipeline import Pipeline
from faintsight.sim.scene import Truth
from faintsight.sim.spots import add_spot, energy_for_peak
from helpers import errors, scene


@pytest.fixture(params=["cascade", "matched-filter"])
def load(request):
    """The shipped bundle whole, and its filter alone."""
    bundle = open_bundle("point").changed(method=request.param)
    if request.param == "matched-filter":
        bundle = bundle.changed(settings={"min_score": 0.5})
    return lambda **settings: Pipeline(bundle, settings_for(bundle, [("test", settings)]))


def spots(places, shape=(120, 160), sigma=0.9, peak=60.0):
    image = np.random.default_rng(0).normal(80, 2, shape)
    for x, y in places:
        add_spot(image, x, y, sigma, energy_for_peak(peak, sigma))
    return image.round().astype(np.uint8), Truth(*np.array(places, float).T, 0)


@pytest.mark.parametrize("sigma", [0.4, 0.9, 1.8])
def test_fifty_bright_spots_are_all_found_within_half_a_pixel(load, sigma):
    pixels, truth = scene(width=640, height=512, objects=50, snr=50.0, sigma=sigma)
    found = load().process(pixels)
    assert errors(found, truth).max() < 0.5
    assert len(found) == 50
    assert (np.diff(found.score) <= 0).all()


def test_size_and_scnr_follow_the_object(load):
    small, large = (spots([(80, 60)], sigma=sigma)[0] for sigma in (0.3, 2))
    found = load(point={"specks": True}).process(small)
    assert found.w[0] < 3 < 5 < load().process(large).w[0] < 9
    window = small[57:64, 77:84].astype(float)
    window[2:5, 2:5] = np.nan
    assert found.extra["scnr"][0] == pytest.approx((small[60, 80] - np.nanmean(window)) / np.nanstd(window), rel=0.05)


def test_it_searches_up_to_the_edge(load):
    pixels, truth = spots([(0, 0), (159, 119), (0, 60), (80, 1), (158, 40), (40, 119), (1.4, 118)])
    assert errors(load().process(pixels), truth).max() < 1


def test_two_close_objects_are_two_detections(load):
    pixels, truth = spots([(60, 60), (66, 61)], sigma=0.7)
    assert errors(load(min_score=0.2).process(pixels), truth).max() < 1


def test_polarity(load):
    bright, truth = spots([(30, 30), (100, 70)])
    dark = 255 - bright
    assert len(load().process(dark)) == 0
    assert errors(load(polarity="dark").process(dark), truth).max() < 0.5
    mixed = np.hstack([bright[:, :80], 160 - bright[:, 80:].astype(int)]).astype(np.uint8)
    both = load(polarity="both").process(mixed)
    assert len(both) == 2
    assert errors(both, truth).max() < 0.5


@pytest.mark.parametrize(
    "convert",
    [
        lambda p: p.astype(np.uint16) * 257,
        lambda p: p.astype(np.uint16) + 7000,
        lambda p: (p.astype(np.uint16) * 3 + 30000).astype(">u2"),
        lambda p: p.astype(np.int16) - 3000,
        lambda p: p.astype(np.int32) + 1_000_000_000,
        lambda p: p.astype(np.float32) / 255,
        lambda p: p * 1e-12 + 3e-6,
        lambda p: np.dstack([p] * 3),
        lambda p: np.dstack([p, p, p, np.full_like(p, 255)]),
        lambda p: np.dstack([p.astype(float)] * 3),
        lambda p: np.asfortranarray(p),
    ],
)
def test_the_answer_does_not_depend_on_type_gain_or_pedestal(load, convert):
    pixels, _ = scene(ground=0.3)
    pipeline = load(min_score=0.05)
    expected, found = pipeline.process(pixels), pipeline.process(convert(pixels))
    assert len(found) == len(expected) >= 2
    assert np.c_[found.x, found.y, found.score] == pytest.approx(
        np.c_[expected.x, expected.y, expected.score], abs=5e-3
    )


def test_nan_pixels_hide_nothing_and_raise_no_alarm(load):
    pixels, truth = spots([(30, 30), (100, 70)])
    image = pixels.astype(np.float32)
    image[np.random.default_rng(1).random(image.shape) < 0.01] = np.nan
    image[80:, :60], image[5, 5], image[30, 32] = np.nan, np.inf, np.nan
    found = load().process(image)
    assert len(found) == 2
    assert errors(found, truth).max() < 0.6


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (3, 5), (9, 7), (17, 1000)])
def test_frames_smaller_than_the_filter(load, shape):
    found = load(min_score=0).process(np.random.default_rng(0).integers(0, 255, shape, np.uint8))
    assert np.isfinite(np.c_[found.x, found.y, found.w, found.score]).all()


def test_spots_on_a_background_without_noise(load):
    image = np.zeros((200, 300), np.uint8)
    image[[50, 100, 150], [40, 160, 250]] = 200
    pipeline = load(point={"specks": True})
    assert sorted(pipeline.process(image).x.round(2)) == [40, 160, 250]
    assert pipeline.status == Status.OK


def test_a_mask_hides_its_area_and_spares_the_cap(load, tmp_path):
    pixels, _ = spots([(20, 30), (40, 90), (60, 20), (120, 60)])
    mask = np.zeros_like(pixels)
    mask[:, :80] = 255
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    pipeline = load(ignore=tmp_path / "mask.png", point={"max_proposals": 2})
    assert pipeline.process(pixels).x.round().tolist() == [120]
    with pytest.raises(InputError, match=r"mask\.png.*160x120.*80x60"):
        pipeline.process(pixels[::2, ::2])


@pytest.mark.parametrize(
    ("objects", "snr", "sigma"),
    [(8, 14.0, 0.9), (25, 12.0, 0.9), (300, 12.0, 1.0), (200, 40.0, 2.5), (1500, 40.0, 0.9)],
)
def test_the_cascade_takes_no_group_for_clutter(objects, snr, sigma):
    pixels, truth = scene(width=640, height=512, objects=objects, snr=snr, sigma=sigma)
    found = faintsight.load("point").process(pixels)
    assert errors(found, truth).max() < 1.5
    assert len(found) <= objects * 1.01


def test_a_crowd_loses_no_object_and_the_cap_is_reported(load):
    pixels, truth = scene(width=640, height=512, objects=600, snr=30.0)
    pipeline = load()
    assert errors(pipeline.process(pixels), truth).max() < 1
    assert pipeline.status == Status.OK
    capped = load(point={"max_proposals": 100})
    assert len(capped.process(pixels)) <= 100
    assert capped.status == Status.CROWDED


def test_suppression_equals_the_plain_greedy_rule():
    x, y, reach = np.random.default_rng(0).uniform((0, 0, 0.5), (100, 60, 4), (400, 3)).T
    kept = []
    for index in range(400):
        apart = np.maximum(abs(x[kept] - x[index]), abs(y[kept] - y[index]))
        if (apart >= reach[kept] + reach[index]).all():
            kept.append(index)
    assert list(suppress(zip(x, y, reach, strict=True))) == kept


def test_a_large_frame_finds_what_its_tiles_do():
    tiles = [scene(width=640, height=512, snr=10.0, clutter=0.0, seed=seed) for seed in range(9)]
    pipeline = faintsight.load("point")
    whole = pipeline.process(np.block([[tiles[3 * row + column][0] for column in range(3)] for row in range(3)]))
    assert abs(len(whole) - sum(len(pipeline.process(pixels)) for pixels, _ in tiles)) <= 1 < len(whole)


def test_the_input_is_left_alone_and_results_do_not_share_buffers(load):
    first, second = scene(seed=1)[0].astype(np.float32), scene(seed=2)[0].astype(np.float32)
    first.setflags(write=False)
    pipeline = load()
    found = pipeline.process(first)
    rows = found.rows()
    pipeline.process(second)
    assert found.rows() == rows == pipeline.process(first).rows()


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((0, 5)), np.zeros((4, 4, 7)), np.zeros((4, 4), complex), None])
def test_what_is_not_a_picture_is_refused(image):
    with pytest.raises(InputError, match=r"not a picture|in place of pixels"):
        faintsight.load("point").process(image)
