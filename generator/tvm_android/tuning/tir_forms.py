"""The kernels that MetaSchedule can tune, as TIR that takes the same tensors as they do."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from tvm import te, tirx
from tvm.s_tir.meta_schedule.arg_info import ArgInfo

from tvm_android.compiler.codegen import Lowered
from tvm_android.compiler.graph import Value
from tvm_android.compiler.kernel import Kernel
from tvm_android.compiler.program import PANEL, Library
from tvm_android.compiler.rules.windows import CHANNELS_LAST

_FORMULAS: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "maximum": te.max,
    "minimum": te.min,
    "copy": lambda a: a,
    "negative": lambda a: -a,
    "abs": te.abs,
    "square": lambda a: a * a,
    "sqrt": te.sqrt,
    "rsqrt": lambda a: 1 / te.sqrt(a),
    "exp": te.exp,
    "erf": te.erf,
    "tanh": te.tanh,
    "sigmoid": te.sigmoid,
    "clip": lambda a, low, high: te.min(te.max(a, low), high),
    "nn.relu": lambda a: te.max(a, 0.0),
    "nn.prelu": lambda a, slope: tirx.Select(a < 0, a * slope, a),
    "nn.silu": lambda a: a * te.sigmoid(a),
    "nn.gelu": lambda a: a * (0.5 + 0.5 * te.erf(a * 0.70710678)),
    "nn.gelu_tanh": lambda a: a * te.sigmoid(a * (1.59576912 + 0.07135482 * a * a)),
}


def tunable(lowered: Lowered, library: Library) -> dict[str, Any]:
    """Those of fixed sizes, on floats alone, since they are measured on random data."""
    functions = dict(lowered.unscheduled)
    for name, uses in library.uses.items():
        # TIR checks each tensor's shape, and layers with different ones can share a rule.
        if len({str([tensor.ty for tensor in kernel.tensors]) for kernel in uses}) == 1 and (
            form := _rule(uses[0])
        ):
            functions[name] = form
    chosen = {}
    for name, function in functions.items():
        with suppress(Exception):  # TVM refuses to describe sizes that vary.
            if all("float" in str(info.dtype) for info in ArgInfo.from_prim_func(function)):
                chosen[name] = function.with_attr("global_symbol", "main")
    return chosen


def _rule(kernel: Kernel) -> Any:
    k = kernel.facts
    windowed = kernel.rule in ("Convolution", "Shallow") or k.get("window") == "kDepthwise"
    if kernel.sizes or k.get("transposed") or not (windowed or kernel.rule == "Dense"):
        return None
    shapes = [
        [int(size) for size in tensor.ty.shape.values if isinstance(size, tirx.IntImm)]
        for tensor in kernel.tensors
    ]
    tensors = [
        te.placeholder(shape, str(tensor.ty.dtype), name)
        for shape, tensor, (name, _) in zip(shapes, kernel.tensors, kernel.operands, strict=True)
    ]
    shape = [kernel.shape[axis] for axis in kernel.order]
    sums = (_window if windowed else _dense)(k, shape, *tensors[:2])
    if kernel.epilogue:
        return te.create_prim_func(
            [*tensors, te.compute(shape, lambda *at: _finish(kernel, tensors, sums[at], at), "y")]
        )
    return te.create_prim_func([*tensors, sums])


def _weight(w: Any, group: Any, depth: Any, column: Any) -> Any:
    return w[(*[group][: w.ndim - 3], column // PANEL, depth, column % PANEL)].astype("float32")


def _dense(k: dict[str, Any], shape: Sequence[int], x: Any, w: Any) -> Any:
    i = te.reduce_axis((0, k["depth"]), "i")
    return te.compute(
        shape, lambda *at: te.sum(x[(*at[:-1], i)] * _weight(w, 0, i, at[-1]), i), "sums"
    )


def _window(k: dict[str, Any], shape: Sequence[int], x: Any, w: Any) -> Any:
    def pixel(n: Any, y: Any, across: Any, c: Any) -> Any:
        at = (n, c, y - k["pad_top"], across - k["pad_left"])
        inside = tirx.all(at[2] >= 0, at[2] < k["height"], at[3] >= 0, at[3] < k["width"])
        return tirx.if_then_else(
            inside, x[tuple(at[axis] for axis in k.get("input_order", CHANNELS_LAST))], 0.0
        )

    sizes = (
        k["batch"],
        k["pad_top"] + k["height"] + k["pad_bottom"],
        k["pad_left"] + k["width"] + k["pad_right"],
        k["channels"],
    )
    padded = te.compute(sizes, pixel, "padded")
    depthwise = k.get("window") == "kDepthwise"
    groups = k["channels"] if depthwise else k.get("groups", 1)
    run, own = k["channels"] // groups, k["columns"] // groups
    down, right, i = (
        te.reduce_axis((0, size), f"r{number}")
        for number, size in enumerate((k["window_height"], k["window_width"], run))
    )

    def total(n: Any, y: Any, across: Any, c: Any) -> Any:
        depth = (down * k["window_width"] + right) * run + i
        weight = _weight(w, 0, depth, c) if depthwise else _weight(w, c // own, depth, c % own)
        value = padded[
            n,
            y * k["stride_y"] + down * k["dilation_y"],
            across * k["stride_x"] + right * k["dilation_x"],
            c // own * run + i,
        ]
        return te.sum(value * weight, [down, right, i])

    return te.compute(shape, total, "sums")


def _finish(kernel: Kernel, tensors: Sequence[Any], own: Any, at: Sequence[Any]) -> Any:
    values: dict[Value | None, Any] = {kernel.own: own}
    for value, (number, placed) in kernel.loaded.items():
        skipped = len(kernel.shape) - value.rank
        values[value] = tensors[number][
            tuple(
                0 if placed.shape[axis] == 1 else at[kernel.order.index(axis + skipped)]
                for axis in placed.order
            )
        ]
    for node in kernel.epilogue:
        operands = (
            values[item]
            if item in values or item.constant is None
            else tirx.const(item.constant.item(), "float32")
            for item in node.inputs
        )
        values[node.output] = _FORMULAS[node.attrs["name"]](*operands)
    return values[kernel.epilogue[-1].output]
