"""Sequences whose length, or whose elements' sizes, only a run tells."""

import numpy as np
import pytest
from models import parse, seeded
from single_ops import expect_equal, open_session, run_onnx_runtime

import minnow

pytestmark = pytest.mark.filterwarnings("ignore::minnow.FallbackWarning")

CONSTANTS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "two": np.int64(2),
    "last": np.int64(-1),
    "first": np.int64([0]),
    "naught": np.float32(0),
    "yes": np.bool_(True),
}
ROW = "on = Identity(go) row = Gather(x, i)"
PREFIX = "on = Identity(go) j = Add(i, one) end = Unsqueeze(j, first) part = Slice(x, first, end, first)"


def filled(body, start="empty", iterations="count"):
    """A loop over the rows of x, whose body makes the sequence d from c."""
    return f"""all = Loop({iterations}, yes, {start}) <body =
        b (int64 i, bool go, seq(float[]) c) => (bool on, seq(float[]) d) {{ {body} }}> """


def joined(axis=0, new_axis=0, sequence="all"):
    return f" y = ConcatFromSequence <axis = {axis}, new_axis = {new_axis}> ({sequence})"


GRAPHS = {
    "rows, stacked": filled(f"{ROW} t = Tanh(row) d = SequenceInsert(c, t)") + joined(-1, 1),
    "scalars": filled(f"{ROW} t = ReduceSum <keepdims = 0> (row) d = SequenceInsert(c, t)") + joined(0, 1),
    "elements of a dynamic size, after one": "start = SequenceConstruct(x) "
    + filled(f"{ROW} t = Mul(x, row) d = SequenceInsert(c, t)", "start")
    + joined(1),
    "elements that grow": filled(f"{PREFIX} d = SequenceInsert(c, part)") + joined(),
    "one of them": filled(f"{PREFIX} d = SequenceInsert(c, part)") + "k = Div(count, two) y = SequenceAt(all, k)",
    "inserted at the front": filled(f"{PREFIX} d = SequenceInsert(c, part, zero)") + joined(),
    "the last erased": "start = SequenceConstruct(x) "
    + filled(f"{PREFIX} d = SequenceInsert(c, part)", "start")
    + "rest = SequenceErase(all)"
    + joined(sequence="rest"),
    "each read by the next": "head = Gather(x, zero) start = SequenceConstruct(head) "
    + filled(f"{ROW} before = SequenceAt(c, last) t = Add(before, row) d = SequenceInsert(c, t)", "start")
    + joined(0, 1),
    "appended under a condition": filled(
        f"""{ROW} total = ReduceSum <keepdims = 0> (row) keeps = Greater(total, naught)
        d = If(keeps) <then_branch = t () => (seq(float[]) p) {{ p = SequenceInsert(c, row) }},
                       else_branch = e () => (seq(float[]) q) {{ q = Identity(c) }}>"""
    )
    + "y = SequenceLength(all)",
    "until a value stops it": filled(
        "row = Gather(x, i) j = Add(i, one) on = Less(j, count) d = SequenceInsert(c, row)", iterations='""'
    )
    + joined(),
    "by nested loops": filled(
        f"""{ROW} d = Loop(count, yes, c) <body = n (int64 k, bool go2, seq(float[]) p) => (bool on2, seq(float[]) q) {{
            on2 = Identity(go2) other = Gather(x, k) t = Sub(row, other) q = SequenceInsert(p, t) }}>"""
    )
    + joined(0, 1),
    "unbound and mapped": """rows = SplitToSequence <keepdims = 0> (x)
        all = SequenceMap(rows, x) <body = b (float[3] r, float[?,3] w) => (float[?,3] t) { t = Mul(r, w) }>"""
    + joined(1),
    "split with a short end": "all = SplitToSequence(x, two) y = SequenceAt(all, last)",
}


def model_of(nodes):
    start = "shape = Shape(x) count = Gather(shape, zero) empty = SequenceEmpty()"
    return parse(f"(float[n,3] x) => (y) {{ {start} {nodes} }}", **CONSTANTS)


def expect_like_onnx_runtime(name, backend):
    model = model_of(GRAPHS[name])
    session = open_session(model, backend=backend)
    for rows in (5, 1, 2):
        expect_equal(session.run({"x": seeded(rows, 3)}), run_onnx_runtime(model, {"x": seeded(rows, 3)}))


@pytest.mark.parametrize("name", GRAPHS)
def test_a_sequence_equals_onnx_runtimes(name):
    expect_like_onnx_runtime(name, "cpu")


@pytest.mark.parametrize(("name", "gpu"), [("elements that grow", "vulkan"), ("rows, stacked", "opencl")])
def test_a_sequence_crosses_a_loop_on_a_gpu(name, gpu):
    expect_like_onnx_runtime(name, gpu)


def test_a_loop_that_only_appends_keeps_the_symbolic_shape():
    assert open_session(model_of(GRAPHS["rows, stacked"])).outputs[0].shape == (3, "n")


def test_elements_that_differ_cannot_be_stacked():
    session = open_session(model_of(filled(f"{PREFIX} d = SequenceInsert(c, part)") + joined(0, 1)))
    assert session.run({"x": [[1, 2, 3]]})["y"].tolist() == [[[1, 2, 3]]]
    with pytest.raises(minnow.Error, match="the elements of the sequence differ on axis 0"):
        session.run({"x": seeded(2, 3)})


@pytest.mark.parametrize("use", ["y = SequenceAt(all, two)", f"s = SequenceErase(all, two) {joined(sequence='s')}"])
def test_a_position_past_the_end_is_an_error(use):
    with pytest.raises(minnow.Error, match="index"):
        open_session(model_of(f"all = SplitToSequence(x) {use}")).run({"x": seeded(2, 3)})
