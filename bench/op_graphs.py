"""A small notation for ONNX graphs as nested expressions, in which the cases of the `ops` command are written.

An argument is another op, a Data, a shape (a tuple) for a float input, a constant (a list or a number), or None.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.runtimes import Array, Tensors

OPSET = 20


@dataclass(frozen=True, eq=False)
class Data:
    """Seeded values that are uniform in [low, high): an input of the model, or one of its weights."""

    shape: tuple[int, ...]
    low: float = -1
    high: float = 1
    dtype: str = "float32"
    is_weight: bool = False


class Op:
    def __init__(self, kind: str, *arguments: object, **attributes: object) -> None:
        """The attribute `outputs` is the number of results, if there are several."""
        self.kind, self.arguments = kind, arguments
        self.outputs = cast(int, attributes.pop("outputs", 1))
        self.attributes: dict[str, Any] = attributes


def weights(*shape: int) -> Data:
    return Data(shape, -0.1, 0.1, is_weight=True)


def indices(size: int, *shape: int) -> Data:
    return Data(shape, 0, size, "int64")


def mask(share: float, *shape: int) -> Op:
    """Returns booleans of which about this share is true."""
    return Op("Less", Data(shape, 0, 1), share)


def build(root: Op) -> tuple[onnx.ModelProto, Tensors]:
    """Returns the model whose outputs are those of `root`, and its inputs."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    inputs: Tensors = {}
    constants: Tensors = {}

    def add(tensors: Tensors, array: Array) -> str:
        tensors[name := f"x{len(inputs) + len(constants)}"] = array
        return name

    def name_of(given: object) -> str:
        if isinstance(given, Op):
            arguments = [name_of(argument) for argument in given.arguments]
            results = [f"y{len(nodes)}_{i}" for i in range(given.outputs)]
            nodes.append(helper.make_node(given.kind, arguments, results, **given.attributes))
            return results[0]
        if isinstance(given, tuple):
            return name_of(Data(given))
        if isinstance(given, Data):
            values = random.uniform(given.low, given.high, given.shape).astype(given.dtype)
            return add(constants if given.is_weight else inputs, values)
        if given is None:
            return ""
        array = np.asarray(given)
        return add(constants, array.astype(np.float32) if array.dtype == np.float64 else array)

    name_of(root)
    ports = [
        helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for k, x in inputs.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in nodes[-1].output]
    graph = helper.make_graph(
        nodes, "op", ports, outputs, [numpy_helper.from_array(x, k) for k, x in constants.items()]
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10), inputs
