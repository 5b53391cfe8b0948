import shutil

import ml_dtypes
import numpy as np
import pytest
import tvm

from support import linking, zoo
from support.projects import JavaSuite, project
from support.zoo import op, relax, te
from tvm_android.targets import DESKTOP
from tvm_android.tensors import DTYPES
from tvm_android.tools import process


def half_precision_cases():
    every = np.arange(1 << 16, dtype="uint16")
    exact = every.view("float16").astype("float32")
    exact = np.sort(exact[np.isfinite(exact)])
    wide = np.concatenate(
        [
            exact,
            (exact[1:] + exact[:-1]) / 2,
            zoo.noise(9999),
            np.float32([65519, 65520, 1e9, -np.inf, 1e-30]),
        ]
    )
    cases = {"wide": wide}
    for name, dtype in (("float16", np.float16), ("bfloat16", ml_dtypes.bfloat16)):
        with np.errstate(all="ignore"):
            cases |= {
                f"{name}_all": every.view(dtype),
                f"{name}_widened": every.view(dtype).astype("float32"),
                f"{name}_rounded": wide.astype(dtype),
            }
    return cases


@pytest.fixture(scope="module")
def suite(shelf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tvm4j")
    source = te.placeholder((3, 8))
    filled = te.extern(
        source.shape,
        [source],
        lambda given, made: tvm.tirx.call_packed("test.fill", given[0], made[0]),
    )
    for name, kernel in (
        ("kernel", zoo.doubling_kernel()),
        ("extern", te.create_prim_func([source, filled])),
    ):
        linking.library(
            folder / f"{name}.so", [zoo.export(kernel, folder / f"{name}.tar")], DESKTOP
        )
    linking.library(folder / "dynamic.so", [shelf / "dynamic/desktop.tar"], DESKTOP)
    shutil.copy(folder / "kernel.so", folder / "kérnel 😀.bin")
    zoo.export(
        zoo.module(main=({"y": [2]}, lambda _, y: (op.exp(y), relax.const(np.float32([1, 2]))))),
        folder / "constant.tar",
    )
    body = f"""
        models.dynamic.artifacts = ["{shelf}/dynamic"]
        models.threaded.artifacts = ["{shelf}/threaded"]
        models.constant.artifacts = ["constant.tar"]
        stages = [{{ model = "dynamic" }}, {{ model = "constant" }}, {{ model = "threaded", inputs.x = "input.rows" }}]
    """
    x, rows = zoo.noise(3, 8), zoo.noise(5, 64)
    probs, features = zoo.classify(x)
    dtypes = {name: np.arange(6).reshape(2, 3).astype(name) for name in DTYPES}
    arrays = {
        "x": x,
        "probs": probs,
        "features": features,
        "rows": rows,
        "doubled": rows * 2 + 1,
        "image": zoo.noise(1, 3, 224, 224),
    }
    built = project(folder, body, sdk='runtime_package = "org.apache.tvm"')
    return JavaSuite(
        "RuntimeTests",
        built,
        folder,
        helpers=["Probe"],
        **arrays,
        **dtypes,
        **half_precision_cases(),
    )


@pytest.mark.parametrize("test", JavaSuite.tests("RuntimeTests"))
def test_runtime(suite, test):
    suite.run(test, "-Xmx256m", "-XX:MaxDirectMemorySize=8g")


def failure_to_load(suite, libraries):
    finished = process.attempt(
        [
            *suite.sdk.java(f"-Djava.library.path={libraries}"),
            "Check",
            "RuntimeTests",
            "aTrivialCall",
        ]
    )
    assert "TVMException$Unsupported" in finished.stderr
    return finished.stderr


def test_no_library_for_this_abi(suite, tmp_path):
    assert "This device is amd64, and the SDK was built for arm64-v8a" in failure_to_load(
        suite, tmp_path
    )


def test_classes_and_library_from_different_builds(suite, shelf, tmp_path):
    other = project(
        tmp_path, f'models.m.artifacts = ["{shelf}/head"]', sdk='runtime_package = "org.apache.tvm"'
    )
    assert "come from different builds" in failure_to_load(
        suite, JavaSuite("RuntimeTests", other, tmp_path, helpers=["Probe"]).sdk.libraries
    )
