"""A kernel as the schedule leaves it: a template, the body that it computes, and the buffers that it reads."""

from collections.abc import Hashable, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..ir.graph import ordered
from ..ir.node import Contract, Node, Reduce, Scan, Scatter
from ..ir.simplify import describe
from ..ir.types import BITS, ceil_div
from .limits import LONGEST_UNROLLED

Template = Literal["map", "row", "matmul", "scan", "scatter"]


@dataclass(slots=True, eq=False, repr=False)
class Stored(Node):
    """A buffer of a kernel, with its elements in row-major order.

    Inputs, constants and outputs pack narrow types as tensors do. An intermediate gives each element a word of its
    own, so that any kernel can write one without disturbing its neighbours.
    """

    number: int  # among the kernel's buffers
    packed: bool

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


class Body(NamedTuple):
    """What a kernel computes, cut loose from its graph, so that no template can see past a buffer."""

    template: Template
    nodes: list[Node]  # sources first
    result: Stored

    @property
    def root(self) -> Node:
        return self.nodes[-1]

    def structure(self) -> Hashable:
        """Return what two bodies have in common if the same code serves both."""
        place = {node: number for number, node in enumerate(self.nodes)}
        rows = [(describe(node), *[place[source] for source in node.sources]) for node in self.nodes]
        return self.template, describe(self.result), *rows


class Kernel(NamedTuple):
    body: Body
    buffers: list[Node]  # the graph's node for each Stored of the body. The result's is the last.
    operators: tuple[str, ...]  # the builder calls that it computes


def unpacked_bytes(node: Node) -> int:
    return node.size * max(BITS[node.data_type] // 8, 4)


def cut_out(root: Node, held: Set[Node], packed: Set[Node]) -> list[Kernel]:
    """Return the kernels that fill a node's buffer, given the nodes that have one. A scatter starts with a copy."""
    contents = [root.source, root] if isinstance(root, Scatter) else [root]
    return [_kernel(node, root, held, packed) for node in contents]


def _kernel(computed: Node, result: Node, held: Set[Node], packed: Set[Node]) -> Kernel:
    def is_computed(node: Node) -> bool:
        return node is result or node not in held

    copies: dict[Node, Node] = {}
    buffers: list[Node] = []
    for node in ordered([computed], is_computed):
        if is_computed(node):
            copies[node] = node.with_sources(tuple([copies[source] for source in node.sources]))
        else:
            copies[node] = Stored(node.data_type, node.shape, (), len(buffers), node in packed)
            buffers.append(node)
    nodes = list(copies.values())
    written = Stored(result.data_type, result.shape, (), len(buffers), result in packed)
    operators = dict.fromkeys([*(node.label for node in nodes), result.label])
    return Kernel(Body(_template(nodes), nodes, written), [*buffers, result], tuple(filter(None, operators)))


def _template(nodes: list[Node]) -> Template:
    root = nodes[-1]
    if isinstance(root, Scatter | Scan):
        return "scan" if isinstance(root, Scan) else "scatter"
    if any(isinstance(node, Contract) for node in nodes):
        return "matmul"
    # A map unrolls a short reduction that it reads in place.
    reductions = (node for node in nodes if isinstance(node, Reduce))
    long = any(node.size != root.size or node.source.size > LONGEST_UNROLLED * node.size for node in reductions)
    return "row" if long else "map"
