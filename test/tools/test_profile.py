import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from models import classifier, save, seeded


def test_the_ops_and_the_kernels_add_up_to_the_total(cli, backend):
    report = json.loads(cli("profile", classifier(), "--backend", backend, "--runs", 3, "--json").stdout)
    conv = next(kernel for kernel in report["kernels"] if "conv1" in kernel["nodes"])
    assert conv["backend"] == backend
    assert conv["gflops"] == pytest.approx(conv["flops"] / conv["ms"] / 1e6)
    assert conv["gb_per_s"] > 0
    assert "Conv" in [op["name"] for op in report["ops"]]
    for rows in (report["ops"], report["kernels"]):
        assert sum(row["ms"] for row in rows) == pytest.approx(report["total"]["ms"])
    assert ("peak_gflops" in report) == (backend == "cpu")


def test_the_trace_has_each_kernel_of_each_run_in_turn(cli):
    assert "conv1, relu1" in cli("profile", classifier(), "--runs", 4, "--trace", "t.json").stdout
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert [event["args"]["run"] for event in events if "conv1" in event["args"]["nodes"]] == [0, 1, 2, 3]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(events))


def test_only_the_branch_that_ran_counts(cli):
    model = save(
        """(bool c, float[8, 16] x) => (float[8, 16] y) {
            y = If(c) <then_branch = t () => (float[8, 16] a) { [taken] a = MatMul(x, w) },
                       else_branch = e () => (float[8, 16] b) { [other] m = MatMul(x, w) b = MatMul(m, w) }>
        }""",
        w=seeded(16, 16),
    )
    np.save("c.npy", np.array(True))
    report = json.loads(cli("profile", model, "--input", "c=c.npy", "--json").stdout)
    nodes = [node for kernel in report["kernels"] for node in kernel["nodes"]]
    assert "taken" in nodes
    assert "other" not in nodes
    assert report["total"]["flops"] == 2 * 8 * 16 * 16


@pytest.mark.parametrize(("doubles", "warns"), [(4096, True), (2, False)])
def test_a_reference_kernel_that_costs_much_is_a_warning(cli, doubles, warns):
    model = save(
        f"""(float[256, 256] x, double[{doubles}] d) => (float[256, 256] y, double[{doubles}] e) {{
            y = MatMul(x, w) [slow] e = Exp(d)
        }}""",
        w=seeded(256, 256),
    )
    assert ('node "slow" runs on the slow reference kernel' in cli("run", model).stderr) == warns
    assert "reference kernel" not in cli("run", model, "--isa", "reference").stderr


def test_a_trace_cannot_replace_the_model(cli):
    assert ".json" in cli("profile", classifier(), "--trace", "m.onnx", status=2).stderr
    assert "ran on cpu" in cli("run", "m.onnx").stdout


def test_the_flags_for_threads(cli):
    assert "ran on cpu" in cli("run", classifier(), "--threads", 64, "--cores", "all", "--spin-microseconds", 0).stdout
    assert "--spin-microseconds" in cli("run", "m.onnx", "--spin-microseconds", -1, status=2).stderr
