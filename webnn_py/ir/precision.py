"""float16 is only storage: a value is rounded at an output and at an explicit cast, and nowhere else."""

from .graph import Graph, rewrite
from .node import Node
from .pointwise import cast, labelled_as, widen


def round_where_seen(graph: Graph) -> Graph:
    """Carry each unrounded value in float32 through the ops that only move it, and round it at the outputs."""

    def carry(node: Node) -> Node:
        if all(source.op != "unrounded" for source in node.sources):
            return node
        sources = tuple(map(widen, node.sources))
        if node.op == "cast":
            return cast(sources[0], node.data_type)
        return labelled_as(Node(node.op, "float32", node.shape, sources, node.attributes), "float16")

    return rewrite(rewrite(graph, carry), lambda x: cast(x.sources[0], "float16") if x.op == "unrounded" else x)
