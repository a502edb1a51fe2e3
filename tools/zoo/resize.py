"""Times `Session.resize` on a MiniLM with a dynamic batch and length, from each shape to each other."""

import statistics
import time
from itertools import permutations
from pathlib import Path

import numpy as np

import minnow

INPUTS = ("input_ids", "attention_mask", "token_type_ids")
SHAPES = ((1, 8), (1, 128), (2, 256), (4, 33), (8, 64))
TARGET_MS = 2


def resize(model: Path, backend: str, turns: int) -> None:
    """Each resize follows an untimed run, as it would in an app, and so meets cold caches."""
    session = minnow.Session(model, backend=backend, threads=1)
    times: dict[tuple[int, int], list[float]] = {shape: [] for shape in SHAPES}
    for source, target in list(permutations(SHAPES, 2)) * turns:
        session.run(dict.fromkeys(INPUTS, np.ones(source, np.int64)))
        start = time.perf_counter()
        session.resize(dict.fromkeys(INPUTS, target))
        times[target].append((time.perf_counter() - start) * 1e3)
    rows = {f"to {batch}x{length}": own for (batch, length), own in times.items()}
    rows["all"] = [one for own in times.values() for one in own]
    print(f"{model.name} on {session.device}; the target is under {TARGET_MS} ms\n{'':10} median ms   worst ms")
    for label, own in rows.items():
        print(f"{label:10} {statistics.median(own):9.3f} {max(own):10.3f}")
