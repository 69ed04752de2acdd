"""States: outputs that become inputs of the next run. One that only gains or changes rows is updated where it lies."""

from collections.abc import Mapping
from math import prod

from ...ir.graph import Graph, label, ordered
from ...ir.movement import iota, reshape, resized, scalar
from ...ir.node import Concat, Input, Node, Pad, Reshape, Scatter, Unrounded
from ...ir.pointwise import equal, select, widen
from ...ir.sizes import Size
from ...ir.types import BITS, DataType, Shape
from ..attention import Readers


class Update(Node):
    """A state, perhaps grown, with some rows written. Its sources are the state, the rows' numbers and the rows.

    The numbers count the rows of this node's own shape.
    """

    __slots__ = ()


def held_as(data_type: DataType) -> DataType:
    """A float16 state is held in float32, so that its rows can be written without touching their neighbours."""
    return "float32" if data_type == "float16" else data_type


def widened(outputs: Mapping[str, Node], states: Mapping[str, str]) -> dict[str, Node]:
    """Give both ends of each state the type that it is held in. `states` maps outputs to inputs."""
    inputs = set(states.values())

    def rule(node: Node, _: Node) -> Node:
        if isinstance(node, Input) and node.name in inputs and node.data_type == "float16":
            return Unrounded("float16", node.shape, (Input("float32", node.shape, (), node.name),))
        return node

    def unrounded(node: Node) -> Node:
        while node.op == "cast" and (node.data_type, node.source.data_type) == ("float16", "float32"):
            node = node.source
        return widen(node)

    nodes = Graph.of(outputs.values()).rewritten(rule).outputs
    return {name: unrounded(node) if name in states else node for name, node in zip(outputs, nodes, strict=True)}


def writer_of(output: Node) -> Node:
    """Find the node that an update of a state would replace. Others may read a scatter's matrix in other shapes."""
    return output.source if isinstance(output, Reshape) and isinstance(output.source, Scatter) else output


def update_of(output: Node, state: str, readers: Readers, verdict: Node | None = None) -> Node | None:
    """Spell an output as updates of the input `state`, if that is all it is, and nothing else reads the old value.

    A `verdict` other than 0 refuses the run. A scatter then writes only to a row that the run has added.
    """

    def alone(node: Node) -> bool:
        return len(readers[node]) == 1

    def is_state(node: Node) -> bool:
        return isinstance(node, Input) and node.name == state and alone(node)

    def grown(node: Node) -> Node | None:
        if isinstance(node, Concat) and len(node.sources) == 2 and is_state(node.source):
            return None if node.sources[1] is node.source else _appended(node.source, node.sources[1], node.axis)
        if isinstance(node, Pad) and is_state(node.source) and not any(node.before):
            axes = [axis for axis, size in enumerate(node.shape) if size != node.source.shape[axis]]
            if len(axes) == 1:
                added = resized(node.shape, axes[0], node.shape[axes[0]] - node.source.shape[axes[0]])
                return _appended(node.source, scalar(node.fill, node.data_type, added), axes[0])
        return None

    if BITS[output.data_type] < 32:
        return None
    scatter = writer_of(output)
    if not isinstance(scatter, Scatter):
        update = grown(output)
    else:
        rows, numbers, new = scatter.sources
        before = rows.source if isinstance(rows, Reshape) and alone(rows) else rows
        if rows in (numbers, new) or not alone(before) or before.shape != output.shape:
            return None
        if verdict:
            if is_state(before) or scatter in ordered([verdict]):
                return None
            numbers = select(equal(verdict, 0), numbers, rows.shape[0] - 1)
        start = before if is_state(before) else grown(before)
        update = start and _update(output.shape, start, numbers, new)
    if update:
        label(update, output.label)
    return update


def fixed_tail(shape: Shape) -> int:
    """Return the first of the axes at the end that have no open size."""
    return max((axis + 1 for axis, size in enumerate(shape) if isinstance(size, Size)), default=0)


def _appended(state: Node, new: Node, axis: int) -> Node | None:
    """The rows that are there are never written, so a run that is refused afterwards has lost nothing."""
    held, added, outer = state.shape[axis], new.shape[axis], prod(state.shape[:axis])
    numbers = reshape(iota([outer, 1]) * (held + added) + (iota([added]) + held), [outer * added])
    rows = reshape(new, [outer * added, prod(state.shape[axis + 1 :])])
    return _update(resized(state.shape, axis, held + added), state, numbers, rows)


def _update(shape: Shape, state: Node, numbers: Node, rows: Node) -> Node | None:
    """No row may reach across an axis that is open, or that grows."""
    width = rows.shape[1]
    growing = [axis + 1 for axis, size in enumerate(shape) if size != state.shape[axis]]
    if isinstance(width, Size) or prod(shape[max([fixed_tail(shape), *growing]) :]) % width:
        return None
    return Update(state.data_type, shape, (state, numbers, rows))
