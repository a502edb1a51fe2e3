"""Checks Minnow on models as people export them. Each line gives the error, the device and the fallbacks."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import genai
import real
import sweep
from architectures import ARCHITECTURES
from sources import Unavailable
from trial import Trial

Check = Callable[[Trial], str]  # Gives the model's answer in a few words.


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/models", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    pretrained = commands.add_parser("real", help="real weights giving real answers, beside ONNX Runtime")
    seeded = commands.add_parser("sweep", help="seeded architectures through both exporters, beside PyTorch")
    seeded.add_argument("--exporters", nargs="+", choices=sweep.EXPORTERS, default=sweep.EXPORTERS)
    seeded.add_argument("--fixed", action="store_true", help="convert with the shapes fixed at the first batch size")
    built = commands.add_parser("genai", help="seeded decoders through onnxruntime-genai, beside ONNX Runtime")
    built.add_argument("--precisions", nargs="+", choices=genai.PRECISIONS, default=genai.PRECISIONS)
    cache = Path(__file__).resolve().parents[2] / "build" / "models"
    for command, names in ((pretrained, [*real.CASES]), (seeded, [*ARCHITECTURES]), (built, [*genai.DECODERS])):
        command.add_argument("--models", nargs="+", choices=names, default=names, metavar="NAME", help="of %(choices)s")
        command.add_argument("--cache", type=Path, default=cache, help="where exports and downloads are kept")
        command.add_argument("--backend", choices=["cpu", "vulkan", "opencl"], default="cpu")
        command.add_argument("--threads", type=int, default=1)
        command.add_argument("--strict", action="store_true", help="fail rather than fall back to the CPU")
        command.add_argument("--export-only", action="store_true", help="fill the cache; this needs no Minnow")
    return parser.parse_args()


def attempt(name: str, prepare: Callable[[], Check], arguments: argparse.Namespace) -> bool:
    """Prints one model's line. False if it failed, in whatever way."""
    trial = Trial(arguments.backend, arguments.threads, arguments.strict)
    try:
        check = prepare()
        if arguments.export_only:
            verdict, detail = "ok", "exported"
        else:
            answer = check(trial)
            verdict, detail = "ok", f"{trial.summary()}: {answer}"
    except Unavailable as reason:
        verdict, detail = "skipped", str(reason)
    except Exception as error:
        verdict, detail = "FAILED", f"{type(error).__name__}: {error}"
    print(f"{verdict:7} {name:27} {detail}", flush=True)
    return verdict != "FAILED"


def main() -> int:
    arguments = parse()
    folder: Path = arguments.cache / arguments.command
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.command == "real":
        jobs = {name: partial(real.prepare, folder, name) for name in arguments.models}
    elif arguments.command == "genai":
        jobs = {
            f"{name}.{precision}": partial(genai.prepare, folder, name, precision)
            for name in arguments.models
            for precision in arguments.precisions
        }
    else:
        jobs = {
            f"{name}.{exporter}": partial(sweep.prepare, folder, name, exporter, arguments.fixed)
            for name in arguments.models
            for exporter in arguments.exporters
        }
    failed = [name for name, prepare in jobs.items() if not attempt(name, prepare, arguments)]
    if failed:
        print(f"{len(failed)} of {len(jobs)} failed: {' '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
