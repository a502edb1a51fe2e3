"""The TFLite files that come with MediaPipe, beside LiteRT."""

import zipfile
from pathlib import Path

import numpy as np
from trial import Array, Runner, Tensors, Trial, require


def unpacked(wheel: Path) -> list[Path]:
    folder = wheel.with_suffix("")
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(".tflite"):
                (folder / Path(name).name).write_bytes(archive.read(name))
    return sorted(folder.glob("*.tflite"))


def lite_runtime(path: Path) -> Runner | None:
    """None if it has an op that only MediaPipe knows."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path))
    try:
        interpreter.allocate_tensors()
    except RuntimeError:
        return None

    def run(inputs: Tensors) -> Tensors:
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], inputs[port["name"]])
        interpreter.invoke()
        return {port["name"]: interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()}

    return run


def portrait(height: int, width: int) -> Array:
    """The top left of scikit-image's astronaut, from 0 to 1."""
    from skimage import data, transform

    pixels: Array = transform.resize(data.astronaut()[:300, :400], (height, width))
    return pixels[None].astype(np.float32)


def run_all(trial: Trial, wheel: Path) -> str:
    paths = unpacked(wheel)
    references = {path: reference for path in paths if (reference := lite_runtime(path))}
    for path, reference in references.items():
        session = trial.session(path)
        inputs = {port.name: portrait(int(port.shape[1]), int(port.shape[2])) for port in session.inputs}
        trial.compare(session.run(inputs), reference(inputs), path.name)
    return f"{len(references)} files; LiteRT cannot run {[path.name for path in paths if path not in references]}"


def find_face(trial: Trial, wheel: Path) -> str:
    """The detector has 2 anchors in each cell of a grid of 16, then 6 in each of a grid of 8."""
    (path,) = (path for path in unpacked(wheel) if path.stem == "face_detection_short_range")
    outputs = trial.session(path).run({"input": portrait(128, 128) * 2 - 1})
    cells = [((x + 0.5) / n, (y + 0.5) / n) for n, each in ((16, 2), (8, 6)) for y, x, _ in np.ndindex(n, n, each)]
    best = outputs["classificators"].argmax()
    score = 1 / (1 + np.exp(-outputs["classificators"].max()))
    x, y = (cells[best] + outputs["regressors"][0, best, :2] / 128) * (400, 300)
    width = outputs["regressors"][0, best, 2] / 128 * 400
    answer = f"a face {width:.0f} wide at ({x:.0f}, {y:.0f}), with a score of {score:.2f}"
    require(score > 0.8 and 200 < x < 250 and 95 < y < 145 and 70 < width < 140, answer)
    return answer
