import json
import re
from pathlib import Path

import numpy as np
import pytest
from models import classifier, save, seeded

import minnow

NO_DRIVERS = {"VK_DRIVER_FILES": "/absent.json", "VK_ICD_FILENAMES": "/absent.json", "OCL_ICD_VENDORS": "/absent"}


def test_convert_then_run_writes_each_output_in_order(cli, backend):
    save("(float[n,3] a, float[3] b) => (float[n,3] z, float[n,3] y) { y = Add(a, b) z = Relu(y) }")
    cli("convert", "m.onnx", "-o", "m.minnow")
    a, b = seeded(4, 3), seeded(3)
    np.save("a.npy", a)
    np.save("b.npy", b)
    inputs = ["--input", "a=a.npy", "--input", "b=b.npy"]
    result = cli("run", "m.minnow", *inputs, "--output-dir", "new/dir", "--backend", backend, "--strict")
    assert f"ran on {backend}" in result.stdout
    np.testing.assert_array_equal(np.load("new/dir/output_0.npy"), np.maximum(a + b, 0), strict=True)
    np.testing.assert_array_equal(np.load("new/dir/output_1.npy"), a + b, strict=True)


def test_an_input_left_out_gets_the_same_seeded_values_and_a_warning(cli):
    save("(float[9] x) => (float[9] y) { y = Neg(x) }")
    for folder in "ab":
        assert 'warning: input "x" was not given' in cli("run", "m.onnx", "--output-dir", folder).stderr
    np.testing.assert_array_equal(np.load("a/output_0.npy"), np.load("b/output_0.npy"))
    assert np.load("a/output_0.npy").std() > 0


def test_inspect_lists_kernels_with_their_nodes(cli):
    report = json.loads(cli("inspect", classifier(), "--backend", "vulkan", "--json").stdout)
    assert {kernel["backend"] for kernel in report["kernels"]} == {"vulkan"}
    assert [kernel["nodes"] for kernel in report["kernels"] if kernel["nodes"]] == [["conv1", "relu1"], ["c"]]
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": [1, 3, 8, 8]}]
    assert "conv_relu" in cli("inspect", "m.onnx").stdout


def test_a_fallback_is_said_and_strict_refuses_it(cli):
    save("(double[3] x) => (double[3] y) { [wide] y = Exp(x) }")
    assert 'warning: node "wide" runs on the CPU (vulkan: no' in cli("run", "m.onnx", "--backend", "vulkan").stderr
    assert "wide" in cli("run", "m.onnx", "--backend", "vulkan", "--strict", status=1).stderr


def test_a_missing_driver_is_named(cli):
    classifier()
    for backend in ("vulkan", "opencl"):
        assert "no driver" in cli("run", "m.onnx", "--backend", backend, status=1, env=NO_DRIVERS).stderr
    skipped = cli("run", "m.onnx", "--backend", "vulkan,cpu", env=NO_DRIVERS)
    assert "warning: vulkan cannot be used" in skipped.stderr
    assert "ran on cpu" in skipped.stdout
    assert cli("devices", env=NO_DRIVERS).stdout.count("unavailable") == 2


def test_the_converter_lists_every_unsupported_node_and_leaves_the_old_file(cli):
    save("(float[3] x) => (float[3] y) { [one] a = local.Foo(x) b = Relu(a) [two] y = local.Bar(b) }")
    Path("m.minnow").write_text("old")
    message = cli("convert", "m.onnx", "-o", "m.minnow", status=1).stderr
    assert re.findall(r'node "(\w+)"', message) == ["one", "two"]
    assert sorted(path.name for path in Path().iterdir()) == ["m.minnow", "m.onnx"]
    assert Path("m.minnow").read_text() == "old"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(None, "No such file"), (b"", "empty"), (b"version https://git-lfs", "Git LFS"), (b"<html>", "not an ONNX model")],
)
def test_a_bad_model_gets_its_cause(cli, contents, cause):
    if contents is not None:
        Path("bad.onnx").write_bytes(contents)
    assert cause in cli("run", "bad.onnx", status=1).stderr


@pytest.mark.parametrize(
    ("array", "cause"), [(seeded(1, 3, 8), "[1, 3, 8, 8], not [1, 3, 8]"), (np.zeros((1, 3, 8, 8), "i4"), "int32")]
)
def test_a_wrong_input_gets_its_cause(cli, array, cause):
    np.save("x.npy", array)
    assert cause in cli("run", classifier(), "--input", "x=x.npy", status=1).stderr


@pytest.mark.parametrize("arguments", ["", "fly", "convert m.onnx", "run m --backend metal", "run m --threads 0"])
def test_wrong_usage_exits_with_2(cli, arguments):
    assert cli(*arguments.split(), status=2).stdout == ""


@pytest.mark.parametrize("command", ["convert", "run", "check", "inspect", "profile"])
def test_help_has_an_example(cli, command):
    assert f"Example: minnow {command}" in cli(command, "--help").stdout


@pytest.mark.parametrize(("forward", "backend"), [(0, "cpu"), (3, "opencl"), (7, "vulkan")])
def test_the_benchmark_takes_mnns_arguments_and_prints_its_line(benchmark, forward, backend):
    classifier()
    Path("notes.txt").touch()
    heading, line = benchmark(".", 2, 1, forward, 2, 1, 0.0, 1).stdout.splitlines()
    assert heading.startswith(f"device: {backend} (")
    assert re.fullmatch(r"\[ - \] m\.onnx {22}max = [ \d.]{8} ms  min = [ \d.]{8} ms  avg = [ \d.]{8} ms", line)


def test_custom_ops_are_kept_when_allowed_and_need_the_app(cli):
    save("(float[3] x) => (float[3] y) { [own] y = local.Foo <gain = 2.0> (x) }")
    cli("convert", "m.onnx", "-o", "m.minnow", "--allow-custom-ops")
    assert 'node "own" (local.Foo): the app has not registered' in cli("run", "m.minnow", status=1).stderr


def test_a_text_file_is_kept_as_metadata(cli):
    Path("labels.txt").write_bytes("\ufeffcat\r\ndog\r\n".encode())
    cli("convert", classifier(), "-o", "m.minnow", "--metadata", "labels=labels.txt")
    assert minnow.Interpreter("m.minnow").metadata == {"labels": "cat\ndog"}


def test_an_op_list_grows_with_each_model(cli):
    cli("convert", classifier(), "-o", "m.minnow", "--op-list", "ops.txt")
    first = set(Path("ops.txt").read_text().split())
    cli("convert", save("(float[2] x) => (float[2] y) { y = Erf(x) }"), "-o", "m.minnow", "--op-list", "ops.txt")
    assert "Conv" in first and set(Path("ops.txt").read_text().split()) - first == {"erf"}
