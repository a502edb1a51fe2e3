"""distilgpt2 with its weights in fewer bits: size, speed and perplexity."""

import math
import tempfile
from pathlib import Path

import numpy as np
import onnx
from accuracy import paragraphs
from cases import existing, judged_by_onnx_runtime
from contest import Case, Entry, contest
from int8 import write_samples
from runtimes import MINNOW, Array, Settings, Tensors

MODES = ["fp16", "w8", "dynamic", "w4"]
LENGTH = 256
PASSAGES = 16
PAST = 64  # The tokens before the one that is timed.


def step(ids: Array, past: int) -> Tensors:
    cache = np.zeros((1, 12, past, 64), np.float32)
    return {
        "input_ids": ids[None],
        "attention_mask": np.ones((1, past + len(ids)), np.int64),
        "position_ids": past + np.arange(len(ids))[None],
        **{f"past.{layer}.{part}": cache for layer in range(6) for part in ("key", "value")},
    }


def perplexity(model: Path, passages: Array) -> float:
    from scipy.special import log_softmax

    import minnow

    session = minnow.Session(model)
    scores = (log_softmax(session.run(step(ids, 0))["logits"][0, :-1], axis=1) for ids in passages)
    return math.exp(
        -np.mean([rows[np.arange(LENGTH - 1), ids[1:]] for rows, ids in zip(scores, passages, strict=True)])
    )


def measure(cache: Path, settings: Settings, turns: int) -> None:
    from tokenizers import Tokenizer

    import minnow

    model, vocabulary = (
        existing(cache / "real" / f"distilgpt2.{kind}", "models real --export-only")
        for kind in ("onnx", "tokenizer.json")
    )
    ids = np.array(Tokenizer.from_file(str(vocabulary)).encode("\n\n".join(paragraphs())).ids, np.int64)
    exact = judged_by_onnx_runtime("fp32", model, step(ids[:1], PAST))
    cases = [exact]
    shapes = {name: array.shape for name, array in exact.inputs.items()}
    for mode in MODES:
        path = model.with_suffix(f".{mode}.minnow")
        minnow.quantize(model, path, mode, shapes=shapes, progress=False)  # type: ignore[arg-type]
        cases.append(Case(mode, path, exact.inputs, exact.expected, np.inf))
    with tempfile.TemporaryDirectory() as folder:
        # From the end of the text, which the perplexity does not reach.
        samples = write_samples(Path(folder), [step(part, 0) for part in ids[-8 * PAST :].reshape(8, PAST)])
        path = model.with_suffix(".calibrated.minnow")
        minnow.quantize(model, path, "w4", calibration=samples, progress=False)
        cases.append(Case("w4, cal.", path, exact.inputs, exact.expected, np.inf))
    results = contest([Entry(MINNOW, case, settings) for case in cases], turns)
    # The export holds the table twice, once transposed.
    counts = sorted(math.prod(tensor.dims) for tensor in onnx.load(model).graph.initializer)
    print(f"\n{settings.threads} thread(s); {4e-6 * sum(counts[:-1]):.1f} MB of distinct float weights")
    print(f"{'':8} file MB  resident MB  tokens/s  over fp32  perplexity")
    for case, result in zip(cases, results, strict=True):
        path = case.model.with_suffix(".minnow")
        sizes = f"{path.stat().st_size / 1e6:7.1f} {result.resident_mb:12.1f}"
        speeds = f"{1e3 / result.median:9.1f} {results[0].median / result.median:10.2f}"
        loss = perplexity(path, ids[: PASSAGES * LENGTH].reshape(PASSAGES, LENGTH))
        print(f"{case.name:8} {sizes} {speeds} {loss:11.1f}", flush=True)
