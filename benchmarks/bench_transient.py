"""The `transient` detector: the standard crossing, real clips, troubles, the kernel method, time and memory."""

import harness  # isort: skip

import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

import faintsight
from faintsight.detectors.transient.kernel import response
from faintsight.detectors.transient.peaks import PeakFinder
from faintsight.detectors.transient.plan import DEPTH
from faintsight.detectors.transient.weights import Weights
from faintsight.models.bundle import open_bundle
from faintsight.settings import resolve
from faintsight.sim.movers import CROSSING_FPS, CROSSING_FRAMES, Mover, standard_crossing, with_movers
from faintsight_train.data.dataset import LabelOptions
from faintsight_train.studies.papers import transient as paper
from faintsight_train.studies.papers import transient_rivals as rivals
from faintsight_train.transient import trials
from faintsight_train.transient.clips import clips_of
from faintsight_train.transient.pulses import detection_rate, pulses
from faintsight_train.transient.scoring import LOOSE_RADIUS, run, score

SEED = 84_200
"""No seed from here on, and no background from a test folder, was used in development."""
SCENES, MORE_SCENES = 8, 24
NARROW = {"speed": "170:340"}
DEVELOPED_ON = {
    "IR_BIRD_003",
    "IR_BIRD_006",
    "IR_BIRD_014",
    "IR_BIRD_026",
    "IR_DRONE_151",
    "noise_01",
    "skyline",
    "lighting",
}
MOVING_CAMERA = {"IR_BIRD_006", "IR_BIRD_011"}
EMPTY_CLIPS = {
    "lepton/noise_01.tif": 9,
    "lepton/noise_03.tif": 9,
    "lepton/skyline.tif": 9,
    "pi-camera/lighting.h264": 30,
}
TOWN_FRAMES, TOWN_NOISE, SHAKE_PIXELS = 600, 3.0, 1.5
LARGE_FRAMES = 240
"""Enough to fill the slowest tier at 30 fps."""
LONG_RUN = """
import sys, numpy as np, cv2, faintsight
cv2.setNumThreads(1)
frames, pipeline = np.load(sys.argv[1], mmap_mode="r")[:37].copy(), faintsight.load("transient", fps=2000)
order = np.random.default_rng(0).integers(1, len(frames), 40_000).cumsum() % len(frames)
for count, index in enumerate(order, 1):
    pipeline.process(frames[index])
    if count % 20_000 == 0:
        print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def crossing(number, decibels, side=128):
    rng = np.random.default_rng([SEED, number])
    pictures = sorted(harness.data("irstd-1k/test/images").iterdir())
    picture = cv2.imread(str(pictures[rng.integers(len(pictures))]), cv2.IMREAD_GRAYSCALE)
    top, left = rng.integers(len(picture) - 128, size=2)
    scenery = picture[top : top + side, left : left + side] if side else cv2.resize(picture, (640, 512))
    frames, movers = standard_crossing(scenery, decibels, np.random.default_rng([SEED, number, 99 + (decibels or 50)]))
    return list(frames), [mover.path(CROSSING_FRAMES, scenery.shape) for mover in movers]


def mog2(frames):
    """OpenCV's defaults without shadows. A detection is a blob of two pixels or more, after 100 frames of learning."""
    model, rows = cv2.createBackgroundSubtractorMOG2(detectShadows=False), [np.empty((0, 3))]
    for index, frame in enumerate(frames):
        mask = model.apply(frame)
        if index >= 100 and cv2.countNonZero(mask) > 1:
            _, _, stats, centres = cv2.connectedComponentsWithStats(mask)
            centres = centres[1:][stats[1:, cv2.CC_STAT_AREA] >= 2]
            rows.append(np.c_[centres, np.full(len(centres), index)])
    x, y, frame = np.concatenate(rows).T
    return faintsight.Detections(x, y, *np.ones((3, len(x))), frame=frame.astype(int))


def ours(bundle="transient", **transient):
    return lambda frames: run(faintsight.load(bundle, fps=CROSSING_FPS, transient=transient), frames).found


def crossings(kernel):
    methods = {
        "Default": (ours(), (12, 6, 0, -3, -6, -9, -12, None)),
        "`--speed 170:340`": (ours(**NARROW), (-6, -9, -12, None)),
        "Kernel method": (ours(kernel), (6, 0, -3, -6, None)),
        "MOG2": (mog2, (12, 6, 0, -6, None)),
    }
    rows, delays = [], []
    for decibels in methods["Default"][1]:
        outcomes, scenes = {name: [] for name in methods}, MORE_SCENES if decibels in (-6, -9, None) else SCENES
        for number in range(scenes):
            frames, paths = crossing(number, decibels)
            for name, (search, levels) in list(methods.items())[: 4 if number < SCENES else 2]:
                if decibels in levels:
                    outcomes[name].append(score(found := search(frames), paths))
                    delays += found.extra["delay"].tolist() if (name, decibels) == ("Default", -6) else []
        rows.append(["empty" if decibels is None else f"{decibels:+d} dB", *map(summary, outcomes.values())])
    return [
        "## The standard crossing",
        "1200 frames of 128x128 at 2000 fps: a real infrared background (IRSTD-1k's test "
        "frames) that brightens by 20%, "
        "noise of 4 counts, and from frame 400 a spot that moves 0.12 px a frame. Each cell "
        "gives coverage, then strays "
        f"a scene as the mean and the most. There are {SCENES} scenes a cell, and {MORE_SCENES} for the first two "
        "columns at -6 dB, -9 dB and empty. MOG2 reports blobs of two pixels or more.",
        harness.table(["Peak over noise", *methods], rows),
        f"At -6 dB the median delay is {np.median(delays):.0f} frames, and the longest {max(delays)}.",
    ]


def summary(outcomes):
    if not outcomes:
        return ""
    strays, coverage = [len(outcome.strays) for outcome in outcomes], np.mean([o.coverage() for o in outcomes])
    return f"{'-' if np.isnan(coverage) else f'{coverage:.2f}'}; {np.mean(strays):.1f}, {max(strays)}"


def readable(clip):
    """The Pi clip ends in the middle of its last frame, which its reader reports once all the others are read."""
    try:
        yield from clip.frames()
    except faintsight.InputError as error:
        if "1 frame is spoiled" not in str(error):
            raise


def searched(path, **settings):
    for clip in clips_of(path, resolve([("the benchmark", settings)]), LabelOptions(xy="corner")):
        result = run(faintsight.load("transient", fps=clip.fps), readable(clip))
        name = Path(clip.name).stem
        yield name, "yes" if name in DEVELOPED_ON else "no", result, score(result.found, clip.paths(), LOOSE_RADIUS)


def real_clips():
    clips = list(searched(harness.data("clips/halmstad")))
    groups = {name: [clip] for name, *_ in clips for clip in clips if clip[0] == name}
    still = [clip for clip in clips if clip[0] not in MOVING_CAMERA]
    groups |= {"**Still camera, all**": still, "**Still camera, not developed on**": [c for c in still if c[1] == "no"]}
    rows = []
    for name, some in groups.items():
        frames = sum(len(result.statuses) for _, _, result, _ in some)
        rows.append(
            [
                name + " (the camera moves)" * (name in MOVING_CAMERA),
                some[0][1] if len(some) == 1 else "",
                f"{np.mean(np.concatenate([outcome.stretches for *_, outcome in some]) >= 0):.2f}",
                f"{sum(len(outcome.strays) for *_, outcome in some) / frames:.2f}",
                frames - sum(result.seeing for _, _, result, _ in some),
            ]
        )
    empty = []
    for path, fps in EMPTY_CLIPS.items():
        ((_, developed, result, _),) = searched(harness.data(f"clips/{path}"), fps=fps)
        seconds, count = len(result.statuses) / fps, len(result.found)
        empty.append([path, developed, f"{seconds:.0f} s at {fps} fps", count, f"{60 * count / seconds:.0f}"])
    return [
        "## Real clips",
        "Halmstad's thermal videos (Svanström et al. 2021, CC0), 320x256 at 30 fps. A hit is "
        "within 8 px of the label, and "
        "a stray 16 px or more from it. Other birds are not labelled, and count as strays.",
        harness.table(["Clip", "Developed on", "Coverage", "Strays a frame", "Blind frames"], rows),
        "Clips without a labelled object. Every detection counts, so one false path gives 10 to 30.",
        harness.table(["Clip", "Developed on", "Length", "False alarms", "A minute"], empty),
    ]


def simulated_trials():
    rows = []
    for name, trial in {**trials.MOVERS, **trials.TROUBLES}.items():
        frames, paths = trial.film(SEED)
        result = run(faintsight.load("transient", fps=trial.fps), frames)
        outcome, blind = score(result.found, paths), len(result.statuses) - result.seeing
        rows.append([name, f"{trial.fps:g}", f"{trial.snr:g}", f"{outcome.coverage():.2f}", len(outcome.strays), blind])
    return [
        "## Kinds of movers, and troubles",
        "One simulated sequence of 192x160 each, from `faintsight_train.transient.trials`. "
        "Blind frames include the warm-up.",
        harness.table(["Trial", "fps", "Peak over noise", "Coverage", "Strays", "Blind frames"], rows),
    ]


def kernel_method(bundle):
    weights = paper.fitted_kernel(paper.Series(10_000, np.random.default_rng(SEED)))
    testing = paper.Series(40_000, np.random.default_rng(SEED + 1))
    rates = [float(testing.rate(lambda series: rivals.kernel(series, weights), paper.Case(power=n))) for n in range(5)]
    shipped, rng, rows = open_bundle(bundle).weights(Weights).kernel, np.random.default_rng(SEED), []
    noise, middle = rng.standard_normal((DEPTH, 100_000), np.float32), DEPTH // 2
    for stride in 2.0, 1.3, 0.7:
        pulsed = noise[:, :20_000] + 2 * pulses(DEPTH, np.array([middle]), 6 * 1.3 / stride)
        both = [(abs(noise), abs(pulsed)), (response(noise, shipped), response(pulsed, shipped))]
        rows.append([f"{stride:g}", *(f"{detection_rate(a[middle], b[middle], 0.005):.2f}" for a, b in both)])
    return [
        "## The kernel method",
        "One pixel, 400 samples, a pulse of 40 samples at 0 dB, 0.2% false alarms; 40,000 series without a pulse and "
        "10,000 with one. The background rises by 10 deviations as t^n. One set of parameters serves all.",
        harness.table(
            ["", "Steady", "n = 1", "n = 2", "n = 3", "n = 4", "Spread over n"],
            [["Pd", *(f"{rate:.3f}" for rate in rates), f"{np.ptp(rates[1:]):.3f}"]],
        ),
        "As the default's first stage: the share of a mover's steps that are proposed, when "
        "its peak is 2 deviations and "
        "0.5% of noise passes.",
        harness.table(["Pixels a step", "The step's own value", "Kernel"], rows),
        f"What a better first stage could bring: a mover of 0.7 px a step at the limit of detection has a coverage of "
        f"{slow_and_faint():.2f}, and of {with_every_peak():.2f} when every peak above 1.5 deviations is proposed.",
    ]


def slow_and_faint():
    films = (trials.Trial(snr=1.0, speed=0.7, frames=120).film(SEED + number) for number in range(20))
    runs = (
        (run(faintsight.load("transient", fps=30, transient={"speed": "20:60"}), frames), paths)
        for frames, paths in films
    )
    return np.mean([score(result.found, paths).coverage() for result, paths in runs])


def with_every_peak():
    def generous(lattice, least, most, signs):
        return PeakFinder(lattice, 1.5, 5000, signs)

    with mock.patch("faintsight.detectors.transient.paths.PeakFinder", generous):
        return slow_and_faint()


def cpu(call):
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def against_mog2(bundle, frames, fps, **transient):
    """Milliseconds a frame for both, in turns of 100 frames so that they share the machine's state, and the finds."""
    pipeline, model = (
        faintsight.load(bundle, fps=fps, transient=transient, track={"enabled": False}),
        cv2.createBackgroundSubtractorMOG2(),
    )
    for frame in frames[:20]:
        model.apply(frame)
    mine, theirs, found = 0.0, [], []
    for start in range(0, len(frames), 100):
        some = frames[start : start + 100]
        seconds, finds = cpu(lambda some=some: [pipeline.process(frame) for frame in some])
        mine, found = mine + seconds, found + finds
        theirs.append(cpu(lambda some=some: [model.apply(frame) for frame in some[::4]])[0] / len(some[::4]))
    found = faintsight.Detections.concatenate([*found, pipeline.finish()])
    return 1000 * mine / len(frames), 1000 * np.mean(theirs), found


def town_pictures(rng, count):
    files = sorted(harness.data("hit-uav/test").rglob("*.jpg"))
    return [cv2.imread(str(files[index]), cv2.IMREAD_GRAYSCALE) for index in rng.choice(len(files), count)]


def shaken_town(number, size=(640, 512), roll=0.0, movers=0, frames=TOWN_FRAMES):
    """A real town from a camera that shakes, as floats, and the paths of its movers. `roll` is in degrees."""
    rng, middle = np.random.default_rng([SEED, number]), np.divide(size, 2)
    scenery = cv2.resize(town_pictures(rng, 1)[0].astype(np.float32), size, interpolation=cv2.INTER_AREA)
    poses = np.array([cv2.getRotationMatrix2D(middle, angle, 1) for angle in rng.normal(0, roll, frames)])
    poses[..., 2] += rng.normal(0, SHAKE_PIXELS, (frames, 2))
    speeds, peak = np.geomspace(0.1, 1.5, movers), 1.5 * TOWN_NOISE
    flock = [Mover(*middle * rng.uniform(0.6, 1.4, 2), frames / 2, each, rng.uniform(0, 7), peak) for each in speeds]
    paths = [np.array([pose @ (*mover.place(n), 1) for n, pose in enumerate(poses)]) for mover in flock]
    for path in paths:
        path[((path < 0) | (path > 2 * middle - 1)).any(1)] = np.nan
    film = [
        cv2.warpAffine(picture, pose, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
        + TOWN_NOISE * rng.standard_normal(scenery.shape, np.float32)
        for picture, pose in zip(with_movers([scenery] * frames, flock), poses, strict=True)
    ]
    return np.array(film), paths


def in_8_bits(film):
    return np.rint(film).clip(0, 255).astype(np.uint8)


def in_16_bits(film):
    return np.rint(20 * film + 4000).astype(np.uint16)


def mog2_ms(frames):
    model = cv2.createBackgroundSubtractorMOG2()
    for frame in frames[:50]:
        model.apply(frame)
    return harness.cpu_ms(model.apply, frames[50:200], rounds=1)


def town_row(name, quantised, movers=12, **scene):
    frames = quantised(shaken_town(0, **scene)[0])
    measures = {"ours": lambda: harness.command_ms("transient", frames, "--fps", 30), "theirs": lambda: mog2_ms(frames)}
    mine, theirs = harness.in_turns(measures, rounds=5).values()
    films = (shaken_town(number, **scene, movers=movers, frames=200) for number in (1, 2))
    outcomes = [score(run(faintsight.load("transient", fps=30), quantised(film)).found, paths) for film, paths in films]
    return name, f"{mine:.2f}", f"{theirs:.2f}", f"{theirs / mine:.2f}", summary(outcomes)


def large_town(stack):
    """4000x3000, tiled from real towns, and shaken by whole pixels."""
    rng = np.random.default_rng(SEED)
    scenery = np.vstack([np.hstack(town_pictures(rng, 7)) for _ in range(6)])
    noise = in_8_bits(TOWN_NOISE * (3 + rng.standard_normal((3100, 4100), np.float32)))
    frames = np.lib.format.open_memmap(stack, "w+", np.uint8, (LARGE_FRAMES, 3000, 4000))
    for frame in frames:
        (y, x), (top, left) = rng.integers(4, size=2), rng.integers(100, size=2)
        cv2.add(scenery[y : y + 3000, x : x + 4000], noise[top : top + 3000, left : left + 4000], frame)


def towns(folder):
    rows = [
        town_row("640x512, 8 bits", in_8_bits),
        town_row("640x512, 16 bits", in_16_bits),
        town_row("640x512, 8 bits, with roll", in_8_bits, roll=0.1),
        town_row("160x120, 8 bits", in_8_bits, movers=3, size=(160, 120)),
    ]
    large_town(stack := folder / "large.npy")
    _, seconds, megabytes = harness.cost("-m", "faintsight", "run", "transient", stack, "--threads", 1, "--fps", 30)
    stack.unlink()
    return [
        "## A shaking camera over a town",
        f"A real frame (HIT-UAV's test set) at 30 fps, moved at random by {SHAKE_PIXELS} px a frame and, with roll, "
        f"turned by 0.1 degrees, with noise of {TOWN_NOISE:g} counts. The time is the CPU time of each further frame "
        f"of `faintsight run` on one thread, on a .npy stack of {TOWN_FRAMES} frames without movers, with the warm-up, "
        "tracking and JSON lines. MOG2 is OpenCV's `apply` alone, which does not follow the camera. Both are medians "
        "of five turns. Coverage and strays are for two other towns, with movers of 0.1 to 1.5 px a frame whose peak "
        "is 1.5 times the noise.",
        harness.table(["Frames", "ms a frame", "MOG2, ms", "Times MOG2's speed", "Coverage; strays"], rows),
        f"At 4000x3000 and 8 bits, the whole process peaks at {megabytes:.0f} MB over {LARGE_FRAMES} frames, by which "
        f"time every tier is full, and takes {1000 * seconds / LARGE_FRAMES:.0f} ms a frame.",
    ]


def speed(kernel, folder):
    frames, paths = crossing(0, -6, side=None)
    shaken = [np.roll(frame, (index % 3, index % 5), (0, 1)) for index, frame in enumerate(frames[::8])]
    small, small_paths = crossing(0, -6)
    cases = [
        ("2000 fps", "transient", frames, paths, 2000, {}),
        ("2000 fps, `--speed 170:340`", "transient", frames, paths, 2000, NARROW),
        ("30 fps", "transient", crossing(0, 0, side=None)[0][300:900], None, 30, {}),
        ("30 fps, shaking camera", "transient", shaken, None, 30, {}),
        ("2000 fps, kernel method", kernel, frames, paths, 2000, {}),
        ("2000 fps, 128x128", "transient", small, small_paths, 2000, {}),
    ]
    rows = []
    for name, bundle, some, truth, fps, transient in cases:
        mine, theirs, found = against_mog2(bundle, some, fps, **transient)
        coverage = "" if truth is None else f"{score(found, truth).coverage():.2f}" if len(found) else "0.00"
        rows.append([name, f"{mine:.2f}", f"{theirs:.2f}", f"{theirs / mine:.2f}", coverage])
    np.save(stack := folder / "crossing.npy", frames)
    options = "--fps", 2000, "--speed", "170:340", "--set=track.enabled=false"
    each, start = harness.command_times("transient", frames, *options)
    output = subprocess.run([sys.executable, "-c", LONG_RUN, stack], check=True, capture_output=True, text=True).stdout
    half, whole = (int(kilobytes) / 1000 for kilobytes in output.split())
    return [
        "## Time and memory",
        "CPU time on one thread from pixels in memory to the report, without tracking, warm-up included, for a "
        "standard crossing of 640x512 "
        "at -6 dB (at 30 fps: 0 dB). MOG2 is OpenCV's `apply` alone, timed in turns with it.",
        harness.table(["Case", "ms a frame", "MOG2, ms", "Times MOG2's speed", "Coverage"], rows),
        f"`faintsight run --speed 170:340` on the same frames as a .npy file, also without tracking, takes "
        f"{each:.2f} ms a frame with reading and JSON lines, after {start:.1f} s "
        f"to start. With the default range, a process peaks at {half:.0f} MB after 20,000 "
        f"frames and {whole:.0f} MB after "
        "40,000, when every tier is full.",
    ]


def main():
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        footage = "sim:noise,clutter=100,width=128,height=128,fps=2000,frames=2000,noise=4,seed=104"
        harness.faintsight("train", "transient", footage, "--method", "kernel", "-o", folder / "model")
        harness.faintsight("export", folder / "model", "-o", kernel := folder / "kernel")
        blocks = [
            *crossings(kernel),
            *real_clips(),
            *simulated_trials(),
            *kernel_method(kernel),
            *speed(kernel, folder),
            *towns(folder),
        ]
    terms = (
        "Coverage is the share of a mover's 40-frame stretches that have a detection under 3 px from its true place. A "
        "stray is a detection 6 px or more from any truth. Unless stated, it is the shipped "
        "bundle with default settings."
    )
    harness.publish("transient", [terms, *blocks])


if __name__ == "__main__":
    main()
