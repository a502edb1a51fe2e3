# mypy: allow-subclassing-any
"""Writes a PyTorch model as ONNX, through either exporter, and leaves the result as the exporter made it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

Call = Callable[..., Sequence[torch.Tensor]]
Axes = Mapping[int, str]


class Flat(nn.Module):
    """Tensors in and tensors out, which both exporters take: `call(model, *inputs)` gives the outputs."""

    def __init__(self, model: nn.Module, call: Call) -> None:
        super().__init__()
        self.model = model
        self.call = call
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.call(self.model, *inputs))


def export(
    model: Flat,
    path: Path,
    inputs: Mapping[str, tuple[torch.Tensor, Axes]],
    outputs: Sequence[str],
    dynamo: bool = False,
) -> None:
    """Each input is an example and the names of its dynamic axes."""
    options: dict[str, Any]
    if dynamo:
        options = {"dynamic_shapes": (tuple(axes for _, axes in inputs.values()),)}
    else:
        options = {"dynamic_axes": {name: axes for name, (_, axes) in inputs.items()}, "opset_version": 17}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(example for example, _ in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamo=dynamo,
            verbose=False,
            **options,
        )
