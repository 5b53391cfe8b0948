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
    from tvm_android.commands.housekeeping import cache_usage
    from tvm_android.commands.running import bench, run
    from tvm_android.commands.serving import rpc_serve
    from tvm_android.tuning.linking import link_library, meta_schedule_builder

_HOMES = {
    "new": "commands.building",
    "build": "commands.building",
    "inspect": "commands.checking",
    "verify": "commands.checking",
    "doctor": "commands.checking",
    "run": "commands.running",
    "bench": "commands.running",
    "compile": "commands.compiling",
    "export_module": "commands.compiling",
    "rpc_serve": "commands.serving",
    "link_library": "tuning.linking",
    "meta_schedule_builder": "tuning.linking",
    "cache_usage": "commands.housekeeping",
    "demo": "commands.demonstration",
    "device_test": "commands.devices",
    "device_bench": "commands.devices",
}

__all__ = [
    "CheckError",
    "InputError",
    "ToolError",
    "TvmAndroidError",
    "bench",
    "build",
    "cache_usage",
    "compile",
    "demo",
    "device_bench",
    "device_test",
    "doctor",
    "export_module",
    "inspect",
    "link_library",
    "meta_schedule_builder",
    "new",
    "rpc_serve",
    "run",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
