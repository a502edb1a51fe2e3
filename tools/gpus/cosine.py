"""Compares low precision on a GPU with fp32 on the CPU, on a real input."""

import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt
from programs import Programs


def least_cosine(programs: Programs, model: Path, inputs: list[str]) -> float:
    """Over the rows of the first output: a picture's scores, or each token's vector."""

    def rows(*flags: str) -> npt.NDArray[np.float64]:
        with tempfile.TemporaryDirectory() as folder:
            print(programs.run("minnow", "run", model, *inputs, *flags, "--output-dir", folder).splitlines()[0])
            output = np.load(Path(folder) / "output_0.npy").astype(np.float64)
        return np.asarray(output / np.linalg.norm(output, axis=-1, keepdims=True))

    low = rows("--backend", "vulkan", "--precision", "low", "--strict")
    return float((low * rows()).sum(-1).min())
