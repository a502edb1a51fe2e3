# mypy: allow-subclassing-any
"""The zoo's architectures, with seeded weights under which every layer shows in the output."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torchvision
from timm.models.vision_transformer import VisionTransformer, vit_small_patch16_224
from torch import nn
from transformers import BertConfig, BertModel

from bench.export import calibrate_batch_norms, export, noise_images
from bench.zoo.yolo import Yolo11n


def images(count: int, side: int = 224) -> torch.Tensor:
    return noise_images((count, 3, side, side), (1, 4, 16, side // 4, side))


def tokens(count: int) -> torch.Tensor:
    return torch.randint(BertConfig().vocab_size, (count, 128))


class MiniLm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
        self.bert = BertModel(config, add_pooling_layer=False)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        """Takes the tokens, and perhaps their mask and their types."""
        return self.bert(*inputs).last_hidden_state


class Model(NamedTuple):
    build: Callable[[], nn.Module]
    sample: Callable[[int], torch.Tensor] = images  # Returns an input of that batch size.
    gain: float = 1  # This scales He's initial weights.


MODELS = {
    "mobilenet_v2": Model(torchvision.models.mobilenet_v2),
    "mobilenet_v3_large": Model(torchvision.models.mobilenet_v3_large),
    "squeezenet1_1": Model(torchvision.models.squeezenet1_1),
    "shufflenet_v2": Model(torchvision.models.shufflenet_v2_x1_0),
    "efficientnet_b0": Model(torchvision.models.efficientnet_b0),
    "resnet18": Model(torchvision.models.resnet18),
    "resnet50": Model(torchvision.models.resnet50),
    "vit_s16": Model(vit_small_patch16_224),
    "minilm_l6": Model(MiniLm, tokens, gain=0.5),  # With more gain, attention makes all tokens alike.
    "yolo11n": Model(partial(Yolo11n, 640), partial(images, side=640)),
}


def seeded(name: str) -> nn.Module:
    torch.manual_seed(0)
    model = MODELS[name].build()
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(module.weight).data.mul_(MODELS[name].gain)
            if module.bias is not None:
                nn.init.normal_(module.bias, std=0.1)
        elif isinstance(module, nn.LayerNorm):
            nn.init.uniform_(module.weight, 0.5, 1.5)
            nn.init.normal_(module.bias, std=0.3)
        elif isinstance(module, VisionTransformer):
            nn.init.normal_(module.cls_token)
            nn.init.normal_(module.pos_embed)
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            nn.init.uniform_(norm.weight, 0.5, 1.5)
            nn.init.normal_(norm.bias, std=0.3)
    calibrate_batch_norms(model, MODELS[name].sample(16))
    return model


def write(name: str, path: Path, batch: int) -> None:
    """Writes the ONNX file, and beside it an input and PyTorch's output for that input."""
    model, x = seeded(name), MODELS[name].sample(batch)
    with torch.no_grad():
        np.save(path.with_suffix(".output.npy"), model(x).numpy())
    np.save(path.with_suffix(".input.npy"), x.numpy())
    export(model, path, {"input": (x, {})}, ["output"])


def write_dynamic_minilm(path: Path) -> None:
    """Writes MiniLM as it is published: with a mask and token types, and a dynamic batch size and length."""
    model, ids = seeded("minilm_l6"), tokens(2)
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "token_type_ids": torch.zeros_like(ids)}
    export(model, path, {name: (x, {0: "batch", 1: "length"}) for name, x in inputs.items()}, ["output"])
