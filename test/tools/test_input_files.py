import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tflite_files
from conftest import BUILD
from models import classifier, parse, save, seeded
from PIL import Image

LABELS = ["red", "green", "blue", "cyan", "magenta", "yellow"]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("code", ["<f4", ">f4", "<f8"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_any_npy_layout_gives_the_same_array(cli, order, code, version):
    x = seeded(2, 3, 4)
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, x.astype(code, order=order), version)
    cli("run", save("(float[2,3,4] x) => (float[2,3,4] y) { y = Identity(x) }"), "--input", "x=x.npy")
    np.testing.assert_array_equal(np.load("output_0.npy"), x)


@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "RGB"), ("b.PNG", "RGBA"), ("c d é.png", "P")])
def test_an_image_is_classified(cli, name, mode):
    Image.new("RGB", (30, 20), "magenta").convert(mode).save(name)
    Path("labels.txt").write_bytes("\r\n".join(LABELS).encode("utf-8-sig"))
    lines = cli("run", classifier(), "--input", name, "--labels", "labels.txt").stdout.splitlines()
    assert lines[-5].endswith("%  magenta")


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n", "\r\r\n"])
def test_labels_may_have_any_line_ends(cli, end):
    Image.new("RGB", (8, 8), "cyan").save("image.png")
    Path("labels.txt").write_bytes("".join(label + end for label in LABELS).encode())
    assert cli("run", classifier(), "--input", "image.png", "--labels", "labels.txt").stdout.split()[-9] == "cyan"
    Path("labels.txt").write_bytes(end.encode())
    assert "holds no labels" in cli("run", "m.onnx", "--labels", "labels.txt", status=1).stderr


def test_a_quantized_classifier_shows_its_own_probabilities(cli):
    graph = tflite_files.Graph()
    scores = graph.tensor((1, 2), np.int8, quantization=tflite_files.steps(1 / 256, -128))
    graph.give(graph.op("QUANTIZE", [graph.input(seeded(1, 2))], outputs=[scores])).save()
    np.save("x.npy", [0.25, 0.75])
    Path("labels.txt").write_text("cat\ndog")
    assert cli("run", "m.tflite", "--input", "x.npy", "--labels", "labels.txt").stdout.endswith("25.0%  cat\n")


@pytest.mark.parametrize("name", ["m.minnow", "m.onnx", "m.tflite", "m.mnn"])
def test_a_pointer_in_place_of_a_model_is_named(cli, name):
    Path(name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    assert "Git LFS pointer" in cli("run", name, status=1).stderr


def test_a_pointer_in_place_of_external_weights_is_named(cli):
    model = parse("(float[2] x) => (y) { y = Add(x, w) }", w=seeded(2))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="w.data", size_threshold=0)
    Path("w.data").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert '"w.data": it is a Git LFS pointer' in cli("run", "m.onnx", status=1).stderr


def test_a_model_copied_as_text_or_through_a_pipe_is_named(cli):
    cli("convert", classifier(), "-o", "m.minnow")
    Path("m.minnow").write_bytes(Path("m.minnow").read_bytes().replace(b"\r\n", b"\n"))
    assert "copied as text" in cli("run", "m.minnow", status=1).stderr
    assert (
        b"it is a pipe"
        in subprocess.run([BUILD / "minnow", "run", "/dev/stdin"], input=b"", capture_output=True).stderr
    )


@pytest.mark.parametrize("name", ["M.ONNX", "m.tflite", "m.mnn"])
def test_a_model_is_not_taken_for_a_cache(cli, name):
    Path(name).write_text("weights")
    assert "is a model" in cli("run", classifier(), "--backend", "vulkan", "--cache", name, status=1).stderr


def test_the_benchmark_passes_over_stray_files(benchmark):
    Path("my models é/old.onnx").mkdir(parents=True)
    for name in ("README.md", ".DS_Store", "._A.ONNX"):
        Path("my models é", name).write_text("?")
    classifier("my models é/A.ONNX")
    assert benchmark("my models é", 1, 1).stdout.count("avg =") == 1


def test_a_cut_off_file_is_named(cli):
    np.save("x.npy", seeded(1, 3, 8, 8))
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert '"x.npy": the file is cut off' in cli("run", classifier(), "--input", "x.npy", status=1).stderr


DIFFERENCE = "(float[n,3] a, float[n,3] b) => (y) { y = Sub(a, b) }"


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_arrays_by_name_or_by_position(cli, write):
    a, b = seeded(2, 3), seeded(2, 3) * 3
    write("named.npz", b=b, a=a, more=[1])
    write("listed.npz", a, b)
    write("one.npz", anything=b)
    for files in "named.npz", "listed.npz", "a=named.npz b=one.npz":
        cli("run", save(DIFFERENCE), *(f"--input={file}" for file in files.split()))
        np.testing.assert_array_equal(np.load("output_0.npy"), a - b)
    assert 'no array "x"; it has "b", "a", "more"' in cli("run", classifier(), "--input", "named.npz", status=1).stderr
    whole = Path("one.npz").read_bytes()
    for damaged in whole[:-30], whole[:150] + bytes([whole[150] ^ 1]) + whole[151:]:
        Path("one.npz").write_bytes(damaged)
        assert "damaged" in cli("run", "m.onnx", "--input", "one.npz", status=1).stderr


def test_archives_are_the_samples_of_a_model_with_several_inputs(cli):
    save("(float[1,64] a, float[1,64] b) => (y) { c = Sub(a, b) y = MatMul(c, w) }", w=seeded(64, 64))
    Path("samples").mkdir()
    np.savez("samples/whole.npz", a=seeded(3, 64), b=-seeded(3, 64))
    np.savez("samples/part.npz", a=seeded(3, 64))
    result = cli("quantize", "m.onnx", "-o", "q.minnow", "--mode", "static", "--calibration", "samples")
    assert "on 3 of the calibration samples" in result.stdout
    assert 'skipped "samples/part.npz"' in result.stderr


@pytest.mark.parametrize(
    ("array", "kind", "misfit"),
    [
        (np.int64([-(2**31), 2**31 - 1]), "int32", 2**31),
        (np.int64([0, 255]), "uint8", -1),
        (np.uint64([0, 2**63 - 1]), "int64", 2**63),
        (np.int32([-5, 7]), "int64", None),
        (np.int64([0, 1]), "bool", 2),
        (np.float16([0.5, np.inf]), "float", None),
        (np.float32([0.5, 65504]), "float16", 1e5),
        (np.float64([np.nan, 2**100]), "float", 1e300),
    ],
)
def test_an_array_gets_its_inputs_batch_axis_and_width_if_its_values_fit(cli, array, kind, misfit):
    np.save("x.npy", array)
    cli("run", save(f"({kind}[n,2] x) => ({kind}[n,2] y) {{ y = Identity(x) }}"), "--input", "x.npy")
    wanted = array[None].astype(np.float32 if kind == "float" else kind)
    np.testing.assert_array_equal(np.load("output_0.npy"), wanted, strict=True)
    if misfit:
        np.save("x.npy", np.array([0, misfit], array.dtype))
        assert "does not fit" in cli("run", "m.onnx", "--input", "x.npy", status=1).stderr
