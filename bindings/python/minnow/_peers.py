"""Runs a source model on ONNX Runtime, MNN or LiteRT, for check(). A runtime is imported only when it is used."""

import os
from collections.abc import Sequence

import numpy as np

from ._native import Error
from ._runtime import Arrays, Path


def run_onnx_runtime(model: Path | bytes, inputs: Arrays) -> Arrays:
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return {port.name: value for port, value in zip(session.get_outputs(), session.run(None, inputs), strict=True)}


def run_mnn(model: Path, inputs: Arrays, outputs: Sequence[str]) -> Arrays:
    """Runs the model on MNN's CPU backend. An array has the layout of MNN's tensor, but NCHW in place of NC4HW4."""
    from MNN import expr, nn

    high = expr.PrecisionMode.High
    module = nn.load_module_from_file(os.fspath(model), list(inputs), list(outputs), precision_mode=high)
    if module is None:
        raise Error("MNN cannot load the model")
    values = []
    for array, port in zip(inputs.values(), module.get_info()["inputs"], strict=True):
        order = expr.NCHW if port.data_format == expr.NC4HW4 else port.data_format
        value = expr.const(np.array(array, order="C"), list(array.shape), order, port.dtype)
        values.append(expr.convert(value, port.data_format))
    results = [expr.convert(y, expr.NCHW) if y.data_format == expr.NC4HW4 else y for y in module.forward(values)]
    if len(results) != len(outputs):
        raise Error("MNN cannot run the model on these inputs")
    # read() returns a view of MNN's memory, so it is copied.
    arrays = (np.array(y.read()) if y.size else np.zeros(0, "i4" if y.dtype == expr.int else "f4") for y in results)
    return {name: array.reshape(y.shape) for name, array, y in zip(outputs, arrays, results, strict=True)}


def run_litert(model: Path, inputs: Arrays, outputs: Sequence[str], signature: str, runs: int) -> list[Arrays]:
    """Returns the outputs of each run on LiteRT's built-in kernels. The model's variables persist between runs."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(os.fspath(model), experimental_op_resolver_type=kernels)
    if signature:
        runner = interpreter.get_signature_runner(signature)
        return [runner(**inputs) for _ in range(runs)]

    # A tensor's name may be empty or repeated, so the inputs and outputs are matched by their order.
    feeds = list(zip((port["index"] for port in interpreter.get_input_details()), inputs.values(), strict=True))
    for index, array in feeds:
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()

    def run() -> Arrays:
        for index, array in feeds:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        arrays = (interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details())
        return dict(zip(outputs, arrays, strict=True))

    return [run() for _ in range(runs)]
