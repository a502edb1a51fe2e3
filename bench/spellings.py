"""The `spellings` command: whether a session finds the attention, norms and RoPE in what each exporter writes.

Each tiny model goes through both of PyTorch's exporters. ONNX Runtime's optimizer and MNN's converter then rewrite
TorchScript's export.
"""

import contextlib
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

import numpy as np

from bench import chosen
from bench.models.checker import staged
from bench.runtimes import TOLERANCE, convert_mnn, onnx_runtime, relative_error

SUFFIXES = {"torchscript": "onnx", "dynamo": "onnx", "onnxruntime": "onnx", "mnn": "mnn"}
# A kernel of one of these families is a part of a norm or a softmax that was not raised.
PARTS = ("reduce_mean", "reduce_max", "softmax")


def optimize(source: Path, path: Path, model_type: str) -> None:
    from onnxruntime.transformers import optimizer

    from bench.models.attention_layers import HEADS, WIDTH

    optimizer.optimize_model(str(source), model_type, HEADS, WIDTH, opt_level=2).save_model_to_file(str(path))


def written(folder: Path, name: str, writer: str) -> Path:
    """Returns NAME.WRITER's file, which is missing if MNN lacks an op. NAME.torchscript.npz holds the inputs."""
    path = folder / f"{name}.{writer}.{SUFFIXES[writer]}"
    if path.exists():
        return path
    with staged(path) as draft, contextlib.redirect_stdout(None):
        if writer == "mnn":
            convert_mnn(written(folder, name, "torchscript"), draft)
        elif writer == "onnxruntime":
            family = {"vit": "vit", "t5": "t5", "whisper": "bart", "gpt2": "gpt2"}.get(name.split("_")[0], "bert")
            optimize(written(folder, name, "torchscript"), draft, family)
        else:
            import torch

            from bench.export import export
            from bench.models.attention_layers import EXAMPLES

            torch.manual_seed(0)
            example = EXAMPLES[name]()
            inputs = {key: tensor.numpy() for key, (tensor, _) in example.inputs.items()}
            np.savez(draft.with_suffix(".npz"), **inputs)
            with torch.no_grad():
                count = len(example.model(*map(torch.from_numpy, inputs.values())))
                export(example.model, draft, example.inputs, [f"y{i}" for i in range(count)], writer == "dynamo")
    return path


def check(folder: Path, name: str, writer: str, backend: str) -> bool | None:
    """Prints a line, and returns whether everything was raised and the outputs are ONNX Runtime's."""
    import minnow
    from bench.models.attention_layers import WITH_ROPE

    path = written(folder, name, writer)
    if not path.exists():
        print(f"{'':5}{name:18}{writer:13}cannot be written")
        return None
    source = path if path.suffix == ".onnx" else written(folder, name, "torchscript")
    session = minnow.Session(path, backend=backend)
    with np.load(written(folder, name, "torchscript").with_suffix(".npz")) as stored:
        inputs = {port.name: stored[port.name] for port in session.inputs}
    actual = session.run({port.name: inputs[port.name].astype(port.dtype) for port in session.inputs})
    error = max(relative_error(actual[key], value) for key, value in onnx_runtime(source)(inputs).items())
    names = [kernel.name for kernel in session.kernels]
    found = Counter(name.split("_")[0] for name in names)
    left = sum(any(part in name for part in PARTS) for name in names)
    has_rope = name.startswith(WITH_ROPE)
    passes = found["attention"] > 0 and left == 0 and found["rope"] == 2 * has_rope and error <= TOLERANCE
    counts = ", ".join(f"{found[family]} {family}" for family in ("attention", "norm", "rope"))
    print(f"{'ok' if passes else 'FAIL':5}{name:18}{writer:13}{counts}, {left} parts left, error {error:.0e}")
    return passes


def run(args: Namespace) -> None:
    from bench.models.attention_layers import EXAMPLES

    folder = args.cache / "spellings"
    folder.mkdir(parents=True, exist_ok=True)
    pairs = [(name, writer) for name in chosen(args.models, EXAMPLES) for writer in SUFFIXES]
    results = [check(folder, name, writer, args.backend) for name, writer in pairs]
    passes = [result for result in results if result is not None]
    print(f"{sum(passes)} of {len(passes)} were raised in full")
    sys.exit(not all(passes))
