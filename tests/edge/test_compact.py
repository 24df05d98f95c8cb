"""The form in which reports cross a telemetry radio."""

import itertools
import random

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fuzzing
from faintsight import Frame
from faintsight.core.runs import TrackPublisher
from faintsight.core.tracks import Position
from faintsight.link import compact, patches, varints
from faintsight.link.joiner import Joiner
from faintsight.link.keys import Key
from figures import ground, with_figures
from lossy_link import METRICS, track, traffic

RUN = "a0123456789b"
SIGNED_ROOM = compact.ROOM - compact.TAG_BYTES


def published(count):
    publisher = TrackPublisher(RUN)
    for _, report in itertools.islice(traffic(0, life=1), 30 * count):
        publisher.put(report)
    return publisher.take()[:count]


def through(body):
    payload = compact.seal(body, RUN, 2**31)
    assert len(payload) <= compact.MAX_PAYLOAD
    return compact.parse(payload)


@given(st.lists(st.integers(-(2**60), 2**60) | st.text() | st.sampled_from(varints.WORDS)))
@settings(max_examples=50, deadline=None, derandomize=True, database=None)
def test_values_come_back(values):
    reader = varints.Reader(varints.pack(values))
    assert [reader.value() for _ in values] == values and not reader.more


def test_tracks_arrive_exactly_as_over_udp_and_share_a_message():
    odd = [
        track(1, label="Reh", x=-3.26, position=Position(-89.999999, -179.999999, 0.04, "stated"), placed=0.05),
        track(2**40, label="", ended=True, score=1.0, moving=False, speed=0.0, since=0, name="DJI_0001.JPG"),
    ]
    entries = [*published(30), odd[0].published("b0123456789c", True), odd[1].published(RUN)]
    arrived, bodies = [], 0
    while len(arrived) < len(entries):
        body, count = compact.tracks(entries[len(arrived) :], RUN, compact.ROOM)
        got = through(body).entries
        assert len(got) == count
        arrived, bodies = arrived + got, bodies + 1
    assert arrived == entries
    assert bodies <= len(entries) / 2


def test_long_texts_give_way_and_the_place_and_the_status_do_not():
    entry = track(1, label="ü" * 64, position=Position(47.5, 8.25, 9.0, "terrain")).published(RUN)
    (got,) = through(compact.tracks([entry], RUN, SIGNED_ROOM)[0]).entries
    assert got.position == entry.position and got.label and entry.label.startswith(got.label)
    metrics = {**METRICS, "status": "registration-lost", "size": (640, 512), "replayed": True}
    beat = through(compact.heartbeat({**metrics, "camera": "no frame " * 20}, SIGNED_ROOM)).content
    assert beat["camera"].startswith("no frame no frame")
    assert {**metrics, "uptime": 1234, "latency_ms": 12, "size": [640, 512]}.items() <= beat.items()
    crowded = {"status": "ok", **{f"metric {n}": n for n in range(50)}}
    assert through(compact.heartbeat(crowded, SIGNED_ROOM)).envelope.status == "ok"


@pytest.mark.parametrize("tint", [None, (0.4, 1.0, 0.6)])
def test_a_thumbnail_fits_one_message_and_still_shows_the_object(tint):
    pixels = with_figures(ground(640, 512), [(300, 200)])
    frame = Frame(pixels if tint is None else (pixels[..., None] * tint).astype(np.uint8), 123_456, 0.0)
    cut = patches.around(frame, 300, 200, 16)
    patch = through(compact.thumbnail(cut, 4321, SIGNED_ROOM)).patch
    assert (patch.track, patch.frame, patch.size, patch.box) == (4321, 123_456, (640, 512), cut.box)
    assert cv2.PSNR(cv2.imdecode(np.frombuffer(patch.jpeg, np.uint8), cv2.IMREAD_UNCHANGED), patches.close_up(cut)) > 27


@pytest.mark.parametrize("shape", [(512, 640, 3), (3, 200), (1, 1)])
def test_any_picture_fits(shape):
    frame = Frame(np.random.default_rng(0).integers(0, 256, shape, np.uint8), 0, 0.0)
    jpeg = through(compact.thumbnail(patches.around(frame, 0, 0, 100), 1, SIGNED_ROOM)).patch.jpeg
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_UNCHANGED) is not None


def test_the_key_refuses_forgeries_and_repeats(tmp_path):
    keys = []
    for letter in "ab":
        (tmp_path / letter).write_text(letter * 16)
        keys.append(Key(tmp_path / letter))
    body, joiner = compact.tracks(published(1), RUN, SIGNED_ROOM)[0], Joiner(keys[0], tunnelled=True)
    true = compact.seal(body, RUN, 0, keys[0])
    flipped = [true[:n] + bytes([true[n] ^ 1]) + true[n + 1 :] for n in range(len(true))]
    for payload in (forged := [b"", compact.seal(body, RUN, 0), compact.seal(body, RUN, 0, keys[1]), *flipped]):
        joiner.add(payload, 0)
    assert (joiner.forged, joiner.tracks) == (len(forged), {})
    joiner.add(true, 0), joiner.add(true, 0)
    assert (joiner.received, joiner.repeated, list(joiner.tracks.values())) == (1, 1, published(1))
    assert compact.parse(true).entries == published(1)


def test_damaged_payloads_are_counted_and_never_raise():
    cut = patches.around(Frame(with_figures(ground(64, 64), []), 0, 0.0), 9, 9, 9)
    bodies = [
        compact.tracks(published(3), RUN, compact.ROOM)[0],
        compact.heartbeat({**METRICS, "camera": "it is gone"}, compact.ROOM),
        compact.thumbnail(cut, 1, compact.ROOM),
    ]
    chance, joiner, tried = random.Random(0), Joiner(tunnelled=True), itertools.count()
    for body in bodies:
        noise = (body[:1] + chance.randbytes(chance.randrange(120)) for _ in range(300 * fuzzing.SCALE))
        for each in *fuzzing.damaged(body, 300), *noise:
            joiner.add(compact.seal(each or b"\7", RUN, next(tried)), 0)
    assert joiner.garbage > 100 and joiner.received > 100
