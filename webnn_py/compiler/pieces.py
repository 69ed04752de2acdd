"""Which kernels fill each buffer. Most have one, a scatter starts with a copy, and some are filled in pieces.

A padded tensor or a concatenation is filled in pieces where the target can do that. The kernel of each part then writes
straight to its place, and no element has to ask which part it lies in.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import accumulate
from math import prod

from ..ir.graph import Graph
from ..ir.movement import scalar
from ..ir.node import Concat, Node, Overwrite, Pad, Reshape, Scatter
from ..ir.pacing import paced
from ..ir.types import Shape
from .kernel import Piece, Runs

Readers = Mapping[Node, list[Node]]


def whole_pieces(graph: Graph, stored: Set[Node]) -> list[Piece]:
    """List what fills each buffer, in order, for a target whose kernels write only whole ones."""
    return [piece for node in paced(graph.nodes) if node in stored for piece in _whole(node)]


def placed_pieces(graph: Graph, stored: Set[Node], readers: Readers) -> list[Piece]:
    """List the pieces of all buffers, in order. A stored node that is written into another has none of its own."""
    turns = {node: turn for turn, node in enumerate(graph.nodes) if node in stored}
    outputs = set(graph.outputs)
    due: dict[int, list[Piece]] = defaultdict(list)
    moved: set[Node] = set()
    for node in paced(reversed(turns)):
        if node in moved:
            continue
        if not isinstance(node, Pad | Concat):
            due[turns[node]] += _whole(node)
            continue
        fills, parts = _parts(node, readers, stored, outputs, moved)
        # A part keeps its turn, so that what it is computed from is held no longer.
        times = [turns[part.content if part.content in moved else node] for part in parts]
        due[min(times)] += fills
        for time, part in zip(times, parts, strict=True):
            due[time].append(part)
    return [piece for turn in sorted(due) for piece in due[turn]]


def _whole(node: Node) -> list[Piece]:
    if not isinstance(node, Scatter):
        return [Piece(node, node, node.live)]
    matrix, indices, rows = node.sources
    live = (rows.source if isinstance(rows, Reshape) and not rows.live else rows).live
    if isinstance(node, Overwrite):  # WebGPU would refuse a second binding of the buffer that is written.
        return [Piece(node, node.with_sources((scalar(0, node.data_type, node.shape), indices, rows)), live)]
    return [Piece(node, matrix, node.live), Piece(node, node, live)]


def _parts(
    buffer: Node, readers: Readers, stored: Set[Node], outputs: Set[Node], moved: set[Node]
) -> tuple[list[Piece], list[Piece]]:
    """Return the fills of padding, outermost first, and the parts. Add to `moved` those that nothing else reads."""
    strides = [prod(buffer.shape[axis + 1 :]) for axis in range(buffer.rank)]
    fills, parts, wholes = [], [], [(buffer, 0)]
    for whole, start in wholes:
        if isinstance(whole, Pad):  # To fill all of it is quicker than to pick out the edges.
            fill = scalar(whole.fill, whole.data_type, whole.shape)
            fills.append(Piece(buffer, fill, whole.live, start, _runs(whole.shape, strides)))
        for part, offset in zip(whole.sources, _offsets(whole, strides), strict=True):
            content = _kernel_of(part, readers, stored) if _is_only_reader(whole, part, readers) else None
            if content is None or content in outputs:
                content = part
            else:
                moved.add(content)
            if part in moved and isinstance(part, Pad | Concat):
                wholes.append((part, start + offset))
            else:
                parts.append(Piece(buffer, content, content.live, start + offset, _runs(part.shape, strides)))
    return fills, parts


def _is_only_reader(reader: Node, node: Node, readers: Readers) -> bool:
    return readers[node] == [reader] and reader.sources.count(node) == 1


def _kernel_of(part: Node, readers: Readers, stored: Set[Node]) -> Node | None:
    """Find the stored node that has a part's elements in their order, if its one kernel can write them elsewhere."""
    node = part
    while node not in stored and isinstance(node, Reshape) and _is_only_reader(node, node.source, readers):
        node = node.source
    in_several = isinstance(node, Scatter) or (node is not part and isinstance(node, Pad | Concat))
    return node if node in stored and not in_several else None


def _offsets(whole: Node, strides: Sequence[int]) -> list[int]:
    """Return how far each source begins from the first element."""
    if isinstance(whole, Pad):
        return [sum(count * stride for count, stride in zip(whole.before, strides, strict=True))]
    assert isinstance(whole, Concat)
    return list(accumulate((part.shape[whole.axis] * strides[whole.axis] for part in whole.sources[:-1]), initial=0))


def _runs(shape: Shape, strides: Sequence[int]) -> Runs:
    """Merge the axes that lie end to end."""
    runs = [(1, 1)]
    for size, stride in zip(shape[::-1], strides[::-1], strict=True):
        length, step = runs[0]
        if stride == length * step:
            runs[0] = size * length, step
        elif size > 1:
            runs.insert(0, (size, stride))
    return tuple(runs)
