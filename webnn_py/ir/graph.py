"""Whole graphs, and walks over them. No walk recurses: unrolled networks are deeper than any stack."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from .node import Constant, Input, LiveSizes, Node
from .pacing import paced


class Graph(NamedTuple):
    """The nodes that some outputs depend on. A program's buffers are its constants, inputs and outputs, in order."""

    nodes: list[Node]  # sources first
    constants: list[Constant]
    inputs: list[Input]
    outputs: list[Node]

    @classmethod
    def of(cls, outputs: Iterable[Node], sizes: LiveSizes | None = None) -> "Graph":
        """`sizes` becomes the first input, even if no node reads it: kernels do."""
        roots = list(outputs)
        nodes = ordered([sizes, *roots] if sizes else roots)
        constants = [node for node in nodes if isinstance(node, Constant)]
        return cls(nodes, constants, [node for node in nodes if isinstance(node, Input)], roots)

    @property
    def sizes(self) -> LiveSizes | None:
        return self.inputs[0] if self.inputs and isinstance(self.inputs[0], LiveSizes) else None

    def readers(self) -> dict[Node, list[Node]]:
        """Map each node to the nodes that read it."""
        readers: dict[Node, list[Node]] = {}
        for node in paced(self.nodes):
            readers[node] = []
            for source in dict.fromkeys(node.sources):
                readers[source].append(node)
        return readers

    def rewritten(self, rule: Callable[[Node, Node], Node]) -> "Graph":
        """Replace each node, sources first, by `rule(the node on its new sources, the node as it was)`."""
        replaced: dict[Node, Node] = {}
        changed = False
        for node in paced(self.nodes):
            sources = tuple([replaced[source] for source in node.sources])
            new = replaced[node] = rule(node if sources == node.sources else node.with_sources(sources), node)
            if new is not node:
                changed = True
                label(new, node.label)
        return Graph.of([replaced[node] for node in self.outputs], self.sizes) if changed else self


def ordered(roots: Sequence[Node], within: Callable[[Node], bool] | None = None) -> list[Node]:
    """List the roots and all that they depend on, sources first. Only the sources of a node `within` are followed."""

    def walk() -> Iterator[Node]:
        seen: set[Node] = set()
        stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
        while stack:
            for source in stack[-1][1]:
                if source not in seen:
                    seen.add(source)
                    stack.append((source, iter(source.sources if within is None or within(source) else ())))
                    break
            else:
                if (finished := stack.pop()[0]) is not None:
                    yield finished

    return list(paced(walk()))


def label(result: Node, title: str) -> None:
    """Say which builder call the new nodes behind a result belong to."""
    reached = [result] if title else []
    for node in reached:  # It grows meanwhile.
        if node.sources and not node.label:
            node.label = title
            reached += node.sources
