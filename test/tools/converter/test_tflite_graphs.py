"""TFLite models as wholes: their names, subgraphs and custom ops, and what is refused."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers
from models import seeded
from tflite_files import RELU, SAME, VALID, Graph, expect_same, lite_runtime, options, table

import minnow

ADD = options("Add")


def cnn():
    graph = Graph()

    def conv(x, *shape, padding=SAME):
        table = options("Conv2D", padding=padding, strideH=1, strideW=1, activation=RELU)
        return graph.op("CONV_2D", [x, graph.constant(seeded(*shape) / 4), graph.constant(seeded(shape[0]))], table)

    x = conv(graph.input(seeded(1, 8, 8, 3), name="image", shapeSignature=[-1, -1, -1, 3]), 8, 3, 3, 3)
    padded = graph.op("PAD", [x, graph.constant([[0, 0], [1, 1], [1, 1], [0, 0]])])
    x = graph.op("ADD", [x, conv(padded, 8, 3, 3, 8, padding=VALID)], ADD)
    x = graph.op("MAX_POOL_2D", [x], options("Pool2D", strideH=2, strideW=2, filterHeight=2, filterWidth=2))
    graph.table.tensors[conv(x, 4, 1, 1, 8)].name = "features"
    return graph.give(len(graph.table.tensors) - 1)


def test_a_cnn_keeps_its_names_and_axes_and_moves_nothing(backend):
    settings = {"backend": backend, "precision": "high", "strict": True}
    session = expect_same(cnn(), {"image": seeded(2, 10, 6, 3)}, **settings)
    assert [(port.name, port.shape[3]) for port in session.inputs + session.outputs] == [("image", 3), ("features", 4)]
    assert [one.name for one in session.kernels if not re.search("conv|pool|upload|download", one.name)] == []


def test_every_command_takes_the_file(cli, benchmark):
    Path("models").mkdir()
    graph = cnn()
    graph.table.tensors[0].shapeSignature = None
    path = graph.save("models/CNN.TFLITE")
    assert "features" in cli("run", path).stdout
    assert "[1, 8, 8, 3]" in cli("inspect", path).stdout
    cli("check", path, "--backend", "opencl", "--precision", "high")
    assert "CNN.TFLITE" in benchmark("models", 1, 1).stdout
    cli("convert", path, "-o", "m.minnow", "--shape", "image=2x4x6x3")
    assert minnow.Interpreter("m.minnow").outputs[0].shape == (2, 2, 3, 4)


def test_a_signature_chooses_a_subgraph_and_its_names(cli):
    first = Graph()
    second = Graph(first.model)
    first.model.signatureDefs = []
    for graph, op in (first, "NEG"), (second, "ABS"):
        graph.give(graph.op(op, [graph.input(seeded(3))]))
        ports = {side: [table("TensorMap", name=side, tensorIndex=i)] for i, side in enumerate(["inputs", "outputs"])}
        first.model.signatureDefs.append(table("SignatureDef", signatureKey=op, subgraphIndex=graph.index, **ports))
    assert "NEG, ABS" in cli("convert", first.save(), "-o", "m.minnow").stderr
    minnow.convert("m.tflite", "m.minnow", signature="ABS")
    assert minnow.Session("m.minnow").run({"inputs": [-1, 2, -3]})["outputs"].tolist() == [1, 2, 3]
    assert "it has NEG, ABS" in cli("convert", "m.tflite", "-o", "m.minnow", "--signature", "x", status=1).stderr


def test_a_buffer_outside_the_flatbuffer():
    graph = Graph()
    graph.give(graph.op("ADD", [graph.input(np.float32([1, 2])), graph.constant([0.0, 0.0])], ADD))
    graph.model.buffers[1] = table("Buffer", offset=4096, size=8)
    whole = graph.packed().ljust(4096, b"\0") + np.float32([10, 20]).tobytes()
    Path("m.tflite").write_bytes(whole)
    assert minnow.Session("m.tflite").run(graph.feeds)["t2"].tolist() == [11, 22]
    Path("cut.tflite").write_bytes(whole[:-1])
    with pytest.raises(minnow.Error, match="the file"):
        minnow.Interpreter("cut.tflite")


@pytest.mark.parametrize("condition", [True, False])
def test_if(condition):
    graph = Graph()
    for op in "NEG", "EXP":
        branch = Graph(graph.model)
        branch.give(branch.op(op, [branch.input(seeded(3))]))
    inputs = [graph.input(np.array([condition])), graph.input(seeded(3))]
    expect_same(graph.give(graph.op("IF", inputs, options("If", thenSubgraphIndex=1, elseSubgraphIndex=2))))


@pytest.mark.parametrize("start", [0, 9])
def test_while_with_a_growing_value(start):
    graph = Graph()
    condition, body = Graph(graph.model), Graph(graph.model)

    def ports(g):
        return [g.input(np.int32(start)), g.input(seeded(1, 2), shapeSignature=[-1, 2]), g.input(seeded(1, 2) + 2)]

    count, _, _ = ports(condition)
    condition.give(condition.op("LESS", [count, condition.constant(3)], None, [condition.tensor(dtype=bool)]))
    count, rows, row = ports(body)
    count = body.op("ADD", [count, body.constant(1)], ADD, [body.tensor(dtype=np.int32)])
    body.give(count, body.op("CONCATENATION", [rows, row], options("Concatenation")), row)
    outputs = [graph.tensor(dtype=np.int32), graph.tensor(), graph.tensor()]
    graph.op("WHILE", ports(graph), options("While", condSubgraphIndex=1, bodySubgraphIndex=2), outputs)
    expect_same(graph.give(*outputs[:2]))


def test_a_composite_is_its_subgraph():
    graph = Graph()
    inner = Graph(graph.model)
    inner.give(inner.op("NEG", [inner.input(seeded(2))]))
    fields = {"name": "odml.any", "decompositionSubgraphIndex": 1, "compositeAttributes": list(flexbuffers.Dumps({}))}
    expect_same(
        graph.give(graph.op("STABLEHLO_COMPOSITE", [graph.input(seeded(2))], options("StableHLOComposite", **fields)))
    )


def test_a_case_out_of_range_takes_the_last_branch():
    graph = Graph()
    for op in "NEG", "EXP", "SIN":
        branch = Graph(graph.model)
        branch.give(branch.op(op, [branch.input(seeded(3))], None, [branch.tensor([3])]))
    inputs = [graph.input(np.int32(0), name="index"), graph.input(seeded(3))]
    graph.give(graph.op("STABLEHLO_CASE", inputs, options("StablehloCase", branchSubgraphIndices=[1, 2, 3])))
    expect_same(graph, *(graph.feeds | {"index": np.array(index, np.int32)} for index in range(-1, 4)))


@pytest.mark.parametrize("last", ["RESHAPE", "ADD"])
def test_a_squeeze_without_axes_follows_the_sizes_of_each_run(last):
    graph = Graph()
    x = graph.input(seeded(2, 1, 3, 4), name="x", shapeSignature=[-1, 1, -1, 4])
    y = graph.op("SQUEEZE", [graph.op("EXP", [x])], options("Squeeze"))
    y = graph.op(last, [y, graph.constant([-1, 2] if last == "RESHAPE" else [1.0])], ADD if last == "ADD" else None)
    runs = [{"x": seeded(batch, 1, length, 4)} for batch, length in [(2, 3), (1, 3), (2, 1), (1, 1)]]
    expect_same(graph.give(y, graph.op("NEG", [x])), *runs)


def test_a_squeeze_that_its_readers_can_take_only_at_other_sizes_than_1():
    graph = Graph()
    y = graph.op("SQUEEZE", [graph.input(seeded(2, 1, 4), name="x", shapeSignature=[-1, 1, 4])], options("Squeeze"))
    session = expect_same(graph.give(graph.op("TRANSPOSE", [y, graph.constant([1, 0])])))
    with pytest.raises(minnow.Error, match="to squeeze a dynamic axis"):
        session.run({"x": seeded(1, 1, 4)})


def test_a_subgraph_that_calls_itself_is_refused():
    graph = Graph()
    graph.give(graph.op("IF", [graph.input(np.array([True]))], options("If")))
    with pytest.raises(minnow.Error, match="subgraph 0 calls itself"):
        minnow.Interpreter(graph.save())


@pytest.mark.parametrize(("old", "new"), [(26, 44), (14, 46), (21, 69), (26, 22)])
def test_the_nearest_pixel_is_found_in_float32(old, new):
    graph = Graph()
    inputs = [graph.input(seeded(1, old, 2, 1)), graph.constant([new, 2])]
    expect_same(graph.give(graph.op("RESIZE_NEAREST_NEIGHBOR", inputs, options("ResizeNearestNeighbor"))))


@pytest.mark.parametrize("sizes", [np.int32([[], []]), np.int32([[4, 4], [4, 4]])])
def test_a_resize_to_sizes_that_are_no_list_is_an_error(sizes):
    graph = Graph()
    graph.give(graph.op("RESIZE_NEAREST_NEIGHBOR", [graph.input(seeded(1, 2, 2, 1)), graph.constant(sizes)]))
    with pytest.raises(minnow.Error, match="must be one number"):
        minnow.Interpreter(graph.save())


@pytest.mark.parametrize("lengths", [[1, 16], [4, 8]])
def test_a_spectrum(lengths):
    graph = Graph()
    x = graph.input(seeded(2, min(lengths[0], 3), 12))
    spectrum = graph.op("RFFT2D", [x, graph.constant(lengths)], None, [graph.tensor(dtype=np.complex64)])
    rows = graph.op("RESHAPE", [spectrum, graph.constant([2, -1])], None, [graph.tensor(dtype=np.complex64)])
    expect_same(graph.give(rows, *(graph.op(op, [rows]) for op in ("COMPLEX_ABS", "REAL", "IMAG"))))


@pytest.mark.parametrize("by_class", [False, True])
def test_detection_post_process(by_class):
    settings = {"max_detections": 6, "max_classes_per_detection": 1, "use_regular_nms": by_class}
    settings |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4, "num_classes": 3, "detections_per_class": 2}
    settings |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    graph = Graph()
    anchors = np.abs(seeded(40, 4)) / 2 + 0.2
    inputs = [graph.input(seeded(1, 40, 4)), graph.input(np.abs(seeded(1, 40, 4))), graph.constant(anchors)]
    outputs = [graph.tensor() for _ in range(4)]
    graph.op("TFLite_Detection_PostProcess", inputs, None, outputs, customOptions=list(flexbuffers.Dumps(settings)))
    expect_same(graph.give(*outputs))


def test_mediapipes_transposed_convolution_is_the_builtin_one():
    builtin, custom = Graph(), Graph()
    for graph in builtin, custom:
        x, weights, bias = graph.input(seeded(1, 2, 4, 5)), graph.constant(seeded(2, 2, 2, 5)), graph.constant([1.0, 2])
    custom.give(custom.op("Convolution2DTransposeBias", [x, weights, bias], customOptions=struct.pack("3i", 1, 2, 2)))
    table = options("TransposeConv", padding=SAME, strideH=2, strideW=2)
    builtin.give(builtin.op("TRANSPOSE_CONV", [builtin.constant([1, 4, 8, 2]), weights, x, bias], table))
    (expected,) = lite_runtime(builtin.save(), builtin.feeds)().values()
    (actual,) = minnow.Session(custom.save()).run(custom.feeds).values()
    np.testing.assert_allclose(actual, expected, atol=1e-5)

    op = custom.table.operators[0]
    op.customOptions, op.largeCustomOptionsOffset, op.largeCustomOptionsSize = None, 4096, 12
    Path("outside.tflite").write_bytes(custom.packed().ljust(4096, b"\0") + struct.pack("3i", 1, 2, 2))
    np.testing.assert_array_equal(*minnow.Session("outside.tflite").run(custom.feeds).values(), actual)


def test_one_message_lists_all_that_is_missing(cli):
    graph = Graph()
    branch = Graph(graph.model)
    branch.give(branch.op("FlexErf", [branch.input(seeded(2))]))
    x = graph.op("RELU", [graph.op("SKIP_GRAM", [graph.op("MyOp", [graph.input(seeded(2))])])])
    graph.give(graph.op("IF", [x, x], options("If", thenSubgraphIndex=1, elseSubgraphIndex=1)))
    message = cli("convert", graph.save(), "-o", "m.minnow", status=1).stderr
    assert [name for name in ("MyOp", "SKIP_GRAM", "FlexErf", "RELU") if name not in message] == ["RELU"]
    assert not Path("m.minnow").exists()


def test_a_file_that_is_cut_off_anywhere_is_refused_or_whole():
    whole = cnn().packed()
    for size in range(0, len(whole) - 8, 97):
        Path("m.tflite").write_bytes(whole[:size])
        with pytest.raises(minnow.Error, match=r"cut off|empty|not a TFLite"):
            minnow.Interpreter("m.tflite")
