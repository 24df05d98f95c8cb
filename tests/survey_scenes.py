"""Small frames with two classes of warm object, in memory or as a COCO data set."""

import json

import cv2
import numpy as np

from faintsight_train.data.examples import Example

SIZES = {"walker": (10, 18), "cart": (26, 16)}


def scenes(count, seed=0):
    rng, examples = np.random.default_rng(seed), []
    for index in range(count):
        pixels = cv2.resize(rng.normal(70, 12, (6, 8)), (128, 96), interpolation=cv2.INTER_CUBIC)
        labels, boxes = ["walker", "walker", "cart"], []
        for label, cell in zip(labels, rng.permutation(6), strict=False):
            x, y = 24 + cell % 3 * 40 + rng.integers(-4, 5), 26 + cell // 3 * 44 + rng.integers(-5, 6)
            w, h = SIZES[label] + rng.integers(-1, 2, 2) * 2
            cv2.ellipse(pixels, (int(x), int(y)), (int(w) // 2 - 1, int(h) // 2 - 1), 0, 0, 360, 190, -1)
            boxes.append((x, y, w, h))
        pixels = cv2.GaussianBlur(pixels, (0, 0), 0.7) + rng.normal(0, 3, pixels.shape)
        examples.append(Example(f"{1000 * index}.png", pixels.astype(np.uint8), np.array(boxes, float), labels=labels))
    return examples


def write_coco(folder, examples):
    folder.mkdir(parents=True)
    names = sorted({label for example in examples for label in example.labels})
    images, annotations = [], []
    for number, example in enumerate(examples):
        cv2.imwrite(str(folder / example.name), example.pixels)
        height, width = example.pixels.shape[:2]
        images.append({"id": number, "file_name": example.name, "width": width, "height": height})
        for (x, y, w, h), label in zip(example.objects.tolist(), example.labels, strict=True):
            box = [x + 0.5 - w / 2, y + 0.5 - h / 2, w, h]
            annotations.append(
                {"id": len(annotations), "image_id": number, "category_id": names.index(label), "bbox": box}
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    (folder / "labels.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder
