"""Compiles every CNN that the onnx package bundles, and shows why the int8 MiniLM is refused."""

import tempfile
from pathlib import Path
from typing import Any

from common import row

# isort: split
import numpy as np
import onnx

import networks
import tvm_android


def cnns(folder: Path) -> None:
    for path in sorted(networks.BUNDLED_CNNS.glob("*.onnx")):
        name = path.stem.removeprefix("light_")
        model = networks.bundled_cnn(name)
        # With seeded weights a softmax can saturate and hide errors, so its input is compared too.
        model.graph.output.extend(
            onnx.helper.make_empty_tensor_value_info(node.input[0])
            for node in model.graph.node
            if node.op_type == "Softmax"
        )
        onnx.save(onnx.shape_inference.infer_shapes(model), folder / "model.onnx")
        report = tvm_android.compile(folder / "model.onnx", out=folder / "model.tvm")
        error, slow = max(report["errors"].values()), sum(report["without_rule"].values())
        row(name, f"{error:.0e} | {slow:.0%} | {max(report['seconds'].values()):.0f} s")


def nudged(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy with the first layer norm's gain changed in its last bit."""
    copy = onnx.load_from_string(model.SerializeToString())
    (gain,) = (
        tensor for tensor in copy.graph.initializer if tensor.name == "embeddings.LayerNorm.weight"
    )
    gain.CopyFrom(
        onnx.numpy_helper.from_array(
            np.nextafter(onnx.numpy_helper.to_array(gain), np.float32(9)), gain.name
        )
    )
    return copy


def quantized(folder: Path) -> None:
    inputs: dict[str, Any] = networks.tokens(2, 128)
    for name in ("model", "model_quantized"):
        model = onnx.load(networks.minilm_path(name))
        before, after = (
            networks.reference(version, inputs)[0] for version in (model, nudged(model))
        )
        print(
            f"{name}: one last bit moves ONNX Runtime's own output by "
            f"{np.abs(after - before).max():.1e}"
        )
    try:
        print(
            tvm_android.compile(
                networks.minilm_path("model_quantized"),
                out=folder / "int8.tvm",
                inputs=inputs,
                abis=[],
            )["errors"]
        )
    except tvm_android.CheckError as error:
        print(error)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        quantized(Path(scratch))
        cnns(Path(scratch))
