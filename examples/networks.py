"""Real networks as ONNX, with weights from Hugging Face, and a plain TVM build of them.

The ResNets are timm's a1_in1k checkpoints, by Ross Wightman and others. MiniLM is
sentence-transformers' all-MiniLM-L6-v2, in Xenova's ONNX export. All are under Apache-2.0.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

Shape = list[int | str]


class Graph:
    """Builds an ONNX graph one node at a time."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Inputs are names or arrays."""
        names = []
        for item in inputs:
            if not isinstance(item, str):
                self.constants.append(
                    numpy_helper.from_array(np.asarray(item), f"w{len(self.constants)}")
                )
            names.append(item if isinstance(item, str) else self.constants[-1].name)
        name = name or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def model(self, inputs: dict[str, Shape], outputs: dict[str, Shape]) -> onnx.ModelProto:
        sides = [
            [
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
                for name, shape in side.items()
            ]
            for side in (inputs, outputs)
        ]
        graph = helper.make_graph(self.nodes, "network", *sides, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def resnet_weights(depth: int) -> dict[str, Any]:
    return load_file(hf_hub_download(f"timm/resnet{depth}.a1_in1k", "model.safetensors"))


def resnet_backbone(graph: Graph, weights: dict[str, Any]) -> str:
    """From "pixels" to "features"."""

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        kernel = weights[f"{name}.weight"]
        x = graph.node("Conv", x, kernel, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)
        return graph.node(
            "BatchNormalization",
            x,
            *(
                weights[f"{norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            ),
        )

    x = graph.node("Relu", conv("pixels", "conv1", "bn1", 2))
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in sorted({key.rpartition(".conv1")[0] for key in weights if ".conv1." in key}):
        stride = 2 if block.endswith(".0") and not block.startswith("layer1") else 1
        count = 3 if f"{block}.conv3.weight" in weights else 2
        y = x
        for step in range(1, count + 1):
            y = conv(
                y, f"{block}.conv{step}", f"{block}.bn{step}", stride if step == count - 1 else 1
            )
            y = graph.node("Relu", y) if step < count else y
        if f"{block}.downsample.0.weight" in weights:
            x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = graph.node("Relu", graph.node("Add", y, x))
    return graph.node("Flatten", graph.node("GlobalAveragePool", x), name="features")


def resnet(depth: int, batch: int | str = 1) -> onnx.ModelProto:
    graph, weights = Graph(), resnet_weights(depth)
    graph.node(
        "Gemm",
        resnet_backbone(graph, weights),
        weights["fc.weight"],
        weights["fc.bias"],
        transB=1,
        name="logits",
    )
    return graph.model({"pixels": [batch, 3, 224, 224]}, {"logits": [batch, 1000]})


def minilm_path(name: str = "model") -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))


def tokens(batch: int, length: int) -> dict[str, Any]:
    """Seeded inputs for MiniLM. Every row after the first ends in padding."""
    mask = np.ones((batch, length), np.int64)
    mask[1:, length - length // 4 :] = 0
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def export_with_plain_tvm(model: onnx.ModelProto, folder: Path) -> Path:
    """Writes a build for arm64 and one for this machine, as a TVM user would."""
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    from tvm_android.targets import ARM64, DESKTOP

    module = relax.transform.DecomposeOpsForInference()(from_onnx(model))
    folder.mkdir(parents=True, exist_ok=True)
    for target in (ARM64, DESKTOP):
        executable = tvm.compile(module, tvm.target.Target(json.loads(target.tvm_target)))
        executable.export_library(str(folder / f"{target.name}.tar"))
    return folder


def reference(model: onnx.ModelProto, inputs: dict[str, Any]) -> list[Any]:
    import onnxruntime

    return list(onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs))
