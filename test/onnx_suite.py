"""ONNX's own node tests, from the onnx package: those on plain tensors, in the default domain."""

from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test

import minnow

DATA = Path(onnx.backend.test.__file__).parent / "data"
TYPES = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bBhHiIlLefd"}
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


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def in_scope(folder):
    graph = onnx.load(folder / "model.onnx").graph
    return (
        "training_dropout" not in folder.name
        and all(port.type.tensor_type.elem_type in TYPES for port in [*graph.input, *graph.output])
        and all(not node.domain and not node.op_type.startswith(OUT_OF_SCOPE) for node in nodes_of(graph))
    )


def cases():
    return [folder for folder in sorted((DATA / "node").iterdir()) if in_scope(folder)]


def tensors(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb")) for i in range(count)]


def run_case(folder, rtol=1e-3, atol=1e-7, **options):
    """With the tolerances of ONNX's own runner. Returns the session."""
    session = minnow.Session(folder / "model.onnx", **options)
    for data in folder.glob("test_data_set_*"):
        inputs = dict(zip((port.name for port in session.inputs), tensors(data, "input"), strict=True))
        for actual, expected in zip(session.run(inputs).values(), tensors(data, "output"), strict=True):
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol, atol, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)
    return session
