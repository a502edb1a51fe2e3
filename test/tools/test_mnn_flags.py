"""Scripts that were written for MNN's converter and benchmark."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import classifier, parse, save, seeded

import minnow

SCRIPT = ["convert", "-f", "ONNX", "--modelFile", "m.onnx", "--MNNModel", "m.minnow"]


def product():
    return save("(float[1,256] x) => (float[1,128] y) { y = MatMul(x, w) }", w=seeded(256, 128))


def test_metadata_and_the_biz_code_are_kept(cli):
    model = parse("(float[2] x) => (float[2] y) { y = Neg(x) }")
    onnx.helper.set_model_props(model, {"labels": "cat\ndog"})
    onnx.save(model, "m.onnx")
    cli(*SCRIPT, "--bizCode", "shop", "--keepInputFormat", "--optimizeLevel", "2", "--saveExternalData")
    assert minnow.Interpreter("m.minnow").metadata == {"labels": "cat\ndog", "bizCode": "shop"}
    assert "shop" in cli("inspect", "m.minnow").stdout


@pytest.mark.parametrize(
    ("flags", "kernel", "share", "error"),
    [
        ("--fp16", "w16", 1 / 2, 1e-3),
        ("--weightQuantBits 8", "w8", 1 / 4, 0.01),
        ("--weightQuantBits=8 --weightQuantBlock 64", "w8", 1 / 4, 0.01),
        ("--fp16 --weightQuantBits 4 --weightQuantBlock 128", "w4", 1 / 8, 0.1),
    ],
)
def test_fp16_and_quantized_weights(cli, flags, kernel, share, error):
    size = Path(product()).stat().st_size
    cli(*SCRIPT, *flags.split())
    assert share < Path("m.minnow").stat().st_size / size < 1.2 * share
    session, x = minnow.Session("m.minnow"), seeded(1, 256)
    assert kernel in session.kernels[0].name
    exact = x @ seeded(256, 128)
    assert np.linalg.norm(session.run({"x": x})["y"] - exact) < error * np.linalg.norm(exact)


def test_info_needs_no_output(cli):
    assert "[1, 256]" in cli("convert", "-f", "ONNX", "--modelFile", product(), "--info").stdout


def test_the_framework_counts_before_the_name(cli):
    Path(product()).rename("model.pb")
    cli("convert", "-f", "ONNX", "model.pb", "-o", "m.minnow")
    assert "not a TFLite model" in cli("convert", "-f", "TFLITE", "model.pb", "-o", "m.minnow", status=1).stderr


@pytest.mark.parametrize("flags", ["--transformerFuse", "--compressionParamsFile a.bin", "--weightQuantBits 3"])
def test_a_flag_that_minnow_lacks_is_refused_by_name(cli, flags):
    product()
    assert flags.split()[0] in cli(*SCRIPT, *flags.split(), status=2).stderr
    assert not Path("m.minnow").exists()


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.caffemodel", "caffe2onnx"), ("a.pb", "TFLiteConverter"), ("a.keras", "tf2onnx"), ("a.pt", "torch.onnx")],
)
def test_a_foreign_model_is_told_the_way(cli, name, advice):
    Path(name).write_bytes(b"PK")
    assert advice in cli("convert", name, "-o", "m.minnow", status=1).stderr


def test_a_gpu_reads_mode_bits_for_threads(benchmark):
    """The cache holds the programs, and how many variants were to be timed for how many seconds."""
    Path("models").mkdir()
    classifier("models/m.onnx")

    def kept(mode, *flags):
        Path("kept").unlink(missing_ok=True)
        benchmark("models", 1, 1, 3, mode, 1, "--cache", "kept", *flags)
        return Path("kept").read_bytes()

    def has_images(mode, *flags):
        return re.search(rb"image2d", kept(mode, *flags)) is not None

    assert [has_images(65), has_images(129), has_images(129, "--storage", "buffer")] == [False, True, False]
    assert [bool(re.search(rb"\0\d 4 15 ", kept(64 + bit))) for bit in (8, 1)] == [True, False]
