import random

import onnx_suite
import pytest
from onnx_suite import KNOWN_FAILURES

CASES = onnx_suite.cases()


def marked(folder):
    reason = KNOWN_FAILURES.get(folder.name)
    marks = [pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)] if reason else []
    return pytest.param(folder, id=folder.name, marks=marks)


@pytest.mark.parametrize("folder", [marked(folder) for folder in CASES])
def test_a_node_test_passes(folder):
    onnx_suite.run_case(folder, threads=1)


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
