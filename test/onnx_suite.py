"""ONNX's own node tests, from the onnx package: those on plain tensors, in the default domain.

As a program it runs them all on one backend: python test/onnx_suite.py vulkan
"""

import argparse
import sys
import warnings
from collections import Counter, namedtuple
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test

import minnow

DATA = Path(onnx.backend.test.__file__).parent / "data"
TYPES = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bBhHiIlLefd"}
OUT_OF_SCOPE = (
    "Random",
    "Bernoulli",
    "Multinomial",
    "Sequence",
    "SplitToSequence",
    "ConcatFromSequence",
    "Optional",
    "String",
    "Image",
)
WRAPS = "expects -236 to wrap to 20, where the specification saturates"
CORNERS = "expects the corners to align with a fractional size, not with the output's"
NOISE = "expects a float32 rounding error of 1.9e-7 where the value is 0"
CAP = "expects the mask before the softcap, which later releases of ONNX have corrected"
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
    "test_attention_3d_with_past_and_present_qk_matmul_softcap": CAP,
    "test_attention_4d_with_qk_matmul_softcap": CAP,
}

Outcome = namedtuple("Outcome", "failure fallbacks device")


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def in_scope(folder):
    graph = onnx.load(folder / "model.onnx").graph
    return (
        "training_dropout" not in folder.name
        and all(port.type.tensor_type.elem_type in TYPES for port in [*graph.input, *graph.output])
        and all(not node.domain and not node.op_type.startswith(OUT_OF_SCOPE) for node in nodes_of(graph))
    )


def cases():
    return [folder for folder in sorted((DATA / "node").iterdir()) if in_scope(folder)]


def tensors(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb")) for i in range(count)]


def run_case(folder, rtol=1e-3, atol=1e-7, **options):
    """With the tolerances of ONNX's own runner. Returns the session."""
    session = minnow.Session(folder / "model.onnx", **options)
    for data in folder.glob("test_data_set_*"):
        inputs = dict(zip((port.name for port in session.inputs), tensors(data, "input"), strict=True))
        for actual, expected in zip(session.run(inputs).values(), tensors(data, "output"), strict=True):
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol, atol, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)
    return session


def outcome_of(folder, **options):
    try:
        with warnings.catch_warnings(action="ignore"):
            session = run_case(folder, threads=1, **options)
    except (AssertionError, minnow.Error) as error:
        return Outcome(" ".join(str(error).split())[:300], set(), "")
    return Outcome("", {kernel.reason for kernel in session.kernels if kernel.reason}, session.device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["cpu", "vulkan", "opencl"])
    parser.add_argument("--storage", choices=["auto", "image", "buffer"], default="auto")
    folders = [folder for folder in cases() if folder.name not in KNOWN_FAILURES]
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(partial(outcome_of, tune="none", **vars(parser.parse_args())), folders))
    for folder, outcome in zip(folders, outcomes, strict=True):
        if outcome.failure:
            print(f"FAILED {folder.name}: {outcome.failure}")
    for reason, count in Counter(reason for outcome in outcomes for reason in outcome.fallbacks).most_common():
        print(f"{count:4} fell back: {reason}")
    passed = [outcome for outcome in outcomes if not outcome.failure]
    whole = sum(not outcome.fallbacks for outcome in passed)
    devices = ", ".join({outcome.device for outcome in passed})
    print(f"{len(passed)} of {len(folders)} pass on {devices}, {whole} with no fallback")
    return 0 if len(passed) == len(folders) else 1


if __name__ == "__main__":
    sys.exit(main())
