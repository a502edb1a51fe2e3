"""What runtimes often get wrong, on every backend. Falling back to the CPU is allowed."""

import numpy as np
import pytest
from models import parse, seeded
from single_ops import build, case, expect_equal, open_session

pytestmark = pytest.mark.filterwarnings("ignore::minnow.FallbackWarning")

INF = np.inf
TIES = np.float32([np.arange(600) % 250 == 70])
RANK5 = seeded(2, 3, 5, 7, 4)
TALL = np.arange(40000 * 2, dtype=np.float32).reshape(-1, 2)
ONES = np.ones((1, 1, 3, 3), np.float32)
QUERIES = np.zeros((1, 1, 2, 1), np.float32)  # Each takes the mean of the values that it may see.
KEYS = np.ones((1, 1, 4, 1), np.float32)
VALUES = np.float32([2, 4, 9, 100]).reshape(KEYS.shape)


def floats(*values):
    return np.float32(values)


def gives(expected, *arguments, **attributes):
    node = case(*arguments, **attributes)
    return pytest.param(*node.values, expected, id=node.id)


# fmt: off
CASES = [
    gives(np.int64([70]), "ArgMax", TIES, axis=1, keepdims=0),
    gives(np.int64([570]), "ArgMax", TIES, axis=1, keepdims=0, select_last_index=1),
    gives(np.int64(0), "ArgMax", floats(-INF, -INF, -INF), keepdims=0),
    gives(np.int64(2), "ArgMin", np.int32([3, -(2**30), -(2**30) - 1, 0]), keepdims=0),
    gives(floats(-INF), "ReduceMax", floats(-INF, -INF)),
    gives(floats(INF), "ReduceMin", floats(INF, INF)),
    gives(RANK5.mean((1, 3)), "ReduceMean", RANK5, [1, 3], keepdims=0),
    gives(floats(0), "ReduceSum", floats()),
    gives(floats(1), "ReduceProd", floats()),
    gives(floats(1, 2), "Concat", floats(), floats(1, 2), axis=0),
    gives(floats(0, 0, 12, 1e4), "Gelu", floats(-1e4, -12, 12, 1e4), approximate="tanh"),
    gives(floats(0, np.log(2), 100, 1e30), "Softplus", floats(-200, 0, 100, 1e30)),
    gives(floats(0, 0.5, 0.5), "Softmax", floats(-1e4, 1e4, 1e4)),
    gives(floats(-3, -1, 1, 3) / 5**0.5, "LayerNormalization", floats(0, 1, 2, 3) + 40000, [1.0] * 4),
    gives(floats([0, 2, 4, 6, 8, 10, 12]), "Resize", floats([0, 4, 8, 12]), None, None, [1, 7], mode="linear",
          coordinate_transformation_mode="align_corners"),
    gives(floats([[[1, 1, 3, 2], [1, 1, 3, 2], [4, 4, 10, 6], [3, 3, 7, 4]]]), "ConvTranspose",
          floats([[[1, 2], [3, 4]]]), ONES, strides=[2, 2], auto_pad="SAME_UPPER"),
    gives(floats([[1, 0, 2, 0]]), "ConvTranspose", floats([[1, 2]]), [[[1.0]]], strides=[2], auto_pad="SAME_UPPER"),
    gives(floats([[12, 123, 230]]), "ConvTranspose", floats([[1, 2, 3]]), [[[1.0, 10, 100]]], pads=[1, 1]),
    gives(floats([[2, 3, 1.5]]), "AveragePool", floats([[3, 3, 3, 3]]), kernel_shape=[3], strides=[2], pads=[1, 1],
          ceil_mode=1, count_include_pad=1),
    gives(floats(4, 2, 0), "Slice", floats(0, 1, 2, 3, 4), [-1], [-(2**63)], [0], [-2]),
    gives(floats([[11, 22], [31, 42]]), "Add", floats([[1, 2], [1, 2]]), [[10.0, 20], [30, 40]]),
    gives(floats([[-1, -1], [-2, -2]]), "PRelu", floats([[-1, -1], [-1, -1]]), [1.0, 2], opset=6),
    gives(TALL[[0, 16384, 39999, -2]], "Gather", TALL, np.int64([0, 16384, 39999, -2])),
    gives(np.int64([-(2**40), 2**33 + 1, 2**60 + 1]), "Clip", np.int64([-(2**62), 2**33 + 1, 2**62]),
          np.int64(-(2**40)), np.int64(2**60 + 1)),
    gives(np.int8([-128, -2, 0, 2, 2, 127]), "QuantizeLinear", floats(-999, -2.5, 0.5, 1.5, 2.5, 999), np.float32(1),
          np.int8(0)),
    gives(floats([[[3], [5]]]), "Attention", QUERIES, KEYS, VALUES, None, None, None, np.int64([3]), is_causal=1,
          opset=24),
    gives(floats([[[2], [3]]]), "Attention", QUERIES, KEYS, VALUES, is_causal=1, softcap=1.0, opset=23),
    gives(floats([[[0], [3]]]), "Attention", QUERIES, KEYS, VALUES, np.bool_([[0, 0, 0, 0], [1, 1, 0, 0]]), opset=23),
    gives(floats([[[2], [3]]]), "Attention", QUERIES, KEYS, VALUES, left_window_size=1, right_window_size=0, opset=25),
    gives(floats([[1, 2], [6, 8]]), "BatchNormalization", floats([[1, 2], [3, 4]]), [1.0, 2], [0.0, 0], [0.0, 0],
          [1.0, 1], epsilon=0.0, spatial=0, opset=7),
    gives(floats(-np.log(2), -INF, -np.log(2)), "LogSoftmax", floats(5, -INF, 5)),
    gives(floats(-INF, 1000, 1000 + np.log(2), 2000, 2000), "LogCumSumExp", floats(-INF, 1000, 1000, 2000, 0),
          opset=29),
    gives(np.int8([-1, 110]), "ScatterND", np.int8([0, 100]), [[0], [1]], np.int8([-1, 120]), reduction="mean",
          opset=29),
    gives(floats([6, 12]).T, "Einsum", floats([1], [2]), floats([1], [2], [3]), equation="ij,jk->ik"),
    gives(floats([[[0, 2]]]), "MaxRoiPool", floats([[[1, 2, 3]]]), floats([0, -1.5, 0, 1, 0]), pooled_shape=[1, 2]),
]
# fmt: on


@pytest.mark.parametrize(("node", "expected"), CASES)
def test_a_node_gives_the_right_value(backend, node, expected):
    model, feeds = build(node, dynamic=False)
    expect_equal(open_session(model, backend=backend).run(feeds), [expected])


def test_a_sum_may_pass_the_range_of_fp16_at_low_precision(backend):
    model, feeds = build(case("GlobalAveragePool", np.full((1, 1, 112, 112), 30, np.float32)).values[0], dynamic=False)
    np.testing.assert_allclose(open_session(model, backend=backend, precision="low").run(feeds)["y0"], 30, 5e-3)


def test_an_output_that_another_op_reads_keeps_its_value(backend):
    model = parse("(float[4] x) => (float[4] a, float[1] c) { a = Add(x, x) b = Relu(a) c = ReduceSum(b) }")
    outputs = open_session(model, backend=backend).run({"x": [-1, 2, -3, 4]})
    expect_equal(outputs, [floats(-2, 4, -6, 8), floats(12)])


@pytest.mark.parametrize(
    ("mode", "expected"), [(0, [3, 3]), (1, [np.tanh(3)] * 2), (2, [np.tanh(3), -INF]), (3, [1, 0])]
)
def test_attention_shows_its_scores_then_the_cap_then_the_mask(mode, expected):
    keys = KEYS[:, :, :2]
    node = case("Attention", floats([[[3]]]), keys, keys, np.bool_([[1, 0]]), outputs=["", "", "", "y"], opset=23,
                softcap=1.0, qk_matmul_output_mode=mode)  # fmt: skip
    model, feeds = build(node.values[0], dynamic=False)
    expect_equal(open_session(model).run(feeds), [floats([[expected]])])
