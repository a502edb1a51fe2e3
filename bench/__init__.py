"""Minnow's benchmarks and model checks. Run `python -m bench --help` from the repository's root.

`workloads` lists the models to time, `runtimes` wraps Minnow and its peers, `timing` interleaves their runs, `results`
saves each table, and `report` writes the tables into the manual. This module holds what needs no third-party package.
"""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def existing(path: Path, command: str) -> Path:
    """Returns the absolute path, or exits with the command that creates the file."""
    if not path.exists():
        sys.exit(f"error: there is no {path}; run `python -m bench {command}` first")
    return path.resolve()


def chosen(names: list[str] | None, known: Iterable[str]) -> list[str]:
    """Returns the names given on the command line, or all known ones if none was. An unknown name is an error."""
    known = list(known)
    if unknown := [name for name in names or [] if name not in known]:
        sys.exit(f"error: {unknown[0]} is not one of {', '.join(known)}")
    return names or known


def output_of(*command: object, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})).stdout
