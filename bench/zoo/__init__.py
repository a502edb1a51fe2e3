"""The `zoo` commands: export the ten benchmark models, check them on each backend, and time a resize."""

import shlex
import sys
import tempfile
import time
from argparse import Namespace
from itertools import permutations
from pathlib import Path
from statistics import median

import numpy as np

from bench import chosen, existing, output_of
from bench.results import Table
from bench.runtimes import TOLERANCE, relative_error
from bench.workloads import from_zoo

DYNAMIC_MINILM = "minilm_l6.dynamic.onnx"
BERT_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
BERT_SHAPES = ((1, 8), (1, 128), (2, 256), (4, 33), (8, 64))


def export(args: Namespace) -> None:
    from bench.zoo import models

    args.zoo.mkdir(parents=True, exist_ok=True)
    for name in chosen(args.models, models.MODELS):
        models.write(name, path := args.zoo / f"{name}.onnx", args.batch)
        print(output_of(args.build / "minnow", "convert", path, "-o", path.with_suffix(".minnow")), end="", flush=True)
        if name == "minilm_l6":
            models.write_dynamic_minilm(args.zoo / DYNAMIC_MINILM)


def check(args: Namespace) -> None:
    """Runs each model with --strict, and compares its output with PyTorch's. It needs NumPy alone."""
    passed = True
    for backend in args.backends:
        for workload in from_zoo(args.zoo, args.models):
            model = workload.model.with_suffix(".minnow")
            with tempfile.TemporaryDirectory() as folder:
                files = model, "--input", model.with_suffix(".input.npy"), "--output-dir", folder
                program = *shlex.split(args.emulator), args.build / "minnow"
                said = output_of(*program, "run", *files, "--backend", backend, "--strict", *args.flags)
                error = relative_error(np.load(Path(folder) / "output_0.npy"), workload.expected["output"])
            passed &= error <= TOLERANCE
            status = "ok" if error <= TOLERANCE else "WRONG"
            print(f"{status:5} {workload.name:20} error {error:.1e}, {said.splitlines()[0]}", flush=True)
    sys.exit(0 if passed else 1)


def resize(args: Namespace) -> None:
    """Resizes from each shape to each other. An untimed run comes first, as in an app, so the caches are cold."""
    import minnow

    table = Table("Resize, 1 thread", {"Worst ms": ".1f"})
    for model in args.files or [existing(args.zoo / DYNAMIC_MINILM, "zoo export")]:
        session = minnow.Session(model, backend=args.backend, threads=1)
        times: dict[str, list[float]] = {}
        for source, target in list(permutations(BERT_SHAPES, 2)) * args.rounds:
            session.run(dict.fromkeys(BERT_INPUTS, np.ones(source, np.int64)))
            start = time.perf_counter()
            session.resize(dict.fromkeys(BERT_INPUTS, target))
            ms = (time.perf_counter() - start) * 1e3
            for label in "all shapes", f"to {target[0]}x{target[1]}":
                times.setdefault(label, []).append(ms)
        for label, each in sorted(times.items()):
            table.add(f"`{model.name}`, {label}", {"Median ms": median(each), "Worst ms": max(each)})
        table.note = f"The device is {session.device}. The target is under 2 ms."
    table.save(args, args.backend)
