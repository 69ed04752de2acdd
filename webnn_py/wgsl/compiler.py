"""From a prepared graph to a Plan: schedule it, write a kernel for each buffer, and share the buffers out."""

import struct
from collections.abc import Callable, Mapping
from functools import partial

from ..errors import NotSupportedError
from ..ir.graph import Graph
from ..ir.node import Node
from ..ir.pointwise import copy
from ..ir.pool import Lifetime, assign_buffers
from ..ir.types import BITS
from . import kernels
from .emit import Emitter
from .matmul import matmul_kernel
from .memory import Binding, Storage
from .plan import Plan, Shader, Step, Target
from .schedule import schedule
from .tuning import LONGEST_UNROLLED

Template = Callable[[Emitter], None]
_UNIFORM_ALIGNMENT = 256


def compile_graph(graph: Graph, target: Target) -> Plan:
    graph = _with_own_outputs(graph)
    roots, external = schedule(graph, target), [*graph.constants, *graph.inputs, *graph.outputs]
    stored = {node: Storage(node, packed=False) for node in roots} | {
        node: Storage(node, packed=True) for node in external
    }

    shaders: dict[Shader, int] = {}
    parameters = bytearray()
    steps: list[tuple[Step, list[Binding]]] = []
    for root in roots:
        body = _body(root, stored)
        operators = tuple(dict.fromkeys(filter(None, (graph.labels.get(node) for node in body))))
        try:
            _check_size(stored[root], target)
            for name, template in _templates(root, body):
                emit = _emit(template, root, stored, target)
                shader, bindings = emit.finish()
                _check_bindings(shader, target)
                words = emit.memory.parameters
                uniform = 0, len(parameters), -(-len(words) // 4) * 16
                parameters += struct.pack(f"<{len(words)}I", *words)
                parameters += bytes(-len(parameters) % _UNIFORM_ALIGNMENT)
                steps.append(
                    (
                        Step(name, operators, shaders.setdefault(shader, len(shaders)), (uniform,), emit.workgroups),
                        bindings,
                    )
                )
        except NotSupportedError as error:
            raise NotSupportedError(f"{graph.labels.get(root)}: {error}") from None

    slots, intermediates = _assign_slots([bindings for _, bindings in steps], external)
    bound = [
        step._replace(
            bindings=(*step.bindings, *((slots[b.storage.node], *window) for b in bindings for window in b.windows))
        )
        for step, bindings in steps
    ]
    return Plan(list(shaders), bound, bytes(parameters), intermediates)


def _with_own_outputs(graph: Graph) -> Graph:
    """Give each output a node of its own, of a kind that can write a tensor: only a map packs narrow types."""
    outputs: dict[Node, None] = {}
    labels = dict(graph.labels)
    for node in graph.outputs:
        own = copy(node) if node in outputs or not node.sources or BITS[node.data_type] < 32 else node
        outputs[own], labels[own] = None, labels.get(node, "")
    return graph._replace(outputs=list(outputs), labels=labels)


def _body(root: Node, stored: Mapping[Node, Storage]) -> list[Node]:
    """List the nodes that a kernel computes, sources first."""
    body: dict[Node, None] = {}

    def visit(node: Node) -> None:
        for source in node.sources:
            if source not in stored and source not in body:
                visit(source)
        body[node] = None

    visit(root)
    return list(body)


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


def _check_size(storage: Storage, target: Target) -> None:
    limit = min(target.max_buffer_bytes, 2 * target.window_bytes)
    if storage.bytes > limit:
        raise NotSupportedError(
            f"an intermediate result takes {storage.bytes} bytes, but this device's limit is {limit}"
        )


def _check_bindings(shader: Shader, target: Target) -> None:
    if (count := len(shader.bindings) - 1) > target.max_storage_buffers:
        raise NotSupportedError(
            f"it needs {count} storage buffers, but this device's limit is {target.max_storage_buffers}"
        )


def _assign_slots(steps: list[list[Binding]], external: list[Node]) -> tuple[dict[Node, int], list[int]]:
    """Return the slot of each node's buffer, and the sizes of the intermediate buffers."""
    lifetimes: dict[Node, Lifetime] = {}
    for time, bindings in enumerate(steps):
        for binding in bindings:
            node = binding.storage.node
            lifetimes[node] = Lifetime(
                binding.storage.bytes, lifetimes[node].first if node in lifetimes else time, time
            )
    for node in external:
        lifetimes.pop(node, None)
    chosen, sizes = assign_buffers(list(lifetimes.values()))
    slots = {node: 1 + buffer for node, buffer in zip(lifetimes, chosen, strict=True)}
    return slots | {node: slot for slot, node in enumerate(external, 1 + len(sizes))}, sizes
