"""Checks the sentence embeddings and language models, and builds their inputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.models.checker import Checker, require
from bench.runtimes import Array, Runner, Tensors

SENTENCES = [
    "A man is playing a guitar.",
    "The stock market fell sharply on Monday after the bank raised its rates.",
    "Someone strums a musical instrument.",
    "Cats sleep.",
]


def load_tokenizer(path: Path) -> Any:  # noqa: ANN401 (the package has no type information)
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(path))


def bert_inputs(encoded: Sequence[Any]) -> Tensors:
    ids, mask = (np.array([getattr(one, key) for one in encoded], np.int64) for key in ("ids", "attention_mask"))
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def decoder_inputs(ids: Array, past: int) -> Tensors:
    """Returns a decoder's inputs but for its KV cache, for the tokens `ids` after `past` cached ones."""
    positions = np.arange(past + len(ids))[None]
    return {"input_ids": ids[None], "attention_mask": np.ones_like(positions), "position_ids": positions[:, past:]}


def zero_cache(layers: int, heads: int, length: int) -> Tensors:
    zeros = np.zeros((1, heads, length, 64), np.float32)
    return {f"past.{layer}.{part}": zeros for layer in range(layers) for part in ("key", "value")}


def generate(run: Runner, vocabulary: Path, prompt: str, layers: int, heads: int, limit: int) -> str:
    """Decodes greedily with a KV cache, and returns the text after `prompt`, up to a special token or `limit`."""
    tokenizer, cache = load_tokenizer(vocabulary), zero_cache(layers, heads, 0)
    tokens = tokenizer.encode(prompt, add_special_tokens=False).ids
    start, cached = len(tokens), 0
    for _ in range(limit):
        outputs = run(decoder_inputs(np.array(tokens[cached:], np.int64), cached) | cache)
        cache, cached = {name: outputs[name.replace("past", "present")] for name in cache}, len(tokens)
        tokens.append(int(outputs["logits"][0, -1].argmax()))
        if not tokenizer.decode(tokens[-1:], skip_special_tokens=True):
            break
    return str(tokenizer.decode(tokens[start:], skip_special_tokens=True)).strip()


def embed(checker: Checker, model: Path, vocabulary: Path) -> str:
    run, tokenizer = checker.runner(model), load_tokenizer(vocabulary)
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)

    def embeddings(sentences: list[str]) -> Array:
        inputs = bert_inputs(tokenizer.encode_batch(sentences))
        sums = (run(inputs)["last_hidden_state"] * inputs["attention_mask"][..., None]).sum(1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    first = embeddings(SENTENCES)
    for sentences in (SENTENCES[3:], [SENTENCES[1] * 20, SENTENCES[0]], SENTENCES * 4):
        embeddings(sentences)
    require(np.array_equal(embeddings(SENTENCES), first), "the same batch gives other values after resizing")
    nearest = 1 + int((first[1:] @ first[0]).argmax())
    answer = f'"{SENTENCES[0]}" is nearest to "{SENTENCES[nearest]}"'
    require(nearest == 2, answer)
    return answer


def complete(checker: Checker, model: Path, vocabulary: Path) -> str:
    answer = generate(checker.runner(model), vocabulary, "Monday, Tuesday, Wednesday,", layers=6, heads=12, limit=8)
    require(answer.startswith("Thursday, Friday"), f"it goes on with {answer!r}")
    return repr(answer)


def chat(checker: Checker, model: Path, vocabulary: Path) -> str:
    prompt = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    answer = generate(checker.runner(model), vocabulary, prompt, layers=30, heads=3, limit=8)
    require("Paris" in answer, f"it answers {answer!r}")
    return repr(answer)
