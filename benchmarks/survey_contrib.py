"""OpenCV contrib's Selective Search and Edge Boxes. It runs in an environment of its own, which has no faintsight.

Usage: survey_contrib.py FUNCTION SETTINGS_AS_JSON, in a folder that holds inputs.npy.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np


def selective_search(grey, scales, sigma, least):
    parts = cv2.ximgproc.segmentation
    search = parts.createSelectiveSearchSegmentation()
    search.setBaseImage(grey)
    search.addImage(grey)
    for scale in scales:
        search.addGraphSegmentation(parts.createGraphSegmentation(sigma, scale, least))
    measures = [
        getattr(parts, f"createSelectiveSearchSegmentationStrategy{name}")()
        for name in ("Color", "Texture", "Size", "Fill")
    ]
    search.addStrategy(parts.createSelectiveSearchSegmentationStrategyMultiple(*measures))
    return search.process()


def edge_boxes(edges, **settings):
    boxes, _ = cv2.ximgproc.createEdgeBoxes(**settings).getBoundingBoxes(*edges)
    # It counts pixels from 1, and a box's width is the distance from its first column to its last.
    return np.reshape(boxes, (-1, 4)) + np.array([-1, -1, 1, 1])


if __name__ == "__main__":
    cv2.setNumThreads(1)
    inputs, settings, start = np.load("inputs.npy"), json.loads(sys.argv[2]), time.process_time()
    found = [np.asarray(globals()[sys.argv[1]](given, **settings)).tolist() for given in inputs]
    result = {"boxes": found, "ms": 1000 * (time.process_time() - start) / len(inputs), "version": cv2.__version__}
    Path("result.json").write_text(json.dumps(result))
