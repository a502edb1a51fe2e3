"""Checks the TFLite files that come with MediaPipe against LiteRT."""

import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from bench.models.checker import Checker, require
from bench.runtimes import Array, litert


def unpacked(wheel: Path) -> list[Path]:
    folder = wheel.with_suffix("")
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(".tflite"):
                (folder / Path(name).name).write_bytes(archive.read(name))
    return sorted(folder.glob("*.tflite"))


def portrait(height: int, width: int) -> Array:
    """Returns the top left of scikit-image's astronaut, from 0 to 1."""
    from skimage import data, transform

    pixels: Array = transform.resize(data.astronaut()[:300, :400], (height, width))
    return pixels[None].astype(np.float32)


def run_all(checker: Checker, wheel: Path) -> str:
    paths, references = unpacked(wheel), {}
    for path in paths:
        with suppress(RuntimeError):  # Some files have an op that only MediaPipe knows.
            references[path] = litert(path)
    for path, reference in references.items():
        session = checker.session(path)
        inputs = {port.name: portrait(int(port.shape[1]), int(port.shape[2])) for port in session.inputs}
        checker.compare(session.run(inputs), reference(inputs), path.name)
    return f"{len(references)} files; LiteRT cannot run {[path.name for path in paths if path not in references]}"


def find_face(checker: Checker, wheel: Path) -> str:
    """The detector has 2 anchors in each cell of a grid of 16, then 6 in each of a grid of 8."""
    (path,) = (path for path in unpacked(wheel) if path.stem == "face_detection_short_range")
    outputs = checker.session(path).run({"input": portrait(128, 128) * 2 - 1})
    cells = [((x + 0.5) / n, (y + 0.5) / n) for n, each in ((16, 2), (8, 6)) for y, x, _ in np.ndindex(n, n, each)]
    best = outputs["classificators"].argmax()
    score = 1 / (1 + np.exp(-outputs["classificators"].max()))
    x, y = (cells[best] + outputs["regressors"][0, best, :2] / 128) * (400, 300)
    width = outputs["regressors"][0, best, 2] / 128 * 400
    answer = f"a face {width:.0f} wide at ({x:.0f}, {y:.0f}), with a score of {score:.2f}"
    require(score > 0.8 and 200 < x < 250 and 95 < y < 145 and 70 < width < 140, answer)
    return answer
