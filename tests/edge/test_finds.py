import numpy as np
import pytest
from msgspec.structs import replace

from faintsight import Detections, Frame, Pose, Report
from faintsight.core.tracks import Position, Track
from faintsight.geo.locator import Locator
from faintsight.geo.stage import Geolocation
from faintsight.mapping.finds import RecentFinds, _Joiner, merge
from faintsight.mapping.linking import Linker
from faintsight.settings import resolve
from flights import FOV, SHAPE
from surveys import legs, local, place, survey


def track(number, north, east=0.0, first=0.0, radius=6.0, **changes):
    plain = Track("a", number, "Person", 0.5 + number / 100, 10, first, first + 5, 0, 1, 1, 2, 2)
    return replace(plain.at(Position(*map(float, place(north, east)), radius, "rangefinder")), **changes)


def groups(*tracks):
    return [[each.track for each in find.tracks] for find in merge(tracks)]


def test_tracks_on_different_legs_become_one_find():
    (find,) = merge([track(2, 4, first=60, radius=9, frame=77), track(1, 0)])
    assert (find.id, find.number, find.sightings, find.summary.frame, find.summary.radius) == ("a-1", 1, 20, 77, 6)


def test_a_running_search_names_the_same_finds_and_decides_only_those_that_it_is_asked_for(monkeypatch):
    rng, recent, names = np.random.default_rng(0), RecentFinds(), {}
    things = rng.uniform(0, 150, (30, 2))
    tracks = [track(n + 1, *(things[n % 30] + rng.normal(0, 1, 2)), first=10.0 * n) for n in range(120)]
    tracks.append(track(121, *things[0], first=2000.0, travelled=True))
    finds, decided, join = merge(tracks), [], _Joiner.join
    monkeypatch.setattr(_Joiner, "join", lambda self, index: decided.append(index) or join(self, index))
    for each in tracks:
        recent.add(each)
        (names[each.id],) = recent.of([each])
    assert names == {each.id: find.id for find in finds for each in find.tracks}
    assert len(finds) < 60 and len(decided) == 120


@pytest.mark.parametrize(
    "other",
    [
        track(2, 0.5, first=4),
        track(2, 12, first=60),
        track(2, 20, first=60, radius=50),
        track(2, 1, first=60, label="Car"),
        track(2, 1, first=60, travelled=True),
        track(2, 1, first=60, ground="camera"),
        track(2, 1, first=60, run="b"),
    ],
    ids=["side by side", "apart", "too vague", "another class", "moving", "rough", "another run at an unknown time"],
)
def test_in_doubt_both_are_kept(other):
    assert groups(track(1, 0), other) == [[1], [2]]


def test_flights_and_videos_are_joined_within_the_hour():
    assert groups(track(1, 0, utc=1e9), track(2, 1, run="b", utc=1e9 + 900)) == [[1, 2]]
    assert groups(track(1, 0, utc=1e9), track(2, 1, run="b", utc=1e9 + 9000)) == [[1], [2]]
    assert groups(track(1, 0, name="a.MP4"), track(2, 1, name="b.MP4")) == [[1, 2]]


def test_a_track_between_two_finds_joins_neither_but_a_pair_is_known_by_its_pattern():
    pair = track(1, 0), track(2, 3)
    assert groups(*pair, track(3, 1.6, first=60)) == [[1], [2], [3]]
    assert groups(*pair, track(3, 2.9, first=60), track(4, 5.9, first=60)) == [[1, 3], [2, 4]]


def test_a_find_is_wrong_only_if_all_its_tracks_are():
    tracks = track(1, 0), track(2, 1, first=60)
    verdicts = [{"a-2": "wrong"}, {"a-1": "wrong", "a-2": "wrong"}, {"a-1": "right", "a-2": "wrong"}]
    finds = [merge(tracks, given)[0] for given in verdicts]
    assert [(find.verdict, find.summary.score) for find in finds] == [(None, 0.51), ("wrong", 0.52), ("right", 0.51)]


@pytest.mark.parametrize("seed", range(3))
def test_a_flock_in_overlapping_photos_on_two_legs_is_counted_once(seed):
    rng = np.random.default_rng(seed)
    flock = (
        np.array([(north, east) for north in range(4) for east in range(4)]) * 3 + rng.uniform(0, 2, (16, 2)) + (40, 9)
    )
    search, shown = survey(flock, legs(0, 30, length=90, step=10), seed, errors=0.5)
    finds = search.finds()
    assert len(search.tracks()) >= 24 and 16 <= len(finds) <= 18
    assert all(len({shown[each.id] for each in find.tracks}) == 1 for find in finds)
    for find in finds:
        assert np.hypot(*local(find.summary.lat, find.summary.lon) - flock[shown[find.id]]) < find.summary.radius


def test_a_track_keeps_its_best_position_until_the_object_leaves_it():
    settings = resolve([("the test", {"fps": 1, "geo": {"fov": FOV}})])
    stage, kept = Geolocation(Locator(settings.geo), settings, None), []
    # The camera backs away and tilts up, so that the same place stays at the centre. Then it looks elsewhere.
    for t, (north, pitch) in enumerate([(0, -90), (-100, -45), (200, -45)]):
        pose = Pose(*map(float, place(north, 0)), gimbal=(0, pitch, 0), above_takeoff=100)
        found = Detections([319.5], [255.5], [2], [2], [1], track=np.array([1], object))
        report = Report(t, t, detections=found, tracks=[Track("", 1, "", 1, 3, 0, t, t, 0, 0, 2, 2)])
        stage.apply(Frame(np.zeros(SHAPE), t, t, pose=pose), report)
        kept.append(
            (
                round(local(report.tracks[0].lat, report.tracks[0].lon)[0]),
                report.tracks[0].radius < 10,
                report.tracks[0].placed,
            )
        )
    assert report.tracks[0].travelled
    assert kept == [(0, True, None), (0, True, 0), (300, False, None)]


@pytest.mark.parametrize(
    ("north", "side", "labels"),
    [(0.3, 20, ["Animal"]), (1.2, 20, ["Animal", "Person"]), (0.3, 8, ["Animal", "Person"])],
)
def test_a_thing_that_changes_its_name_is_one_track_only_on_the_very_spot(north, side, labels):
    linker, tracks = Linker(), {}
    for index, (label, away, size) in enumerate([("Animal", 0, 20), ("Person", north, side), ("Animal", 0, 20)]):
        lat, lon = np.reshape(place(away, 0), (2, 1))
        found = Detections([99], [99], [size], [size], [0.9], label, lat=lat, lon=lon, radius=[5.0], ground=["dem"])
        tracks |= {each.track: each for each in linker.link(Frame(np.zeros(SHAPE)), Report(index, detections=found))}
    assert [each.label for each in tracks.values()] == labels
