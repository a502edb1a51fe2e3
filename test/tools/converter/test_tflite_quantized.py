"""TFLite's fp16, quantized and sparse weights, and its integer models."""

from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers
from models import seeded
from tflite_files import RELU6, SAME, Graph, expect_same, lite_runtime, options, schema, steps, table

import minnow

CONV = options("Conv2D", padding=SAME, strideH=1, strideW=1, activation=RELU6)
DEPTHWISE = options("DepthwiseConv2D", padding=SAME, strideH=2, strideW=2, depthMultiplier=1)
POOL = options("Pool2D", padding=SAME, strideH=2, strideW=2, filterHeight=3, filterWidth=3)


def codes(dtype, *shape):
    return (np.rint(seeded(*shape) * 127) + (128 if dtype == np.uint8 else 0)).astype(dtype)


class Integers(Graph):
    """int8 has a scale for each channel of its weights. uint8, the older form, has one."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype
        self.middle = 128 if dtype == np.uint8 else 0

    def activations(self, *shape):
        return self.input(codes(self.dtype, *shape), quantization=steps(0.02, self.middle - 5))

    def result(self, scale=0.02, zero=-5):
        return [self.tensor(dtype=self.dtype, quantization=steps(scale, self.middle + zero))]

    def layer(self, x, *shape, axis=0):
        scales = 0.002 + 0.0001 * np.arange(shape[axis] if self.dtype == np.int8 else 1)
        weights = self.constant(codes(self.dtype, *shape), quantization=steps(scales, self.middle, axis))
        scale = self.table.tensors[x].quantization.scale[0]
        return [x, weights, self.constant(np.int32(seeded(shape[axis]) * 9000), quantization=steps(scales * scale))]


OPS = {
    "CONV_2D": lambda g, x: (g.layer(x, 12, 3, 3, 8), CONV, g.result(0.03, -100)),
    "DEPTHWISE_CONV_2D": lambda g, x: (g.layer(x, 1, 3, 3, 8, axis=3), DEPTHWISE, g.result()),
    "FULLY_CONNECTED": lambda g, x: (g.layer(x, 5, 8), options("FullyConnected"), g.result()),
    "ADD": lambda g, x: ([x, g.activations(8)], options("Add"), g.result(0.04, 3)),
    "MUL": lambda g, x: ([x, g.activations(8)], options("Mul"), g.result(0.05, 3)),
    "AVERAGE_POOL_2D": lambda g, x: ([x], POOL, g.result()),
    "MAX_POOL_2D": lambda g, x: ([x], POOL, g.result()),
    "MEAN": lambda g, x: ([x, g.constant([1, 2])], options("Reducer"), g.result(0.01, 0)),
    "CONCATENATION": lambda g, x: ([x, x], options("Concatenation", axis=3), g.result()),
    "PAD": lambda g, x: ([x, g.constant([[0, 0], [1, 2], [0, 1], [0, 0]])], None, g.result()),
    "RESIZE_BILINEAR": lambda g, x: ([x, g.constant([9, 10])], options("ResizeBilinear"), g.result()),
    "HARD_SWISH": lambda g, x: ([x], None, g.result(0.01, -90)),
    "LOGISTIC": lambda g, x: ([x], None, g.result(1 / 256, -128)),
    "SOFTMAX": lambda g, x: ([x], options("Softmax", beta=1), g.result(1 / 256, -128)),
    "QUANTIZE": lambda g, x: ([x], None, g.result(0.03, 7)),
    "DEQUANTIZE": lambda g, x: ([x], None, [g.tensor()]),
}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("op", OPS)
def test_an_op_in_integers(op, dtype, backend):
    graph = Integers(dtype)
    y = graph.op(op, *OPS[op](graph, graph.activations(1, 6, 5, 8)))
    expect_same(graph.give(y), backend=backend, precision="high", strict=True)


def other_codes(graph, shape=(1, 2, 2, 4)):
    return graph.input(codes(graph.dtype, *shape)[..., ::-1].copy(), quantization=steps(0.05, graph.middle + 9))


def constants(*values, table=None):
    return lambda g, x: ([x, *map(g.constant, values)], table)


POINT = options("Pool2D", strideH=1, strideW=1, filterHeight=1, filterWidth=1, activation=RELU6)
ON_CODES = {
    "RESHAPE": constants([4, 4]),
    "SQUEEZE": constants(table=options("Squeeze")),
    "TRANSPOSE": constants([0, 3, 1, 2]),
    "SLICE": constants([0, 1, 0, 1], [-1] * 4),
    "STRIDED_SLICE": constants([0] * 4, [9] * 4, [1, 1, 1, 2], table=options("StridedSlice")),
    "PAD": constants([[0, 0], [1, 0], [0, 1], [0, 0]]),
    "TILE": constants([1, 2, 1, 1]),
    "REVERSE_V2": constants([3]),
    "SPACE_TO_DEPTH": constants(table=options("SpaceToDepth", blockSize=2)),
    "DEPTH_TO_SPACE": constants(table=options("DepthToSpace", blockSize=2)),
    "GATHER": constants([3, 0], table=options("Gather", axis=3)),
    "GATHER_ND": constants([[0, 1]]),
    "MAX_POOL_2D": constants(table=POINT),
    "AVERAGE_POOL_2D": constants(table=POINT),
    "RESIZE_BILINEAR": constants([2, 2], table=options("ResizeBilinear")),
    "RESIZE_NEAREST_NEIGHBOR": constants([4, 3], table=options("ResizeNearestNeighbor")),
    "MATRIX_DIAG": constants(),
    "EMBEDDING_LOOKUP": lambda g, x: ([g.constant([0, 0]), x], None),
    "SCATTER_ND": lambda g, x: ([g.constant([[1]]), x, g.constant([2, 2, 2, 4])], None),
    "MAXIMUM": lambda g, x: ([x, other_codes(g)], None),
    "MINIMUM": lambda g, x: ([x, other_codes(g)], None),
    "SELECT_V2": lambda g, x: ([g.constant(seeded(4) > 0), x, other_codes(g)], None),
}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("op", ON_CODES)
def test_an_op_that_copies_codes_whatever_the_scales(op, dtype):
    graph = Integers(dtype)
    expect_same(
        graph.give(graph.op(op, *ON_CODES[op](graph, graph.activations(1, 2, 2, 4)), graph.result(0.1, 20))), step=0
    )


def test_codes_are_copied_between_layers_and_into_outputs_of_several_scales(backend):
    graph = Integers(np.int8)
    x = graph.op("RESHAPE", [graph.activations(4, 8), graph.constant([2, 16])], None, graph.result(0.1, 20))
    halves = graph.result(0.3, 1) + graph.result(0.01, -7)
    graph.op("SPLIT", [graph.constant(1), x], options("Split", numSplits=2), halves)
    graph.give(*halves, *(graph.op("DEQUANTIZE", [y]) for y in (x, *halves)))
    expect_same(graph, step=0, backend=backend, precision="high")


def test_a_concatenation_brings_its_inputs_to_one_scale():
    graph = Integers(np.uint8)
    inputs = [graph.activations(1, 2, 2, 4), other_codes(graph)]
    expect_same(graph.give(graph.op("CONCATENATION", inputs, options("Concatenation"), graph.result(0.1, 20))))


def test_an_int8_gemm_that_gives_its_int32_accumulators():
    graph = Integers(np.int8)
    inputs = [graph.activations(2, 3, 4), other_codes(graph, (2, 4, 5))]
    y = graph.tensor(dtype=np.int32, quantization=steps(0.5))
    expect_same(graph.give(graph.op("BATCH_MATMUL", inputs, options("BatchMatMul"), [y])), step=0)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_network_stays_in_integers(dtype):
    graph = Integers(dtype)
    x = graph.activations(1, 6, 5, 8)
    for op in "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "CONV_2D":
        x = graph.op(op, *OPS[op](graph, x))
    names = [kernel.name for kernel in expect_same(graph.give(x)).kernels]
    assert ["int8" in name for name in names[1:-1]] == [True] * 3


def test_the_quantization_parameters_of_inputs_and_outputs_are_metadata():
    graph = Graph()
    x = graph.input(np.uint8([1, 2]), name="pixels", quantization=steps(0.5, 128))
    metadata = minnow.Interpreter(graph.give(graph.op("DEQUANTIZE", [x])).save()).metadata
    assert metadata == {"pixels.scale": "0.5", "pixels.zero_point": "128"}


def test_weights_of_16_bits_stay_so(backend):
    graph = Graph()
    weights = graph.op("DEQUANTIZE", [graph.constant(seeded(64, 3, 3, 32, dtype=np.float16) / 8)], version=3)
    y = graph.op("CONV_2D", [graph.input(seeded(1, 4, 4, 32)), weights, graph.constant(seeded(64))], CONV)
    expect_same(graph.give(y), backend=backend, precision="high", strict=True)
    minnow.convert("m.tflite", "m.minnow")
    assert Path("m.minnow").stat().st_size < 1.2 * len(graph.packed())


@pytest.mark.parametrize(
    ("op", "shape", "table"),
    [("FULLY_CONNECTED", (24, 64), options("FullyConnected")), ("CONV_2D", (24, 3, 3, 64), CONV)],
)
def test_dynamic_range_is_as_near_to_the_floats_as_in_litert(op, shape, table):
    """Each runtime rounds the activations in its own way."""

    def model(weights, **fields):
        graph = Graph()
        inputs = [graph.input(seeded(1, 3, 3, 64)), graph.constant(weights, **fields), graph.constant(seeded(24))]
        return graph.give(graph.op(op, inputs, table))

    weights = codes(np.int8, *shape)
    floats = model(np.float32(weights * 0.002))
    (exact,) = lite_runtime(floats.save(), floats.feeds)().values()
    path = model(weights, quantization=steps(0.002)).save()
    (theirs,), (ours,) = lite_runtime(path, floats.feeds)().values(), minnow.Session(path).run(floats.feeds).values()
    assert np.linalg.norm(ours - exact) <= 1.2 * np.linalg.norm(theirs - exact) < 0.02 * np.linalg.norm(exact)


def test_a_quantized_embedding_table():
    graph = Graph()
    rows = graph.constant(codes(np.int8, 9, 16), quantization=steps(np.linspace(0.1, 0.2, 9)))
    expect_same(graph.give(graph.op("EMBEDDING_LOOKUP", [graph.input(np.int32([8, 0, 3])), rows])))


def test_dynamic_range_weights_that_are_called_unsigned_are_signed():
    graph = Graph()
    weights = graph.constant(codes(np.int8, 6, 16).view(np.uint8), quantization=steps(0.01))
    y = graph.op("FULLY_CONNECTED", [graph.input(np.eye(16, dtype=np.float32)), weights, -1], options("FullyConnected"))
    expect_same(graph.give(y))


def test_activations_of_16_bits_with_a_bias_of_64():
    graph = Graph()
    x = graph.input(np.int16(seeded(2, 8) * 9000), quantization=steps(1e-4))
    weights = graph.constant(codes(np.int8, 5, 8), quantization=steps(0.01))
    bias = graph.constant(np.int64(seeded(5) * 1e6), quantization=steps(1e-6))
    y = [graph.tensor(dtype=np.int16, quantization=steps(1e-3))]
    expect_same(graph.give(graph.op("FULLY_CONNECTED", [x, weights, bias], options("FullyConnected"), y)))


def few_bits(bits, *shape):
    return np.int8(np.floor(seeded(*shape) * 0.999 * (1 << bits - 1)))


@pytest.mark.parametrize("bits", [2, 4])
def test_weights_of_few_bits_stay_within_4(bits):
    weights, scales = few_bits(bits, 256, 128), np.linspace(0.1, 0.2, 256)
    graph = Graph()
    packed = graph.packed_constant(weights, bits, quantization=steps(scales))
    inputs = [graph.input(np.eye(4, 128, dtype=np.float32)), packed, -1]
    minnow.convert(graph.give(graph.op("FULLY_CONNECTED", inputs, options("FullyConnected"))).save(), "m.minnow")
    (actual,) = minnow.Session("m.minnow").run(graph.feeds).values()
    np.testing.assert_allclose(actual, weights.T[:4] * scales, atol=1e-5)
    assert Path("m.minnow").stat().st_size < 0.7 * weights.size


@pytest.mark.parametrize("op", ["EMBEDDING_LOOKUP", "DEQUANTIZE", "CAST", "FULLY_CONNECTED"])
def test_each_reader_of_2_bit_weights(op):
    graph = Integers(np.int8)
    weights = graph.packed_constant(few_bits(2, 6, 32), 2, quantization=steps([0.01] * 6))
    if op == "FULLY_CONNECTED":
        y = graph.op(op, [graph.activations(3, 32), weights, -1], options("FullyConnected"), graph.result())
    else:
        y = graph.op(op, [graph.input(np.int32([5, 0])), weights] if op == "EMBEDDING_LOOKUP" else [weights])
    expect_same(graph.give(y))


@pytest.mark.parametrize("spec", ["cint2_fp32_int4_e8m0_drq", "int2_fp32_int4_e8m0_drq", "int1"])
def test_2_bit_weights_with_4_bit_activations(spec):
    graph = Graph()
    weights = graph.packed_constant(few_bits(2, 6, 64), 2, quantization=steps(np.linspace(0.1, 0.2, 6)))
    x = graph.input(seeded(3, 64) * np.float32(np.geomspace(0.1, 30, 6).repeat(32).reshape(3, 64)))
    table = options("FullyConnected", quantSpec=list(flexbuffers.Dumps({"spec": spec, "act_dilation": 1.5})))
    graph.give(graph.op("FULLY_CONNECTED", [x, weights, graph.constant(seeded(6))], table))
    if spec == "int1":
        with pytest.raises(minnow.Error, match='its quant_spec "int1" is not known'):
            minnow.Interpreter(graph.save())
    else:
        expect_same(graph)


@pytest.mark.parametrize(
    ("bits", "fields", "grid", "zeros"),
    [
        (4, {"blockSize": 32}, (8, 2), None),
        (2, {"blockShape": [1, 16]}, (8, 4), np.int32),
        (4, {"blockShape": [4, 32]}, (2, 2), np.float32),
        (4, {"blockShape": [2, 2**31 - 1]}, (4, 1), np.int8),
        (4, {"blockShape": [1, 32]}, (1, 2), None),
    ],
)
def test_weights_in_blocks(bits, fields, grid, zeros):
    graph = Graph()
    scales = graph.constant(np.float16(seeded(*grid) + 2))
    zeros = graph.constant((seeded(*grid) * 1.9).astype(zeros)) if zeros else -1
    details = table("BlockwiseQuantization", scales=scales, zeroPoints=zeros, **fields)
    params = table(
        "QuantizationParameters", detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
    )
    inputs = [
        graph.input(np.eye(64, dtype=np.float32)),
        graph.packed_constant(few_bits(bits, 8, 64), bits, quantization=params),
        -1,
    ]
    expect_same(graph.give(graph.op("FULLY_CONNECTED", inputs, options("FullyConnected"))))


def test_shuffled_weights():
    graph = Graph()
    x = graph.input(codes(np.uint8, 4, 32), quantization=steps(0.01, 128))
    weights = graph.constant(codes(np.int8, 8, 32).view(np.uint8), quantization=steps(0.01, 128))
    bias = graph.constant(np.int32(seeded(8) * 9000), quantization=steps(1e-4))
    outputs = [graph.tensor(dtype=np.int16, quantization=steps(1e-3)), graph.tensor((4, 32), np.uint8)]
    y = graph.op("FULLY_CONNECTED", [x, weights, bias], options("FullyConnected", weightsFormat=1), outputs, version=2)
    expect_same(graph.give(y))


def test_a_vast_window_over_integers_costs_no_memory():
    graph = Integers(np.int8)
    window = options("Pool2D", padding=SAME, strideH=9, strideW=9, filterHeight=2**22, filterWidth=2**9)
    graph.give(graph.op("AVERAGE_POOL_2D", [graph.activations(1, 6, 5, 8)], window, graph.result()))
    (y,) = minnow.Session(graph.save()).run(graph.feeds).values()
    np.testing.assert_allclose(y, graph.feeds["t0"].mean((1, 2), keepdims=True), atol=0.5)


def sparse_matrix(columns):
    """Four rows of six, in blocks of one by two."""
    graph = Graph()
    lists = {"arraySegments": [0, 2, 2, 3, 4], "arrayIndices": columns}
    fields = {name: table("Int32Vector", values=values) for name, values in lists.items()}
    fields |= {f"{name}Type": schema.SparseIndexVector.Int32Vector for name in lists}
    levels = [
        table("DimensionMetadata", **level) for level in ({"denseSize": 4}, {"format": 1, **fields}, {"denseSize": 2})
    ]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=levels)
    dense = graph.op("DENSIFY", [graph.constant(seeded(8), shape=(4, 6), sparsity=sparsity)])
    return graph.give(graph.op("ADD", [graph.input(seeded(4, 6)), dense], options("Add")))


def test_sparse_weights():
    expect_same(sparse_matrix([0, 2, 1, 2]))
    with pytest.raises(minnow.Error, match="sparse indices do not fit"):
        minnow.Interpreter(sparse_matrix([0, 3, 1, 2]).save())


@pytest.mark.parametrize(("shape", "message"), [([4, 2], "sparse indices do not fit"), ([0, 6], "takes 0 bytes")])
def test_sparse_weights_cannot_outnumber_their_tensor(shape, message):
    graph = sparse_matrix([0] * 8)
    graph.table.tensors[0].shape = shape
    graph.table.tensors[0].sparsity.dimMetadata[1].arraySegments.values = [0, 2, 4, 6, 8]
    with pytest.raises(minnow.Error, match=message):
        minnow.Interpreter(graph.save())


def test_sparse_weights_that_would_be_huge_meet_the_limit_first():
    graph = sparse_matrix([0, 2, 1, 2])
    graph.table.tensors[0].shape = [2**30, 6]
    with pytest.raises(minnow.Error, match='the limit "elements"'):
        minnow.Interpreter(graph.save())
