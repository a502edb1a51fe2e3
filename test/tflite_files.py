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
    """Takes a NumPy type, or the name of one of TFLite's."""
    return getattr(schema.TensorType, dtype if isinstance(dtype, str) else np.dtype(dtype).name.upper())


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

    def packed_constant(self, codes, bits, **fields):
        """Signed integers of 2 or 4 bits, the first in the low bits of its byte."""
        groups = (np.int8(codes).view(np.uint8) & (1 << bits) - 1).reshape(-1, 8 // bits)
        data = np.bitwise_or.reduce(groups << np.arange(0, 8, bits, dtype=np.uint8), axis=1)
        index = self.constant(data, shape=np.shape(codes), **fields)
        self.table.tensors[index].type = type_code(f"INT{bits}")
        return index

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
            name = type(options).__name__[:-1]
            union = "" if hasattr(schema.BuiltinOptions, name) else "2"
            fields[f"builtinOptions{union}"] = options
            fields[f"builtinOptions{union}Type"] = getattr(getattr(schema, f"BuiltinOptions{union}"), name)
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
    """A function that runs it once more, on these feeds or on others."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)

    def run(feeds=feeds):
        for port in interpreter.get_input_details():
            interpreter.resize_tensor_input(port["index"], feeds[port["name"]].shape)
        interpreter.allocate_tensors()
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], feeds[port["name"]])
        interpreter.invoke()
        return {port["name"]: interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()}

    return run


def in_parts(array):
    """Minnow holds a complex tensor as floats, with a last axis of 2."""
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


def expect_same(graph, *runs, tolerance=1e-5, step=1, **settings):
    """Gives both runtimes each set of feeds in turn, or else the graph's own, and returns Minnow's session.

    Quantized outputs may differ by a `step`, since TFLite rounds halves away from zero.
    """
    session, reference = minnow.Session(graph.save(), **settings), lite_runtime("m.tflite", graph.feeds)
    for feeds in runs or [graph.feeds]:
        actual, expected = session.run({name: in_parts(array) for name, array in feeds.items()}), reference(feeds)
        assert list(actual) == list(expected)
        for index, name in zip(graph.table.outputs, expected, strict=True):
            array = in_parts(expected[name])
            assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape)
            if array.dtype.kind == "f":
                np.testing.assert_allclose(actual[name], array, rtol=tolerance, atol=tolerance)
            elif graph.table.tensors[index].quantization:
                np.testing.assert_allclose(np.int64(actual[name]), array, rtol=0, atol=step)
            else:
                np.testing.assert_array_equal(actual[name], array)
    return session
