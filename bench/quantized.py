"""The `quantized` commands: the speed of int8, the error of each quantizer, and a language model in fewer bits."""

import logging
import math
import re
import sys
import tempfile
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

import minnow
from bench.models.text import bert_inputs, decoder_inputs, load_tokenizer, zero_cache
from bench.models.vision import normalized
from bench.results import Row, Table
from bench.runtimes import MINNOW, Array, Tensors, each_setting, onnx_runtime
from bench.timing import measure, medians, working
from bench.workloads import from_onnx, from_zoo, pretrained

PEERS = ["ONNX Runtime", "OpenVINO"]
# These are photos of scikit-image. None is used both to calibrate and to evaluate.
CALIBRATION = ["astronaut", "coffee", "brick", "immunohistochemistry", "coins", "hubble_deep_field"]
EVALUATION = ["chelsea", "rocket", "camera", "grass", "retina", "stereo_motorcycle", "clock", "page"]
PER_CHANNEL_OPSET = 13
PASSAGES, PASSAGE_TOKENS = 16, 256  # The text over which perplexity is measured.
PAST_TOKENS = 64  # The length of the KV cache before the token that is timed.


def quantize(model: Path, path: Path, mode: str, samples: Iterable[Tensors] = (), **options: object) -> Path:
    """Runs Minnow's quantizer, and calibrates on the samples if there are any."""
    arguments: dict[str, Any] = {"mode": mode, "progress": False, **options}
    with tempfile.TemporaryDirectory() as folder:
        for i, sample in enumerate(samples):
            arguments["calibration"] = folder
            Path(folder, str(i)).mkdir()
            for name, array in sample.items():
                np.save(Path(folder, str(i), name), array)
        minnow.quantize(model, path, **arguments)
    return path


def write_qdq(model: Path, path: Path, samples: Iterable[Tensors], **options: object) -> Path:
    """Runs ONNX Runtime's quantizer, with unsigned activations and per-channel weights as it advises for x86."""
    logging.disable(logging.WARNING)
    reader, unsigned = SimpleNamespace(get_next=partial(next, iter(samples), None)), quantization.QuantType.QUInt8
    quantization.quantize_static(model, path, reader, per_channel=True, activation_type=unsigned, **options)
    return path


def int8(args: Namespace) -> None:
    """Both quantizers calibrate on the model's one input, since the results are only timed."""
    for settings in each_setting(args):
        table = Table(f"Median ms, {settings}")
        for fp32 in from_zoo(args.zoo, args.models):
            (folder := fp32.model.parent / "int8").mkdir(exist_ok=True)
            paths = folder / f"{fp32.name}.static.minnow", folder / f"{fp32.name}.qdq.onnx"
            with warnings.catch_warnings(action="ignore"):
                quantize(fp32.model, paths[0], "static", [fp32.inputs])
            if not paths[1].exists():
                write_qdq(fp32.model, paths[1], [fp32.inputs])
            # Seeded weights amplify rounding errors, so Minnow's error is judged against the peers' instead.
            own, qdq = (replace(fp32, model=path, tolerance=np.inf) for path in paths)
            candidates = {"fp32": (MINNOW, fp32, settings), "Own int8": (MINNOW, own, settings)}
            results = measure(candidates | {f"QDQ: {n}": (n, qdq, settings) for n in (MINNOW, *PEERS)}, args.rounds)
            ours, theirs = results["QDQ: Minnow"], working(results, (f"QDQ: {name}" for name in PEERS))
            print("errors:", *(f"{label} {result.error:.2f};" for label, result in results.items()), file=sys.stderr)
            if ours.error > 2 * max(peer.error for peer in theirs):
                sys.exit(f"error: on {fp32.name}, Minnow is off by {ours.error:.2g}, over twice what the peers are")
            gain, speedup = results["fp32"].ms / results["Own int8"].ms, min(peer.ms for peer in theirs) / ours.ms
            table.add(fp32.name, medians(results) | {"Over fp32": gain, "Speed-up": speedup})
        table.summarize("Over fp32", "Speed-up")
        table.save(args, *settings.variant)


def crops(photos: list[str]) -> list[Tensors]:
    """Returns eight random squares of each photo, normalized as for ImageNet."""
    from skimage import color, data, transform

    random, samples = np.random.default_rng(0), []
    for name in photos:
        photo = getattr(data, name)()
        photo = photo[0] if isinstance(photo, tuple) else photo if photo.ndim == 3 else color.gray2rgb(photo)
        for _ in range(8):
            side = int(min(photo.shape[:2]) * random.uniform(0.5, 1))
            top, left = (random.integers(size - side + 1) for size in photo.shape[:2])
            square = transform.resize(photo[top : top + side, left : left + side], (224, 224))
            samples.append({"pixel_values": normalized(square.transpose(2, 0, 1))})
    return samples


def paragraphs() -> list[str]:
    """Returns the prose of Python's own reference, which every installation has."""
    texts = (" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n") if part[:1].isupper())
    return list(dict.fromkeys(text for text in texts if len(text) > 200 and not re.search(r"[=*|]{2}", text)))


def outputs_of(path: Path, samples: list[Tensors]) -> Array:
    """Runs a file on the runtime whose quantizer made it, and stacks its first output for each sample."""
    run = onnx_runtime(path) if path.suffix == ".onnx" else minnow.Session(path).run
    return np.concatenate([next(iter(run(sample).values())) for sample in samples])


def variants(model: Path, samples: list[Tensors], is_transformer: bool) -> Iterator[tuple[str, Path, Path]]:
    """Yields each method's name, with Minnow's quantized file and ONNX Runtime's."""
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, prepared = (Path(folder, name) for name in ("q.minnow", "q.onnx", "prepared.onnx"))
        source = onnx.load(model)
        if source.opset_import[0].version < PER_CHANNEL_OPSET:
            source = onnx.version_converter.convert_version(source, PER_CHANNEL_OPSET)
        onnx.save(source, prepared)
        quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        # By default ONNX Runtime quantizes a transformer's Adds and norms too, which loses far more.
        ops = ["MatMul", "Gather"] if is_transformer else None
        options = {"op_types_to_quantize": ops, "extra_options": {"MatMulConstBOnly": True}}
        for method, peer in ("minmax", "MinMax"), ("percentile", "Percentile"), ("kl", "Entropy"):
            write_qdq(prepared, theirs, samples, calibrate_method=quantization.CalibrationMethod[peer], **options)
            yield f"static, {method}", quantize(model, ours, "static", samples, method=method), theirs
        if is_transformer:
            quantization.quantize_dynamic(prepared, theirs, per_channel=True)
            yield "dynamic", quantize(model, ours, "dynamic"), theirs


def accuracy(args: Namespace) -> None:
    tokenizer = load_tokenizer(pretrained(args.cache, "minilm.tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(40)  # ONNX Runtime's histograms need samples of one length.
    texts = [bert_inputs([one]) for one in tokenizer.encode_batch(paragraphs()) if len(one.ids) == 40]
    table = Table("Model and method", {"class": ".0%", "": ".2g"})
    for title, file, calibration, evaluation in (
        ("ResNet-50", "resnet50.onnx", crops(CALIBRATION), crops(EVALUATION)),
        ("MiniLM-L6", "minilm.onnx", texts[:48], texts[-64:]),
    ):
        model, is_transformer = pretrained(args.cache, file), file == "minilm.onnx"
        expected = outputs_of(model, evaluation)
        for method, *paths in variants(model, calibration, is_transformer):
            row = {}
            for name, path in zip((MINNOW, "ONNX Runtime"), paths, strict=True):
                actual = outputs_of(path, evaluation)
                row[f"{name}: error"] = float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
                if not is_transformer:
                    row[f"{name}: same class"] = float(np.mean(actual.argmax(1) == expected.argmax(1)))
            table.add(f"{title}, {method}", row)
    table.save(args)


def gpt2_inputs(ids: Array, past: int = 0) -> Tensors:
    return decoder_inputs(ids, past) | zero_cache(layers=6, heads=12, length=past)


def perplexity(model: Path, ids: Array) -> float:
    from scipy.special import log_softmax

    session, losses = minnow.Session(model), []
    for passage in ids[: PASSAGES * PASSAGE_TOKENS].reshape(PASSAGES, -1):
        scores = log_softmax(session.run(gpt2_inputs(passage))["logits"][0, :-1], axis=1)
        losses.append(-scores[np.arange(len(scores)), passage[1:]])
    return math.exp(np.mean(losses))


def tokens(args: Namespace) -> None:
    model = pretrained(args.cache, "distilgpt2.onnx")
    tokenizer = load_tokenizer(pretrained(args.cache, "distilgpt2.tokenizer.json"))
    ids = np.array(tokenizer.encode("\n\n".join(paragraphs())).ids, np.int64)
    fp32 = from_onnx("distilgpt2", model, gpt2_inputs(ids[:1], PAST_TOKENS))
    shapes = {name: array.shape for name, array in fp32.inputs.items()}
    modes = "fp16", "w8", "dynamic", "w4"
    paths = {f"`{mode}`": quantize(model, model.with_suffix(f".{mode}.minnow"), mode, shapes=shapes) for mode in modes}
    # The samples come from the end of the text, which the perplexity does not reach.
    samples = [gpt2_inputs(part) for part in ids[-8 * PAST_TOKENS :].reshape(8, -1)]
    paths["`w4` with `--calibration`"] = quantize(model, model.with_suffix(".calibrated.minnow"), "w4", samples)
    workloads = {"fp32": fp32} | {mode: replace(fp32, model=path, tolerance=np.inf) for mode, path in paths.items()}
    # The largest weight is the embedding table, which the export holds twice.
    counts = sorted(math.prod(tensor.dims) for tensor in onnx.load(model).graph.initializer)
    note = f"The model has {4e-6 * sum(counts[:-1]):.0f} MB of distinct float weights."
    for settings in each_setting(args):
        table = Table(f"Mode, {settings}", {"MB": ".0f", "second": ".0f", "Perplexity": ".1f"}, note)
        results = measure({mode: (MINNOW, workload, settings) for mode, workload in workloads.items()}, args.rounds)
        for mode, result in results.items():
            path = workloads[mode].model.with_suffix(".minnow")
            sizes: Row = {"File, MB": path.stat().st_size / 1e6, "Resident, MB": result.resident_mb}
            speeds = {"Tokens a second": 1e3 / result.ms, "Over fp32": results["fp32"].ms / result.ms}
            table.add(mode, {**sizes, **speeds, "Perplexity": perplexity(path, ids)})
        table.save(args, *settings.variant)
