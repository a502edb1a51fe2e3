"""The `models sweep` command: seeded architectures through both of PyTorch's exporters, with a dynamic batch."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import chosen
from bench.models.architectures import ARCHITECTURES
from bench.models.checker import Check, Checker, run_checks, staged
from bench.runtimes import Tensors

BATCHES = (1, 3)
TRACED_BATCH = 2  # It differs from both BATCHES, so that a size baked into the export shows.


def exported(folder: Path, name: str, exporter: str) -> Path:
    """Returns NAME.EXPORTER.onnx. An .npz beside it holds the inputs and PyTorch's outputs, as "BATCH/TENSOR"."""
    path = folder / f"{name}.{exporter}.onnx"
    if path.exists():
        return path

    import torch

    from bench.export import export
    from bench.models.seeding import samples, seeded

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


def stored_tensors(path: Path, name: str, batch: int) -> list[Tensors]:
    """Returns the inputs of an export at this batch size, and PyTorch's outputs."""
    with np.load(path.with_suffix(".npz")) as stored:
        ports = ARCHITECTURES[name].inputs, ARCHITECTURES[name].outputs
        return [{key: stored[f"{batch}/{key}"] for key in keys} for keys in ports]


def check(checker: Checker, path: Path, name: str, fixed: bool) -> str:
    batches = BATCHES[:1] if fixed else BATCHES
    shapes = {key: (batches[0], *shape) for key, shape in ARCHITECTURES[name].inputs.items()}
    session = checker.session(path, shapes if fixed else None)
    for inputs, expected in (stored_tensors(path, name, batch) for batch in batches):
        checker.compare(session.run(inputs), expected)
    return f"batch {' and '.join(map(str, batches))}"


def prepare(name: str, exporter: str, fixed: bool, folder: Path) -> Check:
    path = exported(folder, name, exporter)
    return lambda checker: check(checker, path, name, fixed)


def run(args: Namespace) -> None:
    pairs = [(name, exporter) for name in chosen(args.models, ARCHITECTURES) for exporter in args.exporters]
    run_checks(args, {".".join(pair): partial(prepare, *pair, args.fixed) for pair in pairs})
