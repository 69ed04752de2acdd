"""Lay every tensor out for its capacities, which makes a graph static.

Dead elements, those past a live size, may hold anything. Whatever would combine them with live ones gets a mask, and
indices are clamped to live sizes. Each node also notes where its live elements are, so that kernels can skip the rest.
"""

from collections.abc import Iterable, Mapping
from math import gcd, inf, prod

from ...ir.graph import Graph, label, ordered
from ...ir.movement import iota, reshape, scalar, scatter, take
from ...ir.node import (
    Concat,
    Constant,
    Contract,
    Extent,
    Input,
    Iota,
    Node,
    Overwrite,
    Pad,
    Pointwise,
    Reduce,
    Reshape,
    Scalar,
    Scan,
    Scatter,
    SizeValue,
    Take,
    View,
)
from ...ir.pacing import paced
from ...ir.pointwise import maximum, minimum
from ...ir.reductions import contract, neutral, reduce, scan
from ...ir.types import BITS, Shape
from ..attention import Pattern
from . import moves
from .capacities import Capacities
from .moves import fit
from .state import Update


class Padding:
    def __init__(
        self, graph: Graph, sizes: Capacities, rooms: Mapping[str, Shape], attentions: Iterable[Pattern]
    ) -> None:
        self._sizes, self._rooms = sizes, rooms
        self._padded: dict[Node, Node] = {}
        self._in_rooms: dict[Node, Node] = {}  # each state, and each update of one, in the shape of its buffer
        self._finished: set[Node] = set()
        self._scores: set[Node] = set()
        self._neutral: set[Node] = set()  # what has, past the live end of its last axis, just what its readers need
        for pattern in attentions:
            self._mask_only_scores(pattern)
        for node in paced(graph.nodes):
            self._padded[node] = self._with_extents(node)

    def as_tensor(self, node: Node) -> Node:
        """Pack an output's live elements at the start of its buffer."""
        flat = moves.reshape(self._sizes, self._padded[node], node.shape, (node.size,))
        if BITS[node.data_type] < 8:  # The last byte may be half dead.
            return self._finish(self._sizes.masked(flat, 0, node.size, 0), (), node.label)
        return self._finish(flat, self._sizes.extents((node.size,), flat.shape), node.label)

    def as_state(self, node: Node, room: Shape) -> Node:
        kept = self._in_rooms.get(node)
        if kept and kept.shape == room:
            return kept
        return self._finish(fit(self._padded[node], room), self._sizes.extents(node.shape, room), node.label)

    def _with_extents(self, node: Node) -> Node:
        sizes, result = self._sizes, self._node(node)
        if node in self._scores:
            self._finish(result, sizes.extents(node.shape, result.shape), node.label)
            result = sizes.masked(result, node.rank - 1, node.shape[-1], -inf)
        needed = (*node.shape[:-1], result.shape[-1]) if node in self._neutral else node.shape
        return self._finish(result, sizes.extents(needed, result.shape), node.label)

    def _mask_only_scores(self, pattern: Pattern) -> None:
        """Scores of -inf give weights of 0. So a softmax needs no further masks, and is still found as attention."""
        left = pattern.node.source
        weights = left.source if isinstance(left, Reshape) else left
        powers, totals = weights.sources
        shifted, peaks = powers.source, powers.source.sources[1]
        parts = [pattern.scores, peaks, shifted, powers, totals, weights, left]
        spelled = self._sizes.expression
        if len({(spelled(part.shape[-1]), spelled(prod(part.shape[:-1]))) for part in parts}) == 1:
            self._scores.add(pattern.scores)
            self._neutral.update(parts)

    def _node(self, node: Node) -> Node:
        sizes = self._sizes
        shape, sources = sizes.of_shape(node.shape), [self._padded[source] for source in node.sources]
        match node:
            case Constant():
                return node
            case Input():
                return self._input(node, shape)
            case Scalar():
                return scalar(node.value, node.data_type, shape)
            case SizeValue():
                return sizes.value(node.value)
            case Iota():
                return iota(shape)
            case Pointwise():
                return Pointwise(node.data_type, shape, tuple(fit(x, shape) for x in sources), node.function)
            case Reshape():
                return moves.reshape(sizes, sources[0], node.source.shape, node.shape)
            case View():
                return moves.view(sizes, sources[0], node)
            case Pad():
                return moves.pad(sizes, sources[0], node)
            case Concat():
                return moves.concat(sizes, sources, [part.shape[node.axis] for part in node.sources], node.axis, shape)
            case Take():
                return fit(take(sources[0], self._clamped(sources[1], node.source.shape[node.axis]), node.axis), shape)
            case Scatter():
                numbers, rows = self._rows(node, node.shape[0], shape[1])
                return scatter(fit(sources[0], shape), numbers, rows)
            case Update():
                return fit(self._update(node), shape)
            case Scan():
                return scan(fit(sources[0], shape), node.axis)
            case Reduce():
                terms = self._masked(node.source, node.axes, neutral(node.combiner, node.data_type))
                return fit(reduce(node.combiner, terms, node.axes), shape)
            case Contract():
                return fit(contract(*self._operands(node, shape), node.depth), shape)
        raise AssertionError(f"{node} is not a core op")

    def _finish(self, result: Node, extents: tuple[Extent, ...], title: str) -> Node:
        """Label what is new of a result, and note where it is live. An older node has readers that may need more."""
        node = result
        while node not in self._finished and node.sources and not isinstance(node, Overwrite):
            node.live = extents
            if not isinstance(node, Reshape):
                break
            node = node.source
        label(result, title)
        self._finished.update(ordered([result], lambda each: each not in self._finished))
        return result

    def _input(self, node: Input, shape: Shape) -> Node:
        if node.name in self._rooms:
            self._in_rooms[node] = Input(node.data_type, self._rooms[node.name], (), node.name)
            return fit(self._in_rooms[node], shape)
        packed = Input(node.data_type, (self._sizes.of(node.size),), (), node.name)
        return moves.reshape(self._sizes, packed, (node.size,), node.shape)

    def _clamped(self, indices: Node, size: int) -> Node:
        return minimum(indices, self._sizes.value(size - 1)) if self._sizes.is_open(size) else indices

    def _masked(self, node: Node, axes: Iterable[int], fill: float) -> Node:
        x = self._padded[node]
        for axis in axes:
            if not (node in self._neutral and axis == node.rank - 1):
                x = self._sizes.masked(x, axis, node.shape[axis], fill)
        return x

    def _operands(self, node: Contract, shape: Shape) -> tuple[Node, Node]:
        """Both are masked, since a dead element may be NaN, or a live one infinite."""
        summed = range(node.rank, node.source.rank)
        terms = self._sizes.of_shape(node.source.shape[node.rank :])
        a, b = (self._masked(source, summed, 0) for source in node.sources)
        a, b = (
            fit(x, (*(1 if own == 1 else size for own, size in zip(x.shape, shape, strict=False)), *terms))
            for x in (a, b)
        )
        return a, b

    def _rows(self, node: Node, height: int, width: int) -> tuple[Node, Node]:
        """Return the numbers and the rows that a scatter writes. Each dead one repeats the last that is live."""
        _, numbers, rows = (self._padded[source] for source in node.sources)
        count = node.sources[1].size
        numbers, rows = minimum(numbers, self._sizes.value(height - 1)), fit(rows, (numbers.size, width))
        if not self._sizes.is_open(count):
            return numbers, rows
        order = self._clamped(iota([numbers.size]), count)
        repeated = take(rows, order, 0)
        repeated.live = self._sizes.extents((count, width), repeated.shape)
        return take(numbers, order, 0), repeated

    def _update(self, node: Update) -> Node:
        state, width = self._in_rooms[node.source], node.sources[2].shape[1]
        numbers, rows = self._rows(node, node.size // width, width)
        numbers = maximum(numbers, 0)
        spread = (axis for axis, size in enumerate(node.shape) if self._differs(size, state.shape[axis]))
        tail = max(spread, default=-1) + 1
        unbroken = prod(state.shape[tail:])
        if (pieces := width // gcd(width, unbroken)) > 1:  # The room has gaps within each row.
            numbers = reshape(reshape(numbers, [numbers.size, 1]) * pieces + iota([pieces]), [numbers.size * pieces])
            width //= pieces
            rows = reshape(rows, [numbers.size, width])
        shape, room = (*node.shape[:tail], unbroken // width), (*state.shape[:tail], unbroken // width)
        matrix, numbers = reshape(state, (prod(room), width)), moves.laid_out(self._sizes, numbers, shape, room)
        self._in_rooms[node] = reshape(Overwrite(node.data_type, matrix.shape, (matrix, numbers, rows)), state.shape)
        return self._in_rooms[node]

    def _differs(self, size: int, room: int) -> bool:
        return self._sizes.is_open(size) or self._sizes.of(size) != room
