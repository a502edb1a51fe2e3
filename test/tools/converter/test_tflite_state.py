"""What a TFLite model keeps from run to run: the states of its recurrent layers, its variables, and its noise."""

import numpy as np
import pytest
from models import seeded
from tflite_files import RELU, TANH, Graph, expect_same, lite_runtime, options, schema, steps

import minnow

ADD = options("Add")


def expect_same_stream(graph):
    """Three runs with the state in the session, and three with the app handing each variable on."""
    session = expect_same(graph, *[graph.feeds] * 3)
    assert [port.name for port in session.inputs] == list(graph.feeds)
    minnow.convert("m.tflite", "m.minnow", state=True)
    session, reference = minnow.Session("m.minnow"), lite_runtime("m.tflite", graph.feeds)
    state = {port.name: np.zeros(port.shape, port.dtype) for port in session.inputs if port.name not in graph.feeds}
    assert state
    for _ in range(3):
        outputs = session.run(graph.feeds | state)
        state = {name: outputs[f"{name}.next"] for name in state}
        for name, array in reference().items():
            np.testing.assert_allclose(outputs[name], array, atol=1e-5)


def lstm_weights(graph, form):
    """Five cells on four inputs, and the size of the output."""
    width = 3 if "projection" in form else 5

    def gates(*shape, count=4):
        all_gates = [graph.constant(part) for part in seeded(count, *shape)]
        return [-1, *all_gates[1:]] if "coupled" in form else all_gates

    peepholes = gates(5, count=3) if "peepholes" in form else [-1] * 3
    projection = [graph.constant(seeded(3, 5)), graph.constant(seeded(3))] if width == 3 else [-1, -1]
    states = [graph.tensor((2, size), isVariable=True) for size in (width, 5)]
    recurrent = gates(5) if "diagonal" in form else gates(5, width)
    return [*gates(5, 4), *recurrent, *peepholes, *gates(5), *projection], states, gates(5)


@pytest.mark.parametrize("form", ["plain", "coupled peepholes", "projection peepholes norms"])
@pytest.mark.parametrize(
    ("op", "shape", "fields"),
    [
        ("LSTM", (2, 4), {}),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", (2, 3, 4), {}),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", (3, 2, 4), {"timeMajor": True}),
    ],
)
def test_lstm(op, shape, fields, form):
    graph = Graph()
    weights, states, norms = lstm_weights(graph, form)
    inputs = [graph.input(seeded(*shape)), *weights, *states, *(norms if "norms" in form else [])]
    kind = "LSTM" if op == "LSTM" else "UnidirectionalSequenceLSTM"
    table = options(kind, activation=TANH, cellClip=0.8, projClip=0.9, **fields)
    expect_same_stream(graph.give(graph.op(op, inputs, table)))


def test_lstm_in_both_directions():
    graph = Graph()
    (ahead, first, _), (back, second, _) = lstm_weights(graph, "plain"), lstm_weights(graph, "peepholes")
    inputs = [graph.input(seeded(3, 2, 4)), *ahead, *back, *first, *second, *[-1] * 9]
    table = options("BidirectionalSequenceLSTM", activation=TANH, mergeOutputs=True, timeMajor=True)
    expect_same_stream(graph.give(graph.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, table)))


@pytest.mark.parametrize(
    ("op", "table", "shapes"),
    [
        ("RNN", options("RNN", activation=TANH), [(2, 4), (5, 4), (5, 5), (5,), (2, 5)]),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", options("SequenceRNN"), [(2, 3, 4), (5, 4), (5, 5), (5,), (2, 5)]),
        ("SVDF", options("SVDF", rank=2, activation=RELU), [(2, 4), (6, 4), (6, 5), (3,), (2, 30)]),
    ],
)
def test_other_recurrent_layers(op, table, shapes):
    graph = Graph()
    weights = [graph.constant(seeded(*shape) / 2) for shape in shapes[1:-1]]
    inputs = [graph.input(seeded(*shapes[0])), *weights, graph.tensor(shapes[-1], isVariable=True)]
    expect_same_stream(graph.give(graph.op(op, inputs, table)))


def simple_rnn(graph, x, state, **fields):
    inputs = [x, graph.constant(seeded(4, 4)), graph.constant(seeded(4, 4).T), graph.constant(seeded(4)), state]
    return graph.op("RNN", inputs, options("RNN", activation=TANH), [graph.tensor(**fields)])


def test_tensors_may_share_a_name():
    graph = Graph()
    first = simple_rnn(graph, graph.input(seeded(2, 4)), graph.tensor((2, 4), isVariable=True, name="h"), name="y")
    expect_same_stream(graph.give(simple_rnn(graph, first, graph.tensor((2, 4), isVariable=True, name="h"), name="y")))


def test_a_state_may_be_an_input_and_be_read_afterwards():
    graph = Graph()
    x, state = graph.input(seeded(2, 4)), graph.input(seeded(2, 4) / 2, isVariable=True)
    expect_same(graph.give(graph.op("ADD", [simple_rnn(graph, x, state), state], ADD)))


def test_lstm_with_diagonal_recurrent_weights():
    graph = Graph()
    weights, states, _ = lstm_weights(graph, "diagonal")
    table = options("UnidirectionalSequenceLSTM", activation=TANH, diagonalRecurrentTensors=True)
    inputs = [graph.input(seeded(2, 3, 4)), *weights, *states]
    expect_same_stream(graph.give(graph.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, table)))


def test_the_basic_lstm_kernel():
    graph = Graph()
    output, cell = (graph.tensor((2, 5), isVariable=True) for _ in range(2))
    inputs = [graph.input(seeded(2, 4)), output, graph.constant(seeded(20, 9)), graph.constant(seeded(20)), cell]
    outputs = [graph.tensor() for _ in range(4)]
    graph.op(
        "LSTM", inputs, options("LSTM", activation=TANH, kernelType=schema.LSTMKernelType.BASIC), outputs, version=2
    )
    expect_same_stream(graph.give(*outputs))


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("auxiliary", ["none", "input", "input and weights"])
@pytest.mark.parametrize("op", ["BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM"])
def test_both_directions_with_an_auxiliary_input(op, auxiliary, time_major):
    graph, kind = Graph(), op.split("_")[-1]
    shape = (3, 2, 4) if time_major else (2, 3, 4)
    inputs = [graph.input(seeded(*shape))]
    if kind == "RNN":
        for scale in 0.5, -0.7:
            inputs += [graph.constant(seeded(*sizes) * scale) for sizes in [(5, 4), (5, 5), (5,)]]
            inputs.append(graph.tensor((2, 5), isVariable=True))
    else:
        (ahead, first, _), (back, second, _) = lstm_weights(graph, "plain"), lstm_weights(graph, "peepholes")
        inputs += [*ahead, *back, *first, *second]
    inputs.append(-1 if auxiliary == "none" else graph.input(seeded(*shape) ** 2))
    inputs += [graph.constant(w) if "weights" in auxiliary else -1 for w in seeded(2 if kind == "RNN" else 8, 5, 4)]
    outputs = [graph.tensor(), graph.tensor()]
    table = options(f"BidirectionalSequence{kind}", activation=TANH, timeMajor=time_major)
    graph.op(op, inputs, table, outputs)
    expect_same_stream(graph.give(*outputs))


def sequence_rnn(signature):
    graph = Graph()
    weights = [graph.constant(seeded(*shape) / 2) for shape in [(5, 4), (5, 5), (5,)]]
    x = graph.input(seeded(1, 3, 4), name="x", shapeSignature=signature)
    inputs = [x, *weights, graph.tensor((1, 5), isVariable=True)]
    table = options("SequenceRNN", activation=TANH)
    return graph.give(graph.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, table, [graph.tensor(name="y")]))


def test_a_layers_state_is_cleared_when_an_input_changes_its_shape():
    runs = [{"x": seeded(1, length, 4)} for length in (3, 3, 6, 6, 3)]
    expect_same(sequence_rnn([1, -1, 4]), *runs)


@pytest.mark.parametrize("shapes", [{}, {"x": (2, 3, 4)}], ids=["dynamic", "given"])
def test_a_layers_state_takes_the_inputs_batch(shapes):
    graph = sequence_rnn([-1, 3, 4])
    minnow.convert(graph.save(), "m.minnow", shapes=shapes)
    session, x = minnow.Session("m.minnow"), seeded(2, 3, 4)
    references = [lite_runtime("m.tflite", {"x": row[None]}) for row in x]
    for _ in range(3):
        expected = np.concatenate([reference()["y"] for reference in references])
        np.testing.assert_allclose(session.run({"x": x})["y"], expected, atol=1e-5)


def test_a_quantized_state():
    graph = Graph()
    x = graph.input(np.int8(seeded(2, 4) * 100), quantization=steps(0.01, 3))
    features = graph.constant(np.int8(seeded(6, 4) * 100), quantization=steps(0.01))
    ages = graph.constant(np.int16(seeded(6, 5) * 1000), quantization=steps(0.001))
    bias = graph.constant(np.int32(seeded(3) * 1e5), quantization=steps(1e-6))
    state = graph.tensor((2, 30), np.int16, isVariable=True, quantization=steps(0.001))
    y = graph.tensor(dtype=np.int8, quantization=steps(0.03, -5))
    graph.op("SVDF", [x, features, ages, bias, state], options("SVDF", rank=2, activation=RELU), [y], version=3)
    expect_same(graph.give(y), *[graph.feeds] * 6)


def handle(graph, name="total"):
    return graph.op("VAR_HANDLE", [], options("VarHandle", sharedName=name), [graph.tensor(dtype="RESOURCE")])


def starting_with(first):
    """A model whose variable has the first value that `first` computes in the subgraph that it is given."""
    graph = Graph()
    start = Graph(graph.model)
    start.op("ASSIGN_VARIABLE", [handle(start), first(start)], None, [])
    graph.op("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=1), [])
    return graph


def read(graph, variable, shape=(2,), **fields):
    return graph.op("READ_VARIABLE", [variable], None, [graph.tensor(shape, **fields)])


def add_to(graph, variable, x, shape=(2,)):
    total = graph.op("ADD", [x, read(graph, variable, shape)], ADD, [graph.tensor(shape)])
    graph.op("ASSIGN_VARIABLE", [variable, total], None, [])
    return total


def test_a_variable_that_the_app_holds():
    graph = starting_with(lambda start: start.constant([0.0, 0.0]))
    expect_same_stream(graph.give(add_to(graph, handle(graph), graph.input(seeded(2)))))


def test_each_session_has_its_own_variables_until_they_are_reset(backend):
    graph = starting_with(lambda start: start.constant([10.0, 20.0]))
    graph.give(add_to(graph, handle(graph), graph.input(np.float32([1, 2]), name="total")))
    one, other = (minnow.Session(graph.save(), backend=backend) for _ in range(2))

    def run(session):
        (total,) = session.run(graph.feeds).values()
        return total.tolist()

    assert [run(one), run(one), run(other)] == [[11, 22], [12, 24], [11, 22]]
    one.reset_state()
    assert run(one) == [11, 22]


def test_a_first_value_that_is_too_large_to_fold():
    graph = starting_with(lambda start: start.op("FILL", [start.constant([300, 300]), start.constant(2.0)]))
    graph.give(add_to(graph, handle(graph), graph.input(seeded(300)), (300, 300)))
    expect_same(graph, *[graph.feeds] * 3)


def test_a_variable_that_no_run_writes_is_a_constant():
    graph = starting_with(lambda start: start.constant([2, 3]))
    shape = graph.op("READ_VARIABLE", [handle(graph)], None, [graph.tensor([2], np.int32)])
    expect_same(graph.give(graph.op("RESHAPE", [graph.input(seeded(6)), shape])))
    assert minnow.Interpreter("m.tflite").outputs[0].shape == (2, 3)


@pytest.mark.filterwarnings("ignore:this state cannot grow in place")
def test_a_variable_that_grows(backend):
    graph = starting_with(lambda start: start.constant([[1.0, 2.0]]))
    variable, x = handle(graph), graph.input(seeded(1, 2), name="x", shapeSignature=[-1, 2])
    inputs = [read(graph, variable, (1, 2), shapeSignature=[-1, 2]), x]
    rows = graph.op("CONCATENATION", inputs, options("Concatenation"))
    graph.op("ASSIGN_VARIABLE", [variable, rows], None, [])
    session, expected = minnow.Session(graph.give(rows).save(), backend=backend, precision="high"), np.float32([[1, 2]])
    for count in 1, 3, 2:
        expected = np.concatenate([expected, seeded(count, 2)])
        np.testing.assert_array_equal(*session.run({"x": seeded(count, 2)}).values(), expected)


@pytest.mark.parametrize("passes_handle", [False, True])
def test_a_variable_inside_an_if_inside_a_while(passes_handle):
    """Each of three iterations adds x to the variable if that iteration's flag is set."""
    graph = starting_with(lambda start: start.constant([10.0, 20.0]))
    condition, body, yes, no = (Graph(graph.model) for _ in range(4))

    def arguments(g):
        """The last is the handle, if it is passed."""
        given = [g.input(seeded(2), name="x")]
        if passes_handle:
            given.append(handle(g) if g is graph else g.tensor(dtype="RESOURCE"))
            g.table.inputs += given[1:] if g is not graph else []
        return given

    def ports(g):
        return [g.input(np.int32(0), name="start"), g.input(np.array([True, False, True]), name="flags"), *arguments(g)]

    x, *passed = arguments(yes)
    yes.give(add_to(yes, passed[0] if passed else handle(yes), x))
    no.give(no.op("NEG", arguments(no)[:1], None, [no.tensor([2])]))
    count = ports(condition)[0]
    condition.give(condition.op("LESS", [count, condition.constant(3)], None, [condition.tensor(dtype=bool)]))
    count, flags, *rest = ports(body)
    flag = body.op("GATHER", [flags, count], options("Gather"), [body.tensor(dtype=bool)])
    body.op("IF", [flag, *rest], options("If", thenSubgraphIndex=4, elseSubgraphIndex=5), [body.tensor([2])])
    body.give(body.op("ADD", [count, body.constant(1)], ADD, [body.tensor(dtype=np.int32)]), flags, *rest)
    inputs = ports(graph)
    outputs = [graph.tensor(dtype=dtype) for dtype in (np.int32, bool, np.float32, "RESOURCE")[: len(inputs)]]
    graph.op("WHILE", inputs, options("While", condSubgraphIndex=2, bodySubgraphIndex=3), outputs)
    graph.give(read(graph, handle(graph), name="y"))

    session = minnow.Session(graph.save())
    for start, additions in (0, 2), (1, 3), (3, 3), (0, 5):
        y = session.run(graph.feeds | {"start": np.int32(start)})["y"]
        np.testing.assert_allclose(y, [10, 20] + additions * seeded(2), rtol=1e-6)


def test_a_layers_state_inside_a_branch():
    graph = Graph()
    yes, no = Graph(graph.model), Graph(graph.model)
    yes.give(simple_rnn(yes, yes.input(seeded(2, 4)), yes.tensor((2, 4), isVariable=True)))
    no.give(no.op("NEG", [no.input(seeded(2, 4))]))
    inputs = [graph.input(np.array([True]), name="flag"), graph.input(seeded(2, 4))]
    graph.give(graph.op("IF", inputs, options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)))
    session = minnow.Session(graph.save())
    states = [np.zeros((2, 4))]
    for flag in True, False, True, True:
        if flag:
            states.append(np.tanh(seeded(2, 4) @ seeded(4, 4).T + states[-1] @ seeded(4, 4) + seeded(4)))
        (y,) = session.run(graph.feeds | {"flag": [flag]}).values()
        np.testing.assert_allclose(y, states[-1] if flag else -seeded(2, 4), atol=1e-5)


@pytest.mark.parametrize(
    ("op", "mean", "deviation"),
    [("RANDOM_UNIFORM", 0.5, 12**-0.5), ("RANDOM_STANDARD_NORMAL", 0, 1), ("MULTINOMIAL", 1.3, 0.61**0.5)],
)
def test_noise_is_fresh_in_each_run_and_a_seed_repeats_it_in_each_session(op, mean, deviation):
    def draws(**seeds):
        graph = Graph()
        size = graph.input(np.int32(10_000 if op == "MULTINOMIAL" else [100, 100]))
        inputs = [graph.constant(np.log(np.float32([[0.2, 0.3, 0.5]])))] if op == "MULTINOMIAL" else []
        y = graph.tensor(dtype=np.int64 if inputs else np.float32, name="y")
        session = minnow.Session(graph.give(graph.op(op, [*inputs, size], options("Random", **seeds), [y])).save())
        return [session.run(graph.feeds)["y"].copy() for _ in range(2)]

    first, second = draws(seed=3, seed2=4)
    assert (first.size, first.mean(), first.std()) == pytest.approx((10_000, mean, deviation), abs=0.04)
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(draws(seed=3, seed2=4), [first, second])
    assert not np.array_equal(draws(seed=3, seed2=5)[0], first)
    assert not np.array_equal(draws()[0], draws()[0])
