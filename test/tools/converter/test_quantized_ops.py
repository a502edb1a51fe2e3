"""Quantized models as ONNX Runtime's tools write them, and its ops for those."""

import logging

import numpy as np
import onnx
import pytest
from models import parse, save, seeded
from onnxruntime import quantization
from single_ops import build, case, expect_equal, open_session, run_onnx_runtime

import minnow

RANDOM = np.random.default_rng(0)


def codes(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 256, shape).astype(dtype)


def steps(scale, zero, dtype=np.uint8):
    return np.float32(scale), dtype(zero)


def scales(*shape):
    return RANDOM.uniform(0.01, 0.02, shape).astype(np.float32)


def contributed(op, *inputs, **attributes):
    return case(f"com.microsoft.{op}", *inputs, **attributes)


def expect_within_a_step(outputs, expected):
    """A value near a tie may go either way."""
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        if wanted.dtype.itemsize > 1:
            expect_equal({"y": actual}, [wanted])
            continue
        distance = np.abs(actual.astype(int) - wanted)
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        assert distance.max() <= 1
        assert distance.mean() < 0.05


A, B, Y = steps(0.021, 120), steps(0.033, 7), steps(0.047, 100)
FEATURE_MAP = codes(1, 6, 5, 7)
# Weights of 7 bits, since ONNX Runtime's own sums saturate without VNNI.
SIGNED = codes(40, 9, dtype=np.int8) // 2
# fmt: off
CASES = [
    case("ConvInteger", FEATURE_MAP, codes(4, 3, 3, 3), np.uint8(9), np.uint8(200), pads=[1, 1, 1, 1], group=2),
    case("ConvInteger", codes(1, 150, 9, 9), codes(20, 150, 3, 3), np.uint8(9)),  # Its sums are too long for a float32.
    case("MatMulInteger", codes(3, 40), SIGNED, np.uint8(3)),
    case("MatMulInteger", codes(3, 3000), codes(3000, 2)),  # Its sums are too long for a float32.
    case("MaxPool", FEATURE_MAP.astype(np.int8), kernel_shape=[2, 3], pads=[1, 1, 0, 1]),
    case("QLinearConv", FEATURE_MAP, *A, codes(8, 6, 3, 3, dtype=np.int8) // 2, scales(8) / 9, np.zeros(8, np.int8), *Y,
         RANDOM.integers(-999, 999, 8, np.int32), pads=[1, 0, 1, 2]),
    case("QLinearMatMul", codes(2, 3, 40), *A, SIGNED, scales(9) / 9, np.zeros(9, np.int8), *Y),
    contributed("DynamicQuantizeMatMul", (3, 40), SIGNED, scales(9), None, (9,)),
    contributed("GatherBlockQuantized", codes(5, 16), np.int64([[4, 0]]), scales(5, 2), block_size=16),
    contributed("GatherBlockQuantized", codes(5, 32), np.int64([1]), scales(5, 4), codes(5, 2), block_size=16),
    contributed("GatherBlockQuantized", codes(5, 32), np.int64([-1]), scales(5, 2), codes(5, 2), block_size=16, bits=8),
    contributed("MatMulIntegerToFloat", codes(3, 40), SIGNED, A[0], scales(9), A[1], None, (9,)),
    contributed("MatMulNBits", (2, 3, 64), codes(9, 2, 16), scales(18), K=64, N=9, block_size=32, bits=4),
    contributed("MatMulNBits", (1, 40), codes(9, 3, 8), scales(9, 3), codes(9, 2), None, (9,), K=40, N=9, block_size=16,
                bits=4),
    contributed("MatMulNBits", (5, 32), codes(9, 2, 16), scales(9, 2), codes(9, 2), K=32, N=9, block_size=16, bits=8),
    contributed("QGemm", codes(3, 40), *A, SIGNED.T, scales(9) / 9, np.zeros(9, np.int8),
                RANDOM.integers(-999, 999, 9, np.int32), *Y, transB=1),
    contributed("QLinearAdd", FEATURE_MAP, *A, codes(6, 1, 1), *B, *steps(0.071, 20)),
    contributed("QLinearAveragePool", FEATURE_MAP, *A, *B, kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    contributed("QLinearGlobalAveragePool", FEATURE_MAP, *A, *steps(0.0071, 99), channels_last=1),
    contributed("QLinearLeakyRelu", FEATURE_MAP, *A, *Y, alpha=0.3),
    contributed("QLinearMul", FEATURE_MAP, *A, codes(1, 6, 5, 7), *B, *steps(0.17, 128)),
    contributed("QLinearSigmoid", FEATURE_MAP, *A, *steps(1 / 256, 0)),
    contributed("QLinearSoftmax", codes(4, 9), *A, *steps(1 / 256, 0), axis=-1, opset=13),
]
# fmt: on


def with_constants(quantized):
    """All inputs are constant but the first, or for a Gather the second."""
    model, feeds = build(quantized, dynamic=False)
    kept = "x1" if "Gather" in quantized[0] else "x0"
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in feeds.items() if name != kept)
    for port in [port for port in model.graph.input if port.name != kept]:
        model.graph.input.remove(port)
    if "Softmax" in quantized[0]:
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("opset", 13))
    return model, {kept: feeds[kept]}


@pytest.mark.parametrize("quantized", CASES)
def test_each_op_is_like_onnx_runtimes(quantized):
    model, feeds = with_constants(quantized)
    expect_within_a_step(open_session(model).run(feeds), run_onnx_runtime(model, feeds))


def test_blocks_of_4_bits_stay_quantized(backend):
    model = parse(
        """(int64[3] ids) => (float[3,64] y) {
            rows = com.microsoft.GatherBlockQuantized <block_size = 32> (table, ids, steps)
            w = DequantizeLinear <axis = 0, block_size = 32> (table, steps_down)
            y = MatMul(rows, w) }""",
        steps=scales(64, 2),
        steps_down=scales(2, 64),
    )
    model.graph.initializer.append(
        onnx.helper.make_tensor("table", onnx.TensorProto.INT4, [64, 64], codes(2048).tobytes(), raw=True)
    )
    feeds = {"ids": np.int64([5, 63, 0])}
    session = open_session(model, backend=backend, strict=True)
    expect_equal(session.run(feeds), run_onnx_runtime(model, feeds))
    assert [kernel.name for kernel in session.kernels if kernel.nodes] == [
        "gather",
        "matmul_w4" if backend == "cpu" else "matmul",
    ]


def network():
    text = """(float[1,3,12,12] x) => (float[1,10] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
        b = Relu(a)
        c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
        d = Conv <pads = [1, 1, 1, 1], group = 16> (c, w2)
        e = Sigmoid(d)
        f = Mul(d, e)
        g = Add(f, c)
        h = Concat <axis = 1> (g, c)
        i = Conv(h, w3)
        j = GlobalAveragePool(i)
        k = Flatten(j)
        y = Gemm <transB = 1> (k, w4, b4) }"""
    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 1, 3, 3), "w3": (24, 32, 1, 1), "w4": (10, 24), "b4": (10,)}
    return save(text, "float.onnx", **{name: seeded(*shape) / 2 for name, shape in shapes.items()})


class Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("form", ["QDQ", "QDQ signed", "QOperator", "dynamic"])
def test_what_onnx_runtimes_quantizer_writes_runs_on_integer_kernels(form, backend, caplog):
    caplog.set_level(logging.ERROR)
    feeds = {"x": seeded(1, 3, 12, 12)}
    if form == "dynamic":
        quantization.quantize_dynamic(network(), "m.onnx", weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(
            network(),
            "m.onnx",
            Reader(feeds),
            quantization.QuantFormat[form.split()[0]],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QInt8 if "signed" in form else quantization.QuantType.QUInt8,
        )
    session = minnow.Session("m.onnx", backend=backend, strict=True)
    (expected,) = run_onnx_runtime(onnx.load("m.onnx"), feeds)
    np.testing.assert_allclose(session.run(feeds)["y"], expected, atol=np.ptp(expected) / 200)
    assert not any(kernel.reason for kernel in session.kernels)
    if backend == "cpu":
        heavy = [
            kernel.name
            for kernel in session.kernels
            if any(word in kernel.name for word in ("conv", "depthwise", "matmul"))
        ]
        assert len(heavy) == 4
        assert all("_int8" in name for name in heavy)


def test_scales_that_do_not_fit_are_an_error_that_names_the_node():
    save("() => (float[4,6] y) { [bad] y = DequantizeLinear <axis = 1> (w, s) }", w=codes(4, 6), s=scales(4))
    with pytest.raises(minnow.Error, match=r'node "bad".*scales \[1, 4\].*do not fit weights \[4, 6\]'):
        minnow.Session("m.onnx")


@pytest.mark.parametrize(
    "node",
    [
        case(
            "com.microsoft.QAttention",
            *(codes(2, 3, 8), codes(8, 24) // 2, seeded(24), np.float32(0.01), scales(24), np.int32([3, 2])),
            *(np.uint8(120), codes(24) // 2),
            num_heads=2,
        ),
        case(
            "com.microsoft.QEmbedLayerNormalization",
            *(np.int32([[4, 0, 8]]), np.int32([[0, 1, 1]]), codes(9, 8), codes(5, 8), codes(2, 8), codes(8), codes(8)),
            *(np.int32([[1, 1, 0]]), *np.float32([0.01, 0.02, 0.03, 0.01, 0.02]), *np.uint8([100, 110, 120, 130, 140])),
            outputs=2,
        ),
        case(
            "com.microsoft.DynamicQuantizeLSTM",
            *(seeded(3, 2, 4), codes(2, 4, 20) // 2, codes(2, 5, 20) // 2, seeded(2, 40), None, None, None, None),
            *(np.float32([0.005, 0.01]), np.uint8([60, 64]), scales(2, 20) / 8, np.full((2, 20), 64, np.uint8)),
            outputs=3,
            hidden_size=5,
            direction="bidirectional",
        ),
    ],
)
def test_a_fused_op_with_quantized_weights(node):
    """ONNX Runtime rounds an LSTM's activations to 8 bits as well."""
    model, feeds = build(node, dynamic=False)
    onnx.save(model, "m.onnx")
    for actual, expected in zip(
        minnow.Session("m.onnx").run(feeds).values(), run_onnx_runtime(model, feeds), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=0.01 if "LSTM" in model.graph.node[-1].op_type else 1e-4)
