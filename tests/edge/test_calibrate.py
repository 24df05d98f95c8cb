import cv2
import numpy as np
import pytest

import faintsight
from faintsight import InputError
from faintsight.app.check import verify
from faintsight.models.bundle import open_bundle
from faintsight.models.curve import Curve
from faintsight.preprocess.pattern import FixedPattern
from faintsight.sim.scene import Scene, Truth, render
from faintsight.sim.spots import add_spot
from footage import encode, spots
from helpers import errors, scene

HOT = [(20, 30), (21, 30), (100, 70), (0, 5), (140, 119)]


def footage(frames, seed=0, **changes):
    settings = Scene(width=160, height=120, frames=frames, objects=0, clutter=60.0, bits=16, seed=seed, **changes)
    return np.stack([pixels for pixels, _ in render(settings)])


def blemished(stack):
    stack = stack.copy()
    stack[:, :, 50] += 25
    stack[:, 90] -= 12
    for x, y in HOT:
        stack[:, y, x] += 90
    stack[:, 60, 120] = 0
    stack[::3, 40, 80] += 90
    for index, frame in enumerate(stack):
        text = cv2.putText(
            np.zeros(frame.shape, np.uint8), f"12:{index % 60:02d}.5", (85, 16), cv2.FONT_HERSHEY_PLAIN, 0.9, 255
        )
        frame[text > 100] = 7200
    return stack


@pytest.mark.parametrize("rate", [0.15, 0.5])
def test_the_rate_holds_on_the_other_half(cli, rate):
    stack = footage(600, ground=0.4)
    np.save("first.npy", stack[:300])
    result = cli("calibrate", "point", "first.npy", "--false-alarms", rate, "--fps", 10, "-o", "site").ok()
    assert f"{rate * 36000:,.0f} an hour" in result.out
    assert "Sensitivity" in result.out
    pipeline = faintsight.load("site")
    assert rate / 2 < np.mean([len(pipeline.process(frame)) for frame in stack[300:]]) < rate * 2
    assert faintsight.load("site", false_alarms=rate).min_score == pipeline.min_score
    verify(open_bundle("site"))


@pytest.mark.parametrize("camera", [{}, {"fps": 30.0}], ids=["moving", "still"])
def test_the_fixed_pattern_is_learned_and_objects_still_show(cli, tmp_path, camera):
    stack = blemished(footage(160, **camera))
    np.save("empty.npy", stack[:100])
    assert sum(len(faintsight.load("point", point={"specks": True}).process(frame)) for frame in stack[:5]) >= 10
    cli("calibrate", "point", "empty.npy", "--false-alarms", 0.05, "-o", "site").ok()
    pattern = FixedPattern.of(open_bundle("site"))
    assert {(y, x) for x, y in [*HOT, (120, 60)]} <= set(map(tuple, pattern.defects.tolist()))
    assert len(pattern.defects) < 15
    assert (pattern.columns[50], pattern.rows[90]) == pytest.approx((25, -12), abs=2)
    assert pattern.ignore[40, 80]
    assert pattern.ignore[12, 88:130].all()
    assert pattern.ignore.mean() < 0.12
    assert cv2.imread(str(tmp_path / "site/site-ignored.png")).shape == (120, 160, 3)

    pipeline = faintsight.load("site")
    assert sum(len(pipeline.process(frame)) for frame in stack[100:]) <= 10
    image = stack[-1].astype(float)
    truth = Truth(np.array([100.0, 50.0]), np.array([70.0, 60.0]), 0)
    for x, y in zip(truth.x, truth.y, strict=True):
        add_spot(image, x, y, 1.1, 500)
    assert errors(pipeline.process(image.astype(np.uint16)), truth).max() < 1


def test_a_calibrated_bundle_refuses_another_camera_and_can_be_calibrated_again(cli):
    np.save("empty.npy", footage(20))
    cli("calibrate", "point", "empty.npy", "--false-alarms", 0.5, "--set", "polarity=dark", "-o", "site").ok()
    assert faintsight.load("site").settings.polarity == "dark"
    with pytest.raises(InputError, match=r"uint8.*uint16"):
        faintsight.load("site").process(scene()[0])
    cli("run", "site", "sim:spots,bits=16", "--jsonl", "log").refused("640x512", "160x120")
    cli(
        "calibrate",
        "site",
        "sim:clutter,frames=15,width=96,height=64",
        "--false-alarms",
        0.5,
        "-o",
        "site",
        "--overwrite",
    ).ok()
    assert open_bundle("site").manifest.site.width == 96


def test_short_footage(cli, tmp_path):
    np.save("empty.npy", footage(40, ground=0.4))
    cli("calibrate", "point", "empty.npy", "--false-alarms", 0.001, "-o", "site").refused("too short", "3000 frames")
    assert not (tmp_path / "site").exists()
    assert (
        "too short for a firm rate"
        in cli("calibrate", "point", "empty.npy", "--false-alarms", 0.1, "-o", "site").ok().err
    )


def test_blind_frames_are_no_evidence(cli):
    np.save("capped.npy", np.zeros((100, 40, 40), np.uint8))
    result = cli("calibrate", "point", "capped.npy", "--false-alarms", 0.1, "-o", "site")
    assert result.status == 2
    assert "could not see" in result.err


def test_frames_of_mixed_sizes_set_the_threshold_alone(cli, tmp_path):
    for seed in range(8):
        cv2.imwrite(f"{seed}.png", scene(seed=seed, objects=0, width=160 + seed, ground=0.4)[0])
    assert "only the threshold" in cli("calibrate", "point", ".", "--false-alarms", 0.5, "-o", "site").ok().out
    assert len(faintsight.load("site").process(scene()[0])) >= 3


@pytest.mark.parametrize("rate", [0.003, 0.05, 1.0, 4.0])
def test_the_curve_turns_rates_into_thresholds_and_back(rate):
    scores = np.random.default_rng(0).random(5000) ** 4
    curve = Curve.measured("test", 1000, scores, np.linspace(0, 1, 1000))
    threshold = curve.threshold(rate)
    assert np.count_nonzero(scores >= threshold) / 1000 == pytest.approx(rate, rel=0.05)
    assert curve.rate(threshold) == pytest.approx(rate, rel=0.01)
    assert curve.found(threshold) == pytest.approx(1 - threshold, abs=0.01)


def test_each_video_of_a_folder_is_a_sequence_as_it_is_in_a_run(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    for number in range(2):
        encode(tmp_path / f"empty/{number}.mp4", [spots([], 64, 48, seed) for seed in range(60)])
    cli("calibrate", "transient", "empty", "--false-alarms", 0.5, "-o", "site").ok()
    assert 30 < open_bundle("site").manifest.curve.frames < 120
