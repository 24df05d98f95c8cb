"""More threads give the same reports in the same order."""

import os
import time
from functools import partial

import cv2
import numpy as np
import pytest

from faintsight import InputError, load, open_source
from faintsight.core import copies
from faintsight.core.copies import Copies
from faintsight.core.parallel import in_order
from faintsight.streams import sharing
from footage import encode, spots
from helpers import wait_for


def outcome(pipeline, source):
    return [(frame.index, report.to_dict(), report.tracks) for frame, report in pipeline.reports(source)]


@pytest.mark.parametrize("bundle", ["point", "transient", "aerial-thermal"])
def test_a_video_that_changes_its_size(tmp_path, bundle):
    parts = [[spots([(20 + 2 * n, 60)], width, seed=n) for n in range(30)] for width in (160, 128)]
    (tmp_path / "both.ts").write_bytes(b"".join(encode(tmp_path / "a.ts", part).read_bytes() for part in parts))
    one, three = (
        outcome(load(bundle, threads=n, min_score=0.01), open_source(tmp_path / "both.ts", threads=n)) for n in (1, 3)
    )
    assert one == three and len(one) == 60 and any(line["detections"] for _, line, _ in one)


def test_photos_are_shared_with_another_process(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "WORTH_SECONDS", 0)
    for seed in range(8):
        cv2.imwrite(str(tmp_path / f"{seed}.png"), spots(seed=seed))
    (tmp_path / "3.png").write_bytes(b"damaged")
    wanted = outcome(load("point", min_score=0), open_source(tmp_path))
    pipeline = load("point", min_score=0, threads=2)

    def shared():
        assert outcome(pipeline, open_source(tmp_path, threads=2)) == wanted
        time.sleep(0.2)
        return pipeline._searchers.copies.children[0].answers > 2

    wait_for(shared)
    pipeline._searchers.copies.children[0].process.kill()
    assert outcome(pipeline, open_source(tmp_path)) == wanted


def test_a_copy_ends_with_its_owner(monkeypatch):
    monkeypatch.setattr(copies, "WORTH_SECONDS", 0)
    shared = Copies(partial(partial, np.add, 1), 2)
    assert shared.finish(shared.start(1, 1), 1) == 2
    process = shared.children[0].process
    del shared
    wait_for(lambda: process.returncode is not None)
    with pytest.raises(ProcessLookupError):
        os.kill(process.pid, 0)


def test_an_error_of_the_search_comes_in_its_turn():
    shared = Copies(partial(partial, int), 1)
    started = [shared.start(text, 1) for text in ("1", "two")]
    assert shared.finish(started[0], "1") == 1
    with pytest.raises(ValueError, match="two"):
        shared.finish(started[1], "two")


def test_results_come_before_the_failure_of_their_source():
    def items():
        yield from range(5)
        raise InputError("a.mp4", "is cut off", "copy it again")

    results = []
    with pytest.raises(InputError):
        results.extend(in_order(lambda number: time.sleep(0.01 * (5 - number)) or number, items(), 3))
    assert results == list(range(5))


def test_a_live_result_does_not_wait_for_the_next_item():
    events = []

    def items():
        for number in range(3):
            events.append(f"take {number}")
            yield number

    for result in in_order(str, items(), 4, lambda _: time.monotonic() + 60):
        events.append(f"give {result}")
    assert events == ["take 0", "give 0", "take 1", "give 1", "take 2", "give 2"]


def shaken(count, width=160):
    return [np.roll(spots([(20 + 2 * n, 60)], width, seed=n), n % 2, 0) for n in range(count)]


@pytest.mark.parametrize(("bundle", "piped"), [("transient", False), ("sky-watch", False), ("sky-watch", True)])
def test_a_detector_that_works_along_time_runs_in_another_process(tmp_path, monkeypatch, bundle, piped):
    if piped:  # As on Windows and macOS.
        monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(sharing, "WORTH_A_PROCESS", 0)
    (tmp_path / "card").mkdir()
    parts = [encode(tmp_path / "part.ts", shaken(25, width)).read_bytes() for width in (128, 320)]
    (tmp_path / "card/1.ts").write_bytes(b"".join(parts))
    (tmp_path / "card/2.ts").write_bytes(parts[0])
    pipeline = load(bundle, threads=2, min_score=0.01)
    wanted = outcome(load(bundle, threads=1, min_score=0.01), open_source(tmp_path / "card"))
    assert outcome(pipeline, open_source(tmp_path / "card")) == wanted
    assert any("restarted" in line and line["detections"] for _, line, _ in wanted)
    assert len(wanted) == 75 and pipeline._searchers.remote.process.poll() is None


def test_that_process_tells_its_errors_and_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "WORTH_A_PROCESS", 0)
    np.save(tmp_path / "tiny.npy", np.array(shaken(5))[:, :8])
    np.save(tmp_path / "long.npy", shaken(40))
    pipeline = load("transient", fps=30, threads=2)
    with pytest.raises(InputError, match="too small"):
        outcome(pipeline, open_source(tmp_path / "tiny.npy"))
    pipeline = load("transient", fps=30, threads=2)
    reports = pipeline.reports(open_source(tmp_path / "long.npy"))
    next(reports)
    pipeline._searchers.remote.process.kill()
    with pytest.raises(InputError, match="--threads 1"):
        list(reports)
    assert len(outcome(pipeline, open_source(tmp_path / "long.npy"))) == 40
