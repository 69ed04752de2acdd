"""Decide which nodes get a buffer. Each of those is one kernel, and all other nodes are computed where they are read.

A node gets a buffer when it is
- an output, a scan or a scatter;
- a reduction or a contraction, unless one kernel reads it in place, which then computes it along with its own ops;
- work that would otherwise be done more than once, except within one row of a row kernel, or on constants alone;
- needed to keep a kernel within the limits on bindings and on length.
"""

from math import prod
from typing import NamedTuple

from ..ir.graph import Graph, consumers, ordered
from ..ir.movement import REINDEXING
from ..ir.node import Node
from ..ir.pointwise import POINTWISE
from ..ir.types import BITS
from .expressions import has_loop
from .plan import Target
from .tuning import LONGEST_LOOP

_IN_PLACE = POINTWISE | {"product", "reshape"}  # these read the element at their own row-major position
_LONGEST_KERNEL = 96  # nodes
_REDUCTION_LENGTH = 12  # what one counts for, which keeps a kernel's loops within their budget
_LONGEST_REPEATED = 32  # nodes of a constant expression that is computed again at every read
_MOST_BINDINGS = 16


class Site(NamedTuple):
    """Where a node is read: in which kernel, and through which reader if not at the kernel's own position."""

    kernel: Node
    through: Node | None = None


def schedule(graph: Graph, target: Target) -> list[Node]:
    """List the nodes to compute into buffers, in order."""
    order = ordered(graph.outputs)
    if not target.fuse:
        return [node for node in order if node in graph.outputs or not _is_free(node)]
    readers = consumers(order)
    stored, guests = _avoid_repeats(order, readers, set(graph.outputs))
    _merge_rows(order, readers, set(graph.outputs), stored, guests)
    while _store_to_fit(order, stored, target):
        pass
    return [node for node in order if node in stored]


def reduces_rows(node: Node) -> bool:
    """Tell whether a node reduces runs of neighbouring elements."""
    return node.op == "reduce" and prod(node.shape[node.attributes[1][0] :]) == 1


def _is_free(node: Node) -> bool:
    """Tell whether a node costs no more than the load behind it."""
    widens = node.op == "cast" and BITS[node.sources[0].data_type] < BITS[node.data_type] == 32
    return not node.sources or node.op in REINDEXING or node.op == "product" or widens


def _only_maps(kernel: Node, outputs: set[Node]) -> bool:
    return has_loop(kernel) or (kernel in outputs and BITS[kernel.data_type] < 32)


def _avoid_repeats(
    order: list[Node], readers: dict[Node, list[Node]], outputs: set[Node]
) -> tuple[set[Node], dict[Node, list[Node]]]:
    """Return the stored nodes, and for each the reductions or the one contraction that its kernel takes in."""
    length: dict[Node, int] = {}  # of constant expressions
    for node in order:
        if node.op != "input" and all(source in length for source in node.sources):
            total = 1 + sum(length[source] for source in node.sources)
            if total <= _LONGEST_REPEATED and (_is_free(node) or node.op in POINTWISE):
                length[node] = total

    stored, guests = set(outputs), dict[Node, list[Node]]()
    sites: dict[Node, Site | None] = {}  # None where a node is read more than once
    for node in reversed(order):
        seen = {_site_of_source(reader, sites[reader], node) for reader in readers[node]}
        site = seen.pop() if len(seen) == 1 else None
        if node in stored or node.op in ("scan", "scatter") or has_loop(node):
            site = Site(node)
        elif node.op in ("reduce", "contract"):
            in_place = site and not site.through and not _only_maps(site.kernel, outputs)
            others = guests.get(site.kernel, []) if site else []
            if not in_place or (others and "contract" in (node.op, others[0].op)):
                site = Site(node)
        elif site is None and not _is_free(node) and node not in length:
            site = Site(node)
        sites[node] = site
        if site and site.kernel is node:
            stored.add(node)
        if site and node.op in ("reduce", "contract"):
            guests.setdefault(site.kernel, []).append(node)
    return stored, guests


def _site_of_source(reader: Node, site: Site | None, source: Node) -> Site | None:
    if site is None or reader.op in _IN_PLACE:
        return site
    repeats = reader.op in ("contract", "concat") or (reader.op in ("view", "take") and reader.size > source.size)
    return None if repeats else Site(site.kernel, reader)


def _merge_rows(
    order: list[Node],
    readers: dict[Node, list[Node]],
    outputs: set[Node],
    stored: set[Node],
    guests: dict[Node, list[Node]],
) -> None:
    """Join kernels in which each row depends only on the same row before it.

    That finds softmax and the normalisations by their structure, however a client has spelled them.
    """
    per_row: set[Node] = set()  # row reductions, and what is computed from them in place
    for node in order:
        if reduces_rows(node) or (node.op in _IN_PLACE and not per_row.isdisjoint(node.sources)):
            per_row.add(node)

    owners: dict[Node, Node] = {}
    rows: dict[Node, int] = {}  # of each owner, once known
    for node in reversed(order):
        hosted = guests.get(node, [])
        if not all(map(reduces_rows, hosted)) or _only_maps(node, outputs):
            continue
        if hosted or reduces_rows(node):
            count = node.size
        elif node.op == "view" and node.sources[0] in per_row and _spreads_over_rows(node):
            count = node.sources[0].size
        elif node.op in _IN_PLACE:
            count = 0
        else:
            continue
        found = {owners.get(reader) for reader in readers[node]}
        owner = found.pop() if len(found) == 1 and node not in outputs else None
        if owner is None or (count and rows.get(owner, count) != count):
            owner = node if node in stored else None
        if owner:
            owners[node] = owner
            if count:
                rows[owner] = count
    with_reductions = {owner for node, owner in owners.items() if node.op == "reduce"}
    stored -= {node for node, owner in owners.items() if owner is not node and owner in with_reductions}


def _spreads_over_rows(node: Node) -> bool:
    """Tell whether a view repeats each element of its source along one row."""
    source = node.sources[0]
    moves = [(size, move) for size, move in zip(node.shape, node.attributes[0], strict=True) if size > 1]
    whole = [(size, (axis, 1)) for axis, size in enumerate(source.shape) if size > 1]
    return moves[: len(whole)] == whole and node.size <= source.size * LONGEST_LOOP


def _store_to_fit(order: list[Node], stored: set[Node], target: Target) -> bool:
    """Store the largest sources of each node that does not fit one kernel, and tell whether there were any."""
    limit, before = min(target.max_storage_buffers, _MOST_BINDINGS), len(stored)
    needs: dict[Node, tuple[frozenset[Node], frozenset[Node]]] = {}  # the buffers read, and the nodes computed

    def windows(node: Node) -> int:
        return 1 + (node.size * max(BITS[node.data_type] // 8, 4) > target.window_bytes)

    for node in order:
        while node.op not in ("input", "constant"):
            inlined = [source for source in node.sources if source in needs and source not in stored]
            reads = frozenset(node.sources).difference(inlined).union(*(needs[source][0] for source in inlined))
            body = frozenset([node]).union(*(needs[source][1] for source in inlined))
            needs[node] = reads, body
            crowded = sum(map(windows, reads)) + windows(node) > limit
            length = len(body) + _REDUCTION_LENGTH * sum(each.op == "reduce" for each in body)
            candidates = [source for source in inlined if source.sources]
            if not candidates or not (crowded or length > _LONGEST_KERNEL):
                break
            stored.add(max(candidates, key=lambda source: len(needs[source][0 if crowded else 1])))
    return len(stored) > before
