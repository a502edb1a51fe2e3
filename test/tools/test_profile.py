import json
from itertools import pairwise
from pathlib import Path

import pytest
from models import classifier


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


def test_a_trace_cannot_replace_the_model(cli):
    assert ".json" in cli("profile", classifier(), "--trace", "m.onnx", status=2).stderr
    assert "ran on cpu" in cli("run", "m.onnx").stdout


def test_the_flags_for_threads(cli):
    assert "ran on cpu" in cli("run", classifier(), "--threads", 64, "--cores", "all", "--spin-microseconds", 0).stdout
    assert "--spin-microseconds" in cli("run", "m.onnx", "--spin-microseconds", -1, status=2).stderr
