"""The zoo's architectures, with seeded weights under which every layer shows in the output."""

from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn

NAMES = {
    "mobilenet_v2": "mobilenet_v2",
    "mobilenet_v3_large": "mobilenet_v3_large",
    "squeezenet1_1": "squeezenet1_1",
    "shufflenet_v2": "shufflenet_v2_x1_0",
    "efficientnet_b0": "efficientnet_b0",
    "resnet18": "resnet18",
    "resnet50": "resnet50",
}


def pictures(count: int) -> torch.Tensor:
    """Noise with structure at every scale. Plain noise would look the same to any global pool."""
    layers = (torch.randn(count, 3, size, size) for size in (1, 4, 16, 56, 224))
    return torch.stack([nn.functional.interpolate(layer, size=224, mode="bilinear") for layer in layers]).sum(0) / 2


def seeded(name: str) -> nn.Module:
    torch.manual_seed(0)
    model: nn.Module = torchvision.models.get_model(NAMES[name], weights=None)
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(module.weight)
            if module.bias is not None:
                nn.init.normal_(module.bias, std=0.1)
    model.eval()
    for norm in norms:
        nn.init.uniform_(norm.weight, 0.5, 1.5)
        nn.init.normal_(norm.bias, std=0.3)
        norm.reset_running_stats()
        norm.momentum = None  # The plain mean of the batches that it sees.
        norm.train()
    with torch.no_grad():
        model(pictures(16))
    return model.eval()


def export(name: str, folder: Path) -> None:
    """Writes NAME.onnx, an input, and PyTorch's output for it."""
    model = seeded(name)
    picture = pictures(1)
    with torch.no_grad():
        np.save(folder / f"{name}.output.npy", model(picture).numpy())
    np.save(folder / f"{name}.input.npy", picture.numpy())
    torch.onnx.export(
        model,
        (picture,),
        folder / f"{name}.onnx",
        input_names=["input"],
        output_names=["output"],
        opset_version=17,
        dynamo=False,
    )
