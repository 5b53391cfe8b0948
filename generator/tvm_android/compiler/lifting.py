"""Reads a Relax function into nodes. Whatever no rule can do stays an opaque Relax binding."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax

from tvm_android.compiler.formulas import FORMULAS
from tvm_android.compiler.graph import Node, Shape, Value, constant, live, product, same, simplified
from tvm_android.compiler.rules.streaming import COORDINATES, ROUNDINGS

_RESHAPES = ("reshape", "flatten", "squeeze", "expand_dims")
_POWERS = {2.0: "square", 0.5: "sqrt", -0.5: "rsqrt"}


class _NoRuleError(Exception):
    """This use of an operator is one that the rules do not cover."""


def _require(condition: object) -> None:
    if not condition:
        raise _NoRuleError


def _ints(values: Any) -> tuple[int, ...]:
    return tuple(int(value) for value in values)


def _scalar(number: float) -> Value:
    return constant(np.array(number, np.float32))


def _described(kind: Any) -> Value:
    if not isinstance(kind, relax.TensorType) or not isinstance(kind.shape, relax.ShapeExpr):
        return Value(plain=False)
    shape = tuple(simplified(size) for size in kind.shape.values)
    return Value(shape, str(kind.dtype) == "float32" and not any(same(size, 0) for size in shape))


def lift(function: Any) -> tuple[list[Node], dict[Any, Value]]:
    """The nodes, of which the last is the result, and the value of each Relax variable."""
    lifter = _Lifter()
    lifter.values.update({parameter: _described(parameter.ty) for parameter in function.params})
    for block in function.body.blocks:
        for binding in block.bindings:
            lifter.bind(binding)
    lifter.opaque(function.body.body, None, Value(plain=False))
    return live(lifter.nodes), lifter.values


class _Lifter:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.values: dict[Any, Value] = {}
        self.first_items: dict[Any, Value] = {}

    def bind(self, binding: Any) -> None:
        expression, variable = binding.value, binding.var
        try:
            _require(isinstance(binding, relax.VarBinding))
            if (
                isinstance(expression, relax.Call)
                and getattr(expression.op, "name", "") == "relax.nn.batch_norm"
            ):
                # It gives a tuple. Unless the statistics are used, the opaque binding is dead.
                self.first_items[variable] = self.batch_norm(expression)
                raise _NoRuleError
            self.values[variable] = self.expression(expression, _described(variable.ty))
        except _NoRuleError:
            if (
                isinstance(expression, relax.Call)
                and getattr(expression.op, "name", "") == "relax.shape_of"
                and isinstance(expression.args[0].ty.shape, relax.ShapeExpr)
            ):
                expression = expression.args[0].ty.shape
                binding = relax.VarBinding(variable, expression)
            self.values[variable] = self.opaque(expression, binding, _described(variable.ty))

    def opaque(self, expression: Any, binding: Any, output: Value) -> Value:
        variables = [
            variable for variable in relax.analysis.free_vars(expression) if variable in self.values
        ]
        effect = isinstance(binding, relax.MatchCast) or relax.analysis.contains_impure_call(
            expression
        )
        attrs = {
            "expression": expression,
            "binding": binding,
            "variables": variables,
            "effect": effect,
        }
        self.nodes.append(
            Node("opaque", [self.values[variable] for variable in variables], output, attrs)
        )
        return output

    def add(self, kind: str, inputs: Sequence[Value], shape: Shape, **attrs: Any) -> Value:
        self.nodes.append(Node(kind, inputs, Value(shape), attrs))
        return self.nodes[-1].output

    def value(self, expression: Any) -> Value:
        if isinstance(expression, tvm.tirx.FloatImm | tvm.tirx.IntImm):
            return _scalar(expression.value)
        if isinstance(expression, tvm.ir.GenericConst):
            found = constant(expression.value.numpy())
        else:
            found = self.values.get(expression, Value(plain=False))
        _require(found.plain)
        return found

    def weights(self, expression: Any) -> Any:
        array = self.value(expression).constant
        _require(array is not None)
        return array

    def expression(self, expression: Any, output: Value) -> Value:
        _require(output.plain)
        if (
            isinstance(expression, relax.TupleGetItem)
            and expression.index == 0
            and expression.tuple_value in self.first_items
        ):
            return self.first_items[expression.tuple_value]
        if not isinstance(expression, relax.Call):
            return self.value(expression)
        _require(isinstance(expression.op, tvm.ir.Op))
        name = expression.op.name.removeprefix("relax.")
        rule: Callable[[Any, Shape], Value] | None = getattr(
            self, f"op_{name.rpartition('.')[2]}", None
        )
        if rule:
            return rule(expression, output.shape)
        if name in _RESHAPES or name == "astype":
            return self.reshape(self.value(expression.args[0]), output.shape)
        _require(name in FORMULAS)
        return self.map(name, [self.value(argument) for argument in expression.args], output.shape)

    def map(self, name: str, inputs: Sequence[Value], shape: Shape) -> Value:
        return self.add("map", inputs, shape, name=name)

    def reshape(self, x: Value, shape: Shape) -> Value:
        if x.constant is not None and all(isinstance(size, int) for size in shape):
            return constant(x.constant.reshape(shape))
        return self.add("reshape", [x], shape)

    def permute(self, x: Value, axes: Sequence[int]) -> Value:
        if x.constant is not None:
            return constant(x.constant.transpose(axes))
        return self.add("permute", [x], tuple(x.shape[axis] for axis in axes), axes=tuple(axes))

    def along(self, x: Value, axis: int, rank: int) -> Value:
        """A vector, shaped to broadcast along one axis."""
        return self.reshape(x, (product(x.shape), *[1] * (rank - 1 - axis % rank)))

    def scale_and_shift(self, x: Value, scale: Value | None, shift: Value | None) -> Value:
        x = self.map("multiply", [x, scale], x.shape) if scale else x
        return self.map("add", [x, shift], x.shape) if shift else x

    def batch_norm(self, call: Any) -> Value:
        x, attrs = self.value(call.args[0]), call.attrs
        _require(not attrs.training and attrs.scale and attrs.center)
        gamma, beta, mean, variance = (
            self.weights(argument).astype(np.float64) for argument in call.args[1:]
        )
        scale = gamma / np.sqrt(variance + attrs.epsilon)
        return self.scale_and_shift(
            x,
            *(
                self.along(constant(array.astype(np.float32)), attrs.axis, x.rank)
                for array in (scale, beta - mean * scale)
            ),
        )

    def normalized(
        self, call: Any, first_axis: int, groups: int = 1, centred: bool = True
    ) -> Value:
        """Over all axes from `first_axis`, in that many groups."""
        x = self.value(call.args[0])
        attrs = {"epsilon": call.attrs.epsilon, "centred": centred}
        if first_axis == x.rank - 1 and groups == 1:
            return self.add("normalize", [x], x.shape, **attrs)
        rows = self.reshape(
            x,
            (
                product([*x.shape[:first_axis], groups]),
                simplified(product(x.shape[first_axis:]) // groups),
            ),
        )
        return self.reshape(self.add("normalize", [rows], rows.shape, **attrs), x.shape)

    def trailing(self, axes: Any, rank: int) -> int:
        chosen = sorted(axis % rank for axis in _ints(axes))
        _require(chosen == list(range(rank - len(chosen), rank)))
        return rank - len(chosen)

    def affine(self, call: Any, x: Value, axis: int | None = None) -> Value:
        parts = [self.value(argument) for argument in call.args[1:]]
        scale, shift = parts if axis is None else (self.along(part, axis, x.rank) for part in parts)
        return self.scale_and_shift(
            x, scale if call.attrs.scale else None, shift if call.attrs.center else None
        )

    def op_layer_norm(self, call: Any, shape: Shape) -> Value:
        return self.affine(call, self.normalized(call, self.trailing(call.attrs.axes, len(shape))))

    def op_rms_norm(self, call: Any, shape: Shape) -> Value:
        x = self.normalized(call, self.trailing(call.attrs.axes, len(shape)), centred=False)
        return self.scale_and_shift(x, self.value(call.args[1]), None)

    def op_instance_norm(self, call: Any, shape: Shape) -> Value:
        _require(call.attrs.channel_axis == 1 and self.trailing(call.attrs.axes, len(shape)) == 2)
        return self.affine(call, self.normalized(call, 2), 1)

    def op_group_norm(self, call: Any, shape: Shape) -> Value:
        _require(call.attrs.channel_axis == 1 and self.trailing(call.attrs.axes, len(shape)) == 2)
        return self.affine(call, self.normalized(call, 1, call.attrs.num_groups), 1)

    def op_power(self, call: Any, shape: Shape) -> Value:
        exponent = self.weights(call.args[1])
        _require(exponent.size == 1 and exponent.item() in _POWERS)
        return self.map(_POWERS[exponent.item()], [self.value(call.args[0])], shape)

    def op_leakyrelu(self, call: Any, shape: Shape) -> Value:
        return self.map("nn.prelu", [self.value(call.args[0]), _scalar(call.attrs.alpha)], shape)

    def op_prelu(self, call: Any, shape: Shape) -> Value:
        x, slope = map(self.value, call.args)
        return self.map("nn.prelu", [x, self.along(slope, call.attrs.axis, x.rank)], shape)

    def op_permute_dims(self, call: Any, shape: Shape) -> Value:
        axes = reversed(range(len(shape))) if call.attrs.axes is None else _ints(call.attrs.axes)
        return self.permute(self.value(call.args[0]), [axis % len(shape) for axis in axes])

    def op_concat(self, call: Any, shape: Shape) -> Value:
        _require(isinstance(call.args[0], relax.Tuple) and call.attrs.axis is not None)
        return self.add(
            "concat",
            [self.value(part) for part in call.args[0].fields],
            shape,
            axis=call.attrs.axis % len(shape),
        )

    def op_softmax(self, call: Any, shape: Shape) -> Value:
        _require(shape)
        return self.add(
            "softmax", [self.value(call.args[0])], shape, axis=call.attrs.axis % len(shape)
        )

    def op_mean(self, call: Any, shape: Shape, mean: bool = True) -> Value:
        x = self.value(call.args[0])
        return self.sum(x, self.axes(call, x), shape, mean)

    def op_variance(self, call: Any, shape: Shape) -> Value:
        x = self.value(call.args[0])
        axes = self.axes(call, x)
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        deviation = self.map("subtract", [x, self.sum(x, axes, kept, mean=True)], x.shape)
        return self.sum(self.map("square", [deviation], x.shape), axes, shape, mean=True)

    def axes(self, call: Any, x: Value) -> set[int]:
        chosen = range(x.rank) if call.attrs.axis is None else _ints(call.attrs.axis)
        return {axis % x.rank for axis in chosen}

    def op_sum(self, call: Any, shape: Shape) -> Value:
        return self.op_mean(call, shape, mean=False)

    def sum(self, x: Value, axes: set[int], shape: Shape, mean: bool) -> Value:
        _require(axes)
        kept = self.add(
            "sum",
            [x],
            tuple(1 if axis in axes else size for axis, size in enumerate(x.shape)),
            axes=axes,
            mean=mean,
        )
        return kept if kept.rank == len(shape) else self.reshape(kept, shape)

    def op_adaptive_avg_pool2d(self, call: Any, shape: Shape) -> Value:
        _require(
            call.attrs.layout == call.attrs.out_layout == "NCHW" and same(product(shape[2:]), 1)
        )
        return self.sum(self.value(call.args[0]), {2, 3}, shape, mean=True)

    def op_matmul(self, call: Any, shape: Shape) -> Value:
        left, right = map(self.value, call.args)
        _require(left.rank >= 2 and right.rank >= 2 and same(left.shape[-1], right.shape[-2]))
        if right.constant is not None and right.rank == 2:
            return self.add("dense", [left], shape, weights=right.constant)
        return self.add("batched", [left, right], shape)

    def op_attention(self, call: Any, shape: Shape) -> Value:
        """Over [batch, length, heads, size]."""
        attrs = call.attrs
        query, key, value, *bias = map(self.value, call.args)
        _require(
            attrs.causal_mask is None
            and attrs.window_size is None
            and isinstance(query.shape[3], int)
            and same(query.shape[2], key.shape[2])
        )
        query, key, value = (
            self.permute(query, (0, 2, 1, 3)),
            self.permute(key, (0, 2, 3, 1)),
            self.permute(value, (0, 2, 1, 3)),
        )
        scores = self.add("batched", [query, key], (*query.shape[:3], key.shape[3]))
        scale = _scalar(query.shape[3] ** -0.5 if attrs.scale is None else attrs.scale.value)
        weights = self.add(
            "softmax",
            [self.scale_and_shift(scores, scale, bias[0] if bias else None)],
            scores.shape,
            axis=3,
        )
        return self.permute(
            self.add("batched", [weights, value], (*query.shape[:3], value.shape[3])), (0, 2, 1, 3)
        )

    op_attention_bias = op_attention

    def windowed(
        self, kind: str, call: Any, shape: Shape, layout: str, window: Sequence[int], **more: Any
    ) -> Value:
        """Convolution or pooling in one or two dimensions, as a node over NCHW."""
        x, attrs = self.value(call.args[0]), call.attrs
        _require(layout == attrs.out_layout and layout in ("NCHW", "NHWC", "NCW"))
        strides, dilation, padding = (
            _ints(attrs.strides),
            _ints(attrs.dilation),
            _ints(attrs.padding),
        )
        if layout == "NCW":
            x, out = self.reshape(x, (*x.shape[:2], 1, x.shape[2])), (*shape[:2], 1, shape[2])
            window, strides, dilation, padding = (
                (1, *window),
                (1, *strides),
                (1, *dilation),
                (0, padding[0], 0, padding[1]),
            )
        elif layout == "NHWC":
            x, out = self.permute(x, (0, 3, 1, 2)), (shape[0], shape[3], *shape[1:3])
        else:
            out = shape
        _require(isinstance(x.shape[1], int) and min(padding) >= 0)
        y = self.add(
            kind,
            [x],
            out,
            window=tuple(window),
            strides=strides,
            dilation=dilation,
            padding=padding,
            **more,
        )
        return (
            self.reshape(y, shape)
            if layout == "NCW"
            else self.permute(y, (0, 2, 3, 1))
            if layout == "NHWC"
            else y
        )

    def op_conv2d(self, call: Any, shape: Shape, transposed: bool = False) -> Value:
        layout, groups = call.attrs.kernel_layout, call.attrs.groups
        _require(set(layout) <= set("OIHW"))
        weights = self.weights(call.args[1]).transpose(
            [layout.index(letter) for letter in "OIHW" if letter in layout]
        )
        window = weights.shape[2:]
        if transposed:  # From [O / groups, I, ...] to [O, I / groups, ...].
            weights = np.concatenate(np.split(weights, groups, 1))
        weights = weights.reshape(*weights.shape[:2], -1, window[-1])
        return self.windowed(
            "convolution",
            call,
            shape,
            call.attrs.data_layout,
            window,
            weights=weights,
            groups=groups,
            transposed=transposed,
        )

    def op_conv2d_transpose(self, call: Any, shape: Shape) -> Value:
        return self.op_conv2d(call, shape, transposed=True)

    op_conv1d, op_conv1d_transpose = op_conv2d, op_conv2d_transpose

    def op_max_pool2d(self, call: Any, shape: Shape, mode: str = "kMaximum") -> Value:
        window = _ints(call.attrs.pool_size)
        _require(math.prod(window) <= 256)
        return self.windowed("pool", call, shape, call.attrs.layout, window, mode=mode)

    def op_avg_pool2d(self, call: Any, shape: Shape) -> Value:
        return self.op_max_pool2d(
            call, shape, "kAverageWithPadding" if call.attrs.count_include_pad else "kAverage"
        )

    op_max_pool1d, op_avg_pool1d = op_max_pool2d, op_avg_pool2d

    def op_resize2d(self, call: Any, shape: Shape) -> Value:
        attrs = call.attrs
        rounding = None if attrs.method == "linear" else attrs.rounding_method
        _require(attrs.layout == "NCHW" and attrs.method in ("linear", "nearest_neighbor"))
        _require(attrs.coordinate_transformation_mode in COORDINATES and rounding in ROUNDINGS)
        return self.add(
            "resize",
            [self.value(call.args[0])],
            shape,
            coordinates=attrs.coordinate_transformation_mode,
            rounding=rounding,
        )
