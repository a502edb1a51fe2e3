"""An initializer that is also an input is a default: a constant, until the app gives the input."""

import numpy as np
import onnx
import pytest
from models import parse, save, seeded

import minnow

X = np.float32([1, 2, 3])


def scaled():
    text = "(float[3] x, float[3] w, float[n] b) => (float[3] y) { a = Mul(x, w) y = Add(a, b) }"
    return save(text, w=np.float32([2, 2, 2]), b=np.float32([10]))


def test_a_default_holds_in_each_run_that_does_not_give_the_input(backend):
    minnow.convert(scaled(), "m.minnow")
    session = minnow.Session("m.minnow", backend=backend, strict=True)
    assert [port.name for port in session.inputs] == ["x"]
    assert [(port.name, port.shape) for port in session.optional_inputs] == [("b", ("b.0",)), ("w", (3,))]
    assert session.run({"x": X})["y"].tolist() == [12, 14, 16]
    assert session.run({"x": X, "w": X})["y"].tolist() == [11, 14, 19]
    assert session.run({"x": X, "b": X})["y"].tolist() == [3, 6, 9]
    assert session.run({"x": X})["y"].tolist() == [12, 14, 16]


def test_state_survives_the_first_use_of_an_optional_input(backend):
    text = "(float[3] x, float[3] total, float[3] w) => (float[3] y) { a = Mul(x, w) y = Add(a, total) }"
    model = save(text, w=np.float32([2, 2, 2]), total=np.float32([0, 0, 100]))
    session = minnow.Session(model, backend=backend, states={"total": "y"}, outputs=["y"])
    assert session.run({"x": X})["y"].tolist() == [2, 4, 106]
    assert session.run({"x": X, "w": X})["y"].tolist() == [3, 8, 115]


def test_the_commands_take_an_optional_input(cli):
    np.save("x.npy", X)
    cli("run", scaled(), "--input", "x=x.npy", "--input", "w=x.npy")
    assert np.load("output_0.npy").tolist() == [11, 14, 19]
    cli("check", scaled(), "--input", "x=x.npy", "--input", "b=x.npy")
    assert minnow.check(scaled(), {"x": X, "w": X})


def test_weights_that_are_listed_as_inputs_run_as_constants():
    weights = {"w": seeded(8, 8, 3, 3), "s": seeded(8, 1, 1), "shape": np.int64([1, -1])}
    body = "=> (y) { a = Conv(x, w) b = Mul(a, s) y = Reshape(b, shape) }"
    plain = minnow.Session(save(f"(float[1,8,9,9] x) {body}", **weights))
    listed = minnow.Session(
        save(f"(float[1,8,9,9] x, float[8,8,3,3] w, float[8,1,1] s, int64[2] shape) {body}", **weights)
    )
    assert (listed.kernels, listed.outputs) == (plain.kernels, plain.outputs)
    feeds = {"x": seeded(1, 8, 9, 9)}
    assert listed.run(feeds | {"shape": [8, 49]})["y"].shape == (8, 49)


def test_a_default_that_the_graph_needs_as_a_constant_is_no_input_and_costs_the_others_nothing():
    text = "(float[2,3] x, int64[1] axes, int64[1] k) => (y) { s = ReduceSum(x, axes) y, i = TopK(s, k) }"
    session = minnow.Session(save(text, axes=np.int64([0]), k=np.int64([1])))
    assert session.run({"x": [X, X], "k": [2]})["y"].tolist() == [[6, 4]]
    with pytest.raises(minnow.Error, match="axes"):
        session.run({"x": [X, X], "axes": [1]})


def test_before_ir_version_4_an_initializer_had_to_be_listed_and_is_a_constant():
    model = parse("(float[3] x, float[3] w) => (y) { y = Mul(x, w) }", opset=8, w=X)
    model.ir_version = 3
    onnx.save(model, "m.onnx")
    assert minnow.Interpreter("m.onnx").optional_inputs == []


def test_initializers_that_are_listed_wholesale_cost_no_speed():
    weights = {f"w{i}": seeded(16) for i in range(8)} | {"two": np.float32(2)}
    body = f"=> (y) {{ a = Pow(x, two) y = Sum(a, {', '.join(list(weights)[:8])}) }}"
    ports = ", ".join(f"float[16] w{i}" for i in range(8))
    plain = minnow.Session(save(f"(float[16] x) {body}", **weights))
    listed = minnow.Session(save(f"(float[16] x, {ports}, float two) {body}", **weights))
    assert listed.kernels == plain.kernels
    assert [port.name for port in listed.optional_inputs] == list(weights)[:8]
