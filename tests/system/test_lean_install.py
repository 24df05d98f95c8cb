import os
import subprocess
import sys

import pytest

from helpers import ROOT

pytestmark = pytest.mark.system


def test_the_demo_runs_from_a_git_url_without_the_training_libraries(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*words):
        return subprocess.run(
            words, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", f"git+{ROOT.as_uri()}")
    installed = {line.split("=")[0].lower() for line in run("venv/bin/pip", "freeze").splitlines()}
    assert "onnxruntime" in installed
    assert not installed & {"torch", "scikit-learn", "onnx"}
    assert "Received" in run("venv/bin/faintsight", "demo")
    assert (tmp_path / "faintsight-demo.png").stat().st_size > 10_000
