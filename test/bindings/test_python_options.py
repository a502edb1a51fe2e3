"""Tests that options reach C++ as typed values, and that an error names the option as its caller spelled it."""

import enum
import math
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import parse, save, seeded

import minnow
from minnow._runtime import Options

NEGATE = "(float[n,m] x) => (float[n,m] y) { y = Neg(x) }"
ODD_NAMES = ["a=b", "a,b", "a:0", "--threads=0", "[a,b]", "a b=1x2"]

WRONG_SESSION_OPTIONS = [
    ("backend", "metal", 'takes cpu, vulkan, opencl or auto, not "metal"'),
    ("device", -1, "must be at least 0, not -1"),
    ("threads", 0, "must be at least 1, not 0"),
    ("threads", 2**40, "must be at most 2147483647, not 1099511627776"),
    ("cores", "little", 'takes big|all, not "little"'),
    ("spin_microseconds", -1, "must be at least 0, not -1"),
    ("precision", "fp16", 'takes high|low, not "fp16"'),
    ("tune", "all", 'takes none|fast|wide|heavy, not "all"'),
    ("tune_seconds", -0.5, "must be at least 0, not -0.5"),
    ("tune_seconds", math.nan, "must be at least 0, not nan"),
    ("storage", "texture", 'takes auto|image|buffer, not "texture"'),
]
WRONG_QUANTIZER_OPTIONS = [
    ("method", "mse", 'takes minmax|percentile|kl, not "mse"'),
    ("percentile", 10, "must be at least 50, not 10"),
    ("percentile", 101, "must be at most 100, not 101"),
    ("max_error", -1, "must be at least 0, not -1"),
    ("threads", 0, "must be at least 1, not 0"),
]


def value_error(call, *arguments, **options):
    with pytest.raises(ValueError, match=r"^\w") as raised:
        call(*arguments, **options)
    return str(raised.value)


def flag(keyword):
    return "--" + keyword.replace("_", "-")


def dense_layer(name="x", path="m.onnx"):
    model = parse("(float[n,64] x) => (float[n,64] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(seeded(64, 64), "w"))
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.output[0].name = model.graph.node[0].output[0] = f"{name}.out"
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(("keyword", "value", "cause"), WRONG_SESSION_OPTIONS)
def test_a_session_option_has_one_rule_under_both_names(cli, keyword, value, cause):
    assert value_error(minnow.Session, save(NEGATE), **{keyword: value}) == f"{keyword} {cause}"
    assert value_error(minnow.check, "m.onnx", **{keyword: value}) == f"{keyword} {cause}"
    assert f"error: {flag(keyword)} {cause} " in cli("run", "m.onnx", f"{flag(keyword)}={value}", status=2).stderr


@pytest.mark.parametrize(("keyword", "value", "cause"), WRONG_QUANTIZER_OPTIONS)
def test_a_quantizer_option_has_one_rule_under_both_names(cli, keyword, value, cause):
    assert value_error(minnow.quantize, "m.onnx", "q.minnow", "w8", **{keyword: value}) == f"{keyword} {cause}"
    result = cli("quantize", "m.onnx", "-o", "q.minnow", "--mode", "w8", f"{flag(keyword)}={value}", status=2)
    assert f"error: {flag(keyword)} {cause} " in result.stderr


@pytest.mark.parametrize("keyword", sorted(Options.__annotations__.keys() - {"shapes", "outputs", "states"}))
def test_every_session_keyword_is_read_and_may_be_none(keyword):
    assert value_error(minnow.Session, save(NEGATE), **{keyword: object()}).startswith(f"{keyword} must be ")
    minnow.Session("m.onnx", **{keyword: None})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": []}, "backend needs at least one of cpu, vulkan, opencl or auto"),
        ({"threads": 2.5}, "threads must be an integer, not 2.5"),
        ({"threads": True}, "threads must be an integer, not True"),
        ({"strict": "no"}, "strict must be True or False, not 'no'"),
        ({"seed": -1}, "seed must be an integer from 0 to 2**64 - 1, not -1"),
    ],
)
def test_a_session_refuses_a_value_of_another_type(options, message):
    assert value_error(minnow.Session, save(NEGATE), **options) == message


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        (None, {}, "mode must be a string, not None"),
        ("static", {}, 'mode="static" needs calibration, a folder of images or arrays'),
        ("w8", {"percentile": 99}, 'percentile needs method="percentile"'),
        ("w8", {"std": (1, 0, 1)}, "std must be positive and finite, not 1, 0, 1"),
        ("w8", {"mean": "1,2,3"}, "mean must be a sequence of numbers, not '1,2,3'"),
    ],
)
def test_quantize_names_its_keywords(mode, options, message):
    assert value_error(minnow.quantize, "m.onnx", "q.minnow", mode, **options) == message


def test_a_value_may_be_a_numpy_scalar_an_enum_or_a_tuple():
    word = enum.StrEnum("word", ["cpu", "high"])
    numbers = {"threads": np.int64(1), "seed": np.uint64(2**64 - 1), "tune_seconds": np.float32(1), "strict": np.True_}
    for backend in (word.cpu, ("cpu", "vulkan"), "cpu,vulkan"):
        session = minnow.Session(save(NEGATE), backend=backend, precision=word.high, **numbers)
        assert session.device.startswith("cpu (")
        assert session.device.endswith(", 1 thread)")
    minnow.Session("m.onnx", strict=0, tune_seconds=3)
    minnow.quantize(dense_layer(), "q.minnow", "w8", mean=np.float32([0.5]), std=(2,), threads=np.int32(1))


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_name_stays_text(name):
    shapes = {name: (np.int64(3), 64)}
    minnow.convert(dense_layer(name), "m.minnow", shapes=shapes)
    assert minnow.Interpreter("m.minnow").inputs[0].shape == (3, 64)
    session = minnow.Session("m.onnx", shapes=shapes, outputs=[f"{name}.out"])
    assert session.run({name: seeded(3, 64)})[f"{name}.out"].shape == (3, 64)
    assert minnow.check("m.onnx", shapes=shapes)
    assert minnow.quantize("m.onnx", "q.minnow", "w8", shapes=shapes, progress=False).error < 0.02


@pytest.mark.parametrize("kind", [str, Path])
def test_a_path_that_looks_like_a_flag_stays_a_path(kind):
    Path("--a=b,c").mkdir()
    np.save("--a=b,c/x.npy", seeded(4, 64))
    minnow.convert(kind(dense_layer(path="-m.onnx")), kind("-o"))
    assert minnow.quantize(kind("-o"), kind("--help"), "static", calibration=kind("--a=b,c"), progress=False).layers
    minnow.Session(kind("-o"), backend="vulkan", cache=kind("--strict"))
    assert Path("--help").is_file()
    assert Path("--strict").is_file()
