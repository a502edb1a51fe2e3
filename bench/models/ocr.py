"""Checks that PP-OCR's three models read a rendered page, on which one line is upside down."""

from itertools import groupby
from pathlib import Path

import numpy as np

from bench.models.checker import Checker, require
from bench.runtimes import Array

LINES = ["Minnow reads this page", "Invoice 2048 is overdue", "Small fish swim fast"]
UPSIDE_DOWN = 1
LINE_HEIGHT = 48


def page() -> Array:
    from PIL import Image, ImageDraw, ImageFont

    strips = [Image.new("L", (480, 96), "white") for _ in LINES]
    for strip, line in zip(strips, LINES, strict=True):
        ImageDraw.Draw(strip).text((40, 28), line, fill="black", font=ImageFont.load_default(32))
    strips[UPSIDE_DOWN] = strips[UPSIDE_DOWN].rotate(180)
    return np.vstack([np.asarray(strip) for strip in strips]) / 127.5 - 1


def as_input(images: list[Array]) -> dict[str, Array]:
    return {"x": np.stack(images)[:, None].repeat(3, axis=1).astype(np.float32)}


def lines_in(image: Array, probabilities: Array) -> list[Array]:
    """The detector marks the core of each line, so each box grows by most of its height."""
    from skimage.measure import label, regionprops

    crops = []
    for top, left, bottom, right in (region.bbox for region in regionprops(label(probabilities > 0.3))):
        margin = (bottom - top) * 2 // 3
        crops.append(image[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin])
    return crops


def alphabet_of(recognizer: Path) -> list[str]:
    import onnx

    properties = {entry.key: entry.value for entry in onnx.load(recognizer).metadata_props}
    return ["", *properties["character"].splitlines(), " "]  # CTC's blank comes first.


def read(checker: Checker, detector: Path, classifier: Path, recognizer: Path) -> str:
    from skimage.transform import resize

    image, alphabet = page(), alphabet_of(recognizer)
    detect, classify, recognize = (checker.runner(model) for model in (detector, classifier, recognizer))
    (probabilities,) = detect(as_input([image])).values()
    crops = lines_in(image, probabilities[0, 0])
    require(len(crops) == len(LINES), f"it finds {len(crops)} lines")
    (turns,) = classify(as_input([resize(crop, (LINE_HEIGHT, 192)) for crop in crops])).values()
    lines = []
    for crop, turn in zip(crops, turns.argmax(1), strict=True):
        upright = resize(np.rot90(crop, 2 * turn), (LINE_HEIGHT, LINE_HEIGHT * crop.shape[1] // crop.shape[0]))
        (scores,) = recognize(as_input([upright])).values()
        lines.append("".join(alphabet[index] for index, _ in groupby(scores[0].argmax(1))).strip())
    require(lines == LINES, f"it reads {lines}")
    return " / ".join(lines)
