"""Builds the embedder's AAR under out/, and checks several shapes against ONNX Runtime."""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

import networks  # noqa: E402
import tvm_android  # noqa: E402


def pooling() -> onnx.ModelProto:
    """The sum of the unmasked tokens' states, scaled to length 1."""
    graph = networks.Graph()
    mask = graph.node(
        "Unsqueeze", graph.node("Cast", "attention_mask", to=onnx.TensorProto.FLOAT), [2]
    )
    total = graph.node("ReduceSum", graph.node("Mul", "states", mask), [1], keepdims=0)
    graph.node("Div", total, graph.node("ReduceL2", total, axes=[1]), name="embeddings")
    model = graph.model(
        {"states": ["batch", "length", 384], "attention_mask": ["batch", "length"]},
        {"embeddings": ["batch", 384]},
    )
    model.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.INT64
    return model


def main() -> None:
    models = {"encoder": onnx.load(networks.minilm_path()), "pooling": pooling()}
    shutil.rmtree(HERE / "out", ignore_errors=True)
    (HERE / "out").mkdir()
    for name, model in models.items():
        onnx.save(model, HERE / f"out/{name}.onnx")
    built = tvm_android.new(config=HERE / "tvm-android.toml", out=HERE / "out/project", build=True)
    print(built.aar, *tvm_android.verify(str(built.aar))["libraries"])

    for batch, length in ((1, 7), (3, 32), (2, 77)):
        tokens = networks.tokens(batch, length)
        (states,) = networks.reference(models["encoder"], tokens)
        (expected,) = networks.reference(
            models["pooling"], {"states": states, "attention_mask": tokens["attention_mask"]}
        )
        error = np.abs(tvm_android.run(built.folder, tokens)["embeddings"] - expected).max()
        print(f"{batch} x {length} tokens: error {error:.1e}")
        assert error < 1e-4


if __name__ == "__main__":
    main()
