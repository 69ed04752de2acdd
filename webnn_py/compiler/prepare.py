"""The rewrites that every compiled target wants. Each adds its own strategy for products."""

from collections.abc import Callable

from ..ir.graph import Graph
from ..ir.movement import broadcast, iota, reshape, scalar, scatter, take
from ..ir.node import Contract, Node, Reshape, Scatter
from ..ir.pointwise import select
from . import attention
from .kernel_limits import Limits
from .stages import in_stages

_NARROWEST_CACHE = 16  # elements in a row


def prepare(graph: Graph, limits: Limits, shape: Callable[[Contract], Node], fuses: Callable[[Node], bool]) -> Graph:
    """`shape` rewrites a product. `fuses` tells, given the scores, whether attention is better as one kernel."""
    readers = graph.readers()
    for output in graph.outputs:
        readers[output].append(output)  # so that it counts as read
    found = (attention.find(node, readers) for node in graph.nodes if limits.fuse and isinstance(node, Contract))
    patterns = {each.node: each for each in found if each and fuses(each.scores)}
    left_alone = {each.product for each in patterns.values()}
    scores: dict[Node, Node] = {each.scores: each.scores for each in patterns.values()}  # to what each becomes
    origins: dict[tuple[Node, int], Node] = {}

    def rewritten(node: Node, original: Node) -> Node:
        if isinstance(node, Contract):
            if original in patterns:
                return attention.fused(node, scores[patterns[original].scores])
            return node if original in left_alone else shape(node)
        if type(node) is Scatter and node.shape[1] >= _NARROWEST_CACHE and len(readers[original.sources[1]]) > 1:
            # A table would name dead rows, which repeat an index but are never computed.
            return node if original.sources[2].live else _as_gather(node, origins)
        return in_stages(node, limits)

    def rule(node: Node, original: Node) -> Node:
        node = rewritten(node, original)
        if original.live:  # Each rewrite ends in a node of its own, perhaps reshaped.
            node.live = original.live
            if isinstance(node, Reshape) and not isinstance(original, Reshape):
                node.source.live = original.live
        if original in scores:
            scores[original] = node
        return node

    return graph.rewritten(rule)


def _as_gather(node: Scatter, origins: dict[tuple[Node, int], Node]) -> Node:
    """Look up where each row comes from, in a table that all scatters with these indices share.

    WebNN has no states, so onnxruntime-web scatters into a copy of each layer's caches, all at one position. This way
    each takes one kernel rather than two, and a float16 one is never stored in float32.
    """
    x, indices, updates = node.sources
    rows = x.shape[0]
    if (indices, rows) not in origins:
        origins[indices, rows] = scatter(scalar(-1, "int32", [rows, 1]), indices, iota([indices.size, 1]))
    origin = origins[indices, rows]
    return select(broadcast(origin, x.shape) < 0, x, take(updates, reshape(origin, [rows]), 0))
