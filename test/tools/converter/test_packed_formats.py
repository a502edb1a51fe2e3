"""Packed codes, GGUF's blocks and the small types, beside the onnx package's reference."""

import numpy as np
import onnx
import pytest
from models import parse
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_suite import SMALL_TYPES
from single_ops import expect_equal, open_session

import minnow

WITH_CODEBOOKS = [name for name in GGUF_FORMATS if name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3"))]


def dequantizing(name, constant):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = np.random.default_rng(0).integers(256, size=6 * size, dtype=np.uint8)
    node = f'y = DequantizePacked <format = "{name}", shape = [3, {2 * elements}]> (x)'
    if constant:
        return parse(f"() => (y) {{ {node} }}", 29, x=x), {}
    return parse(f"(uint8[{x.size}] x) => (y) {{ {node} }}", 29), {"x": x}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Some of the seeded scales are NaN.
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("name", [name for name in GGUF_FORMATS if name not in WITH_CODEBOOKS])
def test_ggufs_blocks_are_decoded(name, constant):
    model, feeds = dequantizing(name, constant)
    expect_equal(open_session(model).run(feeds), ReferenceEvaluator(model).run(None, feeds))


def test_a_format_with_a_codebook_is_refused():
    with pytest.raises(minnow.Error, match='format "iq2_xxs" is not supported'):
        open_session(dequantizing("gguf:iq2_xxs", constant=True)[0])


@pytest.mark.parametrize("words", [2, 12], ids=["uint8", "uint32"])
@pytest.mark.parametrize(("radix", "size"), [(8, 1), (3, 5), (5, 27), (256, 7)])
def test_codes_are_packed_and_unpacked(radix, size, words):
    grouping = f"radix = {radix}, group_size = {size}, axis = 0"
    text = f"""(uint8[n,2] x) => (p, y) {{
        p = Pack <{grouping}, output_type = {words}> (x) y = Unpack <{grouping}> (p, count) }}"""
    model = parse(text, 29, count=np.int64(61))
    x = np.random.default_rng(0).integers(radix, size=(61, 2), dtype=np.uint8)
    expect_equal(open_session(model).run({"x": x}), [ReferenceEvaluator(model).run(["p"], {"x": x})[0], x])


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("number", SMALL_TYPES, ids=onnx.TensorProto.DataType.Name)
def test_weights_of_a_small_type_are_read(number, raw):
    dtype = helper.tensor_dtype_to_np_dtype(number)
    codes = np.arange(1, 1 << {23: 4, 25: 2, 26: 2, 27: 6, 28: 6}.get(number, 8), dtype=np.uint8)
    values = codes.view(dtype)
    values = values[np.isfinite(values.astype(np.float32))]
    model = parse("() => (y) { y = Cast <to = 1> (w) }", 29)
    stored = onnx.numpy_helper.from_array(values, "w") if raw else helper.make_tensor("w", number, values.shape, values)
    model.graph.initializer.append(stored)
    np.testing.assert_array_equal(open_session(model).run({})["y"], values.astype(np.float32), strict=True)
