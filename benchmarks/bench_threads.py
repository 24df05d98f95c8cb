"""What a second thread gives `faintsight run`, beside what a second core can give on this machine."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness  # isort: skip

import numpy as np

PHOTOS, ROUNDS = 1500, 5
CLIPS = "clips/halmstad-visible"


def run(bundle, source, threads):
    command = [sys.executable, "-m", "faintsight", "run", bundle, source, "--threads", str(threads)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def timed(bundle, source, threads):
    """The lines, and the seconds by the clock: from start to exit, and for the last four fifths of the frames."""
    start, arrivals, lines = time.monotonic(), [], []
    with run(bundle, source, threads) as process:
        for line in process.stdout:
            arrivals.append(time.monotonic())
            lines.append(line)
    assert process.returncode == 0
    return lines, time.monotonic() - start, arrivals[-1] - arrivals[len(arrivals) // 5]


def row(bundle, what, files):
    with tempfile.TemporaryDirectory() as source, ThreadPoolExecutor(2) as pool:
        for file in files:
            (Path(source) / file.name).symlink_to(file)
        rounds, same = [], True
        for _ in range(ROUNDS):
            (lines, *one), (others, *two) = timed(bundle, source, 1), timed(bundle, source, 2)
            separate = max(seconds for _, seconds, _ in pool.map(timed, [bundle] * 2, [source] * 2, [1, 1])) / 2
            rounds.append([len(lines) / one[0], one[0] / two[0], one[1] / two[1], one[0] / separate])
            same &= lines == others
    rate, *gains = np.median(rounds, axis=0)
    return f"`{bundle}`", f"{len(lines)} {what}", "yes" if same else "NO", f"{rate:.0f}", *(f"{n:.2f}" for n in gains)


def main():
    clips = sorted(harness.data(CLIPS).glob("*.mp4"))
    photos = sorted(harness.data("hit-uav/train").rglob("*.jpg"))[:PHOTOS]
    jobs = [
        ("point", "video frames", clips),
        ("transient", "video frames", clips),
        ("sky-watch", "video frames", clips[:3]),
    ]
    jobs += [("point", "photos", photos), ("aerial-thermal", "photos", photos)]
    header = ["Bundle", "Input, 640x512", "Same reports", "Frames a second, one thread"]
    header += ["Two threads", "Two threads, once started", "Two runs"]
    method = (
        "`faintsight run` from start to exit, by the clock, as the median of five turns. The last three columns are "
        "frames a second over those of one thread. Once started means over the last four fifths of the frames, as in "
        "a long job. Two separate runs side by side show the most that a second core gives here."
    )
    harness.publish("threads", [method, harness.table(header, [row(*job) for job in jobs])])


if __name__ == "__main__":
    main()
