"""Is a model right, and if not, where does it go wrong?"""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Unpack

import numpy as np
import numpy.typing as npt

from . import _native
from ._runtime import Arrays, Interpreter, Options, Path, Session, from_raw, to_config, to_raw


@dataclass(frozen=True)
class Divergence:
    """The first source node whose result differs. `kernel` is empty if the reference kernels differ there too."""

    node: str
    kernel: str
    error: float


@dataclass(frozen=True)
class Report:
    """An error is an output's largest difference, as a share of its largest value. True if all are in tolerance."""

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
    against: Literal["reference", "onnxruntime"] = "reference",
    tolerance: float | None = None,
    limits: Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> Report:
    """As `minnow check`. "onnxruntime" needs an .onnx file, and the packages onnxruntime and onnx."""
    if against not in ("reference", "onnxruntime"):
        raise ValueError(f'against takes "reference" or "onnxruntime", not {against!r}')
    net = Interpreter(model, limits=limits)
    config = to_config(options)
    raw = _native.seeded_inputs(net._model, config) if inputs is None else to_raw(net.inputs, inputs)
    arrays = from_raw(net.inputs, raw)
    expected = to_raw(net.outputs, run_onnx_runtime(model, arrays)) if against == "onnxruntime" else []
    device, tolerance, errors, node, kernel, error = _native.compare(net._model, config, raw, expected, tolerance)
    divergence = Divergence(node, kernel, error) if node else None
    if expected and not divergence and max(errors) > tolerance:
        divergence = locate_beside_onnx_runtime(model, arrays, tolerance)
    return Report(device, tolerance, {port.name: e for port, e in zip(net.outputs, errors, strict=True)}, divergence)


def run_onnx_runtime(model: Path | bytes, inputs: Arrays) -> Arrays:
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return {port.name: value for port, value in zip(session.get_outputs(), session.run(None, inputs), strict=True)}


def locate_beside_onnx_runtime(model: Path, inputs: Arrays, tolerance: float) -> Divergence | None:
    """Makes every node's result an output of both."""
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
