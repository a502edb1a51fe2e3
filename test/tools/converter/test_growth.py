"""A file is no larger than its source, a weight is packed once, and the limit on memory counts what is allocated."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from models import save, seeded

import minnow

WEIGHTS = seeded(512, 256)


def tied_table():
    text = "(int64[3] i) => (y) { x = Gather(w, i) t = Transpose(w) y = MatMul(x, t) }"
    return save(text, w=WEIGHTS), {"i": np.int64([5, 0, 511])}, WEIGHTS[[5, 0, 511]] @ WEIGHTS.T


def both_ways():
    text = "(float[2,512] x) => (y) { a = MatMul(x, w) y = Gemm <transB = 1> (a, w) }"
    return save(text, w=WEIGHTS), {"x": seeded(2, 512)}, seeded(2, 512) @ WEIGHTS @ WEIGHTS.T


def shared_conv():
    text = "(float[1,256,1,1] x) => (y) { a = Conv(x, w) b = Conv(x, w) c = Mul(a, s) d = Mul(b, t) y = Add(c, d) }"
    x = seeded(1, 256, 1, 1)
    model = save(text, w=WEIGHTS[..., None, None], s=np.float32(2), t=np.float32(3))
    return model, {"x": x}, 5 * (WEIGHTS @ x.ravel()).reshape(1, 512, 1, 1)


def transposed_conv():
    text = "(float[1,128,1,1] x) => (y) { y = ConvTranspose <strides = [2, 2]> (x, w) }"
    x, w = seeded(1, 128, 1, 1), seeded(128, 64, 3, 3)
    return save(text, w=w), {"x": x}, np.einsum("c,cohw->ohw", x.ravel(), w)[None]


def scaled_and_sliced_table():
    text = """(int64[3] i) => (y) {
        x = Gather(w, i) t = Transpose(w) u = Mul(t, s) a = MatMul(x, u)
        top = Slice(w, start, end) b = Gemm <transB = 1> (x, top) y = Concat <axis = 1> (a, b) }"""
    x = WEIGHTS[[5, 0, 511]]
    model = save(text, w=WEIGHTS, s=np.float32(0.25), start=np.int64([0]), end=np.int64([300]))
    return model, {"i": np.int64([5, 0, 511])}, np.hstack([x @ WEIGHTS.T * 0.25, x @ WEIGHTS[:300].T])


def autoencoder():
    text = "(float[1,64,3,3] x) => (y) { a = Conv(x, w) y = ConvTranspose(a, w) }"
    x, w = seeded(1, 64, 3, 3), seeded(128, 64, 3, 3)
    return save(text, w=w), {"x": x}, np.einsum("o,ochw->chw", np.einsum("chw,ochw->o", x[0], w), w)[None]


def tied_in_a_branch():
    text = """(float[2,2,128] x, bool c) => (y) {
        a = MatMul(x, w)
        y = If(c) <then_branch = t () => (u) { v = Transpose <perm = [0, 2, 1]> (w) u = MatMul(a, v) },
                   else_branch = e () => (n) { n = Neg(x) }> }"""
    x, w = seeded(2, 2, 128), seeded(2, 128, 512)
    return save(text, w=w), {"x": x, "c": True}, x @ w @ w.transpose(0, 2, 1)


@pytest.mark.parametrize(
    "build",
    [tied_table, both_ways, shared_conv, transposed_conv, scaled_and_sliced_table, autoencoder, tied_in_a_branch],
)
def test_a_weight_is_stored_once(build, backend):
    model, feeds, expected = build()
    minnow.convert(model, "m.minnow")
    assert os.path.getsize("m.minnow") < 1.02 * os.path.getsize(model)
    actual = minnow.Session("m.minnow", backend=backend).run(feeds)["y"]
    np.testing.assert_allclose(actual, expected, atol=1e-5 * abs(expected).max())


def peak_bytes(code):
    probe = f"import minnow, resource; {code}; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    return 1024 * int(subprocess.run([sys.executable, "-c", probe], capture_output=True, check=True).stdout)


@pytest.mark.parametrize(
    "reader", ["y{1} = Gemm <transB = 1> (y{0}, w)", "t{0} = Transpose(w) y{1} = MatMul(y{0}, t{0})"]
)
def test_a_weight_with_many_readers_is_packed_once(reader):
    weights = seeded(1024, 1024)
    peaks = []
    for count in (1, 100):
        steps = " ".join(reader.format(i, i + 1) for i in range(count))
        save(f"(float[1,1024] y0) => (y{count}) {{ {steps} }}", w=weights)
        peaks.append(peak_bytes("minnow.Session('m.onnx')"))
    assert peaks[1] < peaks[0] + 2 * weights.nbytes


def test_a_concat_of_many_parts_keeps_their_order(backend):
    count = 5000 if backend == "cpu" else 130
    parts = ", ".join("ab"[i % 3 == 0] for i in range(count))
    model = save(f"(float[1,2] a, float[1,2] b) => (y) {{ y = Concat <axis = 0> ({parts}) }}")
    y = minnow.Session(model, backend=backend, strict=True).run({"a": [[1, 2]], "b": [[3, 4]]})["y"]
    assert y.tolist() == [[3, 4] if i % 3 == 0 else [1, 2] for i in range(count)]


def test_the_memory_limit_counts_no_scores_that_never_exist(backend):
    text = """(float[2,1024,4] q, float[2,4,1024] k, float[2,1024,4] v) => (y) {
        s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v) }"""
    feeds = {"q": seeded(2, 1024, 4), "k": seeded(2, 4, 1024), "v": seeded(2, 1024, 4)}
    shares = np.exp(feeds["q"] @ feeds["k"])
    session = minnow.Interpreter(save(text), limits={"memory": shares.nbytes / 2}).create_session(backend=backend)
    expected = shares / shares.sum(-1, keepdims=True) @ feeds["v"]
    np.testing.assert_allclose(session.run(feeds)["y"], expected, atol=1e-5)


def test_grouped_heads_keep_their_scores_out_of_memory_too(backend):
    text = """(float[1,8,512,4] q, float[1,2,512,4] k, float[1,2,512,4] v) => (y) {
        y = Attention <is_causal = 1> (q, k, v) }"""
    feeds = {"q": seeded(1, 8, 512, 4), "k": seeded(1, 2, 512, 4), "v": seeded(1, 2, 512, 4)}
    keys, values = (np.repeat(feeds[name], 4, 1) for name in "kv")
    shares = np.tril(np.exp(feeds["q"] @ keys.swapaxes(2, 3) / 2))
    interpreter = minnow.Interpreter(save(text, opset=23), limits={"memory": shares.nbytes / 2})
    expected = shares / shares.sum(-1, keepdims=True) @ values
    np.testing.assert_allclose(interpreter.create_session(backend=backend).run(feeds)["y"], expected, atol=1e-5)


def test_the_memory_limit_counts_working_memory_and_names_its_flag(cli, backend):
    model = save("(float[512,2] x) => (y) { t = Transpose(x) s = MatMul(x, t) y = MatMul(s, s) z = Identity(y) }")
    used = json.loads(cli("inspect", model, "--json").stdout)["memory"]["activation_bytes"]
    assert used > 2 * 512 * 512 * 4
    message = cli("run", model, "--backend", backend, "--limit", "memory=1.5e6", status=1).stderr
    assert "--limit memory=N" in message
