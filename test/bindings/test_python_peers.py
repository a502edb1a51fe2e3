"""Tests `minnow.check` against LiteRT and MNN. To simulate a wrong import, the other runtime gets another file."""

import numpy as np
import pytest
from mnn_files import through_mnn
from models import classifier, save, seeded
from tflite_files import VALID, Graph, options, steps, table

import minnow
from minnow import _check


def swap_model(monkeypatch, runner, other):
    run = getattr(_check, runner)
    monkeypatch.setattr(_check, runner, lambda _, *arguments, **more: run(other, *arguments, **more))


def pooling(kind, path):
    graph = Graph()
    x = graph.input(np.zeros((1, 8, 8, 3), np.int8), quantization=steps(0.02, 3))
    y = graph.tensor((1, 4, 4, 3), np.int8, quantization=steps(0.02, 3))
    window = options("Pool2D", padding=VALID, strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    return graph.give(graph.op(kind, [x], window, [y])).save(path)


def test_a_quantized_model_may_round_otherwise_than_litert_and_no_more(monkeypatch):
    assert minnow.check(pooling("AVERAGE_POOL_2D", "m.tflite"), against="litert")
    swap_model(monkeypatch, "run_litert", pooling("MAX_POOL_2D", "other.tflite"))
    assert not minnow.check("m.tflite", against="litert")


def recurrent(feedback, path):
    graph = Graph()
    weights = [graph.constant(array) for array in (seeded(2, 2), seeded(2, 2) * feedback, seeded(2))]
    inputs = [graph.input(seeded(1, 2)), *weights, graph.tensor((1, 2), isVariable=True)]
    return graph.give(graph.op("RNN", inputs, options("RNN"))).save(path)


def test_state_is_compared_with_litert_over_several_runs(monkeypatch):
    assert minnow.check(recurrent(1, "m.tflite"), against="litert")
    swap_model(monkeypatch, "run_litert", recurrent(0, "forgetful.tflite"))
    assert not minnow.check("m.tflite", against="litert")


def test_a_signature_is_compared_under_its_own_names_at_any_size():
    first = Graph()
    first.model.signatureDefs = []
    for graph, kind in (first, "ABS"), (Graph(first.model), "NEG"):
        graph.give(graph.op(kind, [graph.input(seeded(1, 2), shapeSignature=[-1, 2])]))
        inputs, outputs = ([table("TensorMap", name=name, tensorIndex=i)] for i, name in enumerate("xy"))
        first.model.signatureDefs.append(
            table("SignatureDef", inputs=inputs, outputs=outputs, signatureKey=kind, subgraphIndex=graph.index)
        )
    assert minnow.check(first.save(), {"x": seeded(5, 2)}, against="litert", signature="NEG").errors == {"y": 0}
    assert minnow.check("m.tflite", {"t0": seeded(5, 2)}, against="litert").errors == {"t1": 0}


@pytest.mark.parametrize("flags", [[], ["--keepInputFormat=0"]])
def test_mnn_is_compared_in_each_layout(monkeypatch, flags):
    text = "(float[1,3,5,6] x, int64[2] i) => (y, z) { y = Conv(x, w) z = Gather <axis = 3> (x, i) }"
    assert minnow.check(through_mnn(save(text, w=seeded(5, 3, 2, 2)), *flags), against="mnn")
    swap_model(monkeypatch, "run_mnn", through_mnn(save(text, w=-seeded(5, 3, 2, 2)), *flags, path="other.mnn"))
    assert minnow.check("m.mnn", against="mnn").errors == {"y": pytest.approx(2), "z": 0}


@pytest.mark.parametrize("against", ["litert", "mnn"])
def test_a_runtime_is_not_given_another_format(against):
    with pytest.raises(ValueError, match="needs a model in the format"):
        minnow.check(classifier(), against=against)
