"""`minnow quantize` as a function."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from . import _native
from ._runtime import as_limits


class QuantizationWarning(UserWarning):
    """A sample was skipped, or a scale serves its values badly."""


@dataclass(frozen=True)
class Layer:
    name: str
    error: float  # With no other layer quantized.
    in_float: bool


@dataclass(frozen=True)
class Quantization:
    """The times and the error are NaN, and there are no layers, if the model does not run on seeded inputs."""

    bytes: int
    float_bytes: int
    ms: float
    float_ms: float
    error: float  # The distance from the float model's output, as a share of that one's length.
    layers: list[Layer]  # Those that lose most come first.


def quantize(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    mode: Literal["fp16", "w8", "w4", "dynamic", "static"],
    *,
    calibration: str | os.PathLike[str] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    method: Literal["minmax", "percentile", "kl"] | None = None,
    percentile: float | None = None,
    bias_correction: bool = True,
    max_error: float | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    threads: int | None = None,
    limits: Mapping[str, float] | None = None,
    progress: bool = True,
) -> Quantization:
    """Writes a smaller .minnow file of a model in any format. The arguments are those of the command."""
    given = {
        "mode": mode,
        "calibration": None if calibration is None else os.fspath(calibration),
        "mean": None if mean is None else ",".join(map(str, mean)),
        "std": None if std is None else ",".join(map(str, std)),
        "method": method,
        "percentile": percentile,
        "max-error": max_error,
        "threads": threads,
    }
    flags = [f"--{name}={value}" for name, value in given.items() if value is not None]
    size, float_size, ms, float_ms, error, layers = _native.quantize(
        source,
        output,
        flags if bias_correction else [*flags, "--no-bias-correction"],
        {name: list(shape) for name, shape in (shapes or {}).items()},
        as_limits(limits),
        progress,
        lambda message: warnings.warn(message, QuantizationWarning, stacklevel=3),
    )
    return Quantization(size, float_size, ms, float_ms, error, [Layer(*layer) for layer in layers])
