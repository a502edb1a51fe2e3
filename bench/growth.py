"""The `growth` command: how the time and memory of converting and loading grow with a model's size."""

import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.results import Table


def save(path: Path, nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], shape: list[int]) -> None:
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "growth", [x], [y], weights)
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString())


def write_deep(path: Path, count: int) -> None:
    """Writes residual blocks of five nodes, each with weights of its own."""
    random = np.random.default_rng(0)
    nodes, weights, x = [], [], "x"
    for i in range(count // 5):
        for name, shape in (("w", (4, 4, 1, 1)), ("s", (4, 1, 1))):
            weights.append(numpy_helper.from_array(random.random(shape, np.float32), f"{name}{i}"))
        steps = [
            ("Conv", x, f"w{i}"),
            ("Mul", f"0.{i}", f"s{i}"),
            ("Add", f"1.{i}", x),
            ("Tanh", f"2.{i}"),
            ("Transpose", f"3.{i}"),
        ]
        for k, (op, *inputs) in enumerate(steps):
            perm = [0, 1, 3, 2] if op == "Transpose" else None
            nodes.append(helper.make_node(op, inputs, [x := f"{k}.{i}"], perm=perm))
    save(path, nodes, weights, [1, 4, 4, 4])


def write_wide(path: Path, count: int) -> None:
    """Writes an unrolled recurrence, whose every state is kept until the end."""
    weight = numpy_helper.from_array(np.random.default_rng(0).random((4, 4), np.float32), "w")
    nodes, states = [], ["x"]
    for i in range(count // 2):
        nodes.append(helper.make_node("MatMul", [states[-1], "w"], [f"matmul{i}"]))
        nodes.append(helper.make_node("Tanh", [f"matmul{i}"], [f"state{i}"]))
        states.append(f"state{i}")
    nodes.append(helper.make_node("Concat", states, ["y"], axis=0))
    save(path, nodes, [weight], [1, 4])


def write_heavy(path: Path, layers: int = 48, width: int = 4096) -> None:
    """Writes 3.2 GB of external weights. Layer i rotates its input by i places, so the output can be checked."""
    nodes, weights = [], []
    with path.with_suffix(".data").open("wb") as data:
        for i in range(layers):
            weight = onnx.TensorProto(name=f"w{i}", dims=[width, width], data_type=onnx.TensorProto.FLOAT)
            weight.data_location = onnx.TensorProto.EXTERNAL
            weight.external_data.add(key="location", value=path.with_suffix(".data").name)
            weight.external_data.add(key="offset", value=str(data.tell()))
            np.roll(np.eye(width, dtype=np.float32), i, 1).tofile(data)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"y{i - 1}" if i else "x", f"w{i}"], [f"y{i}"]))
    save(path, nodes, weights, [1, width])


def convert_and_run(minnow: Path, *flags: str) -> dict[str, float]:
    """Measures both steps on m.onnx. A peak of memory includes what this process held when it started the other."""
    row: dict[str, float] = {}
    for step, command in ("Converting", "convert m.onnx -o m.minnow"), ("Running", "run m.minnow --threads 1"):
        start, words = time.perf_counter(), [*command.split(), *(flags if step == "Running" else ())]
        process = subprocess.Popen([minnow, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"error: minnow {command} failed")
        row |= {f"{step}, s": time.perf_counter() - start, f"{step}, peak MB": usage.ru_maxrss / 1e3}
    return row


def measure(args: Namespace) -> None:
    minnow, table = args.build.resolve() / "minnow", Table("Model", {"MB": ".0f"})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for kind, write in ("Deep", write_deep), ("Wide", write_wide):
            for count in 10_000, 100_000:
                write(Path("m.onnx"), count)
                table.add(f"{kind}, {count:,} nodes", convert_and_run(minnow))
        write_heavy(Path("m.onnx"))
        np.save("x.npy", x := np.arange(4096, dtype=np.float32)[None])
        table.add("3.2 GB of weights", convert_and_run(minnow, "--input", "x.npy"))
        np.testing.assert_array_equal(np.load("output_0.npy"), np.roll(x, sum(range(48)), 1))
    table.save(args)
