"""MNN models for the tests, made by MNN's own converter."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import minnow


def through_mnn(source, *flags, path="m.mnn"):
    """The package's `mnnconvert` command would report each conversion to its makers."""
    call = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    files = ["-f", Path(source).suffix[1:].upper(), "--modelFile", source, "--MNNModel", path]
    result = subprocess.run([sys.executable, "-S", "-c", call, *files, *map(str, flags)], capture_output=True, env={"PYTHONPATH": ":".join(sys.path)})
    assert Path(path).exists(), result.stdout
    return path


def run_narrowed(path, feeds, **options):
    """MNN has int32 for int64 and bool, and drops inputs that nothing reads."""
    session = minnow.Session(path, threads=1, **options)
    return session.run({port.name: np.asarray(feeds[port.name], port.dtype) for port in session.inputs})
