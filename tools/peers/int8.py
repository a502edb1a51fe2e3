"""Static int8: Minnow's own over its fp32, and each runtime on the QDQ file of ONNX Runtime's quantizer."""

import logging
import statistics
import sys
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from contest import Case, Entry, contest
from runtimes import MINNOW, Settings, Tensors

PEERS = ["ONNX Runtime", "OpenVINO"]


class Reader:
    def __init__(self, samples: Iterable[Tensors]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Tensors | None:
        return next(self.samples, None)


def write_qdq(model: Path, path: Path, samples: Iterable[Tensors], **options: object) -> Path:
    """With unsigned activations and a scale for each channel of the weights, as ONNX Runtime advises for x86."""
    from onnxruntime import quantization

    logging.disable(logging.WARNING)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(model, path, Reader(samples), per_channel=True, activation_type=unsigned, **options)
    return path


def write_samples(folder: Path, samples: Iterable[Tensors]) -> Path:
    for i, sample in enumerate(samples):
        (folder / str(i)).mkdir()
        for name, array in sample.items():
            np.save(folder / str(i) / name, array)
    return folder


def quantized(case: Case) -> tuple[Case, Case]:
    """Minnow's and ONNX Runtime's, both calibrated on the one input, since they are only timed."""
    import minnow

    folder = case.model.parent / "int8"
    folder.mkdir(exist_ok=True)
    own, qdq = folder / f"{case.name}.static.minnow", folder / f"{case.name}.qdq.onnx"
    with tempfile.TemporaryDirectory() as samples, warnings.catch_warnings(action="ignore"):
        minnow.quantize(
            case.model, own, "static", calibration=write_samples(Path(samples), [case.inputs]), progress=False
        )
    if not qdq.exists():
        write_qdq(case.model, qdq, [case.inputs])
    # Seeded weights make much of a rounding, so the errors are shown, and judged beside the peers'.
    return replace(case, model=own, tolerance=np.inf), replace(case, model=qdq, tolerance=np.inf)


def measure(cases: list[Case], settings: Settings, turns: int) -> None:
    titles = ["fp32", "own int8", "gain", "QDQ", *PEERS, "speed-up"]
    print(
        f"\n{f'{settings.threads} thread(s), median ms':24}",
        *(f"{title:>12}" for title in titles),
        " errors, in that order",
    )
    gains, speedups = [], []
    for case in cases:
        own, qdq = quantized(case)
        entries = [Entry(MINNOW, each, settings) for each in (case, own, qdq)] + [
            Entry(name, qdq, settings) for name in PEERS
        ]
        results = contest(entries, turns)
        if any(result.failure for result in results[:3]):
            sys.exit(f"error: on {case.name}, Minnow fails")
        ours, peers = results[2], [result for result in results[3:] if not result.failure]
        if ours.error > 2 * max(peer.error for peer in peers):
            sys.exit(f"error: on {case.name}, Minnow is off by {ours.error:.2g}, over twice what the peers are")
        gains.append(results[0].median / results[1].median)
        speedups.append(min(peer.median for peer in peers) / ours.median)
        figures = [result.failure or f"{result.median:.2f}" for result in results]
        figures.insert(2, f"{gains[-1]:.2f}")
        errors = (f"{result.error:.2f}" for result in results[1:] if not result.failure)
        print(
            f"{case.name:24}", *(f"{figure:>12}" for figure in figures), f"{speedups[-1]:12.2f} ", *errors, flush=True
        )
    for title, ratios in ("over fp32", gains), ("over the faster peer", speedups):
        print(f"{title}: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
