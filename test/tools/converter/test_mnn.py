"""Models that MNN's converter has made, beside their sources on ONNX Runtime and LiteRT."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import ROOT
from mnn_files import Net, run_in_32_bits, run_mnn, run_mnn_converter, through_mnn
from models import save, seeded
from single_ops import build, case, run_onnx_runtime

import minnow

X, FEATURE_MAP = (2, 3, 4), (2, 4, 7, 6)


def weights(*shape):
    return seeded(*shape).tolist()


def resize(mode, mapping, **more):
    return case(
        "Resize", FEATURE_MAP, None, [1, 1, 2.0, 1.5], mode=mode, coordinate_transformation_mode=mapping, **more
    )


# fmt: off
CASES = [
    case("Conv", FEATURE_MAP, weights(6, 2, 3, 2), weights(6), group=2, strides=[2, 1], pads=[1, 0, 2, 1]),
    case("Conv", FEATURE_MAP, weights(4, 1, 3, 3), group=4, dilations=[2, 1]),
    case("Conv", FEATURE_MAP, weights(4, 4, 2, 3), strides=[2, 2], auto_pad="SAME_UPPER"),

    case("Conv", FEATURE_MAP, (5, 4, 3, 3), (5,), kernel_shape=[3, 3]),
    case("ConvTranspose", FEATURE_MAP, weights(4, 3, 3, 2), weights(3), strides=[2, 3], pads=[1, 0, 1, 0],
         output_padding=[1, 0]),
    case("ConvTranspose", FEATURE_MAP, weights(4, 1, 4, 4), group=4, strides=[2, 2], pads=[1, 1, 1, 1]),
    case("MaxPool", FEATURE_MAP, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    case("MaxPool", (1, 2, 4, 5, 6), kernel_shape=[2, 3, 3], strides=[2, 1, 2], pads=[0, 1, 1, 0, 1, 1]),
    case("AveragePool", (1, 2, 4, 5, 6), kernel_shape=[2, 3, 3], pads=[0, 1, 1, 0, 1, 1]),
    *(case("AveragePool", FEATURE_MAP, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=flag) for flag in (0, 1)),
    case("MaxPool", X, kernel_shape=[2], strides=[2]),
    case("AveragePool", X, kernel_shape=[3], strides=[1], pads=[1, 0]),
    case("GlobalAveragePool", FEATURE_MAP),
    case("GlobalMaxPool", X),
    case("BatchNormalization", FEATURE_MAP, weights(4), weights(4), weights(4), [1.0, 2, 3, 4]),
    case("InstanceNormalization", FEATURE_MAP, weights(4), weights(4), epsilon=0.01),
    case("LayerNormalization", X, weights(3, 4), weights(3, 4), axis=1),
    case("LRN", FEATURE_MAP, size=3, alpha=0.5),
    case("MatMul", X, weights(4, 5)),
    case("MatMul", X, (2, 4, 5)),
    case("Gemm", (3, 4), weights(5, 4), weights(5), transB=1),
    case("Softmax", FEATURE_MAP, axis=1),
    resize("nearest", "asymmetric", nearest_mode="floor"),
    resize("nearest", "half_pixel"),
    resize("linear", "align_corners"),
    resize("linear", "pytorch_half_pixel"),
    resize("cubic", "half_pixel"),
    case("GridSample", FEATURE_MAP, (2, 3, 3, 2), padding_mode="border", opset=16),
    *(case(op, X) for op in ["Relu", "Sigmoid", "Tanh", "Erf", "Elu", "Selu", "HardSigmoid"]),
    *(case(op, X) for op in ["HardSwish", "Softplus", "Asin", "Sinh", "Size"]),
    case("Gelu", X, approximate="tanh"),
    case("LeakyRelu", X, alpha=0.2),
    case("PRelu", FEATURE_MAP, weights(4, 1, 1)),
    case("Clip", X, min=-0.2, max=0.4, opset=7),
    *(case(op, X, (3, 1)) for op in ["Add", "Sub", "Mul", "Div", "Max", "Less", "GreaterOrEqual"]),
    case("Where", seeded(*X) > 0, X, (4,)),
    case("Cast", seeded(*X) * 9, to=onnx.TensorProto.INT64),
    *(case(f"Reduce{kind}", X, [0, 2], keepdims=0) for kind in ["Sum", "Mean", "Max", "Prod"]),
    case("ArgMax", X, axis=1),
    case("TopK", X, [2], outputs=2, largest=0),
    case("CumSum", X, [1], reverse=1),
    case("Reshape", X, [0, -1]),
    case("Flatten", FEATURE_MAP, axis=2),
    case("Transpose", X, perm=[2, 0, 1]),
    case("Squeeze", (2, 1, 3), [1]),
    case("Unsqueeze", X, [0, 4]),
    case("Concat", X, (2, 1, 4), axis=1),
    case("Split", X, [1, 3], outputs=2, axis=2),
    case("Slice", X, [1, -1], [2**62, -9], [1, 2], [1, -2]),
    case("Pad", X, [0, 1, 2, 1, 0, 1], mode="reflect"),
    case("Expand", (3, 1), [2, 1, 4]),
    case("Tile", X, [1, 2, 2]),
    case("DepthToSpace", FEATURE_MAP, blocksize=2, mode="CRD"),
    case("SpaceToDepth", (1, 2, 4, 6), blocksize=2),
    case("Shape", FEATURE_MAP),
    case("Shape", FEATURE_MAP, start=1, end=-1),
    case("Gather", X, np.int64([[2, 0]]), axis=1),
    case("GatherElements", X, np.int64([[[2, 0]]]), axis=2),
    case("GatherND", X, np.int64([[1, 2], [0, 1]])),
    case("ScatterND", X, np.int64([[1, 2]]), (1, 4)),
    case("NonZero", seeded(*X) > 0),
    case("Trilu", (4, 4)),
    case("Transpose", X),
    case("NegativeLogLikelihoodLoss", (2, 4, 2), np.int64([[1, 0], [3, 2]]), (4,)),
    # Axes that only the run tells.
    case("ReduceSum", X, np.int64([0, -1]), keepdims=0),
    case("CumSum", X, np.array(1)),
    case("Squeeze", (2, 1, 3), np.int64([1])),
    case("Unsqueeze", X, np.int64([0, 4])),
    case("Slice", X, *np.int64([[1, -1], [3, -9], [1, 2], [1, -2]])),
]
# fmt: on


def expect_close(outputs, expected):
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        np.testing.assert_allclose(np.float32(actual), np.float32(wanted), 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("node", CASES)
def test_an_op_from_onnx(node):
    model, feeds = build(node, dynamic=False)
    onnx.save(model, "m.onnx")
    expect_close(run_in_32_bits(through_mnn("m.onnx"), feeds), run_onnx_runtime(model, feeds))


def test_convolutions_along_one_axis_fuse_as_from_onnx():
    text = """(float[1,4,9] x) => (y) { a = Conv <pads = [1, 1]> (x, v) b = LeakyRelu(a)
        c = Conv <pads = [2, 2], dilations = [2]> (b, w) d = Add(c, x) y = Tanh(d) }"""
    feeds = {"x": seeded(1, 4, 9)}
    direct = minnow.Session(save(text, v=seeded(6, 4, 3), w=seeded(4, 6, 3)))
    through = minnow.Session(through_mnn("m.onnx"))
    expect_close(through.run(feeds), direct.run(feeds).values())
    assert [kernel.name for kernel in through.kernels] == [kernel.name for kernel in direct.kernels]


def network():
    """A CNN, and then a transformer's feed-forward layer on its pixels."""
    text = """(float[1,32,h,w] x) => (float[1,?,64] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, first, bias)
        b = Relu(a)
        c = Conv <group = 64, strides = [2, 2]> (b, second)
        d = Reshape(c, shape)
        e = Transpose <perm = [0, 2, 1]> (d)
        f = LayerNormalization(e, bias, bias)
        g = MatMul(f, third)
        i = Add(g, bias)
        y = Add(i, e) }"""
    shapes = {"first": (64, 32, 3, 3), "second": (64, 1, 3, 3), "third": (64, 64), "bias": (64,)}
    return save(text, shape=np.int64([0, 64, -1]), **{name: seeded(*shape) / 4 for name, shape in shapes.items()})


FEEDS = {"x": seeded(1, 32, 7, 5)}


def error_of(path, **options):
    (expected,) = run_onnx_runtime(onnx.load("m.onnx"), FEEDS)
    return np.linalg.norm(run_in_32_bits(path, FEEDS, **options)["y"] - expected) / np.linalg.norm(expected)


def test_a_network_is_right_and_takes_no_more_kernels_than_from_onnx(backend):
    assert error_of(through_mnn(network()), backend=backend, precision="high", strict=True) < 1e-5
    theirs, ours = (minnow.Session(path, backend=backend, shapes={"x": (1, 32, 7, 5)}) for path in ("m.mnn", "m.onnx"))
    assert len(theirs.kernels) <= len(ours.kernels)


@pytest.mark.parametrize(
    ("flags", "error", "share"),
    [
        ("--fp16", 1e-3, 0.6),
        ("--weightQuantBits 8", 0.01, 0.35),
        ("--weightQuantBits 8 --weightQuantAsymmetric=0", 0.01, 0.35),
        ("--weightQuantBits 4 --weightQuantBlock 32", 0.15, 0.3),
        ("--weightQuantBits 4 --weightQuantBlock 32 --weightQuantAsymmetric=0", 0.15, 0.3),
        ("--weightQuantBits 5 --saveExternalData", 0.08, 0.35),
        ("--saveExternalData", 1e-5, 1.05),
    ],
)
def test_weights_in_each_form_are_mnns_and_stay_small(flags, error, share):
    minnow.convert(network(), "float.minnow")
    minnow.convert(through_mnn("m.onnx", *flags.split()), "m.minnow")
    assert error_of("m.minnow") < error
    assert Path("m.minnow").stat().st_size < share * Path("float.minnow").stat().st_size
    theirs = run_mnn("m.mnn", FEEDS, ["y"])
    np.testing.assert_allclose(run_in_32_bits("m.minnow", FEEDS)["y"], theirs["y"], atol=1e-3)


def test_a_lost_or_cut_off_file_of_weights_is_named(cli):
    through_mnn(network(), "--saveExternalData")
    weights = Path("m.mnn.weight")
    weights.write_bytes(weights.read_bytes()[:999])
    assert "m.mnn.weight" in cli("convert", "m.mnn", "-o", "m.minnow", status=1).stderr
    weights.unlink()
    assert "m.mnn.weight" in cli("convert", "m.mnn", "-o", "m.minnow", status=1).stderr


def save_without_weights(**convolution):
    Path("models").mkdir()
    through_mnn(network())
    run_mnn_converter("-f", "MNN", "--modelFile", "m.mnn", "--JsonFile", "m.json")
    net = json.loads(Path("m.json").read_text())
    for op in net["oplists"]:
        for field in "weight", "bias", "gamma", "beta":
            op.get("main", {}).pop(field, None)
        op.get("main", {}).get("common", {}).update(convolution)
    Path("m.json").write_text(json.dumps(net))
    through_mnn("m.json", path="models/a.mnn")


def test_seeded_weights_are_within_the_limits(benchmark):
    save_without_weights(outputCount=2**30)
    assert "the limit" in benchmark("models", 2, 1, status=1).stderr


def test_a_negative_window_is_refused(cli):
    model = through_mnn(save(f"(float[1,4,2,2] x) => (y) {{ y = LRN <size = {-(2**31)}> (x) }}"))
    assert "its window has -2147483648 channels" in cli("convert", model, "-o", "m.minnow", status=1).stderr


def test_only_the_benchmark_takes_a_model_without_weights(cli, benchmark):
    save_without_weights()
    result = benchmark("models", 2, 1)
    assert "[ - ] a.mnn" in result.stdout
    assert "a.mnn has no weights, so they are filled with seeded values" in result.stderr
    assert "only benchmark.out" in cli("convert", "models/a.mnn", "-o", "m.minnow", status=1).stderr


def test_the_biz_code_is_metadata():
    assert minnow.Interpreter(through_mnn(network(), "--bizCode", "shop")).metadata == {"bizCode": "shop"}


def test_one_message_lists_all_that_is_missing(cli):
    net = Net()
    x = net.input(seeded(2, 3))
    net.save([net.op("Svd", x), net.op("Histogram", x)])
    message = cli("inspect", "m.mnn", status=1).stderr
    assert "Svd" in message
    assert "Histogram" in message


def test_a_file_that_is_cut_off_is_refused():
    whole = Path(through_mnn(network())).read_bytes()
    for size in range(1, len(whole) - 64, 1999):
        Path("cut.mnn").write_bytes(whole[:size])
        with pytest.raises(minnow.Error, match="cut off"):
            minnow.Interpreter("cut.mnn")


def test_the_manual_has_every_op(manual):
    sources = "".join(path.read_text() for path in (ROOT / "tools/converter/mnn/ops").glob("*.cpp"))
    ops = set(re.findall(r"\{Kind::(\w+),", sources))
    assert len(ops) > 60
    assert ops - set(re.findall(r"\w+", manual("mnn.md"))) == set()
