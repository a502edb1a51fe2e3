"""Times Minnow and ONNX Runtime on the CPU, taking turns so that both meet the same machine."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnxruntime
from check import TOLERANCE, error_of

import minnow

Runner = Callable[[npt.NDArray[np.generic]], npt.NDArray[np.float32]]

RUNS_A_TURN = 8
REST_SECONDS = 0.15  # Long enough for the idle threads of the last runtime to stop spinning.


def minnow_runtime(model: Path, threads: int) -> Runner:
    session = minnow.Session(model, backend="cpu", threads=threads)
    return lambda x: np.asarray(session.run({"input": x})["output"])


def onnx_runtime(model: Path, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.with_suffix(".onnx"), options, providers=["CPUExecutionProvider"])
    return lambda x: np.asarray(session.run(None, {"input": x})[0])


def median_times(runners: list[Runner], model: Path, turns: int) -> list[float]:
    """In milliseconds. The first two runs of a turn warm the caches, and do not count."""
    x = np.load(model.with_suffix(".input.npy"))
    for runner in runners:
        if not error_of(runner(x), model) <= TOLERANCE:
            raise RuntimeError(f"{model.stem} gives a wrong result")
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(turns):
        for runner, own in zip(runners, times, strict=True):
            time.sleep(REST_SECONDS)
            for run in range(-2, RUNS_A_TURN):
                start = time.perf_counter()
                runner(x)
                if run >= 0:
                    own.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(own) for own in times]


def compare(models: list[Path], thread_counts: list[int], turns: int) -> None:
    for threads in thread_counts:
        print(f"{threads} thread(s){'':9}  Minnow ms   ONNX Runtime {onnxruntime.__version__} ms   ratio")
        ratios = []
        for model in models:
            ours, theirs = median_times([minnow_runtime(model, threads), onnx_runtime(model, threads)], model, turns)
            ratios.append(ours / theirs)
            print(f"{model.stem:20} {ours:10.2f} {theirs:24.2f} {ratios[-1]:7.2f}", flush=True)
        print(f"{'geometric mean':56} {statistics.geometric_mean(ratios):7.2f}\n")
