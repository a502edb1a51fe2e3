"""The StableHLO ops with windows, subgraphs or a generator's state, beside LiteRT."""

import numpy as np
import pytest
from models import seeded
from tflite_files import Graph, expect_same, options, schema

import minnow


def combiner(graph, op):
    """The number of a new subgraph that combines two scalars. With no op it gives the second."""
    body = Graph(graph.model)
    inputs = [body.input(np.float32(0)) for _ in range(2)]
    return body.give(body.op(op, inputs) if op else inputs[1]).index


def gather(starts, rank, offsets, collapsed, axes, vector_axis, sizes):
    graph = Graph()
    fields = {"offsetDims": offsets, "collapsedSliceDims": collapsed, "startIndexMap": axes, "sliceSizes": sizes}
    table = options("StablehloGather", indexVectorDim=vector_axis, **fields)
    inputs = [graph.input(seeded(3, 4, 5)), graph.input(np.int32(starts))]
    return graph.give(graph.op("STABLEHLO_GATHER", inputs, table, [graph.tensor([1] * rank)]))


@pytest.mark.parametrize(
    "arguments",
    [
        ([[[0, 0], [1, 0], [2, 1]], [[0, 1], [9, 1], [-1, 9]]], 4, [2, 3], [0], [1, 0], 2, [1, 2, 5]),
        ([[2, 0, 1], [4, 1, 3]], 3, [0, 2], [0], [0, 2], 0, [1, 3, 2]),
    ],
)
def test_gather(arguments):
    expect_same(gather(*arguments))


def test_a_gather_by_single_indices():
    """LiteRT crashes where the indices have no axis for their vectors."""
    graph = gather([3, 0], 3, [0, 2], [1], [1], 1, [3, 1, 5])
    np.testing.assert_array_equal(*minnow.Session(graph.save()).run(graph.feeds).values(), seeded(3, 4, 5)[:, [3, 0]])


@pytest.mark.parametrize(
    "arguments",
    [
        ([3, 0], 3, [0], [1], [1], 1, [3, 1, 5]),
        ([3, 0], 3, [0, 7], [1], [1], 1, [3, 1, 5]),
        ([3, 0], 3, [0, 2], [1], [1, 2], 1, [3, 1, 5]),
        ([3, 0], 3, [0, 2], [1], [1], 1, [3, 1]),
    ],
)
def test_a_gather_whose_axes_do_not_fit_is_an_error(arguments):
    with pytest.raises(minnow.Error, match=r"do not fit|has no axis"):
        minnow.Interpreter(gather(*arguments).save())


@pytest.mark.parametrize("op", [None, "STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"])
def test_scatter_drops_what_falls_outside(op):
    graph = Graph()
    starts = np.int32([[[0, 2], [1, 0], [3, 1]], [[0, 1], [1, 0], [-1, 9]]])
    inputs = [graph.input(seeded(3, 4, 2)), graph.input(starts), graph.input(seeded(2, 2, 3, 2) * 2)]
    fields = {"updateWindowDims": [1, 3], "insertedWindowDims": [0], "scatterDimsToOperandDims": [1, 0]}
    table = options("StablehloScatter", indexVectorDim=2, updateComputationSubgraphIndex=combiner(graph, op), **fields)
    expect_same(graph.give(graph.op("STABLEHLO_SCATTER", inputs, table)))


@pytest.mark.parametrize("op", ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "MAXIMUM", "STABLEHLO_MINIMUM"])
def test_reduce_window(op):
    graph = Graph()
    fields = {"windowDimensions": [2, 1, 3], "windowStrides": [1, 2, 2], "windowDilations": [2, 1, 1]}
    fields |= {"baseDilations": [1, 1, 2], "padding": [1, 2, 0, -1, 2, 0], "bodySubgraphIndex": combiner(graph, op)}
    inputs = [graph.input(seeded(3, 4, 5)), graph.constant(0.5)]
    expect_same(graph.give(graph.op("STABLEHLO_REDUCE_WINDOW", inputs, options("StablehloReduceWindow", **fields))))


@pytest.mark.parametrize("dtype", [np.uint32, np.int64])
@pytest.mark.parametrize(("algorithm", "words"), [("DEFAULT", 2), ("PHILOX", 3), ("THREEFRY", 2)])
def test_random_bits_are_the_same(algorithm, words, dtype):
    graph = Graph()
    state = graph.input(np.uint64([0xF123456789ABCDEF, 0xFFFFFFFE, 7][:words]))
    outputs = [graph.tensor([words], np.uint64), graph.tensor([3, 5], dtype)]
    table = options("StablehloRngBitGenerator", algorithm=getattr(schema.RngAlgorithm, algorithm))
    graph.op("STABLEHLO_RNG_BIT_GENERATOR", [state], table, outputs)
    expect_same(graph.give(*outputs))
