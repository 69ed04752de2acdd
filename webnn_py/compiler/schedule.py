"""Decide which nodes get a buffer. Each of those is one kernel, and all other nodes are computed where they are read.

A node gets a buffer when it is
- an output, a scan, a scatter, or the packed operand of an integer product;
- a reduction or a contraction, unless one kernel reads it in place, which then computes it along with its own ops;
- work that would otherwise be done more than once, except within one row of a row kernel, for reductions along the
  same axes in one kernel, or if it is cheap;
- needed to keep a kernel within the limits on bindings, on nodes and on instructions.
"""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from ..ir.graph import Graph
from ..ir.node import (
    REINDEXING,
    Concat,
    Constant,
    Contract,
    Input,
    Mask,
    Node,
    Pad,
    Pointwise,
    Reduce,
    Reshape,
    Scan,
    Scatter,
    Take,
    View,
)
from ..ir.pacing import paced
from ..ir.pointwise import COMPARISONS
from ..ir.types import BITS, ceil_div, is_float
from .attention import is_score_product
from .kernel import Attend, Pack, ScheduledKernel, Words, cut_out, unpacked_bytes
from .kernel_limits import LONGEST_LOOP, LONGEST_UNROLLED, Limits
from .pieces import placed_pieces, whole_pieces
from .work import instructions

_IN_PLACE = (Pointwise, Reshape, Mask)  # these read the element at their own row-major position
_LONGEST_KERNEL = 96  # nodes
_REDUCTION_LENGTH = 12  # what one counts for, which keeps a kernel's loops within their budget
_LONGEST_REPEATED = 32  # nodes of a constant expression that is computed again at every read
_LARGE = 2**20  # elements
_SIMPLE = frozenset({*COMPARISONS, "select", "add", "sub", "mul", "max", "min", "cast"})


def schedule(graph: Graph, limits: Limits) -> list[ScheduledKernel]:
    """List the kernels that compute a graph, in order."""
    decisions = _Decisions(graph)
    if graph.sizes:  # Any kernel may need a binding for them.
        limits = limits._replace(bindings=limits.bindings - 1)
    if limits.fuse:
        if limits.writes_pieces:
            decisions.store_padding()
        decisions.store_what_would_repeat()
        decisions.merge_rows()
        while decisions.store_to_fit(limits):
            pass
    else:
        decisions.stored.update(node for node in graph.nodes if not _is_free(node))
    packed = {*graph.constants, *graph.inputs, *graph.outputs}
    if limits.fuse and limits.writes_pieces:
        pieces = placed_pieces(graph, decisions.stored, decisions.readers)
    else:
        pieces = whole_pieces(graph, decisions.stored)
    held, preludes = {piece.buffer for piece in pieces} | packed, decisions.preludes()
    return [cut_out(piece, held, packed, preludes, limits.window_bytes, graph.sizes) for piece in paced(pieces)]


def reduces_rows(node: Node) -> bool:
    """Tell whether a node reduces runs of neighbouring elements."""
    return isinstance(node, Reduce) and prod(node.shape[node.axes[0] :]) == 1


class _Site(NamedTuple):
    """Where a node is read: in which kernel, and through which reader if not at the kernel's own position."""

    kernel: Node
    through: Node | tuple[int, ...] | None = None  # Reductions along the same axes count as one reader.
    scores: bool = False  # whether `kernel` is an attention, which reads it at the position of a score


class _Decisions:
    def __init__(self, graph: Graph) -> None:
        self.nodes, self.readers, self.outputs = graph.nodes, graph.readers(), set(graph.outputs)
        self.stored = set(graph.outputs)
        self.guests: dict[Node, list[Node]] = {}  # the reductions, or the one contraction, that a kernel takes in
        self._scored: set[Node] = set()  # the attentions that have taken in their first product

    def store_padding(self) -> None:
        """Store each padded tensor that windows slide over, unless it is mostly padding.

        That spares each window its bounds checks. What is padded gets a kernel too, which will write it in place.
        """
        for node in paced(self.nodes):
            if not isinstance(node, View):
                continue
            if isinstance(padded := node.source.source if isinstance(node.source, Reshape) else node.source, Pad):
                slides = sum(step != 0 for _, step in node.moves) > len({axis for axis, step in node.moves if step})
                if slides and padded.size <= 4 * padded.source.size:
                    self.stored.add(padded)
                    if padded.source.sources and self.readers[padded.source] == [padded]:
                        self.stored.add(padded.source)

    def store_what_would_repeat(self) -> None:
        """Go from the outputs back, and follow each node into the kernel of its readers, if they agree on one.

        In `relu(matmul(x, w) + exp(b))`, the sum and the product are read in place by relu's kernel, and join it.
        `exp(b)` is read through a broadcast, once for each row, so it gets a buffer.
        """
        cheap = _cheap_to_repeat(self.nodes)
        sites: dict[Node, _Site | None] = {}  # None where a node is read more than once
        for node in paced(reversed(self.nodes)):
            seen = {_site_of_source(reader, sites[reader], node) for reader in self.readers[node]}
            site = seen.pop() if len(seen) == 1 else None
            combines = isinstance(node, (Reduce, Contract))
            always_stored = node in self.stored or isinstance(node, (Scan, Scatter, Pack)) or _has_loop(node)
            has_a_place = self._can_join(node, site) if combines else site is not None
            may_repeat = node in cheap or _is_free(node)
            if always_stored or not (has_a_place or may_repeat):
                site = _Site(node)
                self.stored.add(node)
            sites[node] = site
            if site and combines and site.scores:
                self._scored.add(site.kernel)
            elif site and combines:
                self.guests.setdefault(site.kernel, []).append(node)

    def _can_join(self, node: Node, site: _Site | None) -> bool:
        """Tell whether a kernel can take in a reduction or a contraction: it has room for several, or for one."""
        if site is None or site.through is not None or self._only_maps(site.kernel):
            return False
        if site.scores:
            queries, _, keys = site.kernel.source.shape[-3:]
            return site.kernel not in self._scored and is_score_product(node, queries, keys)
        return all(isinstance(each, Reduce) for other in self.guests.get(site.kernel, []) for each in (node, other))

    def _only_maps(self, kernel: Node) -> bool:
        """Only the map template packs narrow types, and has iterations to spare for an op that loops."""
        return _has_loop(kernel) or isinstance(kernel, Pack) or (kernel in self.outputs and BITS[kernel.data_type] < 32)

    def merge_rows(self) -> None:
        """Join kernels in which each row depends only on the same row before it.

        That finds softmax and the normalisations by their structure, however a client has spelled them. In
        `x - max(x)`, the maximum has a buffer so far, since it is read through a broadcast. But that broadcast only
        spreads it along its own row, so the kernel of the difference becomes its owner, and computes it first.
        """
        per_row: set[Node] = set()  # row reductions, and what is computed from them in place
        for node in paced(self.nodes):
            if reduces_rows(node) or (isinstance(node, _IN_PLACE) and not per_row.isdisjoint(node.sources)):
                per_row.add(node)
        if not per_row:
            return
        owners: dict[Node, Node] = {}
        rows: dict[Node, int] = {}  # of each owner, once known
        for node in paced(reversed(self.nodes)):
            if (count := self._rows_implied(node, per_row)) is None:
                continue
            found = {owners.get(reader) for reader in self.readers[node]}
            owner = found.pop() if len(found) == 1 and node not in self.outputs else None
            if owner is None or (count and rows.get(owner, count) != count):
                owner = node if node in self.stored else None
            if owner is not None:
                owners[node] = owner
                if count:
                    rows[owner] = count
        reducing = {owner for node, owner in owners.items() if isinstance(node, Reduce)}
        self.stored -= {node for node, owner in owners.items() if owner is not node and owner in reducing}

    def _rows_implied(self, node: Node, per_row: set[Node]) -> int | None:
        """Count the rows of any row kernel that computes a node: 0 if any number will do, None if none can."""
        hosted = self.guests.get(node, [])
        if not all(map(reduces_rows, hosted)) or self._only_maps(node):
            return None
        if hosted or reduces_rows(node):
            return node.size
        if isinstance(node, View) and node.source in per_row and _spreads_over_rows(node):
            return node.source.size
        return 0 if isinstance(node, _IN_PLACE) else None

    def store_to_fit(self, limits: Limits) -> bool:
        """Store the largest sources of each node that does not fit one kernel, and tell whether there were any."""
        stored, before = self.stored, len(self.stored)
        reads: dict[Node, frozenset[Node]] = {}  # the buffers that a node's kernel would read
        bodies: dict[Node, frozenset[Node]] = {}  # and the nodes that it would compute
        reductions = {node for node in self.nodes if isinstance(node, Reduce | Pack)}
        large = {node for node in paced(self.nodes) if node.size * 8 > limits.window_bytes}
        lengths = {node: length for node in paced(self.nodes) if (length := instructions(node)) > 1}
        lengthy = {*lengths, *reductions}

        def bindings(buffers: frozenset[Node]) -> int:
            further = (ceil_div(self._bytes(node), limits.window_bytes) - 1 for node in buffers & large)
            return len(buffers) + sum(further)

        for node in paced(self.nodes):
            while not isinstance(node, (Input, Constant)):
                inlined = [source for source in node.sources if source in reads and source not in stored]
                reads[node] = frozenset(node.sources).difference(inlined).union(*[reads[each] for each in inlined])
                bodies[node] = body = frozenset([node]).union(*[bodies[each] for each in inlined])
                own = bindings(frozenset([node])) if node in stored else 1  # It may be far too large ever to be held.
                crowded = bindings(reads[node]) + own > limits.bindings
                if node in reductions:
                    of_term = sum(lengths[each] for each in body & lengthy if each is not node)
                    lengths[node] = (_unrolled_terms(node) - 1) * of_term
                nodes = len(body) + _REDUCTION_LENGTH * len(body & reductions)
                long = nodes > _LONGEST_KERNEL or sum(lengths[each] for each in body & lengthy) > limits.instructions
                candidates = [source for source in inlined if source.sources]
                if not candidates or not (crowded or long):
                    break
                needs = reads if crowded else bodies
                stored.add(max(candidates, key=lambda source: len(needs[source])))
        return len(stored) > before

    def preludes(self) -> set[Node]:
        """Find the casts and views with which operators begin. Others may share one, under its first user's label."""
        free = (node for node in paced(self.nodes) if node.label and node not in self.stored and _is_free(node))
        return {node for node in free if any(reader.label == node.label for reader in self.readers[node])}

    def _bytes(self, node: Node) -> int:
        packed = isinstance(node, (Input, Constant)) or node in self.outputs
        return node.byte_length if packed else unpacked_bytes(node)


def _cheap_to_repeat(nodes: list[Node]) -> set[Node]:
    patches = (each for node in paced(nodes) if _patches_narrow_tensor(node) for each in (node, *node.sources))
    return {*_short_constant_expressions(nodes), *_simple_spreads(nodes), *patches}


def _short_constant_expressions(nodes: list[Node]) -> Iterable[Node]:
    """Find what a few pointwise ops and views make of constants alone, such as dequantised weights."""
    lengths: dict[Node, int] = {}
    for node in paced(nodes):
        of_constants = not isinstance(node, Input) and all(source in lengths for source in node.sources)
        if of_constants and (isinstance(node, Pointwise) or _is_free(node)):
            length = 1 + sum(lengths[source] for source in node.sources)
            if length <= _LONGEST_REPEATED:
                lengths[node] = length
    return lengths


def _simple_spreads(nodes: list[Node]) -> Iterable[Node]:
    """Find the large tensors that a few simple ops make of far smaller ones, such as masks."""
    lengths: dict[Node, int] = {}
    for node in paced(nodes):
        if node.size < _LARGE or not (node.op in _SIMPLE or _is_free(node)):
            continue
        of_small_tensors = all(source in lengths or source.size * 16 <= node.size for source in node.sources)
        length = 1 + sum(lengths.get(source, 1) for source in node.sources)
        if of_small_tensors and length <= _LONGEST_REPEATED:
            lengths[node] = length
    return lengths


def _unrolled_terms(reduction: Node) -> int:
    """Count how often a map would write out the code of a reduction's source."""
    terms = reduction.source.size // reduction.size
    return terms if terms <= LONGEST_UNROLLED else 1


def _is_free(node: Node) -> bool:
    """Tell whether a node costs no more than the load behind it."""
    if isinstance(node, Pointwise):
        widens = node.function == "cast" and BITS[node.source.data_type] < BITS[node.data_type] == 32
        return widens or node.function == "term"
    return not node.sources or isinstance(node, (*REINDEXING, Words))


def _patches_narrow_tensor(node: Node) -> bool:
    """Tell whether a node is a narrow tensor with some gathered rows in it, which to store would be to widen it all."""
    match node:
        case Pointwise(function="select", sources=(Pointwise(function="less"), kept, Take())):
            while isinstance(kept, Reshape):
                kept = kept.source
            return kept.op == "cast" and _is_free(kept)
    return False


def _has_loop(node: Node) -> bool:
    """Tell whether a pointwise op loops, which counts against an invocation's budget of iterations."""
    if not isinstance(node, Pointwise) or is_float(node.data_type):
        return False
    return node.function == "pow" or (node.function == "div" and BITS[node.data_type] == 64)


def _site_of_source(reader: Node, site: _Site | None, source: Node) -> _Site | None:
    if isinstance(reader, Attend) and source is reader.source:
        return _Site(reader, scores=True)
    if site is None or isinstance(reader, _IN_PLACE):
        return site
    repeats = isinstance(reader, (Contract, Concat)) or (isinstance(reader, (View, Take)) and reader.size > source.size)
    return None if repeats else _Site(site.kernel, reader.axes if isinstance(reader, Reduce) else reader)


def _spreads_over_rows(node: View) -> bool:
    """Tell whether a view repeats each element of its source along one row."""
    moves = [(size, move) for size, move in zip(node.shape, node.moves, strict=True) if size > 1]
    whole = [(size, (axis, 1)) for axis, size in enumerate(node.source.shape) if size > 1]
    return moves[: len(whole)] == whole and node.size <= node.source.size * LONGEST_LOOP
