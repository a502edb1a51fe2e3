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
