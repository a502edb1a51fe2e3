"""The models to time, each with inputs and expected outputs, from the files that `zoo export` and `models` leave."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import chosen, existing
from bench.runtimes import TOLERANCE, Tensors, litert, onnx_runtime

# These of `models sweep` are timed by default: one or two for each task.
SWEEP = "convnext_v2 swin mobilevit googlenet ssdlite deeplab_v3 swin2sr t5 wav2vec2 hifigan".split()  # noqa: SIM905


@dataclass(frozen=True)
class Workload:
    name: str
    model: Path
    inputs: Tensors
    expected: Tensors
    tolerance: float = TOLERANCE


def pretrained(cache: Path, file: str) -> Path:
    return existing(cache / "real" / file, "models real --export-only")


def from_zoo(folder: Path, names: list[str] | None) -> Iterator[Workload]:
    names = names or sorted(path.name.split(".")[0] for path in folder.glob("*.input.npy"))
    for name in names or ["mobilenet_v2"]:  # An empty folder is an error too.
        model = existing(folder / f"{name}.onnx", "zoo export")
        inputs, expected = ({port: np.load(folder / f"{name}.{port}.npy")} for port in ("input", "output"))
        yield Workload(name, model, inputs, expected)


def with_fixed_shapes(source: Path, inputs: Tensors, label: str) -> Path:
    """Returns a copy of the model with the shapes of these inputs, so that each runtime may plan for them."""
    import onnx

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


def from_sweep(cache: Path, names: list[str] | None) -> Iterator[Workload]:
    from bench.models.sweep import stored_tensors

    for name in names or SWEEP:
        source = existing(cache / "sweep" / f"{name}.torchscript.onnx", "models sweep --export-only")
        inputs, expected = stored_tensors(source, name, batch=1)
        yield Workload(name, with_fixed_shapes(source, inputs, "fixed"), inputs, expected)


def from_mediapipe(cache: Path, names: list[str] | None) -> Iterator[Workload]:
    """Yields the files that LiteRT runs, with its outputs for seeded pixels."""
    from ai_edge_litert.interpreter import Interpreter

    folder = existing(cache / "real" / "mediapipe", "models real --models mediapipe")
    for name in chosen(names, sorted(path.stem for path in folder.glob("*.tflite"))):
        path, random = folder / f"{name}.tflite", np.random.default_rng(0)
        ports = Interpreter(str(path)).get_input_details()
        inputs: Tensors = {port["name"]: random.random(port["shape"], np.float32) for port in ports}
        with suppress(RuntimeError):
            yield Workload(name, path, inputs, litert(path)(inputs))


def from_onnx(name: str, model: Path, inputs: Tensors) -> Workload:
    """Takes the expected outputs from ONNX Runtime."""
    return Workload(name, model, inputs, onnx_runtime(model)(inputs))


def enlarged(workload: Workload, label: str, repeats: tuple[int, ...]) -> Workload:
    inputs = {name: np.tile(array, repeats) for name, array in workload.inputs.items()}
    return from_onnx(workload.name, with_fixed_shapes(workload.model, inputs, label), inputs)


def voice_chunk(cache: Path) -> Workload:
    """Returns Silero VAD on 32 ms of speech, with 4 ms of the chunk before."""
    sound = np.load(pretrained(cache, "speech.npy"))[None, 8000:8576]
    inputs: Tensors = {"input": sound, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
    return from_onnx("Silero VAD", pretrained(cache, "silero_vad.onnx"), inputs)
