"""Runs clang-tidy on each translation unit of the build. One passes at once if all its files have passed before."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path.home() / ".cache" / "minnow-tidy"
TIDY = ROOT / "build" / "tidy" / "bin" / "clang-tidy"
SYSTEM_HEADERS = [
    "--no-default-config",
    "--gcc-toolchain=/usr",
    "--sysroot=/",
    f"--target={os.uname().machine}-linux-gnu",
]


def flags_of(command: str) -> list[str]:
    """What bears on the meaning of the code."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return [word for word in words if word.startswith(("-I", "-D", "-isystem", "-std", "-m"))]


def passes(entry: dict[str, str]) -> bool:
    file = Path(entry["file"])
    flags = flags_of(entry["command"])
    rule = subprocess.run(["cc", "-MM", file, *flags], check=True, capture_output=True, text=True).stdout
    read = [Path(word) for word in shlex.split(rule.replace("\\\n", " "))[1:]]
    settings = [folder / ".clang-tidy" for folder in file.parents if (folder / ".clang-tidy").exists()]
    digest = hashlib.sha256(" ".join([str(TIDY.resolve()), *flags]).replace(str(ROOT), "").encode())
    for path in read + settings:
        digest.update(path.read_bytes())
    stamp = CACHE / digest.hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", file, "--", *SYSTEM_HEADERS, *flags], capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    entries = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    folders = [ROOT / name for name in ("bindings", "examples", "source", "test", "tools")]
    # A file that is built for several instruction sets is checked as the last of them. A unity unit includes a folder.
    own = {
        entry["file"]: entry
        for entry in entries
        if "/Unity/" in entry["file"] or any(map(Path(entry["file"]).is_relative_to, folders))
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(passes, own.values())).count(False)
    print(f"clang-tidy: {failed} of {len(own)} translation units fail")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
