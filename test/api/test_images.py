"""ImageProcess, beside OpenCV."""

from ctypes import c_float

import cv2
import numpy as np
import pytest
from conftest import BUILD

from bench.image_abi import FORMATS, Box, Library, Matrix, frame_of

WIDTH, HEIGHT = 90, 62
LIMITED = 1
library = Library(BUILD)


def photo(channels=3):
    """Smooth, and clear of the ends, where a clamp before and one after the sampling would differ."""
    small = np.random.default_rng(0).integers(60, 200, (6, 9, channels), np.uint8)
    return cv2.resize(small, (WIDTH, HEIGHT), interpolation=cv2.INTER_LINEAR)


def convert(frame, shape=(HEIGHT, WIDTH, 3), dtype=np.float32, **options):
    out = np.zeros(shape, dtype)
    library.converter(frame, out, **options)()
    return out


def fit(width, height, how, degrees=0, mirrors=False, crop=(0, 0, WIDTH, HEIGHT)):
    return library.c.minnow_matrix_fit(Box(crop), c_float(degrees), mirrors, how, width, height)


def expect_close(actual, expected, levels):
    np.testing.assert_allclose(np.squeeze(actual), expected, atol=levels, rtol=0)


@pytest.mark.parametrize("target", FORMATS[:5])
@pytest.mark.parametrize("source", FORMATS[:5])
def test_each_packed_format_to_each_other_with_a_row_stride(source, target):
    channels = {"GRAY": 1, "RGB": 3, "BGR": 3}
    pixels = photo(channels.get(source, 4))
    rows = np.pad(pixels.reshape(HEIGHT, -1), ((0, 0), (0, 5)))
    expected = pixels if source == target else cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{source}2{target}"))
    frame = frame_of(source, rows, WIDTH, HEIGHT, row_strides=(rows.shape[1],))
    actual = convert(frame, (1, HEIGHT, WIDTH, channels.get(target, 4)), format=FORMATS.index(target))
    expect_close(actual, expected, 0.51)


def yuv_planes():
    flat = cv2.cvtColor(photo(), cv2.COLOR_RGB2YUV_I420).reshape(-1)
    return flat[: WIDTH * HEIGHT], *flat[WIDTH * HEIGHT :].reshape(2, HEIGHT // 2, WIDTH // 2)


@pytest.mark.parametrize("nearest", [False, True])
@pytest.mark.parametrize("source", FORMATS[5:])
def test_yuv_is_converted_and_resized(source, nearest):
    y, u, v = yuv_planes()
    chroma = {"NV21": np.dstack([v, u]), "NV12": np.dstack([u, v]), "I420": np.stack([u, v])}[source]
    pixels = np.concatenate([y, chroma.reshape(-1)]).reshape(-1, WIDTH)
    rgb = np.float32(cv2.cvtColor(pixels, getattr(cv2, f"COLOR_YUV2RGB_{source}")))
    expected = cv2.resize(rgb, (37, 131), interpolation=cv2.INTER_NEAREST_EXACT if nearest else cv2.INTER_LINEAR)
    actual = convert(frame_of(source, pixels, WIDTH, HEIGHT, yuv=LIMITED), (131, 37, 3), nearest=nearest)
    # A place right between two pixels may take either.
    assert np.mean(np.abs(actual - expected) > 0.75) <= (0.04 if nearest else 0)


def test_androids_planes_have_strides_of_their_own():
    y, u, v = yuv_planes()
    tight = np.concatenate([y, u.reshape(-1), v.reshape(-1)])
    luma, chroma = (
        np.pad(y.reshape(HEIGHT, WIDTH), ((0, 0), (0, 6))),
        np.pad(np.dstack([v, u]), ((0, 0), (0, 19), (0, 0))),
    )
    frame = frame_of("I420", luma, WIDTH, HEIGHT, row_strides=(96, 128, 128), chroma_step=2)
    frame.planes[1:] = chroma.ctypes.data + 1, chroma.ctypes.data
    expect_close(convert(frame, (40, 50, 3)), convert(frame_of("I420", tight, WIDTH, HEIGHT), (40, 50, 3)), 0)


@pytest.mark.parametrize(
    ("kind", "red"),
    list(enumerate([(76, 85, 255), (81, 90, 240), (54, 99, 255), (63, 102, 240), (67, 92, 255), (74, 97, 240)])),
)
def test_each_range_and_matrix_knows_its_red_and_its_white(kind, red):
    for yuv, rgb in (red, (255, 0, 0)), ((235 if kind % 2 else 255, 128, 128), (255, 255, 255)):
        pixel = np.uint8(yuv)
        expect_close(convert(frame_of("NV12", pixel, 1, 1, yuv=kind), (1, 1, 1, 3)), rgb, 1.5)


def test_an_affine_matrix_is_opencvs_inside_and_pads_outside():
    pixels = photo()
    forward = cv2.getRotationMatrix2D((40, 30), 25, 0.8)
    expected = cv2.warpAffine(np.float32(pixels), forward, (WIDTH, HEIGHT), borderValue=(1, 2, 3))
    cover = cv2.warpAffine(np.ones((HEIGHT, WIDTH), np.float32), forward, (WIDTH, HEIGHT))
    # OpenCV counts from the middle of a pixel.
    forward[:, 2] += 0.5 - forward[:, :2] @ (0.5, 0.5)
    actual = convert(frame_of("RGB", pixels, WIDTH, HEIGHT), matrix=Matrix(tuple(forward.flat)), padding=(1, 2, 3))
    assert min(np.mean(cover == 0), np.mean(cover > 0.9999)) > 0.2
    expect_close(actual[cover > 0.9999], expected[cover > 0.9999], 0.5)
    expect_close(actual[cover == 0], expected[cover == 0], 1e-4)


def test_the_edge_can_stand_in_for_the_padding():
    pixels = photo()
    expected = np.pad(pixels, ((3, 4), (5, 6), (0, 0)), "edge")
    frame = frame_of("RGB", pixels, WIDTH, HEIGHT)
    expect_close(convert(frame, expected.shape, matrix=Matrix((1, 0, 5, 0, 1, 3)), clamps=1), expected, 1e-3)


@pytest.mark.parametrize("mirrors", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_crop_is_turned_and_mirrored(turns, mirrors):
    pixels = photo()
    expected = np.rot90(pixels[5:45, 10:70], -turns)[:, :: -1 if mirrors else 1]
    matrix = fit(expected.shape[1], expected.shape[0], 0, 90 * turns, mirrors, (10, 5, 70, 45))
    expect_close(convert(frame_of("RGB", pixels, WIDTH, HEIGHT), expected.shape, matrix=matrix), expected, 1e-3)


def test_a_letterbox_pads_a_cover_cuts_and_the_inverse_leads_back():
    pixels = photo()
    frame = frame_of("RGB", pixels, WIDTH, HEIGHT)
    boxed = np.pad(cv2.resize(np.float32(pixels), (45, 31)), ((7, 7), (0, 0), (0, 0)), constant_values=114)
    expect_close(convert(frame, boxed.shape, matrix=fit(45, 45, 2), padding=(114,) * 3), boxed, 1e-2)
    expect_close(convert(frame, (62, 62, 3), matrix=fit(62, 62, 1)), pixels[:, 14:76], 1e-2)
    back = library.c.minnow_matrix_inverse(fit(45, 45, 2, 90))
    expect_close(library.c.minnow_matrix_map_box(back, Box((7, 0, 17, 5))).sides[:], (0, 42, 10, 62), 1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int8])
def test_one_image_of_a_batch_is_normalized_and_quantized(dtype):
    pixels = photo()
    mean, scale = (100, 120, 140), (0.02, 0.03, 0.05)
    expected = ((pixels - np.float32(mean)) * scale).transpose(2, 0, 1)
    if dtype != np.float32:
        expected = np.clip(expected / 0.01 + 20, np.iinfo(dtype).min, np.iinfo(dtype).max)
    options = {"mean": mean, "scale": scale, "step": 0.01, "zero_point": 20, "index": 1}
    actual = convert(frame_of("RGB", pixels, WIDTH, HEIGHT), (2, 3, HEIGHT, WIDTH), dtype, **options)
    assert not actual[0].any()
    expect_close(actual[1], expected, 1e-4 if dtype == np.float32 else 0.501)


def test_int8_gets_the_pixels_less_128_unless_the_options_say_otherwise():
    frame = frame_of("RGB", pixels := photo(), WIDTH, HEIGHT)
    expect_close(convert(frame, dtype=np.int8), pixels - 128.0, 0)
    expect_close(convert(frame, dtype=np.int8, mean=(100,) * 3), pixels - 100.0, 0)


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        ({"row_strides": (100,)}, {}, "have 270 bytes, and cannot lie 100 apart"),
        ({"plane_bytes": (1000,)}, {}, "needs 16740 bytes, and can have 1000"),
        ({}, {"matrix": Matrix((1, 1, 0, 2, 2, 0))}, "no inverse"),
        ({}, {"shape": (1, 5, 8, 8)}, "no images of 3 channels"),
        ({}, {"scale": (0.5,)}, "scale of channel 1 is 0"),
        ({}, {"index": 1}, "no image 1"),
        ({}, {"dtype": np.int32}, "not int32"),
        ({}, {"format": 5}, "no format for a tensor"),
        ({}, {"dtype": np.uint8, "step": 0}, "no finite number"),
    ],
)
def test_a_mistake_is_named(fields, options, cause):
    pixels = photo()
    with pytest.raises(ValueError, match=cause):
        convert(frame_of("RGB", pixels, WIDTH, HEIGHT, **fields), **options)
