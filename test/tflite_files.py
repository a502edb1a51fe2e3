"""Small TFLite models for the tests, written with LiteRT's schema and compared with its own kernels."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import minnow

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6, TANH = (getattr(schema.ActivationFunctionType, name) for name in ("RELU", "RELU6", "TANH"))


def table(kind, /, **fields):
    result = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(result, name), name
        setattr(result, name, value)
    return result


def options(kind, /, **fields):
    if "activation" in fields:
        fields["fusedActivationFunction"] = fields.pop("activation")
    return table(f"{kind}Options", **fields)


def steps(scale, zero=0, axis=0):
    scale = np.float32(scale).reshape(-1)
    zeros = np.full(scale.shape, zero, np.int64)
    return table("QuantizationParameters", scale=scale, zeroPoint=zeros, quantizedDimension=axis)


def type_code(dtype):
    return getattr(schema.TensorType, np.dtype(dtype).name.upper())


class Graph:
    """A subgraph. Its tensors are their numbers."""

    def __init__(self, model=None):
        self.model = model or table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.index = len(self.model.subgraphs)
        self.table = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.table)
        self.feeds = {}

    def tensor(self, shape=(), dtype=np.float32, **fields):
        fields.setdefault("name", f"t{len(self.table.tensors)}")
        self.table.tensors.append(table("Tensor", shape=list(shape), type=type_code(dtype), **fields))
        return len(self.table.tensors) - 1

    def input(self, array, **fields):
        array = np.asarray(array)
        self.table.inputs.append(self.tensor(array.shape, array.dtype, **fields))
        self.feeds[self.table.tensors[-1].name] = array
        return self.table.inputs[-1]

    def constant(self, array, shape=None, **fields):
        """Python's numbers have 32 bits."""
        if not hasattr(array, "dtype"):
            array = np.asarray(array)
            array = array.astype({"i": np.int32, "f": np.float32}.get(array.dtype.kind, array.dtype))
        self.model.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(shape or array.shape, array.dtype, buffer=len(self.model.buffers) - 1, **fields)

    def op(self, kind, inputs, options=None, outputs=None, **fields):
        """Gives its first output, which is a new one of floats unless `outputs` are given."""
        outputs = [self.tensor()] if outputs is None else outputs
        code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        custom = kind if code == schema.BuiltinOperator.CUSTOM else None
        version = fields.pop("version", 1)
        self.model.operatorCodes.append(
            table(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                customCode=custom,
                version=version,
            )
        )
        if options:
            fields["builtinOptions"] = options
            fields["builtinOptionsType"] = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        index = len(self.model.operatorCodes) - 1
        self.table.operators.append(table("Operator", opcodeIndex=index, inputs=inputs, outputs=outputs, **fields))
        return outputs[0] if outputs else None

    def give(self, *outputs):
        self.table.outputs = list(outputs)
        return self

    def packed(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, path="m.tflite"):
        Path(path).write_bytes(self.packed())
        return path


def lite_runtime(path, feeds):
    """A function that runs it once more."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    for port in interpreter.get_input_details():
        interpreter.resize_tensor_input(port["index"], feeds[port["name"]].shape)
    interpreter.allocate_tensors()

    def run():
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], feeds[port["name"]])
        interpreter.invoke()
        return {port["name"]: interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()}

    return run


def expect_same(graph, feeds=None, tolerance=1e-5, **settings):
    """Quantized outputs may differ by a step, since TFLite rounds halves away from zero. Gives the session."""
    feeds = feeds or graph.feeds
    session = minnow.Session(graph.save(), **settings)
    actual, expected = session.run(feeds), lite_runtime("m.tflite", feeds)()
    assert list(actual) == list(expected)
    for index, (name, array) in zip(graph.table.outputs, expected.items(), strict=True):
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape)
        step = 1 if graph.table.tensors[index].quantization else tolerance
        np.testing.assert_allclose(np.float64(actual[name]), np.float64(array), rtol=tolerance, atol=step)
    return session
