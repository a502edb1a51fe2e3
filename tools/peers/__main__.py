"""Times Minnow's CPU backend beside other runtimes, in turns, and judges its quantizer."""

import argparse
from pathlib import Path

import accuracy
import cases
import formats
import images
import int8
import speed
import tokens
import workloads
from runtimes import MINNOW, RUNTIMES, Settings

BUILD = Path(__file__).resolve().parents[2] / "build"
# Those of the zoo that take a picture of any size.
GROWING = ["efficientnet_b0", "mobilenet_v2", "resnet18", "squeezenet1_1"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/peers", description=__doc__)
    parser.add_argument(
        "what",
        nargs="?",
        choices="zoo sweep tflite mnn paced growth precision int8 accuracy tokens images".split(),  # noqa: SIM905
        default="zoo",
    )
    parser.add_argument("--models", nargs="+", metavar="NAME")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--isa", help="Minnow's instruction set; avx2 holds OpenVINO to it too")
    parser.add_argument("--chart", type=Path, help="an .svg file to draw the speeds in")
    parser.add_argument("--zoo", type=Path, default=BUILD / "zoo", help="the folder of tools/zoo")
    parser.add_argument("--cache", type=Path, default=BUILD / "models", help="the folder of tools/models")
    return parser.parse_args()


def compare(arguments: argparse.Namespace) -> None:
    if arguments.what == "zoo":
        names, models = [name for name in RUNTIMES if name != "LiteRT"], cases.from_zoo(arguments.zoo, arguments.models)
    elif arguments.what == "tflite":
        names, models = [MINNOW, "LiteRT"], cases.from_mediapipe(arguments.cache, arguments.models)
    else:
        names, models = [MINNOW, "ONNX Runtime", "OpenVINO"], cases.from_sweep(arguments.cache, arguments.models)
    speed.describe(names, arguments.isa)
    tables = {}
    for threads in arguments.threads:
        tables[threads] = speed.measure(models, names, Settings(threads, arguments.isa), arguments.turns)
        if threads > 1 and 1 in tables:
            speed.print_gain(tables[1], tables[threads], threads)
    speed.print_start(tables[arguments.threads[0]])
    if arguments.chart:
        import chart

        chart.draw(tables, arguments.chart)


def main() -> None:
    arguments = parse()
    if arguments.what in ("zoo", "sweep", "tflite"):
        compare(arguments)
        return
    if arguments.what == "accuracy":
        accuracy.measure(arguments.cache)
        return
    if arguments.what == "images":
        images.measure(BUILD, arguments.turns)
        return
    for settings in (Settings(threads, arguments.isa) for threads in arguments.threads):
        if arguments.what == "paced":
            workloads.paced(cases.from_zoo(arguments.zoo, ["yolo11n"])[0], 1 / 8, settings, arguments.turns)
            workloads.paced(cases.voice_chunk(arguments.cache), 0.032, settings, arguments.turns)
        elif arguments.what == "int8":
            int8.measure(cases.from_zoo(arguments.zoo, arguments.models), settings, arguments.turns)
        elif arguments.what == "mnn":
            models = cases.from_zoo(arguments.zoo, None) + cases.from_sweep(arguments.cache, None)
            chosen = [case for case in models if not arguments.models or case.name in arguments.models]
            formats.measure(chosen, settings, arguments.turns)
        elif arguments.what == "tokens":
            tokens.measure(arguments.cache, settings, arguments.turns)
        elif arguments.what == "growth":
            workloads.growth(cases.from_zoo(arguments.zoo, arguments.models or GROWING), settings, arguments.turns)
        else:
            workloads.precision(cases.from_zoo(arguments.zoo, arguments.models), settings, arguments.turns)


if __name__ == "__main__":
    main()
