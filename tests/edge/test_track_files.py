import csv
import json
import threading
from contextlib import closing

import pytest

from faintsight import Frame, InputError, Report
from faintsight.core.runs import TrackPublisher
from faintsight.core.tracks import Position
from faintsight.files.track_files import CSV, JSONL, read_log
from faintsight.sinks import tracks as sink
from faintsight.sinks.tracks import TrackFile
from helpers import wait_for
from lossy_link import track

PLACE = Position(-33.856784, 151.215297, 7.24, "take-off")


def write(path, *frames):
    with closing(TrackFile(str(path), "run")) as file:
        for index, tracks in enumerate(frames):
            file.write(Frame(None), Report(index, tracks=tracks))


def test_geojson_has_one_feature_for_each_track_with_longitude_first(tmp_path):
    write(tmp_path / "a.GeoJSON", [track(1), track(2)], [track(1, hits=4, position=PLACE, utc=1_800_000_000.25)])
    collection = json.loads((tmp_path / "a.GeoJSON").read_text())
    placed, unplaced = collection["features"]
    assert (collection["type"], placed["id"], unplaced["geometry"]) == ("FeatureCollection", "run-1", None)
    assert placed["geometry"] == {"type": "Point", "coordinates": [151.215297, -33.856784]}
    expected = {"utc": "2027-01-15T08:00:00.250Z", "hits": 4, "radius": 7.3, "ground": "take-off", "ended": True}
    assert expected.items() <= placed["properties"].items()


@pytest.mark.parametrize("label", ["=1+1", "+1", "-1", "@A1", " =1", "\t1", "\r1"])
def test_csv_keeps_text_from_being_a_formula(label):
    (row,) = csv.DictReader(
        CSV.encode([track(1, label=label, position=PLACE).published("r")]).decode().splitlines(True)
    )
    assert (row["label"], row["lat"], row["utc"], row["ended"]) == ("'" + label, "-33.856784", "", "false")


@pytest.mark.parametrize("every", [1, 2, 9])
def test_a_track_keeps_its_last_position_and_says_how_old_it_is(every):
    publisher = TrackPublisher("run")
    for index in range(5):
        publisher.put(Report(index, tracks=[track(1, hits=index, last=index, position=PLACE if index < 2 else None)]))
        if index % every == 0:
            publisher.take()
    assert [(one.last, one.lat, one.placed, one.ended) for one in publisher.end()] == [(4, PLACE.lat, 1, True)]


def test_a_run_without_tracks_gives_an_empty_file_and_one_without_frames_none(tmp_path):
    write(tmp_path / "a.geojson", [])
    write(tmp_path / "a.geojson")
    write(tmp_path / "b.csv")
    assert [json.loads(path.read_text())["features"] for path in tmp_path.iterdir()] == [[]]
    with pytest.raises(InputError, match=r"\.kml, \.gpx, \.geojson, \.csv or \.jsonl"):
        write(tmp_path / "a.shp")


def test_a_log_has_a_track_at_once_and_then_only_now_and_then(tmp_path):
    path = tmp_path / "a.jsonl"
    with closing(TrackFile(str(path), "run")) as file:
        file.write(Frame(None), Report(0, tracks=[track(1)]))
        wait_for(lambda: path.exists() and path.stat().st_size)
        for index in range(100):
            file.write(Frame(None), Report(index, tracks=[track(1, hits=4 + index, last=index / 25)]))
    assert [(entry.hits, entry.ended) for entry in read_log(path)] == [(3, False), (103, True)]


def test_a_disk_that_hangs_and_fails_holds_nothing_up_and_loses_nothing(tmp_path, monkeypatch, caplog):
    freed, real = threading.Event(), sink.write_file

    def bad_disk(path, content):
        monkeypatch.setattr(sink, "write_file", real)
        freed.wait()
        raise InputError(path, "No space left on device", "make room")

    monkeypatch.setattr(sink, "write_file", bad_disk)
    with closing(TrackFile(str(tmp_path / "a.csv"), "run")) as file:
        file.write(Frame(None), Report(0, tracks=[track(1, ended=True)]))
        wait_for(lambda: sink.write_file is real)
        file.write(Frame(None), Report(1, tracks=[track(2)]))
        freed.set()
    assert [row["id"] for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines())] == ["run-1", "run-2"]
    assert "No space left" in caplog.text


def test_logs_are_merged_and_exported_despite_a_power_cut(cli, tmp_path):
    states = [track(1, hits=9).published("a"), track(1).published("b"), track(1).published("a")]
    (tmp_path / "tracks.jsonl").write_bytes(JSONL.encode(states[:2]) + b'{"run":"a","tra\0\0\xff')
    (tmp_path / "tracks-2.jsonl").write_bytes(JSONL.encode(states[2:]))
    (tmp_path / "reports.jsonl").write_text('{"v":1,"frame":0}\n')
    assert "1 damaged" in cli("tracks", ".", "-o", "all.csv").ok().err
    rows = csv.DictReader((tmp_path / "all.csv").read_text().splitlines())
    assert sorted((row["id"], row["hits"]) for row in rows) == [("a-1", "9"), ("b-1", "3")]
    assert [row["run"] for row in cli("tracks", "tracks.jsonl").ok().lines] == ["a", "b"]
    cli("tracks", "reports.jsonl").refused("no line of it is a track")
    cli("tracks", "tracks.jsonl", "-o", "tracks.jsonl", "--overwrite").refused("input")
    cli("tracks", "absent.jsonl").refused("absent.jsonl")
