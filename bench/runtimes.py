"""Minnow and its peers, each in fp32 and otherwise at its defaults: how it converts a model, and how it runs one.

To add a peer, write its `open_` function and perhaps a `convert_` one, and give it a row in RUNTIMES.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Tensors = dict[str, Array]
Runner = Callable[[Tensors], Tensors]
Run = Callable[[], list[Array]]  # Copies fixed inputs in, runs, and returns the outputs.

TOLERANCE = 1e-3


def relative_error(actual: Array, expected: Array) -> float:
    """Returns the largest difference over the largest expected value, or infinity for a NaN or an unequal integer."""
    if np.array_equal(actual, expected):
        return 0.0
    if expected.dtype.kind != "f" or actual.shape != expected.shape:
        return np.inf
    with np.errstate(all="ignore"):
        error = float(np.abs(actual - expected).max() / np.abs(expected).max())
    return np.inf if np.isnan(error) else error


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    isa: str | None = None
    precision: str = "high"  # Only Minnow reads this.

    def __str__(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads > 1)}"

    @property
    def variant(self) -> tuple[str | None, str]:
        """Returns the words that tell apart the result files of one command."""
        return self.isa, f"{self.threads}t"


def each_setting(args: Namespace) -> list[Settings]:
    return [Settings(threads, args.isa) for threads in args.threads]


@dataclass(frozen=True)
class Runtime:
    module: str
    library: str  # A pattern for the file of its kernels.
    open: Callable[[Path, Tensors, list[str], Settings], Run]  # The list names the outputs.
    convert: Callable[[Path, Path], object] | None = None
    suffix: str = ".onnx"

    def package(self) -> metadata.Distribution:
        return metadata.distribution(self.module.partition(".")[0])

    def version(self) -> str:
        return str(import_module("minnow").__version__) if self.module == "minnow" else self.package().version

    def converted(self, model: Path) -> Path:
        """Keeps the result beside the model. Only Minnow converts anew each time, since only it changes."""
        path = model.with_suffix(self.suffix)
        if self.convert and path != model and (self.module == "minnow" or not path.exists()):
            self.convert(model, path)
        return path

    def has_avx512(self) -> bool:
        """Searches the library for 512-bit FMA instructions, since no peer reports what it was built with."""
        fma = re.compile(rb"\x62[\x02\x12\x42\x52\x62\x72\xd2\xe2\xf2][\x05-\x7d][\x40\x48\x50\x58]\xb8")
        folder = Path(str(self.package().locate_file("")))
        return any(len(fma.findall(path.read_bytes())) > 200 for path in folder.glob(self.library))


def to_int32(array: Array) -> Array:
    return array.astype(np.int32) if array.dtype == np.int64 else array


def open_minnow(path: Path, inputs: Tensors, _: list[str], settings: Settings) -> Run:
    shapes = {name: array.shape for name, array in inputs.items()}
    session = import_module("minnow").Session(path, shapes=shapes, **vars(settings))
    return lambda: list(session.run(inputs).values())


def onnx_runtime(path: Path, threads: int = 1, spins_after: bool = True) -> Runner:
    """Without `spins_after`, its threads sleep as soon as a run ends, and so slow nothing else in the process."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "0" if spins_after else "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def open_openvino(path: Path, inputs: Tensors, _: list[str], settings: Settings) -> Run:
    if settings.isa == "avx2":
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": settings.threads}
    request = import_module("openvino").Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True).values())


def convert_openvino(model: Path, path: Path) -> None:
    openvino = import_module("openvino")
    openvino.save_model(openvino.Core().read_model(model), path, compress_to_fp16=False)


def open_mnn(path: Path, inputs: Tensors, outputs: list[str], settings: Settings) -> Run:
    mnn = import_module("MNN")
    net = mnn.Interpreter(str(path))
    session = net.createSession({"numThread": settings.threads, "precision": "high"})

    def on_host(array: Array) -> object:
        kind = mnn.Halide_Type_Float if array.dtype == np.float32 else mnn.Halide_Type_Int
        return mnn.Tensor(array.shape, kind, array, mnn.Tensor_DimensionType_Caffe)

    feeds = [(net.getSessionInput(session, name), on_host(to_int32(array))) for name, array in inputs.items()]
    results = [net.getSessionOutput(session, name) for name in outputs]
    copies: list[Any] = [on_host(np.zeros(result.getShape(), np.float32)) for result in results]

    def run() -> list[Array]:
        for tensor, given in feeds:
            tensor.copyFrom(given)
        net.runSession(session)
        for result, copy in zip(results, copies, strict=True):
            result.copyToHostTensor(copy)
        return [copy.getNumpyData() for copy in copies]

    return run


def convert_mnn(model: Path, path: Path) -> None:
    """Calls the converter directly, since the `mnnconvert` command would report each conversion to its makers."""
    call = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    flags = ["-f", "ONNX", "--modelFile", str(model), "--MNNModel", str(path)]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", call, *flags], cwd=folder, check=True, capture_output=True)


def open_ncnn(path: Path, inputs: Tensors, outputs: list[str], settings: Settings) -> Run:
    ncnn = import_module("ncnn")
    net = ncnn.Net()
    net.opt.num_threads = settings.threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        raise RuntimeError("ncnn cannot load the model")
    arrays = [to_int32(array)[0] for array in inputs.values()]

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            for i, array in enumerate(arrays):
                extractor.input(f"in{i}", ncnn.Mat(array))
            return [np.array(extractor.extract(f"out{i}")[1])[None] for i in range(len(outputs))]

    return run


def convert_ncnn(model: Path, path: Path) -> None:
    pnnx = str(metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.onnx").symlink_to(model)
        subprocess.run([pnnx, "m.onnx", "fp16=0"], cwd=folder, check=True, capture_output=True)
        shutil.move(Path(folder, "m.ncnn.bin"), path.with_suffix(".bin"))
        shutil.move(Path(folder, "m.ncnn.param"), path)


def litert(path: Path, threads: int = 1) -> Runner:
    """Runs on XNNPACK, which is LiteRT's default. Raises RuntimeError if the model has an op that LiteRT lacks."""
    interpreter = import_module("ai_edge_litert.interpreter").Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    feeds, results = interpreter.get_input_details(), interpreter.get_output_details()

    def run(inputs: Tensors) -> Tensors:
        for port in feeds:
            interpreter.set_tensor(port["index"], inputs[port["name"]])
        interpreter.invoke()
        return {port["name"]: interpreter.get_tensor(port["index"]) for port in results}

    return run


def bound(load: Callable[[Path, int], Runner]) -> Callable[[Path, Tensors, list[str], Settings], Run]:
    """Makes an `open_` function of a loader whose runner takes any inputs."""

    def open_runtime(path: Path, inputs: Tensors, _: list[str], settings: Settings) -> Run:
        run = load(path, settings.threads)
        return lambda: list(run(inputs).values())

    return open_runtime


def convert_minnow(model: Path, path: Path) -> None:
    import_module("minnow").convert(model, path)


MINNOW = "Minnow"
RUNTIMES = {
    MINNOW: Runtime("minnow", "", open_minnow, convert_minnow, ".minnow"),
    "MNN": Runtime("MNN", "_mnncengine*.so", open_mnn, convert_mnn, ".mnn"),
    "ncnn": Runtime("ncnn", "ncnn/*.so", open_ncnn, convert_ncnn, ".ncnn.param"),
    "ONNX Runtime": Runtime("onnxruntime", "onnxruntime/capi/*pybind*.so", bound(onnx_runtime)),
    "OpenVINO": Runtime("openvino", "openvino/libs/*cpu_plugin.so", open_openvino, convert_openvino, ".openvino.xml"),
    "LiteRT": Runtime("ai_edge_litert.interpreter", "ai_edge_litert/*.so", bound(litert), suffix=".tflite"),
}


def describe(names: list[str], isa: str | None) -> str:
    """Returns each runtime's version, and the x86 instruction set that it uses here."""
    has_avx512, parts = "avx512f" in Path("/proc/cpuinfo").read_text(), []
    for name in names:
        uses_avx512 = (
            has_avx512 and (name, isa) != ("OpenVINO", "avx2") and (name == MINNOW or RUNTIMES[name].has_avx512())
        )
        used = isa if isa and name == MINNOW else "avx512" if uses_avx512 else "avx2"
        parts.append(f"{name} {RUNTIMES[name].version()} ({used})")
    return ", ".join(parts)
