import numpy as np
import pytest
from models import seeded
from single_ops import build, case, expect_equal, expect_like_onnx_runtime, open_session, run_onnx_runtime

X = (2, 3, 8)
IDS = np.int32([[4, 0, 8], [2, 2, 7]])
FLAGS = np.int32([[1, 1, 1], [1, 0, 0]])
WITH_SUM = ["y", "", "", "sum"]


def fused(op, *inputs, **attributes):
    return case(f"com.microsoft.{op}", *inputs, **attributes)


def grouped(*inputs, **attributes):
    return fused("GroupQueryAttention", *inputs, outputs=3, num_heads=4, kv_num_heads=2, **attributes)


def step(tokens, lengths, rows, *more, **attributes):
    """A step of a decoder after which its sequences have these lengths, on caches of so many rows."""
    batch, total = len(lengths), np.int32(max(lengths))
    cache = (batch, 2, rows, 16)
    return grouped((batch, tokens, 128), None, None, cache, cache, np.int32(lengths) - 1, total, *more, **attributes)


def experts(op, *weights, **attributes):
    return fused(op, (2, 3, 32), (6, 4), *weights, k=2, **attributes)


def codes(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


SLIDING = {"sliding_window_cache": 1, "local_window_size": 3}
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
PLACES = np.arange(18).reshape(3, 2, 3) % 7

# fmt: off
CASES = [
    fused("Attention", X, (8, 24), (24,), FLAGS, num_heads=2),
    fused("Attention", X, (8, 20), (20,), np.int32([3, 2]), None, (1, 2, 3, 3), num_heads=2, scale=0.3,
          qkv_hidden_sizes=[4, 4, 12]),
    fused("Attention", X, (8, 24), (24,), None, (2, 2, 2, 5, 4), outputs=2, num_heads=2, unidirectional=1),
    fused("BiasGelu", X, (8,)),
    fused("EmbedLayerNormalization", IDS, FLAGS, (9, 8), (5, 8), (2, 8), (8,), (8,), FLAGS, outputs=3),
    fused("EmbedLayerNormalization", IDS, None, (9, 8), (5, 8), None, (8,), (8,), None, FLAGS * 4, outputs=2),
    fused("FastGelu", X, (8,)),
    fused("FusedConv", (1, 2, 5, 5), (3, 2, 3, 3), (3,), (1, 3, 3, 3), activation="Clip",
          activation_params=[-0.2, 0.4]),
    fused("FusedGemm", (2, 3), (4, 3), (4,), transB=1, activation="LeakyRelu", activation_alpha=0.3),
    fused("FusedMatMul", (4, 2, 3), (5, 2, 4), alpha=0.5, transA=1, transB=1, transBatchA=1, transBatchB=1),
    fused("Gelu", X),
    grouped((2, 3, 64), (2, 3, 32), (2, 3, 32), None, None, np.int32([2, 2]), np.int32(3), softcap=0.5),
    grouped((2, 1, 128), None, None, (2, 2, 4, 16), (2, 2, 4, 16), np.int32([4, 4]), np.int32(5), (9, 8), (9, 8),
            do_rotary=1, local_window_size=2),
    step(7, [7], 3, (9, 8), (9, 8), do_rotary=1, softcap=0.5, **SLIDING),
    step(1, [8, 11], 5, **SLIDING),
    step(4, [11], 5, None, None, None, (1, 4, 4, 11), **SLIDING),
    step(1, [5, 5], 4, None, None, None, None, (4,)),
    step(1, [5], 4, smooth_softmax=1),
    step(3, [5], 2, causal=0),
    fused("CausalConvWithState", X, (3, 1, 3), None, (2, 3, 2), outputs=2, ndim=1, state_window=0),
    fused("CausalConvWithState", X, (8, 1, 3), (8,), outputs=2, activation="silu", dilation=2, channels_last=1),
    fused("GatedAdd", X, X, (2, 3, 1)),
    fused("GatedRMSNorm", X, (4,), X),
    fused("LinearAttention", (2, 5, 16), (2, 5, 8), (2, 5, 6), (2, 2, 4, 3), (2, 5, 2), (2, 5, 2), outputs=2,
          q_num_heads=4, kv_num_heads=2),
    fused("LinearAttention", X, X, (2, 3, 12), None, (2, 3, 16), outputs=2, q_num_heads=2, kv_num_heads=4,
          update_rule="gated"),
    fused("LinearAttentionGate", X, (8,), (8,), X, outputs=2),
    experts("MoE", (4, 16, 32), (4, 16), (4, 32, 8), (4, 32), activation_alpha=1.7, activation_beta=1.0,
            swiglu_limit=1.0, **SWIGLU),
    experts("MoE", (4, 8, 32), None, (4, 32, 8), activation_type="gelu"),
    fused("MRotaryEmbedding", (2, 2, 3, 12), PLACES, (9, 6), (9, 6), mrope_section=[3, 2, 1]),
    fused("MRotaryEmbedding", (2, 3, 24), PLACES, (9, 6), (9, 6), mrope_section=[3, 2, 1], mrope_layout=1, num_heads=2),
    fused("MultiHeadAttention", X, (2, 3, 8), (2, 3, 12), (28,), FLAGS, (2, 2, 3, 3), num_heads=2),
    fused("MultiHeadAttention", X, X, X, None, None, None, (2, 2, 5, 4), (2, 2, 5, 4), outputs=3, num_heads=2,
          unidirectional=1),
    fused("QuickGelu", X, alpha=1.1),
    fused("RotaryEmbedding", X, np.int64([2]), (9, 2), (9, 2), interleaved=1),
    fused("RotaryEmbedding", (2, 2, 3, 8), IDS.astype(np.int64), (9, 2), (9, 2), rotary_embedding_dim=4, num_heads=2),
    fused("SkipLayerNormalization", X, (3, 8), (8,), (8,), (8,), outputs=WITH_SUM, epsilon=0.01),
    fused("SkipSimplifiedLayerNormalization", X, X, (8,), (8,), outputs=WITH_SUM, epsilon=0.01),
    case("SimplifiedLayerNormalization", X, (8,)),
]
# fmt: on


@pytest.mark.parametrize("node", CASES)
def test_a_fused_op_equals_onnx_runtimes(node):
    expect_like_onnx_runtime(node)


@pytest.mark.parametrize(
    "node",
    [
        experts("QMoE", codes(4, 64, 16), seeded(4, 64, 2) / 9, None, codes(4, 32, 16), seeded(4, 32, 2) / 9, (4, 32),
                block_size=16, **SWIGLU),
        experts("QMoE", codes(4, 64, 32), seeded(4, 64) / 99, None, codes(4, 32, 32), seeded(4, 32) / 99,
                expert_weight_bits=8, **SWIGLU),
        fused("MatMulNBits", (3, 32), codes(4, 2, 4), (4, 2), bits=2, block_size=16, K=32, N=4),
    ],
)  # fmt: skip
def test_an_op_on_quantized_weights_equals_onnx_runtimes(node):
    model, feeds = build(node, dynamic=True)
    expect_equal(open_session(model).run(feeds), run_onnx_runtime(model, feeds))


@pytest.mark.parametrize(("rows", "attributes"), [(9, {}), (3, SLIDING)])
def test_the_padding_of_a_chunk_is_left_out(rows, attributes):
    model, feeds = build(step(4, [7], rows, *[None] * 9, np.int32([2]), **attributes).values[0], False)
    y, keys, _ = open_session(model).run(feeds).values()
    theirs, their_keys, _ = run_onnx_runtime(model, feeds)
    expect_equal({"y": y[:, :2], "keys": keys[:, :, :7]}, [theirs[:, :2], their_keys[:, :, :7]])


def test_a_sliding_cache_may_start_empty():
    model, feeds = build(step(2, [2], 0, **SLIDING).values[0], dynamic=False)
    y, keys, _ = open_session(model).run(feeds).values()
    plain, feeds = build(step(2, [2], 0, local_window_size=3).values[0], dynamic=False)
    expect_equal({"y": y, "keys": keys[:, :, :2]}, run_onnx_runtime(plain, feeds)[:2])
    assert keys.shape == (1, 2, 3, 16)


# ONNX Runtime has the ops below only for GPUs.


def run(node):
    model, feeds = build(node.values[0], dynamic=False)
    return open_session(model).run(feeds)


def test_bias_add_adds_a_bias_and_a_residual():
    x, bias = seeded(*X), seeded(8)
    expect_equal(run(fused("BiasAdd", x, bias, x * 2)), [x * 3 + bias])


def test_bias_split_gelu_gates_one_half_by_the_other():
    x, bias = seeded(*X), seeded(8)
    left, right = np.split(x + bias, 2, axis=-1)
    (gate,) = run_onnx_runtime(*build(case("Gelu", right).values[0], dynamic=False))
    expect_equal(run(fused("BiasSplitGelu", x, bias)), [left * gate])


def test_group_norm_takes_channels_last_and_applies_silu():
    x, scale, bias = seeded(2, 3, 5, 8), seeded(8), seeded(1, 8)[0]
    groups = x.reshape(2, 15, 2, 4)
    groups = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    y = groups.reshape(x.shape) * scale + bias
    expect_equal(run(fused("GroupNorm", x, scale, bias, groups=2, activation=1)), [y / (1 + np.exp(-y))])
