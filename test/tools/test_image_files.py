"""Images as the tools' inputs: each format beside Pillow, and each type and layout of input."""

import struct
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import tflite_files
from conftest import BUILD
from models import classifier, save, seeded
from PIL import Image, ImageOps

RGBA = np.random.default_rng(0).integers(0, 256, (19, 21, 4), np.uint8)
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.fixture
def read(cli):
    """Gives what an input of this type and shape gets of an image."""

    def call(name, port="float[h,w,3]", *flags):
        cli("run", save(f"({port} x) => (y) {{ y = Identity(x) }}"), "--input", name, *flags)
        return np.load("output_0.npy")

    return call


def over_white(image):
    rgba = np.asarray(image.convert("RGBA")) / 255
    return rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:]


def in_mode(mode):
    return Image.frombytes(mode, (21, 19), RGBA.tobytes()) if mode == "CMYK" else Image.fromarray(RGBA).convert(mode)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")),
        ("JPEG", "RGB", {"progressive": True, "subsampling": 0}),
        *(("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("PNG", "L", {"transparency": int(np.asarray(in_mode("L"))[0, 0])}),
        *(("WEBP", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)),
        ("WEBP", "RGBA", {"save_all": True, "append_images": [Image.new("RGBA", (21, 19), "red")]}),
        *(("BMP", mode, {}) for mode in ("RGB", "L", "1")),
        ("GIF", "L", {"interlace": True}),
        ("GIF", "L", {"transparency": int(np.asarray(in_mode("L"))[0, 0])}),
        ("GIF", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (21, 19), "red")]}),
        *(("TIFF", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "CMYK", "1")),
        *(("TIFF", "RGB", {"compression": name}) for name in ("tiff_lzw", "tiff_adobe_deflate", "jpeg")),
        ("TIFF", "1", {"compression": "group4"}),
        ("TIFF", "RGB", {"big_tiff": True}),
        *(("PPM", mode, {}) for mode in ("RGB", "L", "1")),
    ],
)
def test_each_kind_of_image_is_as_pillow_reads_it_and_is_refused_if_cut_off(cli, read, kind, mode, options):
    in_mode(mode).save("image", kind, **options)
    np.testing.assert_allclose(read("image"), over_white(Image.open("image")), atol=2.01 / 255)
    whole = Path("image").read_bytes()
    Path("image").write_bytes(whole[: len(whole) * 2 // 3])
    assert "cut off" in cli("run", "m.onnx", "--input", "image", status=1).stderr


@pytest.mark.parametrize("kind", ["BMP", "TIFF"])
def test_a_palette_gives_its_colours(read, kind):
    image = Image.fromarray(RGBA[..., :3]).quantize(16)
    image.save("image", kind)
    np.testing.assert_allclose(read("image"), over_white(image), atol=1e-6)


def test_a_bmp_with_alpha_is_laid_over_white(read):
    cv2.imwrite("image.bmp", RGBA[..., [2, 1, 0, 3]])
    np.testing.assert_allclose(read("image.bmp"), over_white(Image.fromarray(RGBA)), atol=1e-6)


def test_a_tiff_may_lie_in_tiles_and_planes_in_either_byte_order(read):
    planes = np.random.default_rng(0).integers(0, 65536, (3, 16, 32)).astype(">u2")
    tiles = planes.reshape(3, 16, 2, 16).transpose(0, 2, 1, 3).tobytes()
    tables = struct.pack(">12I", *range(56, 56 + len(tiles), 512), *[512] * 6)
    tags = {256: 21, 257: 13, 258: 16, 262: 2, 277: 3, 284: 2, 322: 16, 323: 16}
    entries = [(tag, 4, 1, value) for tag, value in tags.items()] + [(324, 4, 6, 8), (325, 4, 6, 32)]
    directory = struct.pack(">H", 10) + b"".join(struct.pack(">HHII", *entry) for entry in entries) + bytes(4)
    Path("image").write_bytes(b"MM\0*" + struct.pack(">I", 56 + len(tiles)) + tables + tiles + directory)
    np.testing.assert_array_equal(read("image", "uint16[3,h,w]"), planes[:, :13, :21])


@pytest.mark.parametrize(
    ("contents", "grey"),
    [
        (b"P1 3 1 010", [1, 0, 1]),
        (b"P2\r\n# A comment\r\n3 1\r\n10\r\n0 5 10", [0, 0.5, 1]),
        (b"P3 1 1 4 1 1 1\n", [0.25]),
        (b"P5 2 1 1000\n\x01\xf4\x03\xe8", [0.5, 1]),
    ],
)
def test_netpbm_may_be_text_and_have_any_largest_value(read, contents, grey):
    Path("image").write_bytes(contents)
    np.testing.assert_allclose(read("image")[0, :, 0], grey)


@pytest.mark.parametrize(
    ("orientation", "kind", "mode"),
    [
        *((i, kind, mode) for i in range(1, 9) for kind, mode in [("JPEG", "RGB"), ("TIFF", "1")]),
        *((6, kind, "RGB") for kind in ("PNG", "WEBP", "TIFF", "commented")),
    ],
)
def test_a_photo_is_turned_upright_and_normalized(read, orientation, kind, mode):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for name, tags in ("plain", Image.Exif()), ("turned", exif):
        in_mode(mode).save(name, "JPEG" if kind == "commented" else kind, exif=tags)
    if kind == "commented":
        Path("turned").write_bytes(b"\xff\xd8\xff\xfe\0\4hi" + Path("turned").read_bytes()[2:])
    plain = Image.open("plain").convert("RGB")
    plain.getexif()[0x0112] = orientation
    expected = (over_white(ImageOps.exif_transpose(plain)) - [0.5, 0.25, 0]) / 0.5
    actual = read("turned", "float[1,3,h,w]", "--mean", "0.5,0.25,0", "--std", "0.5")
    np.testing.assert_allclose(actual[0], expected.transpose(2, 0, 1), atol=0.02)


@pytest.mark.parametrize("size", [(451, 300), (300, 451), (225, 224), (1000, 299), (31, 17)])
def test_an_image_of_any_size_is_scaled_and_cropped_to_its_middle(read, size):
    ramps = np.stack([*np.meshgrid(*(np.linspace(0, 255, count) for count in size)), np.zeros(size[::-1])], -1)
    image = Image.fromarray(ramps.astype(np.uint8))
    image.save("image.png", compress_level=1)
    expected = np.asarray(ImageOps.fit(image, (224, 224), Image.Resampling.BILINEAR)) / 255
    np.testing.assert_allclose(read("image.png", "float[1,224,224,3]")[0], expected, atol=0.02)


def test_a_photo_of_48_megapixels_takes_little_memory():
    Image.new("RGB", (8000, 6000), (51, 102, 204)).save("photo.jpg")
    save("(float[224,224,3] x) => (y) { y = Identity(x) }")
    # A child's peak starts at its parent's, so a small parent measures it.
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    command = [sys.executable, "-c", measure, BUILD / "minnow", "run", "m.onnx", "--input", "photo.jpg"]
    assert int(subprocess.check_output(command).split()[-1]) < 100_000
    np.testing.assert_allclose(np.load("output_0.npy"), np.broadcast_to([0.2, 0.4, 0.8], (224, 224, 3)), atol=0.01)


def test_an_absurd_size_and_another_format_are_refused(cli):
    Path("image").write_bytes(b"P6 99999 99999 255\n")
    assert "99999 by 99999" in cli("run", classifier(), "--input", "image", status=1).stderr
    Image.new("RGB", (8, 8)).save("image", "PCX")
    assert "JPEG, PNG, WebP, BMP, GIF, TIFF or PPM" in cli("run", "m.onnx", "--input", "image", status=1).stderr


@pytest.mark.parametrize("name", ["image.png", "image.tiff", "image.ppm"])
def test_16_bits_keep_their_range(read, name):
    values = np.random.default_rng(0).integers(0, 65536, (9, 7, 3))
    cv2.imwrite(name, np.uint16(values[..., ::-1]))
    for kind, offset in ("uint16", 0), ("int32", 0), ("int16", -32768):
        np.testing.assert_array_equal(read(name, f"{kind}[h,w,3]"), values + offset)
    np.testing.assert_allclose(read(name, "uint8[h,w,3]"), values / 257, atol=0.501)
    np.testing.assert_allclose(read(name) * 65535, values, atol=0.01)
    np.testing.assert_allclose(read(name, "float[h,w,3]", "--mean", 30000), values - 30000, atol=0.01)


def test_grey_of_16_bits_or_of_floats_keeps_its_values(read):
    Image.fromarray(np.uint16(RAMP) * 3).save("image.png")
    np.testing.assert_array_equal(read("image.png", "uint16[1,1,16,16]")[0, 0], np.uint16(RAMP) * 3)
    Image.fromarray(seeded(5, 6) * 99).save("image.tiff")
    np.testing.assert_array_equal(read("image.tiff", "float[1,h,w]")[0], seeded(5, 6) * 99)


@pytest.mark.parametrize(("kind", "offset"), [("int8", -128), ("uint8", 0), ("int16", 0), ("int64", 0)])
def test_an_integer_input_without_a_scale_gets_the_pixels(read, kind, offset):
    Image.fromarray(RAMP).save("image.png")
    np.testing.assert_array_equal(read("image.png", f"{kind}[1,16,16]")[0], np.int64(RAMP) + offset)


@pytest.mark.parametrize("source", ["onnx", "tflite"])
@pytest.mark.parametrize(
    ("dtype", "scale", "zero", "flags", "expected"),
    [
        (np.int8, 1 / 255, -128, "", RAMP - 128.0),
        (np.int8, 0.003, 10, "", np.minimum(RAMP / 255 / 0.003 + 10, 127)),
        (np.int8, 1, -128, "", RAMP - 128.0),
        (np.int8, 2, -10, "", RAMP / 2 - 10),
        (np.int8, 0.02, -5, "--mean 0.5 --std 0.25", (RAMP / 255 - 0.5) / 0.25 / 0.02 - 5),
        (np.uint8, 1 / 128, 128, "", RAMP),
        (np.uint8, 0.02, 100, "--mean 127.5 --std 127.5", (RAMP / 127.5 - 1) / 0.02 + 100),
        (np.int16, 2**-14, 0, "", RAMP / 255 * 2**14),
    ],
)
def test_a_quantized_input_gets_the_integers_that_stand_for_the_image(cli, source, dtype, scale, zero, flags, expected):
    Image.fromarray(RAMP).save("image.png")
    text = f"({dtype.__name__}[1,16,16,1] x) => (y) {{ t = Identity(x) y = DequantizeLinear(t, scale, zero) }}"
    save(text, scale=np.float32(scale), zero=dtype(zero))
    graph = tflite_files.Graph()
    x = graph.input(np.zeros((1, 16, 16, 1), dtype), quantization=tflite_files.steps(scale, zero))
    graph.give(graph.op("DEQUANTIZE", [x])).save()
    cli("run", f"m.{source}", "--input", "image.png", *flags.split())
    np.testing.assert_allclose(np.load("output_0.npy").squeeze() / scale + zero, expected, atol=0.51)


@pytest.mark.parametrize(
    ("port", "nodes", "shape"),
    [
        ("n,k,h,w", "y = Neg(x)", (1, 3, 19, 21)),
        ("n,h,w,channels", "y = Neg(x)", (1, 19, 21, 3)),
        ("n,8,8,k", "y = Neg(x)", (1, 8, 8, 3)),
        ("n,8,8", "y = Neg(x)", (1, 8, 8)),
        ("a,b,d,e", "y = Conv(x, grey)", (1, 2, 19, 21)),
        ("a,b,d,e", "t = Transpose <perm = [0, 3, 1, 2]> (x) y = Conv(t, rgb)", (1, 2, 19, 21)),
    ],
)
def test_an_input_with_dynamic_channels_takes_the_layout_that_the_model_shows(cli, port, nodes, shape):
    in_mode("RGB").save("image.png")
    save(f"(float[{port}] x) => (y) {{ {nodes} }}", grey=seeded(2, 1, 1, 1), rgb=seeded(2, 3, 1, 1))
    cli("run", "m.onnx", "--input", "image.png")
    assert np.load("output_0.npy").shape == shape
