# mypy: allow-subclassing-any
"""Tiny models that spell attention, its norms and RoPE as PyTorch, `transformers` and Keras do."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
import transformers
from torch import nn

from bench.export import Flat, Inputs

WIDTH, HEADS, DEPTH, TOKENS, PAST = 64, 4, 16, 7, 5
DYNAMIC = {0: "batch", 1: "tokens"}
Outputs = Sequence[torch.Tensor]


@dataclass
class Example:
    model: nn.Module
    inputs: Inputs


def features() -> Inputs:
    return {"x": (torch.randn(2, TOKENS, WIDTH), DYNAMIC)}


def multihead(masked: bool) -> Example:
    def call(layer: nn.Module, x: torch.Tensor) -> list[torch.Tensor]:
        mask = x[..., 0] > 9 if masked else None
        return [layer(x, x, x, key_padding_mask=mask, need_weights=masked)[0]]

    torch.backends.mha.set_fastpath_enabled(False)
    # TorchScript's trace of this layer holds only at the example's shape.
    inputs: Inputs = {"x": (torch.randn(2, TOKENS, WIDTH), {})}
    return Example(Flat(nn.MultiheadAttention(WIDTH, HEADS, batch_first=True), call), inputs)


def projected(attend: Callable[..., torch.Tensor]) -> Example:
    def call(layers: nn.ModuleList, x: torch.Tensor) -> list[torch.Tensor]:
        q, k, v = layers[0](x).reshape(*x.shape[:2], 3, HEADS, DEPTH).permute(2, 0, 3, 1, 4)
        return [layers[1](attend(q, k, v).transpose(1, 2).flatten(2))]

    return Example(Flat(nn.ModuleList([nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)]), call), features())


def masked_fill(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    scores = q @ k.transpose(-2, -1) / k.size(-1) ** 0.5
    mask = torch.ones(32, 32).tril()[: q.size(2), : q.size(2)]
    return scores.masked_fill(mask == 0, -torch.inf).softmax(-1) @ v


def einsum(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    scores = torch.einsum("bid,bjd->bij", q.flatten(0, 1), k.flatten(0, 1)) * DEPTH**-0.5
    return torch.einsum("bij,bjd->bid", scores.softmax(-1), v.flatten(0, 1)).reshape(q.shape)


def seeded(name: str, implementation: str, **sizes: float) -> nn.Module:
    sizes = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_hidden_layers": 1, "vocab_size": 50} | sizes
    config = transformers.AutoConfig.for_model(name, intermediate_size=96, initializer_range=0.2, **sizes)
    return transformers.AutoModel.from_config(config, attn_implementation=implementation)


def tokens() -> Inputs:
    mask = torch.ones(2, TOKENS, dtype=torch.int64)
    mask[1, -2:] = 0
    return {"ids": (torch.randint(50, (2, TOKENS)), DYNAMIC), "mask": (mask, DYNAMIC)}


def bert(implementation: str) -> Example:
    return Example(Flat(seeded("bert", implementation), lambda model, ids, mask: model(ids, mask)[:1]), tokens())


def vit(implementation: str) -> Example:
    model = Flat(seeded("vit", implementation, image_size=32, patch_size=8), lambda model, x: model(x)[:1])
    return Example(model, {"x": (torch.randn(2, 3, 32, 32), {0: "batch"})})


def t5(implementation: str) -> Example:
    def call(model: nn.Module, ids: torch.Tensor, mask: torch.Tensor) -> Outputs:
        return [model(ids, mask, decoder_input_ids=ids[:, 1:], use_cache=False)[0]]

    return Example(Flat(seeded("t5", implementation, d_kv=DEPTH, d_ff=96, num_decoder_layers=1), call), tokens())


def whisper(implementation: str) -> Example:
    def call(model: nn.Module, x: torch.Tensor, ids: torch.Tensor, mask: torch.Tensor) -> Outputs:
        return [model(x, decoder_input_ids=ids, decoder_attention_mask=mask, use_cache=False)[0]]

    sizes = {"decoder_layers": 1, "decoder_attention_heads": HEADS, "max_source_positions": 10, "pad_token_id": 0}
    inputs = {"x": (torch.randn(2, 80, 20), {0: "batch"}), **tokens()}
    return Example(Flat(seeded("whisper", implementation, **sizes), call), inputs)


def decoder(name: str, implementation: str, /, **sizes: float) -> Example:
    """Returns one layer of a language model, with its KV cache as inputs and outputs."""

    def call(model: nn.Module, ids: torch.Tensor, mask: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> Outputs:
        cache = transformers.DynamicCache()
        cache.update(k, v, 0)
        y = model(input_ids=ids, attention_mask=mask, past_key_values=cache)[0]
        return y, cache.layers[0].keys, cache.layers[0].values

    inputs = dict(tokens(), mask=(torch.ones(2, PAST + TOKENS, dtype=torch.int64), {0: "batch", 1: "total"}))
    for key in "kv":
        inputs[key] = torch.randn(2, int(sizes.get("num_key_value_heads", HEADS)), PAST, DEPTH), {0: "batch", 2: "past"}
    return Example(Flat(seeded(name, implementation, **sizes), call), inputs)


def keras_layer(name: str, causal: bool, **sizes: int) -> Example:
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    layer = getattr(keras.layers, name)(**sizes)
    x = torch.randn(2, TOKENS, WIDTH)
    layer(x, x)
    # Asking for the scores makes Keras write Einsums, as its other backends do, and not PyTorch's SDPA.
    model = Flat(layer, lambda layer, x: layer(x, x, use_causal_mask=causal, return_attention_scores=True)[:1])
    return Example(model, {"x": (x, {})})


WITH_ROPE = ("llama", "gemma", "gptj", "neox")
SDPA = nn.functional.scaled_dot_product_attention
GEMMA = {"head_dim": DEPTH, "sliding_window": 4}
TRANSFORMERS: dict[str, Callable[[str], Example]] = {
    "bert": bert,
    "vit": vit,
    "t5": t5,
    "whisper": whisper,
    "gpt2": partial(decoder, "gpt2"),
    "llama": partial(decoder, "llama", num_key_value_heads=2),
    "gemma2": partial(decoder, "gemma2", num_key_value_heads=2, attn_logit_softcapping=2.0, **GEMMA),
    "gemma3": partial(decoder, "gemma3_text", num_key_value_heads=1, **GEMMA),
    "gptj": partial(decoder, "gptj", rotary_dim=8),
    "neox": partial(decoder, "gpt_neox"),
}
EXAMPLES: dict[str, Callable[[], Example]] = {
    "multihead": partial(multihead, False),
    "multihead_masked": partial(multihead, True),
    "sdpa": partial(projected, SDPA),
    "sdpa_causal": partial(projected, partial(SDPA, is_causal=True)),
    "masked_fill": partial(projected, masked_fill),
    "einsum": partial(projected, einsum),
    **{f"{name}_eager": partial(make, "eager") for name, make in TRANSFORMERS.items()},
    **{f"{name}_sdpa": partial(make, "sdpa") for name, make in TRANSFORMERS.items() if name not in ("gemma2", "gptj")},
    "keras_multihead": partial(keras_layer, "MultiHeadAttention", False, num_heads=HEADS, key_dim=DEPTH),
    "keras_grouped": partial(
        keras_layer, "GroupQueryAttention", True, head_dim=DEPTH, num_query_heads=HEADS, num_key_value_heads=2
    ),
}
