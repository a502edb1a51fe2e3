"""Each of TFLite's plain ops, alone in a model, beside LiteRT."""

import numpy as np
import pytest
from models import seeded
from tflite_files import RELU, RELU6, SAME, TANH, VALID, Graph, expect_same, options

import minnow

F, I, B = np.float32, np.int32, np.bool_  # noqa: E741
X, FEATURE_MAP = (2, 3, 4), (2, 7, 6, 4)
POSITIVE = seeded(*X) + 1.5
TRUTHS = seeded(*X) > 0
COUNTS = np.int32([[7, -7, 6], [-6, 0, 5]])
CORNERS = np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 5, 1, 6], [0, 5.1, 1, 6.1], [0, 9, 1, 10]])
COMPLEX = np.complex64(seeded(2, 3) + 1j * seeded(3))
FAR = np.float32([-3e10, -300.5, -1.5, 300.5, 7e4, 3e10, np.nan])
SCORES = np.float32([0.9, 0.7, 0.6, 0.95, 0.1])


class Known(np.ndarray):
    """An array that becomes a constant."""


def case(op, *inputs, to=(F,), **table):
    """An input is a shape (a tuple) to fill with seeded floats, an array, or what becomes a constant."""
    return pytest.param(op, inputs, to, options(table.pop("of"), **table) if table else None, id=op)


def weights(*shape):
    return seeded(*shape).tolist()


def window(of, padding, down=1, across=1, **more):
    return {"of": of, "padding": padding, "strideH": down, "strideW": across, **more}


UNARY = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN SQUARE"
COMPARISONS = "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"
CASES = [
    *(case(op, seeded(*X) * 8) for op in f"{UNARY} TANH LOG_SOFTMAX ZEROS_LIKE".split()),
    *(case(op, POSITIVE) for op in ("LOG", "SQRT", "RSQRT")),
    *(case(op, X, (3, 1), of=op.title(), activation=RELU6) for op in ("ADD", "SUB", "MUL", "DIV")),
    *(case(op, X, (3, 1)) for op in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD", "PRELU")),
    *(case(op, COUNTS, [2, -2, 3], to=[I]) for op in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")),
    *(case(op, COUNTS, [7, 0, 5], to=[B]) for op in COMPARISONS.split()),
    *(case(op, TRUTHS, TRUTHS[::-1], to=[B]) for op in ("LOGICAL_AND", "LOGICAL_OR")),
    case("LOGICAL_NOT", TRUTHS, to=[B]),
    case("DIV", COUNTS, [2, -2, 4], to=[I], of="Div"),
    case("POW", POSITIVE, (4,)),
    case("ATAN2", X, seeded(*X)[::-1] - 0.1),
    case("ADD_N", X, X, X),
    case("CAST", seeded(*X) * 9, to=[I]),
    case("CAST", COUNTS, to=[B]),
    *(case("CAST", FAR, to=[dtype]) for dtype in (np.int8, np.uint8, np.int16, np.uint16, I)),
    case("CAST", FAR[:-1], to=[np.uint32]),
    case("CAST", X, to=[np.complex64]),
    case("CAST", COMPLEX),
    case("MUL", COMPLEX, COMPLEX[0], to=[np.complex64], of="Mul"),
    *(case(op, COMPLEX) for op in ("REAL", "IMAG", "COMPLEX_ABS")),
    case("COMPLEX_ABS", np.complex128(COMPLEX), to=[np.float64]),
    case("ATAN2", np.float32([0, -0.0, 0, np.inf, 1, -1]), np.float32([-0.0, -1, 0, np.inf, -0.0, -np.inf])),
    case("ADD", X, X, of="Add", activation=TANH),
    *(case("BITCAST", X, to=[dtype]) for dtype in (I, np.int16, np.uint8)),
    case("BITCAST", np.int8(seeded(3, 8) * 127), to=[np.int64]),
    case("RIGHT_SHIFT", COUNTS, np.int32([1, -1, 40]), to=[I]),
    case("FAKE_QUANT", seeded(*X) * 3, of="FakeQuant", min=-0.9, max=2.1, numBits=4),
    *(case(f"STABLEHLO_{op}", X, POSITIVE) for op in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")),
    *(case(f"STABLEHLO_{op}", COUNTS, abs(COUNTS[::-1]), to=[I]) for op in ("AND", "SHIFT_LEFT")),
    case("STABLEHLO_AND", TRUTHS, TRUTHS[::-1], to=[B]),
    *(case("GELU", X, of="Gelu", approximate=flag) for flag in (False, True)),
    case("LEAKY_RELU", X, of="LeakyRelu", alpha=0.3),
    case("SELECT", np.array([True, False]), X, POSITIVE),
    case("SELECT_V2", TRUTHS[0], X, (1,)),
    # Movement
    case("CONCATENATION", X, (2, 1, 4), of="Concatenation", axis=-2),
    case("RESHAPE", X, [-1, 6]),
    case("RESHAPE", X, of="Reshape", newShape=[4, -1]),
    case("SQUEEZE", (1, 3, 1), of="Squeeze"),
    case("SQUEEZE", (1, 3, 1), of="Squeeze", squeezeDims=[-1]),
    case("EXPAND_DIMS", X, -1),
    case("TRANSPOSE", X, [2, 0, 1]),
    case("SLICE", X, [0, 1, 1], [-1, 2, 2]),
    case("SLICE", X, np.int32([0, 1, 1]), [-1, 2, 2]),
    case("STRIDED_SLICE", X, [1, 0, -1], [2, 0, 0], [1, 2, -1], of="StridedSlice", endMask=6, shrinkAxisMask=1),
    case("STRIDED_SLICE", X, [0, 0, 1], [0, 0, 3], [1, 1, 1], of="StridedSlice", ellipsisMask=1, newAxisMask=2),
    case("STRIDED_SLICE", X, [0, 1, 1], [1, 2, 2], [1, 1, 1], of="StridedSlice", offset=True),
    case("STRIDED_SLICE", X, [1, 0, 0], [2, 3, 4], [1, 1, 1], of="StridedSlice", beginMask=1, shrinkAxisMask=1),
    case("STRIDED_SLICE", X, [-2, 2, 1], [2, 2, 1], [1, 1, 1], of="StridedSlice", offset=True, beginMask=2),
    case("SPLIT", -1, X, to=[F, F], of="Split", numSplits=2),
    case("SPLIT_V", X, [1, -1], 2, to=[F, F], of="SplitV", numSplits=2),
    case("PACK", X, X, of="Pack", valuesCount=2, axis=-1),
    case("UNPACK", X, to=[F] * 3, of="Unpack", num=3, axis=1),
    case("PAD", X, [[0, 1], [2, 0], [1, 3]]),
    case("PADV2", X, [[0, 1], [2, 0], [1, 3]], [0.5]),
    *(case("MIRROR_PAD", X, [[0, 1], [2, 0], [1, 3]], of="MirrorPad", mode=mode) for mode in (0, 1)),
    case("TILE", X, [2, 1, 3]),
    case("BROADCAST_TO", (3, 1), [2, 3, 4]),
    case("REVERSE_V2", X, [1]),
    case("DEPTH_TO_SPACE", (1, 2, 3, 8), of="DepthToSpace", blockSize=2),
    case("SPACE_TO_DEPTH", (1, 4, 6, 3), of="SpaceToDepth", blockSize=2),
    case("SPACE_TO_BATCH_ND", FEATURE_MAP, [2, 3], [[1, 0], [2, 1]]),
    case("BATCH_TO_SPACE_ND", (12, 3, 2, 2), [2, 3], [[1, 0], [2, 1]]),
    case("DILATE", X, [2, 1, 3], 0.5),
    case(
        "STABLEHLO_PAD",
        X,
        0.5,
        of="StablehloPad",
        edgePaddingLow=[1, -1, 0],
        edgePaddingHigh=[0, 2, -2],
        interiorPadding=[0, 1, 2],
    ),
    # Axes, strides and blocks that are inputs of the model
    case("TRANSPOSE", X, I([2, 0, 1])),
    case("REVERSE_V2", X, I([1])),
    case("EXPAND_DIMS", X, I(-2)),
    case("SPLIT", I(-1), X, to=[F, F], of="Split", numSplits=2),
    case("SPLIT_V", X, I([1, -1]), I(1), to=[F, F], of="SplitV", numSplits=2),
    case(
        "STRIDED_SLICE", X, I([1, 0, -1]), I([2, 9, 0]), I([1, 2, -2]), of="StridedSlice", endMask=4, shrinkAxisMask=1
    ),
    case("SPACE_TO_BATCH_ND", FEATURE_MAP, I([2, 3]), I([[1, 0], [2, 1]])),
    case("BATCH_TO_SPACE_ND", (12, 3, 2, 2), I([2, 3]), I([[1, 0], [2, 1]])),
    case("DILATE", X, I([2, 1, 3]), 0.5),
    case("ARG_MAX", X, I(1), to=[I], of="ArgMax", outputType=2),
    case("CUMSUM", X, I(-2), of="Cumsum"),
    *(case("MEAN", X, I([-1, 0]), of="Reducer", keepDims=flag) for flag in (False, True)),
    # Indexing
    case("ARG_MAX", X, 1, to=[I], of="ArgMax", outputType=2),
    case("ARG_MIN", X, -1, to=[np.int64], of="ArgMin", outputType=4),
    case("BUCKETIZE", np.float32([-5, 0, 0.5, 1, 7]), to=[I], of="Bucketize", boundaries=[0, 1, 5]),
    case("BUCKETIZE", COUNTS, to=[I], of="Bucketize", boundaries=[-6, 0.5, 6]),
    case("GATHER", X, np.int32([[2, 0], [1, 1]]), of="Gather", axis=1),
    case("GATHER", X, np.int32([[2, 0], [1, 3]]), of="Gather", axis=2, batchDims=1),
    case("GATHER_ND", X, np.int32([[1, 2], [0, 1]])),
    case("EMBEDDING_LOOKUP", np.int32([2, 0]), weights(3, 5)),
    case("SCATTER_ND", np.int32([[1], [3], [1]]), (3, 2), [4, 2]),
    case("SEGMENT_SUM", (4, 3), np.int32([0, 0, 1, 2])),
    *(
        case(f"UNSORTED_SEGMENT_{op}", data, ids, [4], to=[data.dtype])
        for op in ("SUM", "PROD", "MAX", "MIN")
        for data, ids in ((POSITIVE, I([[2, -1, 0], [0, 2, 1]])), (COUNTS[0], [2, -1, 2]))
    ),
    case("UNIQUE", F([3, 1, 3, 7, 1, 0]), to=[F, I], of="Unique"),
    case("MATRIX_DIAG", X),
    *(case("MATRIX_SET_DIAG", shape, POSITIVE[:, :, 0]) for shape in (X, (2, 4, 3))),
    case("HASHTABLE_LOOKUP", I([12, -9, 5, 99, 0]), [-9, 0, 12], (3, 2), to=[F, np.uint8]),
    *(
        case(
            "EMBEDDING_LOOKUP_SPARSE",
            I([1, 3, 0]),
            I([[0, 0], [2, 0], [2, 1]]),
            [3, 2],
            F([1, 2, 4]),
            (4, 3, 2),
            of="EmbeddingLookupSparse",
            combiner=combiner,
        )
        for combiner in range(3)
    ),
    *(
        case(
            "LSH_PROJECTION",
            weights(5, 7),
            np.int8(seeded(5, width) * 127),
            *weight,
            to=[I],
            of="LSHProjection",
            type=kind,
        )
        for width, kind, weight in ((2, 1, []), (8, 2, [(5,)]), (21, 1, [(5,)]), (50, 2, []))
    ),
    case("SPARSE_TO_DENSE", np.int32([[0, 1], [2, 0]]), [3, 2], (2,), 0.5, of="SparseToDense"),
    case("DYNAMIC_UPDATE_SLICE", X, (1, 2, 4), np.int32([1, 2, 0])),
    case("ONE_HOT", np.int32([[2, -1], [0, 5]]), 3, 1.5, -1.0, of="OneHot", axis=1),
    case("FILL", [2, 3], np.float32(1.5)),
    case("RANGE", np.int32(7), -2, -3, to=[I]),
    case("SHAPE", X, to=[I], of="Shape", outType=2),
    case("RANK", X, to=[I]),
    case("BROADCAST_ARGS", np.int32([3, 1]), np.int32([2, 1, 4]), to=[I]),
    case("REVERSE_SEQUENCE", X, np.int32([2, 3]), of="ReverseSequence", seqDim=1, batchDim=0),
    case("TOPK_V2", X, 2, to=[F, I]),
    case("WHERE", TRUTHS, to=[np.int64]),
    case("NON_MAX_SUPPRESSION_V4", CORNERS, SCORES, 4, 0.5, 0.3, to=[I, I]),
    case("NON_MAX_SUPPRESSION_V5", CORNERS, SCORES, 4, 0.5, 0.3, 0.0, to=[I, F, I]),
    case("NON_MAX_SUPPRESSION_V4", F([[0, 0, 1, 2], [0, 0, 1, 1]]), SCORES[:2], 2, 0.5, 0.3, to=[I, I]),
    *(
        case("NON_MAX_SUPPRESSION_V5", CORNERS, SCORES, 5, overlap, least, sigma, to=[I, F, I])
        for overlap, least, sigma in (
            (1.0, 0.05, 0.5),
            (1.0, 0.33, 0.5),
            (0.5, 0.0, F(0.1)),
            (0.5, 0.0, F(0)),
            (1.0, 1.0, 0.5),
        )
    ),
    # Layers
    *(
        case(
            "CONV_3D_TRANSPOSE",
            shape,
            weights(2, 3, 2, 3, 2),
            (1, 2, 3, 4, 2),
            weights(3),
            **window("Conv3D", padding, 2, strideD=3, **more),
        )
        for shape, padding, more in (
            ([1, 5, 6, 4, 3], SAME, {"activation": RELU}),
            ([1, 6, 7, 5, 3], VALID, {}),
            ([1, 6, 5, 4, 3], SAME, {"dilationHFactor": 2, "dilationWFactor": 3}),
        )
    ),
    case(
        "AVERAGE_POOL_2D",
        np.int8(seeded(*FEATURE_MAP) * 99),
        to=[np.int8],
        **window("Pool2D", VALID, filterHeight=2, filterWidth=2),
    ),
    case("MEAN", COUNTS, [1], to=[I], of="Reducer"),
    case("SUM", F(3), [0], of="Reducer"),
    *(
        case(
            "REDUCE_WINDOW",
            X,
            0.5,
            *np.int64([[1, 2, 2], [1, 1, 2], [1, 2, 1]]).view(Known),
            of="ReduceWindow",
            reduceFunction=function,
        )
        for function in range(1, 5)
    ),
    case("CONV_2D", FEATURE_MAP, weights(5, 3, 2, 4), weights(5), **window("Conv2D", SAME, 2, 1, activation=RELU)),
    case("CONV_2D", FEATURE_MAP, weights(6, 3, 2, 2), weights(6), **window("Conv2D", VALID, dilationHFactor=2)),
    case("CONV_3D", (1, 4, 5, 6, 2), weights(2, 3, 2, 2, 3), weights(3), **window("Conv3D", SAME, 2, strideD=1)),
    case("DEPTHWISE_CONV_2D", FEATURE_MAP, weights(1, 3, 3, 8), weights(8), **window("DepthwiseConv2D", SAME, 2, 2)),
    case("TRANSPOSE_CONV", [2, 14, 12, 3], weights(3, 3, 4, 4), FEATURE_MAP, **window("TransposeConv", SAME, 2, 2)),
    case(
        "TRANSPOSE_CONV",
        *([2, 15, 7, 3], weights(3, 3, 2, 4), FEATURE_MAP, weights(3)),
        **window("TransposeConv", VALID, 2, 1, activation=RELU),
    ),
    *(
        case(f"{kind}_POOL_2D", FEATURE_MAP, **window("Pool2D", padding, 2, 1, filterHeight=3, filterWidth=2))
        for kind in ("AVERAGE", "MAX", "L2")
        for padding in (SAME, VALID)
    ),
    *(
        case("FULLY_CONNECTED", X, weights(5, 4), weights(5), of="FullyConnected", keepNumDims=flag, activation=RELU)
        for flag in (False, True)
    ),
    case("BATCH_MATMUL", X, (4, 5), of="BatchMatMul"),
    case("BATCH_MATMUL", X, (2, 5, 3), of="BatchMatMul", adjX=True, adjY=True),
    *(
        case(op, FEATURE_MAP, size, of=table, alignCorners=corners, halfPixelCenters=half)
        for op, table in (("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"))
        for corners, half in ((False, False), (True, False), (False, True))
        for size in ([14, 12], [4, 11])
    ),
    *(case(op, X, [0, -1, 2], of="Reducer") for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")),
    *(case(op, TRUTHS, [1], to=[B], of="Reducer", keepDims=True) for op in ("REDUCE_ALL", "REDUCE_ANY")),
    case("CUMSUM", X, 1, of="Cumsum", exclusive=True, reverse=True),
    case("SOFTMAX", X, of="Softmax", beta=0.5),
    case("L2_NORMALIZATION", X, of="L2Norm"),
    case(
        "LOCAL_RESPONSE_NORMALIZATION",
        FEATURE_MAP,
        of="LocalResponseNormalization",
        radius=1,
        bias=2,
        alpha=3,
        beta=0.7,
    ),
]


def is_fed(array):
    return hasattr(array, "dtype") and not isinstance(array, Known)


@pytest.mark.parametrize("dynamic", [False, True], ids=["fixed", "dynamic"])
@pytest.mark.parametrize(("op", "inputs", "types", "table"), CASES)
def test_op(op, inputs, types, table, dynamic):
    """If `dynamic`, the first size of the first input is not known."""
    graph = Graph()
    arrays = [seeded(*given) if isinstance(given, tuple) else given for given in inputs]
    tensors = [graph.input(array) if is_fed(array) else graph.constant(array) for array in arrays]
    first = graph.table.tensors[graph.table.inputs[0]]
    if dynamic and len(first.shape) > 1 and op != "SQUEEZE":
        first.shapeSignature = [-1, *first.shape[1:]]
    outputs = [graph.tensor(dtype=dtype) for dtype in types]
    graph.op(op, tensors, table, outputs, version=2 if op == "BROADCAST_TO" else 1)
    expect_same(graph.give(*outputs))


@pytest.mark.parametrize("hidden_by", ["SPACE_TO_BATCH_ND", "RESHAPE"])
def test_a_depthwise_convolution_after_sizes_that_the_run_computes(hidden_by):
    graph = Graph()
    x = graph.input(seeded(1, 3, 5, 4))
    if hidden_by == "RESHAPE":
        x = graph.op(hidden_by, [x, graph.input(I([1, 5, 3, 4]))], None, [graph.tensor([1, 1, 1, 4])])
    else:
        x = graph.op(hidden_by, [x, graph.constant([2, 2]), graph.input(I([[1, 0], [2, 1]]))])
    inputs = [x, graph.constant(seeded(1, 3, 3, 8)), graph.constant(seeded(8))]
    table = options("DepthwiseConv2D", padding=SAME, strideH=1, strideW=1)
    expect_same(graph.give(graph.op("DEPTHWISE_CONV_2D", inputs, table)))


def test_merging_axes_as_tensorflows_einsum_does_keeps_the_sizes_known(backend):
    graph = Graph()
    x = graph.input(seeded(2, 5, 2, 4), name="x", shapeSignature=[-1, -1, 2, 4])
    shape = graph.op("SHAPE", [x], options("Shape", outType=2), [graph.tensor(dtype=I)])
    inputs = [shape, graph.constant([0, 1, 2, 2]), graph.constant(3)]
    merged = graph.op("UNSORTED_SEGMENT_PROD", inputs, None, [graph.tensor(dtype=I)])
    inputs = [graph.op("RESHAPE", [x, merged]), graph.constant(seeded(3, 8)), -1]
    graph.give(graph.op("FULLY_CONNECTED", inputs, options("FullyConnected", keepNumDims=True)))
    expect_same(graph, graph.feeds, {"x": seeded(1, 7, 2, 4)}, backend=backend, precision="high", strict=True)
    assert minnow.Interpreter("m.tflite").outputs[0].shape == ("x.0", "x.1", 3)
