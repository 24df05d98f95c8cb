import logging

import cv2
import numpy as np
import pytest

import faintsight
from disturbed import as_jpeg, between_bars, doubled, with_text
from faintsight import Frame
from faintsight.core.report import Report
from faintsight.models.bundle import open_bundle
from faintsight.preprocess.restoration.bars import picture_box
from faintsight.preprocess.restoration.colours import Colours, colours_of
from faintsight.preprocess.restoration.overlay import find_overlay
from faintsight.preprocess.restoration.palette import Palette
from faintsight.preprocess.restoration.stage import Restoration
from faintsight.settings import Settings
from figures import ground, with_figures

PLACES = [(90, 110), (250, 330), (460, 160), (520, 400)]
BOXES = np.c_[PLACES, np.tile([9, 19], (4, 1))].astype(float)
FRAME = cv2.normalize(with_figures(ground(640, 512), PLACES), None, 0, 255, cv2.NORM_MINMAX)


def own_palette(*anchors):
    table = np.stack([np.interp(range(256), np.linspace(0, 255, len(anchors)), c) for c in np.transpose(anchors)], 1)
    return table.astype(np.uint8)[:, None]


HIGH_CONTRAST = own_palette(
    (0, 0, 0), (220, 0, 220), (255, 0, 0), (255, 255, 0), (0, 120, 0), (0, 255, 255), (0, 0, 230)
)
SEPIA = own_palette((0, 0, 0), (60, 110, 150), (235, 250, 255))


def restored(pixels, thermal=True, **fields):
    bundle = open_bundle("aerial-thermal").changed(weights={"thermal": thermal})
    frame, report = Frame(pixels, **fields), Report(0)
    Restoration(bundle, Settings()).apply(frame, report)
    return frame, report


def test_a_plain_frame_is_left_alone():
    frame, report = restored(FRAME)
    assert frame.pixels is FRAME
    assert (frame.ignore, frame.grid, report.status) == (None, None, "ok")


@pytest.mark.parametrize(
    "palette",
    [cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_RAINBOW, cv2.COLORMAP_TWILIGHT, HIGH_CONTRAST],
    ids=["jet", "turbo", "rainbow", "twilight", "unknown"],
)
def test_false_colour_becomes_warmth_again(palette):
    frame, report = restored(as_jpeg(cv2.applyColorMap(FRAME, palette)))
    assert report.status == "ok"
    likeness = np.corrcoef(frame.pixels.ravel(), FRAME.ravel())[0, 1]
    # Which end of an unknown palette is the warm one is left to the detector.
    assert (abs(likeness) if palette is HIGH_CONTRAST else likeness) > 0.95


@pytest.mark.parametrize("palette", [cv2.COLORMAP_INFERNO, cv2.COLORMAP_VIRIDIS, cv2.COLORMAP_BONE, SEPIA])
def test_a_palette_that_only_brightens_is_no_photo(palette):
    assert colours_of(as_jpeg(cv2.applyColorMap(FRAME, palette))) is Colours.TINTED


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea", "rocket"])
def test_a_colour_photo_is_not_searched_by_a_thermal_bundle(name):
    photos = pytest.importorskip("skimage.data")
    photo = np.ascontiguousarray(getattr(photos, name)()[..., ::-1])
    assert restored(photo)[1].status == "not-thermal"
    frame, report = restored(photo, thermal=False)
    assert report.status == "ok"
    assert not isinstance(colours_of(photo), Palette)
    assert frame.pixels.shape == photo.shape


def test_a_sky_clipped_to_black_is_no_bar():
    night = FRAME.copy()
    for x in range(640):
        night[: 60 + x // 8, x] = night[-60 - x // 8 :, x] = 0
    assert picture_box(night) == (0, 0, 640, 512)


@pytest.mark.parametrize("disturb", [between_bars, doubled])
def test_an_enlarged_picture_is_searched_at_the_sensors_size(disturb):
    pixels, boxes = disturb(cv2.GaussianBlur(FRAME, (0, 0), 0.8), BOXES)
    frame, _ = restored(pixels)
    assert frame.pixels.shape == (512, 640)
    assert np.allclose(np.transpose(frame.grid.place(*BOXES.T[:2])), boxes[:, :2], atol=1.5)


def test_a_sharp_large_picture_keeps_its_size():
    large = with_figures(ground(1280, 1024), PLACES)
    assert restored(large)[0].pixels is large


def test_text_is_left_out_and_a_crosshair_painted_over():
    frame, _ = restored(drawn := with_text(FRAME, BOXES)[0])
    ink = drawn.astype(int) - FRAME > 60
    centre = np.s_[230:280, 295:345]
    assert not frame.ignore[centre].any()
    assert np.abs(frame.pixels[centre].astype(int) - FRAME[centre]).max() < 25
    ink[centre] = False
    assert frame.ignore[ink].mean() > 0.95
    assert frame.ignore.mean() < 0.08


def test_the_overlay_of_a_4k_picture():
    small, _ = restored(drawn := with_text(FRAME, BOXES)[0])
    overlay = find_overlay(large := cv2.resize(drawn, (3841, 3073), interpolation=cv2.INTER_NEAREST))
    covered = cv2.resize(overlay.mask(large.shape).view(np.uint8), (640, 512), interpolation=cv2.INTER_NEAREST)
    assert covered[small.ignore & (drawn.astype(int) - FRAME > 60)].mean() > 0.95
    assert covered.mean() < 0.08
    assert overlay.painted_over(large)[1539, 1850:1990].max() < 255 == large[1539, 1850:1990].min()


def test_a_row_of_people_is_not_text():
    queue = with_figures(ground(640, 512) + 30, [(100 + 9 * number, 200) for number in range(14)])
    assert queue.max() > 225
    assert find_overlay(queue) == ([], [])


def test_a_logo_is_learned_only_while_the_scene_moves_and_only_at_the_rim():
    scenery = cv2.resize(np.random.default_rng(0).integers(20, 180, (32, 80), np.uint8), (1280, 512), None, 0, 0, 0)

    def ignored(step):
        stage = Restoration(open_bundle("aerial-thermal"), Settings())
        for index in range(45):
            pixels = scenery[:, step * index :][:, :640].copy()
            for place in (40, 40), (320, 256):
                cv2.circle(pixels, place, 16, 0, -1)
                cv2.circle(pixels, place, 11, 170, -1)
            stage.apply(frame := Frame(pixels, index, index / 10), Report(index))
        return frame.ignore

    assert ignored(0) is None
    assert (ignored(5)[40, 40], ignored(5)[256, 320]) == (True, False)


def test_counts_take_the_place_of_the_picture():
    counts = FRAME.astype(np.uint16) + 7000
    assert restored(cv2.applyColorMap(FRAME, cv2.COLORMAP_JET), counts=counts)[0].pixels is counts
    dark = faintsight.load("aerial-thermal", polarity="dark", min_score=0.2)
    assert len(dark.process(Frame(255 - FRAME, counts=counts))) >= len(PLACES)


@pytest.mark.parametrize("bundle", ["point", "aerial-thermal"])
def test_reports_stay_in_the_given_pixels_and_what_was_done_is_said_once(bundle, caplog):
    screen = np.zeros((512, 900, 3), np.uint8)
    screen[:, 130:770] = cv2.applyColorMap(FRAME, cv2.COLORMAP_JET)
    pipeline = faintsight.load(bundle, min_score=0)
    expected = pipeline.process(FRAME)[:4]
    with caplog.at_level(logging.INFO, "faintsight"):
        found = [pipeline.process(screen) for _ in range(3)][-1][:4]
    assert np.allclose(np.sort(found.x), np.sort(expected.x) + 130, atol=1)
    assert (caplog.text.count("bars"), caplog.text.count("false colour")) == (1, 1)


def test_restoration_can_be_switched_off():
    pipeline = faintsight.load("point", min_score=0, restore=False)
    found = pipeline.process(with_text(FRAME, BOXES)[0])
    assert (found.y < 25).any()


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 900, 3), (900, 1, 4), (7, 5, 2), (1, 1000)])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32, bool])
def test_any_shape_and_type(shape, kind):
    pixels = np.random.default_rng(0).integers(0, 255, shape).astype(kind)
    assert restored(pixels, thermal=False)[0].pixels.shape[:2] == shape[:2]
