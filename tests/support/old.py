"""Graph-executor artifacts: the fixtures, and small ones in the forms of earlier years."""

import json
import shutil
import struct

import numpy as np

from support.tools import FIXTURES
from tvm_android.native.toolchain import Toolchain

OLD = FIXTURES / "graph-executor"

PRELUDE = """
#include <stdint.h>
typedef struct { void* data; int device, id, ndim; uint8_t code, bits; uint16_t lanes; int64_t *shape, *strides; uint64_t offset; } T;
typedef union { int64_t i; double f; void* p; T* t; } V;
#define SLOT __attribute__((weak))
SLOT void (*__TVMAPISetLastError)(const char*);
#define REQUIRE(x) if (!(x)) { __TVMAPISetLastError("failed: " #x); return -1; }
#define F(n) ((float*)v[n].t->data)
"""


def inputs(network):
    return {path.stem[6:]: np.load(path) for path in (OLD / network).glob("input_*.npy")}


def check(network, outputs):
    expected = [np.load(path) for path in sorted((OLD / network).glob("expected_*.npy"))]
    for found, wanted in zip(outputs, expected, strict=True):
        assert found.dtype == wanted.dtype
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


def triple(folder, build="convnet/aarch64-android-cpu", library="deploy_lib.so", names=None):
    folder.mkdir(parents=True, exist_ok=True)
    parts = (library, "deploy_graph.json", "deploy_param.params")
    for part, name in zip(parts, names or parts, strict=True):
        shutil.copyfile(OLD / build / part, folder / name)
    return folder


def text(value):
    data = value.encode() if isinstance(value, str) else value
    return struct.pack("<Q", len(data)) + data


def listed(items):
    return struct.pack("<Q", len(items)) + b"".join(items)


def tensor(array):
    head = struct.pack("<QQiiiBBH", 0xDD5E40F096B4A13F, 0, 1, 0, array.ndim, 2, 32, 1)
    return head + struct.pack(f"<{array.ndim}q", *array.shape) + text(array.astype("<f4").tobytes())


def params(**arrays):
    names, tensors = [text(name) for name in arrays], [tensor(array) for array in arrays.values()]
    return struct.pack("<QQ", 0xF7E58D4F05049CB7, 0) + listed(names) + listed(tensors)


def factory(key, graph_text, **arrays):
    """One record of a blob."""
    names = listed([text(name) for name in arrays])
    return (
        text(key)
        + text(graph_text)
        + names[:8]
        + names
        + b"".join(map(tensor, arrays.values()))
        + text("mnist")
    )


def blob(*records):
    """C that defines a blob with no import tree, as TVM wrote it before 2020."""
    return (
        f"const unsigned char __tvm_dev_mblob[] = {{{','.join(map(str, text(listed(records))))}}};"
    )


def graph(*nodes, heads=(-1,), **columns):
    """A node is (name, shape) for an argument, or (kernel, shape, input nodes, [attributes])."""
    described = [
        {
            "op": "tvm_op",
            "name": f"node{number}",
            "inputs": [[source, 0] for source in node[2]],
            "attrs": {"func_name": node[0], "flatten_data": "0", **dict(*node[3:])},
        }
        if len(node) > 2
        else {"op": "null", "name": node[0], "inputs": []}
        for number, node in enumerate(nodes)
    ]
    count = len(nodes)
    columns = {
        "shape": [node[1] for node in nodes],
        "dltype": ["float32"] * count,
        "storage_id": list(range(count)),
        **columns,
    }
    return json.dumps(
        {
            "nodes": described,
            "arg_nodes": [number for number, node in enumerate(nodes) if len(node) == 2],
            "heads": [[head % count, 0, 0] for head in heads],
            "node_row_ptr": list(range(count + 1)),
            "attrs": {name: ["list", column] for name, column in columns.items()},
        }
    )


def handmade(folder, target, source, graph_text=None, weights=None):
    """A folder with a bare object, and any graph and params."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "source").write_text(PRELUDE + source)
    Toolchain(target).compile(
        (folder / "source").rename(folder / "lib.c"), folder / "lib.o", ["-w", "-O1"]
    )
    (folder / "lib.c").unlink()
    if graph_text:
        (folder / "graph.json").write_text(graph_text)
    if weights is not None:
        (folder / "weights").write_bytes(params(**weights))
    return folder
