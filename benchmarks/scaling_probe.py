"""Runs one case of bench_scaling.py in a process of its own. Memory is read from Linux's /proc."""

import contextlib
import io
import multiprocessing
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2

import faintsight
from faintsight.cli.main import main

# A case is forked from a process that has its libraries already, so that their import cannot hide its growth.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "__main__",
        "faintsight.app.session",
        "faintsight_export.kinds.chips",
        "faintsight_train.chips.training",
        "faintsight_train.point.training",
        "onnxruntime",
    ]
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    status: int
    said: str


def megabytes(field, process="self"):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())[1]) * 1024 / 1e6


def in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, _FORKS) as pool:
        return pool.submit(function, *arguments).result()


def command(*words):
    """A command's CPU time, and how far its memory rose."""
    said, before, start = io.StringIO(), megabytes("VmRSS"), time.process_time()
    with Path("/dev/null").open("w") as nowhere, contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(said):
        status = main(list(map(str, words)))
    return Cost(time.process_time() - start, megabytes("VmHWM") - before, status, said.getvalue())


def python_times(bundle, stack, fps):
    """When each frame's rows were ready."""
    cv2.setNumThreads(1)
    times = []
    for _, report in faintsight.load(bundle).reports(faintsight.open_source(stack, fps=fps)):
        report.detections.rows()
        times.append(time.perf_counter())
    return times


def run_times(bundle, stack, fps):
    """When each line of `faintsight run` arrived, and the peak megabytes of that whole process."""
    words = [sys.executable, "-m", "faintsight", "run", bundle, stack, f"--fps={fps}", "--threads=1"]
    times, peak, looked = [], 0.0, 0.0
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for _ in process.stdout:
            times.append(time.perf_counter())
            if times[-1] - looked > 0.02:
                # A process that has ended tells no memory.
                with contextlib.suppress(TypeError, OSError):
                    peak, looked = megabytes("VmHWM", process.pid), times[-1]
    assert process.returncode == 0
    return times, peak
