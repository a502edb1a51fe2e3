"""Finds the inner loops in an Arm build, and has llvm-mca estimate how near they come to the rate of FMAs alone."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

CORES = ["neoverse-v2", "neoverse-n1", "cortex-a55"]
# Each is the folder of an object file, and a pattern for a function in it.
LOOPS = {
    "matmul": ("minnow_baseline.dir", r"::tiles<.*Fp32Math, .*AllLanes>"),
    "matmul, fp16": ("minnow_neon_fp16.dir", r"::tiles<.*Pairs, .*AllLanes>"),
    "depthwise 3x3": ("minnow_baseline.dir", r"::strip<.*Weighted, 3, 1, false>"),
    "depthwise 5x5": ("minnow_baseline.dir", r"::strip<.*Weighted, 5, 1, false>"),
}


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout


def inner_loops(listing: str, function: str) -> Iterator[list[str]]:
    """The instructions from the target of a backward branch up to it, if no other branch is among them."""
    for name, text in re.findall(r"^\w+ <(.*)>:\n((?:.+\n)*)", listing, re.MULTILINE):
        straight: dict[int, str] = {}
        for address, instruction in re.findall(r"(\w+):\s+(.*)", text) if re.search(function, name) else []:
            if not (branch := re.match(r"((?:b|b\.\w+|[ct]bn?z)\s.*?)0x(\w+) <", instruction)):
                straight[int(address, 16)] = instruction
                continue
            if (start := int(branch[2], 16)) in straight:
                yield [*(line for at, line in straight.items() if at >= start), branch[1] + "0"]
            straight = {}


def fmas(loop: list[str]) -> int:
    return sum(line.startswith("fmla") for line in loop)


def cycles(loop: list[str], core: str) -> float:
    report = output_of("llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=500", given="\n".join(loop))
    return int(re.findall(r"Total Cycles:\s*(\d+)", report)[0]) / 500


def main(build: Path) -> int:
    print(f"{'':14} instructions  FMAs  spills", *(f"{core:>19}" for core in CORES))
    all_spills = 0
    for title, (folder, function) in LOOPS.items():
        objects = sorted((build / "source/CMakeFiles" / folder).rglob("*.o"))
        listing = output_of("llvm-objdump-19", "-dC", "--no-show-raw-insn", "--mattr=+fullfp16", *objects)
        loops = [loop for loop in inner_loops(listing, function) if fmas(loop)]
        spills = sum(bool(re.search(r"\s[qds]\d+, \[sp", line)) for loop in loops for line in loop)
        loop = max(loops, key=lambda loop: (fmas(loop), -len(loop)))
        lanes = "8h" if "fp16" in title else "4s"
        alone = [f"fmla v{i % 24}.{lanes}, v30.{lanes}, v31.{lanes}" for i in range(48)]
        estimates = [(cycles(loop, core), cycles(alone, core) / len(alone) * fmas(loop)) for core in CORES]
        cells = (f"{taken:7.1f} cycles {least / taken:4.0%}" for taken, least in estimates)
        print(f"{title:14} {len(loop):12} {fmas(loop):5} {spills:7}", *cells)
        all_spills += spills
    return 1 if all_spills else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
