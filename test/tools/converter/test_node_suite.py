import random

import onnx_suite
import pytest
import reference_kernels
from onnx_suite import KNOWN_FAILURES

CASES = onnx_suite.cases()
ON_REFERENCE_KERNELS = reference_kernels.listed()


def marked(folder):
    reason = KNOWN_FAILURES.get(folder.name)
    marks = [pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)] if reason else []
    return pytest.param(folder, id=folder.name, marks=marks)


@pytest.mark.parametrize("folder", [marked(folder) for folder in CASES])
def test_a_node_test_passes_and_reaches_a_reference_kernel_only_if_listed(folder):
    reasons = reference_kernels.reasons(folder, onnx_suite.run_case(folder, threads=1))
    if folder.name in ON_REFERENCE_KERNELS:
        assert reasons, "it has fast kernels now: run test/reference_kernels.py to shrink the list"
    else:
        assert not reasons, "it has begun to reach a reference kernel"


def test_the_list_of_reference_kernels_names_only_cases_that_pass():
    assert not ON_REFERENCE_KERNELS - ({folder.name for folder in CASES} - KNOWN_FAILURES.keys())


@pytest.mark.parametrize("folder", [marked(folder) for folder in onnx_suite.cases("small")])
def test_a_node_test_of_a_small_type_passes(folder):
    onnx_suite.run_case(folder, threads=1)


@pytest.mark.parametrize(("backend", "count"), [("vulkan", 150), ("opencl", 20)])
def test_a_sample_passes_on_a_gpu_and_most_of_it_stays_there(backend, count):
    sample = random.Random(0).sample([folder for folder in CASES if folder.name not in KNOWN_FAILURES], count)
    outcomes = {folder.name: onnx_suite.outcome_of(folder, backend=backend) for folder in sample}
    assert {name: outcome.failure for name, outcome in outcomes.items() if outcome.failure} == {}
    assert sum(not outcome.fallbacks for outcome in outcomes.values()) >= 0.9 * count


def test_the_manual_has_the_result(manual):
    assert f"{len(CASES) - len(KNOWN_FAILURES):,} of {len(CASES):,}" in manual("ops.md")
