"""Control flow, sequences, functions and external data."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from models import parse, seeded
from single_ops import expect_equal, open_session, run_onnx_runtime

import minnow

pytestmark = pytest.mark.filterwarnings("ignore::minnow.FallbackWarning")

CONSTANTS = {"zero": np.float32(0), "first": np.int64([0]), "three": np.int64(3), "w": seeded(2, 2)}
POSITIVE = "total = ReduceSum <keepdims = 0> (x) positive = Greater(total, zero)"
GRAPHS = {
    "branches of two sizes": POSITIVE
    + """ y = If(positive) <then_branch = t () => (a) { a = MatMul(x, w) },
                            else_branch = e () => (b) { b = Concat <axis = 0> (x, x) }>""",
    "ranks that meet again after two nested branches": POSITIVE
    + """ z = If(positive) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) {
              most = ReduceMax <keepdims = 0> (x) some = Greater(most, zero)
              b = If(some) <then_branch = u () => (c) { c = Unsqueeze(x, first) },
                            else_branch = v () => (d) { d = Abs(x) }> }>
          y = Flatten <axis = -1> (z)""",
    "a loop that grows what it carries": """
        y = Loop(three, "", x) <body = b (int64 i, bool go, float[?,2] c) => (bool on, float[?,2] d) {
            on = Identity(go) e = MatMul(c, w) d = Concat <axis = 0> (e, x) }>""",
    "a loop that stops on a value": POSITIVE
    + """ last, y = Loop("", positive, x) <body = b (int64 i, bool go, float[?,2] c) => (bool on, d, float s) {
              step = Constant <value_float = 0.3> () d = Sub(c, step)
              s = ReduceSum <keepdims = 0> (d) on = Greater(s, zero) }>""",
    "a scan backwards, stacked on the second axis": """
        start = ReduceSum <keepdims = 0> (x, first)
        last, y = Scan(start, x) <num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
            body = b (float[2] c, float[2] row) => (float[2] d, float[2] s) {
                m = MatMul(c, w) d = Add(m, row) s = Neg(d) }>""",
    "a sequence that a loop fills": """
        empty = SequenceEmpty()
        all = Loop(three, "", empty) <body = b (int64 i, bool go, seq(float[?,2]) c) => (bool on, seq(float[?,2]) d) {
            on = Identity(go) f = Cast <to = 1> (i) e = Mul(x, f) d = SequenceInsert(c, e) }>
        y = ConcatFromSequence <axis = 1> (all)""",
    "a slice whose bounds a loop slices out of a list": """
        y = Loop(three, "") <body = b (int64[1] i, bool go) => (bool on, float s) {
            on = Identity(go) rows = Constant <value_ints = [1, 0, 2]> () one = Constant <value_ints = [1]> ()
            j = Add(i, one) start = Slice(rows, i, j) end = Add(start, one)
            part = Slice(x, start, end, first) s = ReduceSum <keepdims = 0> (part) }>""",
    "a size that values decide": """
        above = Greater(x, zero) places = NonZero(above) rows = Transpose(places) z = GatherND(x, rows) y = Exp(z)""",
}


def model_of(nodes):
    return parse(f"(float[n,2] x) => (y) {{ {nodes} }}", **CONSTANTS)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_equals_onnx_runtimes_on_each_path(backend, name):
    model = model_of(GRAPHS[name])
    session = open_session(model, backend=backend)
    for x in (seeded(5, 2) + 1, seeded(1, 2) - 1, np.float32([[1, -2], [-3, 1]])):
        expect_equal(session.run({"x": x}), run_onnx_runtime(model, {"x": x}))


def test_a_branch_may_decide_the_rank_of_an_output():
    branches = "then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Unsqueeze(x, first) }"
    session = open_session(model_of(f"{POSITIVE} z = If(positive) <{branches}> y = Abs(z)"))
    assert session.run({"x": [[1, 2]]})["y"].tolist() == [[1, 2]]
    assert session.run({"x": [[-1, -2]]})["y"].tolist() == [[[1, 2]]]


def test_functions_nest_and_take_attributes_and_defaults():
    model = parse("""(float[2] x) => (float[2] y) { a = local.Twice <slope = 0.5> (x) [call] y = local.Leak(a) }
        <domain: "local", opset_import: ["" : 21]>
        Leak <slope: float = 0.1> (x) => (y) { [leak] y = LeakyRelu <alpha: float = @slope> (x) }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Twice <slope> (x) => (y) {
            a = local.Leak <slope: float = @slope> (x) y = local.Leak <slope: float = @slope> (a) }""")
    session = open_session(model)
    expect_equal(session.run({"x": [-80, 3]}), [np.float32([-2, 3])])
    assert session.kernels[-1].nodes[-1] == "call/leak"


def test_external_data_is_read_from_beside_the_model():
    x, a, b = seeded(1, 30), seeded(30, 20), seeded(20)
    model = parse("(float[1,30] x) => (y) { y = Gemm(x, a, b) }", a=a, b=b)
    Path("folder").mkdir()
    onnx.save(model, "folder/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    expect_equal(minnow.Session("folder/m.onnx").run({"x": x}), [x @ a + b])

    data = Path("folder/m.data")
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(minnow.Error, match=r'initializer "b": "m\.data" is cut off'):
        minnow.Session("folder/m.onnx")

    for outside in "../m.data", str(Path("m.data").resolve()), "m.data\0":
        model.graph.initializer[0].external_data[0].value = outside
        Path("folder/m.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(minnow.Error, match="not in the model's folder"):
            minnow.Session("folder/m.onnx")
