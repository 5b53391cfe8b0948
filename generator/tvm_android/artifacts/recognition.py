"""Names the kinds of artifact that cannot be used, each with what to do instead."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from tvm_android.artifacts.files import Content, File
from tvm_android.elf.reader import Elf
from tvm_android.targets import ARM64

RECOMPILE = (
    f"Compile the model with TVM 0.25 to 0.27 for {ARM64.tvm_target}, and export it as a .tar."
)

_COMPILE = "Make a bundle of it with `tvm-android compile`."
_OLD_BLOB = "__tvm_dev_mblob"


@dataclass(frozen=True)
class Kind:
    name: str
    description: str
    fix: str = RECOMPILE


GRAPH_EXECUTOR = Kind(
    "graph-executor",
    "a graph-executor model from TVM 0.19 or earlier, which this version cannot run",
)

_BY_BLOB_KEY = {
    b"GraphExecutorFactory": GRAPH_EXECUTOR,
    b"GraphRuntimeFactory": GRAPH_EXECUTOR,
    b"AotExecutorFactory": Kind("aot", "a model for the AOT executor, which TVM has removed"),
    b"VMExecutable": Kind("relay-vm", "a model for the Relay VM, which TVM has removed"),
    b"relax.Executable": Kind(
        "old-relax", "a Relax model from before tvm-ffi, which today's VM cannot load"
    ),
    b"relax.VMExecutable": Kind(
        "old-relax", "a Relax model from before tvm-ffi, which today's VM cannot load"
    ),
}
_BY_CONTENT = {
    Content.MACH_O: Kind("mach-o", "compiled for macOS or iOS, not for Android"),
    Content.WINDOWS: Kind("windows", "compiled for Windows, not for Android"),
    Content.ONNX: Kind("onnx", "an ONNX model, which has not been compiled", _COMPILE),
    Content.TORCH: Kind("torch", "a PyTorch file, which has not been compiled", _COMPILE),
}
_UNCOMPILED = Kind("nnvm-graph", "an nnvm graph that was saved before it was compiled")
_SOURCES = Kind(
    "c-sources",
    "C source code, which TVM writes for the `c` target, without LLVM, or for a model with no "
    "kernel",
)
_UNKNOWN = Kind(
    "unknown", "not a model that TVM compiled", "Give the .tar or .so that export_library wrote."
)


def recognise(files: Sequence[File], elves: Sequence[Elf]) -> Kind:
    for elf in elves:
        for name in (name for name in elf.exports if name.endswith(_OLD_BLOB)):
            head = bytes(elf.contents(name)[:64])
            key = head[24 : 24 + int.from_bytes(head[16:24], "little")]
            if key in _BY_BLOB_KEY:
                return _BY_BLOB_KEY[key]
    for file in files:
        if file.content in _BY_CONTENT:
            return _BY_CONTENT[file.content]
        if file.name.endswith((".c", ".cc")):
            return _SOURCES
    if any(
        name.startswith(("tvmgen_", "fused_", "fuse_", "__tvm_main__"))
        for elf in elves
        for name in elf.exports
    ):
        return GRAPH_EXECUTOR
    for file in files:
        if graph := _graph(file):
            return GRAPH_EXECUTOR if "attrs" in graph else _UNCOMPILED
    return _UNKNOWN


def _graph(file: File) -> dict[str, object] | None:
    try:
        value = json.loads(file.data) if file.content is Content.JSON else None
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and "nodes" in value else None
