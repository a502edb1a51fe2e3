"""The `models real` command: each pretrained model's check, and the files from `sources` that it takes."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import chosen
from bench.models import ocr, speech, text, tflite, vision
from bench.models.checker import Check, run_checks
from bench.models.sources import fetch

CASES: dict[str, tuple[Callable[..., str], list[str]]] = {
    "minilm": (text.embed, ["minilm.onnx", "minilm.tokenizer.json"]),
    "minilm_fused": (text.embed, ["minilm_fused.onnx", "minilm.tokenizer.json"]),
    "vit": (vision.classify, ["vit.onnx", "vit.config.json"]),
    "resnet50": (vision.classify, ["resnet50.onnx", "resnet50.config.json"]),
    "detr": (vision.detect, ["detr.onnx", "detr.config.json"]),
    "whisper": (
        speech.transcribe,
        ["whisper_encoder.onnx", "whisper_decoder.onnx", "whisper.tokenizer.json", "speech_features.npy"],
    ),
    "distilgpt2": (text.complete, ["distilgpt2.onnx", "distilgpt2.tokenizer.json"]),
    "smollm2": (text.chat, ["smollm2.onnx", "smollm2.tokenizer.json"]),
    "piper": (speech.speak, ["piper.onnx", "piper.config.json"]),
    "silero_vad": (speech.find_voice, ["silero_vad.onnx", "speech.npy"]),
    "ppocr": (ocr.read, ["ppocr_det.onnx", "ppocr_cls.onnx", "ppocr_rec.onnx"]),
    "mediapipe": (tflite.run_all, ["mediapipe.whl"]),
    "face": (tflite.find_face, ["mediapipe.whl"]),
}


def prepare(name: str, folder: Path) -> Check:
    check, files = CASES[name]
    paths = [fetch(folder / file) for file in files]
    return lambda checker: check(checker, *paths)


def run(args: Namespace) -> None:
    run_checks(args, {name: partial(prepare, name) for name in chosen(args.models, CASES)})
