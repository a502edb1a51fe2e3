# mypy: allow-subclassing-any
"""Exports PyTorch models to ONNX through either exporter, with no simplifier, and helps to seed them."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

Call = Callable[..., Sequence[torch.Tensor]]
Axes = Mapping[int, str]
Inputs = Mapping[str, tuple[torch.Tensor, Axes]]  # Each input has an example, and the names of its dynamic axes.


class Flat(nn.Module):
    """Wraps a model so that it takes and returns only tensors. `call(model, *inputs)` returns the outputs."""

    def __init__(self, model: nn.Module, call: Call) -> None:
        super().__init__()
        self.model = model
        self.call = call
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.call(self.model, *inputs))


def export(model: nn.Module, path: Path, inputs: Inputs, outputs: Sequence[str], dynamo: bool = False) -> None:
    examples, axes = zip(*inputs.values(), strict=True)
    options: dict[str, Any] = {"input_names": list(inputs), "output_names": list(outputs), "dynamo": dynamo}
    if dynamo:
        options |= {"dynamic_shapes": (axes,)}
    else:
        options |= {"dynamic_axes": dict(zip(inputs, axes, strict=True)), "opset_version": 17}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, examples, path, verbose=False, **options)


def noise_images(shape: Sequence[int], scales: Sequence[int]) -> torch.Tensor:
    """Returns noise with structure at each scale. White noise would look the same to any global pool."""
    layers = (torch.randn(*shape[:2], size, size) for size in scales)
    return torch.stack([nn.functional.interpolate(x, shape[2:], mode="bilinear") for x in layers]).sum(0) / 2


def calibrate_batch_norms(model: nn.Module, *inputs: torch.Tensor) -> None:
    """Sets each batch norm's statistics to those of this batch, and leaves the model in evaluation mode."""
    for norm in model.eval().modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.reset_running_stats()
            norm.momentum = None  # This selects a plain mean over the batches.
            norm.train()
    with torch.no_grad():
        model(*inputs)
    model.eval()
