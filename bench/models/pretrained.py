"""Exports pretrained PyTorch models from the Hugging Face hub, with every KV cache as plain inputs and outputs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache

from bench.export import Axes, Flat, export

# Two rows of three tokens, after four that are in the cache.
TOKENS = {
    "input_ids": (torch.ones(2, 3).long(), {0: "batch", 1: "length"}),
    "attention_mask": (torch.ones(2, 7).long(), {0: "batch", 1: "total"}),
    "position_ids": (torch.arange(4, 7).repeat(2, 1), {0: "batch", 1: "length"}),
}


def load(kind: str, repository: str, **options: object) -> nn.Module:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32, **options)


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def cache_inputs(prefix: str, layers: int, shape: Sequence[int], axes: Axes) -> dict[str, tuple[Tensor, Axes]]:
    return {name: (torch.randn(shape), axes) for name in cache_names(prefix, layers)}


def as_cache(tensors: Sequence[Tensor]) -> DynamicCache:
    return DynamicCache(zip(tensors[::2], tensors[1::2], strict=True))


def as_tensors(cache: Iterable[Sequence[Tensor]]) -> list[Tensor]:
    return [tensor for layer in cache for tensor in layer[:2]]


def classifier(repository: str, path: Path) -> None:
    model = Flat(load("AutoModelForImageClassification", repository), lambda model, x: [model(x).logits])
    export(model, path, {"pixel_values": (torch.randn(2, 3, 224, 224), {0: "batch"})}, ["logits"])


def detector(repository: str, path: Path) -> None:
    model = Flat(load("AutoModelForObjectDetection", repository), lambda model, x: model(x)[:2])
    image = (torch.randn(2, 3, 256, 320), {0: "batch", 2: "height", 3: "width"})
    export(model, path, {"pixel_values": image}, ["logits", "pred_boxes"])


def language_model(repository: str, path: Path, dynamo: bool) -> None:
    def step(model: nn.Module, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> list[Tensor]:
        cache = as_cache(past)
        logits = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return [logits, *as_tensors(cache)]

    model = load("AutoModelForCausalLM", repository, attn_implementation="eager")
    layers, heads = model.config.num_hidden_layers, model.config.num_attention_heads
    shape = (2, getattr(model.config, "num_key_value_heads", heads), 4, model.config.hidden_size // heads)
    inputs = TOKENS | cache_inputs("past", layers, shape, {0: "batch", 2: "past"})
    export(Flat(model, step), path, inputs, ["logits", *cache_names("present", layers)], dynamo)


def whisper_encoder(repository: str, path: Path) -> None:
    """Returns the keys and values of the decoder's cross-attention, which are the same for every token."""

    def encode(model: nn.Module, features: Tensor) -> list[Tensor]:
        states = model.encoder(features).last_hidden_state
        return [
            project(states).view(-1, 1500, attention.num_heads, attention.head_dim).transpose(1, 2)
            for attention in (layer.encoder_attn for layer in model.decoder.layers)
            for project in (attention.k_proj, attention.v_proj)
        ]

    model = load("WhisperModel", repository)
    inputs = {"input_features": (torch.randn(1, 80, 3000), {0: "batch"})}
    export(Flat(model, encode), path, inputs, cache_names("cross", model.config.decoder_layers))


def whisper_decoder(repository: str, path: Path) -> None:
    def step(model: nn.Module, ids: Tensor, mask: Tensor, positions: Tensor, *caches: Tensor) -> list[Tensor]:
        past, cross = as_cache(caches[: 2 * layers]), as_cache(caches[2 * layers :])
        states = model.model.decoder(
            ids,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=EncoderDecoderCache(past, cross),
            encoder_hidden_states=torch.zeros(2, 1500, model.config.d_model),  # Required, but `cross` stands for it.
        ).last_hidden_state
        return [model.proj_out(states), *as_tensors(past)]

    model = load("WhisperForConditionalGeneration", repository, attn_implementation="eager")
    layers, heads = model.config.decoder_layers, model.config.decoder_attention_heads
    inputs = {
        **TOKENS,
        **cache_inputs("past", layers, (2, heads, 4, 64), {0: "batch", 2: "past"}),
        **cache_inputs("cross", layers, (2, heads, 1500, 64), {0: "batch"}),
    }
    export(Flat(model, step), path, inputs, ["logits", *cache_names("present", layers)])
