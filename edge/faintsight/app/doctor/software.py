"""Python, the libraries, and ONNX Runtime's providers."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np

from faintsight.app.doctor import Finding, ask_python, is_jetson

_ENGINE_SECONDS = 1800
_LIST = "import faintsight.models.providers as p, onnxruntime; print(onnxruntime.__version__, *p.installed_providers())"
_VERIFY = (
    "from faintsight.app import check; from faintsight.models import bundle;"
    "check.verify(bundle.open_bundle('point'), [('doctor', {{'runtime.provider': '{}'}})])"
)
_JETSON_WHEEL = "remove onnxruntime and install the onnxruntime-gpu wheel that was built for this JetPack"


def examine() -> Iterator[Finding]:
    versions = f"numpy {np.__version__}, OpenCV {cv2.__version__}"
    yield Finding("python", f"{platform.python_version()} on {platform.machine()}, {versions}")
    yield from _clashing_wheels("opencv", "opencv-")
    yield from _clashing_wheels("runtime", "onnxruntime", "onnxruntime-extensions", "onnxruntime-genai")
    listed = ask_python(_LIST)
    if not listed.ok:
        clash = "numpy" in listed.text.lower() or "_ARRAY_API" in listed.text or listed.text == "ImportError"
        remedy = "pip install 'numpy<2'" if clash else "install another release: 1.21.0 and 1.22.0 crash on boards"
        yield Finding("runtime", f"onnxruntime cannot be imported ({listed.text})", remedy)
        return
    version, *providers = listed.text.rpartition("\n")[2].split()
    yield Finding("runtime", f"onnxruntime {version}")
    if is_jetson() and providers == ["cpu"]:
        yield Finding("providers", "this is a Jetson, but the runtime has no GPU provider", _JETSON_WHEEL)
    for provider in providers:
        ran = ask_python(_VERIFY.format(provider), _ENGINE_SECONDS)
        if ran.ok:
            yield Finding("providers", f"{provider} gives the stored result of the point bundle")
        else:
            remedy = "install the CUDA, cuDNN and TensorRT that this runtime was built for"
            yield Finding("providers", f"{provider}: {ran.text}", "reinstall it" if provider == "cpu" else remedy)


def _clashing_wheels(topic: str, prefix: str, *harmless: str) -> Iterator[Finding]:
    """Wheels in one folder that own the same files."""
    folders: dict[Path, set[str]] = {}
    for distribution in metadata.distributions():
        name = (distribution.name or "").lower().replace("_", "-")
        if name.startswith(prefix) and name not in harmless:
            folders.setdefault(Path(str(distribution.locate_file(""))), set()).add(name)
    for names in map(sorted, folders.values()):
        if len(names) > 1:
            remedy = f"pip uninstall {' '.join(names)}, then install one of them"
            yield Finding(topic, f"{' and '.join(names)} have overwritten each other", remedy)
