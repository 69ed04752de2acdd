"""A kernel as the schedule leaves it: a template, the body that it computes, and the buffers that it reads."""

from collections.abc import Hashable, Set
from dataclasses import dataclass
from math import prod
from typing import Literal, NamedTuple

from ..ir.graph import ordered
from ..ir.node import Contract, Extent, LiveSizes, Node, Reduce, Reshape, Scan, Scatter, View
from ..ir.simplify import describe
from ..ir.types import BITS, ceil_div
from .kernel_limits import LONGEST_UNROLLED

Template = Literal["map", "row", "matmul", "attention", "scan", "scatter"]
Runs = tuple[tuple[int, int], ...]  # the axes of a piece of a buffer, as sizes and strides


@dataclass(slots=True, eq=False, repr=False)
class Stored(Node):
    """A buffer of a kernel, with its elements in row-major order.

    Inputs, constants and outputs pack narrow types as tensors do. An intermediate gives each element a word of its
    own, so that any kernel can write one without disturbing its neighbours.
    """

    number: int  # among the kernel's buffers
    packed: bool
    sliced: bool = False  # whether this is only a stretch of the buffer, whose start is a parameter

    @property
    def per_word(self) -> int:
        return max(32 // BITS[self.data_type], 1) if self.packed else 1

    @property
    def words(self) -> int:
        return ceil_div(self.size, self.per_word)

    @property
    def word_bytes(self) -> int:
        return max(BITS[self.data_type] // 8, 4)

    @property
    def bytes(self) -> int:
        return self.words * self.word_bytes


class Attend(Contract):
    """A product whose first source goes through a softmax along the summed axis. See `attention.py`."""

    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class Dot(Contract):
    """A product of integers that are packed into words along the last axis. See `integers.py`.

    Its sources are the left and the right words, their zero points, and, if it has blocks, their scales. Each zero
    point has the type of its steps. Words on the left hold four steps, and those on the right four or eight.
    """

    block: int  # terms for each zero point and scale. With 0, one zero point serves all, and the result is int32.

    @property
    def zeros(self) -> tuple[Node, ...]:
        return self.sources[2:4]

    @property
    def scales(self) -> tuple[Node, ...]:
        return self.sources[4:]


class Pack(Node):
    """The integers along its source's last axis, side by side in a uint32, low bits first."""

    __slots__ = ()


class Words(Node):
    """A constant of narrow integers, read as the vector of uint32 that its bytes are."""

    __slots__ = ()


class Piece(NamedTuple):
    """What one kernel writes into a buffer. See `pieces.py`."""

    buffer: Node
    content: Node
    live: tuple[Extent, ...]
    start: int = 0  # the row-major position of its first element in the buffer
    runs: Runs = ()  # none if it is the whole buffer


class Body(NamedTuple):
    """What a kernel computes, cut loose from its graph, so that no template can see past a buffer."""

    template: Template
    nodes: list[Node]  # sources first
    result: Stored
    slices: list[Stored]
    live: tuple[Extent, ...] = ()  # of the result, or of a scatter's new rows
    sizes: Stored | None = None  # the graph's LiveSizes, if the kernel needs them
    runs: Runs = ()  # of a root that is only a piece of its buffer, which `result` is a slice of

    @property
    def root(self) -> Node:
        return self.nodes[-1]

    @property
    def buffers(self) -> list[Stored]:
        reads = (node for node in self.nodes if isinstance(node, Stored))
        return [*sorted(reads, key=lambda stored: stored.number), self.result]

    def passes(self) -> list[list[Reduce]]:
        """Group the reductions, in order. Sums over the same elements share a loop, unless one needs the other."""
        passes: list[list[Reduce]] = []
        for node in self.nodes:
            if isinstance(node, Reduce):
                if passes and _walk_of(node) == _walk_of(passes[-1][0]) and not {*passes[-1]} & {*ordered([node])}:
                    passes[-1].append(node)
                else:
                    passes.append([node])
        return passes

    def structure(self) -> Hashable:
        """Return what two bodies have in common if the same code serves both."""
        place = {node: number for number, node in enumerate(self.nodes)}
        rows = [(describe(node), *[place[source] for source in node.sources]) for node in self.nodes]
        return self.template, describe(self.result), self.runs, self.live, self.sizes and self.sizes.number, *rows


class ScheduledKernel(NamedTuple):
    body: Body
    buffers: list[Node]  # the graph's node for each Stored of the body. The result's is the last.
    starts: list[int]  # of the body's slices, in words
    operators: tuple[str, ...]  # the builder calls that it computes


def unpacked_bytes(node: Node) -> int:
    return node.size * max(BITS[node.data_type] // 8, 4)


def cut_out(
    piece: Piece, held: Set[Node], packed: Set[Node], preludes: Set[Node], largest_sliced: int, sizes: LiveSizes | None
) -> ScheduledKernel:
    """Return the kernel that writes a piece, given the nodes that have a buffer.

    A kernel is not said to compute an operator of which it has only `preludes`.
    """
    root, content = piece.buffer, piece.content

    def is_computed(node: Node) -> bool:
        return node is root or node not in held

    live = piece.live if sizes else ()  # Set-up has no sizes, and computes everything.
    wanted = [sizes, content] if sizes and live else [content]
    nodes = ordered(wanted, is_computed)
    reads = [node for node in nodes if not is_computed(node)]
    stored = {node: Stored(node.data_type, node.shape, (), number, node in packed) for number, node in enumerate(reads)}
    copies: dict[Node, Node] = dict(stored)
    computed = [node for node in nodes if node not in stored]
    starts = _slice(computed, stored, copies, largest_sliced)
    for node in computed:
        if node not in copies:
            copies[node] = node.with_sources(tuple([copies[source] for source in node.sources]))
    body = ordered([copies[node] for node in wanted]) if starts else [copies[node] for node in nodes]
    result = Stored(root.data_type, root.shape, (), len(reads), root in packed)
    if runs := piece.runs:
        reach = 1 + sum((size - 1) * stride for size, stride in runs)
        result = Stored(root.data_type, (reach,), (), len(reads), root in packed, sliced=True)
        starts[result] = piece.start
    kernel = Body(_template(body), body, result, list(starts), live, stored.get(sizes) if sizes else None, runs)
    return ScheduledKernel(kernel, [*reads, root], list(starts.values()), _operators([*computed, root], preludes))


def _walk_of(node: Reduce) -> Hashable:
    return (node.source.shape, node.axes, node.data_type) if node.combiner == "add" else node


def _operators(computed: list[Node], preludes: Set[Node]) -> tuple[str, ...]:
    begun = dict.fromkeys(node.label for node in computed if node.label)
    done = {node.label for node in computed if node not in preludes}
    return tuple(label for label in begun if label in done)


def _slice(
    computed: list[Node], stored: dict[Node, Stored], copies: dict[Node, Node], largest: int
) -> dict[Stored, int]:
    """Where only a stretch of a buffer is viewed, put views of a slice in `copies`. Return each slice's start.

    The steps of an unrolled loop differ only in where they read, and so become one kernel with one more parameter.
    """
    views: dict[Node, list[View]] = {}
    whole = {computed[-1]} if computed else set()  # what is read in some other way
    for node in reversed(computed):
        if isinstance(node, View):
            views.setdefault(node.source.source if _reshapes(node.source, stored) else node.source, []).append(node)
        elif node in whole or not _reshapes(node, stored):
            whole.update(node.sources)
    starts = {}
    for node, buffer in stored.items():
        if node in whole or node not in views or isinstance(node, LiveSizes) or buffer.bytes > largest:
            continue
        flat = {view: _flattened(view) for view in views[node]}
        ends = [first + sum(reach) for view, (first, steps) in flat.items() for reach in _reaches(view, steps)]
        unit = 4 * buffer.per_word  # so that loads stay aligned
        start, stop = min(ends) // unit * unit, min(ceil_div(max(ends) + 1, unit) * unit, node.size)
        if 2 * (stop - start) <= node.size:
            part = Stored(node.data_type, (stop - start,), (), buffer.number, buffer.packed, sliced=True)
            starts[part] = start // buffer.per_word
            for view, (first, steps) in flat.items():
                copies[view] = View(view.data_type, view.shape, (part,), tuple((0, s) for s in steps), (first - start,))
    return starts


def _reshapes(node: Node, stored: dict[Node, Stored]) -> bool:
    return isinstance(node, Reshape) and node not in stored and node.source in stored


def _flattened(view: View) -> tuple[int, list[int]]:
    """Return the row-major position of a view's first element in its source, and its step along each axis."""
    strides = [prod(view.source.shape[axis + 1 :]) for axis in range(view.source.rank)]
    first = sum(start * stride for start, stride in zip(view.starts, strides, strict=True))
    return first, [step and step * strides[axis] for axis, step in view.moves]


def _reaches(view: View, steps: list[int]) -> tuple[list[int], list[int]]:
    """Return how far back, and how far on, a view gets along each axis."""
    spans = [step * (size - 1) for size, step in zip(view.shape, steps, strict=True)]
    return [min(span, 0) for span in spans], [max(span, 0) for span in spans]


def _template(nodes: list[Node]) -> Template:
    root = nodes[-1]
    if isinstance(root, Scatter | Scan):
        return "scan" if isinstance(root, Scan) else "scatter"
    if products := [node for node in nodes if isinstance(node, Contract)]:
        return "attention" if isinstance(products[-1], Attend) else "matmul"
    # A map unrolls a short reduction that it reads in place.
    reductions = (node for node in nodes if isinstance(node, Reduce))
    long = any(node.size != root.size or node.source.size > LONGEST_UNROLLED * node.size for node in reductions)
    return "row" if long else "map"
