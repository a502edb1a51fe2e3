"""Minnow beside the fastest peer that is right, model by model."""

import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from contest import Case, Entry, Result, contest
from runtimes import MINNOW, RUNTIMES, Settings


@dataclass(frozen=True)
class Line:
    model: str
    results: dict[str, Result]
    flops: float
    peak_gflops: float

    def best_peer(self, figure: str) -> float:
        return float(
            min(
                getattr(result, figure)
                for name, result in self.results.items()
                if name != MINNOW and not result.failure
            )
        )

    @property
    def speedup(self) -> float:
        return self.best_peer("median") / self.results[MINNOW].median


def profile(case: Case, settings: Settings) -> tuple[float, float]:
    """The operations of the direct algorithms, and the rate of a loop that only multiplies and adds."""
    flags = [
        f"--threads={settings.threads}",
        "--runs=1",
        "--json",
        *([f"--isa={settings.isa}"] if settings.isa else []),
    ]
    command = [sys.executable, "-m", "minnow", "profile", str(case.model.with_suffix(".minnow")), *flags]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return report["total"]["flops"], report["peak_gflops"]


def describe(names: list[str], isa: str | None) -> None:
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text()
    for name in names:
        is_held = isa == "avx2" and name == "OpenVINO"
        is_wide = has_avx512 and not is_held and (name == MINNOW or RUNTIMES[name].has_avx512())
        used = isa if isa and name == MINNOW else "avx512" if is_wide else "avx2"
        print(f"{name} {RUNTIMES[name].version()}: {used}")


def measure(cases: list[Case], names: list[str], settings: Settings, turns: int) -> list[Line]:
    print(
        f"\n{f'{settings.threads} thread(s), median ms':24}", *(f"{name:>14}" for name in names), " speed-up  of peak"
    )
    lines = []
    for case in cases:
        results = dict(zip(names, contest([Entry(name, case, settings) for name in names], turns), strict=True))
        if results[MINNOW].failure:
            sys.exit(f"error: on {case.name}, Minnow: {results[MINNOW].failure}")
        if all(result.failure for name, result in results.items() if name != MINNOW):
            print(f"{case.name:24} no peer runs it right")
            continue
        line = Line(case.name, results, *profile(case, settings))
        times = (f"{result.failure or format(result.median, '.2f'):>14}" for result in results.values())
        share = line.flops / results[MINNOW].median / 1e6 / line.peak_gflops
        print(f"{case.name:24}", *times, f"{line.speedup:9.2f} {share:8.0%}", flush=True)
        lines.append(line)
    speedups = [line.speedup for line in lines]
    peak = statistics.median(line.peak_gflops for line in lines)
    mean = statistics.geometric_mean(speedups)
    print(f"geometric mean {mean:.2f}, worst {min(speedups):.2f}; FMA peak {peak:.0f} GFLOPS")
    return lines


def print_start(lines: list[Line]) -> None:
    print(f"\n{'':24} first result ms  best peer    peak MB  best peer")
    for line in lines:
        ours = line.results[MINNOW]
        first = f"{ours.first_ms:15.0f} {line.best_peer('first_ms'):10.0f}"
        print(f"{line.model:24} {first} {ours.peak_mb:10.1f} {line.best_peer('peak_mb'):10.1f}")


def print_gain(one: list[Line], more: list[Line], threads: int) -> None:
    pairs = list(zip(one, more, strict=True))
    ours = statistics.geometric_mean(a.results[MINNOW].median / b.results[MINNOW].median for a, b in pairs)
    loop = statistics.geometric_mean(b.peak_gflops / a.peak_gflops for a, b in pairs)
    print(f"{threads} threads gain {ours:.2f}, which is {ours / loop:.0%} of the FMA loop's {loop:.2f}")
