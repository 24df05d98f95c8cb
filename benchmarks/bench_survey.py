"""The survey's study on HIT-UAV, our proposals beside OpenCV contrib's, and DPM beside its root filters.

Results are kept in build/survey, by the study's source and the frames. The rows that depend on `aerial-thermal` are
measured every time.
"""

from harness import HERE, PEERS, data, publish, table  # isort: skip

import hashlib
import json
import logging
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import faintsight_train
from faintsight.files.output import write_file
from faintsight.models.bundle import open_bundle, settings_for
from faintsight_train.data.dataset import LabelOptions
from faintsight_train.data.naming import short_name
from faintsight_train.reports.page import Page
from faintsight_train.studies.survey import plan
from faintsight_train.studies.survey.dpm import detector, training
from faintsight_train.studies.survey.frames import read_frames
from faintsight_train.studies.survey.grey_image import GreyImage, from_pixel_range
from faintsight_train.studies.survey.jointed import jointed_frames
from faintsight_train.studies.survey.measures import needed, scored, timed
from faintsight_train.studies.survey.proposals.edge_boxes import edge_boxes
from faintsight_train.studies.survey.proposals.edges import thin_edges
from faintsight_train.studies.survey.proposals.selective_search import SIGMA, least_segment, selective_search
from faintsight_train.studies.survey.proposals.sums import OUTWARDS
from faintsight_train.studies.survey.report import report
from faintsight_train.studies.survey.sizes import Sizes
from faintsight_train.studies.survey.study import Learned, Study, choose_pipelines

KEPT = HERE.parent / "build" / "survey"
CONTRIB = PEERS.with_name(f"{PEERS.name}-contrib")
CONTRIB_WHEEL = "opencv-contrib-python-headless==5.1.0.95"
MOST = plan.COUNTS[-1]
MOVEMENTS, SEEDS = (0, 2, 4), 3


def digest(parts):
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:12]


class KeptStudy(Study):
    def __init__(self, frames, learned):
        super().__init__(frames, plan.FULL, learned)
        package = Path(faintsight_train.__file__).parent
        sources = [path for path in sorted(Path(plan.__file__).parent.rglob("*.py")) if path.name != "report.py"]
        sources += [package / "chips" / "methods.py", package / "chips" / "estimators.py", HERE / "survey_contrib.py"]
        arrays = [array for each in frames.training + frames.test for array in (each.pixels, each.objects)]
        self.folder = KEPT / digest([*map(Path.read_bytes, sources), *(array.tobytes() for array in arrays)])
        self.folder.mkdir(parents=True, exist_ok=True)

    def keep(self, key, compute):
        name = "_".join(map(str, key))
        if "learned" in name:
            return super().keep(key, compute)
        path = self.folder / f"{name}.pickle"
        if not path.exists():
            write_file(path, pickle.dumps(compute()))
        return super().keep(key, lambda: pickle.loads(path.read_bytes()))


class MarkdownPage(Page):
    def __init__(self, title):
        super().__init__(title)
        self.markdown = []

    def heading(self, text):
        super().heading(text)
        self.markdown.append(f"## {text}")

    def text(self, text):
        super().text(text)
        self.markdown.append(text.replace(short_name(data("hit-uav")), "hit-uav"))

    def table(self, header, rows):
        super().table(header, rows)
        self.markdown.append(table(header, rows))


def contrib(function, inputs, settings):
    python = CONTRIB / "bin" / "python"
    if not (CONTRIB / ".ready").exists():
        subprocess.run([sys.executable, "-m", "venv", CONTRIB], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", CONTRIB_WHEEL], check=True)
        (CONTRIB / ".ready").touch()
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "inputs.npy", inputs)
        subprocess.run([python, HERE / "survey_contrib.py", function, json.dumps(settings)], check=True, cwd=folder)
        return json.loads((Path(folder) / "result.json").read_text())


def beside_contrib(study):
    frames, sizes = study.frames.test[::3], Sizes.of(study.frames.training)

    def ours(propose, **options):
        found = timed(lambda each: propose(sizes, each.pixels, MOST, **options), frames, "ours")
        return needed(frames, found.results), found.ms

    def theirs(function, prepare, margin, **settings):
        inputs = timed(lambda each: prepare(GreyImage(each.pixels)), frames, "inputs")
        result, found = contrib(function, inputs.results, settings), []
        for listed in result["boxes"]:
            ranges = np.reshape(listed, (-1, 4)).astype(float)
            ranges[:, 2:] += ranges[:, :2]
            found.append(sizes.best(from_pixel_range(ranges + margin * OUTWARDS), -np.arange(len(ranges)), MOST))
        return needed(frames, found), inputs.ms + result["ms"]

    search = partial(theirs, "selective_search", lambda p: p.grey8, 1, sigma=SIGMA, least=least_segment(sizes))
    limits = {"minBoxArea": round(0.75 * sizes.smallest**2), "maxAspectRatio": sizes.aspect, "maxBoxes": 6 * MOST}
    boxes = partial(theirs, "edge_boxes", lambda p: thin_edges(p.grey), 0, edgeMinMag=0.05, **limits)
    runs = {
        "Selective Search, ours": partial(ours, selective_search),
        "Selective Search, ours in the paper's order": partial(ours, selective_search, paper_order=True),
        "Selective Search, contrib with k = 100": partial(search, scales=[100]),
        "Selective Search, contrib with k = 200": partial(search, scales=[200]),
        "Selective Search, contrib with k = 50, 150 and 300": partial(search, scales=[50, 150, 300]),
        "Edge Boxes, ours": partial(ours, edge_boxes),
        "Edge Boxes, contrib with kappa = 1.75": partial(boxes, kappa=1.75),
    }
    rows = []
    for name, run in runs.items():
        ranks, ms = study.keep(("peers", name), run)
        rows.append([name, *(f"{np.mean(ranks <= count):.3f}" for count in plan.COUNTS), f"{ms:.0f}"])
    return [
        "## Beside OpenCV contrib",
        f"Recall by the number of proposals, on every third test frame: {len(frames)} frames with {len(ranks)} "
        f"objects. `{CONTRIB_WHEEL}` runs in an environment of its own, with settings chosen for small objects on "
        f"training frames: segments from {least_segment(sizes)} pixels instead of 100, and boxes from "
        f"{limits['minBoxArea']} pixels instead of 1000. It gets our edges. Its boxes go through our last step, which "
        "drops unlikely sizes and near repeats, and its segments get our margin of a pixel.",
        table(["Proposals", *plan.COUNTS, "ms"], rows),
    ]


def moving_parts(study):
    def run(movement, seed):
        components = training.train(jointed_frames(40, movement, seed), seed)
        test = jointed_frames(40, movement, 100 + seed)
        return [
            scored(
                test, timed(lambda e, parts=parts: detector.detect(components, e.pixels, parts=parts), test, "")
            ).mean
            for parts in (False, True)
        ]

    rows = []
    for movement in MOVEMENTS:
        scores = np.array([study.keep(("jointed", movement, s), partial(run, movement, s)) for s in range(SEEDS)])
        rows.append([movement, *(f"{some.mean():.3f} ({some.min():.2f} to {some.max():.2f})" for some in scores.T)])
    return [
        "## DPM beside its root filter",
        "Simulated objects of 36 pixels have five parts. Among them are loose parts, and as many decoys with the same "
        f"parts in another order. AP50 is the mean and range of {SEEDS} runs, each with 120 objects to train on and "
        "120 to score on. The root filter is trained alone, on its own hard negatives.",
        table(["Parts move by up to, pixels", "Root filter alone", "DPM"], rows),
    ]


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    cv2.setNumThreads(1)
    bundle = open_bundle("aerial-thermal")
    frames = read_frames(data("hit-uav"), LabelOptions(), plan.FULL)
    study = KeptStudy(frames, Learned(bundle, settings_for(bundle)))
    page = MarkdownPage("Proposals, features and classifiers on HIT-UAV")
    report(study, choose_pipelines(None, True), page=page).save(KEPT / "report.html")
    source = (
        "The first four sections are what `faintsight reproduce proposals hit-uav` prints. HIT-UAV is by Suo et al. "
        "(2023), CC BY 4.0. They use a subset of its frames, on which `aerial-thermal` is scored too; that bundle was "
        "trained on the whole training split. Some test frames of the official split nearly repeat a training frame."
    )
    publish("survey", [source, *page.markdown, *beside_contrib(study), *moving_parts(study)])


if __name__ == "__main__":
    main()
