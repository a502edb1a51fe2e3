"""ONNX's own node tests, from the onnx package: those on plain tensors, in the default domain.

As a program it runs them all on one backend: python test/onnx_suite.py vulkan
"""

import argparse
import json
import sys
import tempfile
import warnings
from collections import Counter, namedtuple
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from conftest import BUILD

import minnow

DATA = BUILD / f"onnx-{onnx.__version__}-node-tests"
TYPES = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bBhHiIlLefd"}
# The types that cross the API in a wider one: floats of 8, 6 and 4 bits, and 2-bit integers.
SMALL_TYPES = dict.fromkeys([17, 18, 19, 20, 23, 24, 27, 28], np.float32) | {25: np.uint8, 26: np.int8}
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
NOISE = "expects a float32 rounding error of 1.9e-7 where the value is 0"
EXACT_ZERO = "expects 0 within 1e-7 beside values up to 99, where an FFT in float32 is off by 1.9e-6"
ONE = "expects Log(ReduceSum(...)) to keep a term that the sum's type rounds away beside 1"
KNOWN_FAILURES = {
    "test_attention_4d_causal_fp16_expanded": "expects every step to round to fp16, and 2 of 192 values are 2 ulp off",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "expects the divisor to count taps beyond the padding"
    ),
    "test_dft_inverse": NOISE,
    "test_dft_inverse_opset19": NOISE,
    "test_dft_irfft": EXACT_ZERO,
    "test_dft_irfft_opset19": EXACT_ZERO,
} | {
    f"test_logsoftmax_small_log_probability_float64_axis_{axis}_expanded{version}": ONE
    for axis in (-1, 0, 1)
    for version in ("", "_ver18")
}

Outcome = namedtuple("Outcome", "failure fallbacks device")


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def types_of(graph):
    return {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}


def in_scope(case):
    graph = case.model.graph
    return (
        "training_dropout" not in case.name
        and types_of(graph) <= TYPES | SMALL_TYPES.keys()
        and all(not node.domain and not node.op_type.startswith(OUT_OF_SCOPE) for node in nodes_of(graph))
    )


def save_case(case, folder):
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "tolerances.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    for index, (inputs, outputs) in enumerate(case.data_sets):
        np.savez(folder / f"inputs_{index}.npz", *map(to_array, inputs))
        np.savez(folder / f"outputs_{index}.npz", *map(to_array, outputs))


def to_array(value):
    array = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    return array.astype(SMALL_TYPES.get(onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.dtype))


def generate():
    """The package computes its cases, which takes a while, so they are kept in the build folder."""
    from onnx.backend.test.loader import load_model_tests

    with tempfile.TemporaryDirectory(dir=BUILD) as work, warnings.catch_warnings(action="ignore"):
        draft = Path(work) / "cases"
        for case in filter(in_scope, load_model_tests(kind="node")):
            save_case(case, draft / ("plain" if types_of(case.model.graph) <= TYPES else "small") / case.name)
        with suppress(OSError):  # Another process may have been first.
            draft.rename(DATA)


def cases(kind="plain"):
    """`kind` is "small" for those that have one of SMALL_TYPES as an input or output."""
    if not DATA.exists():
        generate()
    return sorted((DATA / kind).iterdir())


def run_case(folder, **options):
    """With the tolerances of ONNX's own runner. Returns the session."""
    session = minnow.Session(folder / "model.onnx", **options)
    tolerances = json.loads((folder / "tolerances.json").read_text())
    for path in folder.glob("inputs_*.npz"):
        with np.load(path) as given, np.load(folder / path.name.replace("inputs", "outputs")) as wanted:
            inputs = dict(zip((port.name for port in session.inputs), given.values(), strict=True))
            for actual, expected in zip(session.run(inputs).values(), wanted.values(), strict=True):
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(actual, expected, **tolerances, strict=True)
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
