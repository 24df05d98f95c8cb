"""The time and the memory of a large card, from photos to finds, coverage and report. It needs 2 GB of disk."""

import harness  # isort: skip

import os
import sys
import tempfile
from pathlib import Path

sys.path.append(str(harness.HERE.parent / "tests"))
import surveys

SURVEY = "other-cameras/sheep-survey"


def card(folder, count):
    """The survey's photos again and again, each time moved on, so that finds and coverage keep growing."""
    photos = [path.read_bytes() for path in sorted((harness.data(SURVEY) / "images").iterdir())]
    (folder := folder / "DCIM").mkdir(parents=True)
    for number in range(count):
        lap, content = number // len(photos), photos[number % len(photos)]
        (folder / f"{number:05}.JPG").write_bytes(surveys.moved_north(content, 0.8 * lap))
    return folder


def measured(*command):
    return harness.cost(*command, environment=harness.with_every_core())


BARE = """
import sys, cv2, faintsight, pathlib
from faintsight.files.pictures import read_picture
from faintsight.files.radiometric import read_counts
from faintsight.geo.photo import read_photo_pose
cv2.setNumThreads(1)
pipeline = faintsight.load("aerial-thermal", threads=1)
pipeline._after = pipeline._after[:1]
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    pixels = read_picture(path)
    pipeline.report(faintsight.Frame(pixels, counts=read_counts(path, pixels), pose=read_photo_pose(path)[0]))
"""


def large(scratch, count):
    rows = []
    for photos in count // 10, count:
        folder = card(scratch / str(photos), photos)
        names = {"--tracks": "finds.kml", "--coverage": "searched.geojson", "--report": "search.html"}
        outputs = [word for option, name in names.items() for word in (option, folder.parent / name)]
        bare, whole = (
            measured("-c", BARE, folder),
            measured("-m", "faintsight", "run", "aerial-thermal", folder, *outputs),
        )
        finds = (folder.parent / "finds.kml").read_text().count("<Placemark>")
        times = f"{bare[1]:.1f}", f"{whole[1]:.1f}", f"{whole[1] / bare[1]:.2f}", f"{whole[0]:.1f}"
        rows.append([photos, finds, *times, f"{whole[2]:.0f}"])
    header = [
        "Photos",
        "Finds",
        "Decoding and detection, CPU s",
        "Whole run, CPU s",
        "Ratio",
        "Whole run, wall s",
        "Peak MB",
    ]
    return [
        "`run aerial-thermal` with `--tracks`, `--coverage` and `--report`, on all cores, beside a plain loop on one "
        f"thread that only reads and searches the same photos. They are those of `{SURVEY}`, "
        "repeated along a strip. "
        f"The machine's load average was {os.getloadavg()[0]:.0f}, which lengthens the wall time."
        " Memory grows with the finds, whose pictures are kept for the report, and not with the photos.",
        harness.table(header, rows),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        harness.publish("card", large(Path(name), 2000))
