"""Greedy decoding with a key/value cache, for the decoders that `pretrained` exports."""

from pathlib import Path

import numpy as np
from trial import Runner


def generate(run: Runner, vocabulary: Path, prompt: str, layers: int, heads: int, limit: int) -> str:
    """The text after `prompt`, up to a special token or `limit` tokens. The cache starts empty; heads are 64 wide."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(vocabulary))
    names = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    cache = {f"past.{name}": np.zeros((1, heads, 0, 64), np.float32) for name in names}
    tokens = tokenizer.encode(prompt, add_special_tokens=False).ids
    start, cached = len(tokens), 0
    for _ in range(limit):
        step = {
            "input_ids": np.array([tokens[cached:]], np.int64),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(cached, len(tokens), dtype=np.int64)[None],
        }
        outputs = run(step | cache)
        cache, cached = {f"past.{name}": outputs[f"present.{name}"] for name in names}, len(tokens)
        tokens.append(int(outputs["logits"][0, -1].argmax()))
        if not tokenizer.decode(tokens[-1:], skip_special_tokens=True):
            break
    return str(tokenizer.decode(tokens[start:], skip_special_tokens=True)).strip()
