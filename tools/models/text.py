"""Sentence embeddings and language models."""

from pathlib import Path

import numpy as np
from generation import generate
from trial import Array, Trial, require

SENTENCES = [
    "A man is playing a guitar.",
    "The stock market fell sharply on Monday after the bank raised its rates.",
    "Someone strums a musical instrument.",
    "Cats sleep.",
]


def embed(trial: Trial, model: Path, vocabulary: Path) -> str:
    from tokenizers import Tokenizer

    run, tokenizer = trial.runner(model), Tokenizer.from_file(str(vocabulary))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)

    def embeddings(sentences: list[str]) -> Array:
        encoded = tokenizer.encode_batch(sentences)
        ids = np.array([one.ids for one in encoded], np.int64)
        mask = np.array([one.attention_mask for one in encoded], np.int64)
        outputs = run({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
        sums = (outputs["last_hidden_state"] * mask[..., None]).sum(1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    first = embeddings(SENTENCES)
    for sentences in (SENTENCES[3:], [SENTENCES[1] * 20, SENTENCES[0]], SENTENCES * 4):
        embeddings(sentences)
    require(np.array_equal(embeddings(SENTENCES), first), "the same batch gives other values after resizing")
    nearest = 1 + int((first[1:] @ first[0]).argmax())
    answer = f'"{SENTENCES[0]}" is nearest to "{SENTENCES[nearest]}"'
    require(nearest == 2, answer)
    return answer


def complete(trial: Trial, model: Path, vocabulary: Path) -> str:
    answer = generate(trial.runner(model), vocabulary, "Monday, Tuesday, Wednesday,", layers=6, heads=12, limit=8)
    require(answer.startswith("Thursday, Friday"), f"it goes on with {answer!r}")
    return repr(answer)


def chat(trial: Trial, model: Path, vocabulary: Path) -> str:
    prompt = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    answer = generate(trial.runner(model), vocabulary, prompt, layers=30, heads=3, limit=8)
    require("Paris" in answer, f"it answers {answer!r}")
    return repr(answer)
