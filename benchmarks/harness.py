"""What the benchmarks share: the data, the peers' own environment, timing, and the page of figures."""

import os

# Before numpy loads: every time is for one thread.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import functools
import json
import platform
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

cv2.setNumThreads(1)

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("FAINTSIGHT_PEERS") or HERE.parent / ".venv-peers")


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def data(name):
    folder = Path(os.environ.get("FAINTSIGHT_DATA") or "FAINTSIGHT_DATA") / name
    if not folder.exists():
        sys.exit(f"{folder} is missing; set FAINTSIGHT_DATA to the folder of public data sets")
    return folder


def faintsight(*words):
    """Runs a command as a user would, with every core, and returns what it printed."""
    command = [sys.executable, "-m", "faintsight", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=with_every_core()).stdout


def cpu_ms(call, inputs, rounds=5):
    """CPU milliseconds for one call: the mean over `inputs`, in the median of several rounds."""
    call(inputs[0])
    times = []
    for _ in range(rounds):
        start = time.process_time()
        for given in inputs:
            call(given)
        times.append(1000 * (time.process_time() - start) / len(inputs))
    return statistics.median(times)


def peer(task, frames=()):
    """Runs a function of peers.py on frames, in the peers' environment, and returns its result."""
    python = PEERS / "bin" / "python"
    if not (PEERS / ".ready").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        pip = [python, "-m", "pip", "install", "-q"]
        subprocess.run([*pip, "-c", HERE.parent / "constraints.txt", "-r", HERE / "peers.txt"], check=True)
        # Their own requirements would bring a second OpenCV and a CUDA build of torch.
        subprocess.run([*pip, "--no-deps", "ultralytics==8.4.190", "torchvision==0.29.1"], check=True)
        (PEERS / ".ready").touch()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "frames.npz", *frames)
        subprocess.run([python, HERE / "peers.py", task], check=True, cwd=folder, stdout=subprocess.DEVNULL)
        return json.loads((Path(folder) / "result.json").read_text())


def yardstick_ms():
    """YOLO26n's graph on a 640x512 frame in ONNX Runtime, inference alone."""
    session, image = _yardstick(), np.random.default_rng(0).random((1, 3, 512, 640), np.float32)
    return cpu_ms(lambda given: session.run(None, {"images": given}), [image] * 5)


@functools.cache
def _yardstick():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(peer("yolo_graph"), options)


def in_turns(measures, rounds=7):
    """The median of each of several measures. They take turns, since a shared machine's speed drifts."""
    values = np.median([[measure() for measure in measures.values()] for _ in range(rounds)], axis=0)
    return dict(zip(measures, values.tolist(), strict=True))


def command_ms(bundle, frames, *options):
    """CPU milliseconds that each further frame of a .npy stack costs `run`, with its JSON line."""
    return command_times(bundle, frames, *options)[0]


def command_times(bundle, frames, *options):
    """What `command_ms` gives, and the CPU seconds for the start and the first two frames."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for count in 2, len(frames):
            np.save(stack := Path(folder) / f"{count}.npy", np.stack(frames[:count]))
            command = [sys.executable, "-m", "faintsight", "run", bundle, stack, "--threads", "1", "--jsonl", "-"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([*command, *map(str, options)], check=True, capture_output=True)
            seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return 1000 * (seconds[1] - seconds[0]) / (len(frames) - 2), seconds[0]


def cost(*words, environment=None):
    """Runs Python. Gives the seconds by the clock, the CPU seconds, and the peak of the process's memory in MB."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *map(str, words)], env=environment, **quiet) as process:
        # The peak that `wait4` gives would include this process's memory, from before the child replaced it.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
            time.sleep(0.01)
    assert not ended[1]
    return Cost(time.perf_counter() - start, ended[2].ru_utime + ended[2].ru_stime, peak / 1000)


def with_every_core():
    return {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(name, blocks):
    """Prints Markdown blocks, and puts them in docs/figures.md under the heading that follows `<!-- bench-NAME -->`."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.processor() or platform.machine()
    source = (
        f"`make bench-{name}` writes this section. Measured on {processor} ({platform.machine()}, "
        f"{os.cpu_count()} cores), Python {platform.python_version()}, OpenCV {cv2.__version__}."
    )
    section = re.sub(r"(?m)^#", "##", "\n\n".join([source, *blocks])) + "\n"
    print(section)
    path = HERE.parent / "docs" / "figures.md"
    page = path.read_text(encoding="utf-8")
    old = re.search(rf"<!-- bench-{name} -->\n## [^\n]*\n\n(.*?)(?=\n<!-- bench-|\Z)", page, re.S)
    path.write_text(page[: old.start(1)] + section + page[old.end(1) :], encoding="utf-8")
