# mypy: allow-subclassing-any
"""The few parts from which the app models are written."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

App = tuple[nn.Module, tuple[Tensor, ...]]  # A model, and its inputs.


class Net(nn.Module):
    """A module made of a forward function, which takes the module first, and of named parts."""

    def __init__(self, forward: Callable[..., Any], **parts: Tensor | nn.Module | list[nn.Module]) -> None:
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            if isinstance(part, torch.Tensor):
                self.register_buffer(name, part)
            else:
                self.add_module(name, nn.ModuleList(part) if isinstance(part, list) else part)

    def forward(self, *inputs: Tensor) -> object:
        return self.function(self, *inputs)


def conv_norm(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1, activation: type = nn.ReLU
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


def residual(*layers: nn.Module) -> nn.Module:
    return Net(lambda m, x: x + m.body(x), body=nn.Sequential(*layers))


def bilinear(x: Tensor, scale: float = 2, align_corners: bool = False) -> Tensor:
    return functional.interpolate(x, scale_factor=float(scale), mode="bilinear", align_corners=align_corners)


def nearest(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)
