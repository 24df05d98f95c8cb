"""Verdicts and drawn boxes, as labels."""

import json
import shutil

import cv2
import numpy as np
import pytest

from faintsight import InputError
from faintsight.app.viewing import Searcher
from faintsight.files.pictures import read_picture
from faintsight.models.bundle import open_bundle, settings_for
from faintsight.recording import read_recording
from faintsight.viewer.carry import carried
from faintsight.viewer.label_file import Box
from faintsight.viewer.lesson import Lesson
from faintsight.viewer.marks import Marks
from fuzzing import altered
from helpers import scene
from view_helpers import coco, give_verdicts, opened, place_of, record


def boxes_by_picture(marks):
    labels = coco(marks)
    names = {category["id"]: category["name"] for category in labels["categories"]}
    return {
        image["file_name"]: [
            (names[row["category_id"]], row["negative"], *row["bbox"])
            for row in labels["annotations"]
            if row["image_id"] == image["id"]
        ]
        for image in labels["images"]
    }


@pytest.mark.parametrize(("dtype", "late"), [(np.uint8, 0), (np.uint16, 4), (np.float32, 0), (np.int32, 0)])
def test_a_mark_labels_that_object_alone_in_the_recorded_pixels(tmp_path, dtype, late):
    recording = read_recording(record(tmp_path / "flight", dtype=dtype, late=late))
    give_verdicts(tmp_path / "flight", tmp_path / "marks", flight_1="right")
    pictures = boxes_by_picture(tmp_path / "marks")
    assert len(pictures) == 8 and all(image["partial"] for image in coco(tmp_path / "marks")["images"])
    for name, [(label, negative, left, top, w, h)] in pictures.items():
        pixels = read_picture(tmp_path / "marks/images" / name)
        assert (label, negative) == ("person", False) and np.array_equal(
            pixels, recording.frame(int(name[7:-4])).pixels
        )
        assert pixels[int(top + h / 2), int(left + w / 2)] == 250 and (left + w / 2) % 1 == 0.5


def test_marks_survive_a_restart_share_frames_and_can_be_changed_and_undone(tmp_path):
    flight, marks = record(tmp_path / "flight"), tmp_path / "marks"
    other = give_verdicts(flight, marks, flight_1="right")
    give_verdicts(flight, marks, flight_2="right")
    other.refresh()
    assert [row["verdict"] for row in other.state(0)["finds"]] == ["right", "right"]
    other.set_verdict(["flight-2"], "wrong")
    assert [row["negative"] for row in coco(marks)["annotations"]] == [False, True] * 8
    give_verdicts(flight, marks, flight_1=None)
    assert len(coco(marks)["annotations"]) == 8 and Marks(marks).verdicts == {"flight-2": "wrong"}
    give_verdicts(flight, marks, flight_2=None)
    assert coco(marks)["images"] == list((marks / "images").iterdir()) == []


def test_a_complete_frame_holds_the_finds_that_are_right_whenever_they_are_marked(tmp_path):
    flight, marks = record(tmp_path / "flight"), tmp_path / "marks"
    give_verdicts(flight, marks, flight_1="right")
    position = next(number for number in range(3, 30) if f"flight-{number}.png" not in boxes_by_picture(marks))
    labeller, boat = opened(flight, marks)[1], Box(99.5, 9.5, 10, 6, "boat")

    def labels():
        return [row[:2] for row in boxes_by_picture(marks)[f"flight-{position}.png"]]

    labeller.draw("flight", position, [boat], complete=True)
    assert boxes_by_picture(marks)[f"flight-{position}.png"][0] == ("boat", False, 95, 7, 10, 6)
    assert labels() == [("boat", False), ("person", False)]
    give_verdicts(flight, marks, flight_2="wrong")
    assert [negative for _, negative in labels()] == [False, False, True]
    # A drawn box corrects the detector's, which comes back when it is deleted.
    labeller.draw("flight", position, [Box(*place_of(1, position), 6, 6, "deer")], complete=True)
    assert [label for label, negative in labels() if not negative] == ["deer"]
    labeller.draw("flight", position, [], complete=True)
    assert [label for label, negative in labels() if not negative] == ["person"]


def test_labels_that_are_not_ours_are_left_alone(tmp_path):
    (tmp_path / "annotations.json").write_text('{"images": []}')
    with pytest.raises(InputError, match="--marks"):
        Marks(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_damaged_marks_are_refused_or_can_be_added_to(tmp_path, version):
    give_verdicts(record(tmp_path / "flight", frames=4), marks := tmp_path / "marks", flight_1="right")
    clean, outcomes = coco(marks), set()
    clean["faintsight"]["v"] = version
    for document in altered(clean, 120):
        (marks / "annotations.json").write_text(json.dumps(document))
        try:
            stored = Marks(marks)
        except InputError:
            outcomes.add("refused")
            continue
        stored.set_verdict(["flight-2"], "wrong")
        Lesson(stored, "point").state()
        outcomes.add(Marks(marks).verdicts["flight-2"])
    assert outcomes == {"refused", "wrong"}


def test_photos_give_finds_whose_verdicts_stay_with_them(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"photos/{number}.png"), scene(seed=number)[0])
    (tmp_path / "photos/3.png").write_bytes(b"damaged")
    bundle = open_bundle("point")

    def search(**settings):
        searcher = Searcher("point", bundle, settings_for(bundle, [("test", settings)]))
        return opened(tmp_path / "photos", tmp_path / "marks", searcher)

    display, labeller = search()
    state = display.state(0)
    assert len(state["finds"]) == 9 and "3.png" in state["trouble"]
    chosen = state["finds"][4]
    display.set_verdict(chosen["tracks"], "wrong")
    labeller.work()
    [name] = boxes_by_picture(tmp_path / "marks")
    assert (tmp_path / "marks/images" / name).read_bytes() == (tmp_path / "photos" / chosen["name"]).read_bytes()
    more = search(min_score=0.001)[0].state(0)["finds"]
    assert len(more) > 9 and [(row["name"], row["x"]) for row in more if row["verdict"]] == [("1.png", chosen["x"])]


def test_namesakes_on_two_cards_keep_their_own_boxes_wherever_they_are_moved(tmp_path):
    for number, card in enumerate("ab"):
        (tmp_path / card).mkdir()
        cv2.imwrite(str(tmp_path / card / "DJI 0001.png"), scene(seed=number)[0])
        opened(tmp_path / card, tmp_path / "marks")[1].draw("photos", 0, [Box(9, 9, 4, 4, card)], complete=False)
    shutil.move(tmp_path / "a", tmp_path / "moved")
    assert opened(tmp_path / "moved", tmp_path / "marks")[1].labels("photos", 0)["boxes"] == [Box(9, 9, 4, 4, "a")]


def test_marks_among_the_photos_of_a_card_are_not_taken_for_photos(tmp_path):
    (card := tmp_path / "DCIM").mkdir()
    cv2.imwrite(str(card / "a.png"), scene()[0])
    opened(card, card / "marks")[1].draw("photos", 0, [], complete=True)
    state = opened(card, card / "marks")[0].state(0)
    assert state["runs"][0]["frames"] == state["lesson"]["complete"] == 1


def ground(seed):
    return cv2.GaussianBlur(np.random.default_rng(seed).normal(100, 40, (400, 500)), (0, 0), 2)


def test_a_box_follows_its_object_and_the_camera_but_enters_no_other_scene():
    def photo(left, seed=0, step=0):
        pixels = ground(seed)
        for x in 250 + step, 290:
            cv2.circle(pixels, (x, 100), 4, 160, -1)
        return pixels[:240, left : left + 320].astype(np.uint8)

    box = Box(250, 100, 10, 10, "sheep")
    assert carried([box], photo(0), photo(0, step=7), stills=False) == [Box(257, 100, 10, 10, "sheep")]
    assert carried([box], photo(0), photo(170), stills=True) == [Box(80, 100, 10, 10, "sheep")]
    assert carried([box], photo(0), photo(0, seed=1), stills=True) == []
    assert carried([Box(20, 100, 10, 10, "gone")], photo(0), photo(170), stills=True) == []
