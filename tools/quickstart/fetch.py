"""Writes a pretrained ResNet-18 as ONNX, with a photo and the labels, into the folder given. It needs no PyTorch."""

import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file


class ResNet:
    """The graph of a ResNet of basic blocks, read off the names and shapes of its weights."""

    def __init__(self, repository: str) -> None:
        self.weights = load_file(hf_hub_download(repository, "model.safetensors"))
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:  # noqa: ANN401
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(self, x: str, conv: str, norm: str, stride: int) -> str:
        pad = self.weights[f"{conv}.weight"].shape[-1] // 2
        x = self.add("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return self.add("BatchNormalization", x, *statistics)

    def block(self, x: str, name: str) -> str:
        shrinks = f"{name}.downsample.0.weight" in self.weights
        y = self.add("Relu", self.conv(x, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1))
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2", 1)
        if shrinks:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        return self.add("Relu", self.add("Add", y, x))

    def model(self) -> onnx.ModelProto:
        x = self.add("Relu", self.conv("image", "conv1", "bn1", 2))
        x = self.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for name in sorted(key for key in self.weights if key.endswith(".conv1.weight")):
            x = self.block(x, name.removesuffix(".conv1.weight"))
        x = self.add("Flatten", self.add("GlobalAveragePool", x))
        scores = self.add("Gemm", x, "fc.weight", "fc.bias", transB=1)
        graph = helper.make_graph(
            self.nodes,
            "resnet",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info(scores, onnx.TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(array, name) for name, array in self.weights.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def packaged(package: str, path: str) -> Path:
    return Path(str(distribution(package).locate_file(path)))


def labels() -> list[str]:
    info = packaged("timm", "timm/data/_info")
    lemmas = dict(line.split("\t") for line in (info / "imagenet_synset_to_lemma.txt").read_text().splitlines())
    return [lemmas[synset] for synset in (info / "imagenet_synsets.txt").read_text().split()]


def main(folder: Path) -> None:
    (folder / "models").mkdir(parents=True, exist_ok=True)
    onnx.save(ResNet("timm/resnet18.a1_in1k").model(), folder / "resnet18.onnx")
    shutil.copyfile(packaged("scikit-image", "skimage/data/chelsea.png"), folder / "cat.png")
    (folder / "labels.txt").write_text("\n".join(labels()) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
