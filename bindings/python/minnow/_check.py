"""check() compares a backend with the reference kernels or another runtime, and finds the first node that differs."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Unpack, get_args

import numpy as np
import numpy.typing as npt

from . import _native
from ._peers import run_litert, run_mnn, run_onnx_runtime
from ._runtime import Arrays, Interpreter, Options, Path, Session, convert, from_raw, split_optional, to_config, to_raw

Against = Literal["reference", "onnxruntime", "litert", "mnn"]
FORMATS = {"onnxruntime": "onnx", "litert": "tflite", "mnn": "mnn"}


@dataclass(frozen=True)
class Divergence:
    """Names the first source node whose result differs. `kernel` is empty if the import is at fault, not a kernel."""

    node: str
    kernel: str
    error: float


@dataclass(frozen=True)
class Report:
    """Holds each output's largest difference, relative to its largest value. It is true if all are in tolerance."""

    device: str
    tolerance: float
    errors: dict[str, float]
    divergence: Divergence | None

    def __bool__(self) -> bool:
        return all(error <= self.tolerance for error in self.errors.values())


def check(
    model: Path,
    inputs: Mapping[str, npt.ArrayLike] | None = None,
    *,
    against: Against = "reference",
    signature: str = "",
    tolerance: float | None = None,
    limits: Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Runs a model on a backend, and compares its outputs with those of `against`. Inputs default to seeded values.

    "reference" uses Minnow's reference kernels, as `minnow check` does. Only the source format's own runtime can reveal
    a wrong import: "onnxruntime" needs the packages onnxruntime and onnx, "litert" needs ai-edge-litert, and "mnn"
    needs MNN. `signature` chooses a TFLite model's function, and `options` are those of a Session.
    """
    if against not in get_args(Against):
        raise ValueError(f"against takes one of {get_args(Against)}, not {against!r}")
    net = load(model, signature, limits)
    if against in FORMATS and _native.format_of(model) != FORMATS[against]:
        raise ValueError(f'against="{against}" needs a model in the format {FORMATS[against]}')
    config = to_config(options)
    required, optional = split_optional(net.optional_inputs, inputs or {})
    raw = _native.seeded_inputs(net._model, config) if inputs is None else to_raw(net.inputs, required)
    given = [port for port in net.optional_inputs if port.name in optional]
    arrays = from_raw(net.inputs + given, [*raw, *optional.values()])
    names = [port.name for port in net.outputs]
    runs = []
    if against == "onnxruntime":
        runs = [run_onnx_runtime(model, arrays)]
    elif against == "mnn":
        runs = [run_mnn(model, arrays, names)]
    elif against == "litert":
        # Only the later runs show whether the variables are kept and updated alike.
        runs = run_litert(model, arrays, names, signature, runs=3)
    expected = [to_raw(net.outputs, outputs) for outputs in runs] or [[]]
    device, tolerance, errors, node, kernel, error = _native.compare(
        net._model, config, raw, optional, inputs is None, expected, tolerance
    )
    divergence = Divergence(node, kernel, error) if node else None
    if against == "onnxruntime" and not divergence and max(errors) > tolerance:
        divergence = locate_against_onnx_runtime(model, arrays, tolerance)
    return Report(device, tolerance, dict(zip(names, errors, strict=True)), divergence)


def load(model: Path, signature: str, limits: Mapping[str, float] | None) -> Interpreter:
    if not signature:
        return Interpreter(model, limits=limits)
    with tempfile.TemporaryDirectory() as folder:
        convert(model, converted := f"{folder}/model.minnow", signature=signature, limits=limits)
        return Interpreter(converted, limits=limits)


def locate_against_onnx_runtime(model: Path, inputs: Arrays, tolerance: float) -> Divergence | None:
    """Makes every node's result an output, runs both runtimes, and returns the first node at which they differ."""
    import onnx

    proto = onnx.load(model)
    producers = {name: node.name or node.output[0] for node in proto.graph.node for name in node.output if name}

    def expose(names: list[str]) -> None:
        del proto.graph.output[:]
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)

    expose(list(producers))
    theirs = run_onnx_runtime(proto.SerializeToString(), inputs)
    expose([name for name, value in theirs.items() if isinstance(value, np.ndarray)])
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(proto, file.name)
        ours = Session(file.name).run(inputs)
    for name, value in ours.items():
        x, y = (
            np.nan_to_num(array.astype(np.float64), nan=1e30, posinf=1e30, neginf=-1e30)
            for array in (value, theirs[name])
        )
        largest = np.abs(y).max(initial=0, where=np.abs(y) < 1e30) or 1
        error = float(np.abs(x - y).max(initial=0) / largest) if x.shape == y.shape else np.inf
        if error > tolerance:
            return Divergence(producers[name], "", error)
    return None
