import cv2
import numpy as np
import pytest

import flights
from faintsight import InputError, Pose
from faintsight.geo.attitude import attitude_of, between, matrix_of, quaternion_of
from faintsight.geo.locator import Locator
from faintsight.geo.timeline import Timeline
from faintsight.settings import resolve
from faintsight.settings.geo import GeoSettings
from flights import FOV, HOME, SHAPE, centred, metres, turn

CENTRE = np.array([319.5]), np.array([255.5])


def locate(pose, pixel=CENTRE, **settings):
    located = Locator(GeoSettings(**{"fov": FOV, **settings})).locate(pose, SHAPE, *pixel)
    return located and located.positions()[0]


@pytest.mark.parametrize("seed", range(3))
def test_any_place_on_earth_is_found_again_from_its_pixel(seed):
    rng = np.random.default_rng(seed)
    for lat, lon in [(89.9999, 10), (-89.9995, 0), (0, 179.9999), (-40, -180), *rng.uniform(-89, 89, (40, 2)) * (1, 2)]:
        vehicle, mount = (*rng.normal(0, 12, 2), rng.uniform(0, 360)), rng.uniform((-180, -120, -180), (180, -50, 180))
        fov, zoom, height = rng.uniform(5, 70), rng.uniform(1, 4), rng.uniform(5, 300)
        camera, seen = turn(vehicle) * turn(mount), np.degrees(2 * np.arctan(np.tan(np.radians(fov / 2)) / zoom))
        targets = flights.in_view(rng, 8, lat, lon, height, camera, seen)
        pixels = flights.pixel_of(centred(*targets), lat, lon, height, camera, seen)
        locator = Locator(GeoSettings(fov=fov, roll=mount[0], pitch=mount[1], yaw=mount[2], tilt_error=0.1))
        located = locator.locate(Pose(lat, lon, vehicle, above_ground=height, zoom=zoom), SHAPE, *pixels)
        assert (metres(targets, located[:2]) < 0.02 + 1e-4 * metres(targets, (lat, lon))).all()
        assert (np.abs(located.lon) <= 180).all()


def test_a_case_that_can_be_checked_by_hand():
    # Heading east and looking 45 degrees down from 100 m: 100 m east, and a degree of the equator is 111319.49 m.
    position = locate(Pose(0, 0, (0, 0, 90), above_ground=100), pitch=-45)
    assert (position.lat, position.lon * 111_319.49) == pytest.approx((0, 100), abs=0.02)


def test_rotations_agree_with_scipy_also_straight_down():
    rng = np.random.default_rng(0)
    for pitch in [-90, 90, -89.9999, *rng.uniform(-180, 180, 100)]:
        first, second = (rng.uniform(-180, 180), pitch, rng.uniform(0, 360)), tuple(rng.uniform(-90, 90, 3))
        matrix = turn(first).as_matrix()
        assert matrix_of(quaternion_of(first)) == pytest.approx(matrix)
        assert turn(attitude_of(quaternion_of(first))).as_matrix() == pytest.approx(matrix, abs=1e-9)
        share = rng.uniform(-0.5, 1.5)
        expected = turn(first) * (turn(first).inv() * turn(second)) ** share
        found = between(quaternion_of(first), quaternion_of(second), share)
        assert turn(found).as_matrix() == pytest.approx(expected.as_matrix(), abs=1e-7)


def test_a_lens_is_undone():
    lens, focal = (-0.3, 0.1, 0.001, -0.002, 0.0), 320 / np.tan(np.radians(40))
    camera = np.array([[focal, 0, 319.5], [0, focal, 255.5], [0, 0, 1]])
    pixel = cv2.projectPoints(np.array([[80.0, -60, 100]]), np.zeros(3), np.zeros(3), camera, np.array(lens))[
        0
    ].reshape(2, 1)
    position = locate(Pose(*HOME, (0, 0, 0), above_ground=100), pixel, fov=80, pitch=-90, lens=lens)
    assert metres((position.lat, position.lon), flights.offset(*HOME, np.float64(60), np.float64(80))) < 0.05


@pytest.mark.parametrize("pitch", [30, 0, -0.2, -2.5, 180, 90])
def test_a_ray_that_may_miss_the_ground_gives_no_position(pitch):
    assert locate(Pose(*HOME, (0, 0, 0), above_ground=100), pitch=pitch) is None


def test_the_earth_curves_away():
    pose = Pose(*HOME, (0, 0, 0), above_ground=3000)
    assert locate(pose, pitch=-1.5, tilt_error=0, slope_error=0, fov=5) is None
    assert locate(pose, pitch=-3, tilt_error=0, slope_error=0, fov=5)


@pytest.mark.parametrize(
    ("given", "settings"),
    [
        ({"attitude": (0, 0, 0), "above_ground": 100}, {}),
        ({"above_ground": 100}, {"pitch": -90}),
        ({"gimbal": (0, -90, 0), "altitude": 500}, {}),
        ({"gimbal": (0, -90, 0), "above_takeoff": -20}, {}),
        ({"gimbal": (0, -90, 0), "above_takeoff": 20}, {"ground": "rangefinder"}),
        ({"gimbal": (0, -90, 0), "above_ground": 100}, {"fov": None}),
    ],
)
def test_a_pose_that_lacks_something_gives_the_camera_s_place_and_covers_the_view(given, settings):
    assert locate(None, **settings) is None
    position = locate(Pose(*HOME, **given), **settings)
    corner = locate(Pose(*HOME, gimbal=(0, -90, 0), above_ground=100), (np.zeros(1), np.zeros(1)))
    assert (position.lat, position.lon, position.ground) == (*HOME, "camera")
    assert metres(HOME, (corner.lat, corner.lon)) < position.radius < 700


def test_the_ground_s_height_is_named_and_sets_the_radius():
    pose = Pose(*HOME, (20, 5, 0), altitude=500, above_takeoff=90, above_terrain=80, above_ground=70)
    found = {}
    for settings, ground, height in [
        ({}, "rangefinder", 70),
        ({"ground": "terrain"}, "terrain", 80),
        ({"ground": "take-off"}, "take-off", 90),
        ({"ground_altitude": 440}, "stated", 60),
        ({"ground_above_takeoff": 40}, "stated", 50),
    ]:
        found[ground] = position = locate(pose, mount="level", pitch=-45, **settings)
        assert (position.ground, metres(HOME, (position.lat, position.lon))) == (
            ground,
            pytest.approx(height, abs=0.05),
        )
    assert found["take-off"].radius > 1.5 * found["terrain"].radius > 1.5 * found["rangefinder"].radius


@pytest.mark.parametrize("name", list(flights.TRIALS)[::3])
def test_the_radius_holds_the_truth_without_being_idle(name):
    misses, radii = flights.misses_and_radii(flights.TRIALS[name], 500, seed=1)
    assert len(radii) > 490
    assert 0.94 <= np.mean(misses <= radii) <= 0.99


def timeline_of(times):
    timeline = Timeline(GeoSettings(pitch=-90))
    for t in times:
        timeline.add("place", t, 10 + t / 1e4, (179.9999 + t / 1e4 + 180) % 360 - 180)
        timeline.add("attitude", t, *quaternion_of((0, 0, 350 + 10 * t)))
        timeline.add("above_takeoff", t, 100 + t)
    return timeline


@pytest.mark.parametrize("t", [-0.2, 0.3, 0.95, 1.05, 1.7, 2.4])
def test_a_pose_is_interpolated_and_carried_on_across_north_and_the_date_line(t):
    pose = timeline_of([0, 0.4, 0.8, 1.2, 1.6, 2]).pose(t)
    assert metres((pose.lat, pose.lon), (10 + t / 1e4, 179.9999 + t / 1e4)) < 0.001
    assert pose.attitude == pytest.approx((0, 0, (350 + 10 * t) % 360), abs=1e-6)
    assert (pose.above_takeoff, pose.turn, pose.speed) == pytest.approx((100 + t, 10, 15.6), abs=0.05)


def test_a_stale_pose_is_none_and_sparse_samples_widen_the_radius():
    timeline = timeline_of([0, 0.1, 0.2, 5, 5.1, 6.1])
    assert [timeline.pose(t) for t in (-0.6, 0.8, 3, 4.4, 6.7)] == [None] * 5
    radii = [locate(timeline.pose(t), pitch=-90).radius for t in (5.05, 5.6)]
    assert radii[1] > 1.5 * radii[0]


@pytest.mark.parametrize(
    ("geo", "word"),
    [
        ({"mount": "fixed"}, "geo.pitch"),
        ({"ground": "stated"}, "geo.ground_altitude"),
        ({"mavlink": "udpin::14550", "log": "a.csv"}, "both"),
        ({"lens": "0.1,0.2"}, "4, 5 or 8"),
        ({"fov": 200}, "geo.fov"),
    ],
)
def test_settings_that_cannot_work_are_refused(geo, word):
    with pytest.raises(InputError, match=word):
        resolve([("the test", {"geo": geo})])
