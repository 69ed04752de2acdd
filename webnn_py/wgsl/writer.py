"""Write the kernels that fill one buffer. Layers repeat, so each structure is written once."""

import struct
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import NamedTuple

from ..errors import NotSupportedError
from ..ir.node import Node
from . import kernels
from .emit import Emitter
from .matmul import matmul_kernel
from .memory import Storage
from .plan import Shader, Target
from .tuning import LONGEST_UNROLLED

Template = Callable[[Emitter], None]


class Written(NamedTuple):
    """A kernel, for any graph that has its structure."""

    name: str
    shader: Shader
    parameters: bytes
    workgroups: tuple[int, int]
    bindings: list[tuple[int, int, int]]  # a node, by its place in the list from `Writer.write`; offset; size


class Writer:
    def __init__(self, stored: Mapping[Node, Storage], target: Target) -> None:
        self._stored, self._target = stored, target
        self._known: dict[Hashable, list[Written]] = {}

    def write(self, root: Node) -> tuple[list[Written], list[Node]]:
        """Return the kernels for a stored node, and the nodes that they read or compute, sources first."""
        copies = self._cut_out(root)
        stored = {
            copy: Storage(copy, self._stored[node].packed) for node, copy in copies.items() if node in self._stored
        }
        place = {copy: number for number, copy in enumerate(copies.values())}
        structure = tuple(
            (
                (node.op, node.data_type, node.shape, repr(node.attributes)),  # repr tells -0.0 from 0.0
                tuple(place[source] for source in node.sources),
                node in stored and stored[node].packed,
            )
            for node in place
        )
        if structure not in self._known:
            self._known[structure] = [
                _finish(name, _emit(template, copies[root], stored, self._target), place, self._target)
                for name, template in _templates(copies[root], list(place))
            ]
        return self._known[structure], list(copies)

    def _cut_out(self, root: Node) -> dict[Node, Node]:
        """Copy what a kernel computes, with an input for each buffer it reads, so that no template sees past one."""
        copies: dict[Node, Node] = {}

        def visit(node: Node) -> Node:
            if node not in copies:
                if node in self._stored and node is not root:
                    copies[node] = Node("input", node.data_type, node.shape)
                else:
                    copies[node] = node.with_sources(tuple(map(visit, node.sources)))
            return copies[node]

        visit(root)
        return copies


def _templates(root: Node, body: list[Node]) -> list[tuple[str, Template]]:
    if root.op == "scatter":
        return [("copy", kernels.copy_kernel), ("scatter", kernels.scatter_kernel)]
    if root.op == "scan":
        return [("scan", kernels.scan_kernel)]
    for node in body:
        if node.op == "contract":
            return [("matmul", partial(matmul_kernel, node=node))]
    reductions = [node for node in body if node.op == "reduce"]
    if any(node.size != root.size or node.sources[0].size > LONGEST_UNROLLED * node.size for node in reductions):
        return [("row", partial(kernels.row_kernel, reductions=reductions))]
    return [("map", kernels.map_kernel)]


def _emit(template: Template, root: Node, stored: Mapping[Node, Storage], target: Target) -> Emitter:
    """Write a kernel with loads of four words wherever the first is aligned, and again if that did not work out."""
    no_quads: set[Node] = set()
    while True:
        emit = Emitter(root, stored, target, no_quads)
        template(emit)
        wasteful = {node for node, binding in emit.memory.reads.items() if binding.wastes_loads()}
        if not wasteful:
            return emit
        no_quads |= wasteful


def _finish(name: str, emit: Emitter, place: Mapping[Node, int], target: Target) -> Written:
    shader, bindings = emit.finish()
    windows = [(place[binding.storage.node], *window) for binding in bindings for window in binding.windows]
    if len(windows) > target.max_storage_buffers:
        raise NotSupportedError(
            f"it needs {len(windows)} storage buffers, but this device's limit is {target.max_storage_buffers}"
        )
    words = emit.memory.parameters + [0] * (-len(emit.memory.parameters) % 4)
    return Written(name, shader, struct.pack(f"<{len(words)}I", *words), emit.workgroups, windows)
