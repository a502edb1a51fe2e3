"""Measures the GPU backends on models from `tools/zoo export`. Further flags go to each session of Minnow."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import geometric_mean

from programs import WAYS, Programs

Table = dict[str, dict[str, float]]

MODES = ["fp16", "w8", "w4", "static"]

# Milliseconds of MNN 3.6.1 on an NVIDIA H100, with upload and download: OpenCL in fp32, tuned, the better of image and
# buffer. It is MNN's fastest path there.
MNN = {
    "mobilenet_v2": 1.40,
    "mobilenet_v3_large": 2.29,
    "squeezenet1_1": 0.63,
    "resnet18": 1.26,
    "resnet50": 4.16,
    "vit_s16": 7.46,
    "minilm_l6": 4.00,
}


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="tools/gpus", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    build = Path(__file__).resolve().parents[2] / "build-sdk"
    for name, purpose in {
        "speed": "milliseconds, beside PyTorch's on the same card and MNN's on an H100",
        "peak": "the share of the card's peak, in percent, on an export with --batch 16",
        "tuning": "milliseconds with no tuning and with heavy tuning",
        "quantized": "the speed of each mode of `minnow quantize`, over that of the float model",
        "start": "milliseconds to the first result, with no cache and with one",
    }.items():
        command = commands.add_parser(name, help=purpose)
        command.add_argument("folder", type=Path)
        command.add_argument("--models", nargs="+", choices=MNN, default=list(MNN))
        command.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
        command.add_argument("--json", type=Path, help="write the table here too")
        command.add_argument("--build", type=Path, default=build)
    cosine = commands.add_parser("cosine", help="of low precision with fp32; further flags give the inputs")
    cosine.add_argument("model", type=Path)
    cosine.add_argument("--build", type=Path, default=build)
    chart = commands.add_parser("chart", help="draw the table that `speed --json` wrote")
    chart.add_argument("table", type=Path)
    chart.add_argument("picture", type=Path)
    return parser.parse_known_args()


def measure(command: str, programs: Programs, model: Path, name: str) -> dict[str, float]:
    way = WAYS[name]
    if command == "start":
        from start import cold_and_warm

        return {f"{name}, {kind}": time for kind, time in cold_and_warm(programs, model, way.backend).items()}
    if command == "quantized":
        exact = programs.benchmark(model, way)
        return {f"{name}, {mode}": exact / programs.benchmark(programs.quantized(model, mode), way) for mode in MODES}
    if command == "tuning":
        heavy, none = (programs.benchmark(model, way, "--tune", level) for level in ("heavy", "none"))
        return {f"{name}, none": none, f"{name}, heavy": heavy, f"{name}, ratio": none / heavy}
    if command == "peak":
        from pytorch import peak_flops

        with tempfile.TemporaryDirectory() as folder:
            cache = ("--cache", f"{folder}/cache")
            time = programs.benchmark(model, way, *cache, loops=50)
            kernels = programs.profile(model, way, *cache)
        share = 1e5 * kernels["flops"] / peak_flops(way.precision)
        return {f"{name}, ms": time, f"{name}, %": share / time, f"{name}, % in kernels": share / kernels["ms"]}
    return {name: programs.benchmark(model, way)}


def show(table: Table) -> None:
    columns = list(next(iter(table.values())))
    means = {column: geometric_mean(row[column] for row in table.values()) for column in columns}
    print("| Model | " + " | ".join(columns) + " |")
    for model, row in (table | {"Geometric mean": means}).items():
        print(f"| {model} | " + " | ".join(f"{row[column]:.3f}" for column in columns) + " |", flush=True)


def main() -> None:
    arguments, flags = parse()
    if arguments.command == "chart":
        from chart import draw

        draw(json.loads(arguments.table.read_text(encoding="utf-8")), arguments.picture)
        return
    programs = Programs(arguments.build, flags)
    if arguments.command == "cosine":
        from cosine import least_cosine

        print(f"least cosine: {least_cosine(programs, arguments.model, flags):.6f}")
        return

    table: Table = {model: {} for model in arguments.models}
    for model, row in table.items():
        for way in arguments.ways:
            row.update(measure(arguments.command, programs, arguments.folder / f"{model}.minnow", way))
    if arguments.command == "speed":
        from pytorch import time_model

        for model, row in table.items():
            row.update({"PyTorch fp32": time_model(model, "high"), "PyTorch fp16": time_model(model, "low")})
            row["MNN"] = MNN[model]
    show(table)
    if arguments.json:
        arguments.json.write_text(json.dumps(table), encoding="utf-8")


if __name__ == "__main__":
    main()
