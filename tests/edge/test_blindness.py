import numpy as np
import pytest

import faintsight
from faintsight import Status
from helpers import scene


def statuses(frames, **settings):
    pipeline = faintsight.load("point", **settings)
    return [(pipeline.process(frame), pipeline.status)[1] for frame in frames]


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros((60, 80), np.uint8),
        np.full((60, 80), 7000, np.uint16),
        np.full((60, 80), np.nan),
        np.full((60, 80, 3), (200, 0, 0), np.uint8),
    ],
)
def test_a_flat_frame_says_so(frame):
    pipeline = faintsight.load("point", min_score=0)
    assert len(pipeline.process(frame)) == 0
    assert pipeline.status == Status.FLAT


@pytest.mark.parametrize("channels", [1, 3])
def test_an_opaque_alpha_is_not_saturation(channels):
    pixels = scene()[0]
    pixels[:9] = 255
    assert statuses([np.dstack([*[pixels] * channels, np.full_like(pixels, 255)])]) == [Status.OK]


def test_saturation_counts_on_the_side_of_the_objects():
    pixels = scene()[0]
    pixels[:90] = 255
    assert statuses([pixels, 255 - pixels]) == [Status.SATURATED, Status.OK]
    assert statuses([pixels, 255 - pixels], polarity="dark") == [Status.OK, Status.SATURATED]


def test_a_sequence_freezes_after_a_second_and_recovers():
    still, other = scene(seed=1)[0], scene(seed=2)[0]
    assert statuses([still] * 7 + [other], fps=5) == [Status.OK] * 5 + [Status.FROZEN] * 2 + [Status.OK]
    assert set(statuses([still] * 7)) == {Status.OK}


def test_one_moving_pixel_is_not_frozen():
    frames = np.tile(scene(width=640, height=512)[0], (8, 1, 1))
    frames[np.arange(8), 1, np.arange(8)] = 255
    assert set(statuses(frames, fps=2)) == {Status.OK}
