"""Each runtime, in fp32 and otherwise at its defaults: how it converts a model, and how it runs one."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Tensors = dict[str, Array]
Run = Callable[[], list[Array]]  # Copies the inputs in, runs, and gives the outputs.


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    isa: str | None = None
    precision: str = "high"  # Minnow's alone.


@dataclass(frozen=True)
class Runtime:
    module: str
    library: str  # A pattern for the file of its kernels.
    open: Callable[[ModuleType, Path, Tensors, list[str], Settings], Run]  # The list names the outputs.
    convert: Callable[[Path, Path], object] | None = None
    suffix: str = ".onnx"

    def package(self) -> metadata.Distribution:
        return metadata.distribution(self.module.partition(".")[0])

    def version(self) -> str:
        return str(import_module("minnow").__version__) if self.module == "minnow" else self.package().version

    def converted(self, model: Path) -> Path:
        """Kept beside the model. Minnow's is made anew, since it is the one that changes."""
        path = model.with_suffix(self.suffix)
        if self.convert and path != model and (self.module == "minnow" or not path.exists()):
            self.convert(model, path)
        return path

    def has_avx512(self) -> bool:
        """Whether its library holds fused multiply-adds of 512 bits, which no peer will say."""
        fma = re.compile(rb"\x62[\x02\x12\x42\x52\x62\x72\xd2\xe2\xf2][\x05-\x7d][\x40\x48\x50\x58]\xb8")
        folder = Path(str(self.package().locate_file("")))
        return any(len(fma.findall(path.read_bytes())) > 200 for path in folder.glob(self.library))


def narrowed(array: Array) -> Array:
    return array.astype(np.int32) if array.dtype == np.int64 else array


def open_minnow(minnow: ModuleType, path: Path, inputs: Tensors, _: list[str], settings: Settings) -> Run:
    shapes = {name: array.shape for name, array in inputs.items()}
    session = minnow.Session(path, shapes=shapes, **vars(settings))
    return lambda: list(session.run(inputs).values())


def open_onnx_runtime(ort: ModuleType, path: Path, inputs: Tensors, _: list[str], settings: Settings) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.log_severity_level = 3
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)


def open_openvino(openvino: ModuleType, path: Path, inputs: Tensors, _: list[str], settings: Settings) -> Run:
    if settings.isa == "avx2":
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": settings.threads}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True).values())


def convert_openvino(model: Path, path: Path) -> None:
    openvino = import_module("openvino")
    openvino.save_model(openvino.Core().read_model(model), path, compress_to_fp16=False)


def open_mnn(mnn: ModuleType, path: Path, inputs: Tensors, outputs: list[str], settings: Settings) -> Run:
    net = mnn.Interpreter(str(path))
    session = net.createSession({"numThread": settings.threads, "precision": "high"})

    def on_host(array: Array) -> object:
        kind = mnn.Halide_Type_Float if array.dtype == np.float32 else mnn.Halide_Type_Int
        return mnn.Tensor(array.shape, kind, array, mnn.Tensor_DimensionType_Caffe)

    feeds = [(net.getSessionInput(session, name), on_host(narrowed(array))) for name, array in inputs.items()]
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
    """The package's `mnnconvert` command would report each conversion to its makers."""
    call = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    flags = ["-f", "ONNX", "--modelFile", str(model), "--MNNModel", str(path)]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", call, *flags], cwd=folder, check=True, capture_output=True)


def open_ncnn(ncnn: ModuleType, path: Path, inputs: Tensors, outputs: list[str], settings: Settings) -> Run:
    net = ncnn.Net()
    net.opt.num_threads = settings.threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        raise RuntimeError("ncnn cannot load the model")
    arrays = [narrowed(array)[0] for array in inputs.values()]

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


def open_litert(litert: ModuleType, path: Path, inputs: Tensors, _: list[str], settings: Settings) -> Run:
    """XNNPACK is its default."""
    interpreter = litert.Interpreter(str(path), num_threads=settings.threads)
    interpreter.allocate_tensors()
    feeds = [(port["index"], inputs[port["name"]]) for port in interpreter.get_input_details()]
    results = [port["index"] for port in interpreter.get_output_details()]

    def run() -> list[Array]:
        for index, array in feeds:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return run


def convert_minnow(model: Path, path: Path) -> None:
    import_module("minnow").convert(model, path)


MINNOW = "Minnow"
RUNTIMES = {
    MINNOW: Runtime("minnow", "", open_minnow, convert_minnow, ".minnow"),
    "MNN": Runtime("MNN", "_mnncengine*.so", open_mnn, convert_mnn, ".mnn"),
    "ncnn": Runtime("ncnn", "ncnn/*.so", open_ncnn, convert_ncnn, ".ncnn.param"),
    "ONNX Runtime": Runtime("onnxruntime", "onnxruntime/capi/*pybind*.so", open_onnx_runtime),
    "OpenVINO": Runtime("openvino", "openvino/libs/*cpu_plugin.so", open_openvino, convert_openvino, ".openvino.xml"),
    "LiteRT": Runtime("ai_edge_litert.interpreter", "ai_edge_litert/*.so", open_litert, suffix=".tflite"),
}
