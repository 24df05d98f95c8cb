import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from faintsight import Listener
from helpers import ROOT


@pytest.fixture(scope="session")
def parts():
    """Where parts.sh has put the outside programs."""
    folder = Path(os.environ.get("FAINTSIGHT_PARTS") or ROOT / ".parts")
    assert folder.is_dir(), "run `make system-parts` first"
    return folder.resolve()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "run `make system-parts` first"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def listener():
    with Listener("127.0.0.1:0") as listener:
        yield listener


@pytest.fixture
def spawn():
    """Starts processes, and kills them and their children after the test."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen(list(map(str, command)), start_new_session=True, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
