"""Turns models compiled by Apache TVM into an Android SDK.

Each command is a function here. They load on first use, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tvm_android.errors import CheckError, InputError, ToolError, TvmAndroidError

if TYPE_CHECKING:
    from tvm_android.commands.building import build, new
    from tvm_android.commands.checking import doctor, inspect, verify
    from tvm_android.commands.compiling import compile, export_module
    from tvm_android.commands.demonstration import demo
    from tvm_android.commands.devices import device_bench, device_test
    from tvm_android.commands.running import bench, run

_HOMES = {
    "new": "building",
    "build": "building",
    "inspect": "checking",
    "verify": "checking",
    "doctor": "checking",
    "run": "running",
    "bench": "running",
    "compile": "compiling",
    "export_module": "compiling",
    "demo": "demonstration",
    "device_test": "devices",
    "device_bench": "devices",
}

__all__ = [
    "CheckError",
    "InputError",
    "ToolError",
    "TvmAndroidError",
    "bench",
    "build",
    "compile",
    "demo",
    "device_bench",
    "device_test",
    "doctor",
    "export_module",
    "inspect",
    "new",
    "run",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.commands.{_HOMES[name]}"), name)
