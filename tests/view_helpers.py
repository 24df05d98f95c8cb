"""What the tests of the page share."""

import contextlib
import http.client
import json
import signal
import sqlite3
from urllib.parse import urlsplit

import cv2
import numpy as np

from faintsight import Detections, Frame, Report
from faintsight.app.viewing import open_photos, open_recordings
from faintsight.core.pose import Pose
from faintsight.core.tracks import Position
from faintsight.recording.layout import Heading
from faintsight.recording.writer import Entry, PartWriter
from faintsight.sources.recording import is_recording
from faintsight.viewer.display import Display
from faintsight.viewer.labeller import Labeller
from faintsight.viewer.marks import Marks
from helpers import start
from lossy_link import track

HOSTILE = "<img src=x onerror=\"document.title='taken'\">"


def place_of(number, index):
    """The pixel that an object of `record` is in."""
    return 20 + 2 * index, 30 * number


def write_run(folder, run, frames, bundle="point"):
    """`frames` gives the pixels and the tracks of each."""
    folder.mkdir(parents=True, exist_ok=True)
    writer = PartWriter(folder / "000000.mcap", Heading(run=run, fps=10.0, bundle=bundle), "zstd")
    for index, (pixels, tracks) in enumerate(frames):
        columns = ([getattr(each, name) for each in tracks] for name in ("x", "y", "w", "h", "score", "label"))
        found = Detections(*columns, track=[each.track for each in tracks], frame=[each.frame for each in tracks])
        frame = Frame(pixels, index, index / 10, pose=Pose(46.999, 8.0 + index / 10_000))
        writer.write(Entry.of(frame, Report(index, frame.t, None, found, tracks=tracks), index), index)
    writer.close()
    return folder


def record(folder, run="flight", frames=30, dtype=np.uint16, late=0):
    """Two bright pixels that move, each with a track. The second has a hostile label, and loses its position."""

    def frame(index):
        pixels, seen, tracks = np.random.default_rng(index).normal(100, 3, (96, 128)).astype(dtype), index - late, []
        for number, label in enumerate(["person", HOSTILE], 1):
            pixels[place_of(number, index)[::-1]] = 250
            x, y = map(float, place_of(number, seen))
            position = Position(47.0, 8.0 + number / 1000, 9.0, "terrain") if number == 1 or index < 20 else None
            if seen >= 2:
                state = {"hits": seen + 1, "last": seen / 10, "frame": seen, "position": position}
                tracks.append(track(number, label=label, x=x, y=y, **state))
        return pixels, tracks

    return write_run(folder, run, map(frame, range(frames)))


def record_crowd(folder, count, shape=(96, 128), a_frame=10):
    """So many finds, 40 m apart, with the best scores first. Every third is a car."""
    ground = cv2.blur(np.random.default_rng(0).normal(100, 9, shape), (3, 3)).astype(np.uint16)

    def frame(index):
        pixels, tracks = ground.copy(), []
        for number in range(index * a_frame + 1, min((index + 1) * a_frame, count) + 1):
            x, y = 12 + number % a_frame * (shape[1] - 20) // a_frame, 12 + 7 * number % (shape[0] - 24)
            pixels[y - 1 : y + 2, x - 1 : x + 2] = 160
            position = Position(47 + number // 70 * 4e-4, 8 + number % 70 * 6e-4, 5.0, "terrain")
            state = {"score": 1 - number / (2 * count), "frame": index, "first": index / 10, "last": index / 10}
            tracks.append(track(number, label="person" if number % 3 else "car", x=x, y=y, position=position, **state))
        return pixels, tracks

    return write_run(folder, "crowd", map(frame, range(-(-count // a_frame))), "aerial-thermal")


def write_map(path, tiles, credit=""):
    """`tiles` are by zoom, column and row, with rows from the south."""
    with contextlib.closing(sqlite3.connect(path)) as file, file:
        file.execute("CREATE TABLE metadata (name text, value text)")
        file.execute("CREATE TABLE tiles (zoom_level integer, tile_column integer, tile_row integer, tile_data blob)")
        file.execute("INSERT INTO metadata VALUES ('attribution', ?)", [credit])
        file.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", [(*place, tile) for place, tile in tiles.items()])
    return path


def opened(source, marks, searcher=None):
    """The display and the labeller of footage that has been read to its end. No thread works for them."""
    footage, steps = open_recordings(source) if is_recording(source) else open_photos(source, marks, searcher)
    list(steps)
    display = Display(footage, Marks(marks))
    display.refresh()
    return display, Labeller(footage, display.marks)


def give_verdicts(source, marks, **verdicts):
    """Gives the verdicts, such as flight_1="right", and makes their labels."""
    display, labeller = opened(source, marks)
    for name, verdict in verdicts.items():
        display.set_verdict([name.replace("_", "-")], verdict)
    while labeller.work():
        pass
    return display


def coco(folder):
    return json.loads((folder / "annotations.json").read_text())


def ask(url, path, body=None, **headers):
    """As the page would, unless `headers` says otherwise. Returns the status and the content."""
    page = urlsplit(url)
    own = {"Origin": f"http://{page.netloc}", "Content-Type": "application/json"} if body else {}
    sent = {name.replace("_", "-"): value for name, value in {**own, **headers}.items()}
    with contextlib.closing(http.client.HTTPConnection(page.netloc, timeout=60)) as link:
        content = body and json.dumps(body)
        link.request("POST" if body else "GET", page.path + path, content, {k: v for k, v in sent.items() if v})
        answer = link.getresponse()
        content = answer.read()
    return answer.status, json.loads(content) if answer.getheader("Content-Type") == "application/json" else content


@contextlib.contextmanager
def viewing(source, *words, cwd):
    """Yields the page's address, and the link's if there is one."""
    process = start("view", source, "--http", "127.0.0.1:0", *words, cwd=cwd)
    try:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        yield url, process.stderr.readline().split()[-1] if isinstance(source, str) else None
    finally:
        process.send_signal(signal.SIGINT)
        err = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in err, err
