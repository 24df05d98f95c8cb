import json

import numpy as np
import pytest
import tifffile

from faintsight import InputError
from faintsight_train.data.dataset import Dataset, LabelOptions
from footage import ser
from label_sets import BOX, PICTURE, YOLO, coco, cvat, voc, write

NAMES = {"train": ["a", "b"], "val": ["c"], "test": ["d"]}
CVAT_BOX = '<box label="bird" xtl="20" ytl="10" xbr="26" ybr="14"/>'


def each(files, val="val"):
    """The files for every picture, with {s} for its split and {n} for its name."""
    return {
        path.format(s=val if split == "val" else split, n=name): content
        for split, names in NAMES.items()
        for name in names
        for path, content in files.items()
    }


def by_split(path, content, val="val"):
    return {path.format(s=val if split == "val" else split): content(split, names) for split, names in NAMES.items()}


def lines(form):
    return lambda split, names: "".join(form.format(s=split, n=name) for name in names)


def coco_of(form):
    return lambda split, names: coco(*(form.format(s=split, n=name) for name in names))


LAYOUTS = {
    "ultralytics": {
        **each({"images/{s}/{n}.png": PICTURE, "labels/{s}/{n}.txt": YOLO}),
        "data.yaml": "path: D:\\sets\\birds\ntrain: images/train\nval: images/val\ntest: images/test\nnames: [bird]",
        "labels/train.cache": b"\x80",
        "runs/detect/train/labels.jpg": PICTURE,
        "runs/detect/train/args.yaml": "task: detect",
    },
    "ultralytics with its own folder names": {
        **{f"images/{folder}/{n}.png": PICTURE for folder, n in zip("ppqr", "abcd", strict=True)},
        **{f"labels/{folder}/{n}.txt": YOLO for folder, n in zip("ppqr", "abcd", strict=True)},
        "birds.yml": "train: [images/p]\nval: images/q\ntest: images/r\nnames:\n  0: bird",
    },
    "ultralytics with lists": {
        **each({"images/{n}.png": PICTURE, "labels/{n}.txt": YOLO}),
        **by_split("autosplit_{s}.txt", lines("./images/{n}.png\r\n")),
        "classes.txt": "\ufeffbird\r\n\r\n",
    },
    "roboflow yolo": {
        **each({"{s}/images/{n}.png": PICTURE, "{s}/labels/{n}.txt": YOLO}, "valid"),
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 1\nnames: ['bird']",
        "README.roboflow.txt": "4 images",
    },
    "roboflow coco": {
        **each({"{s}/{n}.png": PICTURE}, "valid"),
        **by_split("{s}/_annotations.coco.json", coco_of("{n}.png"), "valid"),
    },
    "roboflow voc": each({"{s}/{n}.png": PICTURE, "{s}/{n}.xml": voc()}, "valid"),
    "roboflow darknet": each({"{s}/{n}.png": PICTURE, "{s}/{n}.txt": YOLO, "{s}/_darknet.labels": "bird"}, "valid"),
    "roboflow csv": {
        **each({"{s}/{n}.png": PICTURE}),
        **by_split(
            "{s}/_annotations.csv",
            lambda *of: (
                "filename,width,height,class,xmin,ymin,xmax,ymax\n" + lines("{n}.png,80,40,bird,20,10,26,14\n")(*of)
            ),
        ),
    },
    "a table for each split": {
        **each({"{s}/{n}.png": PICTURE}),
        **by_split("{s}.csv", lambda *of: "name,cx,cy,w,h,class\n" + lines("{n},22.5,11.5,6,4,bird\n")(*of)),
    },
    "coco 2017": {
        **each({"{s}2017/{n}.png": PICTURE}),
        **by_split("annotations/instances_{s}2017.json", coco_of("{n}.png")),
        "annotations/captions_val2017.json": coco("c.png", bbox=None),
    },
    "coco with one folder of images": {
        **each({"images/{n}.png": PICTURE}),
        **by_split("annotations/{s}.json", coco_of("C:\\old\\{n}.PNG")),
    },
    "one coco file": {
        **each({"{s}/{n}.png": PICTURE}),
        "annotations.json": coco("train/a.png", "train/b.png", "val/c.png", "test/d.png"),
    },
    "vocdevkit": {
        **each({"VOC2007/JPEGImages/{n}.png": PICTURE, "VOC2007/Annotations/{n}.xml": voc()}),
        **by_split("VOC2007/ImageSets/Main/{s}.txt", lines("{n}\n")),
        "VOC2007/ImageSets/Main/trainval.txt": "a\nb\nc\n",
        "VOC2007/ImageSets/Main/bird_test.txt": "a -1\n",
        "VOC2007/ImageSets/Segmentation/test.txt": "a\n",
        "VOC2007/SegmentationClass/a.png": PICTURE,
    },
    "cvat yolo": {
        **each({"obj_{s}_data/{n}.png": PICTURE, "obj_{s}_data/{n}.txt": YOLO}),
        **by_split("{s}.txt", lines("data/obj_{s}_data/{n}.png\n")),
        "obj.names": "bird\n",
        "obj.data": "classes = 1",
    },
    "cvat xml": {
        **each({"images/{n}.png": PICTURE}),
        "annotations.xml": cvat(
            "".join(lines(f'<image name="{{n}}.png" subset="{{s}}">{CVAT_BOX}</image>')(*of) for of in NAMES.items())
        ),
    },
}


def read(data, **options):
    dataset = Dataset(data, LabelOptions(**options))
    examples = list(dataset)
    assert (dataset.classes, dataset.length) == (["bird"], len(examples))
    for example in examples:
        assert (example.objects.tolist(), example.labels) == ([pytest.approx(BOX)], ["bird"])
    return "".join(sorted(example.name[-5] for example in examples))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_use_reads_its_own_split(tmp_path, layout):
    data = write(tmp_path / "set", LAYOUTS[layout])
    assert (read(data, use="training"), read(data, use="scoring")) == ("ab", "d")
    assert (read(data, split="Valid, train"), read(data, split="all")) == ("abc", "abcd")
    assert Dataset(data, LabelOptions(use="scoring")).name.endswith("set (test)")
    with pytest.raises(InputError, match=r"train \(2\), val \(1\), test \(1\).*--split"):
        Dataset(data)


@pytest.mark.parametrize(
    ("layout", "inner", "names"),
    [
        ("ultralytics", "data.yaml", "ab"),
        ("ultralytics", "images", "ab"),
        ("ultralytics", "images/val", "c"),
        ("ultralytics with its own folder names", "birds.yml", "ab"),
        ("ultralytics with its own folder names", "images/q", "c"),
        ("ultralytics with lists", "images", "ab"),
        ("roboflow yolo", "data.yaml", "ab"),
        ("roboflow yolo", "valid", "c"),
        ("roboflow yolo", "valid/images", "c"),
        ("roboflow coco", "test", "d"),
        ("roboflow coco", "valid/_annotations.coco.json", "c"),
        ("coco 2017", "val2017", "c"),
        ("coco 2017", "annotations/instances_val2017.json", "c"),
        ("coco with one folder of images", "annotations/test.json", "d"),
        ("one coco file", "val", "c"),
        ("one coco file", "annotations.json", "ab"),
        ("vocdevkit", "VOC2007/JPEGImages", "ab"),
        ("cvat yolo", "obj_val_data", "c"),
        ("cvat xml", "annotations.xml", "ab"),
    ],
)
def test_data_may_be_a_part_or_a_file_of_the_set(tmp_path, monkeypatch, layout, inner, names):
    data = write(tmp_path / "set", LAYOUTS[layout]) / inner
    assert read(data, use="training") == names
    monkeypatch.chdir(data if data.is_dir() else data.parent)
    assert read("." if data.is_dir() else data.name, use="training") == names


def test_the_commands_keep_to_their_splits(cli, tmp_path):
    write(tmp_path / "set", LAYOUTS["roboflow yolo"])
    assert "set (test)" in cli("evaluate", "point", "set").ok().out
    assert "3 frames" in cli("evaluate", "point", "set/data.yaml", "--split", "train,val").ok().out
    assert "set (train): 2 frames" in cli("train", "point", "set", "--from", "point", "--steps", 1, "-o", "m").ok().err


def test_a_yaml_may_lie_apart_from_its_data(tmp_path):
    write(tmp_path / "datasets/birds", each({"images/{s}/{n}.png": PICTURE, "labels/{s}/{n}.txt": YOLO}))
    write(tmp_path / "code", {"b.yaml": "path: birds\ntrain: images/train\nval: images/val\nnames: [bird]"})
    assert [read(tmp_path / "code/b.yaml", use=use) for use in ("training", "scoring")] == ["ab", "c"]


def test_a_picture_listed_for_testing_too_is_not_trained_on(tmp_path):
    files = {**LAYOUTS["ultralytics with lists"], "autosplit_train.txt": "a.png\nb.png\nc.png\nd.png"}
    assert read(write(tmp_path, files), use="training") == "ab"


def test_a_use_without_its_split_is_refused_or_warned_of(tmp_path, caplog):
    files = {"classes.txt": "bird", "val/c.png": PICTURE, "val/c.txt": YOLO}
    assert read(write(tmp_path, files), use="training") == "c"
    assert "only its val split" in caplog.text
    write(tmp_path, {"test/d.png": PICTURE, "test/d.txt": YOLO})
    with pytest.raises(InputError, match="--split"):
        read(tmp_path, use="training")
    with pytest.raises(InputError, match=r"no split named 'train'.*val, test, all"):
        read(tmp_path, split="train")
    assert read(write(tmp_path, {"train/a.png": PICTURE, "train/a.txt": YOLO}) / "train", use="scoring") == "a"
    assert "only its train split" in caplog.text


def test_namesakes_in_other_folders_keep_their_own_labels(tmp_path):
    files = {f"images/{folder}/1.png": PICTURE for folder in ("x", "y")}
    write(tmp_path, {**files, "labels/x/1.txt": YOLO, "labels/y/1.txt": ""})
    assert [(one.name, len(one.objects)) for one in Dataset(tmp_path)] == [("images/x/1.png", 1), ("images/y/1.png", 0)]
    write(tmp_path, {"images/x/2.png": PICTURE, "labels/y/2.txt": YOLO})
    with pytest.raises(InputError, match="no picture named '2'"):
        Dataset(tmp_path)


def test_a_shared_file_gives_no_labels_to_a_namesake(tmp_path):
    labels = json.loads(coco("train/1.png", "test/1.png"))
    labels["annotations"].pop()
    write(tmp_path, {"train/1.png": PICTURE, "test/1.png": PICTURE, "annotations.json": json.dumps(labels)})
    assert [len(one.objects) for one in Dataset(tmp_path / "test")] == [0]


def test_what_lies_beside_the_labelled_pictures_is_not_taken_for_background(tmp_path, caplog):
    write(tmp_path, {"a.png": PICTURE, "a.xml": voc(), "drawn/a.png": PICTURE})
    np.save(tmp_path / "source.npy", np.stack([PICTURE] * 2))
    assert read(tmp_path) == "a"
    assert "drawn" in caplog.text
    assert "source.npy" in caplog.text


@pytest.mark.parametrize("name", ["a.json", "labels/project.json", "annotations.json"])
def test_labels_in_an_unknown_format_are_not_taken_for_none(tmp_path, name):
    write(tmp_path, {"a.png": PICTURE, name: '{"shapes": []}'})
    with pytest.raises(InputError, match="not in a format"):
        Dataset(tmp_path)
    assert not Dataset(tmp_path, LabelOptions(unlabelled="empty")).labelled


def test_each_stack_of_a_folder_is_a_sequence_with_its_own_table(tmp_path):
    for name in "ab":
        tifffile.imwrite(tmp_path / f"{name}.tif", np.stack([PICTURE] * 2), photometric="minisblack")
        write(tmp_path, {f"{name}.csv": f"frame,x,y\n{'ab'.index(name)},3,4\n"})
    examples = list(Dataset(tmp_path))
    assert [len(one.objects) for one in examples] == [1, 0, 0, 1]
    assert len({one.group for one in examples}) == 2


def test_a_lenient_dataset_names_a_bad_clip_only_when_it_is_read(tmp_path):
    np.save(write(tmp_path, {"b.mp4": "words", "c.fits": "words"}) / "a.npy", np.stack([PICTURE] * 2))
    with pytest.raises(InputError, match=r"b\.mp4"):
        Dataset(tmp_path)
    dataset = Dataset(tmp_path, lenient=True)
    assert (dataset.length, len(dataset.parts)) == (2, 3)
    with pytest.raises(InputError, match=r"c\.fits"):
        list(dataset.examples(dataset.parts[2]))


def test_a_ser_video_in_a_folder_is_a_clip_like_any_other(tmp_path):
    np.save(write(tmp_path, {"b.csv": "frame,x,y\n1,20,10"}) / "a.npy", np.stack([PICTURE] * 2))
    (tmp_path / "b.ser").write_bytes(ser([PICTURE] * 3, "<u2", 0))
    assert [len(example.objects) for example in Dataset(tmp_path)] == [0, 0, 0, 1, 0]


def test_an_empty_yaml_is_not_taken_for_a_data_set_without_splits(tmp_path):
    with pytest.raises(InputError, match=r"data\.yaml: the file is empty"):
        Dataset(write(tmp_path, {"a.png": PICTURE, "a.txt": YOLO, "data.yaml": ""}))


def test_files_around_data_that_are_not_about_it_are_passed_over(tmp_path):
    write(tmp_path, {"chart.yaml": "namespace: {{ x", "costs.csv": "a,b", "annotations.json": coco("z.png")})
    write(
        tmp_path / "test", {"a.png": PICTURE, "p.csv": "name,cx,cy,w,h,class\na,22.5,11.5,6,4,bird", "runs/r.csv": ""}
    )
    assert read(tmp_path / "test") == "a"


def test_cvat_tracks_label_every_exported_frame(tmp_path):
    track = CVAT_BOX.replace("<box", '<box frame="1"') + CVAT_BOX.replace("<box", '<box frame="2" outside="1"')
    write(tmp_path, {f"images/frame_00000{n}.PNG": PICTURE for n in range(3)})
    examples = list(Dataset(write(tmp_path, {"annotations.xml": cvat(f'<track label="bird">{track}</track>')})))
    assert [len(one.objects) for one in examples] == [0, 1, 0]
    assert all(one.group for one in examples)
