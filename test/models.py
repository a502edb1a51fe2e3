"""Small ONNX models for the tests, written in ONNX's text syntax."""

import numpy as np
import onnx
import onnx.parser


def seeded(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(dtype)


def parse(text, opset=21, **weights):
    """`text` is a graph without its name, and perhaps functions after it."""
    domains = f'"" : {opset}, "com.microsoft" : 1, "minnow" : 1, "local" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]> graph {text}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items())
    return model


def save(text, path="m.onnx", opset=21, **weights):
    onnx.save(parse(text, opset, **weights), path)
    return path


def classifier(path="m.onnx"):
    """Scores six classes: how red, green, blue, cyan, magenta and yellow an image is."""
    colours = np.concatenate([np.eye(3), 1 - np.eye(3)]).astype(np.float32) * 10 - 5
    text = """(float[1,3,8,8] x) => (float[1,6] y) {
        [conv1] a = Conv(x, w)
        [relu1] b = Relu(a)
        c = GlobalAveragePool(b)
        y = Flatten(c) }"""
    return save(text, path, w=colours.reshape(6, 3, 1, 1))


def cancelling(path="m.onnx"):
    """The node "sum" adds 1e9, x, x and -1e9. float32 loses x, in one chain of sums or in two, but double does not."""
    text = """(float[1,1] x) => (float[1,2] y) {
        [before] a = Exp(x)
        b = Concat <axis = 1> (large, a, a, large)
        [sum] c = MatMul(b, signs)
        [after] y = Concat <axis = 1> (c, a) }"""
    return save(text, path, large=np.float32([[1e9]]), signs=np.float32([[1], [1], [1], [-1]]))


def detector(path="m.onnx"):
    """A YOLO on 32x32, with a box of 8x8 on each square of that size. Its classes are how red and how blue that is."""
    y, x = np.mgrid[4:32:8, 4:32:8].reshape(2, 16)
    places = np.float32([[x, y, np.full(16, 8), np.full(16, 8)]])
    colours = np.float32([[1, -1, -1], [-1, -1, 1]]).reshape(2, 3, 1, 1)
    text = """(float[1,3,32,32] x) => (float[1,6,16] y) {
        a = AveragePool <kernel_shape = [8, 8], strides = [8, 8]> (x)
        b = Conv(a, colours)
        c = Reshape(b, shape)
        y = Concat <axis = 1> (places, c) }"""
    return save(text, path, places=places, colours=colours, shape=np.int64([1, 2, 16]))
