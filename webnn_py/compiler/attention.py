"""Attention, found by its structure: a product, any pointwise ops, a softmax along the keys, and another product.

Fused, it needs no buffer of queries by keys.
"""

from collections.abc import Mapping
from math import inf, prod
from typing import NamedTuple

from ..ir.movement import reshape
from ..ir.node import Contract, Extent, Mask, Node, Pointwise, Reduce, Reshape, View
from .code import Value
from .emitter import Emitter
from .index import ZERO, Index, unflatten
from .kernel import Attend
from .kernel_limits import LONGEST_PRODUCT

_WIDEST_HEAD = 256

Readers = Mapping[Node, list[Node]]


class Pattern(NamedTuple):
    node: Node  # the product of the weights and the values
    scores: Node
    product: Node  # of the queries and the keys


def find(node: Contract, readers: Readers) -> Pattern | None:
    """Recognise attention by its second product. Nothing else may read the scores or the weights."""
    left, values = node.sources
    if node.depth != 1 or node.rank < 2 or left.shape[-2] != 1 or values.shape[-3] != 1:
        return None
    weights = left.source if isinstance(left, Reshape) else left
    match weights:
        case Pointwise(function="div" | "ratio", sources=(Pointwise(function="exp") as powers, totals)):
            shifted = powers.source
        case _:
            return None
    queries, _, keys = left.shape[-3:]  # Sizes are compared this late, since that sets conditions on open ones.
    if shifted.op != "sub" or weights.shape[-1] != keys:
        return None
    if keys > LONGEST_PRODUCT or node.shape[-1] > _WIDEST_HEAD or left.size != node.size // node.shape[-1] * keys:
        return None
    scores, peaks = shifted.sources
    if not (_spreads(totals, "add", powers) and _spreads(peaks, "max", scores)):
        return None
    inner = {left: 1, weights: 1, totals: 1, totals.source: 1, powers: 2, shifted: 1, peaks: 1, peaks.source: 1}
    if any(len(readers[each]) != count for each, count in (inner | {scores: 2}).items()):
        return None
    product = _own_product(scores, queries, keys, readers)
    return None if product is None else Pattern(node, scores, product)


def fused(node: Contract, scores: Node) -> Node:
    left, values = node.sources
    return Attend("float32", node.shape, (reshape(scores, left.shape), values), 1)


def is_score_product(node: Node, queries: int, keys: int) -> bool:
    if type(node) is not Contract or node.depth != 1 or node.data_type != "float32":
        return False
    of_queries, of_keys = (source.shape[-3:] for source in node.sources)
    return of_queries[:2] == (queries, 1) and of_keys[:2] == (1, keys) and of_keys[-1] <= _WIDEST_HEAD


def _spreads(view: Node, combiner: str, source: Node) -> bool:
    """Tell whether a node is a reduction of `source` along its last axis, repeated along that axis."""
    if not isinstance(view, View) or not isinstance(reduction := view.source, Reduce):
        return False
    moves = tuple((axis, 1) if size > 1 else (0, 0) for axis, size in enumerate(reduction.shape))
    wanted = source, combiner, (source.rank - 1,), moves
    return (reduction.source, reduction.combiner, reduction.axes, view.moves) == wanted


def _own_product(scores: Node, queries: int, keys: int, readers: Readers) -> Node | None:
    pending = [scores]
    while pending:
        node = pending.pop()
        if is_score_product(node, queries, keys):
            return node
        if isinstance(node, Pointwise | Reshape | Mask):
            pending += [source for source in node.sources if len(readers[source]) == 1]
    return None


class Attention:
    """The elements that an attention kernel needs, for one of a stack of heads."""

    def __init__(self, emit: Emitter) -> None:
        self._emit = emit
        self.node = next(node for node in emit.body.nodes if isinstance(node, Attend))
        # It is absent if the schedule had to give the scores a buffer after all.
        self.product = next((node for node in emit.body.nodes if type(node) is Contract), None)
        self.scores, self.values = self.node.sources
        self.heads, self.queries, self.width = prod(self.node.shape[:-2]), *self.node.shape[-2:]
        self.keys = self.scores.shape[-1]
        self.depth = 0 if self.product is None else self.product.source.shape[-1]

    def live_keys(self) -> Extent | None:
        """Find the keys that count, if the scores of the others are masked, as their values then are too."""
        scores = self.scores.source if isinstance(self.scores, Reshape) else self.scores
        if isinstance(scores, Mask) and scores.shape[scores.axis :] == (self.keys,) and scores.fill == -inf:
            return Extent(self.keys, 1, scores.slot)
        return None

    def count(self, keys: Extent | None) -> Index | None:
        code = self._emit.code
        return keys and code.bounded(self._emit.live_size(keys.slot).apply("min", self.keys), self.keys + 1)

    def query(self, head: Index, query: Index, term: Index) -> Value:
        assert self.product is not None
        return self._operand(self.product, 0, head, query, ZERO, term)

    def key(self, head: Index, key: Index, term: Index) -> Value:
        assert self.product is not None
        return self._operand(self.product, 1, head, ZERO, key, term)

    def value(self, head: Index, key: Index, column: Index) -> Value:
        return self._operand(self.node, 1, head, ZERO, column, key)

    def score(self, head: Index, query: Index, key: Index, product: Value) -> Value:
        """Apply the ops between the first product and the softmax."""
        if self.product is not None:
            self._emit.known[self.product] = product
        return self._emit.at(self.scores, (head * self.queries + query) * self.keys + key)

    def result(self, head: Index, query: Index, column: Index, total: Value) -> tuple[Index, Value]:
        """Apply the ops that follow the second product, and return the element with its position."""
        position = (head * self.queries + query) * self.width + column
        self._emit.known[self.node] = total
        return position, self._emit.at(self._emit.root, position)

    def _operand(self, node: Node, side: int, head: Index, *last: Index) -> Value:
        source, at = node.sources[side], (*unflatten(head, node.shape[:-2]), *last)
        return self._emit.value(
            source, tuple([i if size > 1 else ZERO for i, size in zip(at, source.shape, strict=True)])
        )
