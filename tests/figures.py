"""Drawn frames for the region detector: warm upright figures and dark slabs on uneven ground."""

import json

import cv2
import numpy as np


def ground(width, height, seed=0):
    rng = np.random.default_rng(seed)
    coarse = rng.normal(90, 14, (height // 40 + 2, width // 40 + 2))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) + rng.normal(0, 1.5, (height, width))


def with_figures(pixels, places):
    """8-bit, with a figure of about 9x19 pixels centred on each place."""
    drawn = np.zeros(pixels.shape, np.float32)
    for x, y in places:
        cv2.circle(drawn, (x, y - 6), 2, 1.0, -1)
        cv2.ellipse(drawn, (x, y - 1), (3, 4), 0, 0, 360, 0.85, -1)
        for side in -1, 1:
            cv2.line(drawn, (x + side, y + 2), (x + 2 * side, y + 7), 0.8, 1)
    return (pixels + 140 * cv2.GaussianBlur(drawn, (0, 0), 0.7)).clip(0, 255).astype(np.uint8)


def labelled_folder(folder, frames, colour=False, size=(160, 128), side=28):
    """A COCO folder of unrelated frames, each with a `walker` and a `slab`."""
    (folder / "images").mkdir(parents=True)
    rng, images, annotations = np.random.default_rng(1), [], []
    for number in range(frames):
        x, y, left, top = (
            int(v) for v in rng.integers((12, 14, 70, 4), (50, size[1] - 14, size[0] - side, size[1] - side))
        )
        pixels = with_figures(ground(*size, number), [(x, y)])
        if colour:
            pixels = (pixels[..., None] * (0.5, 1.0, 0.7)).astype(np.uint8)
        pixels[top : top + side, left : left + side] = (20, 20, 200) if colour else 25
        cv2.imwrite(str(folder / "images" / f"{1000 * number}.png"), pixels)
        images.append({"id": number, "file_name": f"{1000 * number}.png"})
        for kind, box in enumerate([[x - 4, y - 9, 9, 19], [left, top, side, side]]):
            annotations.append({"id": len(annotations), "image_id": number, "category_id": kind, "bbox": box})
    categories = [{"id": 0, "name": "walker"}, {"id": 1, "name": "slab"}]
    (folder / "annotations.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder
