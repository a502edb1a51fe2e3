"""How converting and loading grow with a model's size. It prints seconds, and the peak of resident memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

MINNOW = Path(__file__).parents[1] / "build" / "minnow"


def save(path: Path, nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], shape: list[int]) -> None:
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "growth", [x], [y], weights)
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString())


def write_deep(path: Path, count: int) -> None:
    """Residual blocks of five nodes, each with weights of its own."""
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
            nodes.append(
                helper.make_node(op, inputs, [x := f"{k}.{i}"], perm=[0, 1, 3, 2] if op == "Transpose" else None)
            )
    save(path, nodes, weights, [1, 4, 4, 4])


def write_wide(path: Path, count: int) -> None:
    """An unrolled recurrence, whose every state is kept until the end."""
    weight = numpy_helper.from_array(np.random.default_rng(0).random((4, 4), np.float32), "w")
    nodes, states = [], ["x"]
    for i in range(count // 2):
        nodes.append(helper.make_node("MatMul", [states[-1], "w"], [f"product{i}"]))
        nodes.append(helper.make_node("Tanh", [f"product{i}"], [f"state{i}"]))
        states.append(f"state{i}")
    nodes.append(helper.make_node("Concat", states, ["y"], axis=0))
    save(path, nodes, [weight], [1, 4])


def write_heavy(path: Path, layers: int = 48, width: int = 4096) -> None:
    """Each layer rotates its input by another step. The weights are external."""
    nodes, weights = [], []
    with path.with_suffix(".data").open("wb") as data:
        for i in range(layers):
            weight = onnx.TensorProto(
                name=f"w{i}",
                dims=[width, width],
                data_type=onnx.TensorProto.FLOAT,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            weight.external_data.add(key="location", value=path.with_suffix(".data").name)
            weight.external_data.add(key="offset", value=str(data.tell()))
            np.roll(np.eye(width, dtype=np.float32), i, 1).tofile(data)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"y{i - 1}" if i else "x", f"w{i}"], [f"y{i}"]))
    save(path, nodes, weights, [1, width])


def measure(*arguments: str | Path) -> str:
    """The peak counts what this process held when it started the other."""
    start = time.perf_counter()
    process = subprocess.Popen([MINNOW, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"error: minnow {' '.join(map(str, arguments))} failed")
    return f"{arguments[0]} {time.perf_counter() - start:6.2f} s {usage.ru_maxrss / 1e3:5.0f} MB"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        source = Path("m.onnx")
        run = ("run", "m.minnow", "--threads", "1")
        convert = ("convert", source, "-o", "m.minnow")
        for kind, write in (("deep", write_deep), ("wide", write_wide)):
            for count in (10_000, 100_000):
                write(source, count)
                print(f"{count:6} {kind}:", measure(*convert), measure(*run), sep="   ")
        write_heavy(source)
        np.save("x.npy", x := np.arange(4096, dtype=np.float32)[None])
        print("3.2 GB     :", measure(*convert), measure(*run, "--input", "x.npy"), sep="   ")
        np.testing.assert_array_equal(np.load("output_0.npy"), np.roll(x, sum(range(48)), 1))


if __name__ == "__main__":
    main()
