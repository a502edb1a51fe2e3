import numpy as np
import onnx
import pytest
from models import parse, save

import minnow


def expect_like_searchsorted(session, feeds, values, boundaries, right):
    expected = np.searchsorted(boundaries, values, "right" if right else "left").astype(np.int32)
    np.testing.assert_array_equal(session.run(feeds)["y"], expected, strict=True)


@pytest.mark.parametrize("right", [0, 1])
def test_floats_at_equals_infinities_and_nan(backend, right):
    boundaries = np.float32([-1, 0.5, 0.5, 7])
    save(f"(float[2,4] x) => (int32[2,4] y) {{ y = minnow.Bucketize <right = {right}> (x, b) }}", b=boundaries)
    x = np.float32([[-np.inf, -1, 0, 0.5], [7, 8, np.inf, np.nan]])
    expect_like_searchsorted(minnow.Session("m.onnx", backend=backend, strict=True), {"x": x}, x, boundaries, right)


@pytest.mark.parametrize(
    ("name", "x", "boundaries"),
    [
        ("int32", np.int32([-3, 0, 1, 2]), np.float32([-0.5, 1.5])),
        ("uint8", np.uint8([0, 100, 200, 255]), np.int64([-1, 200, 300])),
        ("float16", np.float16([0.1, 0.2, 1, 2048]), np.float32([0.1, 2049])),
    ],
)
def test_the_boundaries_may_have_another_type(name, x, boundaries):
    save(f"({name}[4] x) => (int32[4] y) {{ y = minnow.Bucketize(x, b) }}", b=boundaries)
    expect_like_searchsorted(minnow.Session("m.onnx"), {"x": x}, x, boundaries, False)


def test_input_and_boundaries_each_have_their_own_quantization(backend):
    text = """(uint8[256] q) => (int32[256] y) {
        x = DequantizeLinear(q, x_scale, x_zero)
        b = DequantizeLinear(edges, b_scale, b_zero)
        y = minnow.Bucketize <right = 1> (x, b) }"""
    edges = np.int8([-100, -7, 0, 5, 90])
    scales = {"x_scale": np.float32(0.125), "b_scale": np.float32(0.25)}
    save(text, edges=edges, x_zero=np.uint8(120), b_zero=np.int8(-3), **scales)
    session = minnow.Session("m.onnx", backend=backend, strict=True)
    q = np.arange(256, dtype=np.uint8)
    expect_like_searchsorted(session, {"q": q}, (q - 120.0) * 0.125, (edges + 3.0) * 0.25, True)
    assert len([kernel for kernel in session.kernels if kernel.nodes]) == 1


@pytest.mark.parametrize(
    ("boundaries", "attribute", "version", "cause"),
    [
        ([2, 1], "", 1, "must ascend"),
        ([[1, 2]], "", 1, r"\[1, 2\]"),
        ([1, 2], "<right = 2>", 1, "right"),
        ([1, 2], "", 2, "only version 1"),
    ],
)
def test_a_wrong_node_is_refused(boundaries, attribute, version, cause):
    model = parse(
        f"(float[3] x) => (int32[3] y) {{ y = minnow.Bucketize {attribute} (x, b) }}", b=np.float32(boundaries)
    )
    next(opset for opset in model.opset_import if opset.domain == "minnow").version = version
    onnx.save(model, "m.onnx")
    with pytest.raises(minnow.Error, match=cause):
        minnow.Session("m.onnx")
