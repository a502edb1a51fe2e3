"""The `apps` commands: export the app models, and time them on the CPU and on a GPU."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from bench import chosen, existing, output_of
from bench.gpu import tabulate
from bench.results import Table
from bench.runtimes import MINNOW, describe, each_setting
from bench.timing import measure, medians, working
from bench.workloads import from_onnx

ORT = "ONNX Runtime"
PEERS = [ORT, "OpenVINO", "MNN"]


def export(args: Namespace) -> None:
    from bench.apps import models

    args.apps.mkdir(parents=True, exist_ok=True)
    for name in chosen(args.models, models.MODELS):
        models.write(name, path := args.apps / f"{name}.onnx")
        print(output_of(args.build / "minnow", "convert", path, "-o", path.with_suffix(".minnow")), end="", flush=True)


def exported(args: Namespace) -> list[Path]:
    names = sorted(path.stem for path in existing(args.apps, "apps export").glob("*.npz"))
    return [args.apps / f"{name}.onnx" for name in chosen(args.models, names)]


def cpu(args: Namespace) -> None:
    workloads = [from_onnx(path.stem, path, dict(np.load(path.with_suffix(".npz")))) for path in exported(args)]
    peers = list(dict.fromkeys([ORT, *chosen(args.peers, PEERS)]))
    for settings in each_setting(args):
        table = Table(f"Median ms, {settings}", {"Runtime's": ".2f", "fastest": ".2f", "": ".3g"})
        for workload in workloads:
            results = measure({name: (name, workload, settings) for name in (MINNOW, *peers)}, args.rounds)
            ours, best = results[MINNOW].ms, min(peer.ms for peer in working(results, peers))
            ratios = {f"Speed over {ORT}'s": results[ORT].ms / ours, "Over the fastest": best / ours}
            table.add(workload.name, medians(results) | ratios)
        table.summarize(*ratios)
        table.note = f"{describe([MINNOW, *peers], settings.isa)}."
        table.save(args, *settings.variant)


def gpu(args: Namespace) -> None:
    """Minnow's times always include the transfers. The ratios are those of its first configuration."""
    from bench.pytorch import time_app

    models = [path.with_suffix(".minnow") for path in exported(args)]
    table = tabulate(args, Table("Milliseconds"), lambda gpu, model: {"": gpu.benchmark(model)}, models)
    for name, row in list(table.rows.items()):
        (alone, moving), ours = time_app(name), float(next(iter(row.values())))
        ratios = {"Speed over PyTorch's": alone / ours, "Over that with transfers": moving / ours}
        table.add(name, {**row, "PyTorch": alone, "PyTorch with transfers": moving, **ratios})
    table.summarize(*ratios)
    table.save(args)
