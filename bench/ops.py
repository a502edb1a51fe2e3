"""The `ops` command: each op family alone beside ONNX Runtime, since a whole model can hide a slow op.

Both runtimes share this process, as starting two for each case would take longer than timing it.
"""

import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np
import onnx

from bench.op_cases import CASES
from bench.op_graphs import build
from bench.results import Table
from bench.runtimes import MINNOW, TOLERANCE, Settings, Tensors, describe, onnx_runtime, open_minnow, relative_error
from bench.timing import Result, medians, take_turn

PEER = "ONNX Runtime"
TURN_SECONDS = 0.02


def compare(path: Path, inputs: Tensors, settings: Settings, rounds: int) -> dict[str, float | str]:
    ours, theirs = open_minnow(path, inputs, [], settings), onnx_runtime(path, settings.threads, spins_after=False)
    error = max(relative_error(*pair) for pair in zip(ours(), theirs(inputs).values(), strict=True))
    if not error < TOLERANCE:
        sys.exit(f"error: Minnow on {path.stem}: off by {error:.0e}")
    results = {MINNOW: Result(), PEER: Result()}
    for _ in range(rounds):
        take_turn(ours, results[MINNOW], seconds=TURN_SECONDS)
        take_turn(lambda: theirs(inputs), results[PEER], seconds=TURN_SECONDS)
    return medians(results) | {"Speed-up": results[PEER].ms / results[MINNOW].ms}


def measure(args: Namespace) -> None:
    settings = Settings(args.threads, args.isa)
    table = Table(f"Median ms, {settings}", {MINNOW: ".3f", PEER: ".3f"}, f"{describe([MINNOW, PEER], args.isa)}.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name, case in CASES.items():
            if args.only and not any(word in name for word in args.only):
                continue
            model, inputs = build(case)
            onnx.save(model, path := folder / f"{name}.onnx")
            if args.keep:
                np.savez(path.with_suffix(".npz"), allow_pickle=False, **inputs)
            table.add(name, compare(path, inputs, settings, args.rounds))
    table.summarize("Speed-up")
    if args.only:
        print(f"\n{table.markdown()}")  # Some of the cases must not replace the saved table of all.
    else:
        table.save(args, *settings.variant)
