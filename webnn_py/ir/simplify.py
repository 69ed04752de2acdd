"""The first pass over a graph, whatever will run it: settle where float16 is rounded, and compute nothing twice.

float16 is only storage. A value is rounded where it can be seen, at an output and at an explicit cast. Elsewhere it
stays float32, even through the ops that only move it.
"""

from collections.abc import Hashable, Iterable
from math import inf, isnan

from .graph import Graph, label
from .movement import broadcast, narrow, reshape, resized, scalar, view
from .node import Mask, Node, Pad, Pointwise, Reshape, Scalar, Scan, Unrounded, View
from .pointwise import cast, labelled_as, widen
from .sizes import surely_equal, surely_same


def simplify(outputs: Iterable[Node]) -> Graph:
    known: dict[Hashable, Node] = {}

    def merged(node: Node) -> Node:
        return known.setdefault((describe(node), node.sources), node)

    def simplified(node: Node) -> Node:
        if (small := _without_repeats(node)) is None:
            return merged(_composed(node))
        small = small.with_sources(tuple(map(merged, small.sources)))
        return merged(broadcast(merged(_composed(small)), node.shape))

    def rule(node: Node, _: Node) -> Node:
        if not any(isinstance(source, Unrounded) for source in node.sources):
            return simplified(node)
        if node.op == "cast":
            return merged(cast(node.source, node.data_type))
        wide = node.with_sources(tuple([merged(widen(source)) for source in node.sources]), "float32")
        return merged(labelled_as(simplified(wide), "float16"))

    roots = list(outputs)
    results = [_rounded(node) for node in Graph.of(roots).rewritten(rule).outputs]
    for result, root in zip(results, roots, strict=True):
        if result.op == root.op:  # It may have been merged with a part of some other operator.
            result.label = root.label
        label(result, root.label)
    return Graph.of(results)


def describe(node: Node) -> tuple[object, ...]:
    """Return all that tells a node from another on the same sources."""
    attributes = node.attributes
    # repr tells -0.0 from 0.0, and makes NaN equal itself.
    holds_float = isinstance(node, (Scalar, Pad, Mask))
    return (
        type(node),
        node.data_type,
        node.shape,
        (attributes[:-1], repr(attributes[-1])) if holds_float else attributes,
    )


def _composed(node: Node) -> Node:
    """Join a reshape, a view or a bound with one below it."""
    if isinstance(node, Pointwise) and node.function in ("max", "min") and node.data_type == "float32":
        return _as_clamp(node)
    if isinstance(node, Reshape) and (
        isinstance(node.source, Reshape | Scalar) or surely_same(node.shape, node.source.shape)
    ):
        return reshape(node.source, node.shape)
    if isinstance(node, View) and isinstance(node.source, View | Scalar):
        return view(node.source, node.shape, node.moves, node.starts)
    return node


def _without_repeats(node: Node) -> Node | None:
    """Cut a node down along the axes where it only repeats itself. Clients expand masks first, and compute later."""
    if isinstance(node, Pad) and isinstance(node.source, Scalar):
        varying = {axis for axis, size in enumerate(node.shape) if not surely_equal(size, node.source.shape[axis])}
    elif isinstance(node, Pointwise) and all(isinstance(source, (View, Scalar)) for source in node.sources):
        varying = {axis for source in node.sources for axis in _moving_axes(source)}
    elif isinstance(node, Scan) and _counts(node):
        varying = {node.axis, *_moving_axes(node.source)}
    else:
        return None
    repeated = [axis for axis, size in enumerate(node.shape) if size > 1 and axis not in varying]
    if not repeated:
        return None
    sources, shape = list(node.sources), node.shape
    for axis in repeated:
        sources, shape = [narrow(source, axis, 0, 1) for source in sources], resized(shape, axis, 1)
    return type(node)(node.data_type, shape, tuple(sources), *node.attributes)


def _moving_axes(node: Node) -> list[int]:
    return [axis for axis, (_, step) in enumerate(node.moves) if step] if isinstance(node, View) else []


def _counts(node: Scan) -> bool:
    """Tell whether a running sum is of one number, which is how a client spells the positions along an axis."""
    terms = node.source
    return isinstance(terms, Scalar) or (
        isinstance(terms, View) and isinstance(terms.source, Pad) and terms.source.source.op == "scalar"
    )


def _as_clamp(node: Pointwise) -> Node:
    """A bound that is known not to be NaN is far cheaper to apply, and two take one pass."""
    x, bound = node.sources
    if not isinstance(bound, Scalar) or isnan(bound.value):
        return node
    low, high = (scalar(limit, "float32", node.shape) for limit in (-inf, inf))
    if node.function == "max":
        return Pointwise("float32", node.shape, (x, bound, high), "clamp")
    if x.op == "clamp" and isinstance(x.sources[2], Scalar) and x.sources[2].value == inf:
        x, low, _ = x.sources
    return Pointwise("float32", node.shape, (x, low, bound), "clamp")


def _rounded(output: Node) -> Node:
    return cast(output, "float16") if isinstance(output, Unrounded) else output
