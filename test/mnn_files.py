"""MNN models for the tests, made by MNN's own converter from other formats or from JSON, and run on MNN."""

import json
import multiprocessing
import os
from pathlib import Path

import numpy as np

import minnow

# The children come from a process in which MNN has never run, since its threads would not survive a fork.
# Each imports the main program again, so that process has loaded all that is slow to import.
CHILDREN = multiprocessing.get_context("forkserver")
CHILDREN.set_forkserver_preload(["pytest", "onnx", "minnow", "MNN", "_tools"])


def answer(pipe, work, arguments):
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    pipe.send(work(*arguments))


def in_child(work, *arguments, seconds=60):
    """Returns what `work` returns, or None if it crashes or hangs, as MNN's converter and runtime may."""
    reader, writer = CHILDREN.Pipe(duplex=False)
    with reader, writer:
        child = CHILDREN.Process(target=answer, args=(writer, work, arguments))
        child.start()
        writer.close()
        try:
            return reader.recv() if reader.poll(seconds) else None
        except EOFError:
            return None
        finally:
            child.kill()
            child.join()


def convert_here(flags):
    """The package's `mnnconvert` command would report each conversion to its makers."""
    import _tools

    _tools.mnnconvert(["mnnconvert", *flags])


def run_mnn_converter(*flags):
    in_child(convert_here, [str(flag) for flag in flags])


def through_mnn(source, *flags, path="m.mnn"):
    run_mnn_converter("-f", Path(source).suffix[1:].upper(), "--modelFile", source, "--MNNModel", path, *flags)
    assert Path(path).exists(), f"MNN's converter has failed on {source}"
    return path


def in_32_bits(array):
    """In the type in which MNN holds it."""
    if array.dtype in (np.uint8, np.int8):
        return array
    return array.astype(np.int32 if array.dtype.kind in "iub" else np.float32)


def run_here(path, feeds, names):
    import MNN

    expr = MNN.expr
    types = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8, "int8": expr.int8}

    def feed(array, order):
        array = in_32_bits(np.asarray(array)).copy(order="C")
        plain = expr.NCHW if order == expr.NC4HW4 else order
        return expr.convert(expr.const(array, list(array.shape), plain, types[array.dtype.name]), order)

    def fetch(y):
        y = expr.convert(y, expr.NCHW) if y.data_format == expr.NC4HW4 else y
        return np.array(y.read()).reshape(y.shape) if y.size else np.zeros(y.shape)

    ports = {name: port for name, port in expr.load_as_dict(path).items() if port.op_type == "Input"}
    module = MNN.nn.load_module_from_file(path, [*ports], names, precision_mode=expr.PrecisionMode.High)
    results = module.forward([feed(feeds[name], port.data_format) for name, port in ports.items()])
    return dict(zip(names, map(fetch, results), strict=True))


def run_mnn(path, feeds, names):
    """Returns the named outputs as MNN computes them, or None if it fails."""
    return in_child(run_here, str(path), feeds, list(names))


def run_in_32_bits(path, feeds, **options):
    """MNN has int32 for int64 and bool, and drops inputs that nothing reads."""
    session = minnow.Session(path, threads=1, **options)
    return session.run({port.name: np.asarray(feeds[port.name], port.dtype) for port in session.inputs})


def expect_like_mnn(feeds, names, atol=1e-4):
    """Returns Minnow's outputs."""
    theirs = run_mnn("m.mnn", feeds, names)
    assert theirs, "MNN has failed"
    ours = run_in_32_bits("m.mnn", feeds)
    for name in names:
        np.testing.assert_allclose(ours[name], theirs[name], 1e-3, atol, strict=True)
    return [ours[name] for name in names]


class Net:
    """A model or a subgraph, in the names of MNN's schema. Its tensors are their numbers."""

    def __init__(self, prefix="t"):
        self.prefix, self.ops, self.names, self.feeds = prefix, [], [], {}

    def op(self, kind, *inputs, table=None, outputs=1, **fields):
        """Adds an op, with `fields` in a parameter of the type `table`. An array as an input becomes a constant."""
        inputs = [given if isinstance(given, int) else self.constant(given) for given in inputs]
        results = list(range(len(self.names), len(self.names) + outputs))
        self.names += [f"{self.prefix}{index}" for index in results]
        op = {"type": kind, "name": self.names[results[0]], "inputIndexes": inputs, "outputIndexes": results}
        self.ops.append(op | ({"main_type": table or kind, "main": fields} if table or fields else {}))
        return results[0] if outputs == 1 else results

    def input(self, array, order="NCHW"):
        array = in_32_bits(np.asarray(array))
        index = self.op("Input", dims=array.shape, dtype=self.type_of(array), dformat=order)
        self.feeds[self.names[index]] = array
        return index

    def constant(self, array, order="NCHW", shape=None):
        array = in_32_bits(np.asarray(array))
        fields = {"dims": shape or array.shape, f"{array.dtype.name}s": array.ravel().tolist()}
        return self.op("Const", table="Blob", dataFormat=order, dataType=self.type_of(array), **fields)

    @staticmethod
    def type_of(array):
        return "DT_" + array.dtype.name.upper().replace("FLOAT32", "FLOAT")

    def subgraph(self, name, inputs, outputs):
        return {"name": name, "inputs": inputs, "outputs": outputs, "tensors": self.names, "nodes": self.ops}

    def save(self, outputs, **fields):
        """Writes m.mnn, and returns the names of its outputs."""
        names = [self.names[index] for index in np.ravel(outputs)]
        net = {"oplists": self.ops, "tensorName": self.names, "outputName": names, "bizCode": "test"}
        Path("m.json").write_text(json.dumps(net | fields, default=lambda array: array.tolist()))
        through_mnn("m.json")
        return names
