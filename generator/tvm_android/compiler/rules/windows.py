"""Convolution and pooling."""

from tvm_android.compiler.fusion import Group
from tvm_android.compiler.graph import Node, product
from tvm_android.compiler.kernel import Kernel
from tvm_android.compiler.program import Program
from tvm_android.compiler.rules.winograd import transformed

CHANNELS_LAST = (0, 2, 3, 1)

_SHALLOW_CHANNELS = 8


def _window_kernel(rule: str, node: Node) -> Kernel:
    kernel = Kernel(rule, node.output.shape, CHANNELS_LAST)
    sizes = {
        "batch channels height width": node.inputs[0].shape,
        "columns out_height out_width": node.output.shape[1:],
        "window_height window_width": node.attrs["window"],
        "stride_y stride_x": node.attrs["strides"],
        "dilation_y dilation_x": node.attrs["dilation"],
        "pad_top pad_left pad_bottom pad_right": node.attrs["padding"],
    }
    for names, values in sizes.items():
        kernel.fields(**dict(zip(names.split(), values, strict=True)))
    return kernel


def _label(name: str, node: Node) -> str:
    return f"{name}{'x'.join(map(str, node.attrs['window']))}"


def pool(program: Program, group: Group) -> None:
    node = group.head
    kernel = _window_kernel("Sliding", node)
    kernel.fields(window=node.attrs["mode"])
    kernel.tensor(program.arranged(node.inputs[0], CHANNELS_LAST).expression, "x")
    program.run(kernel, _label("pool", node), group)


def convolution(program: Program, group: Group) -> None:
    node, attrs = group.head, group.head.attrs
    (x,), weights, groups, transposed = (
        node.inputs,
        attrs["weights"],
        attrs["groups"],
        attrs["transposed"],
    )
    columns, depth = weights.shape[:2]
    matrices = (
        weights.reshape(groups, columns // groups, depth, -1)
        .transpose(0, 3, 2, 1)
        .reshape(groups, -1, columns // groups)
    )
    ordinary = groups == 1 and not transposed
    source = program.place(x)
    if attrs.get("tile"):
        kernel, label = _window_kernel("Winograd", node), f"winograd{attrs['tile']}_conv"
        kernel.fields(tile=attrs["tile"])
        matrices = transformed(weights, attrs["tile"])
    elif groups == columns and depth == 1 and not transposed and weights[0].size <= 256:
        kernel, label = _window_kernel("Sliding", node), "depthwise"
        kernel.fields(window="kDepthwise")
        matrices = weights.reshape(columns, -1).T
    elif ordinary and depth <= _SHALLOW_CHANNELS and attrs["dilation"][1] == 1:
        kernel, label = _window_kernel("Shallow", node), "conv"
        kernel.facts["input_order"] = source.order
        kernel.fields(
            **dict(
                zip(
                    ("image_step", "channel_step", "line_step", "pixel_step"),
                    source.strides(4),
                    strict=True,
                )
            )
        )
    elif ordinary and attrs["window"] == attrs["strides"] == (1, 1) and not any(attrs["padding"]):
        kernel, label = Kernel("Dense", node.output.shape, CHANNELS_LAST), "conv"
        kernel.fields(rows=product([x.shape[0], *x.shape[2:]]), depth=depth, columns=columns)
    else:
        kernel, label = (
            _window_kernel("Convolution", node),
            "transposed_conv" if transposed else "conv",
        )
        kernel.fields(groups=groups, transposed=transposed)
    kernel.tensor(
        (source if kernel.rule == "Shallow" else program.arranged(x, CHANNELS_LAST)).expression, "x"
    )
    program.add_weights(kernel, matrices)
    program.run(kernel, _label(label, node), group)
