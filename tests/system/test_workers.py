"""`compare` and `evaluate` on real workers, of this machine's own or of a Dask cluster, and the example."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import psutil
import pytest

from faintsight import open_source
from helpers import ROOT, start, wait_for

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "faintsight" / "results"


@pytest.fixture
def cluster(spawn, tmp_path):
    """A client, and its scheduler's two workers by process id. Nothing restarts a worker."""
    from distributed import Client

    def dask(role, *words):
        options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", file, *options, *words
        return spawn(*command, cwd=tmp_path / "elsewhere", stderr=subprocess.DEVNULL)

    file = tmp_path / "scheduler.json"
    (tmp_path / "elsewhere").mkdir()
    dask("scheduler", "--port", 0)
    for _ in range(2):
        dask("worker", "--nthreads", 1, "--no-nanny")
    with Client(scheduler_file=str(file), timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def test_with_a_worker_killed_half_way_the_results_equal_the_serial_runs(cli, cluster, stored, tmp_path):
    flights = [f"sim:movers,width=128,height=96,frames=60,objects=3,snr=7,seed={seed}" for seed in range(6)]
    for number, flight in enumerate(flights):
        cli("run", "point", flight, "--record", f"rig/{number}").ok()
    pids, lost = cluster.run(os.getpid), []

    def kill_a_busy_worker():
        wait_for(lambda: len(list(stored.glob("[!.]*"))) >= 4, 120)
        address, tasks = max(cluster.processing().items(), key=lambda item: len(item[1]))
        os.kill(pids[address], signal.SIGKILL)
        lost.extend(tasks)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    scheduler = "--scheduler", cluster.scheduler.address
    spread = cli("compare", "point", "transient", "rig", *scheduler, "--report", "spread.html").ok()
    killer.join()
    assert lost and len(cluster.nthreads()) == 1
    serial = cli("compare", "point", "transient", "rig", "--workers", 1, "--fresh", "--report", "serial.html").ok()
    assert "Only" in serial.out
    assert spread.out == serial.out
    assert (tmp_path / "spread.html").read_bytes() == (tmp_path / "serial.html").read_bytes()

    cli("simulate", "-o", "set", "--frames", 120, "--width", 64, "--height", 48, "--snr", 7).ok()
    expected = cli("evaluate", "point", "set", "--workers", 1).ok().out
    assert cli("evaluate", "point", "set", *scheduler, "--fresh").ok().out == expected


@pytest.mark.parametrize("when", ["between results", "while a result is fetched"])
def test_a_scheduler_that_dies_ends_the_command_without_a_traceback(cluster, stored, when):
    def die_when_asked_for_a_result(dask_scheduler):
        dask_scheduler.handlers["gather"] = lambda **_: os.kill(os.getpid(), signal.SIGKILL)

    if when == "while a result is fetched":
        cluster.run_on_scheduler(die_when_asked_for_a_result)
    flights = [f"sim:movers,width=64,height=48,frames={10 if seed == 0 else 10**6},seed={seed}" for seed in range(9)]
    process = start("compare", "point", "point", *flights, "--scheduler", cluster.scheduler.address)
    try:
        if when == "between results":
            wait_for(lambda: any(stored.glob("[!.]*")), 120)
            os.kill(cluster.run_on_scheduler(os.getpid), signal.SIGKILL)
        said = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in said, "scheduler was lost" in said) == (2, False, True), said


def test_a_scheduler_that_is_not_there_is_named(cli, monkeypatch):
    monkeypatch.setattr("faintsight_train.tasks.cluster._CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        cli("compare", "point", "point", "sim:movers", "--scheduler", address).refused("--scheduler", "dask scheduler")
    cli("compare", "point", "point", "sim:movers", "--scheduler", "what://x").refused("--scheduler")


def test_the_example_replays_a_flight_with_two_bundles_and_compares_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(["sh", ROOT / "examples/compare_flight.sh"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    live, a, b = (
        [json.loads(line)["detections"] for line in (tmp_path / f"{name}.jsonl").read_text().splitlines()]
        for name in ("live", "a", "b")
    )
    assert any(live) and any(b) and a == live != b
    assert "tracks an hour" in done.stdout
    assert (tmp_path / "compared.html").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_command(tmp_path, number):
    (diary := tmp_path / "diary").mkdir()
    code = (
        "import signal, sys; from train.test_tasks import *\n"
        # A shell's background job inherits SIGINT as ignored.
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: results([task(sys.argv[1], n, 600) for n in range(5)], 2)\n"
        "except KeyboardInterrupt: pass"
    )
    process = subprocess.Popen([sys.executable, "-c", code, diary], cwd=ROOT / "tests", stderr=subprocess.PIPE)
    try:
        wait_for(lambda: len(list(diary.iterdir())) == 2)
        workers = [psutil.Process(int(path.name.split("-")[1])) for path in diary.iterdir()]
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in workers))
    finally:
        process.kill()


def test_one_long_clip_is_shared_among_idle_workers(cli, tmp_path):
    frames = [frame.pixels for frame in open_source("sim:movers,width=24,height=24,frames=401,objects=1")]
    cv2.imwritemulti("clip.tif", frames)
    (tmp_path / "clip.csv").write_text("frame,x,y\n400,9,9\n")
    serial = cli("evaluate", "point", "clip.tif", "--workers", 1).ok().out
    assert "401 frames, 1 objects" in serial
    assert cli("evaluate", "point", "clip.tif", "--workers", 2).ok().out == serial
    assert "2 tasks" in cli("evaluate", "point", "clip.tif", "--workers", 2).err
