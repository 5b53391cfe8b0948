"""Builds the cascade's AAR under out/, and checks both of its paths against ONNX Runtime."""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

import networks  # noqa: E402
import tvm_android  # noqa: E402

DOGS = slice(151, 269)


def main() -> None:
    weights = networks.resnet_weights(18)
    backbone, classifier, breed = networks.Graph(), networks.Graph(), networks.Graph()
    networks.resnet_backbone(backbone, weights)
    classifier.node(
        "Gemm", "features", weights["fc.weight"], weights["fc.bias"], transB=1, name="logits"
    )
    # The second head is the classifier's own rows for ImageNet's 118 dog breeds.
    logits = breed.node(
        "Gemm", "features", weights["fc.weight"][DOGS], weights["fc.bias"][DOGS], transB=1
    )
    breed.node("Softmax", logits, name="probs")
    models = {
        "backbone": backbone.model({"pixels": [1, 3, 224, 224]}, {"features": [1, 512]}),
        "classifier": classifier.model({"features": [1, 512]}, {"logits": [1, 1000]}),
        "breed": breed.model({"features": [1, 512]}, {"probs": [1, 118]}),
    }
    shutil.rmtree(HERE / "out", ignore_errors=True)
    (HERE / "out").mkdir()
    for name, model in models.items():
        onnx.save(model, HERE / f"out/{name}.onnx")
    built = tvm_android.new(config=HERE / "tvm-android.toml", out=HERE / "out/project", build=True)
    print(built.aar, *tvm_android.verify(str(built.aar))["libraries"])

    rows, columns = np.indices((224, 224))
    pictures = {"grey": np.zeros((224, 224)), "a fine mesh": np.sin(rows) + np.sin(columns)}
    for title, picture in pictures.items():
        pixels = np.broadcast_to(picture, (1, 3, 224, 224)).astype(np.float32)
        (features,) = networks.reference(models["backbone"], {"pixels": pixels})
        scores = np.exp(networks.reference(models["classifier"], {"features": features})[0])
        scores /= scores.sum()
        expected = {"scores": -np.sort(-scores)[:, :5], "classes": np.argsort(-scores)[:, :5]}
        if scores.max() >= 0.5:
            (expected["breeds"],) = networks.reference(models["breed"], {"features": features})
        outputs = tvm_android.run(built.folder, {"pixels": pixels})
        assert list(outputs) == list(expected)
        error = max(np.abs(outputs[name] - expected[name]).max() for name in expected)
        print(
            f"{title}: confidence {scores.max():.2f}, gave {', '.join(outputs)}; error {error:.1e}"
        )
        assert error < 1e-4


if __name__ == "__main__":
    main()
