import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD
from models import classifier, parse, save, seeded
from PIL import Image, ImageOps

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
def test_a_picture_is_classified(cli, name, mode):
    Image.new("RGB", (30, 20), "magenta").convert(mode).save(name)
    Path("labels.txt").write_bytes("\r\n".join(LABELS).encode("utf-8-sig"))
    lines = cli("run", classifier(), "--input", name, "--labels", "labels.txt").stdout.splitlines()
    assert lines[-5].endswith("%  magenta")


@pytest.mark.parametrize(
    ("name", "picture", "options", "grey"),
    [
        ("p.png", Image.new("L", (4, 4), 51), {}, 0.2),
        ("p.png", Image.new("I;16", (4, 4), 13107), {}, 0.2),
        ("p.png", Image.new("LA", (4, 4), (0, 51)), {}, 0.8),
        ("p.png", Image.new("P", (4, 4), 0), {"transparency": 0}, 1),
        ("p.JPEG", Image.new("RGB", (4, 4), (51, 51, 51)), {"progressive": True}, 0.2),
        ("p.jpg", Image.new("CMYK", (4, 4), (0, 0, 0, 204)), {}, 0.2),
    ],
)
def test_each_kind_of_picture_gives_its_grey_on_white(cli, name, picture, options, grey):
    picture.save(name, **options)
    cli("run", save("(float[1,3,4,4] x) => (y) { y = Identity(x) }"), "--input", name)
    np.testing.assert_allclose(np.load("output_0.npy"), grey, atol=0.01)


@pytest.mark.parametrize("name", ["m.minnow", "m.onnx", "m.tflite", "m.mnn"])
def test_a_pointer_in_place_of_a_model_is_named(cli, name):
    Path(name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    assert "Git LFS pointer" in cli("run", name, status=1).stderr


def test_a_pointer_in_place_of_external_weights_is_named(cli):
    model = parse("(float[2] x) => (y) { y = Add(x, w) }", w=seeded(2))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="w.data", size_threshold=0)
    Path("w.data").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert '"w.data": it is a Git LFS pointer' in cli("run", "m.onnx", status=1).stderr


def test_a_png_keeps_its_16_bits(cli):
    values = np.arange(16, dtype=np.uint16).reshape(4, 4)
    Image.fromarray(values).save("p.png")
    cli("run", save("(float[1,1,4,4] x) => (y) { y = Identity(x) }"), "--input", "p.png")
    np.testing.assert_allclose(np.load("output_0.npy")[0, 0] * 65535, values, atol=1e-3)


def test_a_picture_of_another_format_is_refused_with_those_that_serve(cli):
    Image.new("RGB", (8, 8)).save("p.jpg", "BMP")
    assert "a JPEG or a PNG" in cli("run", classifier(), "--input", "p.jpg", status=1).stderr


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


def test_an_output_keeps_the_permissions_of_the_file_that_it_replaces(cli):
    Path("m.minnow").touch(0o600)
    cli("convert", classifier(), "-o", "m.minnow")
    assert Path("m.minnow").stat().st_mode & 0o777 == 0o600


def test_the_benchmark_passes_over_stray_files(benchmark):
    Path("my models é/old.onnx").mkdir(parents=True)
    for name in ("README.md", ".DS_Store", "._A.ONNX"):
        Path("my models é", name).write_text("?")
    classifier("my models é/A.ONNX")
    assert benchmark("my models é", 1, 1).stdout.count("avg =") == 1


@pytest.mark.parametrize(("orientation", "kind"), [*((i, "JPEG") for i in range(1, 9)), (6, "PNG"), (6, "commented")])
def test_a_photo_is_turned_upright_and_normalized(cli, orientation, kind):
    picture = Image.fromarray(np.arange(16 * 24, dtype=np.float32).reshape(16, 24) / 2).convert("RGB")
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture.save("p.jpg", "PNG" if kind == "PNG" else "JPEG", exif=exif, quality=100)
    if kind == "commented":
        Path("p.jpg").write_bytes(b"\xff\xd8\xff\xfe\0\4hi" + Path("p.jpg").read_bytes()[2:])
    save("(float[1,3,h,w] x) => (float[1,3,h,w] y) { y = Identity(x) }")
    cli("run", "m.onnx", "--input", "p.jpg", "--mean", "0.5,0.25,0", "--std", "0.5")
    upright = np.asarray(ImageOps.exif_transpose(Image.open("p.jpg"))) / 255
    expected = ((upright - [0.5, 0.25, 0]) / 0.5).transpose(2, 0, 1)[None]
    np.testing.assert_allclose(np.load("output_0.npy"), expected, atol=0.02)


def test_a_cut_off_file_is_named(cli):
    np.save("x.npy", seeded(1, 3, 8, 8))
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert '"x.npy": the file is cut off' in cli("run", classifier(), "--input", "x.npy", status=1).stderr


@pytest.mark.parametrize("size", [(451, 300), (300, 451), (225, 224), (1000, 299), (31, 17), (4032, 3024)])
def test_a_picture_of_any_size_is_scaled_and_cropped_to_its_middle(cli, size):
    ramps = np.stack([*np.meshgrid(*(np.linspace(0, 255, count) for count in size)), np.zeros(size[::-1])], -1)
    picture = Image.fromarray(ramps.astype(np.uint8))
    picture.save("p.png", compress_level=1)
    cli("run", save("(float[1,224,224,3] x) => (float[1,224,224,3] y) { y = Identity(x) }"), "--input", "p.png")
    expected = np.asarray(ImageOps.fit(picture, (224, 224), Image.Resampling.BILINEAR)) / 255
    np.testing.assert_allclose(np.load("output_0.npy")[0], expected, atol=0.02)
