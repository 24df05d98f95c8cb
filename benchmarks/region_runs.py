"""The two training runs of the region benchmark: whole days held out, then 300 frames of those days.

They take about an hour, so their results are kept in build/region. Delete that folder to train again.
"""

import harness  # isort: skip

import json
import subprocess
import sys

import numpy as np

UNSEEN_DAYS = ("20210115", "20210120")
"""One day of people and one of cars and bicycles: a quarter of the frames."""
STEPS = 10_000
FEW_FRAMES, MINUTES = 300, 20
WORK = harness.HERE.parent / "build" / "region"


def subset(name, choose):
    """A COCO folder of the training frames that `choose` picks from their list."""
    source, folder = harness.data("hit-uav/train"), WORK / name
    coco = json.loads((source / "annotations.json").read_text())
    images = choose(coco["images"])
    ids = {image["id"] for image in images}
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for image in images:
        (folder / "images" / image["file_name"]).write_bytes((source / "images" / image["file_name"]).read_bytes())
    kept = [entry for entry in coco["annotations"] if entry["image_id"] in ids]
    (folder / "annotations.json").write_text(json.dumps({**coco, "images": images, "annotations": kept}))
    return folder


def trained(name, choose, *options):
    """The model's folder and its bundle's. Training has one thread, as everything here."""
    model, bundle = WORK / f"{name}.model", WORK / f"{name}.bundle"
    if not model.exists():
        command = [sys.executable, "-m", "faintsight", "train", "region", subset(name, choose), "-o", model, *options]
        subprocess.run(list(map(str, command)), check=True)
    harness.faintsight("export", model, "-o", bundle, "--overwrite")
    return model, bundle


def other_days():
    def choose(images):
        return [image for image in images if image["date_captured"] not in UNSEEN_DAYS]

    return trained("other-days", choose, "--fresh", "--steps", STEPS)


def few_frames(start):
    def choose(images):
        unseen = [image for image in images if image["date_captured"] in UNSEEN_DAYS]
        return [unseen[index] for index in np.random.default_rng(0).permutation(len(unseen))[:FEW_FRAMES]]

    return trained("few-frames", choose, "--from", start, "--minutes", MINUTES)
