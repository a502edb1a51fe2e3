"""Checks classification and detection, on scikit-image's photos."""

import json
from pathlib import Path

import numpy as np

from bench.models.checker import Checker, require
from bench.runtimes import Array


def photo(name: str, height: int, width: int) -> Array:
    """Returns [3, height, width], from 0 to 1."""
    from skimage import data, transform

    return np.asarray(transform.resize(getattr(data, name)(), (height, width)), np.float32).transpose(2, 0, 1)


def normalized(image: Array) -> Array:
    """Returns a batch of one [3, height, width] image, normalized as for ImageNet."""
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return np.asarray((image[None] - mean) / deviation, np.float32)


def labels(config: Path, classes: Array) -> list[str]:
    names = json.loads(config.read_text(encoding="utf-8"))["id2label"]
    return [names[str(index)] for index in classes]


def classify(checker: Checker, model: Path, config: Path) -> str:
    pixels = np.stack([photo("chelsea", 224, 224), photo("coffee", 224, 224)]) * 2 - 1
    cat, coffee = labels(config, checker.runner(model)({"pixel_values": pixels})["logits"].argmax(1))
    require("cat" in cat and coffee == "espresso", f"it sees {cat} and {coffee}")
    return f"{cat}; {coffee}"


def detect(checker: Checker, model: Path, config: Path) -> str:
    outputs = checker.runner(model)({"pixel_values": normalized(photo("coffee", 400, 600))})
    odds = np.exp(outputs["logits"][0])
    probabilities = (odds / odds.sum(1, keepdims=True))[:, :-1]  # The last class is "no object".
    sure = probabilities.max(1) > 0.9
    boxes = dict(zip(labels(config, probabilities[sure].argmax(1)), outputs["pred_boxes"][0, sure], strict=True))
    answer = ", ".join(f"{label} at ({x:.2f}, {y:.2f})" for label, (x, y, _, _) in sorted(boxes.items()))
    require({"cup", "spoon"} <= set(boxes) and boxes["cup"][0] < boxes["spoon"][0], f"it finds {answer or 'nothing'}")
    return answer
