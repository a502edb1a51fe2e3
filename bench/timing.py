"""Times several candidates in interleaved rounds, so that a drift in the machine's speed affects them all alike.

Each runtime has a process of its own, which is stopped between its turns so that its spinning threads slow no other.
"""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

from bench.runtimes import MINNOW, RUNTIMES, Settings, relative_error
from bench.workloads import Workload

TURN_SECONDS = 0.1
Candidate = tuple[str, Workload, Settings]  # The first is a key of RUNTIMES.


@dataclass
class Result:
    failure: str = ""
    error: float = 0
    first_ms: float = 0  # From opening the file to the first result.
    peak_mb: float = 0  # Peak resident memory, beyond what the process held after importing the runtime.
    resident_mb: float = 0  # Resident memory after the first run, counted the same way.
    run_ms: list[float] = field(default_factory=list)
    cpu_ms: list[float] = field(default_factory=list)  # CPU time of all threads, from one run's start to the next's.

    @property
    def ms(self) -> float:
        return median(self.run_ms)


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6


def take_turn(run: Callable[[], object], result: Result, period: float = 0, seconds: float = TURN_SECONDS) -> None:
    """Times `run` for `seconds`. With a `period` in seconds, a run starts only that often, and a turn has 20."""
    run()  # This fills the caches and wakes the threads.
    time.sleep(period)
    end = time.perf_counter() + (20 * period or seconds)
    while (start := time.perf_counter()) < end:
        busy = time.process_time()
        run()
        result.run_ms.append((time.perf_counter() - start) * 1e3)
        if period:
            time.sleep(max(0, start + period - time.perf_counter()))
        result.cpu_ms.append((time.process_time() - busy) * 1e3)


def serve(pipe: Connection, candidate: Candidate, path: Path, period: float) -> None:
    """Runs in a candidate's process. Sends the result so far after the first run, and after each turn."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    (name, workload, settings), result = candidate, Result()
    import_module(RUNTIMES[name].module)
    Path("/proc/self/clear_refs").write_text("5")
    resident, start = megabytes("VmRSS"), time.perf_counter()
    try:
        run = RUNTIMES[name].open(path, workload.inputs, list(workload.expected), settings)
        pairs = zip(run(), workload.expected.values(), strict=True)
        result.first_ms = (time.perf_counter() - start) * 1e3
        result.peak_mb, result.resident_mb = megabytes("VmHWM") - resident, megabytes("VmRSS") - resident
        result.error = max(relative_error(actual.reshape(expected.shape), expected) for actual, expected in pairs)
        if not result.error < workload.tolerance:
            result.failure = f"off by {result.error:.0e}"
    except Exception:
        result.failure = "fails"
    pipe.send(result)
    while pipe.recv():
        take_turn(run, result, period)
        pipe.send(result)


class Worker:
    """A candidate's process, which lives until `stack` closes."""

    def __init__(self, candidate: Candidate, period: float, stack: ExitStack) -> None:
        try:
            path = RUNTIMES[candidate[0]].converted(candidate[1].model)
        except (subprocess.CalledProcessError, OSError, RuntimeError):
            self.result = Result("cannot convert")
            return
        self.pipe, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, candidate, path, period))
        process.start()
        stack.callback(process.join)
        stack.callback(process.kill)
        theirs.close()
        self.pid = process.pid or 0
        self.wait()

    def wait(self) -> None:
        try:
            self.result = self.pipe.recv()
            os.kill(self.pid, signal.SIGSTOP)
        except EOFError:
            self.result = Result("crashes")


def measure(candidates: Mapping[str, Candidate], rounds: int, period: float = 0) -> dict[str, Result]:
    """Returns each candidate's result under its label. A peer may fail, but a failure of Minnow ends the program."""
    with ExitStack() as stack:
        workers = {label: Worker(candidate, period, stack) for label, candidate in candidates.items()}
        for worker in [*workers.values()] * rounds:
            if not worker.result.failure:
                os.kill(worker.pid, signal.SIGCONT)
                worker.pipe.send(True)
                worker.wait()
    for label, (name, workload, _) in candidates.items():
        if name == MINNOW and workers[label].result.failure:
            sys.exit(f"error: Minnow on {workload.model}: {workers[label].result.failure}")
    return {label: worker.result for label, worker in workers.items()}


def medians(results: Mapping[str, Result]) -> dict[str, float | str]:
    return {label: result.failure or result.ms for label, result in results.items()}


def working(results: Mapping[str, Result], labels: Iterable[str]) -> list[Result]:
    return [results[label] for label in labels if not results[label].failure]
