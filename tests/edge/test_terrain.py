import struct
from pathlib import Path

import numpy as np
import pytest
import shapely

from faintsight import Frame, InputError, Pose, Report
from faintsight.geo.footprint import Footprints
from faintsight.geo.locator import Locator
from faintsight.settings import resolve
from faintsight.settings.geo import GeoSettings
from flights import FOV, HOME, SHAPE
from fuzzing import damaged
from surveys import local, misses_on_hills, place, write_terrain

CENTRE = np.array([319.5]), np.array([255.5])


@pytest.fixture(scope="module")
def hilly(tmp_path_factory):
    return write_terrain(tmp_path_factory.mktemp("terrain") / "hills.tif", cell=6, reach=700)


def slope(north, east):
    return 500 + 0.25 * north


def northwards(terrain, takeoff=(), **given):
    """A ray at 45 degrees from 100 m above the slope meets it after 80 m."""
    locator = Locator(GeoSettings(fov=FOV, terrain=terrain, takeoff=takeoff))
    position = locator.locate(Pose(*HOME, gimbal=(0, -45, 0), **given), SHAPE, *CENTRE).positions()[0]
    return position and (round(local(position.lat, position.lon)[0]), position.ground, position.radius)


@pytest.mark.parametrize("pitch", [-90, -45])
def test_on_hills_an_exact_pose_gives_the_place_and_the_radius_holds_a_real_one(hilly, pitch):
    assert (
        misses_on_hills(hilly, pitch, 30, seed=3)[0].max() < 0.5 < 2 < misses_on_hills("", pitch, 30, seed=3)[0].max()
    )
    misses, radii = misses_on_hills(hilly, pitch, 200, seed=3, errors=1.0)
    assert np.mean(misses <= radii) >= 0.95 > np.mean(misses <= radii / 1.5)


@pytest.mark.parametrize(
    "profile",
    [{}, {"crs": "EPSG:4326", "cell": 30}, {"crs": "EPSG:3857", "compress": "lzw"}, {"cell": 1, "reach": 100}],
)
def test_any_coordinate_system_will_do(tmp_path, profile):
    terrain = write_terrain(tmp_path / "a.tif", slope, **{"cell": 10, "reach": 300} | profile)
    assert northwards(terrain, altitude=600)[:2] == (80, "dem")


def test_a_height_above_the_file_s_own_ground_overrules_a_loose_altitude(tmp_path, caplog):
    terrain, loose = write_terrain(tmp_path / "a.tif", slope, 20, 2000), {"altitude": 640, "altitude_error": 40}
    far = tuple(map(float, place(-1200, 0)))
    for given in [
        {"above_ground": 100},
        {"laser_range": 80 * 2**0.5},
        {"above_takeoff": 400, "takeoff": far},
        {"above_terrain": 100},
    ]:
        assert northwards(terrain, **loose, **given)[0] == 80
    assert not caplog.text
    north, _, radius = northwards(terrain, **loose, above_takeoff=400)
    assert 30 < north - 80 < radius
    assert "geo.takeoff" in caplog.text


def test_outside_the_file_the_ground_is_level_and_a_void_gives_no_position(tmp_path, caplog):
    def with_void(north, east):
        return np.where(north > 40, -32768, slope(north, east))

    assert northwards(write_terrain(tmp_path / "a.tif", with_void, 10, 200, dtype="int16"), altitude=600) is None
    elsewhere = write_terrain(tmp_path / "b.tif", slope, 10, 200)
    pose = Pose(*map(float, place(5000, 0)), gimbal=(0, -90, 0), altitude=600, above_takeoff=50)
    assert Locator(GeoSettings(fov=FOV, terrain=elsewhere)).locate(pose, SHAPE, *CENTRE).ground == "take-off"
    assert "outside it" in caplog.text


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_a_file_that_holds_no_heights_is_refused(tmp_path):
    (tmp_path / "text.tif").write_text('<VRTDataset rasterXSize="1" rasterYSize="1"/>')
    for path, cause in [
        (tmp_path / "absent.tif", "No such file"),
        (tmp_path / "text.tif", "GeoTIFF"),
        (write_terrain(tmp_path / "shade.tif", lambda north, _: 0 * north, 10, 50, dtype="uint8"), "hillshade"),
        (write_terrain(tmp_path / "plain.tif", slope, 10, 50, transform=None), "where on Earth"),
    ]:
        with pytest.raises(InputError, match=cause):
            Locator(GeoSettings(terrain=str(path)))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_file_is_refused_or_read(tmp_path):
    path, outcomes = Path(write_terrain(tmp_path / "a.tif", slope, 20, 200)), set()
    clean = path.read_bytes()
    scale = clean.index(struct.pack("<d", 20))
    scaled = (clean[:scale] + struct.pack("<2d", *[size] * 2) + clean[scale + 16 :] for size in (1e-200, 1e-30, 1e200))
    for content in *scaled, *damaged(clean, 60, within=380):
        path.write_bytes(content)
        try:
            outcomes.add(bool(northwards(str(path), altitude=600)))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}


def test_in_a_fine_file_a_thin_wall_stops_a_ray(tmp_path):
    for wall in range(41, 50):
        terrain = write_terrain(
            tmp_path / "a.tif", lambda north, _, at=wall: 500.0 + 80 * (abs(north - at) < 1), 1, 120
        )
        assert northwards(terrain, altitude=600)[0] == pytest.approx(wall - 1, abs=1)


def test_ground_behind_a_ridge_is_not_searched(tmp_path):
    terrain = write_terrain(tmp_path / "a.tif", lambda north, _: 500 + np.maximum(20 - 2 * abs(north - 50), 0), 2, 200)
    settings = resolve([("the test", {"geo": {"fov": FOV, "terrain": terrain}})])
    frame = Frame(np.zeros(SHAPE, np.uint8), pose=Pose(*HOME, gimbal=(0, -35, 0), altitude=550))
    Footprints(Locator(settings.geo), settings, "point").apply(frame, report := Report(0))
    searched = shapely.MultiPolygon([(rings[0], rings[1:]) for rings in report.searched.polygons])
    # The ridge is 20 m high at 50 m, so its shadow reaches to 83 m.
    seen = [searched.contains(shapely.Point(place(north, 0)[::-1])) for north in (38, 47, 60, 78, 95, 150)]
    assert seen == [True, True, False, False, True, True]
