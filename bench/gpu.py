"""The `gpu` commands. They run Minnow's own programs and read what those print, so they need no Python package."""

import json
import re
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from bench import chosen, existing, output_of
from bench.results import MEAN, Table

# Each configuration has a title, a backend and a precision.
CONFIGS = {
    "vulkan": ("Vulkan", "vulkan", "high"),
    "opencl": ("OpenCL", "opencl", "high"),
    "vulkan-low": ("Vulkan low", "vulkan", "low"),
}
# Milliseconds of MNN 3.6.1 on an NVIDIA H100, with upload and download, on its fastest path there: OpenCL in fp32,
# tuned, the better of image and buffer. These are the models that the commands time.
MNN_MS = {
    "mobilenet_v2": 1.40,
    "mobilenet_v3_large": 2.29,
    "squeezenet1_1": 0.63,
    "resnet18": 1.26,
    "resnet50": 4.16,
    "vit_s16": 7.46,
    "minilm_l6": 4.00,
}


@dataclass
class Gpu:
    """Minnow's programs, on one backend at one precision."""

    args: Namespace
    title: str
    backend: str
    precision: str

    def minnow(self, command: str, model: Path, *flags: str, env: dict[str, str] | None = None) -> str:
        session = "--backend", self.backend, "--precision", self.precision
        return output_of(self.args.build / "minnow", command, model, *session, *flags, env=env)

    def benchmark(self, model: Path, *flags: str, loops: int = 300) -> float:
        """Returns the mean milliseconds of benchmark.out, which include upload and download."""
        numbers = loops, 10, {"vulkan": 7, "opencl": 3}[self.backend], 4, {"high": 1, "low": 2}[self.precision]
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / model.name).symlink_to(model)
            said = output_of(self.args.build / "benchmark.out", folder, *numbers, "--strict", *flags, *self.args.flags)
        print(*said.split(), file=sys.stderr)
        return float(re.findall(r"avg = *([\d.]+)", said)[0])

    def first_result(self, model: Path, folder: str) -> float:
        """Returns the milliseconds from opening the file to the first result, less the driver's to open the device.

        `folder` holds every cache: Minnow's, and those of NVIDIA's and Mesa's drivers and of PoCL.
        """
        caches = dict.fromkeys(("CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH", "XDG_CACHE_HOME"), folder)
        flags = "--strict", "--cache", f"{folder}/cache", "--output-dir", folder, *self.args.flags
        said = self.minnow("run", model, *flags, env=caches)
        steps = {"to load": 1, "to create": 1, "for its first": 1, "opening": -1}
        return sum(sign * float(re.findall(rf"([\d.]+) ms {step}", said)[0]) for step, sign in steps.items())


def tabulate(
    args: Namespace, table: Table, figures: Callable[[Gpu, Path], dict[str, float]], models: Iterable[Path] = ()
) -> Table:
    """Fills a row for each model with the figures of each configuration, and names the GPUs in the table.

    Without `models` it takes those of the zoo.
    """
    gpus = [Gpu(args, *CONFIGS[name]) for name in chosen(args.configs, CONFIGS)]
    pattern = rf"^(?:{'|'.join(gpu.backend for gpu in gpus)}) +\d+ +(.*)"
    devices = re.findall(pattern, output_of(args.build / "minnow", "devices"), re.MULTILINE)
    devices = [device for device in devices if "[software]" not in device] or devices
    table.machine = f"{' and '.join(dict.fromkeys(devices))}, in a host with {table.machine}"
    for model in models or (
        existing(args.zoo / f"{name}.minnow", "zoo export") for name in chosen(args.models, MNN_MS)
    ):
        table.add(model.stem, {gpu.title + key: figure for gpu in gpus for key, figure in figures(gpu, model).items()})
    return table


def speed(args: Namespace) -> None:
    from bench.pytorch import time_model

    table = tabulate(args, Table("Milliseconds, batch 1"), lambda gpu, model: {"": gpu.benchmark(model)})
    for name, (title, row) in zip(chosen(args.models, MNN_MS), table.rows.items(), strict=True):
        pytorch = {"PyTorch fp32": time_model(name, "high"), "PyTorch fp16": time_model(name, "low")}
        table.rows[title] = times = {**row, **pytorch, "MNN": MNN_MS[name]}
    speeds = {key: geometric_mean(float(row["MNN"]) / float(row[key]) for row in table.rows.values()) for key in times}
    table.add(f"{MEAN} of the speed over MNN's", {column: f"{speed:.1f}" for column, speed in speeds.items()})
    table.save(args)


def peak(args: Namespace) -> None:
    from bench.pytorch import peak_flops

    def figures(gpu: Gpu, model: Path) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            cache = "--cache", f"{folder}/cache"
            ms = gpu.benchmark(model, *cache, loops=50)
            # The profile reuses the benchmark's tuning, and times the kernels alone by the device's clock.
            kernels = json.loads(gpu.minnow("profile", model, "--tune", "none", *cache, "--json"))["total"]
        ideal_ms = 1e3 * kernels["flops"] / peak_flops(gpu.precision)
        return {": ms": ms, ": share of peak": ideal_ms / ms, ": in kernels": ideal_ms / kernels["ms"]}

    formats = {"ms": ".1f", "low: share of peak": ".1%", "low: in kernels": ".1%", "": ".0%"}
    note = f"The peak is {peak_flops('high') / 1e12:.0f} TFLOPS in fp32 and {peak_flops('low') / 1e12:.0f} in fp16."
    tabulate(args, Table("Model", formats, note), figures).save(args)


def tuning(args: Namespace) -> None:
    def figures(gpu: Gpu, model: Path) -> dict[str, float]:
        heavy, none = (gpu.benchmark(model, "--tune", level) for level in ("heavy", "none"))
        return {": `--tune none`": none, ": `--tune heavy`": heavy, ": ratio": none / heavy}

    tabulate(args, Table("Milliseconds"), figures).save(args)


def quantized(args: Namespace) -> None:
    def quantize(model: Path, mode: str) -> Path:
        """Keeps the result beside the model, and calibrates it on the model's one input."""
        path = model.parent / mode / model.name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory() as samples:
                shutil.copy(model.with_suffix(".input.npy"), samples)
                output_of(
                    args.build / "minnow", "quantize", model, "-o", path, "--mode", mode, "--calibration", samples
                )
        return path

    def figures(gpu: Gpu, model: Path) -> dict[str, float]:
        ms = gpu.benchmark(model)
        return {f": `{mode}`": ms / gpu.benchmark(quantize(model, mode)) for mode in ("fp16", "w8", "w4", "static")}

    table = tabulate(args, Table("Speed over the float model's"), figures)
    table.summarize(*next(iter(table.rows.values())))
    table.save(args)


def startup(args: Namespace) -> None:
    def figures(gpu: Gpu, model: Path) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            cold, *warm = (gpu.first_result(model, folder) for _ in range(4))
        return {": cold": cold, ": warm": median(warm)}

    tabulate(args, Table("Milliseconds to the first result", {"": ",.0f"}), figures).save(args)


def cosine(args: Namespace) -> None:
    """Compares Vulkan at low precision with the CPU, over the first output's rows: class scores, or token vectors."""
    rows = []
    for gpu in Gpu(args, *CONFIGS["vulkan-low"]), Gpu(args, "CPU", "cpu", "high"):
        with tempfile.TemporaryDirectory() as folder:
            print(gpu.minnow("run", args.file, *args.flags, "--strict", "--output-dir", folder).splitlines()[0])
            output = np.load(Path(folder) / "output_0.npy").astype(np.float64)
        rows.append(output / np.linalg.norm(output, axis=-1, keepdims=True))
    print(f"minimum cosine: {(rows[0] * rows[1]).sum(-1).min():.6f}")
