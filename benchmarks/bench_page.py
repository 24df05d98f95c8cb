"""The page, in Chromium: how soon the next find is shown, what 20 boxes drawn in it teach, and what Wrong does.

`bench_page.py FOLDER` keeps the taught bundle there, and takes it from there the next time.
"""

import harness  # isort: skip

import contextlib
import itertools
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import expect, sync_playwright

sys.path.append(str(harness.HERE.parent / "tests"))

import faintsight
from faintsight.core.boxes import overlaps
from faintsight.files.pictures import encode_picture
from faintsight.viewer.label_file import Box
from faintsight.viewer.marks import Encoded, Marks, Picture
from faintsight_train.data.dataset import Dataset
from faintsight_train.point import scoring as point_scoring
from faintsight_train.region.centre_ap import CentreTally
from faintsight_train.region.scoring import Tally
from page_helpers import DESKTOP, PHONE, draw_box, show_frame, tab_of
from view_helpers import opened, record_crowd, viewing

BOXES, STEPS, RATE = 20, 2500, 0.5
FINDS, VERDICTS, LOOKING_MS = 5000, 40, 400
WRONG_THINGS, VIEWS = 2, 8
# From the key's own time stamp until the frame with the next close-up has been drawn.
STOPWATCH = """() => {
  let pressed = 0;
  window.waits = [];
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  const canvas = document.getElementById("close-up");
  new MutationObserver(([{ oldValue }]) => {
    if (oldValue !== canvas.dataset.id) setTimeout(() => waits.push(performance.now() - pressed));
  }).observe(canvas, { attributeFilter: ["data-id"], attributeOldValue: true });
}"""


def next_find(browser, folder):
    crowd, rows = record_crowd(folder / "crowd", FINDS, (512, 640), 20), []
    opening = harness.cpu_ms(lambda path: opened(path, folder / "unused"), [crowd], 1)
    with viewing(crowd, cwd=folder) as (url, _):
        for size in DESKTOP, PHONE:
            with tab_of(browser, size) as tab:
                waits, cpu = _give_verdicts(tab, url)
            rows.append(["x".join(map(str, size)), *(f"{ms:.0f}" for ms in (*np.percentile(waits, [50, 95]), cpu))])
    return [
        "## From a verdict to the next find",
        f"A recording of 640x512 frames with {FINDS} finds, which takes {opening / 1000:.1f} s of CPU to open. "
        f"{VERDICTS} verdicts by key, {LOOKING_MS} ms apart, in Chromium without a GPU. The wall time "
        f"runs from the key until the next close-up is drawn; the machine's load was {os.getloadavg()[0]:.1f}. The CPU "
        "time is all that the page's thread does for a verdict, with the list, the frame and the map.",
        harness.table(["Screen", "Median, ms", "95%, ms", "CPU, ms"], rows),
    ]


def _give_verdicts(tab, url):
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable")

    def cpu_ms():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")

    tab.goto(url)
    expect(tab.locator("#count")).to_contain_text(f"of {FINDS}")
    tab.wait_for_timeout(2000)
    tab.evaluate(STOPWATCH)
    before = cpu_ms()
    for key in "rw" * (VERDICTS // 2):
        tab.keyboard.press(key)
        tab.wait_for_timeout(LOOKING_MS)
    return tab.evaluate("waits")[:VERDICTS], (cpu_ms() - before) / VERDICTS


def own_class(browser, folder):
    taught, others = _teach(browser, folder)
    pipeline, boxes, centres = faintsight.load(folder / "bundle", min_score=0), Tally(), CentreTally(["ship"])
    for scene in others:
        scene.labels = ["ship"] * len(scene.objects)
        boxes.add(scene, found := pipeline.process(scene.pixels))
        centres.add(scene, found)
    curve, threshold = boxes.curve(""), faintsight.load(folder / "bundle").min_score
    within = max(share for share, rate in map(centres.at, np.linspace(1, 0, 1001)) if rate <= RATE)
    share, rate = centres.at(threshold)
    rows = [
        ["Its centre lies in the label", f"{within:.2f}", f"{share:.2f} at {rate:.2f}"],
        [
            "It overlaps the label by half",
            f"{curve.found(curve.threshold(RATE)):.2f}",
            f"{curve.found(threshold):.2f} at {curve.rate(threshold):.2f}",
        ],
    ]
    pairs = zip(taught, Dataset(folder / "marks"), strict=True)
    likeness = min(overlaps(scene.objects, drawn.objects).max(1).min() for scene, drawn in pairs)
    return [
        "## A class from 20 boxes",
        f"A script drags SSDD's own boxes in its first {len(taught)} radar scenes that hold {BOXES} ships, "
        f"and says that each is complete. The stored boxes overlap the label file's by {likeness:.3f} or more. Then it "
        f"runs the page's commands, with `--steps {STEPS}` for 5 minutes of one core. The figures are the shares found "
        f"of the {len(boxes.outcome.objects.score)} ships in the other {len(others)} scenes, from one training.",
        harness.table(["A detection hits if", f"At {RATE} false a frame", "At the bundle's own threshold"], rows),
    ]


def _teach(browser, folder):
    """Draws the boxes of the first scenes whose ships make 20, and runs the commands that the page shows."""
    scenes, taken, left = list(Dataset(harness.data("other-cameras/ssdd"))), [], BOXES
    for scene in scenes:
        if 0 < len(scene.objects) <= left:
            taken.append(scene)
            left -= len(scene.objects)
    if not (folder / "bundle").exists():
        for words in _drawn(browser, folder, taken):
            with contextlib.chdir(folder):
                harness.faintsight(*shlex.split(words.replace("--minutes 5", f"--steps {STEPS}"))[1:])
    return taken, [scene for scene in scenes if all(scene is not each for each in taken)]


def _drawn(browser, folder, scenes):
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for scene in scenes:
        shutil.copy(harness.data("other-cameras/ssdd/images") / scene.name, folder / "photos")
    with viewing(Path("photos"), cwd=folder) as (url, _), tab_of(browser, DESKTOP) as tab:
        tab.goto(url)
        tab.locator("#class").fill("ship")
        for position, scene in enumerate(scenes):
            show_frame(tab, position)
            for x, y, w, h in scene.objects:
                draw_box(tab, scene.pixels.shape[1::-1], x + 0.5 - w / 2, y + 0.5 - h / 2, w, h)
            tab.keyboard.press("f")
        expect(tab.locator("#taught")).to_contain_text(f"{BOXES} ship · {len(scenes)} complete")
        return tab.locator("#command").inner_text().splitlines()


def wrong_things(folder):
    rows = [
        _unlearn(folder / "point", "point", "point", "sirst/train", 2),
        _unlearn(folder / "region", "region", "aerial-thermal", "hit-uav/test", 10),
    ]
    return [
        "## Things that are marked wrong",
        f"The hardest case: {WRONG_THINGS} real objects with scores over 0.95 are marked wrong, each in {VIEWS} "
        f"shifted copies of its frame with new noise. Their best scores are those in {2 * VIEWS} further copies. "
        "The last column is the share of the objects in a sample of the data set that pass the threshold.",
        harness.table(["Bundle", "Frames", "Threshold", "Best scores", "Objects found"], rows),
    ]


def _unlearn(folder, kind, start, name, stride):
    examples = list(itertools.islice(Dataset(harness.data(name)), 0, None, stride))
    rng, pipeline, marks = np.random.default_rng(0), faintsight.load(start), Marks(folder / "marks")
    best = ((each.pixels, row) for each in examples[3::9] for row in pipeline.process(each.pixels)[:1])
    things = list(itertools.islice((thing for thing in best if thing[1]["score"] > 0.95), WRONG_THINGS))

    def view(pixels, row):
        x, y = rng.uniform(-9, 9, 2)
        how = {"flags": cv2.INTER_CUBIC, "borderMode": cv2.BORDER_REFLECT}
        moved = cv2.warpAffine(pixels.astype(np.float32), np.array([[1, 0, x], [0, 1, y]]), pixels.shape[1::-1], **how)
        noisy = (moved + rng.normal(0, 1.5, moved.shape)).clip(0, 255).astype(np.uint8)
        return noisy, Box(row["x"] + x, row["y"] + y, row["w"], row["h"], row["label"])

    for number, (pixels, box) in enumerate(view(*thing) for thing in things for _ in range(VIEWS)):
        encoded = Encoded(".png", encode_picture(pixels), *pixels.shape[1::-1])
        marks.set_verdict([f"a-{number}"], "wrong")
        marks.label({f"a-{number}": [(Picture(str(number), "a", lambda encoded=encoded: encoded), box)]})
    harness.faintsight("train", kind, marks.folder, "--from", start, "-o", folder / "model")
    harness.faintsight("export", folder / "model", "-o", folder / "bundle")

    def measure(bundle):
        detect = faintsight.load(bundle, min_score=0).process

        def score(pixels, box):
            found = detect(pixels)
            return found.score[np.hypot(found.x - box.x, found.y - box.y) < 5].max(initial=0)

        tally = point_scoring.Tally() if kind == "point" else Tally()
        for example in examples:
            tally.add(example, detect(example.pixels))
        scores = [max(score(*view(*thing)) for _ in range(2 * VIEWS)) for thing in things]
        return ", ".join(f"{each:.2f}" for each in scores), f"{tally.curve('').found(pipeline.min_score):.2f}"

    changes = (f"{before} to {after}" for before, after in zip(measure(start), measure(folder / "bundle"), strict=True))
    return [f"`{start}`", name, f"{pipeline.min_score:.2f}", *changes]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        scratch = Path(temporary)
        kept = Path(sys.argv[1]).resolve() if sys.argv[1:] else scratch / "taught"
        blocks = [*next_find(chromium, scratch), *own_class(chromium, kept), *wrong_things(scratch)]
    harness.publish("page", blocks)
