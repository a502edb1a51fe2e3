"""Runs that are paced by a sensor, larger inputs, and low precision."""

import statistics
import sys
from dataclasses import replace

import numpy as np
from cases import enlarged
from contest import Case, Entry, contest
from runtimes import MINNOW, Settings


def paced(case: Case, period: float, settings: Settings, turns: int) -> None:
    names = [MINNOW, "ONNX Runtime"]
    print(f"\n{case.name}, every {period * 1e3:.0f} ms, {settings.threads} thread(s)")
    print(f"{'':14} median ms  99th, ms    CPU ms")
    for name, result in zip(
        names, contest([Entry(name, case, settings) for name in names], turns, period), strict=True
    ):
        print(
            f"{name:14}",
            result.failure
            or f"{result.median:9.3f} {np.percentile(result.run_ms, 99):9.3f} {np.mean(result.cpu_ms):9.3f}",
            flush=True,
        )


def growth(cases: list[Case], settings: Settings, turns: int) -> None:
    print(f"\n{settings.threads} thread(s): time and peak memory, over those of one picture")
    print(f"{'':24} {'batch 10':>14} {'10x the pixels':>14}")
    for case in cases:
        larger = [enlarged(case, "batch", (10, 1, 1, 1)), enlarged(case, "pixels", (1, 1, 2, 5))]
        one, *others = contest([Entry(MINNOW, each, settings) for each in (case, *larger)], turns)
        print(
            f"{case.name:24}",
            *(
                other.failure or f"{other.median / one.median:8.1f} {other.peak_mb / one.peak_mb:5.1f}"
                for other in others
            ),
            flush=True,
        )


def precision(cases: list[Case], settings: Settings, turns: int) -> None:
    print(f"\n{settings.threads} thread(s): the speed of low precision over high")
    gains = []
    for case in cases:
        rough = replace(case, tolerance=0.2)  # Seeded weights make much of a rounding.
        high, low = contest(
            [Entry(MINNOW, case, settings), Entry(MINNOW, rough, replace(settings, precision="low"))], turns
        )
        if high.failure or low.failure:
            sys.exit(f"error: on {case.name}: {high.failure or low.failure}")
        gains.append(high.median / low.median)
        print(f"{case.name:24} {gains[-1]:8.2f}, off by {low.error:.0e}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(gains):.2f}")
