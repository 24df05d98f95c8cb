"""`aerial-thermal`: other cameras, disturbed frames, accuracy on HIT-UAV, speed and memory."""

import sys
import tempfile
from pathlib import Path

from harness import HERE, command_ms, cost, cpu_ms, data, in_turns, publish, table, yardstick_ms  # isort: skip

import cv2
import numpy as np
from region_hit_uav import HEADER, Test

from faintsight import Frame, load
from faintsight_train.data.dataset import Dataset
from faintsight_train.region.scoring import Tally, size_names

sys.path.append(str(HERE.parent / "tests"))

from disturbed import DISTURBANCES, centre_tally

SHIPPED = "aerial-thermal"
CAMERAS = {
    "osu": "OSU's pedestrians (Ohio State University): 360x240, from a roof",
    "asl": "ETH's thermal set (Portmann et al., 2014): 324x256, soft, with people darker than the ground",
}
SIZES = ((160, 120), (640, 512), (1280, 1024), (1920, 1080), (4000, 3000))


def other_cameras():
    every, threshold = load(SHIPPED, min_score=0), load(SHIPPED).min_score

    def row(name, examples, disturb=DISTURBANCES["plain"]):
        tally = centre_tally(every, examples, disturb)
        found, false = tally.at(threshold)
        return [name, f"{tally.average_precision():.3f}", f"{found:.2f}", f"{false:.2f}"]

    header = ["Centre AP", f"Found at {threshold:g}", "False people a frame"]
    cameras = [row(title, Dataset(data(f"other-cameras/{name}"))) for name, title in CAMERAS.items()]
    frames = list(Dataset(data("hit-uav/test")))
    return [
        "## Cameras that it has never seen",
        "Centre AP is average precision for `Person`, where a hit has its centre in the labelled box or within 3 px of "
        "that box's centre. It forgives the habits by which each set's boxes were drawn. All settings are the "
        "defaults. These frames were not trained on, but they were used to choose between designs.",
        table(["Camera", *header], cameras),
        f"The {len(frames)} test frames of HIT-UAV, as other cameras and recorders would give them. The palette is "
        "OpenCV's jet; it and the 1080p picture are saved as JPEG at quality 90. CLAHE has a clip limit of 3.",
        table(["Frames", *header], [row(name, frames, disturb) for name, disturb in DISTURBANCES.items()]),
    ]


def accuracy(test):
    every = load(SHIPPED, min_score=0)
    found = test.detect(every)
    in_float = load(SHIPPED, min_score=0, runtime={"int8": False})
    rows = [
        test.row("As published", found),
        test.row("With detections in `DontCare` areas counted as false", found, ignore=False),
        test.row("16-bit counts", test.detect(every, lambda p, n: test.as_raw_counts(p, n, False))),
        test.row("16-bit counts, dead pixels and a fire", test.detect(every, test.as_raw_counts)),
        test.row("Black-hot", test.detect(every, lambda pixels, _: 255 - pixels)),
        test.row("The float graphs in place of int8", test.detect(in_float)),
    ]
    tally, threshold = Tally(), load(SHIPPED).min_score
    for example in Dataset(data("hit-uav/test")):
        tally.add(example, every.process(example.pixels))
    _, objects, false = tally.outcome
    people = objects.of("Person")
    sizes = [
        [name, *people.recall_by_size(bar)[:6]] for name, bar in (("Default threshold", threshold), ("Any score", 0))
    ]
    return [
        "## HIT-UAV",
        f"AP50 by pycocotools on the {len(test.images)} official test frames of HIT-UAV (Suo et al., 2023). `DontCare` "
        "areas count neither way. The counts are 1.4 x the grey level + 7300, with noise of 1 count. The faults are "
        "300 pixels stuck at 0 or 65535, and in each frame a simulated fire, 3000 to 40,000 counts hotter, beside "
        "the objects.",
        table([f"`{SHIPPED}`", *HEADER], rows),
        "For people, users report 0.93 from YOLO26n, pretrained and trained on a GPU, and the data set's paper 0.90 "
        "from YOLOv4 and 0.76 from Faster R-CNN. We have not rerun those.",
        f"At the default threshold, {threshold:g}, it finds {np.mean(people.score >= threshold):.3f} of the people, "
        f"with {np.count_nonzero(false.of('Person').score >= threshold) / tally.frames:.2f} false people a frame. "
        "Recall against a person's side in pixels, which is the root of the box's area:",
        table(["", *size_names()[:6]], sizes),
    ]


def peak_megabytes(source):
    return cost("-m", "faintsight", "run", SHIPPED, source, "--threads", 1).megabytes


def speed(test, folder):
    pipeline, frames = load(SHIPPED), list(test.frames.values())

    def report(pixels):
        return pipeline.report(Frame(pixels)).to_dict()

    raw = [test.as_raw_counts(pixels, n) for n, pixels in list(test.frames.items())[::3]]
    yolo = "YOLO26n, inference alone"
    times = in_turns(
        {
            "Mean of the test frames": lambda: cpu_ms(report, frames, rounds=1),
            "The same through `faintsight run`": lambda: command_ms(SHIPPED, frames),
            "As 16-bit counts with dead pixels and a fire": lambda: cpu_ms(report, raw, rounds=1),
            yolo: yardstick_ms,
        }
    )
    each = np.array([cpu_ms(report, [pixels], rounds=1) for pixels in frames])
    quietest, busiest = np.quantile(each / each.mean(), [0.05, 0.95])
    growth, rng = [], np.random.default_rng(0)
    for width, height in SIZES:
        rows, columns = range(-(-height // 512)), range(-(-width // 640))
        count = int(np.clip(30e6 // (width * height), 3, 100))
        mosaics = [np.block([[frames[rng.integers(len(frames))] for _ in columns] for _ in rows]) for _ in range(count)]
        mosaics = [np.ascontiguousarray(mosaic[:height, :width]) for mosaic in mosaics]
        (pictures := folder / f"{width}").mkdir()
        for number, mosaic in enumerate(mosaics):
            cv2.imwrite(str(pictures / f"{number}.png"), mosaic)
        ms = cpu_ms(report, mosaics, rounds=3)
        growth.append(
            [f"{width}x{height}", f"{ms:.1f}", f"{ms / (width * height / 1e6):.0f}", f"{peak_megabytes(pictures):.0f}"]
        )
    return [
        "## Speed and memory",
        "CPU time for a 640x512 frame on one thread, from pixels in memory to the report. `run` reads the frames as "
        "stills from a .npy file and writes JSON lines, and its start is left out. All are timed in turns, and a "
        "figure is the median of seven. The time grows with the objects: the quietest twentieth of the frames takes "
        f"under {quietest:.1f} of the mean, and the busiest over {busiest:.1f} times it.",
        table(
            ["", "ms", "Times YOLO26n's speed"],
            [[name, f"{ms:.1f}", f"{times[yolo] / ms:.1f}"] for name, ms in times.items()],
        ),
        table(["Mosaic of test frames", "ms", "ms a megapixel", "Peak MB of `run --threads 1`"], growth),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        hit_uav = Test()
        blocks = other_cameras() + accuracy(hit_uav) + speed(hit_uav, Path(scratch))
        publish("region", blocks)
