"""Downloads or exports the files of `models real`. A recipe imports what it needs, and runs only for a missing file."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

from bench.models import speech
from bench.models.checker import Unavailable, staged
from bench.runtimes import onnx_runtime

Recipe = Callable[..., object]  # Takes the path to write, then the paths of the files that it is made from.

MINILM = "Xenova/all-MiniLM-L6-v2"
VIT = "google/vit-base-patch16-224"
RESNET = "microsoft/resnet-50"
DETR = "facebook/detr-resnet-50"
WHISPER = "openai/whisper-tiny"
DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PIPER = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def from_hub(repository: str, file: str) -> Recipe:
    return lambda path: shutil.copyfile(import_module("huggingface_hub").hf_hub_download(repository, file), path)


def from_package(package: str, file: str) -> Recipe:
    return lambda path: shutil.copyfile(str(metadata.distribution(package).locate_file(file)), path)


def from_pytorch(function: str, repository: str, **options: bool) -> Recipe:
    return lambda path: getattr(import_module("bench.models.pretrained"), function)(repository, path, **options)


def smollm2(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(SMOLLM2, "model.safetensors")
    except OSError as error:
        raise Unavailable(f"the hub does not serve {SMOLLM2} ({type(error).__name__})") from error
    from_pytorch("language_model", SMOLLM2, dynamo=True)(path)


def mediapipe(path: Path) -> None:
    """Downloads the wheel without installing it, since it needs older packages than the rest."""
    wheel = ["--no-deps", "--only-binary=:all:", "--python-version=3.11", "--platform=manylinux2014_x86_64"]
    command = [sys.executable, "-m", "pip", "download", "-q", *wheel, "-d", str(path.parent), "mediapipe==0.10.14"]
    subprocess.run(command, check=True)
    next(path.parent.glob("mediapipe-*.whl")).rename(path)


def fused(path: Path, plain: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(plain), "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(str(path))


def recording(path: Path, voice: Path, config: Path) -> None:
    from scipy.signal import resample_poly

    sound = speech.synthesize(onnx_runtime(voice), config, speech.PHONEMES)
    np.save(path, resample_poly(sound, speech.RATE, speech.PIPER_RATE).astype(np.float32))


def features(path: Path, sound: Path) -> None:
    from transformers import WhisperFeatureExtractor

    np.save(
        path, WhisperFeatureExtractor()(np.load(sound), sampling_rate=speech.RATE, return_tensors="np").input_features
    )


RECIPES: dict[str, Recipe] = {
    "minilm.onnx": from_hub(MINILM, "onnx/model.onnx"),
    "minilm.tokenizer.json": from_hub(MINILM, "tokenizer.json"),
    "minilm_fused.onnx": fused,
    "vit.onnx": from_pytorch("classifier", VIT),
    "vit.config.json": from_hub(VIT, "config.json"),
    "resnet50.onnx": from_pytorch("classifier", RESNET),
    "resnet50.config.json": from_hub(RESNET, "config.json"),
    "detr.onnx": from_pytorch("detector", DETR),
    "detr.config.json": from_hub(DETR, "config.json"),
    "whisper_encoder.onnx": from_pytorch("whisper_encoder", WHISPER),
    "whisper_decoder.onnx": from_pytorch("whisper_decoder", WHISPER),
    "whisper.tokenizer.json": from_hub(WHISPER, "tokenizer.json"),
    "distilgpt2.onnx": from_pytorch("language_model", DISTILGPT2, dynamo=False),
    "distilgpt2.tokenizer.json": from_hub(DISTILGPT2, "tokenizer.json"),
    "smollm2.onnx": smollm2,
    "smollm2.tokenizer.json": from_hub(SMOLLM2, "tokenizer.json"),
    "piper.onnx": from_hub(PIPER, VOICE),
    "piper.config.json": from_hub(PIPER, f"{VOICE}.json"),
    "speech.npy": recording,
    "mediapipe.whl": mediapipe,
    "speech_features.npy": features,
    "silero_vad.onnx": from_package("silero-vad", "silero_vad/data/silero_vad.onnx"),
    "ppocr_det.onnx": from_package("rapidocr", "rapidocr/models/PP-OCRv6_det_small.onnx"),
    "ppocr_cls.onnx": from_package("rapidocr", "rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx"),
    "ppocr_rec.onnx": from_package("rapidocr", "rapidocr/models/PP-OCRv6_rec_small.onnx"),
}
MADE_FROM = {
    "minilm_fused.onnx": ["minilm.onnx"],
    "speech.npy": ["piper.onnx", "piper.config.json"],
    "speech_features.npy": ["speech.npy"],
}


def fetch(path: Path) -> Path:
    if not path.exists():
        ingredients = [fetch(path.with_name(name)) for name in MADE_FROM.get(path.name, [])]
        with staged(path) as draft:
            RECIPES[path.name](draft, *ingredients)
    return path
