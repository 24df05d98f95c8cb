"""The point detector beside top-hat, sep and the YOLO26n yardstick: accuracy, speed, memory and calibration."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import command_ms, cpu_ms, data, faintsight, in_turns, peer, publish, table, yardstick_ms  # isort: skip

import cv2
import numpy as np
import psutil

from faintsight import Detections, Frame, load, open_source
from faintsight.sim.scene import Scene, render
from faintsight.sim.spots import add_spot, energy_for_peak
from faintsight_train.data.dataset import Dataset
from faintsight_train.data.examples import Example
from faintsight_train.point.scoring import Tally, tally

TESTS = {"IRSTD-1k test": "irstd-1k/test", "SIRST test": "sirst/test", "SIRST v2": "other-cameras/sirst-v2"}
YOLO = "YOLO26n, inference alone"
SNRS = (4, 5, 6, 7, 8, 10, 14, 20)
SPECKS = {"specks": True}
SIZES = ((160, 120), (640, 512), (1920, 1080), (4000, 3000))


def candidates(x, y, score):
    return Detections(x, y, np.ones(len(x)), np.ones(len(x)), score)


def top_hat(frame):
    """A white top-hat over its local deviation, and the best local maxima."""
    hat = cv2.morphologyEx(frame, cv2.MORPH_TOPHAT, np.ones((9, 9), np.uint8))
    hat = cv2.blur(hat.astype(np.float32), (3, 3))
    mean = cv2.blur(hat, (41, 41))
    z = (hat - mean) / (cv2.sqrt(np.maximum(cv2.blur(hat * hat, (41, 41)) - mean * mean, 0)) + 1)
    y, x = np.nonzero((z > 3) & (z == cv2.dilate(z, np.ones((9, 9), np.uint8))))
    return candidates(x, y, z[y, x])


def textbook(frame):
    """The spot's own shape as the filter, over local clutter: the best that a linear filter does in white noise."""
    pixels = frame.astype(np.float32)
    matched = cv2.GaussianBlur(pixels, (3, 3), 0.5) - cv2.blur(pixels, (7, 7))
    z = matched / (cv2.blur(np.abs(matched), (41, 41)) + 0.1)
    y, x = np.nonzero((z > 4) & (z == cv2.dilate(z, np.ones((5, 5), np.uint8))))
    return candidates(x, y, z[y, x])


def fitted(folder, name, *words):
    """Trains and exports as a user would. Returns the bundle and the seconds that training took."""
    start = time.monotonic()
    faintsight("train", "point", *words, "-o", folder / f"{name}.model")
    seconds = time.monotonic() - start
    faintsight("export", folder / f"{name}.model", "-o", folder / name)
    return folder / name, seconds


def as_counts(example):
    return replace(example, pixels=(np.rint(example.pixels * 1.7) + 7300).astype(np.uint16))


def accuracy(bundles, tests):
    rows = []
    for name, bundle in bundles.items():
        detect = load(bundle, min_score=0).process
        rows.append([name, *(f"{tally(detect, examples).pd():.3f}" for examples in tests)])
        if bundle == "point":
            raw = (tally(detect, map(as_counts, examples)).pd() for examples in tests)
            rows.append([f"{name}, on 16-bit counts (x 1.7 + 7300)", *(f"{pd:.3f}" for pd in raw)])
    rows.append(["Top-hat over local clutter", *(f"{tally(top_hat, examples).pd():.3f}" for examples in tests)])
    rows.append(["`sep`"])
    for examples in tests:
        counted = Tally()
        for example, found in zip(examples, peer("sep_detections", [e.pixels for e in examples]), strict=True):
            counted.add(example, candidates(*np.reshape(found, (-1, 3)).T))
        rows[-1].append(f"{counted.pd():.3f}")
    default = [tally(load("point").process, examples) for examples in tests]
    rates = [len(counted.false_scores) / counted.frames for counted in default]
    at_default = [
        ["Pd", *(f"{np.mean(counted.object_scores >= 0):.3f}" for counted in default)],
        ["False detections a frame", *(f"{rate:.2f}" for rate in rates)],
    ]
    return [
        "## Accuracy",
        "Pd@0.1 is the share of objects found while false detections number at most 0.1 a frame. A hit is under 3 px "
        "from the centroid of a mask's blob; best scores claim first, and each object is claimed once.",
        table(["Pd@0.1", *TESTS], rows),
        "SIRST v2 is 63 frames with 39 objects from other sensors, many of them with hot pixels. Nothing was trained "
        "on it, but the simulated defects and lamps were drawn after a look at its false alarms. At its default "
        f"threshold the shipped bundle gives {min(rates):.2f} to {max(rates):.2f} false detections a frame:",
        table(["", *TESTS], at_default),
    ]


def as_report(bundle):
    pipeline = load(bundle)
    return lambda pixels: pipeline.report(Frame(pixels)).to_dict()


def speed(plain, frames, town):
    sets = frames, town
    cascade, filter_alone = as_report("point"), as_report(plain)
    measures = {
        "Shipped cascade": lambda some: cpu_ms(cascade, some, rounds=1),
        "The same through `faintsight run`": partial(command_ms, "point"),
        "Matched filter": lambda some: cpu_ms(filter_alone, some, rounds=1),
        "Top-hat": lambda some: cpu_ms(top_hat, some[::4], rounds=1),
        "`sep`, background and extraction at 5 sigma": lambda some: peer("sep_ms", some[::20]),
        YOLO: lambda _: yardstick_ms(),
    }
    columns = [in_turns({name: partial(measure, some) for name, measure in measures.items()}) for some in sets]
    rows = [
        [name, *(cell for ms in columns for cell in (f"{ms[name]:.2f}", f"{ms[YOLO] / ms[name]:.1f}"))]
        for name in measures
    ]
    sky = [pixels for pixels, _ in render(Scene(frames=10, clutter=0))]
    sep_ms, our_ms = peer("sep_ms", sky), cpu_ms(as_report(plain), sky)
    growth = []
    for width, height in SIZES:
        rng = np.random.default_rng(0)
        mosaics = [
            np.block(
                [[frames[rng.integers(len(frames))] for _ in range(-(-width // 640))] for _ in range(-(-height // 512))]
            )
            for _ in range(max(3, 20_000_000 // (width * height) // 8))
        ]
        ms = cpu_ms(as_report("point"), [np.ascontiguousarray(m[:height, :width]) for m in mosaics], rounds=3)
        growth.append([f"{width}x{height}", f"{ms:.1f}", f"{ms / (width * height / 1e6):.1f}"])
    crowd = [pixels for pixels, _ in render(Scene(frames=3, objects=600, snr=30))]
    return [
        "## Speed",
        "CPU time for a 640x512 frame on one thread, from pixels in memory to the report. The IRSTD-1k test frames "
        "are widened from 512 to 640 columns by mirroring. The HIT-UAV test frames show towns from above. "
        "`run` reads them as stills from a .npy file and writes JSON lines, and its start is left out. All are timed "
        "in turns, and a figure is the median of seven.",
        table(["", "IRSTD-1k, ms", "Times YOLO26n's speed", "HIT-UAV, ms", "Times YOLO26n's speed"], rows),
        f"`sep` is at its fastest on a plain sky with five spots: {sep_ms:.1f} ms, against the matched filter's "
        f"{our_ms:.2f} ms, or {sep_ms / our_ms:.1f} times as long. A frame with 600 objects takes the cascade "
        f"{cpu_ms(as_report('point'), crowd):.0f} ms.",
        table(["Mosaic of real frames", "Cascade, ms", "ms a megapixel"], growth),
    ]


def footprint(folder, frames):
    video = cv2.VideoWriter(str(folder / "long.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 512), False)
    for index in range(5000):
        video.write(frames[index % len(frames)])
    video.release()
    cv2.imwrite(str(folder / "one.png"), frames[0])
    command = [sys.executable, "-m", "faintsight", "run", "point"]
    starts = []
    for _ in range(5):
        start = time.monotonic()
        subprocess.run([*command, folder / "one.png"], check=True, capture_output=True)
        starts.append(time.monotonic() - start)
    start = time.monotonic()
    with psutil.Popen([*command, folder / "long.avi"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        resident = [process.memory_info().rss / 1e6 for n, _ in enumerate(process.stdout) if n in (500, 4500)]
    return [
        "## The command line",
        f"`faintsight run point` on one picture takes {np.median(starts):.2f} s from start to exit. On a video of "
        f"5000 such frames it runs at {5000 / (time.monotonic() - start):.0f} frames a second, decoding and tracking "
        f"included, and holds {resident[0]:.0f} MB at frame 500 and {resident[1]:.0f} MB at frame 4500.",
    ]


def faint_spots(plain, backgrounds):
    """One-pixel objects. The threshold comes from the same backgrounds without them."""
    rng = np.random.default_rng(1)
    empty = [Example("", (pixels + rng.normal(0, 2, pixels.shape)).round()) for pixels in backgrounds]
    detectors = {
        "cascade": load("point", min_score=0, point=SPECKS).process,
        "learned matched filter": load(plain, min_score=0).process,
        "textbook matched filter": textbook,
    }
    bars = {
        name: np.sort(tally(detect, empty).false_scores)[-1 - len(empty) // 10] for name, detect in detectors.items()
    }
    at_default = "cascade at its default threshold"
    detectors[at_default], bars[at_default] = load("point", point=SPECKS).process, 0
    rows = {name: [] for name in detectors}
    for snr in SNRS:
        spotted = []
        for example in empty[:40]:
            pixels = example.pixels.copy()
            places = rng.uniform(4, np.array(pixels.shape[::-1]) - 5, (6, 2))
            for x, y in places:
                add_spot(pixels, x, y, 0.3, energy_for_peak(2 * snr, 0.3))
            spotted.append(Example("", pixels.round(), np.c_[places, np.ones((6, 2))]))
        for name, detect in detectors.items():
            rows[name].append(f"{np.mean(tally(detect, spotted).object_scores > bars[name]):.2f}")
    return rows


def faint(plain, sky):
    grounds = {
        "Noise alone": [np.full((512, 640), 60.0)] * 150,
        "Simulated clouds": [pixels for pixels, _ in render(Scene(frames=150, objects=0, noise=0, seed=77))],
        "Real frames": sky,
    }
    rows = [
        [f"{ground}, {name}", *pds]
        for ground, some in grounds.items()
        for name, pds in faint_spots(plain, some).items()
    ]
    return [
        "## One-pixel objects near the noise",
        "Pd at 0.1 false alarms a frame for spots of sigma 0.3 px at random sub-pixel places, in white noise of 2 "
        "counts. SNR is the peak of a centred spot over that noise; at a pixel's corner the peak is under a third "
        "of it. The real frames are IRSTD-1k's test frames with their labelled objects painted out. The cascade "
        "runs with `point.specks`, as it does once calibrated.",
        table(["SNR", *SNRS], rows),
    ]


def painted_out(example):
    mask = np.zeros_like(example.pixels)
    for x, y, w, h in example.objects:
        cv2.circle(mask, (round(x), round(y)), int(max(w, h) * 0.7) + 4, 255, -1)
    return cv2.inpaint(example.pixels, mask, 3, cv2.INPAINT_TELEA)


def calibration(folder, sky):
    order = np.random.default_rng(0).permutation(len(sky))
    footage = {
        "Simulated still camera": (
            [p for p, _ in render(Scene(frames=800, fps=30, objects=0, width=320, height=256, ground=0.3, bits=16))],
            0.1,
        ),
        "IRSTD-1k test, painted out": ([sky[index] for index in order], 0.4),
    }
    for name in "noise_01", "noise_03", "skyline":
        frames = [frame.pixels for frame in open_source(data(f"clips/lepton/{name}.tif"))]
        footage[f"Lepton `{name}`"] = frames, round(40 / (len(frames) // 2), 2)
    rows = []
    for name, (frames, rate) in footage.items():
        half = len(frames) // 2
        np.save(folder / "half.npy", frames[:half])
        faintsight(
            "calibrate", "point", folder / "half.npy", "--false-alarms", rate, "-o", folder / "site", "--overwrite"
        )
        pipeline = load(folder / "site")
        got = np.mean([len(pipeline.process(pixels)) for pixels in frames[half:]])
        rows.append([name, half, rate, f"{got:.2f}", f"{got / rate:.2f}"])
    return [
        "## Calibration",
        "Calibrated on the first half of empty footage, and run on the second. "
        "`skyline` is not steady: its level swings.",
        table(["Footage", "Frames a half", "Asked", "Got", "Ratio"], rows),
    ]


def main(folder):
    tests = [list(Dataset(data(folder))) for folder in TESTS.values()]
    irstd, sirst = data("irstd-1k/train"), data("sirst/train")
    plain, _ = fitted(folder, "plain", irstd, "--method", "matched-filter")
    on_sirst, seconds = fitted(folder, "sirst", sirst, "--method", "matched-filter")
    few = folder / "few"
    for part in "images", "masks":
        (few / part).mkdir(parents=True)
        for path in sorted((sirst / part).iterdir())[::6]:
            (few / part / path.name).write_bytes(path.read_bytes())
    bundles = {
        "Shipped cascade": "point",
        "Continued on 36 SIRST frames (`--from point --steps 1000`)": fitted(
            folder, "tuned", few, "--from", "point", "--steps", 1000
        )[0],
        "Trained on both sets (`--steps 8000`)": fitted(folder, "both", irstd, sirst, "--steps", 8000)[0],
        "Matched filter, trained on IRSTD-1k": plain,
        f"Matched filter, trained on SIRST in {seconds:.0f} s": on_sirst,
        "The same with the paper's 15-tap row": fitted(
            folder, "row", sirst, "--method", "matched-filter", "--template", "row"
        )[0],
    }
    frames = [cv2.copyMakeBorder(example.pixels, 0, 0, 64, 64, cv2.BORDER_REFLECT_101) for example in tests[0]]
    town = [cv2.imread(str(path), 0) for path in sorted(data("hit-uav/test/images").iterdir())]
    sky = [painted_out(example) for example in tests[0]]
    blocks = accuracy(bundles, tests) + speed(plain, frames, town) + footprint(folder, frames)
    publish("point", blocks + faint(plain, sky) + calibration(folder, sky))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
