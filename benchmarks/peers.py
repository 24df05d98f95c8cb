"""The peers. `harness.peer` runs one function of this file in their environment, which has no faintsight."""

import json
import os
import sys
from pathlib import Path

from harness import cpu_ms  # isort: skip

import numpy as np


def yolo_graph(_):
    """The path of YOLO26n's graph. It is built from its yaml: random weights take the same time."""
    graph = Path(sys.prefix) / "yolo26n.onnx"
    if not graph.exists():
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0")
        from ultralytics import YOLO

        built = YOLO("yolo26n.yaml").export(format="onnx", imgsz=(512, 640), opset=17, simplify=False)
        graph.write_bytes(Path(built).read_bytes())
    return str(graph)


def _sep(frame, sigmas, **mesh):
    import sep

    pixels = frame.astype(np.float32)
    background = sep.Background(pixels, **mesh)
    noise = max(background.globalrms, 0.3)
    return sep.extract(pixels - background, sigmas, err=noise), noise


def sep_ms(frames):
    """Background and extraction, with the default mesh, at 5 sigma."""
    return cpu_ms(lambda frame: _sep(frame, 5.0), frames)


def sep_detections(frames):
    """x, y and peak over noise, at 2.5 sigma on a 16 px mesh, which suits these frames better."""
    import sep

    # The low threshold overflows the default buffers. Larger ones are slower, so the timing keeps the defaults.
    sep.set_extract_pixstack(3_000_000)
    sep.set_sub_object_limit(100_000)
    found = (_sep(frame, 2.5, bw=16, bh=16) for frame in frames)
    return [np.c_[objects["x"], objects["y"], objects["cpeak"] / noise].tolist() for objects, noise in found]


if __name__ == "__main__":
    result = globals()[sys.argv[1]](list(np.load("frames.npz").values()))
    Path("result.json").write_text(json.dumps(result))
