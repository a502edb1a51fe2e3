"""The models to time, from the files that tools/zoo and tools/models leave."""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from contest import Case
from runtimes import RUNTIMES, Settings, Tensors

# One or two for each task.
SWEEP = "convnext_v2 swin mobilevit googlenet ssdlite deeplab_v3 swin2sr t5 wav2vec2 hifigan".split()  # noqa: SIM905


def existing(path: Path, command: str) -> Path:
    if not path.exists():
        sys.exit(f"error: there is no {path}; run `python tools/{command}` first")
    return path.resolve()


def from_zoo(folder: Path, names: list[str] | None) -> list[Case]:
    names = names or sorted(path.name.split(".")[0] for path in existing(folder, "zoo export").glob("*.input.npy"))
    models = [existing(folder / f"{name}.onnx", "zoo export") for name in names]
    return [
        Case(
            m.stem,
            m,
            {"input": np.load(m.with_suffix(".input.npy"))},
            {"output": np.load(m.with_suffix(".output.npy"))},
        )
        for m in models
    ]


def reshaped(source: Path, inputs: Tensors, label: str) -> Path:
    """A copy of the model with the shapes of these inputs, so that each runtime may plan for them."""
    path = source.parent / "peers" / f"{source.stem.replace('.', '_')}_{label}.onnx"
    if not path.exists():
        model = onnx.load(source)
        for port in model.graph.input:
            for size, given in zip(port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True):
                size.dim_value = given
        for port in model.graph.output:
            for size in port.type.tensor_type.shape.dim:
                size.Clear()
        path.parent.mkdir(exist_ok=True)
        onnx.save(model, path)
    return path


def from_sweep(folder: Path, names: list[str] | None) -> list[Case]:
    cases = []
    for name in names or SWEEP:
        source = existing(folder / "sweep" / f"{name}.torchscript.onnx", "models sweep --export-only")
        graph = onnx.load(source).graph
        with np.load(source.with_suffix(".npz")) as stored:
            inputs, expected = (
                {port.name: stored[f"1/{port.name}"] for port in ports} for ports in (graph.input, graph.output)
            )
        cases.append(Case(name, reshaped(source, inputs, "fixed"), inputs, expected))
    return cases


def judged_by_onnx_runtime(name: str, model: Path, inputs: Tensors) -> Case:
    import onnxruntime

    outputs = [port.name for port in onnx.load(model).graph.output]
    run = RUNTIMES["ONNX Runtime"].open(onnxruntime, model, inputs, outputs, Settings())
    return Case(name, model, inputs, dict(zip(outputs, run(), strict=True)))


def from_mediapipe(folder: Path, names: list[str] | None) -> list[Case]:
    """Those that LiteRT runs, with its outputs for seeded pixels."""
    from ai_edge_litert import interpreter

    cases = []
    for path in sorted(existing(folder / "real" / "mediapipe", "models real --models mediapipe").glob("*.tflite")):
        model = interpreter.Interpreter(str(path))
        random = np.random.default_rng(0)
        inputs: Tensors = {port["name"]: random.random(port["shape"], np.float32) for port in model.get_input_details()}
        outputs = [port["name"] for port in model.get_output_details()]
        with suppress(RuntimeError):
            run = RUNTIMES["LiteRT"].open(interpreter, path, inputs, outputs, Settings())
            cases.append(Case(path.stem, path, inputs, dict(zip(outputs, run(), strict=True))))
    return [case for case in cases if not names or case.name in names]


def enlarged(case: Case, label: str, repeats: tuple[int, ...]) -> Case:
    inputs = {name: np.tile(array, repeats) for name, array in case.inputs.items()}
    return judged_by_onnx_runtime(case.name, reshaped(case.model, inputs, label), inputs)


def voice_chunk(folder: Path) -> Case:
    """32 ms of speech, with 4 ms of the chunk before."""
    model, sound = (
        existing(folder / "real" / name, "models real --export-only") for name in ("silero_vad.onnx", "speech.npy")
    )
    inputs: Tensors = {
        "input": np.load(sound)[None, 8000:8576],
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(16000),
    }
    return judged_by_onnx_runtime("silero_vad", model, inputs)
