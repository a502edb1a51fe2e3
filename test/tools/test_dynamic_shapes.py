import json

import numpy as np
import pytest
from models import save, seeded

import minnow

pytestmark = pytest.mark.filterwarnings("ignore::minnow.FallbackWarning")

SUM = "(float[n,c] a, float[n,d] b) => (y) { [join] y = Add(a, b) }"


def attention_over_pixels():
    text = """(float[batch,3,height,width] x) => (y) {
        a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, w)
        sizes = Shape <end = 2> (a) shape = Concat <axis = 0> (sizes, rest) keys = Reshape(a, shape)
        queries = Transpose <perm = [0, 2, 1]> (keys) scores = MatMul(queries, keys)
        weights = Softmax(scores) y = MatMul(weights, queries) }"""
    return save(text, w=seeded(8, 3, 3, 3), rest=[-1])


def test_large_then_small_then_large_equals_fresh_sessions(backend):
    net = minnow.Interpreter(attention_over_pixels())
    session = net.create_session(backend=backend)
    for shape in [(3, 3, 17, 12), (1, 3, 1, 2), (3, 3, 17, 12)]:
        inputs = {"x": seeded(*shape)}
        np.testing.assert_array_equal(session.run(inputs)["y"], net.create_session(backend=backend).run(inputs)["y"])


def test_a_mismatch_names_the_node_and_both_shapes_and_the_session_goes_on():
    session = minnow.Session(save(SUM))
    with pytest.raises(minnow.Error, match=r'node "join" \(add\): \[2, 3\] and \[2, 4\] do not broadcast'):
        session.resize({"a": (2, 3), "b": (2, 4)})
    with pytest.raises(minnow.Error, match=r"\[2, 3\] and \[5, 3\] do not broadcast"):
        session.run({"a": seeded(2, 3), "b": seeded(5, 3)})
    assert session.run({"a": [[1, 2]], "b": [[10]]})["y"].tolist() == [[11, 12]]


def test_run_takes_shapes_from_files_and_flags(cli):
    np.save("a.npy", seeded(5, 3))
    cli("run", save(SUM), "--input", "a=a.npy", "--shape", "b=5x1")
    assert np.load("output_0.npy").shape == (5, 3)
    assert "[4, 3]" in cli("run", "m.onnx", "--input", "a=a.npy", "--shape", "a=4x3", status=1).stderr


def test_convert_fixes_every_size_of_the_same_name(cli):
    cli("convert", save(SUM), "-o", "m.minnow", "--shape", "a=5x3")
    assert [port.shape for port in minnow.Interpreter("m.minnow").inputs] == [(5, 3), (5, "d")]
    assert json.loads(cli("inspect", "m.minnow", "--shape", "b=5x3", "--json").stdout)["outputs"][0]["shape"] == [5, 3]


@pytest.mark.parametrize("command", ["run m.onnx", "convert m.onnx -o m.minnow"])
@pytest.mark.parametrize(
    ("shape", "status", "cause"),
    [
        ("a=2xx3", 2, "NAME=1x3x640x640"),
        ("a=-1x3", 2, "NAME="),
        ("z=2", 1, 'no input "z"'),
        ("a=2", 1, "[n, c], not [2]"),
    ],
)
def test_a_wrong_shape_gets_its_cause(cli, command, shape, status, cause):
    save(SUM)
    assert cause in cli(*command.split(), "--shape", shape, status=status).stderr


FLATTENING = "(float[1,c,h] x) => (y) { a = Flatten(x) y = MatMul(a, w) }"
GUESSED = 'guessed the dynamic sizes of input "x": give them with --shape'


def test_an_error_that_comes_of_a_guess_says_so_in_each_program(cli, benchmark):
    save(FLATTENING, w=seeded(105, 64))
    for command in "run", "check", "profile":
        assert GUESSED in cli(command, "m.onnx", status=1).stderr
        assert "guessed" not in cli(command, "m.onnx", "--shape", "x=1x2x2", status=1).stderr
    assert GUESSED in cli("quantize", "m.onnx", "-o", "q", "--mode", "w8").stderr
    assert GUESSED in benchmark(".", 1, 1, status=1).stderr
    assert "avg =" in benchmark(".", 1, 1, "--shape", "x=1x7x15").stdout


def test_python_tells_of_a_guess_only_while_it_holds():
    session = minnow.Session(save(FLATTENING, w=seeded(105, 64)))
    with pytest.raises(minnow.Error, match=GUESSED):
        minnow.check("m.onnx")
    with pytest.raises(minnow.Error, match=GUESSED):
        session.resize({})
    with pytest.raises(minnow.Error) as caught:
        session.run({"x": seeded(1, 2, 2)})
    assert "guessed" not in str(caught.value)
