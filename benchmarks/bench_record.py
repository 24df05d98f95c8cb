"""What recording costs, what a kill loses, how fast a recording opens, and how `compare` and `evaluate` share work."""

import harness  # isort: skip

import contextlib
import io
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

sys.path.append(str(harness.HERE.parent / "tests"))

from faintsight import open_source
from faintsight.cli.main import main
from faintsight.recording import read_recording
from recording_helpers import pair, record, recorder, size_of

KILLS = 5


def costs(folder):
    footage = {
        "Lepton, 160x120, 16 bits": (harness.data("clips/lepton/recalc.tif"), 200),
        "IRSTD-1k, 512x512, 8 bits": (harness.data("irstd-1k/test/images"), 60),
        "Simulated, 640x512, 16 bits": ("sim:movers,bits=16,noise=8", 60),
        "Simulated, 4000x3000, 8 bits": ("sim:movers,width=4000,height=3000", 3),
    }
    report, rows = pair(0, found=True, tracked=True)[1], []
    for name, (spec, count) in footage.items():
        frames = list(itertools.islice(open_source(spec), count))
        raw = sum(frame.pixels.nbytes for frame in frames)
        for compression in "zstd", "none":
            with tempfile.TemporaryDirectory(dir=folder) as inner:
                begun = time.process_time()
                with contextlib.closing(recorder(Path(inner), live=True, compression=compression)) as sink:
                    waited = time.thread_time()
                    for frame in frames:
                        sink.write(frame, report)
                    waited = time.thread_time() - waited
                written = time.process_time() - begun
                recording = read_recording(inner)
                assert len(recording) == count
                read = harness.cpu_ms(recording.frame, range(count), 3)
                times = (f"{ms:.2f}" for ms in (1000 * waited / count, 1000 * written / count, read))
                rows.append([name, f"`{compression}`", f"{size_of(Path(inner)) / raw:.0%}", *times])
        pngs = [cv2.imencode(".png", frame.pixels)[1] for frame in frames]
        write = harness.cpu_ms(lambda frame: cv2.imencode(".png", frame.pixels), frames, 1)
        read = harness.cpu_ms(lambda png: cv2.imdecode(png, cv2.IMREAD_UNCHANGED), pngs, 1)
        rows.append([name, "PNG", f"{sum(map(len, pngs)) / raw:.0%}", "", f"{write:.2f}", f"{read:.2f}"])
    return [
        "## Cost of a frame",
        "CPU time, with one detection and one track in each report. The loop only hands the frame over; the rest is on "
        "the recorder's threads. The peer is OpenCV's PNG at its defaults, in memory.",
        harness.table(["Footage", "Compression", "Size", "In the loop, ms", "Writing, ms", "Reading, ms"], rows),
    ]


def kills(folder):
    lost = []
    for trial in range(KILLS):
        words = "run", "point", "sim:movers,width=320,height=256,frames=100000", "--realtime", "--record"
        command = [sys.executable, "-m", "faintsight", *words, folder / f"killed-{trial}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            lines = [process.stdout.readline() for _ in range(40)]
            time.sleep(trial / KILLS / 30)
            process.kill()
            lines += process.stdout.readlines()
        lost.append(len(lines) - len(read_recording(command[-1])))
    return [
        "## After `kill -9`",
        f"`point` at 30 frames a second, killed {KILLS} times at different moments of a frame. Every recording opened. "
        f"Frames that had been reported but were not in it: at most {max(lost)}.",
    ]


def opening(folder):
    rows = []
    for minutes in 1, 10:
        count, path = 1800 * minutes, folder / f"long-{minutes}"
        record(path, (pair(index, fps=30.0, side=8) for index in range(count)), fps=30.0)
        recording, places = read_recording(path), random.Random(0).sample(range(count), 300)
        times = [
            harness.cpu_ms(read_recording, [path]),
            harness.cpu_ms(lambda at, path=path: read_recording(path).frame(at), places[:5], 1),
            harness.cpu_ms(recording.report, places),
        ]
        rows.append([minutes, count, *(f"{ms:.2f}" for ms in times)])
    return [
        "## Finding a frame",
        "CPU time, for 8x8 frames at 30 a second, so that only the index counts.",
        harness.table(["Minutes", "Frames", "Opening, ms", "Opening and any frame, ms", "Any report, ms"], rows),
    ]


def sharing(folder):
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    commands = {
        "`compare point transient`, Halmstad": ["compare", "point", "transient", harness.data("clips/halmstad")],
        "`evaluate point`, IRSTD-1k test": ["evaluate", "point", harness.data("irstd-1k/test")],
    }
    ways = {"1 worker": "--workers 1 --fresh", "2 workers": "--workers 2 --fresh", "resumed": "--workers 2"}
    rows = []
    for name, words in commands.items():
        printed = set()
        for way, options in ways.items():
            before = os.times()
            with contextlib.redirect_stdout(io.StringIO()) as out:
                assert main([*map(str, words), *options.split()]) == 0
            spent = [after - earlier for after, earlier in zip(os.times(), before, strict=True)]
            rows.append([name, way, f"{spent[0] + spent[1]:.2f}", f"{spent[2] + spent[3]:.2f}"])
            printed.add(out.getvalue())
        assert len(printed) == 1
    return [
        "## Sharing out `compare` and `evaluate`",
        "CPU time after start-up. The command itself hashes, scores and, on threads, reads masks. All three ways "
        "printed the same results. Wall time is not measured.",
        harness.table(["Command", "Way", "In the command, s", "In workers, s"], rows),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        blocks = [block for part in (costs, kills, opening, sharing) for block in part(Path(scratch))]
    harness.publish("record", blocks)
