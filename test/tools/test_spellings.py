"""Tests that a session finds attention, norms, softmax and RoPE in the spellings that exporters use."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from models import save, seeded

import minnow

# B is the batch, Q the queries and K the keys. There are 4 heads of depth 8, which may share 2 key heads.
SIZES = [{"B": 2, "Q": 5, "K": 7}, {"B": 1, "Q": 1, "K": 9}, {"B": 3, "Q": 6, "K": 6}]
INPUTS = {
    "q": "float[B,4,Q,8]",
    "k": "float[B,4,K,8]",
    "v": "float[B,4,K,8]",
    "k2": "float[B,2,K,8]",
    "v2": "float[B,2,K,8]",
    "k1": "float[B,1,K,8]",
    "v1": "float[B,1,K,8]",
    "k16": "float16[B,2,K,8]",
    "v16": "float16[B,2,K,8]",
    "x": "float[B,Q,32]",
    "memory": "float[B,K,32]",
    "bias": "float[1,4,Q,K]",
    "padding": "float[B,1,1,K]",
    "mask": "bool[B,1,Q,K]",
    "cos": "float[Q,8]",
    "sin": "float[Q,8]",
    "image": "float[B,8,Q,K]",
}
WEIGHTS = {
    "ninf": np.float32(-np.inf),
    "lowest": np.finfo(np.float32).min,
    "heads": seeded(4, 1, 1),
    "gamma": seeded(32),
    "beta": seeded(1, 32),
    "ones": np.ones(2, np.float32),
    "zeros": np.zeros(2, np.float32),
    "tril": np.tril(np.ones((16, 16), bool)),
    **{name: np.roll(seeded(32, 32), shift) for shift, name in enumerate(["wq", "wk", "wv", "wo"])},
}


def expand_calls(lines):
    """Writes nested calls as lines of ONNX's text syntax. A number or a list among the arguments is a constant."""
    nodes = []

    def named(text):
        nodes.append(f"t{len(nodes)} = {text}")
        return f"t{len(nodes) - 1}"

    def call(match):
        arguments = re.sub(r"\[[^]]*]", lambda m: named(f"Constant <value_ints = {m[0]}> ()"), match[2])
        arguments = re.sub(r"-?\d+\.\d+(e-?\d+)?", lambda m: named(f"Constant <value_float = {m[0]}> ()"), arguments)
        return named(f"{match[1]}({arguments})")

    for line in filter(str.strip, lines.split(";")):
        name, text = line.split("=", 1)
        while "(" in text:
            text = re.sub(r"([\w.]+(?:<[^<()]*>)?)\(([^()]*)\)", call, text)
        nodes.append(f"{name} = Identity({text})")
    return "\n".join(nodes)


def model(lines, opset=23):
    used = set(re.findall(r"\w+", lines))
    ports = ", ".join(f"{port} {name}" for name, port in INPUTS.items() if name in used)
    weights = {name: array for name, array in WEIGHTS.items() if name in used}
    return save(f"({ports}) => (y) {{ {expand_calls(lines)} }}", opset=opset, **weights)


def kernels_of(lines):
    """Checks the model against ONNX Runtime at several sizes, and returns the names of its kernels."""
    path = model(lines)
    session = minnow.Session(path, threads=1)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    reference = onnxruntime.InferenceSession(path, options)
    random = np.random.default_rng(0)
    for sizes in SIZES:
        inputs = {}
        for port in session.inputs:
            shape = [int(sizes.get(size, size)) for size in re.findall(r"\w+", INPUTS[port.name])[1:]]
            values = random.normal(size=shape)
            inputs[port.name] = values > -0.5 if port.name == "mask" else values.astype(port.dtype)
        if "mask" in inputs and sizes["Q"] > 1:
            inputs["mask"][0, 0, 0] = False  # This query sees no key.
        np.testing.assert_allclose(session.run(inputs)["y"], reference.run(None, inputs)[0], rtol=1e-4, atol=1e-4)
    return [kernel.name for kernel in session.kernels]


def family(kernels, name):
    return [kernel for kernel in kernels if kernel.split("_")[0] == name]


def size(x, axis):
    return f"Shape<start={axis},end={axis + 1}>({x})"


def reshape(x, *sizes):
    return f"Reshape({x}, Concat<axis=0>({', '.join(f'[{s}]' if isinstance(s, int) else s for s in sizes)}))"


def swap(x):
    return f"Transpose<perm=[0,1,3,2]>({x})"


def move(x):
    return f"Transpose<perm=[0,2,1,3]>({x})"


def attend(scores, values="v"):
    return f"y = MatMul(Softmax({scores}), {values})"


def grouped(repeat):
    return attend(f"MatMul(q, {swap(repeat('k2'))})", repeat("v2"))


def repeat_kv(x):
    return reshape(f"Expand(Unsqueeze({x}, [2]), [1,1,2,1,1])", B, 4, size(x, 2), 8)


def flat(x):
    return reshape(x, -1, size(x, 2), 8)


def project(x, weights):
    return f"Reshape(Add(MatMul({x}, {weights}), gamma), [0,0,4,8])"


def layer(source):
    scores = f"MatMul({move(project('x', 'wq'))}, Transpose<perm=[0,2,3,1]>({project(source, 'wk')}))"
    heads = f"MatMul(Softmax(Mul({scores}, 0.05)), {move(project(source, 'wv'))})"
    return f"y = MatMul(Reshape({move(heads)}, [0,0,32]), wo)"


B, Q, K = size("q", 0), size("q", 2), size("k", 2)
QK = f"MatMul(q, {swap('k')})"
ALL = f"Expand(1.0, Concat<axis=0>({Q}, {K}))"
LOWER = f"Cast<to=9>(Trilu<upper=0>({ALL}, Squeeze(Sub({K}, {Q}))))"
FLAT_KEYS = f"Transpose<perm=[0,2,1]>({flat('k')})"
FLAT_QK = f"MatMul({flat('q')}, {FLAT_KEYS})"
WIDE = "Cast<to=1>({})".format

# These need no kernel but the attention, and a copy into the output.
ALONE = {
    "unscaled": attend(QK),
    "scores times": attend(f"Mul(0.35, {QK})"),
    "scores over": attend(f"Div({QK}, 2.8)"),
    "scaled queries": attend(f"MatMul(Mul(q, 0.35), {swap('k')})"),
    "scaled keys": attend(f"MatMul(q, {swap('Div(k, 2.8)')})"),
    "both scaled": attend(f"MatMul(Mul(q, 0.6), Mul({swap('k')}, 0.6))"),
    "scale from the shape": attend(f"Div({QK}, Sqrt(Cast<to=1>({size('q', 3)})))"),
    "keys in two transposes": attend(f"MatMul(q, Transpose<perm=[0,2,3,1]>({move('k')}))"),
    "keys transposed at rank 3": attend(f"MatMul(q, {reshape(FLAT_KEYS, B, 4, 8, K)})"),
    "transposed products": f"y = MatMul({swap('v')}, Softmax<axis=2>(MatMul(k, {swap('q')})))",
    "rank 3": f"z = MatMul(Softmax({FLAT_QK}), {flat('v')}); y = {reshape('z', B, 4, Q, 8)}",
    "rank 3 with a mask at rank 4": f"s = Add({reshape(FLAT_QK, B, 4, Q, K)}, padding);"
    f"z = MatMul(Softmax({reshape('s', -1, Q, K)}), {flat('v')}); y = {reshape('z', B, 4, Q, 8)}",
    "rank 5": attend(f"MatMul({reshape('q', B, 2, 2, Q, 8)}, Unsqueeze({swap('k2')}, [2]))", "Unsqueeze(v2, [2])"),
    "bias": attend(f"Add(bias, {QK})"),
    "where": attend(f"Where(mask, {QK}, ninf)"),
    "masked_fill": attend(f"Where(Not(mask), -10000.0, {QK})"),
    "added mask": attend(f"Add({QK}, Where(mask, 0.0, lowest))"),
    "added mask and a bias": attend(f"Add(Add({QK}, bias), Where(mask, 0.0, lowest))"),
    "NaN guard": f"w = Softmax(Add({QK}, Where(mask, 0.0, ninf))); y = MatMul(Where(IsNaN(w), 0.0, w), v)",
    "causal": attend(f"Where({LOWER}, {QK}, ninf)"),
    "causal from the first key": attend(f"Add({QK}, Trilu(Mul({ALL}, lowest), Squeeze([1])))"),
    "sliced causal buffer": attend(f"Where(Slice(tril, [0,0], Concat<axis=0>({Q}, {K})), {QK}, lowest)"),
    "sliding window": attend(
        f"Where(And({LOWER}, Cast<to=9>(Trilu({ALL}, Squeeze(Sub(Sub({K}, {Q}), [2]))))), {QK}, ninf)"
    ),
    "soft cap": attend(f"Add(Mul(Tanh(Div(Mul({QK}, 0.35), 2.0)), 2.0), padding)"),
    "casts and dropout": f"y = MatMul(Dropout(Cast<to=1>(Softmax(Cast<to=1>(Identity({QK}))))), v)",
    "softmax in parts": f"s = {QK}; e = Exp(Sub(s, ReduceMax(s, [-1]))); y = MatMul(Div(e, ReduceSum(e, [-1])), v)",
    "maximum subtracted": f"s = {QK}; {attend('Sub(s, ReduceMax(s, [-1]))')}",
    "shape of the scores": f"s = {QK}; w = Softmax(s); y = "
    + reshape("MatMul(w, v)", size("s", 0), -1, size("w", 2), 8),
    "repeat_kv": grouped(repeat_kv),
    "repeat_interleave": grouped(lambda x: reshape(f"Tile(Unsqueeze({x}, [2]), [1,1,2,1,1])", B, 4, -1, 8)),
    "gathered heads": grouped(lambda x: f"Gather<axis=1>({x}, [0,0,1,1])"),
    "multi-query": attend(f"MatMul(q, {swap('k1')})", "v1"),
    "fp16 cache": attend(f"MatMul(q, {swap(repeat_kv(WIDE('k16')))})", repeat_kv(WIDE("v16"))),
    "einsum": 'y = Einsum<equation="bhqk,bhkd->bqhd">(Softmax(Einsum<equation="bhkd,bhqd->bhqk">(k, q)), v)',
    "the op": "y = Attention<is_causal=1>(q, k2, v2)",
    "the op after repeat_kv": f"y = Attention(q, {repeat_kv(WIDE('k16'))}, {repeat_kv(WIDE('v16'))})",
}
# These need small kernels for their masks, factors or order of heads too.
HELPED = {
    "two biases": attend(f"Sub(Add({QK}, bias), padding)"),
    "scaled after the bias": attend(f"Div(Add({QK}, bias), 2.8)"),
    "a temperature for each head": attend(f"Mul({QK}, heads)"),
    "scale from a dynamic size": attend(f"MatMul(q, Div({swap('k')}, Sqrt(Cast<to=1>({K}))))"),
    "inverted mask": attend(f"Where(mask, lowest, {QK})"),
    "bias under a finite fill": attend(f"Where(mask, Add({QK}, bias), -10000.0)"),
    "finite causal fill with padding": attend(f"Where(mask, Where({LOWER}, {QK}, lowest), lowest)"),
    "causal and padding": attend(f"Where(And({LOWER}, mask), {QK}, ninf)"),
    "clamped": attend(f"Max(Add({QK}, Where(mask, 0.0, ninf)), lowest)"),
    "masked weights": f"y = MatMul(Where(mask, Softmax(Where(mask, {QK}, -1.0e9)), 0.0), v)",
    "tiled heads": grouped(lambda x: f"Tile({x}, [1,2,1,1])"),
}


@pytest.mark.parametrize("name", ALONE)
def test_attention_is_one_kernel(name):
    assert [kernel for kernel in kernels_of(ALONE[name]) if kernel not in ("copy", "reshape")] == ["attention"]


@pytest.mark.parametrize("name", HELPED)
def test_attention_is_found(name):
    kernels = kernels_of(HELPED[name])
    assert len(family(kernels, "attention")) == 1 and not family(kernels, "matmul")


def test_a_layer_has_one_gemm_for_its_projections_and_no_copy():
    assert kernels_of(layer("x")) == ["matmul_add", "attention", "matmul"]
    assert kernels_of(layer("memory")) == ["matmul_add", "matmul_add", "attention", "matmul"]


MEAN = "ReduceMean(x, [-1])"
CENTERED = f"Sub(x, {MEAN})"
RMS = "Add(ReduceMean(Mul(x, x), [-1]), 1.0e-5)"
HALVES = "a = Slice(q, [0], [4], [3]); b = Slice(q, [4], [8], [3])"
PAIRS = "a = Slice(q, [0], [8], [3], [2]); b = Slice(q, [1], [8], [3], [2])"
TABLES = "c = Slice(cos, [0], [4], [1]); s = Slice(cos, [4], [8], [1])"
TURNED = "Sub(Mul(a, c), Mul(b, s))", "Add(Mul(s, a), Mul(c, b))"


def interleave(a, b):
    return f"Reshape(Concat<axis=4>(Unsqueeze({a}, [4]), Unsqueeze({b}, [4])), [0,0,0,8])"


OTHERS = {
    "layer norm": ("norm", f"c = {CENTERED}; y = Div(c, Sqrt(Add(ReduceMean(Pow(c, 2.0), [-1]), 1.0e-5)))"),
    "two means": ("norm", f"y = Mul({CENTERED}, Pow(Add(ReduceMean(Pow({CENTERED}, 2.0), [-1]), 0.1), -0.5))"),
    "moments": (
        "norm_mul",
        f"m = {MEAN}; y = Mul(Sub(x, m), Mul(gamma, Reciprocal(Sqrt(Add(Max(0.0, Sub(ReduceMean(Mul(x, x), [-1]),"
        "Mul(m, m))), 1.0e-5)))))",
    ),
    "mean folded into the bias": (
        "norm_mul_add",
        f"m = {MEAN}; c = Sub(x, m); g = Mul(Reciprocal(Sqrt(Add(ReduceMean(Mul(c, c), [-1]), 0.1))), gamma);"
        "y = Add(Mul(x, g), Sub(beta, Mul(m, g)))",
    ),
    "channel norm": (
        "norm",
        "m = ReduceMean(image, [1]); y = Div(Sub(image, m), Sqrt(Add(ReduceMean(Pow(Sub(image, m), 2.0), [1]), 0.1)))",
    ),
    "RMS norm": ("norm_mul", f"y = Mul(gamma, Mul(x, Div(1.0, Sqrt({RMS}))))"),
    "sum of squares": ("norm_mul", "y = Div(x, Sqrt(Add(ReduceSum(Mul(x, x), [-1]), 0.1)))"),
    "group norm": ("norm", "y = Reshape(InstanceNormalization(Reshape(image, [0,2,-1]), ones, zeros), Shape(image))"),
    "softmax": ("softmax", "e = Exp(Sub(x, ReduceMax(x, [1]))); y = Mul(e, Reciprocal(ReduceSum(e, [1])))"),
    "log-softmax": ("softmax", "s = Sub(x, ReduceMax(x, [2])); y = Sub(s, Log(ReduceSum(Exp(s), [2])))"),
    "log-sum-exp": ("softmax", "y = Sub(x, ReduceLogSumExp(x, [2]))"),
    "rotate_half": ("rope", f"{HALVES}; y = Add(Mul(q, cos), Mul(Concat<axis=3>(Neg(b), a), sin))"),
    "rotate_every_two": ("rope", f"{PAIRS}; y = Add(Mul(q, cos), Mul({interleave('Neg(b)', 'a')}, sin))"),
    "complex halves": ("rope", f"{HALVES}; {TABLES}; y = Concat<axis=3>({', '.join(TURNED)})"),
    "complex pairs": ("rope", f"{PAIRS}; {TABLES}; y = {interleave(*TURNED)}"),
    "partial rotation": (
        "rope",
        "c = Slice(gamma, [0], [4]); s = Slice(gamma, [4], [8]); p = Slice(q, [0], [4], [3]);"
        " r = Concat<axis=3>(Neg(Slice(p, [2], [4], [3])), Slice(p, [0], [2], [3]));"
        "y = Concat<axis=3>(Add(Mul(p, c), Mul(r, s)), Slice(q, [4], [8], [3]))",
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_fast_ops_are_one_kernel(name):
    kernel, lines = OTHERS[name]
    assert kernels_of(lines) == [kernel]


FORMAT_1 = """t = Reshape(Slice(q, [0,0], [1,4], [1,3]), [0,-1,4]); c = Cos(t); s = Sin(t);
    r = RotaryEmbedding<interleaved=1>(RotaryEmbedding(LayerNormalization(q, Expand(1.0, [8])), c, s), c, s);
    y = LogSoftmax(Attention<is_causal=1, softcap=3.0>(r, k2, v2))"""


def test_a_file_of_format_1_is_raised():
    """Minnow 0.1 converted FORMAT_1, and stored each of its ops in parts."""
    old = minnow.Session(Path(__file__).with_name("format_1_attention.minnow"))
    inputs = {port.name: seeded(2, 4 if port.name == "q" else 2, 5, 8) for port in old.inputs}
    np.testing.assert_allclose(old.run(inputs)["y"], minnow.Session(model(FORMAT_1)).run(inputs)["y"], atol=1e-5)
    kernels = [kernel.name for kernel in old.kernels]
    assert [len(family(kernels, name)) for name in ("norm", "rope", "attention", "softmax")] == [1, 2, 1, 1]
