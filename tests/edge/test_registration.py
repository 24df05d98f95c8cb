import cv2
import numpy as np
import pytest

from faintsight import Frame
from faintsight.core.geometry import IDENTITY, Box, apply, distortion, interior, resampled, translation
from faintsight.preprocess.registration.patches import Patches, detailed_places
from faintsight.preprocess.registration.shifts import NearShift
from faintsight.preprocess.registration.stage import Registration, binned, to_binned
from faintsight.sim.clutter import fractal
from faintsight.sim.movers import Mover, exposed, with_movers
from faintsight_train.transient.trials import SHAPE, TROUBLES

CORNERS = np.array([[20.0, 20], [170, 20], [20, 140], [170, 140]])


@pytest.mark.parametrize("name", ["shake with roll", "pan of 45 px/s", "turn and descent", "jolt of 40 px"])
def test_the_camera_is_followed(name):
    trial, registration = TROUBLES[name], Registration(30)
    chained, reference, errors = np.eye(3), np.eye(3), []
    for frame, _ in zip(trial.film(4, empty=True)[0], range(80), strict=False):
        view = registration.view(frame)
        assert not view.lost
        chained = view.motion @ chained
        reference = reference if view.moved is None else reference @ view.moved
        truth = apply(trial.camera(frame.index) @ np.linalg.inv(trial.camera(0)), CORNERS)
        errors.append(np.abs(apply(chained, CORNERS) - truth).max())
        np.testing.assert_allclose(view.pose @ np.linalg.inv(reference), chained, atol=1e-6)
        assert np.abs(apply(view.pose, CORNERS) - CORNERS).max() < 10
    assert np.median(errors) < 0.35
    assert max(errors) < 1


@pytest.mark.parametrize("seed", range(3))
def test_maps_boxes_and_binning_agree_with_pixels(seed):
    rng, shape = np.random.default_rng(seed), (37, 52)
    rows, columns = np.indices(shape)
    grid, ramp = np.stack([columns, rows], -1).astype(float), (3 * columns + 5 * rows).astype(np.float32)
    for _ in range(60):
        first, second = (np.eye(3) + np.r_[rng.normal(0, (0.05, 0.05, 6), (2, 3)), [[0, 0, 0]]] for _ in range(2))
        np.testing.assert_allclose(apply(first @ second, grid), apply(first, apply(second, grid)), atol=1e-9)
        # What a box is seen through maps into it, and there a resampled picture holds the values of those places.
        top, bottom, left, right = interior(shape).seen_through(first, shape)
        mapped = apply(first, grid)[top:bottom, left:right]
        assert ((mapped > 2 - 1e-5) & (mapped < np.array(shape[::-1]) - 3 + 1e-5)).all()
        moved = resampled(ramp, first, cv2.INTER_LINEAR)[top:bottom, left:right]
        np.testing.assert_allclose(moved, mapped @ (3, 5), atol=0.2)
        shift = apply(first, grid) - grid
        assert np.abs(shift - shift.mean((0, 1))).max() <= distortion(first, shape)
        binning = int(rng.integers(1, 6))
        small = binned(ramp, binning)
        centres = apply(np.linalg.inv(to_binned(binning)), grid[: small.shape[0], : small.shape[1]])
        np.testing.assert_allclose(small, centres @ (3, 5), atol=1e-3)


def test_a_still_camera_has_no_motion_whatever_the_light_and_the_plants():
    for name in "exposure steps", "waving plants":
        registration = Registration(30)
        views = [registration.view(frame) for frame in TROUBLES[name].film(4)[0]]
        assert max(np.abs(apply(view.pose, CORNERS) - CORNERS).max() for view in views) < 0.1


def test_a_flock_in_an_empty_sky_is_not_taken_for_scenery():
    flock = [Mover(40 + 30 * n, 40 + 20 * n, 0, 0.5, 0.1, 80, 1.2) for n in range(4)]
    pictures = exposed(with_movers([np.full(SHAPE, 90)] * 30, flock), 2, np.random.default_rng(0))
    registration = Registration(30)
    views = [registration.view(Frame(pixels, n, n / 30)) for n, pixels in enumerate(pictures)]
    assert all(view.pose is IDENTITY and not view.lost for view in views)


def test_frames_are_averaged_into_views():
    rng, registration = np.random.default_rng(0), Registration(100, frames=4)
    views = [registration.view(Frame(rng.random((40, 40)), n, n / 100)) for n in range(8)]
    assert [view is not None for view in views] == [False, False, False, True] * 2
    assert views[-1].average.middle == (6, 0.06)
    assert views[-1].average.t == pytest.approx(0.055)


def test_whole_shifts_copy_pixels_and_boxes_follow():
    picture, shift = np.arange(48, dtype=np.float32).reshape(6, 8), translation(2, -1)
    box = Box(0, 6, 0, 8).seen_through(shift, picture.shape)
    assert box == Box(1, 6, 0, 6)
    np.testing.assert_array_equal(resampled(picture, shift)[1:, :6], picture[:5, 2:])


def test_a_shake_is_measured_finely_and_leaves_the_reference_where_it_is():
    rng, registration = np.random.default_rng(1), Registration(30)
    scenery = 128 + 40 * fractal(rng, *SHAPE, 3, 0.9)
    for index, shift in enumerate([(0, 0), *rng.uniform(-3, 3, (40, 2))]):
        moved = cv2.warpAffine(scenery, translation(*shift)[:2], SHAPE[::-1], None, cv2.INTER_LANCZOS4, 2)
        view = registration.view(Frame(moved + rng.normal(0, 1, SHAPE), index, index / 30))
        assert view.moved is None
        np.testing.assert_allclose(apply(view.pose, CORNERS), CORNERS + shift, atol=0.1)


def test_the_reference_settles_in_the_middle_of_a_shake():
    rng, registration = np.random.default_rng(2), Registration(30)
    scenery, moves = 128 + 40 * fractal(rng, *SHAPE, 3, 0.9), []
    for index, shift in enumerate([(3, -3), *rng.normal(0, 1.5, (300, 2))]):
        moved = cv2.warpAffine(scenery, translation(*shift)[:2], SHAPE[::-1], None, cv2.INTER_LANCZOS4, 2)
        if (view := registration.view(Frame(moved + rng.normal(0, 1, SHAPE), index, index / 30))).moved is not None:
            moves.append(view.moved[:2, 2])
    assert len(moves) <= 3
    assert np.abs(np.sum(moves, 0) - (3, -3)).max() <= 1


@pytest.mark.parametrize("scene", ["town", "horizon"])
def test_a_shift_is_looked_for_only_where_the_scene_fixes_it(scene):
    picture = fractal(np.random.default_rng(0), *SHAPE, 3, 0.9)
    picture = picture if scene == "town" else np.repeat(picture[:, :1], SHAPE[1], axis=1)
    places = detailed_places(picture)
    near = NearShift(picture, places, Patches(places).soft(picture, IDENTITY))
    assert near.sharp == (scene == "town")
    assert not near.sharp or near.find(np.roll(picture, (-5, 3), (0, 1)), IDENTITY) == pytest.approx((3, -5), abs=0.2)
