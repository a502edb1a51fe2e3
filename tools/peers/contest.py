"""Runs one model on several runtimes in turns, each in a process of its own that is stopped between its turns."""

import multiprocessing
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from runtimes import RUNTIMES, Array, Settings, Tensors

TURN_SECONDS = 0.1


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    inputs: Tensors
    expected: Tensors
    tolerance: float = 1e-3


@dataclass(frozen=True)
class Entry:
    runtime: str
    case: Case
    settings: Settings


@dataclass
class Result:
    failure: str = ""
    error: float = 0
    first_ms: float = 0  # From opening the file to the first result.
    peak_mb: float = 0  # Resident, beyond what the process held after importing the runtime.
    resident_mb: float = 0  # The same after the first run.
    run_ms: list[float] = field(default_factory=list)
    cpu_ms: list[float] = field(default_factory=list)  # Of all threads, from the start of a run to that of the next.

    @property
    def median(self) -> float:
        return float(np.median(self.run_ms))


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6


def error_of(actual: Array, expected: Array) -> float:
    return float(np.abs(actual.reshape(expected.shape) - expected).max() / np.abs(expected).max())


def serve(pipe: Connection, entry: Entry, path: Path, period: float) -> None:
    """Sends the result so far after the first run, and after each turn that it is asked for."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    runtime, case, result = RUNTIMES[entry.runtime], entry.case, Result()
    module = import_module(runtime.module)
    Path("/proc/self/clear_refs").write_text("5")
    resident, start = megabytes("VmRSS"), time.perf_counter()
    try:
        run = runtime.open(module, path, case.inputs, list(case.expected), entry.settings)
        outputs = run()
        result.first_ms = (time.perf_counter() - start) * 1e3
        result.peak_mb, result.resident_mb = megabytes("VmHWM") - resident, megabytes("VmRSS") - resident
        error = result.error = np.max([error_of(*pair) for pair in zip(outputs, case.expected.values(), strict=True)])
        if not error <= case.tolerance:
            result.failure = f"off by {error:.0e}"
    except Exception:
        result.failure = "fails"
    pipe.send(result)
    while seconds := pipe.recv():
        run()  # Fills the caches, and wakes the threads.
        time.sleep(period)
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            busy = time.process_time()
            run()
            result.run_ms.append((time.perf_counter() - start) * 1e3)
            if period:
                time.sleep(max(0, start + period - time.perf_counter()))
            result.cpu_ms.append((time.process_time() - busy) * 1e3)
        pipe.send(result)


@dataclass
class Contestant:
    pipe: Connection
    pid: int = 0
    result: Result = field(default_factory=lambda: Result("cannot convert"))

    def wait(self) -> None:
        try:
            self.result = self.pipe.recv()
            os.kill(self.pid, signal.SIGSTOP)
        except EOFError:
            self.result = Result("crashes")

    def take_turn(self, seconds: float) -> None:
        if not self.result.failure:
            os.kill(self.pid, signal.SIGCONT)
            self.pipe.send(seconds)
            self.wait()


@contextmanager
def started(entry: Entry, period: float) -> Iterator[Contestant]:
    ours, theirs = multiprocessing.Pipe()
    try:
        path = RUNTIMES[entry.runtime].converted(entry.case.model)
    except (subprocess.CalledProcessError, OSError, RuntimeError):
        yield Contestant(ours)
        return
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, entry, path, period))
    process.start()
    theirs.close()
    try:
        contestant = Contestant(ours, process.pid or 0)
        contestant.wait()
        yield contestant
    finally:
        process.kill()
        process.join()


def contest(entries: Sequence[Entry], turns: int, period: float = 0) -> list[Result]:
    """With a `period`, a run starts only that often, and a turn has 20 of them."""
    with ExitStack() as stack:
        contestants = [stack.enter_context(started(entry, period)) for entry in entries]
        for _ in range(turns):
            for contestant in contestants:
                contestant.take_turn(20 * period or TURN_SECONDS)
        return [contestant.result for contestant in contestants]
