"""Writes a release's small models, with inputs and their sources' outputs: python test/promises/record.py FOLDER

What it has once written is never written again.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import minnow

sys.path.insert(0, str(Path(__file__).parents[1]))
from models import save, seeded
from tflite_files import Graph, lite_runtime, options

WEIGHTS = {
    "w": seeded(4, 2, 3, 3),
    "m": seeded(5, 4),
    "large": np.float32(np.arange(64 * 32).reshape(32, 64).T * 7 % 16 - 8),  # Any packing holds these exactly.
    "one": np.int64([1]),
    "two": np.int64([2]),
    "step": np.int64(1),
    "five": np.int64(5),
    "pads": np.int64([0, 1, 0, 2]),
    "picks": np.int64([[2, 0], [1, 1]]),
    "scale": np.float32(0.02),
    "middle": np.uint8(128),
    "half": np.float32([0.5]),
    "yes": True,
}
FAMILIES = {
    "sum": "(float[n] x, float[n] total) => (y) { y = Add(x, total) }",
    "elementwise": "(float[n,5] x) => (a, b, c) { a = Erf(x) c = Less(a, x) d = Tanh(x) b = Where(c, a, d) }",
    "movement": """(float[n,5] x) => (y) { a = Transpose(x) b = Slice(a, one, two) c = Pad <mode = "edge"> (b, pads)
        d = Shape(c) e = Expand(half, d) f = Concat <axis = 0> (c, e) y = Flatten <axis = 0> (f) }""",
    "indexing": """(float[2,5] x) => (a, b, c, d, e) { a = Gather <axis = 1> (x, picks) v, b = TopK(x, two)
        c = ScatterElements <axis = 1, reduction = "add"> (x, picks, v) n = Size(c) r = Relu(x) d = NonZero(r)
        k = ArgMax <keepdims = 0> (one) e = Range(k, n, step) }""",
    "reduction": """(float[n,5] x) => (a, b, c, d) { a = Softmax(x) b = ArgMin <axis = 1> (x) c = CumSum(x, step)
        d = ReduceLogSumExp(x, one) }""",
    "product": "(float[n,5] x) => (y) { y = MatMul(x, m) }",
    "window": """(float[1,4,h,7] x) => (a, b) { c = Conv <group = 2, pads = [1, 1, 1, 1]> (x, w)
        a = MaxPool <kernel_shape = [2, 2]> (c) b = AveragePool <kernel_shape = [3, 1], strides = [1, 2]> (c) }""",
    "control": """(float[2] x) => (y, z) { y, z = Loop (five, yes, x) <body = b (int64 i, bool c, float[2] a) =>
        (bool d, float[2] e, float[2] f) { d = Identity(c) f = Identity(a) k = Less(i, step) e = If (k) <
        then_branch = t () => (float[2] p) { p = Exp(a) }, else_branch = o () => (float[2] q) { q = Neg(a) }> }> }""",
    "host": """(float[1,4,4] boxes, float[1,1,4] scores, float[1,6,2] signal) => (a, b, c) {
        a = NonMaxSuppression(boxes, scores, two, half) b = DFT(signal) c = Unique(scores) }""",
    "quantized": """(float[n,5] x) => (y) { q = QuantizeLinear(x, scale, middle) d = DequantizeLinear(q, scale, middle)
        y = MatMul(d, m) }""",
    "packed": "(float[n,64] x) => (y) { y = MatMul(x, large) }",
}


def record(folder, name, text):
    words = set(text.replace("(", " ").replace(")", " ").replace(",", " ").split())
    weights = {key: value for key, value in WEIGHTS.items() if key in words}
    with tempfile.TemporaryDirectory() as scratch:
        model = save(text, f"{scratch}/m.onnx", **weights)
        judge = onnxruntime.InferenceSession(model)
        shapes = {
            port.name: [3 if isinstance(size, str) else size for size in port.shape] for port in judge.get_inputs()
        }
        inputs = {key: seeded(*shape) for key, shape in shapes.items()}
        outputs = dict(zip((port.name for port in judge.get_outputs()), judge.run(None, inputs), strict=True))
        for mode in ("fp16", "w4") if name == "packed" else ("",):
            path = folder / f"{name}{mode and '_'}{mode}.minnow"
            assert not path.exists(), path
            minnow.quantize(model, path, mode, progress=False) if mode else minnow.convert(model, path)
            np.savez(path.with_suffix(".npz"), **inputs, **outputs)


def record_the_rest(folder):
    """What no ONNX file brings: Bucketize, a text and precompiled programs. And a custom op, which has no outputs."""
    graph = Graph()
    x = graph.op("EXP", [graph.input(seeded(9), name="x")])
    y = graph.tensor((9,), np.int32, name="y")
    graph.give(graph.op("BUCKETIZE", [x], options("Bucketize", boundaries=[0.6, 1, 2]), [y]))
    with tempfile.TemporaryDirectory() as scratch:
        model = graph.save(f"{scratch}/m.tflite")
        Path(scratch, "labels").write_text("cat\ndog")
        custom = save("(float[3] x) => (float[3] y) { y = local.Foo <gain = 2.0> (x) }", f"{scratch}/m.onnx")
        for command in (
            ["convert", model, "-o", f"{scratch}/m.minnow", "--metadata", f"labels={scratch}/labels"],
            ["precompile", f"{scratch}/m.minnow", "-o", folder / "extras.minnow"],
            ["convert", custom, "-o", folder / "custom.minnow", "--allow-custom-ops"],
        ):
            assert not Path(command[3]).exists(), command[3]
            subprocess.run([Path(__file__).parents[2] / "build/minnow", *command], check=True)
        np.savez(folder / "extras.npz", **graph.feeds, **lite_runtime(model, graph.feeds)())


if __name__ == "__main__":
    for family, graph in FAMILIES.items():
        record(Path(sys.argv[1]), family, graph)
    record_the_rest(Path(sys.argv[1]))
