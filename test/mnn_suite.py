"""Minnow's MNN importer on the files that MNN's converter makes of ONNX's node tests, or of other ONNX models.

    python test/mnn_suite.py FOLDER [--models FOLDER] [--backend vulkan] [-k TEXT]

A node test counts if MNN converts it and gives the expected results. --models takes NAME.onnx with its inputs in
NAME.npz: each counts if MNN runs it, and must give ONNX Runtime's results or MNN's. FOLDER keeps the converted files
and those results, so only the first run converts.
"""

import argparse
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from mnn_files import in_32_bits, run_in_32_bits, run_mnn, run_mnn_converter

import minnow


def node_tests():
    """Yields (name, model, feeds, expected outputs) for each test whose inputs and outputs are all tensors."""
    from onnx.backend.test.case.node import collect_testcases

    def named(ports, values):
        arrays = (onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else np.asarray(v) for v in values)
        return {port.name: array for port, array in zip(ports, arrays, strict=False)}

    for case in collect_testcases():
        graph = case.model.graph
        if all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output]):
            inputs, outputs = case.data_sets[0]
            yield case.name, case.model, named(graph.input, inputs), named(graph.output, outputs)


def other_models(folder):
    import onnxruntime

    for path in sorted(folder.glob("*.onnx")):
        feeds = dict(np.load(path.with_suffix(".npz")))
        session = onnxruntime.InferenceSession(path)
        names = [port.name for port in session.get_outputs()]
        yield path.stem, onnx.load(path), feeds, dict(zip(names, session.run(None, feeds), strict=True))


def difference(outputs, expected):
    """Says how the outputs differ from those expected, or is empty."""
    for name, wanted in expected.items():
        actual, wanted = np.float64(outputs[name]), np.float64(wanted)
        if actual.shape != wanted.shape:
            return f"{name} has the shape {actual.shape}, not {wanted.shape}"
        wrong = ~np.isclose(actual, wanted, 1e-3, 1e-4, equal_nan=True)
        if wrong.any():
            return f"{wrong.sum()} of {wrong.size} in {name} differ: {actual[wrong][:3]} for {wanted[wrong][:3]}"
    return ""


def prepare(folder, cases):
    """Writes NAME.mnn, and NAME.pickle with (feeds, expected outputs, MNN's outputs), for each case that MNN runs."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, model, feeds, expected in cases:
        source, path = folder / f"{name}.onnx", folder / f"{name}.mnn"
        source.write_bytes(model.SerializeToString())
        run_mnn_converter("-f", "ONNX", "--modelFile", source, "--MNNModel", path)
        names = [port.name for port in model.graph.output]
        theirs = path.exists() and run_mnn(path, feeds, names)
        if theirs and all(array.dtype.kind not in "OUSc" for array in expected.values()):
            feeds, expected = ({k: in_32_bits(v) for k, v in arrays.items()} for arrays in (feeds, expected))
            path.with_suffix(".pickle").write_bytes(pickle.dumps((feeds, expected, theirs)))


def failure_of(path, feeds, expected, theirs, backend):
    try:
        ours = run_in_32_bits(path, feeds, backend=backend, precision="high", tune="none")
        return difference(ours, theirs) and difference(ours, expected)
    except minnow.Error as error:
        return " ".join(str(error).split()).removeprefix(f'cannot convert "{path}": ')[:250]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("-k", default="", help="only the cases whose names have this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if not options.folder.exists():
        prepare(options.folder, other_models(options.models) if options.models else node_tests())
    passed = counted = 0
    for record in sorted(path for path in options.folder.glob("*.pickle") if options.k in path.stem):
        feeds, expected, theirs = pickle.loads(record.read_bytes())
        if not options.models and difference(theirs, expected):
            continue
        failure = failure_of(record.with_suffix(".mnn"), feeds, expected, theirs, options.backend)
        counted += 1
        passed += not failure
        if failure:
            print(f"FAILED {record.stem}: {failure}", flush=True)
    print(f"{passed} pass of the {counted} that count")
    return 0 if passed >= 0.98 * counted else 1


if __name__ == "__main__":
    sys.exit(main())
