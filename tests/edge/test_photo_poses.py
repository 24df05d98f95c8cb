import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import faintsight
from faintsight.geo.camera import metres_per_pixel
from faintsight.geo.locator import Locator
from faintsight.geo.photo import read_photo_pose
from faintsight.settings.geo import GeoSettings
from flights import HOME, SHAPE, centred, metres, pixel_of, turn
from fuzzing import damaged
from surveys import PHOTO_FOV, jpeg, place

SMALL = np.zeros((16, 20), np.uint8)


def read(tmp_path, *words, **fields):
    (tmp_path / "a.JPG").write_bytes(jpeg(SMALL, *words, **fields))
    return read_photo_pose(tmp_path / "a.JPG")


def test_a_photo_gives_its_place_angles_view_and_time(tmp_path):
    pose, utc = read(tmp_path, (-33.5, -70.25), 45.5, (1, -60, -100), second=61)
    assert (pose.lat, pose.lon, pose.above_takeoff, pose.gimbal, pose.focal) == (
        -33.5,
        -70.25,
        45.5,
        (1, -60, -100),
        40,
    )
    assert utc == np.datetime64("2026-05-31T14:01:01").astype(int)


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_a_spot_is_found_at_its_place_however_the_photo_is_stored(tmp_path, orientation, turns):
    gimbal, truth = (0, -70, 40), place(30, 15)
    x, y = pixel_of(centred(*truth), *HOME, 60, turn(gimbal), PHOTO_FOV)
    stored = np.full(SHAPE, 50, np.uint8)
    stored[round(y), round(x)] = 255
    (tmp_path / "a.jpg").write_bytes(jpeg(stored, gimbal=gimbal, orientation=orientation))
    (frame,) = faintsight.open_source(tmp_path / "a.jpg")
    assert frame.pixels.shape == np.rot90(stored, turns).shape
    row, column = np.unravel_index([frame.pixels.argmax()], frame.pixels.shape)
    located = Locator(GeoSettings()).locate(frame.pose, frame.pixels.shape, column, row)
    assert metres(truth, (located.lat[0], located.lon[0])) < 0.15
    assert metres_per_pixel(frame, GeoSettings()) == pytest.approx(60 / np.sin(np.radians(70)) / 757.7, rel=1e-3)


@pytest.mark.parametrize(
    ("exif", "focal"),
    [
        ({0xA405: 40, 0xA404: 2.0, 0x920A: 9.1}, 80),
        ({0xA405: 80, 0xA404: 2.0, 0x920A: 9.1}, 80),
        ({0xA405: 58, 0xA404: 2.0, 0x920A: 13.5}, 116),
        ({0xA405: 24, 0xA404: 4.0}, 96),
        ({0xA405: 0, 0x920A: 10.0, 0xA20E: 1000.0, 0xA210: 3, 0xA002: 800, 0xA003: 600}, 43.27),
        ({0xA405: 0}, None),
    ],
)
def test_the_focal_length_counts_a_digital_zoom_once(tmp_path, exif, focal):
    assert read(tmp_path, exif=exif)[0].focal == pytest.approx(focal)


def test_what_a_camera_writes_for_unknown_is_not_believed(tmp_path):
    assert read(tmp_path, (0, 0))[0] is None
    assert read(tmp_path, GpsStatus="Invalid")[0] is None
    assert read(tmp_path, gimbal=(0, 0, 0))[0].gimbal is None
    assert read(tmp_path, LRFStatus="TooFar", LRFTargetDistance=1200)[0].laser_range is None


def test_a_laser_that_may_have_hit_a_tree_widens_the_radius(tmp_path):
    poses = [read(tmp_path, LRFStatus="Normal", LRFTargetDistance=distance)[0] for distance in (60, 40)]
    ground, tree = (Locator(GeoSettings()).locate(pose, SHAPE, np.zeros(1), np.zeros(1)) for pose in poses)
    assert ground.ground == "rangefinder"
    assert ground.radius < metres(ground[:2], tree[:2]) < tree.radius


def test_damaged_metadata_gives_plain_numbers_or_nothing_and_no_python_warning(tmp_path, recwarn):
    clean, outcomes = jpeg(SMALL, LRFStatus="Normal", LRFTargetDistance=60), set()
    for content in damaged(clean, 400, within=clean.index(b"</x:xmpmeta>")):
        (tmp_path / "a.jpg").write_bytes(content)
        pose, _ = read_photo_pose(tmp_path / "a.jpg")
        outcomes.add(pose is None)
        if pose and (position := Locator(GeoSettings()).locate(pose, SHAPE, np.ones(1), np.ones(1)).positions()[0]):
            assert abs(position.lat) <= 90 and abs(position.lon) <= 180 and position.radius < np.inf
    assert outcomes == {True, False}
    assert not recwarn.list


@pytest.mark.parametrize("shape", [(8192, 12288), (12240, 16320)])
def test_a_photo_of_100_or_200_megapixels_gives_its_pose_without_a_warning(tmp_path, recwarn, shape):
    size = struct.pack(">BHH", 8, *SMALL.shape)
    (tmp_path / "a.jpg").write_bytes(jpeg(SMALL).replace(size, struct.pack(">BHH", 8, *shape)))
    assert read_photo_pose(tmp_path / "a.jpg")[0].above_takeoff == 60
    assert not recwarn.list


def test_a_log_corrects_a_photo_s_place_and_leaves_it_the_rest(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "day/a.jpg").write_bytes(jpeg(SMALL))
    shutil.copy(tmp_path / "day/a.jpg", tmp_path / "day/b.jpg")
    Image.fromarray(SMALL).save(tmp_path / "day/c.jpg")
    Path(tmp_path / "day.csv").write_text("name,lat,lon\na.jpg,50,8\n")
    poses = [frame.pose for frame in faintsight.open_source(tmp_path / "day")]
    assert [pose and (round(pose.lat), pose.gimbal, pose.focal) for pose in poses] == [
        (50, (0, -90, 0), 40),
        (47, (0, -90, 0), 40),
        None,
    ]


def test_a_log_tells_photos_of_one_name_apart_by_their_folders(tmp_path):
    for folder in "100MEDIA", "101MEDIA":
        (tmp_path / "card/DCIM" / folder).mkdir(parents=True)
        (tmp_path / "card/DCIM" / folder / "DJI_0001.JPG").write_bytes(jpeg(SMALL))
    table = tmp_path / "card.csv"
    table.write_text("name,lat,lon\nD:\\101media\\DJI_0001.JPG,51,8\n100MEDIA/DJI_0001.JPG,50,8\n")
    assert [frame.pose.lat for frame in faintsight.open_source(tmp_path / "card")] == [50, 51]
    table.write_text("name,lat,lon\nDJI_0001.JPG,50,8\n")
    with pytest.raises(faintsight.InputError, match=r"one row fits both .*100MEDIA.* and .*101MEDIA.*its folder"):
        list(faintsight.open_source(tmp_path / "card"))


@pytest.mark.parametrize("norths", [(9000, 0, 10, 20), (0, 10, 9000, 30, 40), (0, 10, 20, 800, 810, 820)], ids=str)
def test_a_lone_photo_that_is_far_off_has_no_pose(tmp_path, norths):
    for number, north in enumerate(norths):
        (tmp_path / f"{number}.jpg").write_bytes(jpeg(SMALL, place(north, 0), second=2 * number))
    assert [frame.pose is None for frame in faintsight.open_source(tmp_path)] == [north == 9000 for north in norths]
