"""The time from starting `minnow run` on a file to its first result, less the driver's own opening of the device."""

import re
import statistics
import tempfile
from pathlib import Path

from programs import Programs


def milliseconds(programs: Programs, model: Path, backend: str, folder: str) -> float:
    """`folder` holds every cache: Minnow's, and those of NVIDIA's and Mesa's drivers and of PoCL."""
    caches = ("CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH", "XDG_CACHE_HOME")
    flags = ["--backend", backend, "--strict", "--cache", f"{folder}/cache", "--output-dir", folder]
    said = programs.run("minnow", "run", model, *flags, *programs.flags, env=dict.fromkeys(caches, folder))
    print(" ".join(said.splitlines()[:2]), flush=True)
    loading, creating, running, opening = (
        float(re.findall(rf"([\d.]+) ms {what}", said)[0])
        for what in ("to load", "to create", "for its first", "opening")
    )
    return loading + creating + running - opening


def cold_and_warm(programs: Programs, model: Path, backend: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        cold = milliseconds(programs, model, backend, folder)
        return {
            "cold": cold,
            "warm": statistics.median(milliseconds(programs, model, backend, folder) for _ in range(3)),
        }
