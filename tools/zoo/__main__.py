"""Exports the zoo from PyTorch, checks it on each backend, and times it beside ONNX Runtime."""

import argparse
import subprocess
import sys
from pathlib import Path


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="tools/zoo", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", help="write each model as .onnx and .minnow, with an input and its output")
    check = commands.add_parser("check", help="compare with PyTorch; further flags go to `minnow run`")
    check.add_argument("--backends", nargs="+", default=["cpu", "vulkan", "opencl"])
    compare = commands.add_parser("compare", help="time the CPU beside ONNX Runtime")
    compare.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    compare.add_argument("--turns", type=int, default=10)
    build = Path(__file__).resolve().parents[2] / "build"
    for command in (export, check, compare):
        command.add_argument("folder", type=Path, nargs="?", default=build / "zoo")
        command.add_argument("--models", nargs="+", help="default: all")
        command.add_argument("--build", type=Path, default=build, help="where minnow and libminnow.so are")
    arguments, further = parser.parse_known_args()
    if further and arguments.command != "check":
        parser.error(f"unrecognized arguments: {' '.join(further)}")
    return arguments, further


def main() -> int:
    """Each command imports only what it needs: `check` works without PyTorch."""
    arguments, further = parse()
    folder: Path = arguments.folder
    minnow: Path = arguments.build / "minnow"
    if arguments.command == "export":
        import models

        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.models or models.NAMES:
            models.export(name, folder)
            subprocess.run([minnow, "convert", folder / f"{name}.onnx", "-o", folder / f"{name}.minnow"], check=True)
        return 0

    paths = [folder / f"{name}.minnow" for name in arguments.models or []] or sorted(folder.glob("*.minnow"))
    if not paths:
        sys.exit(f"error: {folder} holds no model; run `tools/zoo export` first")
    if arguments.command == "check":
        import check

        return 0 if check.check(minnow, paths, arguments.backends, further) else 1

    import compare

    compare.compare(arguments.build / "libminnow.so", paths, arguments.threads, arguments.turns)
    return 0


if __name__ == "__main__":
    sys.exit(main())
