"""Protobuf's encodings that the onnx package does not write, but that other writers may."""

import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import parse

import minnow

FLOAT, INT8, INT64, DOUBLE = (getattr(onnx.TensorProto, name) for name in ("FLOAT", "INT8", "INT64", "DOUBLE"))


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(8 * number) + varint(value)
    if isinstance(value, float):
        return varint(8 * number + 5) + struct.pack("<f", value)
    return varint(8 * number + 2) + varint(len(value)) + value


def model_with(graph_fields):
    """A second graph field, which the parser must merge with the first."""
    model = parse("() => (y) { y = Identity(w) }")
    Path("m.onnx").write_bytes(model.SerializeToString() + field(7, graph_fields))
    return "m.onnx"


def weights(data_type, fields):
    return model_with(field(5, field(8, b"w") + field(1, 2) + field(2, data_type) + fields))


PAIR = struct.pack("<2f", 1.5, -2)
UNKNOWN = field(99, 1) + field(99, 1.0) + field(99, b"\xff") + varint(8 * 99 + 1) + bytes(8)
ENCODINGS = {
    "packed floats": (FLOAT, field(4, PAIR), [1.5, -2]),
    "unpacked floats": (FLOAT, field(4, 1.5) + field(4, -2.0), [1.5, -2]),
    "both at once": (FLOAT, field(4, PAIR[:4]) + field(4, b"") + field(4, -2.0), [1.5, -2]),
    "negative varints": (INT64, field(7, varint(-(2**63))) + field(7, -1), [-(2**63), -1]),
    "int8 in int32_data": (INT8, field(5, varint(-128) + varint(127)), [-128, 127]),
    "packed dims": (FLOAT, field(1, varint(1) + varint(1)) + field(9, PAIR), [[[1.5]], [[-2]]]),
    "the last scalar wins": (INT64, field(9, bytes(16)) + field(2, FLOAT) + field(9, PAIR), [1.5, -2]),
    "unknown fields": (FLOAT, UNKNOWN + field(9, PAIR), [1.5, -2]),
    "wrong wire types": (FLOAT, field(4, PAIR) + field(2, b"x") + field(9, 1) + field(4, 1) + field(1, 1.0), [1.5, -2]),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_an_encoding_is_read_as_protobuf_reads_it(name):
    data_type, fields, expected = ENCODINGS[name]
    path = weights(data_type, fields)
    assert onnx.numpy_helper.to_array(onnx.load(path).graph.initializer[0]).tolist() == expected
    assert minnow.Session(path).run({})["y"].tolist() == expected


@pytest.mark.parametrize("number", [9, 10])
def test_weights_are_read_at_any_alignment(number):
    for shift in range(8):
        path = weights(DOUBLE, field(99, bytes(shift)) + field(number, np.float64([1.5, -2]).tobytes()))
        assert minnow.Session(path).run({})["y"].tolist() == [1.5, -2]


@pytest.mark.parametrize(
    "fields",
    [field(4, PAIR[:7]), field(7, b"\x80"), field(7, b"\x80" * 10 + b"\1"), varint(8 * 9 + 2) + varint(2**31), b"\0"],
)
def test_a_malformed_field_is_refused(fields):
    with pytest.raises(minnow.Error, match="cut off or damaged"):
        minnow.Interpreter(weights(FLOAT, fields))


def test_messages_cannot_nest_deeper_than_the_stack():
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    with pytest.raises(minnow.Error, match="nested more than 100 deep"):
        minnow.Interpreter(model_with(graph))
