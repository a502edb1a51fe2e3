"""Runs each exported model with --strict, and compares its output with PyTorch's."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt

TOLERANCE = 1e-3


def error_of(actual: npt.NDArray[np.float32], model: Path) -> float:
    """The largest difference from PyTorch's output, as a share of its largest value."""
    expected = np.load(model.with_suffix(".output.npy"))
    if actual.shape != expected.shape:
        return float("inf")
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def check(minnow: list[str], models: list[Path], backends: list[str], flags: list[str]) -> bool:
    passed = True
    for backend in backends:
        for model in models:
            with tempfile.TemporaryDirectory() as folder:
                files = ["--input", str(model.with_suffix(".input.npy")), "--output-dir", folder]
                command = [*minnow, "run", str(model), *files, "--backend", backend, "--strict", *flags]
                report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
                error = error_of(np.load(Path(folder) / "output_0.npy"), model)
            right = error <= TOLERANCE
            passed = passed and right
            print(
                f"{'ok' if right else 'WRONG':5} {model.stem:20} error {error:.1e}, {report.splitlines()[0]}",
                flush=True,
            )
    return passed
