"""Single ops, written in MNN's own schema, beside MNN's results."""

import struct
from pathlib import Path

import numpy as np
import pytest
from mnn_files import Net, expect_like_mnn, run_in_32_bits, run_mnn
from models import seeded

import minnow

C4 = "NC4HW4"
MAP = seeded(2, 3, 5, 7)
A, B = np.int32([7, -7, 7, -7, 6, 0]), np.int32([3, 3, -3, -3, -3, 2])
HALVES = np.float32([-2.5, -0.5, 0.5, 1.5, 2.5, 0, 0.4])


def scalar(number):
    return np.int32(number).reshape(())


def case(kind, *inputs, order="NCHW", **fields):
    """An array is an input of the model, the first in `order`, and a list is a constant."""
    return pytest.param((kind, inputs, order, fields), id=kind)


def build(kind, inputs, order, fields):
    net = Net()
    orders = [order] + ["NCHW"] * len(inputs)
    given = [net.input(x, o) if isinstance(x, np.ndarray) else x for x, o in zip(inputs, orders, strict=False)]
    return net, net.op(kind, *given, **fields)


def pool(kind, kernel, stride, **fields):
    window = {"kernelX": kernel, "kernelY": kernel, "strideX": stride, "strideY": stride}
    return case("Pooling", MAP, order=C4, table="Pool", type=kind, **window, **fields)


def interp(kind, *inputs, **fields):
    sizes = {} if inputs or "widthScale" in fields else {"outputHeight": 9, "outputWidth": 10}
    return case("Interp", MAP, *inputs, order=C4, resizeType=kind, **sizes, **fields)


def norm(axes, count, **fields):
    values = {"gamma": seeded(count), "beta": seeded(count, 1).ravel()} if count else {}
    return case("LayerNorm", MAP, axis=axes, epsilon=1e-3, **values, **fields)


def roi(kind, *inputs, **fields):
    return case(kind, MAP, *inputs, order=C4, table="RoiParameters", pooledWidth=3, pooledHeight=2, **fields)


def lists(*shapes):
    return [seeded(*shape).tolist() for shape in shapes]


PATCHES = {"kernelX": 2, "kernelY": 3, "strideX": 2, "pads": [1, 0, 0, 1]}
BOXES = np.float32([[1, 1, 0.5, 9, 7], [0, 4, 2, 13, 8]])
STEPS = seeded(6, 2, 3)

# fmt: off
CASES = [
    *(case("BinaryOp", A, B, opType=name) for name in ["FLOORMOD", "MOD", "FLOORDIV", "REALDIV", "LOGICALXOR"]),
    *(case("BinaryOp", A / 2, B / 1, opType=name) for name in ["FLOORMOD", "MOD", "FLOORDIV", "ATAN2"]),
    case("BinaryOp", A, B, opType="ADD", activationType=1),
    case("UnaryOp", HALVES, opType="ROUND"),
    *(case("Reduction", A[:5], table="ReductionParam", operation=name) for name in ["ANY", "ALL", "MEAN"]),
    norm([1], 3), norm([1], 0, useRMSNorm=True), norm([1, 2], 15), norm([-2], 5), norm([2, 3], 35),
    norm([-1], 35, group=3),
    case("LayerNorm", MAP, axis=[-1], epsilon=1e-3, gamma=seeded(7)),
    case("LayerNorm", seeded(3, 8, 1, 1), order=C4, axis=[-1], epsilon=1e-3, gamma=seeded(8), beta=seeded(8)),
    *(case("LRN", seeded(1, 6, 2, 2), order=C4, localSize=size, alpha=2, beta=0.75) for size in (3, 4)),
    case("Reshape", seeded(1, 8, 2, 3), order=C4, dims=[1, 4, -1, 1], dimType="NHWC"),
    case("Reshape", seeded(2, 8, 2, 3), order=C4, dims=[0, 4, 0, -1], dimType="NHWC"),
    case("Reshape", seeded(1, 8, 2, 3), [1, 3, 4, 4], order=C4, dimType="NHWC"),
    case("SpaceToDepth", seeded(1, 3, 4, 2), table="DepthSpaceParam", blockSize=2, mode="CRD"),
    case("GatherV2", seeded(4, 2), np.int32([-1, 4, 1])),
    case("Gather", MAP, [2, 0], table="Axis", axis=2),
    case("GatherND", seeded(2, 3, 2), np.int32([[1], [4]]), table="Axis", axis=1),
    case("ReverseSequence", STEPS, [4, 6], table="ReverseSequenceParam", batchDim=1),
    case("Unique", A, outputs=2), case("Unique", A, outputs=4),
    case("EyeLike", A.reshape(2, 3), [1]),
    case("Det", seeded(2, 3, 3)),
    *(pool(kind, 2, 2, padX=1, padY=1) for kind in ["MAXPOOL", "AVEPOOL"]),
    *(pool(kind, 1, 4) for kind in ["MAXPOOL", "AVEPOOL"]),
    pool("AVEPOOL", 3, 1, pads=[1, 0, 2, 1], countType="INCLUDE_PADDING"),
    pool("AVEPOOL", 4, 1, padType="SAME", countType="INCLUDE_PADDING"),
    pool("MAXPOOL", 2, 2, ceilModel=False, outputs=2),
    *(interp(kind, **{flag: True}) for kind in (1, 2, 4) for flag in ["alignCorners", "halfPixelCenters"]),
    interp(2, widthScale=1.5, heightScale=1.3),
    interp(2, [8, 4]),
    interp(2, [1, 1, 1.3, 1.5], ctm="HalfPixels"),
    case("GridSample", seeded(1, 2, 4, 4), np.float32([[[[-0.5, 0], [0, 0.5]]]]), order=C4, mode="NEAREST"),
    case("ConvolutionDepthwise", seeded(2, 4, 9, 1), seeded(4, 1, 3), order=C4, table="Convolution2D",
         common={"kernelY": 3, "group": 4, "inputCount": 4, "outputCount": 4}),
    case("Im2Col", MAP, table="Convolution2D", common=PATCHES),
    case("Col2Im", seeded(2, 12, 16), [5, 7], table="Convolution2D", common=PATCHES),
    *(case("Stft", seeded(2, 20, 1), scalar(3), *lists([6]), table="StftParam", abs=half) for half in (True, False)),
    roi("ROIAlign", BOXES, spatialScale=0.5),
    roi("ROIAlign", BOXES[:, 1:], np.int32([1, 0]), spatialScale=0.5, aligned=True, samplingRatio=2,
        poolType="MAXPOOL"),
    roi("ROIPooling", BOXES, spatialScale=0.45),
    case("LSTM", STEPS, *lists([2, 16, 3], [2, 16, 4], [2, 16], [2, 2, 4], [2, 2, 4]), outputs=3, outputCount=4),
    case("RNN", STEPS, *lists([1, 4, 3], [1, 4, 4], [1, 4]), outputs=2, table="LSTM", outputCount=4),
    *(case("RNNSequenceGRU", STEPS, *lists([7, 8], [1, 8], [7, 4], [1, 4], [1, 12], [1, 2, 4]), table="RNNParam",
           numUnits=4, linearBeforeReset=flag, keepAllOutputs=flag) for flag in (True, False)),
]
# fmt: on


@pytest.mark.parametrize("node", CASES)
def test_an_op_gives_what_mnn_gives(node):
    net, outputs = build(*node)
    expect_like_mnn(net.feeds, net.save(outputs))


def result_of(kind, *inputs, order="NCHW", **fields):
    net, output = build(kind, inputs, order, fields)
    (name,) = net.save(output)
    return run_in_32_bits("m.mnn", net.feeds)[name]


def test_the_remainders_of_integers_are_mnns():
    assert result_of("BinaryOp", A, B, opType="FLOORMOD").tolist() == [1, -1, 1, -1, 0, 0]
    assert result_of("BinaryOp", A, B, opType="MOD").tolist() == [1, 2, -2, -1, 0, 0]


def test_a_layer_norm_is_over_the_axes_that_it_names():
    expected = (MAP - MAP.mean(1, keepdims=True)) / np.sqrt(MAP.var(1, keepdims=True) + 0.01)
    np.testing.assert_allclose(result_of("LayerNorm", MAP, axis=[1], epsilon=0.01), expected, atol=1e-5)


@pytest.mark.parametrize("channels", [2, 4, 5])
def test_a_constant_in_nc4hw4_lies_in_blocks_of_four_channels(channels):
    values = seeded(2, channels, 2, 3)
    blocks = np.pad(values, [(0, 0), (0, -channels % 4), (0, 0), (0, 0)]).reshape(2, -1, 4, 6).transpose(1, 0, 3, 2)
    net = Net()
    y = net.op("Concat", net.input(values, C4), net.constant(blocks, C4, values.shape), table="Axis", axis=1)
    (actual,) = expect_like_mnn(net.feeds, net.save(y))
    np.testing.assert_array_equal(actual[:, channels:], values)


@pytest.mark.parametrize(("kind", "groups"), [("ConvInt8", 1), ("DepthwiseConvInt8", 3)])
@pytest.mark.parametrize("relu", [False, True])
def test_a_convolution_in_int8(kind, groups, relu):
    net = Net()
    steps = {"table": "QuantizedFloatParam", "zeroPoint": 4}
    x = net.op("FloatToInt8", net.input(MAP, C4), tensorScale=[90, 100, 110], **steps)
    window = {"kernelX": 3, "kernelY": 3, "padX": 1, "inputCount": 3, "outputCount": 3, "group": groups, "relu": relu}
    integers = {"weight": np.int8(seeded(81 // groups) * 127), "bias": [900, -2000, 0], "scale": [3e-3, 5e-3, 7e-3]}
    integers |= {"zeroPoint": 4, "outputZeroPoint": -7, "clampMax": 100}
    y = net.op(kind, x, table="Convolution2D", common=window, symmetricQuan=integers)
    y = net.op("Int8ToFloat", y, tensorScale=[0.5], **steps)
    names = net.save(y)
    # MNN rounds a tie away from zero, and Minnow to the even code.
    (actual,) = expect_like_mnn(net.feeds, names, atol=0.5)
    assert np.mean(actual != run_mnn("m.mnn", net.feeds, names)[names[0]]) < 0.02


def test_a_convolution_in_int8_with_a_scale_for_each_tensor():
    net = Net()
    steps = {"table": "QuantizedFloatParam", "tensorScale": [1]}
    x = net.op("FloatToInt8", net.input(np.float32([[[[10, 20, 30]]]]), C4), **steps)
    fields = {
        "common": {"kernelX": 3, "padX": 1, "inputCount": 1, "outputCount": 1},
        "symmetricQuan": {"weight": [2, 0, 0], "zeroPoint": 4, "outputZeroPoint": -7},
        "quanParameter": {"alpha": [0.5], "scaleIn": 0.5, "scaleOut": 0.25},
    }
    y = net.op("Int8ToFloat", net.op("DepthwiseConvInt8", x, table="Convolution2D", bias=[3], **fields), **steps)
    assert expect_like_mnn(net.feeds, net.save(y))[0].ravel().tolist() == [5, 17, 37]


@pytest.mark.parametrize(("kind", "mean", "deviation"), [("RandomNormal", 2, 5), ("RandomUniform", 3.5, 0.75**0.5)])
def test_noise_is_fresh_in_each_run(kind, mean, deviation):
    net = Net()
    shape = net.op("Shape", net.input(np.zeros(4000)))
    (name,) = net.save(net.op(kind, shape, table="RandomUniform", seed=3, low=2, high=5))
    session = minnow.Session("m.mnn")
    first, second = (session.run(net.feeds)[name].copy() for _ in range(2))
    assert not np.array_equal(first, second)
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=0.06 * deviation)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (case("GridSample", MAP, seeded(2, 2, 2, 2), backward=True), '"backward"'),
        (case("GridSample", MAP, seeded(2, 2, 2, 2), paddingMode="CUBE"), "the value 3 in field 1"),
        (roi("ROIAlign", BOXES, outputGrad=True), '"outputGrad"'),
        (pool("MAXPOOL", 2, 1, padType="VALID", pads=[1, 1, 1, 1]), "VALID"),
        (interp(5), "resizeType 5"),
        (case("BinaryOp", A, B, activationType=2), "the value 2 in field 2"),
        (case("LayerNorm", MAP, MAP, axis=[-1]), "input 1 is not supported"),
    ],
)
def test_what_is_not_honoured_is_refused(node, message):
    kind, inputs, order, fields = node.values[0]
    with pytest.raises(minnow.Error, match=message):
        result_of(kind, *inputs, order=order, **fields)


def test_a_field_that_a_later_mnn_adds_is_refused_if_it_is_set():
    """A Relu6's parameter is given the type of a Relu's, whose one field is its first."""
    net = Net()
    names = net.save(net.op("ReLU", net.input(HALVES), table="Relu6", minValue=0.25, maxValue=123))
    whole = Path("m.mnn").read_bytes()
    assert whole.count(bytes([52])) == 1
    as_relu = whole.replace(bytes([52]), bytes([51]))
    Path("m.mnn").write_bytes(as_relu)
    with pytest.raises(minnow.Error, match=r"\(ReLU\): field 1 of its parameter is not supported"):
        minnow.Interpreter("m.mnn")
    Path("m.mnn").write_bytes(as_relu.replace(struct.pack("f", 123), bytes(4)))
    np.testing.assert_allclose(run_in_32_bits("m.mnn", net.feeds)[names[0]], np.maximum(HALVES, HALVES / 4))
