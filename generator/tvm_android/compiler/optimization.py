"""Rewrites a Relax module so that it calls our kernels wherever a rule applies."""

from collections.abc import Callable, Sequence
from typing import Any

import tvm
from tvm import relax

from tvm_android.compiler.fusion import Group, group_nodes, recognise_normalization
from tvm_android.compiler.graph import Node
from tvm_android.compiler.lifting import lift
from tvm_android.compiler.program import Library, Program, in_order
from tvm_android.compiler.rules import products, streaming, windows, winograd

_RULES: dict[str, Callable[[Program, Group], None]] = {
    "convolution": windows.convolution,
    "pool": windows.pool,
    "dense": products.dense,
    "batched": products.batched,
    "map": streaming.elementwise,
    "permute": streaming.permute,
    "reshape": streaming.reshape,
    "softmax": streaming.softmax,
    "normalize": streaming.normalize,
    "sum": streaming.total,
    "concat": streaming.concat,
    "resize": streaming.resize,
}
_SMALL_TABLE = 4096


def optimize(
    module: Any, *, float16: bool, use_winograd: bool, opencl: bool = False
) -> tuple[Any, Library]:
    library = Library(gpu={} if opencl else None)
    module = relax.transform.ToNonDataflow()(relax.transform.CanonicalizeBindings()(module))
    # Rounding to float16 is amplified too much by the larger tile.
    tiles = () if not use_winograd else (2,) if float16 else (2, 4)
    for name, function in module.functions_items():
        if isinstance(function, relax.Function):
            module[name] = _optimize_function(name.name_hint, function, library, float16, tiles)
    return module, library


def _optimize_function(
    name: str, function: Any, library: Library, float16: bool, tiles: Sequence[int]
) -> Any:
    nodes, values = lift(function)
    nodes = recognise_normalization(nodes)
    winograd.choose_tiles(
        nodes, tiles, sum(node.attrs["weights"].size for node in nodes if "weights" in node.attrs)
    )
    builder = relax.BlockBuilder()
    program = Program(builder, library, float16=float16)
    bound = set(function.params)

    def provide(node: Node) -> None:
        """An opaque binding refers to the original variables, so bind those that it needs."""
        for variable, value in zip(node.attrs["variables"], node.inputs, strict=True):
            if variable not in bound:
                bound.add(variable)
                builder.emit_normalized(
                    relax.VarBinding(
                        variable, program.arranged(value, in_order(value.rank)).expression
                    )
                )

    public = function.attrs.get("global_symbol") is not None
    with builder.function(name, list(function.params), pure=False, private=not public):
        for parameter in function.params:
            program.define(values[parameter], parameter)
        for group in group_nodes(nodes)[:-1]:
            if group.head.kind != "opaque":
                _RULES[group.head.kind](program, group)
                continue
            provide(group.head)
            binding = _with_stored_table(program, group.head.attrs["binding"])
            builder.emit_normalized(binding)
            bound.add(binding.var)
            program.define(group.output, binding.var)
        provide(nodes[-1])
        builder.emit_func_output(nodes[-1].attrs["expression"])
    return builder.get()[name]


def _with_stored_table(program: Program, binding: Any) -> Any:
    """Embedding tables are weights too, so they follow the float16 option."""
    call = binding.value
    if (
        not program.float16
        or not isinstance(call, relax.Call)
        or getattr(call.op, "name", "") != "relax.take"
    ):
        return binding
    table = call.args[0].value.numpy() if isinstance(call.args[0], tvm.ir.GenericConst) else None
    if table is None or table.dtype.name != "float32" or table.size < _SMALL_TABLE:
        return binding
    rows = program.builder.emit(
        relax.Call(call.op, [program.stored(table), call.args[1]], call.attrs)
    )
    return relax.VarBinding(
        binding.var, program.builder.normalize(relax.op.astype(rows, "float32"))
    )
