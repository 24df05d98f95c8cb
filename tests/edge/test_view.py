"""The page's server. The page itself is tested in a browser, in tests/system."""

import json
import subprocess
from contextlib import closing
from urllib.parse import quote, urlsplit

import cv2
import numpy as np
import pytest

from faintsight import Frame, InputError, Report
from faintsight.app.health import Health
from faintsight.core.runs import Run
from faintsight.core.tracks import Position
from faintsight.files.pictures import encode_picture
from faintsight.link.sender import Sender
from faintsight.settings import resolve
from faintsight.viewer.basemap import Basemap
from faintsight.viewer.marks import Marks
from faintsight.viewer.server import Server
from fuzzing import altered, damaged
from helpers import scene, start, wait_for
from lossy_link import PIXELS, track
from view_helpers import HOSTILE, ask, coco, opened, place_of, record, viewing, write_map

TILE = encode_picture(np.zeros((256, 256), np.uint8))


@pytest.fixture
def page(tmp_path):
    with Server(":0", *opened(record(tmp_path / "flight"), tmp_path / "marks")) as server:
        yield server.url


def verdict(name, word):
    return {"tracks": [name], "verdict": word}


def finds(url):
    return ask(url, "state")[1]["finds"]


def test_a_recording_is_served_on_loopback_and_only_changes_are_sent_again(page):
    assert page.startswith("http://127.0.0.1:") and b"<canvas" in ask(page, "")[1]
    state = ask(page, "state")[1]
    assert [(row["id"], row["label"]) for row in state["finds"]] == [("flight-1", "person"), ("flight-2", HOSTILE)]
    assert ask(page, f"state?since={state['cursor']}")[1]["finds"] == []
    ask(page, "verdict", verdict("flight-2", "wrong"))
    assert [row["verdict"] for row in ask(page, f"state?since={state['cursor']}")[1]["finds"]] == ["wrong"]
    assert ask(page, "frame?run=flight&position=5")[1]["detections"][0]["find"] == "flight-1"
    pictures = ["picture?run=flight&position=5", "thumbnail?id=flight-1", "close-up?id=flight-2"]
    assert {ask(page, path)[1][:4] for path in pictures} == {b"\x89PNG"}


def test_the_files_hold_the_verdicts_so_far(page):
    ask(page, "verdict", verdict("flight-2", "wrong"))
    files = {name: ask(page, name) for name in ask(page, "state")[1]["files"]}
    assert {status for status, _ in files.values()} == {200} and {"finds.kml", "coverage.geojson"} < files.keys()
    assert [each["id"] for each in json.loads(files["finds.geojson"][1])["features"]] == ["flight-1"]
    assert b"wrong" in files["finds.csv"][1] and b"data:image/jpeg" in files["report.html"][1]


def test_a_late_detection_is_drawn_on_its_own_frame(tmp_path):
    display, _ = opened(record(tmp_path / "flight", late=4), tmp_path / "marks")
    shown = display.subject.close_up(display.finds["flight-1"]).place
    rows = display.subject.frame("flight", shown["position"], display.find_of)["detections"]
    assert [(row["x"], row["y"]) for row in rows] == [place_of(number, shown["position"]) for number in (1, 2)]
    assert (shown["box"].x, shown["box"].y) == place_of(1, shown["position"])


def test_other_pages_can_neither_read_nor_mark(page, tmp_path):
    mark = verdict("flight-1", "right")
    rebound = {"Host": "other.example", "Origin": "http://other.example"}
    refused = [
        ask(page, "state", Host="other.example"),
        ask(page, "", Host="127.0.0.1.other.example"),
        ask(page, "state", Origin="http://other.example"),
        ask(page, "thumbnail?id=flight-1", Sec_Fetch_Site="same-site"),
        ask(page, "verdict", mark, **rebound),
        *(ask(page, "verdict", mark, Origin=origin) for origin in (None, "null", "http://127.0.0.1:1")),
    ]
    assert [status for status, _ in refused] == [403] * len(refused)
    assert ask(page, "verdict", mark, **{"Content-Type": "text/plain"})[0] == 400
    assert not (tmp_path / "marks").exists()
    assert ask(page, "", Sec_Fetch_Site="cross-site")[0] == ask(page, "state", Host="localhost:9")[0] == 200


def test_bad_requests_get_an_answer(page):
    absent = ["../server.py", "%2e%2e/server.py", "thumbnail", "frame?run=x&position=0", "frame?run=flight&position=-1"]
    assert [ask(page, path)[0] for path in [*absent, "tile?z=0&x=0&y=0"]] == [404] * (len(absent) + 1)
    assert ask(page, "verdict", verdict("../a", "right"))[0] == 404
    assert ask(page, "state?since=x")[0] == ask(page, "verdict", verdict("flight-1", "maybe"))[0] == 400
    labels = {"run": "flight", "position": 0, "complete": False}
    for box in {"w": 0}, {"label": ""}, {"x": 500}, {"x": "a"}:
        assert (
            ask(page, "labels", {**labels, "boxes": [{"x": 1, "y": 1, "w": 2, "h": 2, "label": "a"} | box]})[0] == 400
        )


def test_no_damaged_request_goes_unanswered_or_spoils_the_marks(page, tmp_path, capfd):
    box, frame = {"x": 20, "y": 30, "w": 4, "h": 4, "label": "a"}, {"run": "flight", "position": 1}
    requests = {
        "verdict": verdict("flight-1", "right"),
        "labels": {**frame, "boxes": [box], "complete": True},
        "carry": {**frame, "origin": 0, "boxes": [box]},
    }
    statuses = {ask(page, name, body)[0] for name, clean in requests.items() for body in altered(clean, 40) if body}
    for clean in b"frame?run=flight&position=1", b"close-up?id=flight-1", b"state?since=1":
        statuses |= {ask(page, quote(path, "?&="))[0] for path in damaged(clean, 20)}
    assert statuses == {200, 400, 404}
    assert Marks(tmp_path / "marks").verdicts.keys() <= {"flight-1"}
    assert not capfd.readouterr().err


def test_beyond_loopback_the_address_holds_a_secret(tmp_path, monkeypatch):
    monkeypatch.setattr("ipaddress.IPv4Address.is_loopback", False)
    with Server("127.0.0.1:0", *opened(record(tmp_path / "flight"), tmp_path / "marks")) as server:
        assert len(urlsplit(server.url).path) > 20 and ask(server.url, "state")[0] == 200
        assert ask(f"http://{urlsplit(server.url).netloc}/", "state")[0] == 403


def test_a_mark_that_cannot_be_written_is_refused(page, tmp_path):
    (tmp_path / "marks").write_text("a file is in the way")
    status, message = ask(page, "verdict", verdict("flight-1", "right"))
    assert status == 500 and b"marks" in message and finds(page)[0]["verdict"] is None


def test_a_restarted_viewer_has_its_finds_and_their_marks_become_labels(tmp_path, monkeypatch):
    (tmp_path / "link.key").write_text(secret := "a secret of some length")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with viewing("127.0.0.1:0", "--key-file", "link.key", "--tracks", "a.csv", cwd=tmp_path) as (url, address):
        settings = resolve([("test", {"link": {"udp": address, "key_file": tmp_path / "link.key"}})])
        with closing(Sender(settings.link, Health().metrics, Run("flight"))) as sink:
            sink.write(Frame(PIXELS), Report(0, tracks=[track(1, position=Position(47, 8, 5, "terrain"))]))
            wait_for(lambda: any(row["picture"] for row in finds(url)))
        assert secret not in str(ask(url, "state")) and ask(url, "verdict", verdict("flight-1", "wrong"))[0] == 200
    assert "flight-1" in (tmp_path / "a.csv").read_text() and coco(tmp_path / "marks")["images"] == []
    with viewing("127.0.0.1:0", cwd=tmp_path) as (url, _):
        assert [(row["id"], row["verdict"], row["lat"]) for row in finds(url)] == [("flight-1", "wrong", 47)]
        assert ask(url, "thumbnail?id=flight-1")[1][:2] == b"\xff\xd8" and ask(url, "report.html")[0] == 200
    with viewing(record(tmp_path / "flight"), cwd=tmp_path):
        pass
    assert [row["negative"] for row in coco(tmp_path / "marks")["annotations"]] == [True] * 8


def test_a_mark_on_a_replay_goes_to_the_recorded_track(cli, tmp_path):
    np.save("a.npy", [scene(objects=1)[0]] * 8)
    cli("run", "point", "a.npy", "--fps", 30, "--record", "flight").ok()
    with viewing("127.0.0.1:0", cwd=tmp_path) as (url, address):
        cli("run", "point", "flight", "--udp", address).ok()
        [replayed] = wait_for(lambda: [row for row in finds(url) if row["ended"]])
        ask(url, "verdict", verdict(replayed["id"], "wrong"))
    display, labeller = opened(tmp_path / "flight", tmp_path / "marks")
    while labeller.work():
        display.refresh()
    [recorded] = display.state(0)["finds"]
    assert recorded["id"] != replayed["id"] and recorded["verdict"] == "wrong" and not display.marks.unlabelled
    assert {row["negative"] for row in coco(tmp_path / "marks")["annotations"]} == {True}


def test_a_board_that_dies_says_so(tmp_path):
    with viewing("127.0.0.1:0", cwd=tmp_path) as (url, address):
        cv2.imwrite(str(tmp_path / "a.png"), scene()[0])
        board = start("run", "transient", "a.png", "--udp", address, cwd=tmp_path, stdin=subprocess.DEVNULL)
        board.communicate(timeout=60)
        beat = wait_for(lambda: [each for each in ask(url, "state")[1]["senders"] if "error" in each["heartbeat"]])
    assert board.returncode == 2 and "movers" in beat[0]["heartbeat"]["error"]


def test_the_tracks_of_several_recorded_runs_are_exported(cli, tmp_path):
    record(tmp_path / "all/run-1", "one")
    record(tmp_path / "all/run-2", "two")
    rows = cli("tracks", "all").ok().lines
    assert [(row["run"], row["lon"], row["ended"]) for row in rows[::2]] == [("one", 8.001, True), ("two", 8.001, True)]
    assert rows[1]["lon"] == 8.002 and 1.5 < rows[1]["placed"] < 2 < rows[1]["last"]


def test_a_map_gives_its_tiles_by_the_webs_rows(tmp_path):
    path = write_map(tmp_path / "a #?.mbtiles", {(2, 1, 3): TILE}, '<a href="//example.org">&copy; Makers</a>')
    with closing(Basemap(path)) as basemap:
        assert [basemap.tile(2, 1, row) for row in (0, 3, -1)] == [TILE, None, None] and not basemap.tile(2**70, 0, 0)
        assert (basemap.outline["zooms"], basemap.outline["credit"]) == ([2], "\xa9 Makers")
        assert np.allclose(basemap.outline["corners"], [(-90, 66.513), (0, 85.051)], atol=0.001)


def test_a_damaged_map_is_refused_or_read(tmp_path):
    content = write_map(tmp_path / "a.mbtiles", {(2, 1, 3): TILE, (3, 1, 3): TILE}, "credit").read_bytes()
    rng, refused = np.random.default_rng(0), 0
    for number in range(150):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.choice(np.flatnonzero(damaged), 3)] = rng.integers(256, size=3)
        (path := tmp_path / f"{number}.mbtiles").write_bytes(damaged.tobytes())
        try:
            with closing(Basemap(path)) as basemap:
                basemap.tile(2, 1, 0)
        except InputError:
            refused += 1
    assert 0 < refused < 150


def test_what_view_refuses(cli, page, tmp_path):
    cli("view", "absent").refused("absent")
    cli("view", "flight", "--http", urlsplit(page).netloc).refused("in use", "--http")
    cli("view", "flight", "--tracks", "a.csv").refused("faintsight tracks")
    cli("view", "flight", "--bundle", "point").refused("for photos")
    cli("view", "flight", "--min-score", 0.1).refused("--bundle")
    cli("view", record(tmp_path / "bad", "../up"), "--http", ":0").refused("bad")
    np.save("a.npy", np.zeros((3, 40, 40), np.uint8))
    cli("view", "a.npy").refused("--record")
    cli("view", "flight", "--map", "absent.mbtiles").refused("absent.mbtiles")
    cli("view", "flight", "--map", "a.npy").refused("a.npy", "MBTiles")
    cli("view", "flight", "--map", write_map(tmp_path / "v.mbtiles", {(0, 0, 0): b"\x1f\x8b"})).refused("vectors")
    assert not (tmp_path / "absent.mbtiles").exists()
