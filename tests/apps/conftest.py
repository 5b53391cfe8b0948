import sys
from pathlib import Path

import numpy as np
import pytest

import tvm_android
from support.graphs import graph, saved
from support.projects import write_config

COLOURS = """
    models.colours.artifacts = ["model.onnx"]
    inputs.picture.image = { resize = "stretch" }
    stages = [
        { model = "colours" },
        { op = "top_k", name = "best", k = 3, labels = "labels.txt", inputs = { x = "colours.probs" } },
    ]
    outputs = { probs = "colours.probs", scores = "best.scores", indices = "best.indices" }
"""


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """A built project that names a picture's strongest colour."""
    folder = tmp_path_factory.mktemp("colours")
    body = "c = Conv(picture, w) m = GlobalAveragePool(c) f = Flatten(m) probs = Softmax(f)"
    saved(
        graph(
            "float[1, 3, 224, 224] picture",
            "probs",
            body,
            w=(np.eye(3)[:, :, None, None] * np.ones((3, 3)) / 2).astype("float32"),
        ),
        folder,
    )
    (folder / "labels.txt").write_text("red\ngreen\nblue\n")
    tvm_android.new(config=write_config(folder, COLOURS), out=folder / "out")
    return tvm_android.build(folder / "out", apk=True)


@pytest.fixture
def attach(tmp_path, monkeypatch):
    """Puts the scripted adb on PATH, with phones of these serials."""
    script = Path(__file__).with_name("adb.py")
    (tmp_path / "adb").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n')
    (tmp_path / "adb").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("ADB_FOLDER", str(tmp_path))
    return lambda *serials: monkeypatch.setenv("ADB_SERIALS", " ".join(serials))
