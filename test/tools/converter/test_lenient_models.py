"""Models that bend ONNX's rules or leave much open, and that ONNX Runtime runs."""

import numpy as np
import onnx
import pytest
from models import parse, seeded
from onnx import helper, numpy_helper
from single_ops import build, case, expect_equal, open_session, run_onnx_runtime

import minnow

pytestmark = pytest.mark.filterwarnings("ignore::minnow.FallbackWarning")


def expect_like_onnx_runtime(model, *runs, **options):
    """Each run is a shape for each input. Returns the session."""
    session = open_session(model, **options)
    for shapes in runs:
        feeds = {port.name: seeded(*shape) for port, shape in zip(model.graph.input, shapes, strict=True)}
        expect_equal(session.run(feeds), run_onnx_runtime(model, feeds))
    return session


def test_a_newer_opset_converts_where_its_ops_are_known():
    model, feeds = build(case("Relu", np.float32([-1, 2]), opset=35).values[0], dynamic=False)
    model.ir_version = 20
    assert open_session(model).run(feeds)["y0"].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (case("Softmax", (2,), (2,), opset=35), "input 1 is not supported"),
        (case("Softmax", (2,), opset=35, temperature=2.0), 'the attribute "temperature" is not supported'),
        (case("Softmax", (2,), opset=35, outputs=2), "output 1 is not supported"),
    ],
)
def test_what_a_newer_opset_adds_to_an_op_is_refused(node, cause):
    with pytest.raises(minnow.Error, match=cause):
        open_session(build(node.values[0], dynamic=False)[0])


def test_a_squeeze_without_axes_gives_the_rank_of_each_run(backend):
    model = parse("(float[n,1,m] x) => (y, z) { s = Squeeze(x) y = Exp(s) z = ReduceSum <keepdims = 0> (s) }")
    expect_like_onnx_runtime(model, [(1, 1, 2)], [(3, 1, 2)], [(3, 1, 1)], [(1, 1, 1)], backend=backend)


@pytest.mark.parametrize(
    "text",
    [
        "{ s = Squeeze(x) t = Squeeze(s) y = MatMul(t, w) }",
        """{ s = local.Tight(x) y = Neg(s) }
            <domain: "local", opset_import: ["" : 21]> Tight (a) => (b) { b = Squeeze(a) }""",
        """{ y = Loop(five, "") <body = b (int64 i, bool go) => (bool on, float t) {
            on = Identity(go) s = Squeeze(x) t = ReduceMax <keepdims = 0> (s) }> }""",
    ],
    ids=["twice", "function", "loop"],
)
def test_what_follows_a_squeeze_sees_its_rank(text):
    model = parse(f"(float[n,1,4] x) => (y) {text}", w=seeded(4, 2), five=np.int64(5))
    expect_like_onnx_runtime(model, [(1, 1, 4)], [(3, 1, 4)])


def test_a_long_graph_follows_a_squeeze_of_three_dynamic_sizes():
    steps = " ".join(f"s{i + 1} = Neg(s{i})" for i in range(1100))
    session = open_session(parse(f"(float[a,b,c,2] x) => (s1100) {{ s0 = Squeeze(x) {steps} }}"))
    for shape in (1, 1, 1, 2), (3, 1, 4, 2), (3, 4, 1, 2):
        np.testing.assert_array_equal(
            session.run({"x": seeded(*shape)})["s1100"], seeded(*shape).squeeze(), strict=True
        )


def test_a_squeeze_gives_a_half_precision_output():
    session = open_session(parse("(float16[n,2] x) => (float16[?] y) { y = Squeeze(x) }"))
    expect_equal(session.run({"x": [[1, 2]]}), [np.float16([1, 2])])


CACHE = "(float[b,n,4] past, float[b,n,4] x) => (y) { k = Concat <axis = 1> (past, x) y = Relu(k) }"
CROSS_ATTENTION = """(float[b,n,4] q, float[b,n,4] k, float[b,1,n] mask) => (y) {
    t = Transpose <perm = [0, 2, 1]> (k) s = MatMul(q, t) m = Add(s, mask) p = Softmax(m) y = MatMul(p, k) }"""


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        (CACHE, [(2, 5, 4), (2, 1, 4)]),
        (CROSS_ATTENTION, [(2, 3, 4), (2, 5, 4), (2, 1, 5)]),
        ("(float[n,n] x) => (y) { s = Shape(x) f = Cast <to = 1> (s) y = ReduceSum(f) }", [(2, 3)]),
        ("(float[n,2] a, float[n,2] b) => (y) { y = Add(a, b) }", [(1, 2), (3, 2)]),
        ("(float[n] a, float[n] b) => (y, z) { y = Neg(a) z = Exp(b) }", [(2,), (3,)]),
    ],
    ids=["cache", "cross attention", "one input", "broadcast", "apart"],
)
def test_sizes_of_one_name_may_differ(backend, text, shapes):
    expect_like_onnx_runtime(parse(text), shapes, backend=backend)


def test_sizes_of_one_name_keep_it():
    session = open_session(parse(CROSS_ATTENTION), shapes={"q": (2, 3, 4)})
    assert [port.shape for port in session.inputs] == [("b", "n", 4), ("b", "n", 4), ("b", 1, "n")]
    assert session.outputs[0].shape == ("b", "n", 4)
    assert open_session(parse("(float[n] a, float[n] b) => (y) { y = Add(a, b) }")).outputs[0].shape == ("n",)


def test_sizes_of_one_name_that_meet_are_one_size():
    with pytest.raises(minnow.Error, match=r'input "x" has the shape \[3, 1, 4\] .* but b is 2 elsewhere'):
        open_session(parse(CACHE)).run({"past": seeded(2, 5, 4), "x": seeded(3, 1, 4)})


@pytest.mark.parametrize(("flags", "second"), [([], (1, 5, 4)), (["--shape", "x=1x2x4"], (1, 2, 4))])
def test_a_fixed_size_reaches_those_of_its_name_that_are_not_given(cli, flags, second):
    onnx.save(parse(CACHE), "m.onnx")
    cli("convert", "m.onnx", "-o", "m.minnow", "--shape", "past=1x5x4", *flags)
    assert [port.shape for port in minnow.Interpreter("m.minnow").inputs] == [(1, 5, 4), second]


def test_nodes_may_come_in_any_order():
    model = parse("""(float[2] x, bool c) => (y) {
        y = If(c) <then_branch = t () => (u) { u = Neg(v) v = local.Affine(a) }, else_branch = e () => (b) {}>
        b = Mul(a, a) a = Add(x, x) }
        <domain: "local", opset_import: ["" : 21]> Affine (p) => (r) { r = Add(q, p) q = Mul(p, p) }""")
    session = open_session(model)
    assert session.run({"x": [1, 2], "c": True})["y"].tolist() == [-6, -20]
    assert session.run({"x": [1, 2], "c": False})["y"].tolist() == [4, 16]


@pytest.mark.parametrize(
    "nodes",
    [
        "[ring] a = Add(x, b) b = Neg(a)",
        "[ring] a = Add(x, a)",
        "[ring] a = If(c) <then_branch = t () => (u) { u = Neg(a) }, else_branch = e () => (v) { v = Neg(x) }>",
    ],
)
def test_a_cycle_is_an_error(nodes):
    with pytest.raises(minnow.Error, match=r'node "ring" .* is part of a cycle'):
        open_session(parse(f"(float[2] x, bool c) => (y) {{ y = Abs(a) {nodes} }}"))


def with_sparse(indices, dims=(2, 3), in_node=False):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), dims)
    model = parse("(float[1] x) => (y) { y = Add(x, w) }")
    if in_node:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    else:
        model.graph.sparse_initializer.append(sparse)
    return model


@pytest.mark.parametrize("in_node", [False, True])
@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["linear", "coordinates"])
def test_a_sparse_tensor_is_filled_with_zeros(indices, in_node):
    session = open_session(with_sparse(indices, in_node=in_node))
    assert session.run({"x": [1]})["y"].tolist() == [[1, 6, 1], [1, 1, 8]]


@pytest.mark.parametrize(
    ("indices", "dims", "cause"),
    [
        ([1, 6], (2, 3), "the index 6 lies outside"),
        ([[0, 3], [1, 2]], (2, 3), "the index 3 lies outside"),
        ([1], (2, 3), "do not place 2 values"),
        ([1, 2], (1 << 20, 1 << 20), "limit"),
    ],
)
def test_a_wrong_sparse_tensor_is_refused(indices, dims, cause):
    with pytest.raises(minnow.Error, match=cause):
        open_session(with_sparse(indices, dims))


def with_dynamic_weights(node, rank):
    x, w = (",".join(f"{name}{axis}" for axis in range(rank)) for name in "xw")
    return parse(f"(float[{x}] x, float[{w}] w) => (y) {{ y = {node} (x, w) }}")


@pytest.mark.parametrize(
    ("node", "x", "w"),
    [
        ("Conv <strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1], group = 2>", (2, 4, 7, 8), (6, 2, 3, 2)),
        ('Conv <strides = [2], auto_pad = "SAME_LOWER">', (1, 2, 9), (3, 2, 4)),
        ('Conv <auto_pad = "SAME_UPPER">', (1, 2, 3, 4, 5), (1, 2, 2, 3, 2)),
        ("Conv", (1, 1, 90, 80), (1, 1, 30, 31)),  # It takes several chunks.
        ("ConvTranspose <strides = [2, 3], dilations = [2, 1], pads = [1, 0, 0, 1], output_padding = [1, 0], "
         "group = 2>", (2, 4, 3, 4), (4, 3, 3, 2)),
        ('ConvTranspose <strides = [2], auto_pad = "SAME_UPPER">', (1, 2, 5), (2, 3, 3)),
    ],
)  # fmt: skip
def test_weights_may_have_dynamic_sizes(node, x, w):
    expect_like_onnx_runtime(with_dynamic_weights(node, len(x)), [x, w], [x, (*w[:-1], w[-1] + 1)])


def test_a_template_of_any_size_is_matched(backend):
    runs = [(1, 2, 7, 7), (1, 2, 3, 3)], [(1, 3, 5, 6), (2, 3, 5, 2)]
    expect_like_onnx_runtime(with_dynamic_weights("Conv", 4), *runs, backend=backend)
