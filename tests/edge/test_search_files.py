"""From photos or a video to map files, coverage and the report. GDAL reads the files back."""

import csv
import json
import re
import shlex
import shutil
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from pyogrio.raw import read as gdal_read

import surveys
from faintsight import Frame, Pose, Report
from faintsight.core.coverage import Searched
from faintsight.core.tracks import Position
from faintsight.geo.footprint import Footprints
from faintsight.geo.locator import Locator
from faintsight.mapping.coverage import Coverage
from faintsight.mapping.exports import DOWNLOADS, export
from faintsight.mapping.search import Search
from faintsight.settings import resolve
from faintsight.sinks import search as sink
from figures import ground, with_figures
from flights import FOV, HOME, SHAPE, centred, pixel_of, turn
from helpers import ROOT, wait_for
from lossy_link import track
from surveys import legs, local, place

THINGS = [(10, 10), (10, 12.5), (25, 20)]
STATIONS = legs(0, 30, length=30)
ALL = "--tracks", "finds.kml", "--coverage", "searched.geojson", "--report", "search.html"


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    surveys.write_survey(folder / "DCIM/100MEDIA", THINGS, STATIONS)
    return folder


def features(path):
    """Each feature's geometry and fields, as GDAL reads them."""
    meta, _, shapes, columns = gdal_read(path)
    return [
        (shapely.from_wkb(shape), dict(zip(map(str.lower, meta["fields"]), row, strict=True)))
        for shape, *row in zip(shapes, *columns, strict=True)
    ]


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(content)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text + "\n"

    def count(self, tag):
        return sum(name == tag for name, _ in self.tags)


def test_a_card_gives_finds_coverage_and_a_report_and_its_recording_the_same(cli, card):
    assert "3 finds" in cli("run", "point", card, *ALL, "--record", "flight").ok().err
    places = sorted(local(shape.y, shape.x).round(1).tolist() for shape, _ in features("finds.kml"))
    assert np.abs(np.subtract(places, THINGS)).max() <= 0.2
    assert surveys.overlap("searched.geojson", sorted(card.rglob("*.JPG"))) > 0.995
    page = Page(Path("search.html").read_text("utf-8"))
    assert (page.count("h3"), page.count("svg"), page.count("script")) == (3, 1, 0)
    assert page.count("img") >= 3
    assert all(
        words in page.text for words in ("2026-05-31 14:00:00 to 14:00:10 UTC", "Radius", "N 47° 23.8", "m² searched")
    )
    again = "-o", "again/finds.kml", "--coverage", "again/searched.geojson", "--report", "again/search.html"
    cli("tracks", "flight", *again).ok()
    for name in ALL[1::2]:
        assert Path("again", name).read_bytes() == Path(name).read_bytes()
    for name in "a.gpx", "a.geojson", "a.csv":
        cli("tracks", "flight", "-o", name, "--coverage", "b.kml", "--overwrite").ok()
        assert len(gdal_read(name)[3][0]) == 3
    assert features("b.kml")[0][0].area == pytest.approx(features("searched.geojson")[0][0].area)
    assert sum(int(row["hits"]) for row in csv.DictReader(Path("a.csv").read_text().splitlines())) > 9

    Path("marks").mkdir()
    ids = [row["id"] for row in csv.DictReader(Path("a.csv").read_text().splitlines())]
    (Path("marks") / "annotations.json").write_text(
        json.dumps({"faintsight": {"v": 1, "marks": {ids[0]: "wrong", ids[1]: "right"}}})
    )
    for name in "a.gpx", "a.geojson", "a.kml", "a.csv":
        cli("tracks", "flight", "-o", name, "--overwrite").ok()
        assert len(gdal_read(name)[3][0]) == (3 if name == "a.csv" else 2)
    assert [row["verdict"] for row in csv.DictReader(Path("a.csv").read_text().splitlines())] == ["wrong", "right", ""]
    assert "Marked right" in features("a.gpx")[0][1]["desc"]


def test_what_could_not_be_searched_is_named_and_left_off_the_map(cli, card):
    shutil.copytree(card / "DCIM/100MEDIA", "day")
    photos = sorted(Path("day").iterdir())
    photos[3].write_bytes(photos[3].read_bytes()[:9000])
    photos[4].write_bytes(surveys.jpeg(np.full(SHAPE, 90, np.uint8), place(15, 30)))
    cv2.imwrite(str(photos[5]), cv2.imread(str(photos[5])))
    result = cli("run", "point", "day", *ALL)
    assert result.status == 2 and photos[3].name in result.err
    assert surveys.overlap("searched.geojson", photos[:3]) > 0.995
    text = Page(Path("search.html").read_text("utf-8")).text
    assert re.search(f"blank\\s+{photos[4].name}", text) and re.search(f"place is not known\\s+{photos[5].name}", text)
    assert re.search(f"{photos[3].name}: .*cut off", text)


def test_photos_without_poses_still_list_their_finds(cli, card):
    Path("plain").mkdir()
    cv2.imwrite("plain/a.png", cv2.imread(str(card / "DCIM/100MEDIA/DJI_0002_T.JPG")))
    assert "3 of 3 finds have no position" in cli("run", "point", "plain", "--tracks", "a.geojson").ok().err
    assert [(shape, row["name"]) for shape, row in features("a.geojson")] == [(None, "a.png")] * 3
    assert [row["number"] for row in cli("run", "point", "plain", "--tracks", "-").ok().lines] == [1, 2, 3]
    result = cli("run", "point", "plain", "--tracks", "a.gpx")
    assert result.status == 2 and "none of the 3 finds has a position" in result.err
    result = cli("run", "point", "plain", "--fps", 1, "--tracks", "b.csv", "--report", "b.html").ok()
    assert "none of the 3 detections became a track" in result.err and "There were 3 detections" in result.err
    cli("run", "point", "plain", "--coverage", "a.csv").refused(".geojson or .kml")
    cli("run", "point", "plain", "--report", "plain/a.png", "--overwrite").refused(".html")


def test_a_video_s_tracks_name_their_find(cli):
    # North over a spot at 6 m/s, and back again.
    norths, rng = np.r_[np.arange(-12, 12.1, 0.6), np.arange(12, -12, -0.6)], np.random.default_rng(0)
    columns, rows, frames = np.arange(160), np.arange(128)[:, None], []
    for north in norths:
        x, y = (np.array(pixel_of(centred(*place(0, 2)), *place(north, 0), 20, turn((0, -90, 0)))) + 0.5) / 4 - 0.5
        frames.append(rng.normal(100, 2, (128, 160)) + 90 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 3))
    np.save("clip.npy", np.float32(frames))
    lines = [f"{n / 10},{place(north, 0)[0]},{HOME[1]},20,-90,0" for n, north in enumerate(norths)]
    Path("clip.csv").write_text("\n".join(["t,lat,lon,agl,gimbal_pitch,gimbal_yaw", *lines]))
    words = "run", "point", "clip.npy", "--fps", 10, f"--set=geo.fov={FOV}"
    cli(*words, "--tracks", "a.geojson", *ALL[2:], "--record", "flight").ok()
    first, second = (row for _, row in features("a.geojson"))
    assert first["find"] == second["find"] == first["id"] != second["id"]
    assert {row["find"] == f"{row['run']}-1" for row in cli(*words, "--tracks", "-").ok().lines} == {True}
    south, north = local(*np.reshape(features("searched.geojson")[0][0].bounds, (2, 2)).T[::-1])[:, 0]
    assert (south, north) == pytest.approx((-19.5, 19), abs=0.8)
    cli("tracks", "flight", "--report", "again.html").ok()
    assert Path("again.html").read_bytes() == Path("search.html").read_bytes()


def covered(*poses, ignore=None, status="ok", **geo):
    settings, coverage = resolve([("the test", {"geo": {"fov": FOV, **geo}})]), Coverage()
    stage = Footprints(Locator(settings.geo), settings, "region")
    for pose in poses:
        stage.apply(Frame(np.zeros(SHAPE, np.uint8), pose=pose, ignore=ignore), report := Report(0, status=status))
        coverage.add(report.searched or Searched())
    return coverage


def above(north=0.0, east=0.0, height=50.0, pitch=-90.0):
    return Pose(*map(float, place(north, east)), gimbal=(0, pitch, 0), above_ground=height)


def test_only_ground_that_was_really_searched_counts():
    whole, mask = (100 * np.tan(np.radians(FOV / 2))) ** 2 * 0.8, np.zeros(SHAPE, bool)
    mask[128:384, 160:480] = mask[::50, ::50] = True
    assert covered(above()).area == pytest.approx(whole, rel=1e-3)
    assert covered(above(), ignore=mask).area == pytest.approx(0.75 * whole, rel=1e-3)
    assert covered(above(), status="saturated").area == covered(Pose(*HOME, above_ground=50)).area == 0
    # The focal length is 686 px, so a metre spans 6 px at 114 m.
    assert covered(above(height=120)).area == 0 < covered(above(height=120), target_size=2).area
    ((outline,),) = covered(above(pitch=-20)).polygons()
    assert 108 < np.hypot(np.hypot(*local(*np.transpose(outline)[::-1]).T).max(), 50) <= 114.4


def test_gaps_between_legs_show():
    apart = [above(north, east) for east in (0, 60) for north in range(0, 300, 5)]
    assert len(covered(*apart).polygons()) == 2
    ring = covered(*apart, above(0, 30), above(295, 30))
    assert ring.gaps == pytest.approx([(60 - 46.63) * (295 - 37.3)], rel=0.01)
    ((outline, hole),) = ring.polygons()
    assert shapely.LinearRing(outline).is_ccw and not shapely.LinearRing(hole).is_ccw


def test_coverage_is_cut_at_the_date_line():
    coverage = covered(*(Pose(-17, lon, gimbal=(0, -90, 0), above_ground=50) for lon in (179.9999, -179.9999)))
    assert sorted(round(rings[0][0][0]) for rings in coverage.polygons()) == [-180, 180]
    assert coverage.area == pytest.approx(37.3 * (46.63 + 21.3), rel=0.01)


def test_users_text_stays_text_in_every_file(tmp_path):
    words, search = "=<script>&]]>\"'é</name><img src=x>", Search("<b>day</b>", "<i>")
    search.add_tracks([track(1, label=words + "\x01", name=words, position=Position(*HOME, 5, "dem")).published("a")])
    search.notes.append(words + "\udcff")
    for name in DOWNLOADS:
        (tmp_path / name).write_bytes(export(search, name))
    for name in "finds.kml", "finds.gpx":
        assert features(tmp_path / name)[0][1]["name"] == f"1 {words}\ufffd"
    # Google Earth shows a description as HTML.
    balloon, page = (
        Page(features(tmp_path / "finds.kml")[0][1]["description"]),
        Page((tmp_path / "report.html").read_text("utf-8")),
    )
    assert not balloon.tags and words in balloon.text
    assert not any(map(page.count, ("script", "img", "b", "i"))) and page.text.count(words) == 3
    assert "'=<script>" in (tmp_path / "finds.csv").read_text("utf-8")


def test_a_camera_s_files_are_written_while_it_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(sink, "_TURN_SECONDS", 0.02)
    with closing(
        sink.SearchFiles(Search("camera", run="a"), None, str(tmp_path / "a.html"), tuple, live=True)
    ) as files:
        files.write(Frame(np.zeros(SHAPE, np.uint8)), Report(0, tracks=[track(1)]))
        wait_for((tmp_path / "a.html").exists)
        assert "had not ended" in (tmp_path / "a.html").read_text("utf-8")
    assert "had not ended" not in (tmp_path / "a.html").read_text("utf-8")


def test_a_recording_of_the_first_release_gives_a_report(cli):
    assert "1 find;" in cli("tracks", ROOT / "tests/release-0.1.0/recording", *ALL).ok().err
    page = Page(Path("search.html").read_text("utf-8"))
    assert page.count("img") == len(features("finds.kml")) == 1
    # Its frames are tiny.
    assert "too far away" in page.text


def test_the_real_survey_needs_no_settings(cli, data):
    folder = data / "other-cameras/sheep-survey"
    cli("run", "aerial-thermal", folder / "images", *ALL).ok()
    finds = [(shape.y, shape.x) for shape, _ in features("finds.kml")]
    assert 12 <= len(finds) <= 24
    assert np.mean(surveys.nearest(surveys.labelled_places(folder), finds) <= 1.5) >= 0.85
    assert surveys.overlap("searched.geojson", sorted((folder / "images").iterdir())) >= 0.9


def test_the_tutorial_s_commands_run(cli):
    Path("card/DCIM").mkdir(parents=True)
    for number, north in enumerate((0, 10)):
        x, y = pixel_of(centred(*place(5, 5)), *place(north, 0), 60, turn((0, -90, 0)), surveys.PHOTO_FOV)
        pixels = with_figures(ground(*SHAPE[::-1], number), [(round(x), round(y))])
        Path(f"card/DCIM/{number}.JPG").write_bytes(surveys.jpeg(pixels, place(north, 0)))
    surveys.write_terrain("heights.tif", lambda north, _: 400 + 0 * north, 10, 200)
    page = (ROOT / "docs/tutorials/photos-to-a-map.md").read_text("utf-8").replace("\\\n", "")
    # The page of `view` has tests of its own.
    commands = [
        shlex.split(line.replace("/media/", ""), comments=True)
        for line in re.findall(r"(?m)^faintsight (?!view)(.*)", page)
    ]
    assert len(commands) == 3
    for words in commands:
        cli(*words).ok()
    for name in "finds.kml", "checked.gpx", "hills.kml":
        assert min(np.hypot(*local(shape.y, shape.x) - 5) for shape, _ in features(name)) < 1
