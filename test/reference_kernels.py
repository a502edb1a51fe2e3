"""The list of ONNX's node tests that reach a reference kernel on the CPU. test_node_suite.py checks that it is exact.

It may only shrink. When a new kernel has made entries stale, this program rewrites it:

    PYTHONPATH=bindings/python python test/reference_kernels.py
"""

import warnings
from pathlib import Path

import onnx
import onnx_suite

LIST = Path(__file__).with_suffix(".txt")


def listed():
    return {line.partition(":")[0] for line in LIST.read_text().splitlines() if not line.startswith("#")}


def asks_for_float64(folder):
    """A model that holds or casts to float64 has chosen a type for which no backend has kernels."""
    graph = onnx.load(folder / "model.onnx").graph
    types = onnx_suite.types_of(graph) | {weights.data_type for weights in graph.initializer}
    for attribute in (attribute for node in onnx_suite.nodes_of(graph) for attribute in node.attribute):
        types |= {attribute.t.data_type, attribute.i if attribute.name in ("to", "softmax_precision") else 0}
    return onnx.TensorProto.DOUBLE in types


def reasons(folder, session):
    """Returns why the CPU declined each node that runs on a reference kernel."""
    found = {kernel.reason for kernel in session.kernels if kernel.name.startswith("reference")}
    return [] if not found or asks_for_float64(folder) else sorted(reason.removeprefix("cpu: ") for reason in found)


def main():
    warnings.simplefilter("ignore")
    lines = ["# The ONNX node tests that reach a reference kernel on the CPU. reference_kernels.py writes this list."]
    for folder in onnx_suite.cases():
        if folder.name not in onnx_suite.KNOWN_FAILURES and (
            found := reasons(folder, onnx_suite.run_case(folder, threads=1))
        ):
            lines.append(f"{folder.name}: {'; '.join(found)}")
    added = {line.partition(":")[0] for line in lines[1:]} - listed()
    LIST.write_text("".join(f"{line}\n" for line in lines))
    print(f"{len(lines) - 1} cases reach a reference kernel.", *(f"\nNEW: {name}" for name in sorted(added)))


if __name__ == "__main__":
    main()
