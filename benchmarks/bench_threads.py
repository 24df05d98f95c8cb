"""What a second thread gives `faintsight run`, beside what a second core can give on this machine."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness

PHOTOS = 1500
CLIPS = "clips/halmstad-visible"


def seconds(bundle, source, threads, outputs):
    """On the clock, for as many runs at once as there are `outputs`."""
    command = [sys.executable, "-m", "faintsight", "run", bundle, source, "--threads", str(threads), "--overwrite"]
    start = time.monotonic()
    runs = [subprocess.Popen([*command, "--jsonl", output], stderr=subprocess.DEVNULL) for output in outputs]
    assert not any(run.wait() for run in runs)
    return time.monotonic() - start


def row(bundle, what, files):
    with tempfile.TemporaryDirectory() as scratch:
        source, one, two, *others = (Path(scratch) / name for name in ("source", "1", "2", "a", "b"))
        source.mkdir()
        for file in files:
            (source / file.name).symlink_to(file)
        measures = {
            "one": lambda: seconds(bundle, source, 1, [one]),
            "two": lambda: seconds(bundle, source, 2, [two]),
            "separate": lambda: seconds(bundle, source, 1, others) / 2,
        }
        times, lines = harness.in_turns(measures, rounds=3), one.read_text().splitlines()
        same = "yes" if lines == two.read_text().splitlines() else "NO"
    gains = (f"{times['one'] / times[name]:.2f}" for name in ("two", "separate"))
    return f"`{bundle}`", f"{len(lines)} {what}", same, f"{len(lines) / times['one']:.0f}", *gains


def main():
    clips = sorted(harness.data(CLIPS).glob("*.mp4"))
    photos = sorted(harness.data("hit-uav/train").rglob("*.jpg"))[:PHOTOS]
    jobs = [
        ("point", "video frames", clips),
        ("transient", "video frames", clips),
        ("sky-watch", "video frames", clips[:3]),
    ]
    jobs += [("point", "photos", photos), ("aerial-thermal", "photos", photos)]
    header = "Bundle", "Input, 640x512", "Same reports", "Frames a second, one thread", "Two threads", "Two runs"
    method = (
        "`faintsight run` from start to exit, by the clock, as the median of three. The last two columns are frames a "
        "second over those of one thread. Two separate runs side by side show the most that a second core gives here."
    )
    harness.publish("threads", [method, harness.table(header, [row(*job) for job in jobs])])


if __name__ == "__main__":
    main()
