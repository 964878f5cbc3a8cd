"""The 22 stage thresholds of OpenCV's Viola-Jones face detector."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator import Float
from orchestrator.execution.function import Function
from orchestrator.extras import require_extra
from orchestrator.task import Task

_FACES = 100  # scikit-image's `lfw_subset` has this many, then as many images with no face


@cache
def _cascade() -> list[str]:
    """OpenCV's file, split so that every other piece is a stage's threshold."""
    from cv2.data import haarcascades

    text = Path(haarcascades, "haarcascade_frontalface_alt.xml").read_text()
    return re.split(r"(?<=<stageThreshold>)([^<]+)", text)


@cache
def _images() -> np.ndarray:
    from skimage.data import lfw_subset

    return (255 * lfw_subset()).round().astype(np.uint8)


def accuracy(params: dict[str, Any]) -> float:
    """The share of images in which a face is found if and only if there is one."""
    import cv2

    pieces = list(_cascade())
    thresholds = np.array(pieces[1::2], dtype=float) * params["factor"]
    pieces[1::2] = map(str, thresholds)
    storage = cv2.FileStorage("".join(pieces), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    detector = cv2.CascadeClassifier()
    detector.read(storage.getFirstTopLevelNode())
    found = [len(detector.detectMultiScale(image, minNeighbors=3)) > 0 for image in _images()]
    has_face = np.arange(len(found)) < _FACES
    return float(np.mean(found == has_face))


def faces() -> Task:
    """Each parameter multiplies one of OpenCV's own thresholds."""
    require_extra("faces", "cv2", "skimage")
    space = {"factor": Float(0.97, 1.03, size=22, default=1)}
    return Task(space=space, objective=Function(accuracy), direction="maximize")
