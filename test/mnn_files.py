"""MNN models for the tests, made by MNN's own converter."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import minnow


def run_mnn_converter(*flags):
    """The package's `mnnconvert` command would report each conversion to its makers."""
    call = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    return subprocess.run([sys.executable, "-c", call, *map(str, flags)], capture_output=True).stdout


def through_mnn(source, *flags, path="m.mnn"):
    said = run_mnn_converter("-f", Path(source).suffix[1:].upper(), "--modelFile", source, "--MNNModel", path, *flags)
    assert Path(path).exists(), said
    return path


def run_narrowed(path, feeds, **options):
    """MNN has int32 for int64 and bool, and drops inputs that nothing reads."""
    session = minnow.Session(path, threads=1, **options)
    return session.run({port.name: np.asarray(feeds[port.name], port.dtype) for port in session.inputs})
