"""Real weights giving real answers: each model's check, and the files from `sources` that it takes."""

from collections.abc import Callable
from pathlib import Path

import ocr
import speech
import text
import tflite
import vision
from sources import fetch
from trial import Trial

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


def prepare(folder: Path, name: str) -> Callable[[Trial], str]:
    check, files = CASES[name]
    paths = [fetch(folder / file) for file in files]
    return lambda trial: check(trial, *paths)
