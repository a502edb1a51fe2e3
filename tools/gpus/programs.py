"""Runs Minnow's own programs, and reads what they print."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Way(NamedTuple):
    """A backend at a precision."""

    backend: str
    precision: str


WAYS = {
    "Vulkan": Way("vulkan", "high"),
    "OpenCL": Way("opencl", "high"),
    "Vulkan, low": Way("vulkan", "low"),
}


@dataclass
class Programs:
    build: Path
    flags: list[str]  # For each session.

    def run(self, program: str, *arguments: object, env: dict[str, str] | None = None) -> str:
        command = [str(self.build / program), *map(str, arguments)]
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})
        ).stdout

    def benchmark(self, model: Path, way: Way, *flags: str, loops: int = 300) -> float:
        """Mean milliseconds, with upload and download."""
        forward, precision = {"vulkan": 7, "opencl": 3}[way.backend], {"high": 1, "low": 2}[way.precision]
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / model.name).symlink_to(model.resolve())
            said = self.run("benchmark.out", folder, loops, 10, forward, 4, precision, "--strict", *flags, *self.flags)
        print(" ".join(said.split()), flush=True)
        return float(re.findall(r"avg = *([\d.]+)", said)[0])

    def quantized(self, model: Path, mode: str) -> Path:
        """Kept beside the model, and calibrated on its one input."""
        path = model.parent / mode / model.name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory() as samples:
                shutil.copy(model.with_suffix(".input.npy"), samples)
                self.run("minnow", "quantize", model, "-o", path, "--mode", mode, "--calibration", samples)
        return path

    def profile(self, model: Path, way: Way, *flags: str) -> dict[str, float]:
        """The kernels' `flops`, and their `ms` by the device's clock. It tunes nothing that a cache does not hold."""
        session = ["--backend", way.backend, "--precision", way.precision, "--tune", "none", *flags]
        total: dict[str, float] = json.loads(self.run("minnow", "profile", model, *session, "--json"))["total"]
        return total
