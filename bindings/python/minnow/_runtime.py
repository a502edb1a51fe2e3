"""Converting, loading and running a model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
import numpy.typing as npt

from . import _native

Path: TypeAlias = str | PathLike[str]
Shapes: TypeAlias = Mapping[str, Sequence[int]]
Arrays: TypeAlias = dict[str, npt.NDArray[Any]]
Raw: TypeAlias = tuple[str, list[int], npt.NDArray[np.uint8]]


class FallbackWarning(UserWarning):
    """A session differs from what was asked for: a backend was skipped, or a node left the GPU."""


class Options(TypedDict, total=False):
    """The flags of `minnow run`, by the same names, and `outputs` and `states` as in ScheduleConfig."""

    backend: str | Sequence[str]
    device: int
    threads: int
    cores: Literal["big", "all"]
    spin_microseconds: int
    precision: Literal["high", "low"]
    strict: bool
    tune: Literal["none", "fast", "wide", "heavy"]
    tune_seconds: float
    cache: Path | None
    storage: Literal["auto", "image", "buffer"]
    isa: str
    seed: int | None
    shapes: Shapes | None
    outputs: Sequence[str]
    states: Mapping[str, str]


@dataclass(frozen=True)
class Port:
    """An input or output. A dynamic size is its name. NumPy's float32 stands in for bfloat16, and 8 bits for 4."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]


@dataclass(frozen=True)
class Kernel:
    """`nodes` are the source model's. `reason` says why the chosen backend does not run it, if it does not."""

    backend: str
    name: str
    nodes: list[str]
    reason: str


def convert(
    source: Path,
    output: Path,
    *,
    shapes: Shapes | None = None,
    allow_custom_ops: bool = False,
    signature: str = "",
    state: bool = False,
    limits: Mapping[str, float] | None = None,
) -> None:
    """Writes a .minnow file. The options are those of `minnow convert`; `shapes` fixes the shapes of inputs."""
    _native.convert(source, output, as_lists(shapes), allow_custom_ops, signature, state, as_limits(limits))


class Interpreter:
    """A model's file, or the bytes of a .minnow one. Its sessions share devices, threads and packed weights."""

    def __init__(self, model: Path | bytes, *, limits: Mapping[str, float] | None = None) -> None:
        """`limits` has any of rank, elements, nodes, nesting, trips and memory, as `--limit` does."""
        given = as_limits(limits)
        self._model = _native.Model.load(model, given) if isinstance(model, bytes) else _native.Model.open(model, given)
        self.inputs = [to_port(*port) for port in self._model.inputs()]
        self.optional_inputs = [to_port(*port) for port in self._model.optional_inputs()]
        self.outputs = [to_port(*port) for port in self._model.outputs()]
        self.metadata = self._model.metadata()

    def create_session(self, **options: Unpack[Options]) -> "Session":
        return Session(self, **options)


class Session:
    """A model placed on a backend. A run releases the GIL; threads that share one session take turns."""

    def __init__(self, model: Interpreter | Path | bytes, **options: Unpack[Options]) -> None:
        interpreter = model if isinstance(model, Interpreter) else Interpreter(model)
        self._session = _native.Session(interpreter._model, to_config(options))
        self.inputs = [to_port(*port) for port in self._session.inputs()]
        self.optional_inputs = [to_port(*port) for port in self._session.optional_inputs()]
        self.outputs = [to_port(*port) for port in self._session.outputs()]
        self.device = self._session.device()
        self.warnings = self._session.warnings()
        for warning in self.warnings:
            warnings.warn(warning, FallbackWarning, stacklevel=2)

    @property
    def kernels(self) -> list[Kernel]:
        """In the order in which they run."""
        return [Kernel(*kernel) for kernel in self._session.kernels()]

    def run(self, inputs: Mapping[str, npt.ArrayLike]) -> Arrays:
        """Resizes to the inputs if need be. The outputs are new arrays, in the model's order."""
        required, optional = split_optional(self.optional_inputs, inputs)
        return from_raw(self.outputs, self._session.run(to_raw(self.inputs, required), optional))

    def resize(self, shapes: Shapes) -> None:
        """Plans for these shapes ahead of the run that has them."""
        self._session.resize(as_lists(shapes))

    def reset_state(self) -> None:
        """Gives the state its first values, and starts seeded noise again."""
        self._session.reset_state()

    def cancel(self) -> None:
        """From another thread: the run in progress, if any, raises an Error."""
        self._session.cancel()


def as_lists(shapes: Shapes | None) -> dict[str, list[int]]:
    return {name: [int(size) for size in shape] for name, shape in (shapes or {}).items()}


def as_limits(limits: Mapping[str, float] | None) -> dict[str, int]:
    return {name: int(value) for name, value in (limits or {}).items()}


def to_port(name: str, dtype: str, shape: list[str]) -> Port:
    return Port(name, np.dtype(dtype), tuple(int(size) if size.isdigit() else size for size in shape))


def to_config(options: Options) -> _native.Config:
    flags = []
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"there is no option {name!r}; there are {', '.join(Options.__annotations__)}")
        if name not in ("shapes", "outputs", "states") and value is not None:
            text = ",".join(value) if isinstance(value, list | tuple) else value
            flags.append(f"--{name.replace('_', '-')}={text}")
    outputs, states = list(options.get("outputs", ())), dict(options.get("states", {}))
    return _native.Config(flags, as_lists(options.get("shapes")), outputs, states)


def to_raw(ports: list[Port], arrays: Mapping[str, npt.ArrayLike]) -> list[Raw]:
    """Python's own numbers and lists take the port's type. An array must have it."""
    if arrays.keys() != {port.name for port in ports}:
        raise _native.Error(f"the model takes {[port.name for port in ports]}, and was given {list(arrays)}")
    raw = []
    for port in ports:
        array = np.asarray(arrays[port.name], None if hasattr(arrays[port.name], "dtype") else port.dtype)
        dtype = np.dtype(np.float32) if array.dtype.name == "bfloat16" else array.dtype
        if dtype.type is not port.dtype.type and dtype != port.dtype:
            raise _native.Error(f'"{port.name}" must be {port.dtype}, not {array.dtype}')
        flat = np.require(array, port.dtype, ("C", "A")).reshape(-1)
        raw.append((port.dtype.name, list(array.shape), flat.view(np.uint8)))
    return raw


def split_optional(
    ports: list[Port], arrays: Mapping[str, npt.ArrayLike]
) -> tuple[Mapping[str, npt.ArrayLike], dict[str, Raw]]:
    """Returns the arrays that are for none of these optional inputs, and the others by name."""
    optional = {port.name: to_raw([port], {port.name: arrays[port.name]})[0] for port in ports if port.name in arrays}
    return {name: array for name, array in arrays.items() if name not in optional}, optional


def from_raw(ports: list[Port], raw: list[Raw]) -> Arrays:
    return {port.name: data.view(dtype).reshape(shape) for port, (dtype, shape, data) in zip(ports, raw, strict=True)}
