"""Attributes and opsets that ONNX's node tests leave out, beside ONNX Runtime."""

import numpy as np
import pytest
from models import seeded
from single_ops import build, case, expect_like_onnx_runtime, open_session

import minnow

FEATURE_MAP = (2, 4, 5, 6)
LENGTHS = np.int32([6, 2, 4])
BOXES = np.float32([[0.3, 1, 4.2, 3.7], [-2, -1, 2.6, 8], [3, 3, 3.2, 3.1]])


def recurrent(op, *more, directions=1, steps=6, **attributes):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * 2
    inputs = [(steps, 3, 5), (directions, gates, 5), (directions, gates, 2), (directions, 2 * gates), *more]
    return case(op, *inputs, outputs=3 if op == "LSTM" else 2, hidden_size=2, **attributes)


def resize(scales=None, sizes=None, mapping="half_pixel", **attributes):
    return case("Resize", FEATURE_MAP, None, scales, sizes, coordinate_transformation_mode=mapping, **attributes)


# fmt: off
RECURRENT = [
    recurrent("RNN", LENGTHS, direction="reverse", activations=["Softsign"], clip=0.5),
    recurrent("RNN", steps=2, opset=7),
    recurrent("GRU", LENGTHS, (2, 3, 2), directions=2, direction="bidirectional"),
    recurrent("GRU", linear_before_reset=1, activations=["HardSigmoid", "LeakyRelu"], activation_alpha=[0.3, 0.1],
              activation_beta=[0.4]),
    recurrent("LSTM", LENGTHS, (2, 3, 2), (2, 3, 2), (2, 6), directions=2, direction="bidirectional", clip=0.7),
    recurrent("LSTM", steps=1, input_forget=1, opset=7),
]
WINDOWS = [
    case("DeformConv", FEATURE_MAP, (6, 2, 2, 3), (2, 24, 3, 6), (6,), (2, 12, 3, 6), group=2, offset_group=2,
         pads=[1, 1, 1, 1], strides=[2, 1]),
    case("ConvTranspose", FEATURE_MAP, (4, 3, 3, 2), (6,), group=2, strides=[2, 3], pads=[1, 0, 2, 1]),
    case("ConvTranspose", FEATURE_MAP, (4, 1, 3, 3), strides=[3, 1], dilations=[2, 2], output_padding=[2, 0]),
    case("ConvTranspose", FEATURE_MAP, (4, 2, 3, 4), strides=[2, 2], auto_pad="SAME_LOWER"),
    case("ConvTranspose", FEATURE_MAP, (4, 2, 3, 3), strides=[2, 2], output_shape=[10, 12]),
    case("ConvTranspose", (1, 2, 3, 2, 3), (2, 2, 2, 3, 1), strides=[2, 1, 2]),
    case("Conv", (1, 2, 4, 5, 3), (3, 2, 2, 3, 2), (3,), strides=[1, 2, 1], auto_pad="SAME_LOWER"),
    case("MaxPool", FEATURE_MAP, outputs=2, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, storage_order=1),
    case("LpPool", FEATURE_MAP, kernel_shape=[2, 2], p=3, pads=[1, 0, 0, 1]),
]
RESAMPLING = [
    resize([1, 1, 2.0, 3], mapping="asymmetric", nearest_mode="floor"),
    resize([1, 1, 1.2, 0.6], nearest_mode="round_prefer_ceil"),
    resize(sizes=[2, 4, 1, 11], mapping="pytorch_half_pixel", mode="linear"),
    resize(sizes=[2, 4, 9, 4], mapping="align_corners", mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    resize([1, 1, 0.5, 0.75], mapping="half_pixel_symmetric", mode="linear", antialias=1),
    case("RoiAlign", FEATURE_MAP, BOXES, np.int64([1, 0, 1]), output_height=2, output_width=3),
    case(
        "RoiAlign", FEATURE_MAP, BOXES, np.int64([1, 0, 1]), mode="max", sampling_ratio=1, spatial_scale=0.5, opset=10
    ),
    case("RoiAlign", FEATURE_MAP, BOXES[:0], np.int64([]), output_height=2, output_width=2),
    case("MaxRoiPool", FEATURE_MAP, np.insert(BOXES, 0, [1, 0, 1], axis=1), pooled_shape=[2, 3]),
    case("MaxRoiPool", FEATURE_MAP, np.insert(BOXES, 0, 0, axis=1), pooled_shape=[1, 2], spatial_scale=0.5),
    case("GridSample", FEATURE_MAP, seeded(2, 3, 3, 2) * 2, mode="cubic", padding_mode="reflection"),
]
ALGEBRA = [
    case("Tile", (2, 1, 3, 2, 1, 2), [2, 3, 1, 2, 2, 2]),  # Its repeats would take more axes than a tensor may have.
    case("Tile", (2, 3), [0, 2]),
    case("Einsum", (2, 3, 4), (2, 5, 4), equation="bqd,bkd->bkq"),
    case("Einsum", (2, 3, 4), (2, 4, 5), (5,), equation="...ij, ...jk, k -> ...i"),
    case("Einsum", (3, 3, 2), (4,), equation="iik,j"),
    case("Einsum", (), (2, 3), equation=",ab->"),
    case("MatMul", (4,), (2, 4, 3)),
    case("DFT", (2, 5, 1), np.int64(8), onesided=1, opset=17),
    case("Pad", (3, 5), [-1, 2, 2, -1], mode="wrap"),
    case("Slice", (0, 3), [-(2**63)], [-(2**63)], [0], [-1]),
]
OLD_OPSETS = [
    case("BatchNormalization", FEATURE_MAP, (4,), (4,), (4,), [1.0, 2, 3, 4], spatial=1, opset=7),
    case("Clip", FEATURE_MAP, min=-0.2, max=0.4, opset=7),
    case("Dropout", FEATURE_MAP, ratio=0.3, opset=7),
    case("Gemm", (3, 2), (4, 3), (4,), transA=1, transB=1, alpha=2.0, beta=0.5, opset=7),
    case("Hardmax", FEATURE_MAP, axis=2, opset=11),
    case("LogSoftmax", FEATURE_MAP, axis=-2, opset=12),
    case("Softmax", FEATURE_MAP, opset=9),
    case("Pad", (2, 3), pads=[1, 0, 0, 2], value=7.0, opset=7),
    case("PRelu", FEATURE_MAP, (4, 1, 1), opset=7),
    case("ReduceSum", FEATURE_MAP, axes=[0, -1], keepdims=0, opset=11),
    case("ReduceL2", FEATURE_MAP, axes=[1], opset=7),
    case("Resize", FEATURE_MAP, [1, 1, 0.75, 2.5], opset=10),
    case("Resize", FEATURE_MAP, [1, 1, 0.6, 1.5], mode="linear", opset=10),
    case("Resize", FEATURE_MAP, np.float32([]), [1, 1, 1.5, 2], coordinate_transformation_mode="tf_half_pixel_for_nn",
         opset=11),
    case("Scatter", (2, 3), [[2], [0]], (2, 1), axis=1, opset=9),
    case("Slice", FEATURE_MAP, starts=[1, -3], ends=[99, -1], axes=[1, 3], opset=9),
    case("Split", FEATURE_MAP, outputs=2, axis=2, split=[1, 4], opset=11),
    case("Squeeze", (2, 1, 3), axes=[-2], opset=11),
    case("TopK", FEATURE_MAP, outputs=2, k=2, axis=2, opset=9),
    case("Unsqueeze", (2, 3), axes=[3, 0], opset=7),
    case("Upsample", FEATURE_MAP, scales=[1.0, 1.0, 2.0, 1.5], mode="linear", opset=7),
    case("Upsample", FEATURE_MAP, [1, 1, 2.0, 3], opset=9),
]
REFUSED = [
    (case("Resize", FEATURE_MAP, None, [1, 1, 2.0, 2], mode="lanczos"), 'the mode "lanczos"'),
    (resize([1, 1, 2.0, 2], mapping="centre"), 'the coordinate_transformation_mode "centre"'),
    (case("Pad", (3,), [1, 1], mode="mirror"), 'the mode "mirror"'),
    (case("Gelu", (3,), approximate="sigmoid"), 'the approximate "sigmoid"'),
    (case("MaxPool", FEATURE_MAP, kernel_shape=[2, 2], auto_pad="SAME"), 'the auto_pad "SAME"'),
    (case("MaxPool", FEATURE_MAP, kernel_shape=[2, 2], ceil_mode=2), '"ceil_mode" must be 0 or 1'),
    (case("ScatterND", (3,), [[1]], (1,), reduction="median"), 'the reduction "median"'),
    (recurrent("GRU", direction="sideways"), 'the direction "sideways"'),
    (recurrent("RNN", activations=["Mish"]), 'the activation "mish"'),
    (case("Cast", (3,), to=14), "data type 14"),
    (case("Relu", (3,), slope=0.1), 'the attribute "slope"'),
    (case("Softmax", (3,), axis=1.0), '"axis" has the wrong type'),
]
# fmt: on


@pytest.mark.parametrize("node", RECURRENT + WINDOWS + RESAMPLING + ALGEBRA + OLD_OPSETS)
def test_an_op_equals_onnx_runtimes(node):
    expect_like_onnx_runtime(node)


@pytest.mark.parametrize(("node", "cause"), [(node.values[0], cause) for node, cause in REFUSED])
def test_an_unknown_attribute_or_value_is_refused(node, cause):
    with pytest.raises(minnow.Error, match=f'node "tested" .*{cause}'):
        open_session(build(node, dynamic=False)[0])


@pytest.mark.parametrize(
    ("op", "attributes", "mean", "deviation"),
    [
        ("RandomNormalLike", {"mean": 2.0, "scale": 3.0}, 2, 3),
        ("RandomUniformLike", {"low": -1.0, "high": 5.0}, 2, 3**0.5),
        ("Bernoulli", {}, 0.2, 0.4),
    ],
)
def test_noise_has_its_distribution(op, attributes, mean, deviation):
    model, feeds = build(case(op, np.full(40000, 0.2, np.float32), **attributes).values[0], dynamic=True)
    noise = open_session(model, seed=0).run(feeds)["y0"]
    # Four standard errors.
    np.testing.assert_allclose([noise.mean(), noise.std()], [mean, deviation], atol=4 * deviation / 200)
