"""Which of TFLite's ops and options the importer knows, against LiteRT's schema and its op resolver."""

import re

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from conftest import ROOT
from flatbuffers import flexbuffers
from models import seeded
from test_tflite_ops import CASES
from tflite_files import Graph, options, schema

import minnow

IMPORTER = ROOT / "tools/converter/tflite"
SOURCES = "".join(path.read_text() for path in IMPORTER.rglob("*.cpp"))
LOWERED = set(re.findall(r'\{"([A-Z]\w+)",', SOURCES))
BUILTINS = {name for name in vars(schema.BuiltinOperator) if name.isupper()} - {"CUSTOM"}

# The builtin ops that LiteRT runs and Minnow refuses, each with the reason.
REFUSED = {
    "SKIP_GRAM": "It takes and gives strings",
    "HASHTABLE": "LiteRT's tables have strings as their keys or as their values",
    "HASHTABLE_FIND": "It needs a HASHTABLE",
    "HASHTABLE_IMPORT": "It needs a HASHTABLE",
    "HASHTABLE_SIZE": "It needs a HASHTABLE",
}


def alone(op, table=None, **fields):
    graph = Graph()
    return graph.give(graph.op(op, [graph.input(seeded(1, 2, 2, 1))], table, **fields))


def litert_has(op):
    try:
        Interpreter(model_content=alone(op).packed())
    except ValueError as error:
        return "Didn't find op" not in str(error)
    return True


def test_each_builtin_that_litert_runs_is_lowered_or_has_a_reason():
    assert {op for op in BUILTINS - LOWERED if litert_has(op)} == set(REFUSED)


@pytest.mark.parametrize("op", REFUSED)
def test_an_op_is_refused_by_name(op):
    with pytest.raises(minnow.Error, match=rf"\({op}\): the op is not supported"):
        minnow.Interpreter(alone(op).save())


def test_the_manual_and_the_tests_have_every_op(manual):
    tests = "".join(path.read_text() for path in (ROOT / "test/tools/converter").glob("test_tflite*.py"))
    assert len(LOWERED) > 150
    assert (LOWERED | set(REFUSED)) - set(re.findall(r"\w+", manual("tflite.md"))) == set()
    assert LOWERED - {case.id for case in CASES} - set(re.findall(r"\w+", tests)) == set()


def option_tables():
    """Yields the name and the fields of each table of options in the importer's schema, with LiteRT's name for it."""
    text = (IMPORTER / "tflite.fbs").read_text()
    for ours, theirs in ("Options", schema.BuiltinOptions), ("MoreOptions", schema.BuiltinOptions2):
        names = {number: name for name, number in vars(theirs).items() if isinstance(number, int) and name[0] != "_"}
        for name, number in re.findall(r"(\w+) = (\d+)", re.search(rf"union {ours} {{(.*?)}}", text, re.S)[1]):
            fields = re.search(rf"table {name} {{(.*?)}}", text, re.S)[1].split(";")[:-1]
            yield name, [field.strip() for field in fields], names[int(number)]


def test_the_importer_knows_every_option_and_reads_each_that_matters():
    class Counter:
        def StartObject(self, count):
            self.count = count

    for name, fields, theirs in option_tables():
        getattr(schema, f"{theirs}Start")(counter := Counter())
        assert len(fields) == counter.count, name
        unread = [field for field in fields if not re.search(rf"[.>]{field.split(':')[0]}\(\)", SOURCES)]
        assert [field for field in unread if "(deprecated)" not in field] == [], name


@pytest.mark.parametrize(("op", "kind", "known"), [("SOFTMAX", "Softmax", 1), ("EXP", "Exp", 0)])
def test_an_option_of_a_later_schema_is_refused(op, kind, known):
    def pack(builder):
        builder.StartObject(known + 1)
        builder.PrependBoolSlot(known, True, False)
        return builder.EndObject()

    table = options(kind)
    minnow.Interpreter(alone(op, table).save())
    table.Pack = pack
    with pytest.raises(minnow.Error, match=rf"\({op}\): field {known} of its options is not known"):
        minnow.Interpreter(alone(op, table).save())


@pytest.mark.parametrize(
    ("op", "table", "message"),
    [
        ("MAX_POOL_2D", options("Pool2D", padding=2), "its padding is not known"),
        ("FULLY_CONNECTED", options("FullyConnected", weightsFormat=2), "the format of its weights is not known"),
        ("LSTM", options("LSTM", kernelType=2), "its kernel is not known"),
        ("L2_NORMALIZATION", options("L2Norm", activation=6), "the activation 6 is not known"),
        ("SHAPE", options("Shape", outType=schema.TensorType.INT64), "its options ask for INT64"),
    ],
)
def test_a_value_of_an_option_that_cannot_be_honoured_is_refused(op, table, message):
    with pytest.raises(minnow.Error, match=message):
        minnow.Interpreter(alone(op, table).save())


def test_an_unknown_option_of_a_custom_op_is_refused():
    settings = np.frombuffer(flexbuffers.Dumps({"num_classes": 1, "sigma": 0.5}), np.uint8)
    with pytest.raises(minnow.Error, match='its option "sigma" is not known'):
        minnow.Interpreter(alone("TFLite_Detection_PostProcess", customOptions=settings).save())
