"""Models of one node, for tables of cases that are compared with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import minnow


def case(op, *inputs, outputs=1, opset=21, **attributes):
    """An input is a shape (a tuple) to fill with seeded floats, an array, a list that becomes a constant, or None."""
    return pytest.param((op, inputs, outputs, opset, attributes), id=f"{op}-{opset}")


def build(case, dynamic):
    """If `dynamic`, no size of the first input is known, and the other inputs are constants."""
    op, inputs, outputs, opset, attributes = case
    domain, _, op = op.rpartition(".")
    random = np.random.default_rng(0)
    feeds, ports, constants = {}, [], []
    for i, given in enumerate(inputs):
        if given is None:
            continue
        array = random.uniform(-1, 1, given).astype(np.float32) if isinstance(given, tuple) else np.asarray(given)
        if isinstance(given, list) and array.dtype == np.float64:
            array = array.astype(np.float32)
        if isinstance(given, list) or (dynamic and i > 0):
            constants.append(onnx.numpy_helper.from_array(array, f"x{i}"))
            continue
        shape = [f"size{axis}" for axis in range(array.ndim)] if dynamic else array.shape
        ports.append(helper.make_tensor_value_info(f"x{i}", helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        feeds[f"x{i}"] = array
    names = ["" if given is None else f"x{i}" for i, given in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(op, names, results, "tested", domain=domain, **attributes)
    graph = helper.make_graph([node], "g", ports, [onnx.ValueInfoProto(name=y) for y in results if y], constants)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def run_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def open_session(model, **options):
    onnx.save(model, "m.onnx")
    return minnow.Session("m.onnx", threads=1, **options)


def expect_equal(outputs, expected):
    """Types and shapes are exact, and so are integers."""
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        wanted = np.asarray(wanted)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, 1e-3, 1e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual, wanted, strict=True)


def expect_like_onnx_runtime(case):
    for dynamic in (False, True):
        model, feeds = build(case, dynamic)
        expect_equal(open_session(model).run(feeds), run_onnx_runtime(model, feeds))
