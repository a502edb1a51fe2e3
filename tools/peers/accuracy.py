"""How far each quantizer takes pretrained models from their float outputs, on inputs that it has not seen."""

import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from cases import existing
from int8 import write_qdq, write_samples
from runtimes import Array, Tensors

# Of scikit-image. No photo is on both sides.
SEEN = ["astronaut", "coffee", "brick", "immunohistochemistry", "coins", "hubble_deep_field"]
UNSEEN = ["chelsea", "rocket", "camera", "grass", "retina", "stereo_motorcycle", "clock", "page"]
PER_CHANNEL_OPSET = 13
Variant = tuple[str, Path]


def crops(photos: list[str]) -> list[Tensors]:
    """Eight random squares of each, normalized as for ImageNet."""
    from skimage import color, data, transform

    random, samples = np.random.default_rng(0), []
    for name in photos:
        photo = getattr(data, name)()
        photo = photo[0] if isinstance(photo, tuple) else photo if photo.ndim == 3 else color.gray2rgb(photo)
        for _ in range(8):
            side = int(min(photo.shape[:2]) * random.uniform(0.5, 1))
            top, left = (random.integers(size - side + 1) for size in photo.shape[:2])
            square = transform.resize(photo[top : top + side, left : left + side], (224, 224))
            normalized = (square - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
            samples.append({"pixel_values": normalized.transpose(2, 0, 1)[None].astype(np.float32)})
    return samples


def paragraphs() -> list[str]:
    """The prose of Python's own reference, which every installation has."""
    texts = (" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n") if part[:1].isupper())
    return list(dict.fromkeys(text for text in texts if len(text) > 200 and not re.search(r"[=*|]{2}", text)))


def sentences(vocabulary: Path, texts: list[str]) -> list[Tensors]:
    """Of one length, since ONNX Runtime's histograms need that."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(40)
    rows = [np.array([one.ids], np.int64) for one in tokenizer.encode_batch(texts) if len(one.ids) == 40]
    return [
        {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)} for ids in rows
    ]


def outputs_of(path: Path, samples: list[Tensors]) -> Array:
    """Each quantized file runs on its own maker's runtime."""
    import onnxruntime

    import minnow

    run: Callable[[Tensors], Array]
    if path.suffix == ".onnx":
        theirs = onnxruntime.InferenceSession(path)
        run = lambda sample: theirs.run(None, sample)[0]  # noqa: E731
    else:
        ours = minnow.Session(path)
        run = lambda sample: next(iter(ours.run(sample).values()))  # noqa: E731
    return np.concatenate([run(sample) for sample in samples])


def variants(model: Path, seen: list[Tensors], folder: Path, is_transformer: bool) -> Iterator[Variant]:
    import onnx
    from onnxruntime import quantization

    import minnow

    ours, theirs, prepared = folder / "q.minnow", folder / "q.onnx", folder / "prepared.onnx"
    (folder / "samples").mkdir()
    samples = write_samples(folder / "samples", seen)
    source = onnx.load(model)
    if source.opset_import[0].version < PER_CHANNEL_OPSET:
        source = onnx.version_converter.convert_version(source, PER_CHANNEL_OPSET)
    onnx.save(source, prepared)
    quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
    for method, peer in ("minmax", "MinMax"), ("percentile", "Percentile"), ("kl", "Entropy"):
        minnow.quantize(model, ours, "static", calibration=samples, method=method, progress=False)  # type: ignore[arg-type]
        yield f"Minnow, static, {method}", ours
        # Left to itself it rounds a transformer's sums and norms too, which loses far more.
        ops = ["MatMul", "Gather"] if is_transformer else None
        options = {"calibrate_method": quantization.CalibrationMethod[peer], "op_types_to_quantize": ops}
        yield (
            f"ONNX Runtime, static, {method}",
            write_qdq(prepared, theirs, seen, **options, extra_options={"MatMulConstBOnly": True}),
        )
    if is_transformer:
        minnow.quantize(model, ours, "dynamic", progress=False)
        yield "Minnow, dynamic", ours
        quantization.quantize_dynamic(prepared, theirs, per_channel=True)
        yield "ONNX Runtime, dynamic", theirs


def compare(model: Path, seen: list[Tensors], unseen: list[Tensors], is_transformer: bool) -> None:
    expected = outputs_of(model, unseen)
    print(f"\n{model.stem}: {len(seen)} samples to calibrate, {len(unseen)} others to measure")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in variants(model, seen, Path(folder), is_transformer):
            actual = outputs_of(path, unseen)
            line = f"{name:36} error {np.linalg.norm(actual - expected) / np.linalg.norm(expected):.4f}"
            agreement = f", the same class for {np.mean(actual.argmax(1) == expected.argmax(1)):.0%}"
            print(line + ("" if is_transformer else agreement), flush=True)


def measure(cache: Path) -> None:
    resnet, minilm, vocabulary = (
        existing(cache / "real" / name, "models real --export-only")
        for name in ("resnet50.onnx", "minilm.onnx", "minilm.tokenizer.json")
    )
    compare(resnet, crops(SEEN), crops(UNSEEN), is_transformer=False)
    texts = sentences(vocabulary, paragraphs())
    compare(minilm, texts[:48], texts[-64:], is_transformer=True)
