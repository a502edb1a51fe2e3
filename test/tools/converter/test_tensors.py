"""Every type, the least and the greatest rank, and empty tensors, beside NumPy."""

import numpy as np
import onnx
import pytest
from models import parse, seeded
from single_ops import expect_equal, open_session

import minnow

pytestmark = pytest.mark.filterwarnings("ignore::minnow.FallbackWarning")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = {name: name for name in ["bool", "float16", *INTEGERS]} | {"float32": "float", "float64": "double"}


def extremes(name):
    if name == "bool":
        return np.array([False, True, True])
    limits = np.iinfo(name) if name in INTEGERS else np.finfo(name)
    return np.array([limits.min, limits.max, 1], name)


@pytest.mark.parametrize("name", TYPES)
def test_a_type_keeps_its_extremes_through_moves_and_comparisons(name):
    x = extremes(name)
    text = f"""({TYPES[name]}[3] x) => ({TYPES[name]}[2] y, bool[3] same) {{
        all = Concat <axis = 0> (x, c) y = Gather(all, places) same = Equal(x, c) }}"""
    outputs = open_session(parse(text, c=x[[1, 0, 2]], places=[0, 3])).run({"x": x})
    np.testing.assert_array_equal(outputs["y"], x[:2], strict=True)
    assert outputs["same"].tolist() == [False, False, True]


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_are_exact_and_wrap(name):
    x = extremes(name)
    text = f"({name}[3] x) => (a, b, c, d) {{ a = Add(x, k) b = Mul(x, k) c = Div(x, k) d = Max(x, k) }}"
    k = np.array(3, name)
    quotients = np.array([abs(value) // 3 * (1 if value > 0 else -1) for value in x.tolist()], name)
    expect_equal(open_session(parse(text, k=k)).run({"x": x}), [x + k, x * k, quotients, np.maximum(x, k)])


@pytest.mark.parametrize("name", TYPES)
def test_a_cast_reaches_every_type(name):
    x = np.float32([0, 1, 2.75, 100])
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))
    model = parse(f"(float[4] x) => ({TYPES[name]}[4] y, z) {{ y = Cast <to = {to}> (x) z = Cast <to = 11> (y) }}")
    expect_equal(open_session(model).run({"x": x}), [x.astype(name), x.astype(name).astype(np.float64)])


def test_bfloat16_crosses_as_float32_and_rounds_to_even():
    model = parse("(bfloat16[2] x) => (bfloat16[2] y) { k = Cast <to = 16> (one) y = Add(x, k) }", one=np.float32(1))
    assert open_session(model).run({"x": [256, 258]})["y"].tolist() == [256, 260]


@pytest.mark.parametrize("shape", [(), (2, 1, 3, 2, 1, 2, 3, 2), (0,), (3, 0, 2)], ids=str)
@pytest.mark.parametrize("dynamic", [False, True])
def test_any_rank_and_empty_tensors_run(backend, shape, dynamic):
    sizes = ",".join(f"n{axis}" if dynamic else str(size) for axis, size in enumerate(shape))
    text = f"""(float{f"[{sizes}]" if shape else ""} x) => (y, total) {{
        t = Transpose(x) e = Exp(t) y = Add(e, t) total = ReduceSum <keepdims = 0> (y) }}"""
    x = seeded(*shape)
    y = np.exp(x.T) + x.T
    expect_equal(open_session(parse(text), backend=backend).run({"x": x}), [y, y.sum()])


def test_a_matmul_over_an_empty_axis_is_zero(backend):
    session = open_session(parse("(float[2,k] a, float[k,3] b) => (y) { y = MatMul(a, b) }"), backend=backend)
    for k in (4, 0):
        expect_equal(session.run({"a": seeded(2, k), "b": seeded(k, 3)}), [seeded(2, k) @ seeded(k, 3)])


def test_rank_9_is_refused():
    with pytest.raises(minnow.Error, match="9 axes in a tensor"):
        open_session(parse("(float[1,1,1,1,1,1,1,1] x) => (y) { y = Unsqueeze(x, axes) }", axes=[0]))
