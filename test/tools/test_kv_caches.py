"""KV caches that ONNX's own ops write, kept as state. ONNX Runtime gives the expected results."""

import numpy as np
import onnxruntime
import pytest
from models import save

import minnow

STATES = {"past_k": "present_k", "past_v": "present_v"}
RANDOM = np.random.default_rng(0)


def noise(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def follow(model, backend, caches, steps):
    """Runs the steps with the caches as state, twice, beside ONNX Runtime with the caches as inputs."""
    peer = onnxruntime.InferenceSession(model)
    session = minnow.Session(model, backend=backend, states=STATES, outputs=["y", "present_v"])
    quiet = minnow.Session(model, backend=backend, states=STATES)
    assert not quiet.warnings
    tolerance = 3e-3 if caches["past_k"].dtype == np.float16 else 1e-5
    for _ in range(2):
        held = caches
        for inputs in steps:
            y, *present = peer.run(None, inputs | held)
            held = dict(zip(STATES, present, strict=True))
            np.testing.assert_allclose(quiet.run(inputs)["y"], y, atol=tolerance)
            if backend == "cpu":
                np.testing.assert_array_equal(session.run(inputs)["present_v"], present[1])
        quiet.reset_state()
        session.reset_state()
    return [kernel.name for kernel in quiet.kernels]


@pytest.mark.parametrize(("name", "dtype", "total"), [("float", np.float32, "mask"), ("float16", np.float16, "data")])
def test_group_query_attention_writes_its_cache_in_place(backend, name, dtype, total):
    """The total length is the size of a mask, as in onnxruntime-genai's exports, or else a number among the inputs."""
    cache = f"{name}[b, 2, past, depth]"
    given = "int64[b, all] mask" if total == "mask" else "int32 total"
    count = "s = Shape<start = 1>(mask) n = Squeeze(s) total = Cast<to = 6>(n)" if total == "mask" else ""
    model = save(f"""({name}[b, new, 128] qkv, {cache} past_k, {cache} past_v, int32[b] last, {given})
        => ({name}[b, new, 64] y, {name}[?, ?, ?, ?] present_k, {name}[?, ?, ?, ?] present_v) {{ {count}
        y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>
            (qkv, , , past_k, past_v, last, total) }}""")
    steps, length = [], 0
    for tokens in (15, 1, 1, 40, 1):
        length += tokens
        size = {"mask": np.ones((1, length), np.int64)} if total == "mask" else {"total": np.array(length, np.int32)}
        steps.append({"qkv": noise(1, tokens, 128, dtype=dtype), "last": np.int32([length - 1])} | size)
    kernels = follow(model, backend, dict.fromkeys(STATES, np.zeros((1, 2, 0, 16), dtype)), steps)
    assert not [kernel for kernel in kernels if "pad" in kernel]


def test_a_static_cache_is_written_in_place(backend):
    model = save(
        """(float[1, 2, 1, 8] x, int64[1] at, bool[1, 6] seen, float[1, 2, 6, 8] past_k, float[1, 2, 6, 8] past_v)
        => (float[1, 2, 1, 8] y, float[1, 2, 6, 8] present_k, float[1, 2, 6, 8] present_v) {
            present_k = TensorScatter(past_k, x, at) v = Neg(x) present_v = TensorScatter(past_v, v, at)
            y = Attention(x, present_k, present_v, seen) }""",
        opset=24,
    )
    steps = [{"x": noise(1, 2, 1, 8), "at": np.array([i]), "seen": np.arange(6)[None] <= i} for i in (0, 1, 2, 1, 2)]
    follow(model, backend, dict.fromkeys(STATES, np.zeros((1, 2, 6, 8), np.float32)), steps)
    session = minnow.Session(model, backend=backend, states=STATES)
    with pytest.raises(minnow.Error, match="outside"):
        session.run(steps[0] | {"at": np.array([6])})
