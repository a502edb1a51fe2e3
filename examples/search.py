"""Semantic search: prints the three lines that are nearest to a query, by the embeddings of a model such as MiniLM.

Usage: search.py MODEL TOKENIZER.json LINES.txt QUERY
"""

import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer  # This needs a version of tokenizers before 1.0.

import minnow


def main(model: str, vocabulary: str, text: str, query: str) -> None:
    lines = [line for line in Path(text).read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.enable_padding()
    tokens = tokenizer.encode_batch([query, *lines])
    ids, mask = np.array([one.ids for one in tokens]), np.array([one.attention_mask for one in tokens])
    known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    session = minnow.Session(model)
    states = session.run({port.name: known[port.name] for port in session.inputs})[session.outputs[0].name]
    vectors = (states * mask[..., None]).sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for score, line in sorted(zip(vectors[1:] @ vectors[0], lines, strict=True), reverse=True)[:3]:
        print(f"{score:.2f} {line}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
