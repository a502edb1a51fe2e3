"""Seeded architectures through both of PyTorch's exporters, with a dynamic batch, beside PyTorch's outputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from architectures import ARCHITECTURES
from staging import staged
from trial import Trial

EXPORTERS = ("torchscript", "dynamo")
BATCHES = (1, 3)
TRACED_BATCH = 2  # Neither of the above, so that a size baked into the export shows.


def exported(folder: Path, name: str, exporter: str) -> Path:
    """NAME.EXPORTER.onnx, and beside it an .npz with "BATCH/TENSOR" for each input and each of PyTorch's outputs."""
    path = folder / f"{name}.{exporter}.onnx"
    if path.exists():
        return path

    import torch
    from exporting import export
    from seeding import samples, seeded

    architecture = ARCHITECTURES[name]
    model = seeded(architecture)
    stored: dict[str, Any] = {}
    for batch in BATCHES:
        tensors = samples(architecture, batch)
        with torch.no_grad():
            tensors |= zip(architecture.outputs, model(*tensors.values()), strict=True)
        stored |= {f"{batch}/{key}": tensor.numpy() for key, tensor in tensors.items()}
    inputs = {key: (tensor, {0: "batch"}) for key, tensor in samples(architecture, TRACED_BATCH).items()}
    with staged(path) as draft:
        np.savez(draft.with_suffix(".npz"), **stored)
        export(model, draft, inputs, architecture.outputs, dynamo=exporter == "dynamo")
    return path


def check(trial: Trial, path: Path, name: str, fixed: bool) -> str:
    architecture = ARCHITECTURES[name]
    batches = BATCHES[:1] if fixed else BATCHES
    shapes = {key: (batches[0], *shape) for key, shape in architecture.inputs.items()}
    session = trial.session(path, shapes if fixed else None)
    with np.load(path.with_suffix(".npz")) as stored:
        for batch in batches:
            actual = session.run({key: stored[f"{batch}/{key}"] for key in architecture.inputs})
            trial.compare(actual, {key: stored[f"{batch}/{key}"] for key in architecture.outputs})
    return f"batch {' and '.join(map(str, batches))}"


def prepare(folder: Path, name: str, exporter: str, fixed: bool) -> Callable[[Trial], str]:
    path = exported(folder, name, exporter)
    return lambda trial: check(trial, path, name, fixed)
