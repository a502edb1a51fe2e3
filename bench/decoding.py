"""`cpu decoding`: Whisper-tiny, and one token's attention over a long KV cache, beside ONNX Runtime.

Minnow keeps each cache as state. ONNX Runtime keeps Whisper's as its own tensors, and appends to GroupQueryAttention's
in place, so neither runtime copies a cache to NumPy. The two take turns in one process, with a pause for idle threads.
"""

import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
import onnxruntime

import minnow
from bench.models.text import decoder_inputs
from bench.results import Table
from bench.runtimes import MINNOW, Array, Settings, Tensors, describe, each_setting, relative_error
from bench.workloads import pretrained

Steps = Callable[[], Iterator[Array]]  # Prepares a sequence up to its first yield, and then yields after each step.

MERGED = "Xenova/whisper-tiny"
STEPS = [[50258, 50259, 50359, 50363], *([token] for token in range(300, 324))]  # A prompt, and single tokens.
RANDOM = np.random.default_rng(0)
HEADS, KEY_HEADS, DEPTH, CACHED = 32, 8, 64, 2000


def noise(*shape: int) -> Array:
    """Returns seeded floats that fp16 holds exactly."""
    return RANDOM.normal(size=shape).astype(np.float16).astype(np.float32)


def open_peer(model: Path | bytes, settings: Settings) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = settings.threads, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def whisper_encoder(model: Path, settings: Settings) -> tuple[Steps, Steps]:
    inputs = {"input_features": noise(1, 80, 3000)}
    ours, peer = minnow.Session(model, **vars(settings)), open_peer(model, settings)
    return (
        lambda: (ours.run(inputs)["cross.0.key"] for _ in range(3)),
        lambda: (peer.run(None, inputs)[0] for _ in range(3)),
    )


def decoder(model: Path, past: str, feeds: list[Tensors], settings: Settings) -> tuple[Steps, Steps]:
    """Runs a prompt and then single tokens. The inputs whose names start with `past` are the caches."""
    peer = open_peer(model, settings)
    caches = [port.name for port in peer.get_inputs() if port.name.startswith(past)]
    states = {name: name.replace(past, "present") for name in caches}
    ours = minnow.Session(model, states=states, outputs=["logits"], **vars(settings))

    def mine() -> Iterator[Array]:
        ours.reset_state()
        return (ours.run(feed)["logits"] for feed in feeds)

    def theirs() -> Iterator[Array]:
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        held = {name: wrap(np.zeros((1, 6, 0, 64), np.float32)) for name in caches}
        for feed in feeds:
            given = held | {name: wrap(array) for name, array in feed.items()}
            logits, *present = peer.run_with_ort_values(["logits", *states.values()], given)
            held |= {name: value for name, value in zip(caches, present, strict=True) if value.shape()[0] > 0}
            yield logits.numpy()

    return mine, theirs


def whisper_decoder(model: Path, settings: Settings) -> tuple[Steps, Steps]:
    """The keys and values of the cross-attention are plain inputs of this export."""
    cross = {f"cross.{layer}.{part}": noise(1, 6, 1500, 64) for layer in range(4) for part in ("key", "value")}
    cached = np.cumsum([0, *map(len, STEPS)])
    feeds = [decoder_inputs(np.array(ids), int(at)) | cross for ids, at in zip(STEPS, cached, strict=False)]
    return decoder(model, "past", feeds, settings)


def merged_decoder(model: Path, settings: Settings) -> tuple[Steps, Steps]:
    """In this export the prompt fills both caches, and each token extends one of them."""
    heard = noise(1, 1500, 384)
    feeds: list[Tensors] = [
        {"input_ids": np.array([ids]), "encoder_hidden_states": heard, "use_cache_branch": np.array([len(ids) == 1])}
        for ids in STEPS
    ]
    return decoder(model, "past_key_values", feeds, settings)


def attention_model(spelling: str, cache: str) -> onnx.ModelProto:
    """Returns attention for new tokens over a cache of the type `cache`, which the new keys and values extend."""
    width, key_width = HEADS * DEPTH, KEY_HEADS * DEPTH
    own = cache if spelling == "GroupQueryAttention" else "float"
    shape = f"[1, {KEY_HEADS}, past, {DEPTH}]"
    inputs = f"{own}[1, new, {width}] q, {own}[1, old, {key_width}] k, {own}[1, old, {key_width}] v"
    inputs += f", {cache}{shape} past_k, {cache}{shape} past_v"
    outputs = f"{own}[1, new, {width}] y, {cache}[?, ?, ?, ?] present_k, {cache}[?, ?, ?, ?] present_v"
    if spelling == "GroupQueryAttention":
        inputs += ", int32[1] last, int32 total"
        body = f"""y, present_k, present_v = com.microsoft.GroupQueryAttention
                   <num_heads = {HEADS}, kv_num_heads = {KEY_HEADS}> (q, k, v, past_k, past_v, last, total)"""
    else:
        body = f"""heads = Constant <value_ints = [0, 0, -1, {DEPTH}]> ()
            third = Constant <value_ints = [2]> ()
            group = Constant <value_ints = [1, 1, {HEADS // KEY_HEADS}, 1, 1]> ()
            all = Constant <value_ints = [1, {HEADS}, -1, {DEPTH}]> ()
            flat = Constant <value_ints = [0, 0, {width}]> ()
            scale = Constant <value_float = {DEPTH**-0.5}> ()"""
        for x in "qkv":
            body += f"\n{x}1 = Reshape({x}, heads) {x}2 = Transpose <perm = [0, 2, 1, 3]> ({x}1)"
        for x in "kv":
            body += f"""
                {x}3 = CastLike({x}2, past_{x}) present_{x} = Concat <axis = 2> (past_{x}, {x}3)
                {x}4 = Cast <to = 1> (present_{x}) {x}5 = Unsqueeze({x}4, third)
                {x}6 = Expand({x}5, group) {x}7 = Reshape({x}6, all)"""
        body += """
            columns = Transpose <perm = [0, 1, 3, 2]> (k7) products = MatMul(q2, columns) scores = Mul(products, scale)
            weights = Softmax(scores) y1 = MatMul(weights, v7) y2 = Transpose <perm = [0, 2, 1, 3]> (y1)
            y = Reshape(y2, flat)"""
    header = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
    return onnx.parser.parse_model(f"{header} attention ({inputs}) => ({outputs}) {{ {body} }}")


def attention(spelling: str, cache: str, folder: Path, settings: Settings) -> tuple[Steps, Steps]:
    """ONNX Runtime always runs its GroupQueryAttention in fp32, which is faster than its fp16 one."""
    onnx.save(attention_model(spelling, cache), path := folder / f"attention_{spelling}_{cache}.onnx")
    ours = minnow.Session(path, states={"past_k": "present_k", "past_v": "present_v"}, **vars(settings))
    peer = open_peer(attention_model("GroupQueryAttention", "float").SerializeToString(), settings)

    def feed(past: int, tokens: int) -> Tensors:
        sizes = {"q": HEADS, "k": KEY_HEADS, "v": KEY_HEADS}
        x = {name: noise(1, tokens, heads * DEPTH) for name, heads in sizes.items()}
        return x | {"last": np.array([past + tokens - 1], np.int32), "total": np.array(past + tokens, np.int32)}

    feeds = [feed(0, CACHED), *(feed(CACHED + i, 1) for i in range(100))]
    own = [{port.name: each[port.name].astype(port.dtype) for port in ours.inputs} for each in feeds]

    def mine() -> Iterator[Array]:
        ours.reset_state()
        return (ours.run(each)["y"] for each in own)

    def theirs() -> Iterator[Array]:
        binding: Any = peer.io_binding()
        binding.bind_output("y")
        for x in "kv":
            buffer = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros((1, KEY_HEADS, 2 * CACHED, DEPTH), np.float32))
            binding.bind_ortvalue_input(f"past_{x}", buffer)
            binding.bind_ortvalue_output(f"present_{x}", buffer)
        for each in feeds:
            for name, array in each.items():
                binding.bind_cpu_input(name, array)
            binding.bind_output("y")
            peer.run_with_iobinding(binding)
            yield binding.get_outputs()[0].numpy()

    return mine, theirs


def compare(label: str, runtimes: tuple[Steps, Steps], rounds: int) -> dict[str, float]:
    """Times each step after the first, and checks that the last results agree."""
    times: list[list[float]] = [[], []]
    results = {}
    for index in [0, 1] * rounds:
        time.sleep(0.1)
        steps = runtimes[index]()
        next(steps)
        start = time.perf_counter()
        for results[index] in steps:
            times[index].append((time.perf_counter() - start) * 1e3)
            start = time.perf_counter()
    if not (error := relative_error(results[0].astype(np.float32), results[1])) < 2e-3:
        sys.exit(f"error: Minnow on {label}: off by {error:.0e}")
    ours, theirs = map(median, times)
    return {MINNOW: ours, "ONNX Runtime": theirs, "Speed-up": theirs / ours}


def measure(args: Namespace) -> None:
    from huggingface_hub import hf_hub_download

    merged = hf_hub_download(MERGED, "onnx/decoder_model_merged.onnx")
    for settings in each_setting(args):
        cases = {
            "Whisper-tiny's encoder": whisper_encoder(pretrained(args.cache, "whisper_encoder.onnx"), settings),
            "A token of its decoder": whisper_decoder(pretrained(args.cache, "whisper_decoder.onnx"), settings),
            "A token of its merged decoder": merged_decoder(merged, settings),
        }
        for spelling in ("repeat_kv", "GroupQueryAttention"):
            for cache, name in ("float", "fp32"), ("float16", "fp16"):
                cases[f"`{spelling}`, {name} cache"] = attention(spelling, cache, args.cache, settings)
        table = Table(f"Median ms, {settings}", {"Speed-up": ".2f", "": ".3g"})
        for label, runtimes in cases.items():
            table.add(label, compare(label, runtimes, args.rounds))
        table.note = f"{describe([MINNOW, 'ONNX Runtime'], settings.isa)}."
        table.save(args, *settings.variant)
