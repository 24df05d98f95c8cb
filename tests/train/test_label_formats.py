import json

import cv2
import numpy as np
import pytest

from faintsight import InputError
from faintsight_train.data.dataset import Dataset, LabelOptions
from label_sets import BOX, PICTURE, YOLO, coco, cvat, turned, voc, write

SIZE = "<size><width>{}</width><height>{}</height></size>"


def only(folder, files, **options):
    (example,) = Dataset(write(folder, {"a.png": PICTURE, **files}), LabelOptions(**options))
    return example


def shape(text):
    return {"annotations.xml": cvat(f'<image name="a.png" width="80" height="40"><tag label="day"/>{text}</image>')}


@pytest.mark.parametrize(
    "files",
    [
        *(
            {"a.txt": text, "classes.txt": "bird"}
            for text in [
                "\ufeff\r\n" + YOLO.replace("\n", " \r\n\r\n"),
                YOLO.replace(".", ","),
                YOLO.replace(" ", ","),
                YOLO.replace(" ", ", "),
                YOLO.replace(" ", ";").replace(".", ","),
                YOLO.replace("\n", " 0.93"),
                YOLO * 2,
                "1" + YOLO[1:],
                "bird" + YOLO[1:],
                "0.000e+00" + YOLO[1:],
                "0 0.25 0.25 0.325 0.3 0.3 0.35",
                "0 0.25 0.25 0.325 0.25 0.325 0.35 0.25 0.35 0.8",
            ]
        ),
        {"a.txt": YOLO.replace("\n", " 0.3 0.3 2 0.2 0.2 1"), "data.yaml": "kpt_shape: [2, 3]\nnames: [bird]"},
        {"a.png.txt": "7" + YOLO[1:], "data.yaml": "Names: {7: bird}"},
        {"a.xml": "\ufeff" + voc(head=SIZE.format(0, 0))},
        {"A.XML": voc(" Bird ", ("20,0", 10.0, 26, 14)), "classes.txt": "bird"},
        {"a.xml": voc(), "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nbird:1,2,3::"},
        {"renamed.xml": voc(head="<filename>C:\\x\\a.png</filename>")},
        {"x.json": "\ufeff" + coco("a.jpg", image={"id": "0", "width": None}, bbox=["20", "10", "6", "4"])},
        {"x.json": coco("a.png", bbox=[], annotation={"segmentation": [[20, 10, 26, 10], [22, 14, 23, 12]]})},
        {
            "x.json": coco(
                "a.png",
                categories=[
                    {"id": 0, "name": "birds", "supercategory": "none"},
                    {"id": 1, "name": "bird", "supercategory": "birds"},
                ],
            )
        },
        shape('<polygon label="bird" points="20,10;26,12;22,14"/>'),
        shape('<box label="bird" xtl="21" ytl="9" xbr="25" ybr="15" rotation="90"/>'),
        shape('<ellipse label="bird" cx="23" cy="12" rx="3" ry="2"/>'),
        shape('<mask label="bird" rle="0, 24" left="20" top="10" width="6" height="4"/>'),
    ],
)
def test_labels_as_people_have_them_give_the_same_box(tmp_path, files):
    example = only(tmp_path, files)
    assert (example.objects.tolist(), example.labels) == ([pytest.approx(BOX)], ["bird"])
    assert Dataset(tmp_path).classes == ["bird"]


@pytest.mark.parametrize(
    "files", [{"a.txt": "0 1.0 0.5 0.1 1.004"}, {"a.xml": voc(box=(76, -1, 81, 41))}], ids=["yolo", "voc"]
)
def test_a_box_over_the_edge_is_clipped(tmp_path, files):
    assert only(tmp_path, files).objects.tolist() == [pytest.approx([77.5, 19.5, 4, 40])]


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "1" + YOLO[1:], "data.yaml": "names: [bird, ignored regions, car]"},
        {"a.xml": voc("Don't Care")},
        {"a.xml": voc(tail="<difficult>1</difficult>")},
        {"x.json": coco("a.png", annotation={"iscrowd": 1})},
        {"x.json": coco("a.png", annotation={"ignore": True, "category_id": -1})},
    ],
)
def test_areas_to_ignore_are_no_objects(tmp_path, files):
    example = only(tmp_path, files)
    assert (len(example.objects), example.ignored.tolist()) == (0, [pytest.approx(BOX)])


def test_classes_keep_their_declared_order(tmp_path):
    only(tmp_path, {"a.txt": YOLO, "data.yaml": "names: [zebra, DontCare, no, 007]"})
    assert Dataset(tmp_path).classes == ["zebra", "no", "007"]


def test_spellings_of_one_class_are_one_class(tmp_path):
    rows = "".join(f"a.png,{n},1,{name}\n" for n, name in enumerate(["H\xc9RON", "he\u0301ron", "h\xe9ron"]))
    assert only(tmp_path, {"p.csv": "name,x,y,class\n" + rows}).labels == ["h\xe9ron"] * 3


def test_the_viewers_marks(tmp_path):
    marks = json.loads(coco("a.png", image={"partial": True, "sequence": "flight 3"}))
    marks["annotations"].append({"image_id": 1, "bbox": [50, 20, 4, 4], "negative": True})
    example = only(tmp_path, {"annotations.json": json.dumps(marks), "unlisted.png": PICTURE})
    assert (example.partial, example.group, example.labels) == (True, "flight 3", ["bird"])
    assert (example.objects.tolist(), example.negatives.tolist()) == ([BOX], [[51.5, 21.5, 4, 4]])


def indented(text):
    return json.dumps(json.loads(text), indent=1)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": YOLO + "3" + YOLO[1:], "obj.names": "bird"}, r"a.txt, line 2: unknown class 3.*obj.names.*0 bird"),
        ({"a.txt": "0 23 12 6 4"}, "a.txt, line 1: 23 is not from 0 to 1"),
        ({"a.txt": "0 0.5 nan 0.1 0.1"}, "a.txt, line 1.*finite"),
        ({"a.txt": "0 1.2 0.5 0.1 0.1"}, "a.txt, line 1.*outside"),
        ({"a.txt": YOLO, "b.txt": YOLO}, "b.txt, line 1: there is no picture named 'b'"),
        ({"labels/b.txt": YOLO}, "b.txt, line 1: there is no picture"),
        ({"a.txt": YOLO, "a.jpg": PICTURE}, "may be.*a.jpg or.*a.png"),
        ({"a.xml": voc(box=(20, 10, 20, 14))}, "a.xml, line 2.*no area"),
        ({"a.xml": voc("brid"), "classes.txt": "bird"}, "a.xml, line 2: unknown class 'brid'"),
        ({"a.xml": voc(), "b.xml": voc()}, "b.xml: there is no picture"),
        ({"a.xml": voc(head=SIZE.format(800, 400))}, "800x400, but a.png is 80x40"),
        ({"a.xml": voc(head=SIZE.format(40, 80))}, "40x80, but a.png is 80x40"),
        ({"new/a.xml": voc(), "old/a.xml": voc()}, "also labels a.png"),
        ({"x.json": coco("a.png").replace("annotations", "objects")}, "no `annotations`"),
        ({"a.xml": voc()[:-4]}, "a.xml.*line 3"),
        ({"a.xml": '<!DOCTYPE x [<!ENTITY a "b">]>' + voc()}, "entities"),
        ({"x.json": indented(coco("a.png", bbox=[1, 1, 0, 4]))}, "x.json, line 9, annotation 1.*no area"),
        ({"x.json": indented(coco("a.png", "b.png"))}, "x.json, line 7, image 2: there is no picture named 'b.png'"),
        ({"x.json": indented(coco("a.png")).replace("20,", "20")}, "x.json, line 13.*malformed"),
        ({"x.json": coco("a.png", annotation={"category_id": 0})}, "annotation 1: unknown class 0"),
        ({"x.json": coco("a.png", annotation={"image_id": 9})}, "annotation 1.*no image with id 9"),
        ({"x.json": coco("a.png", bbox=[0.25, 0.25, 0.1, 0.1])}, "pixels, not fractions"),
        ({"x.json": coco("a.png", "a.png", "a.png", bbox=[60, 30, 66, 34])}, "not corners"),
        ({"x.json": coco("a.png"), "y.json": coco("a.png", bbox=[1, 1, 5, 5])}, "differ.*as DATA"),
        (shape('<box label="cat" xtl="1" ytl="1" xbr="5" ybr="5"/>'), "line 2: unknown class 'cat'"),
    ],
)
def test_a_bad_label_is_named_before_any_frame_is_read(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        Dataset(write(tmp_path, {"a.png": PICTURE, **files}))


def test_all_faults_are_named_at_once(cli, tmp_path):
    write(tmp_path / "set", {"a.png": PICTURE, "a.txt": f"{YOLO}0 0.5\n0 .5 .5 0 .1\n", "b.txt": YOLO})
    result = cli("evaluate", "point", "set")
    assert result.status == 2
    assert all(place in result.err for place in ("a.txt, line 2", "a.txt, line 3", "b.txt, line 1", "3 faults"))


def test_a_label_file_over_the_limit_is_refused_unread(tmp_path):
    write(tmp_path, {"a.png": PICTURE})
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(20_000_000)
    with pytest.raises(InputError, match=r"a\.txt: is 20 MB, over the limit of 16 MB"):
        Dataset(tmp_path)


def bright_box(pixels):
    return cv2.boundingRect((pixels > 127).astype(np.uint8))


def upright(orientation):
    return cv2.imdecode(np.frombuffer(turned(orientation), np.uint8), cv2.IMREAD_GRAYSCALE)


def assert_on_the_objects(folder, **options):
    for example in Dataset(folder, LabelOptions(**options)):
        left, top, w, h = bright_box(example.pixels)
        assert example.objects.tolist() == [pytest.approx([left + w / 2 - 0.5, top + h / 2 - 0.5, w, h])]


def labelled(name, orientation, view, sized=True):
    shown = PICTURE if view == "stored" else upright(orientation)
    left, top, w, h = bright_box(shown)
    head = SIZE.format(*shown.shape[::-1]) if sized else ""
    return {f"{name}.jpg": turned(orientation), f"{name}.xml": voc(box=(left, top, left + w, top + h), head=head)}


@pytest.mark.parametrize("view", ["stored", "upright"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_stated_sizes_tell_how_a_turned_picture_was_labelled(tmp_path, orientation, view):
    # Half a turn keeps the size, so there the other picture has to tell.
    assert_on_the_objects(write(tmp_path, labelled("a", orientation, view) | labelled("b", 6, view)))


@pytest.mark.parametrize("view", ["stored", "upright"])
def test_where_nothing_tells_the_user_must(tmp_path, view):
    write(tmp_path, labelled("a", 3, view))
    with pytest.raises(InputError, match=r"a\.jpg has an EXIF rotation.*--exif"):
        Dataset(tmp_path)
    assert_on_the_objects(tmp_path, exif=view)


def test_boxes_that_fit_one_way_only_tell_too(tmp_path):
    assert_on_the_objects(write(tmp_path, labelled("a", 8, "upright", sized=False)))
    write(tmp_path, {"a.xml": (tmp_path / "a.xml").read_text().replace("\n", SIZE.format(80, 40), 1)})
    with pytest.raises(InputError, match="fit only the upright"):
        Dataset(tmp_path)
    assert_on_the_objects(tmp_path, exif="upright")


@pytest.mark.parametrize(("name", "form"), [("a.jpg", "JPEG"), ("a.png", "PNG"), ("a.tif", "TIFF")])
def test_yolo_is_upright_unless_the_user_says_otherwise(tmp_path, name, form):
    assert_on_the_objects(write(tmp_path, {name: turned(6, form), "a.txt": "0 0.7 0.2875 0.1 0.075"}))
    assert_on_the_objects(write(tmp_path, {"a.txt": YOLO}), exif="stored")


def test_the_published_colour_set_loads(data):
    dataset = Dataset(data / "labels/voc-colour")
    assert [example.pixels.shape for example in dataset] == [(600, 800, 3)] * 8
    assert {"dock", "lift"} <= set(dataset.classes)
    assert Dataset(data / "labels/yolo").classes == ["Person", "Car", "Bicycle", "OtherVehicle"]
