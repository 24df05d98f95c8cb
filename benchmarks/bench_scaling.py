"""How time and memory grow with the job, and how soon input over the limits is refused.

Name sections, such as `bench_scaling.py classes refusals`, to print those alone and publish nothing.
"""

import contextlib
import os
import struct
import sys
import tempfile
import zlib
from pathlib import Path

from harness import publish, table  # isort: skip

import cv2
import numpy as np
from scaling_probe import command, in_subprocess, python_times, run_times

from faintsight.files import limits
from faintsight.sim.scene import Scene, render

FPS = 25
SEED = 9041
"""No bundle was trained on it, and no setting was chosen with it."""
FRAMES = {
    # For each size: the frames of each bundle, and how many of them are left out as its start.
    (160, 120): {"point": (300, 20), "aerial-thermal": (100, 10), "transient": (300, 30)},
    (1280, 720): {"point": (30, 3), "aerial-thermal": (8, 2), "transient": (60, 15)},
    (4000, 3000): {"point": (6, 2), "aerial-thermal": (2, 1), "transient": (18, 11)},
}


def footage(name, **scene):
    """A .npy stack with a CSV of its objects. Every 100 frames, other objects take the place of the last."""
    scene = {"width": 160, "height": 120, "fps": FPS, "objects": 3, "snr": 20.0, "speed": 30.0, **scene}
    frames, rows = [], ["frame,x,y"]
    for start in range(0, scene["frames"], 100):
        for pixels, truth in render(Scene(**{**scene, "frames": min(scene["frames"] - start, 100)}, seed=SEED + start)):
            rows += [f"{len(frames)},{x:.2f},{y:.2f}" for x, y in zip(truth.x, truth.y, strict=True)]
            frames.append(pixels)
    np.save(f"{name}.npy", frames)
    Path(f"{name}.csv").write_text("\n".join(rows))
    return f"{name}.npy"


def chips(name, classes, each):
    """A folder a class. A class is a smooth pattern, under so much noise that no method finds it easy."""
    rng = np.random.default_rng(SEED)
    for label in range(classes):
        pattern = cv2.resize(rng.normal(128, 14, (6, 6)), (24, 24))
        (folder := Path(name, f"class {label}")).mkdir(parents=True)
        for number in range(each):
            chip = pattern + cv2.resize(rng.normal(0, 14, (6, 6)), (24, 24)) + rng.normal(0, 8, pattern.shape)
            cv2.imwrite(str(folder / f"{number}.png"), chip.clip(0, 255).astype(np.uint8))
    return name


def cost(words):
    done = in_subprocess(command, *words.split())
    assert done.status == 0, done.said
    return done


def growth(cases, small, large):
    """A table of commands in which {} stands for the small input and then for the large."""
    rows = []
    for name, words in cases.items():
        one, ten = (cost(words.replace("{}", str(given))) for given in (small, large))
        seconds = [f"{one.seconds:.2f}", f"{ten.seconds:.2f}", f"{ten.seconds / one.seconds:.1f}"]
        rows.append([name, *seconds, f"{one.megabytes:.0f}", f"{ten.megabytes:.0f}"])
    return table(["Command", "Small, s", "Large, s", "Ratio", "Small, MB", "Large, MB"], rows)


def sizes():
    def ms(times, start):
        return f"{1000 * (times[-1] - times[start - 1]) / (len(times) - start):.1f}"

    rows = []
    for (width, height), bundles in FRAMES.items():
        scene = Scene(width=width, height=height, frames=max(bundles.values())[0], fps=FPS, ground=0.1, seed=SEED)
        frames = [pixels for pixels, _ in render(scene)]
        for bundle, (count, start) in bundles.items():
            np.save("size.npy", frames[:count])
            times, peak = run_times(bundle, "size.npy", FPS)
            script = in_subprocess(python_times, bundle, "size.npy", FPS)
            rows.append([f"`{bundle}`", f"{width}x{height}", ms(times, start), ms(script, start), f"{peak:.0f}"])
    return [
        "## Frame size",
        f"Wall milliseconds a frame on one thread after the first few, on a .npy stack at {FPS} fps, with reading "
        "and tracking. Memory is the peak of the whole `run` process. At the two larger sizes, the slower tiers of "
        "`transient` are still warming up.",
        table(
            ["Bundle", "Size", "`run`, ms", "Python, ms", "MB"],
            sorted(rows, key=lambda row: row[0]),
        ),
    ]


def frames():
    for count in 200, 2000:
        footage(f"long{count}", frames=count, width=96, height=64)
        footage(f"empty{count}", frames=count, width=96, height=64, objects=0)
    cases = {
        "`run point --tracks --draw`": f"run point long{{}}.npy --fps {FPS} --tracks t{{}}.csv --draw long{{}}.avi",
        "`calibrate point`": "calibrate point empty{}.npy --false-alarms 0.2 -o site{}",
        "`evaluate point`": "evaluate point long{}.npy --workers 1",
        "`evaluate transient`": f"evaluate transient long{{}}.npy --fps {FPS} --speed 20:50 --workers 1",
        "`simulate`": "simulate movers -o scene{} --frames {} --width 96 --height 64",
    }
    return [
        "## Ten times the frames",
        "200 and 2000 frames of 96x64, so that what is kept for each frame shows.",
        growth(cases, 200, 2000),
    ]


def detections():
    for count in 300, 3000:
        footage(f"crowd{count}", frames=4, width=1280, height=1024, objects=count)
    for count in 4, 40:
        footage(f"flock{count}", frames=60, width=640, height=480, objects=count)
    cost(f"train chips {chips('two', 2, 10)} -o two.model --method knn")
    cost("export two.model -o namer")
    cap = "--set point.max_proposals=20000"
    cases = {
        "`run point`, with tracks": f"run point crowd{{}}.npy {cap} --fps {FPS}",
        "`run point --classify`": f"run point crowd{{}}.npy {cap} --classify namer",
        "`evaluate point`": f"evaluate point crowd{{}}.npy {cap} --workers 1",
    }
    return [
        "## Ten times the detections",
        "4 frames of 1280x1024 with 300 and with 3000 objects each, and `point.max_proposals` raised to suit.",
        growth(cases, 300, 3000),
        "60 frames of 640x480 with 4 and with 40 movers.",
        growth({"`run transient`": f"run transient flock{{}}.npy --fps {FPS}"}, 4, 40),
    ]


def classes():
    cases = {}
    for count in 10, 100:
        chips(f"chips{count}", count, 12)
    for method in "knn", "svm", "forest":
        cases |= {
            f"`train chips --method {method}`": f"train chips chips{{}} -o {method}{{}}.model --method {method} "
            "--prepare raw --pca 32 --minutes 0.01",
            f"`export`, {method}": f"export {method}{{}}.model -o {method}{{}}",
            f"`classify`, {method}": f"classify {method}{{}} chips{{}}",
        }
    return [
        "## Ten times the classes",
        "10 and 100 classes of 12 chips, 24x24, with too short a budget for any search of settings. `classify` "
        "names them all, so it has ten times the chips to compare with ten times the classes.",
        growth(cases, 10, 100),
    ]


def training():
    for side in 600, 1900:
        footage(f"frames{side}", frames=4, width=side, height=side, objects=side**2 // 20_000, fps=None)
    return [
        "## Ten times the pixels to train on",
        "4 frames of 600x600 and of 1900x1900, with objects in proportion. Both runs draw the same number of scenes.",
        growth(
            {"`train point`": "train point frames{}.npy -o {}.model --method matched-filter --minutes 0.1"}, 600, 1900
        ),
    ]


def refusals():
    def hollow(name, size, start=b""):
        """A file that takes no room on the disk."""
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(start)
        os.truncate(name, size + 1)
        return name

    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 0, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    np.lib.format.open_memmap("wide.npy", "w+", np.uint8, (2, 100, limits.LONGEST_SIDE + 1))
    for folder in "coco", "yolo", "voc", "table":
        Path(folder).mkdir()
        cv2.imwrite(f"{folder}/a.png", np.zeros((40, 40), np.uint8))
    small = Path("coco/a.png").read_bytes()
    cases = {
        "A PNG of 20,000x20,000": f"run point {hollow('large.png', 400_000_000, png)}",
        "A .npy stack 32,001 pixels wide": "run point wide.npy",
        "A picture's file": f"run point {hollow('heavy.png', limits.PICTURE_FILE, small)}",
        "A config": f"run point sim:spots --config {hollow('a.toml', limits.SMALL_FILE)}",
        "`bundle.json`": f"run {Path(hollow('bundle/bundle.json', limits.TABLE_FILE)).parent} sim:spots",
    }
    for name, file, size, start in (
        ("A COCO file", "coco/a.json", limits.LARGE_FILE, b'{"images": [], "annotations": ['),
        ("A YOLO file", "yolo/a.txt", limits.SMALL_FILE, b"0 0.5 0.5 0.1 0.1\n"),
        ("A VOC file", "voc/a.xml", limits.TABLE_FILE, b"<annotation>"),
        ("A table of labels", "table/labels.csv", limits.TABLE_FILE, b"name,x,y\n"),
    ):
        cases[name] = f"evaluate point {Path(hollow(file, size, start)).parent}"
    rows = []
    for name, words in cases.items():
        done = in_subprocess(command, *words.split())
        assert done.status == 2 and "over the limit" in done.said, (name, done)
        rows.append([name, f"{done.seconds:.2f}", f"{done.megabytes:.0f}"])
    return [
        "## Over the limits",
        "The first two are over the [limits](formats.md#limits) by their pixels, and the rest by one byte. "
        "Each is refused with status 2 and the limit.",
        table(["Input", "s", "MB"], rows),
    ]


SECTIONS = {section.__name__: section for section in (sizes, frames, detections, classes, training, refusals)}
METHOD = (
    "The inputs are simulated, with a seed that nothing was tuned on. Below the first table, a figure is one run's CPU "
    "seconds on one thread, and the rise of its memory to its peak, both counted from when the libraries are loaded. "
    "Labels, recording, tracks and the link have their own sections."
)

if __name__ == "__main__":
    blocks, home = [], Path.cwd()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        # No stored result of `evaluate` may be resumed.
        os.environ["XDG_CACHE_HOME"] = scratch
        os.chdir(scratch)
        stack.callback(os.chdir, home)
        for name in sys.argv[1:] or SECTIONS:
            blocks += SECTIONS[name]()
    if sys.argv[1:]:
        print("\n\n".join(blocks))
    else:
        publish("scaling", [METHOD, *blocks])
