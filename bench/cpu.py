"""The `cpu` commands: Minnow's CPU backend beside its peers, and beside itself on other inputs and settings."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from statistics import geometric_mean, mean, median

import numpy as np

from bench import chosen, output_of
from bench.results import Table
from bench.runtimes import MINNOW, RUNTIMES, Settings, convert_mnn, describe, each_setting, to_int32
from bench.timing import measure, medians, working
from bench.workloads import SWEEP, Workload, enlarged, from_mediapipe, from_sweep, from_zoo, voice_chunk

# These models of the zoo take an image of any size.
ANY_SIZE = ["mobilenet_v2", "resnet18", "efficientnet_b0", "squeezenet1_1"]


def profile(workload: Workload, settings: Settings) -> tuple[float, float]:
    """Returns the FLOPs of the direct algorithms, and the GFLOPS of a loop of nothing but FMAs."""
    flags = [f"--threads={settings.threads}", *([f"--isa={settings.isa}"] if settings.isa else [])]
    model = workload.model.with_suffix(".minnow")
    report = json.loads(output_of(sys.executable, "-m", "minnow", "profile", model, "--runs=1", "--json", *flags))
    return report["total"]["flops"], report["peak_gflops"]


def compare(args: Namespace, source: Iterable[Workload], peers: list[str]) -> None:
    """Times Minnow beside the fastest peer whose output is right, model by model."""
    workloads, peers = list(source), chosen(args.peers or peers, list(RUNTIMES)[1:])
    single: dict[str, float] = {}  # Minnow's time for each model on one thread.
    peaks: dict[int, list[float]] = {threads: [] for threads in args.threads}
    for settings in each_setting(args):
        table = Table(f"Median ms, {settings}", {"peak": ".0%"})
        startup = Table(f"Start-up, {settings}", {"ms": ".0f", "MB": ".1f"})
        gains = []
        for workload in workloads:
            results = measure({name: (name, workload, settings) for name in (MINNOW, *peers)}, args.rounds)
            ours, theirs = results[MINNOW], working(results, peers)
            if not theirs:
                print(f"{workload.name}: no peer runs it right", file=sys.stderr)
                continue
            flops, peak = profile(workload, settings)
            peaks[settings.threads].append(peak)
            gains.append(single.setdefault(workload.name, ours.ms) / ours.ms)
            ratios = {"Speed-up": min(p.ms for p in theirs) / ours.ms, "Share of peak": flops / ours.ms / 1e6 / peak}
            table.add(workload.name, medians(results) | ratios)
            first = {"First result, ms": ours.first_ms, "Best peer, ms": min(p.first_ms for p in theirs)}
            memory = {"Peak memory, MB": ours.peak_mb, "Best peer, MB": min(p.peak_mb for p in theirs)}
            startup.add(workload.name, first | memory)
        table.summarize("Speed-up")
        peak = median(peaks[settings.threads])
        table.note = f"{describe([MINNOW, *peers], settings.isa)}.\nThe FMA peak is {peak:.0f} GFLOPS."
        if settings.threads > 1 and args.threads[0] == 1:
            gain, loop = geometric_mean(gains), peak / median(peaks[1])
            table.note += f"\nMinnow gains {gain:.2f} over one thread, which is {gain / loop:.0%} of the peak's gain."
        table.save(args, settings.isa, *args.peers or [], f"{settings.threads}t")
        if settings.threads == args.threads[0]:
            startup.save(args, "startup", settings.isa, *args.peers or [], f"{settings.threads}t")


def zoo(args: Namespace) -> None:
    compare(args, from_zoo(args.zoo, args.models), ["MNN", "ncnn", "ONNX Runtime", "OpenVINO"])


def sweep(args: Namespace) -> None:
    compare(args, from_sweep(args.cache, args.models), ["ONNX Runtime", "OpenVINO"])


def tflite(args: Namespace) -> None:
    compare(args, from_mediapipe(args.cache, args.models), ["LiteRT"])


def mnn(args: Namespace) -> None:
    """Runs each model on Minnow twice: straight from ONNX, and from the file that MNN's converter makes of it."""
    names = args.models or [*(workload.name for workload in from_zoo(args.zoo, None)), *SWEEP]
    for settings in each_setting(args):
        table = Table(f"Median ms, {settings}", {"Error": ".0e"})
        for name in names:
            (direct,) = from_sweep(args.cache, [name]) if name in SWEEP else from_zoo(args.zoo, [name])
            path = direct.model.with_name(f"{direct.model.stem}_through.mnn")
            if not path.exists():
                convert_mnn(direct.model, path)
            through = replace(direct, model=path, inputs={key: to_int32(x) for key, x in direct.inputs.items()})
            results = measure({"ONNX": (MINNOW, direct, settings), "MNN": (MINNOW, through, settings)}, args.rounds)
            ratio = results["ONNX"].ms / results["MNN"].ms
            table.add(name, medians(results) | {"Speed-up": ratio, "Error": results["MNN"].error})
        table.summarize("Speed-up")
        table.save(args, *settings.variant)


def paced(args: Namespace) -> None:
    periods = (next(from_zoo(args.zoo, ["yolo11n"])), 0.125), (voice_chunk(args.cache), 0.032)
    for settings in each_setting(args):
        table = Table(f"Milliseconds, {settings}", {"": ".3g"})
        for workload, period in periods:
            candidates = {name: (name, workload, settings) for name in (MINNOW, "ONNX Runtime")}
            for name, result in measure(candidates, args.rounds, period).items():
                row: dict[str, float | str] = {"Median": result.failure or result.ms}
                if not result.failure:
                    row |= {"99th percentile": float(np.percentile(result.run_ms, 99)), "CPU time": mean(result.cpu_ms)}
                table.add(f"{workload.name} every {period * 1e3:.0f} ms: {name}", row)
        table.save(args, *settings.variant)


def scaling(args: Namespace) -> None:
    for settings in each_setting(args):
        table = Table(f"Over one image, {settings}", {"": ".1f"})
        for base in from_zoo(args.zoo, args.models or ANY_SIZE):
            batch, pixels = enlarged(base, "batch", (10, 1, 1, 1)), enlarged(base, "pixels", (1, 1, 2, 5))
            sizes = {"One": base, "Batch 10": batch, "Ten times the pixels": pixels}
            results = measure({label: (MINNOW, each, settings) for label, each in sizes.items()}, args.rounds)
            one = results.pop("One")
            times = {f"{label}: time": result.ms / one.ms for label, result in results.items()}
            table.add(base.name, times | {f"{label}: memory": r.peak_mb / one.peak_mb for label, r in results.items()})
        table.save(args, *settings.variant)


def precision(args: Namespace) -> None:
    for settings in each_setting(args):
        table = Table(f"Median ms, {settings}", {"Error": ".0e"})
        for workload in from_zoo(args.zoo, args.models):
            # Seeded weights amplify rounding errors, hence the wide tolerance.
            low = MINNOW, replace(workload, tolerance=0.2), replace(settings, precision="low")
            results = measure({"High": (MINNOW, workload, settings), "Low": low}, args.rounds)
            ratio = results["High"].ms / results["Low"].ms
            table.add(workload.name, medians(results) | {"Speed-up": ratio, "Error": results["Low"].error})
        table.summarize("Speed-up")
        table.save(args, *settings.variant)
