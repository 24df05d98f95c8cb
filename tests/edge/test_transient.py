"""What the shipped detector finds, and what it must not."""

from dataclasses import replace

import av
import numpy as np
import pytest

import faintsight
from faintsight import Frame, Status
from faintsight.detectors.transient import lattice, spot
from faintsight.detectors.transient.plan import DEPTH, STRIDE, plan_for
from faintsight.sim.clutter import sky
from faintsight.sim.movers import CROSSING_FRAMES, Mover, exposed, standard_crossing, with_movers
from faintsight_train.data.dataset import LabelOptions
from faintsight_train.transient.clips import clips_of
from faintsight_train.transient.scoring import distances, run, score
from faintsight_train.transient.trials import MOVERS, TROUBLES

SHAPE = (72, 88)
MOVER = Mover(44, 36, 30, 1.0, 0.4, 9.0)


def search(frames, fps=30, **settings):
    return run(faintsight.load("transient", fps=fps, **settings), frames)


def footage(movers=(MOVER,), count=60, shape=SHAPE, noise=3.0):
    rng = np.random.default_rng(5)
    return list(exposed(with_movers([50 + 80 * sky(rng, *shape)] * count, movers), noise, rng))


@pytest.mark.parametrize("decibels", [12, -6, None])
def test_the_standard_crossing(decibels):
    rng = np.random.default_rng(11)
    frames, movers = standard_crossing(255 * sky(rng, 128, 128, 0.3), decibels, rng)
    outcome = score(search(frames, 2000).found, [mover.path(CROSSING_FRAMES, (128, 128)) for mover in movers])
    assert len(outcome.strays) == 0
    assert decibels is None or outcome.coverage() >= 0.85


@pytest.mark.parametrize("name", [*MOVERS, *TROUBLES])
def test_movers_are_found_through_troubles(name):
    trial = {**MOVERS, **TROUBLES}[name]
    frames, paths = trial.film(7)
    result = search(frames, trial.fps)
    outcome, mine = score(result.found, paths), distances(result.found, paths[0]) < 3
    assert outcome.coverage() >= 0.9
    assert len(outcome.strays) <= 2
    near = result.found.extra["frame"][distances(result.found, paths[0]) < 6]
    assert trial.movers > 1 or len(set(near)) == len(near)
    speed = np.hypot(result.found.extra["vx"], result.found.extra["vy"])[mine] / trial.fps
    assert np.median(speed) == pytest.approx(trial.speed, rel=0.15)
    assert all(status == Status.OK for status in result.statuses[result.statuses.index(Status.OK) :])


def test_a_detection_has_its_frame_place_and_velocity_within_the_stated_delay():
    found = search(footage()).found
    assert len(found) > 50
    assert np.median(distances(found, MOVER.path(60, SHAPE))) < 0.6
    assert np.median(found.extra["vx"]) == pytest.approx(30 * np.cos(0.4), abs=1.5)
    assert np.median(found.extra["vy"]) == pytest.approx(30 * np.sin(0.4), abs=1.5)
    assert 0 <= found.extra["delay"].min() <= found.extra["delay"].max() <= DEPTH + 1
    assert set(found.extra["polarity"]) == {"bright"}


@pytest.mark.parametrize("shape", [(71, 89), (16, 200), (150, 17)])
def test_odd_and_narrow_frames(shape):
    mover = MOVER._replace(x=shape[1] / 2, y=shape[0] / 2, heading=0 if shape[1] > shape[0] else np.pi / 2)
    outcome = score(search(footage([mover], shape=shape)).found, [mover.path(60, shape)])
    assert (outcome.coverage(), len(outcome.strays)) == (1, 0)


@pytest.mark.parametrize("fps", [30, 600])
def test_pixel_type_gain_and_pedestal_change_nothing(fps):
    frames = footage([MOVER._replace(speed=1.0 if fps == 30 else 0.3, at=50)], 100)
    expected = search(frames, fps).found
    for convert in (
        lambda frame: frame.astype(np.uint16) * 37 + 21_000,
        lambda frame: frame.astype(np.float32) * np.float32(2.0**-70),
        lambda frame: frame * 0.01 - 1e9,
        lambda frame: np.dstack([frame] * 3),
    ):
        found = search(map(convert, frames), fps).found
        assert len(found) == len(expected) > 20
        for name in "x", "y", "score":
            order, other = (np.argsort(some.extra["frame"]) for some in (expected, found))
            np.testing.assert_allclose(getattr(found, name)[other], getattr(expected, name)[order], atol=0.3)


def test_footage_without_noise():
    outcome = score(search(footage(noise=0.0)).found, [MOVER.path(60, SHAPE)])
    assert (outcome.coverage(), len(outcome.strays)) == (1, 0)


def test_polarity_and_speed_limit_what_is_reported():
    dark = Mover(44, 14, 30, 0.9, 0.0, -9.0)
    frames = footage([MOVER._replace(y=48), dark])
    assert set(search(frames).found.extra["polarity"]) == {"bright", "dark"}
    assert set(search(frames, polarity="dark").found.extra["polarity"]) == {"dark"}
    assert not len(search(frames, transient={"speed": "100:300"}).found)


def test_a_dark_mover_shows_against_a_saturated_sky():
    mover = MOVER._replace(peak=-40.0)
    frames = exposed(with_movers([np.full(SHAPE, 262)] * 60, [mover]), 3.0, np.random.default_rng(0))
    outcome = score(search(frames).found, [mover.path(60, SHAPE)])
    assert (outcome.coverage(), len(outcome.strays)) == (1, 0)


def test_flashes_and_things_that_stay_are_not_movers():
    lamps = [Mover(20, 20, 0, 0, 0, 60, first=25), Mover(60, 50, 0, 0, 0, 90, last=40)]
    flashes = [Mover(10 + 2 * n, 60 - n % 7 * 5, 0, 0, 0, 120, first=n, last=n) for n in range(12, 36, 3)]
    frames = footage(lamps + flashes, 120)
    frames[50][30] = frames[51][:, 40] = 255
    assert not len(search(frames).found)


def test_a_hot_pixel_of_a_panning_camera_is_not_a_mover():
    frames = list(TROUBLES["pan of 45 px/s"].film(3, empty=True)[0])[:70]
    for frame in frames:
        frame.pixels[60, 80] = 255
    assert not len(search(frames).found)


def test_scenery_that_drifts_too_faintly_to_follow_is_not_a_swarm():
    specks = 100 + 1.5 * np.random.default_rng(2).standard_normal((96, 200)).astype(np.float32) ** 3 / 2
    frames = exposed((specks[:, n : n + 96].clip(88, 112) for n in range(80)), 4.0, np.random.default_rng(3))
    assert len(search(frames, transient={"stabilise": False}).found) < 5


def test_a_cut_is_reported_and_the_search_goes_on():
    trial = MOVERS["bright, 27 px/s"]
    (before, _), (after, paths) = trial.film(1, empty=True), trial.film(2)
    result = search([*list(before)[:40], *list(after)[40:100]])
    assert result.statuses[39:42] == [Status.OK, Status.REGISTRATION_LOST, Status.OK]
    assert not len(score(result.found, paths).strays)
    assert len(result.found) > 45


def test_a_closed_shutter_and_a_frozen_camera_say_so():
    frames = footage(count=100)
    frames[20:24] = [np.full(SHAPE, 9, np.uint8)] * 4
    frames[60:] = [frames[60]] * 40
    result = search(frames)
    assert result.statuses[:9] == [Status.WARMING_UP] * 8 + [Status.OK]
    assert result.statuses[19:25] == [Status.OK, *[Status.FLAT] * 4, Status.OK]
    assert result.statuses[-1] == Status.FROZEN
    assert len(score(result.found, [MOVER.path(100, SHAPE)]).strays) == 0
    assert len(result.found) > 45


def test_a_long_gap_in_time_brings_no_false_alarm():
    frames = [Frame(pixels, n + 9000 * (n > 30), n / 30 + 300 * (n > 30)) for n, pixels in enumerate(footage([]))]
    result = search(frames)
    assert not len(result.found)
    assert result.statuses[-1] == Status.OK


def test_h264_with_frozen_noise_and_key_frames(tmp_path):
    mover = Mover(80, 60, 75, 0.7, 0.3, 24.0, 1.0)
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "26", "g": "25", "threads": "1"})
        stream.width, stream.height = 160, 120
        for pixels in footage([mover], 150, (120, 160), 2.0):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())
    outcome = score(search(faintsight.open_source(tmp_path / "clip.mp4")).found, [mover.path(150, (120, 160))])
    assert outcome.coverage() == 1
    assert len(outcome.strays) <= 2


def test_a_lower_threshold_only_adds_detections():
    frames = footage([MOVER._replace(peak=4.5)])
    usual, everything = search(frames).found, search(frames, min_score=0.0).found
    assert len(everything) > len(usual) > 20
    strong = everything[everything.score >= 0.5]
    assert strong.extra["frame"].tolist() == usual.extra["frame"].tolist()
    np.testing.assert_allclose([strong.x, strong.y, strong.score], [usual.x, usual.y, usual.score], atol=1e-4)


@pytest.mark.parametrize("fps", [1, 9, 30, 240, 2000, 100_000])
@pytest.mark.parametrize("speeds", [(2, 300), (170, 340), (5, 5), (0.1, 3)])
def test_the_tiers_cover_the_speeds_without_a_gap(fps, speeds):
    plan = plan_for(*speeds, fps)
    limits = [(band.fastest / band.seconds, band.slowest / band.seconds) for band in plan.bands]
    assert (limits[-1][1], limits[0][0]) == pytest.approx(speeds)
    assert [slow for _, slow in limits[:-1]] == pytest.approx([fast for fast, _ in limits[1:]])
    assert all(band.fastest <= STRIDE + 1e-9 or band.views * plan.frames == 1 for band in plan.bands)


def test_a_faint_drone_in_real_video(data):
    settings = faintsight.load("transient").settings
    (clip,) = clips_of(data / "clips/halmstad/IR_DRONE_151.mp4", settings, LabelOptions(xy="corner"))
    outcome = score(search(clip.frames()).found, clip.paths(), 8)
    assert outcome.coverage() == 1
    assert len(outcome.strays) < 60


@pytest.fixture
def limited(monkeypatch):
    """Lowers a limit of the lattice, so that small frames are treated as very large ones are."""

    def lower(name, value):
        monkeypatch.setattr(lattice, name, value)
        lattice.lattice_for.cache_clear()

    yield lower
    lattice.lattice_for.cache_clear()


@pytest.mark.parametrize("name", ["shake of 3 px", "turn and descent", "pan of 45 px/s"])
def test_a_very_large_frame_is_searched_at_every_second_pixel_and_in_bands(limited, monkeypatch, name):
    limited("_MOST_DENSE", 1000)
    monkeypatch.setattr(spot, "_BAND_PIXELS", 4000)
    frames, paths = replace(TROUBLES[name], frames=80).film(7)
    found = search(frames).found
    outcome = score(found, paths)
    assert (outcome.coverage(), len(outcome.strays)) == (1, 0)
    assert np.median(distances(found, paths[0])) < 0.8


def test_maps_too_tall_for_one_column_give_the_same_movers(limited):
    frames = footage()
    expected = search(frames).found
    limited("_LONGEST_SIDE", 10 * SHAPE[0])
    assert lattice.lattice_for(SHAPE).sheet == (8, 4)
    found = search(frames).found
    np.testing.assert_allclose([found.x, found.y, found.score], [expected.x, expected.y, expected.score], atol=0.05)


@pytest.mark.parametrize("shape", [(3000, 4000), (15_000, 16_000), (100, 32_000), (32_000, 7000)])
def test_the_maps_of_any_frame_fit_one_picture_of_opencv(shape):
    kept = lattice.lattice_for(shape)
    assert np.multiply(kept.sheet, kept.shape).max() < 32_767
    assert np.prod(kept.sheet) >= kept.depth


def test_a_mover_of_a_few_grey_levels_in_raw_footage_is_not_taken_for_the_work_of_a_codec():
    mover = MOVER._replace(peak=2.4)
    outcome = score(search(footage([mover], noise=1.5)).found, [mover.path(60, SHAPE)])
    assert outcome.coverage(0.99) == 1
