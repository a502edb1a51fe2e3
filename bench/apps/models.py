"""The fifteen app models: small, with seeded weights, and in the shapes that apps ship."""

import warnings
from pathlib import Path

import numpy as np
import torch

from bench.apps import audio, photo, vision
from bench.apps.parts import App

MODELS = {build.__name__: build for module in (vision, photo, audio) for build in module.MODELS}


def seeded(name: str) -> App:
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)  # The fast path cannot be exported.
    net, inputs = MODELS[name]()
    return net.eval(), inputs


def write(name: str, path: Path) -> None:
    """Writes the model as ONNX, and its inputs beside it."""
    net, inputs = seeded(name)
    arrays = {f"x{i}": tensor.numpy() for i, tensor in enumerate(inputs)}
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(net, inputs, path, input_names=list(arrays), dynamo=False, opset_version=17)
    np.savez(path.with_suffix(".npz"), **arrays)
