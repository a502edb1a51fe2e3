"""Whole graphs beside MNN's results: any batch, control flow, static models and quantized ones."""

import numpy as np
import onnx
import pytest
from mnn_files import Net, expect_like_mnn, run_in_32_bits, run_mnn, through_mnn
from models import save, seeded
from single_ops import run_onnx_runtime

import minnow


def expect_like_the_source(feeds, **options):
    outputs = run_in_32_bits("m.mnn", feeds, **options)
    for actual, wanted in zip(outputs.values(), run_onnx_runtime(onnx.load("m.onnx"), feeds), strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-5, strict=True)


def shapes_of_inputs():
    return [port.shape for port in minnow.Interpreter("m.mnn").inputs]


def test_a_batch_of_one_stands_for_any(backend):
    text = """(float[n,3,4,4] x, float[1,5] z) => (y) { a = Conv(x, w) b = Flatten(a) c = Gemm(b, v)
        d = Add(c, z) y = Softmax(d) }"""
    through_mnn(save(text, w=seeded(2, 3, 3, 3), v=seeded(8, 5)))
    for batch in 1, 3:
        expect_like_the_source({"x": seeded(batch, 3, 4, 4), "z": seeded(1, 5)}, backend=backend, precision="high")


def test_a_batch_that_the_graph_holds_to_one_is_fixed():
    through_mnn(save("(float[1,6] x) => (y) { a = Reshape(x, shape) y = Exp(a) }", shape=np.int64([2, 3])))
    assert shapes_of_inputs() == [(1, 6)]
    expect_like_the_source({"x": seeded(1, 6)})


def test_a_squeeze_without_axes_drops_a_batch_only_when_that_is_one(backend):
    text = """(float[n,3,4,4] x) => (y, z) { a = Conv(x, w) z = Relu(a) b = Squeeze(a) c = Exp(b) y = Add(c, v) }"""
    through_mnn(save(text, w=seeded(5, 3, 4, 4) / 8, v=seeded(5)))
    session = minnow.Session("m.mnn", backend=backend, precision="high")
    for batch, shape in (1, (5,)), (3, (3, 5)), (1, (5,)):
        feeds = {"x": seeded(batch, 3, 4, 4)}
        theirs, ours = run_mnn("m.mnn", feeds, ["y", "z"]), session.run(feeds)
        assert ours["y"].shape == shape
        for name in "y", "z":
            np.testing.assert_allclose(ours[name], theirs[name], 1e-3, 1e-4, strict=True)


@pytest.mark.parametrize(
    ("sizes", "squeezed"), [((1, 1, 1), ()), ((2, 1, 1), (2,)), ((1, 1, 4), (4,)), ((2, 1, 4), (2, 4))]
)
def test_a_squeeze_without_axes_follows_each_dynamic_size(sizes, squeezed):
    through_mnn(save("(float[n,1,m] x) => (y) { a = Squeeze(x) y = Neg(a) }"))
    x = seeded(*sizes)
    np.testing.assert_array_equal(run_in_32_bits("m.mnn", {"x": x})["y"], -x.reshape(squeezed), strict=True)


def test_a_batch_is_fixed_if_the_ops_after_a_squeeze_need_it_gone():
    through_mnn(save("(float[1,2,3] x) => (y) { a = Squeeze(x) y = Transpose <perm = [1, 0]> (a) }"))
    assert shapes_of_inputs() == [(1, 2, 3)]
    expect_like_the_source({"x": seeded(1, 2, 3)})


def test_a_list_of_one_leaves_another_input_its_batch():
    through_mnn(save("(float[n,6] x, int64[1] shape) => (y) { y = Reshape(x, shape) }"))
    expect_like_the_source({"x": seeded(2, 6), "shape": np.int64([12])})


def test_if():
    text = """(float[2,3] x, bool c) => (y) { y = If(c) <then_branch = a () => (float[2,3] p) { p = Exp(x) },
        else_branch = b () => (float[2,3] q) { q = Mul(x, w) }> }"""
    through_mnn(save(text, w=seeded(3)))
    for condition in True, False:
        expect_like_the_source({"x": seeded(2, 3), "c": np.array(condition)})


def test_a_loop_that_stops_early_and_stacks():
    text = """(float[3] x, int64 n) => (y, z) { y, z = Loop(n, yes, x) <body = b (int64 i, bool c, float[3] a) =>
        (bool d, float[3] e, float[3] f) { e = Add(a, x) s = ReduceSum <keepdims = 0> (e)
        d = Less(s, limit) f = Neg(e) }> }"""
    through_mnn(save(text, yes=np.array(True), limit=np.float32(20)))
    for count in 2, 9:
        expect_like_the_source({"x": np.float32([1, 2, 3]), "n": np.array(count)})


def test_a_loop_that_appends_to_a_sequence():
    text = """(float[n,2] x) => (y) { e = SequenceEmpty()
        l = Loop(three, yes, e) <body = b (int64 i, bool c, seq(float) a) => (bool d, seq(float) o) {
        d = Identity(c) f = Cast <to = 1> (i) r = Add(x, f) o = SequenceInsert(a, r) }>
        y = ConcatFromSequence <axis = 1> (l) }"""
    through_mnn(save(text, three=np.int64(3), yes=np.array(True)))
    expect_like_the_source({"x": seeded(4, 2)})


def test_a_loop_with_a_subgraph_for_its_condition():
    """As from TensorFlow: it doubles x while a counter is below a limit."""
    net, condition, body = Net(), Net("c"), Net("b")
    inputs = [condition.input(np.int32(0)), condition.input(np.int32(0))]
    graphs = [condition.subgraph("condition", inputs, [condition.op("BinaryOp", *inputs, opType="LESS")])]
    i, x = body.input(np.int32(0)), body.input(seeded(3))
    results = [body.op("BinaryOp", i, np.int32(1), opType="ADD"), body.op("BinaryOp", x, x, opType="ADD")]
    graphs.append(body.subgraph("body", [i, x], results))
    counted, doubled = (body.names[index] for index in results)
    fields = {
        "aliases_inputs": [{"data": names} for names in (["c0", "b0"], ["c1"], ["b1"])],
        "aliases_updates": [{"data": names} for names in ([counted, "c0"], [counted, "b0"], [doubled, "b1"])],
        "aliases_outputs": [doubled],
    }
    inputs = np.int32(0), net.input(np.int32(5)), net.input(seeded(3))
    y = net.op("While", *inputs, table="WhileParam", cond_graph="condition", body_graph="body", **fields)
    (actual,) = expect_like_mnn(net.feeds, net.save(y, subgraphs=graphs))
    np.testing.assert_array_equal(actual, seeded(3) * 32)


def test_a_subgraph_that_calls_itself_is_refused():
    net, body = Net(), Net("b")
    fields = {"table": "IfParam", "then_graph": "body", "else_graph": "body", "aliases_outputs": [{"data": ["b1"] * 2}]}
    graph = body.subgraph("body", [], [body.op("If", np.int32(1), **fields)])
    net.save(net.op("If", np.int32(1), **fields), subgraphs=[graph])
    with pytest.raises(minnow.Error, match="nesting"):
        minnow.Interpreter("m.mnn")


def recurrent(op, gates, shape):
    attributes = 'hidden_size = 4, direction = "bidirectional"' + ", linear_before_reset = 1" * (op == "GRU")
    outputs = "y, h, c" if op == "LSTM" else "y, h"
    text = f"""(float[{shape}] x) => ({outputs}) {{ t = Transpose <perm = [1, 0, 2]> (x)
        {outputs} = {op} <{attributes}> (t, w, r, b) }}"""
    return save(text, w=seeded(2, 4 * gates, 3), r=seeded(2, 4 * gates, 4), b=seeded(2, 8 * gates))


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_a_recurrent_layer_takes_any_batch_and_length(op, gates):
    through_mnn(recurrent(op, gates, "n,steps,3"))
    for shape in (1, 6, 3), (3, 2, 3):
        expect_like_the_source({"x": seeded(*shape)})


def test_a_recurrent_layer_on_each_backend(backend):
    through_mnn(recurrent("LSTM", 4, "2,6,3"))
    expect_like_the_source({"x": seeded(2, 6, 3)}, backend=backend, precision="high")


def test_a_3d_convolution():
    text = "(float[1,2,4,4,5] x) => (y) { y = Conv <kernel_shape = [3, 3, 3], pads = [1, 1, 1, 1, 1, 1]> (x, w) }"
    through_mnn(save(text, w=seeded(3, 2, 3, 3, 3)))
    expect_like_the_source({"x": seeded(1, 2, 4, 4, 5)})


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Conv(x, w) t = Transpose <perm = [0, 1, 3, 2]> (a) m = MatMul(t, a) y = Concat <axis = 1> (m, a)",
        "g = Gather <axis = 2> (x, i) s = Softmax <axis = 1> (g) r = ReduceMean(s, one) y = Add(s, r)",
        'p = Pad(x, pads) y = Resize <mode = "linear"> (p, , scales)',
        "c = CumSum(x, one) y = Slice(c, one, five, two, two)",
    ],
)
def test_a_static_model(nodes):
    constants = {
        "w": seeded(4, 4, 3, 3),
        "pads": np.int64([0, 0, 1, 0, 0, 0, 2, 1]),
        "scales": np.float32([1, 1, 2, 2]),
    }
    constants |= {"one": np.int64([1]), "two": np.int64([2]), "five": np.int64([5])}
    through_mnn(save(f"(float[2,4,6,6] x, int64[3] i) => (y) {{ {nodes} }}", **constants), "--saveStaticModel")
    expect_like_the_source({"x": seeded(2, 4, 6, 6), "i": np.int64([2, 0, 5])})


def test_a_quantized_model_rounds_and_clamps_where_mnn_does():
    """The second tensor's range does the work of a ReLU."""
    net = Net()
    window = {"kernelX": 3, "kernelY": 3, "inputCount": 4, "outputCount": 4}
    coded = {"type": 4, "buffer": np.int8(seeded(144) * 127), "alpha": [0.01] * 4, "quantScale": 1, "aMin": 1}
    x = net.input(seeded(1, 4, 6, 6), "NC4HW4")
    y = net.op(
        "Convolution", x, table="Convolution2D", common=window, bias=seeded(4), quanParameter=coded, symmetricQuan={}
    )
    steps = [{"scale": 0.01, "zero": 3}, {"scale": 0.02, "zero": -128}]
    described = [{"index": i, "quantInfo": own | {"type": "DT_INT8"}} for i, own in zip((x, y), steps, strict=True)]
    (actual,) = expect_like_mnn(net.feeds, net.save(y, extraTensorDescribe=described))
    assert actual.min() == 0
    np.testing.assert_allclose(actual / 0.02, np.round(actual / 0.02), atol=1e-3)
