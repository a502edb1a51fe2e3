"""Runs one model's files on Minnow, and keeps account of how far the outputs are from a reference."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    import minnow

Array = npt.NDArray[Any]
Tensors = dict[str, Array]
Runner = Callable[[Tensors], Tensors]

TOLERANCE = 1e-3


class Wrong(Exception):
    """The model ran, and its answer is not the right one."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Wrong(complaint)


def error_of(actual: Array, expected: Array) -> float:
    """The largest difference as a share of the largest expected value. Infinite for a NaN, or an unequal integer."""
    if np.array_equal(actual, expected):
        return 0.0
    if expected.dtype.kind != "f":
        return np.inf
    with np.errstate(all="ignore"):
        error = float(np.abs(actual - expected).max() / np.abs(expected).max())
    return np.inf if np.isnan(error) else error


def onnx_runtime(path: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


@dataclass
class Trial:
    backend: str
    threads: int
    strict: bool
    error: float = 0.0
    sessions: list["minnow.Session"] = field(default_factory=list)

    def session(self, path: Path, shapes: Mapping[str, tuple[int, ...]] | None = None) -> "minnow.Session":
        """Goes by way of a .minnow file, as an app would."""
        import minnow

        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            converted = Path(folder) / "model.minnow"
            minnow.convert(path, converted, shapes=shapes)
            session = minnow.Session(converted, backend=self.backend, threads=self.threads, strict=self.strict)
        self.sessions.append(session)
        return session

    def compare(self, actual: Tensors, expected: Tensors, model: str = "") -> None:
        require(list(actual) == list(expected), f"the outputs are {list(actual)}, not {list(expected)}")
        for name, theirs in expected.items():
            found, wanted = (f"{array.dtype}{list(array.shape)}" for array in (actual[name], theirs))
            require(found == wanted, f'"{name}" is {found}, not {wanted}')
            error = error_of(actual[name], theirs)
            require(error <= TOLERANCE, f'"{name}" ({found}) has an error of {error:.1e} {model}'.rstrip())
            self.error = max(self.error, error)

    def runner(self, path: Path, theirs: Path | None = None) -> Runner:
        """Gives Minnow's outputs from one session, having compared them with ONNX Runtime's for the same inputs.

        ONNX Runtime runs `theirs`, if there is one.
        """
        session, reference = self.session(path), onnx_runtime(theirs or path)

        def run(inputs: Tensors) -> Tensors:
            outputs: Tensors = session.run(inputs)
            self.compare(outputs, reference(inputs))
            return outputs

        return run

    def summary(self) -> str:
        fallbacks = sum(len(session.warnings) for session in self.sessions)
        return f"error {self.error:.1e}, {self.sessions[0].device}, {fallbacks} fallback warning(s)"
