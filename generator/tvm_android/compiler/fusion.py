"""Joins nodes: spelt-out normalizations into one, and elementwise nodes to what they follow."""

from collections.abc import Sequence
from dataclasses import dataclass

from tvm_android.compiler.graph import Node, Value, consumers, live, same_shape

_TAKE_EPILOGUES = (
    "map",
    "convolution",
    "dense",
    "batched",
    "pool",
    "normalize",
    "softmax",
    "resize",
)
_LONGEST = 32


@dataclass(frozen=True)
class Group:
    """One kernel's work. Only the last node's output is seen from outside."""

    head: Node
    epilogue: Sequence[Node] = ()

    @property
    def output(self) -> Value:
        return (self.epilogue[-1] if self.epilogue else self.head).output


def recognise_normalization(nodes: Sequence[Node]) -> list[Node]:
    """Exporters write layer norm as d / sqrt(mean(d * d) + epsilon), where d is x - mean(x)."""
    makers = {node.output: node for node in nodes}

    def operands(value: Value, name: str) -> Sequence[Value]:
        node = makers.get(value)
        if node and name == "mean":
            matches = (
                node.kind == "sum" and node.attrs["mean"] and node.attrs["axes"] == {value.rank - 1}
            )
            return node.inputs if matches else ()
        return node.inputs if node and node.kind == "map" and node.attrs["name"] == name else ()

    def rewritten(node: Node) -> Node:
        try:
            deviation, spread = operands(node.output, "divide")
            (padded,) = operands(spread, "sqrt")
            variance, epsilon = operands(padded, "add")
            (squares,) = operands(variance, "mean")
        except ValueError:
            return node
        if (
            set(operands(squares, "square") or operands(squares, "multiply")) != {deviation}
            or epsilon.constant is None
            or epsilon.constant.size != 1
        ):
            return node
        difference = operands(deviation, "subtract")
        centred = bool(difference) and list(operands(difference[1], "mean")) == [difference[0]]
        attrs = {"epsilon": epsilon.constant.item(), "centred": centred}
        return (
            Node("normalize", [difference[0] if centred else deviation], node.output, attrs)
            if deviation.rank == node.output.rank
            else node
        )

    return live([rewritten(node) for node in nodes])


def group_nodes(nodes: Sequence[Node]) -> list[Group]:
    """Each group runs where its last node stood, so that its other operands are ready."""
    places = {node: place for place, node in enumerate(nodes)}
    users = consumers(nodes)
    taken: set[Node] = set()
    groups = {}
    for head in nodes:
        if head in taken:
            continue
        members, best = [head], 1
        waiting = set(users[head.output])
        while head.kind in _TAKE_EPILOGUES and waiting and len(members) < _LONGEST:
            node = min(waiting, key=places.__getitem__)
            if (
                node.kind != "map"
                or node in taken
                or not same_shape(node.output.shape, head.output.shape)
            ):
                break
            members.append(node)
            waiting.remove(node)
            if not waiting:  # Nothing outside needs an earlier member.
                best = len(members)
            waiting.update(users[node.output])
        members = members[:best]
        taken.update(members)
        groups[places[members[-1]]] = Group(head, members if head.kind == "map" else members[1:])
    return [groups[place] for place in sorted(groups)]
