"""Post-training quantization to fp16, int8 or int4: quantize(), which is `minnow quantize`, and its report."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from . import _native
from ._runtime import as_keywords, as_limits, as_lists


class QuantizationWarning(UserWarning):
    """A calibration sample was skipped, or a quantization scale fits its values badly."""


@dataclass(frozen=True)
class Layer:
    """Reports one layer's sensitivity. `error` is the model's error when only this layer is quantized."""

    name: str
    error: float
    in_float: bool


@dataclass(frozen=True)
class Quantization:
    """Compares the quantized model with the float one in size, CPU time and accuracy.

    If the model fails on seeded inputs, the times and the error are NaN, and `layers` is empty.
    """

    bytes: int
    float_bytes: int
    ms: float
    float_ms: float
    error: float  # This is the L2 distance from the float model's output, relative to that output's L2 norm.
    layers: list[Layer]  # The most sensitive layers come first.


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
    """Quantizes a model of any format to a .minnow file, as `minnow quantize` does, and returns the report.

    The modes fp16, w8 and w4 quantize only the weights. dynamic and static also use int8 activations, and static needs
    `calibration`, a folder of sample inputs. `max_error` keeps the most sensitive layers in float until it is met.
    """
    options = {"mode": mode, "calibration": calibration, "mean": mean, "std": std, "method": method}
    size, float_size, ms, float_ms, error, layers = _native.quantize(
        source,
        output,
        as_keywords({**options, "percentile": percentile, "max_error": max_error, "threads": threads}),
        bool(bias_correction),
        as_lists(shapes),
        as_limits(limits),
        progress,
        lambda message: warnings.warn(message, QuantizationWarning, stacklevel=3),
    )
    return Quantization(size, float_size, ms, float_ms, error, [Layer(*layer) for layer in layers])
