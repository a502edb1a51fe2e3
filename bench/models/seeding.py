"""Seeds the weights and inputs of the sweep's architectures, so that every layer shows in the output."""

import torch
from torch import nn

from bench.export import Flat, calibrate_batch_norms, noise_images
from bench.models.architectures import VOCABULARY, Architecture


def sample(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    if name.endswith("_ids"):
        return torch.randint(VOCABULARY, shape)
    if name.endswith("_mask"):  # Each row has more padding than the last.
        return (torch.arange(shape[1]) < shape[1] - 2 * torch.arange(1, shape[0] + 1)[:, None]).long()
    if name == "pixel_values":
        return noise_images(shape, (1, 4, 16, shape[2]))
    return torch.randn(shape)


def samples(architecture: Architecture, batch: int) -> dict[str, torch.Tensor]:
    return {name: sample(name, (batch, *shape)) for name, shape in architecture.inputs.items()}


def reseed(module: nn.Module) -> None:
    """Libraries start gains at or near zero, and weights so small that a branch would hide in the tolerance."""
    for name, parameter in module.named_parameters(recurse=False):
        if "bias" in name:
            parameter.normal_(std=0.1 if parameter.dim() == 1 else 0.5)
        elif parameter.squeeze().dim() <= 1:
            parameter.uniform_(0.5, 1.5)
        elif isinstance(module, nn.Linear | nn.RNNBase | nn.modules.conv._ConvNd):
            parameter.normal_(std=parameter[0].numel() ** -0.5)
        else:
            parameter.normal_(std=0.5)


def seeded(architecture: Architecture) -> Flat:
    torch.manual_seed(0)
    model = Flat(architecture.build(), architecture.call)
    with torch.no_grad():
        model.apply(reseed)
    calibrate_batch_norms(model, *samples(architecture, 16).values())
    return model
