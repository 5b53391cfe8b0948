"""`run` and `bench`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tvm_android.errors import InputError, suggest
from tvm_android.execution.android import run_under_android
from tvm_android.execution.arrays import Given, fit_inputs, save_arrays
from tvm_android.execution.desktop import Times, run_in_java
from tvm_android.execution.exchange import Array
from tvm_android.model import has_rule
from tvm_android.paths import typed_path
from tvm_android.pipeline.spec import DEVICE_CHOICES
from tvm_android.progress import say
from tvm_android.project.config import read_config
from tvm_android.project.loading import load_project
from tvm_android.targets import parse_abi

MAX_THREADS = 256


def run(
    folder: str | Path,
    inputs: Mapping[str, Given],
    *,
    output: str | Path | None = None,
    device: str = "auto",
    threads: int = 0,
    system_root: str | Path | None = None,
    abi: str | None = None,
) -> dict[str, Array]:
    """Runs a project once on arrays or .npy files. The outputs of skipped stages are absent."""
    if abi is not None and system_root is None:
        raise InputError("--abi chooses the library for --system-root.", "Give both, or neither.")
    check_options(threads, device)
    project = load_project(read_config(typed_path(folder)))
    arrays, sizes = fit_inputs([item.port for item in project.pipeline.inputs], inputs)
    if system_root is None:
        results, times = run_in_java(project, arrays, sizes, threads=threads, device=device)
        for stage, placement in times.placements.items() if project.opencl else ():
            say(f"{stage} ran on {placement['device']}: {placement['reason']}")
    else:
        target = parse_abi(abi) if abi else project.targets[0]
        results = run_under_android(
            project, arrays, typed_path(system_root), target, threads, device
        )
    named = {
        item.port.name: array
        for item, array in zip(project.pipeline.outputs, results, strict=True)
        if array is not None
    }
    if output is not None:
        save_arrays(typed_path(output), named)
    return named


def bench(
    folder: str | Path,
    inputs: Mapping[str, Given] | None = None,
    *,
    threads: int = 0,
    runs: int = 50,
    device: str = "auto",
) -> dict[str, Any]:
    """Times a project on this machine, making up any inputs that are not given."""
    if runs < 1:
        raise InputError(f"Cannot time {runs} runs.", "Ask for at least 1.")
    check_options(threads, device)
    project = load_project(read_config(typed_path(folder)))
    arrays, sizes = fit_inputs(
        [item.port for item in project.pipeline.inputs], inputs or {}, make_up=True
    )
    _, times = run_in_java(project, arrays, sizes, threads=threads, runs=runs, device=device)
    stages = {
        stage.name: [run[number + 1] for run in times.runs if run[number + 1] >= 0]
        for number, stage in enumerate(project.pipeline.stages)
    }
    return {
        **_summary([run[0] for run in times.runs]),
        "load_ms": times.load / 1e6,
        "threads": threads,
        "sizes": sizes,
        "stages": {name: _summary(ran) for name, ran in stages.items() if ran},
        "devices": times.placements,
        "kernels": _kernels(times, runs),
    }


def check_options(threads: int, device: str) -> None:
    if device not in DEVICE_CHOICES:
        raise InputError(f"There is no device '{device}'.", suggest(device, DEVICE_CHOICES))
    if not 0 <= threads <= MAX_THREADS:
        raise InputError(
            f"Cannot use {threads} threads.",
            f"Give 1 to {MAX_THREADS}, or 0 for one on each big core.",
        )


def _summary(nanoseconds: Sequence[int]) -> dict[str, float]:
    fastest, median, slow = (
        float(value) / 1e6 for value in np.percentile(nanoseconds, (0, 50, 95))
    )
    return {"median_ms": median, "p95_ms": slow, "min_ms": fastest, "runs": len(nanoseconds)}


def _kernels(times: Times, runs: int) -> list[dict[str, Any]]:
    """The slowest first. A kernel that several layers share has their sum."""
    kernels = {
        key: time for key, time in times.kernels.items() if not key[1].startswith("vm.builtin.")
    }
    total = sum(kernels.values())
    return [
        {
            "model": model,
            "name": name,
            "mean_ms": time / runs / 1e6,
            "share": time / total,
            "has_rule": has_rule(name),
        }
        for (model, name), time in sorted(kernels.items(), key=lambda item: -item[1])
    ]
