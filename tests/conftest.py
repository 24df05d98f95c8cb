import logging
import os
import signal
from pathlib import Path

# Two test processes share the machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from faintsight.cli.main import main
from helpers import Result


@pytest.fixture
def data():
    """The folder of public data sets."""
    folder = Path(os.environ.get("FAINTSIGHT_DATA") or "no such folder")
    if not folder.is_dir():
        pytest.skip("FAINTSIGHT_DATA does not name a folder")
    return folder.resolve()


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder. What C libraries print is captured too."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capfd.readouterr()
        status = main([str(word) for word in words])
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture(autouse=True)
def _undo_what_main_changes():
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)
    log = logging.getLogger("faintsight")
    log.handlers, log.propagate = [], True


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    """No test touches the user's cache, or resumes another's tasks."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
