"""Checks the speech models: Piper says a sentence, Whisper transcribes it, and Silero VAD finds it in silence."""

import json
from pathlib import Path

import numpy as np

from bench.models.checker import Checker, require
from bench.models.text import generate
from bench.runtimes import Array, Runner, Tensors

RATE = 16000
PIPER_RATE = 22050
SENTENCE = "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɒks dʒˈʌmps ˌəʊvə ðə lˈeɪzi dˈɒɡ."  # noqa: RUF001 (IPA, as espeak-ng writes it)


def synthesize(run: Runner, config: Path, phonemes: str) -> Array:
    """Both noise scales are 0, so that every runtime must give the same sound."""
    table = json.loads(config.read_text(encoding="utf-8"))["phoneme_id_map"]
    ids = np.array([[table[symbol][0] for symbol in "_".join(f"^{phonemes}$")]], np.int64)
    inputs: Tensors = {
        "input": ids,
        "input_lengths": np.array([ids.size], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }
    return run(inputs)["output"].ravel()


def speak(checker: Checker, voice: Path, config: Path) -> str:
    run = checker.runner(voice)
    start, whole = (synthesize(run, config, phonemes) for phonemes in (PHONEMES[:22], PHONEMES))
    seconds = whole.size / PIPER_RATE
    answer = f"{seconds:.2f} s of sound, with an RMS of {whole.std():.2f}"
    require(start.size < whole.size and 2 < seconds < 5 and 0.02 < whole.std() < 0.5, answer)
    return answer


def transcribe(checker: Checker, encoder: Path, decoder: Path, vocabulary: Path, features: Path) -> str:
    cross = checker.runner(encoder)({"input_features": np.load(features)})
    decode = checker.runner(decoder)
    prompt = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
    answer = generate(lambda inputs: decode(inputs | cross), vocabulary, prompt, layers=4, heads=6, limit=20)
    require(answer.lower() == SENTENCE.lower(), f"it hears {answer!r}")
    return repr(answer)


def find_voice(checker: Checker, model: Path, recording: Path) -> str:
    """The state goes from each chunk to the next, as does a little of the sound."""
    chunk, overlap = 512, 64
    run, voice = checker.runner(model), np.load(recording)
    sound = np.pad(voice, RATE)
    state = np.zeros((2, 1, 128), np.float32)
    voiced = []
    for at in range(overlap, sound.size - chunk, chunk):
        outputs = run({"input": sound[None, at - overlap : at + chunk], "state": state, "sr": np.array(RATE, np.int64)})
        state = outputs["stateN"]
        if outputs["output"].item() > 0.5:
            voiced.append(at / RATE)
    require(voiced, "it finds no speech")
    answer = f"speech from {voiced[0]:.2f} s to {voiced[-1]:.2f} s"
    require(np.allclose([voiced[0], voiced[-1]], [1, 1 + voice.size / RATE], atol=0.3), answer)
    return answer
