import onnx_suite
import pytest

WRAPS = "expects -236 to wrap to 20, where the specification saturates"
CORNERS = "expects the corners to align with a fractional size, not with the output's"
NOISE = "expects a float32 rounding error of 1.9e-7 where the value is 0"
KNOWN_FAILURES = {
    "test_qlinearmatmul_2D_int8_float16": WRAPS,
    "test_qlinearmatmul_2D_int8_float32": WRAPS,
    "test_qlinearmatmul_3D_int8_float16": WRAPS,
    "test_qlinearmatmul_3D_int8_float32": WRAPS,
    "test_resize_downsample_scales_cubic_align_corners": CORNERS,
    "test_resize_downsample_scales_linear_align_corners": CORNERS,
    "test_maxunpool_export_with_output_shape": "expects the indices to count in the inferred shape, not the given one",
    "test_dft_inverse": NOISE,
    "test_dft_inverse_opset19": NOISE,
}
CASES = onnx_suite.cases()


def marked(folder):
    reason = KNOWN_FAILURES.get(folder.name)
    marks = [pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)] if reason else []
    return pytest.param(folder, id=folder.name, marks=marks)


@pytest.mark.parametrize("folder", [marked(folder) for folder in CASES])
def test_a_node_test_passes(folder):
    onnx_suite.run_case(folder, threads=1)


def test_the_manual_has_the_result(manual):
    assert f"{len(CASES) - len(KNOWN_FAILURES):,} of {len(CASES):,}" in manual("ops.md")
