"""Exports the zoo from PyTorch, checks it on each backend, and times a resize."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

RESIZABLE = "minilm_l6.dynamic.onnx"


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(prog="tools/zoo", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", help="write each model as .onnx and .minnow, with an input and its output")
    export.add_argument("--batch", type=int, default=1)
    check = commands.add_parser("check", help="compare with PyTorch; further flags go to `minnow run`")
    check.add_argument("--backends", nargs="+", default=["cpu", "vulkan", "opencl"])
    check.add_argument("--emulator", default="", help="a command that runs the minnow program, such as qemu-aarch64")
    resize = commands.add_parser("resize", help="time Session.resize on MiniLM")
    resize.add_argument("--backend", default="cpu")
    resize.add_argument("--turns", type=int, default=3)
    resize.add_argument("--model", type=Path, help=f"another export of BERT; default: the folder's {RESIZABLE}")
    build = Path(__file__).resolve().parents[2] / "build"
    for command in (export, check, resize):
        command.add_argument("folder", type=Path, nargs="?", default=build / "zoo")
    for command in (export, check):
        command.add_argument("--models", nargs="+", help="default: all")
    for command in (export, check):
        command.add_argument("--build", type=Path, default=build, help="where the minnow program is")
    arguments, further = parser.parse_known_args()
    if further and arguments.command != "check":
        parser.error(f"unrecognized arguments: {' '.join(further)}")
    return arguments, further


def main() -> int:
    """Each command imports only what it needs: `check` works without PyTorch."""
    arguments, further = parse()
    folder: Path = arguments.folder
    if arguments.command == "export":
        import models

        minnow = arguments.build / "minnow"
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.models or models.MODELS:
            models.export(name, folder, arguments.batch)
            subprocess.run([minnow, "convert", folder / f"{name}.onnx", "-o", folder / f"{name}.minnow"], check=True)
            if name == "minilm_l6":
                models.export_resizable(folder / RESIZABLE)
        return 0

    if arguments.command == "resize":
        import resize

        model = arguments.model or folder / RESIZABLE
        if not model.exists():
            sys.exit(f"error: there is no {model}; run `tools/zoo export` first")
        resize.resize(model, arguments.backend, arguments.turns)
        return 0

    paths = [folder / f"{name}.minnow" for name in arguments.models or []] or sorted(folder.glob("*.minnow"))
    if not paths:
        sys.exit(f"error: {folder} holds no model; run `tools/zoo export` first")
    import check

    program = [*shlex.split(arguments.emulator), str(arguments.build / "minnow")]
    return 0 if check.check(program, paths, arguments.backends, further) else 1


if __name__ == "__main__":
    sys.exit(main())
