"""From a prepared graph to a Plan: schedule it, write a kernel for each buffer, and share the buffers out."""

from ..errors import NotSupportedError
from ..ir.collector import uncollected
from ..ir.graph import Graph
from ..ir.node import Node
from ..ir.pointwise import copy
from ..ir.pool import Lifetime, assign_buffers
from ..ir.types import BITS
from .memory import Storage
from .plan import Plan, Shader, Step, Target
from .schedule import schedule
from .writer import Writer

Window = tuple[Storage, int, int]  # with its offset and size
_UNIFORM_ALIGNMENT = 256


@uncollected()
def compile_graph(graph: Graph, target: Target) -> Plan:
    graph = _with_own_outputs(graph)
    roots, external = schedule(graph, target), [*graph.constants, *graph.inputs, *graph.outputs]
    stored = {node: Storage(node, packed=False) for node in roots} | {
        node: Storage(node, packed=True) for node in external
    }

    writer = Writer(stored, target)
    shaders: dict[Shader, int] = {}
    parameters = bytearray()
    steps: list[tuple[Step, list[Window]]] = []
    for root in roots:
        try:
            _check_size(stored[root], target)
            kernels, nodes = writer.write(root)
        except NotSupportedError as error:
            raise NotSupportedError(f"{graph.labels.get(root)}: {error}") from None
        labels = (graph.labels.get(node) for node in nodes if node is root or node not in stored)
        operators = tuple(dict.fromkeys(filter(None, labels)))
        for kernel in kernels:
            uniform = 0, len(parameters), len(kernel.parameters)
            parameters += kernel.parameters + bytes(-len(kernel.parameters) % _UNIFORM_ALIGNMENT)
            shader = shaders.setdefault(kernel.shader, len(shaders))
            windows = [(stored[nodes[place]], offset, size) for place, offset, size in kernel.bindings]
            steps.append((Step(kernel.name, operators, shader, (uniform,), kernel.workgroups), windows))

    slots, intermediates = _assign_slots([windows for _, windows in steps], external)
    bound = [
        step._replace(bindings=(*step.bindings, *((slots[held.node], offset, size) for held, offset, size in windows)))
        for step, windows in steps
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


def _check_size(storage: Storage, target: Target) -> None:
    limit = min(target.max_buffer_bytes, 2 * target.window_bytes)
    if storage.bytes > limit:
        raise NotSupportedError(
            f"an intermediate result takes {storage.bytes} bytes, but this device's limit is {limit}"
        )


def _assign_slots(steps: list[list[Window]], external: list[Node]) -> tuple[dict[Node, int], list[int]]:
    """Return the slot of each node's buffer, and the sizes of the intermediate buffers."""
    lifetimes: dict[Node, Lifetime] = {}
    for time, windows in enumerate(steps):
        for storage, _, _ in windows:
            node = storage.node
            lifetimes[node] = Lifetime(storage.bytes, lifetimes[node].first if node in lifetimes else time, time)
    for node in external:
        lifetimes.pop(node, None)
    chosen, sizes = assign_buffers(list(lifetimes.values()))
    slots = {node: 1 + buffer for node, buffer in zip(lifetimes, chosen, strict=True)}
    return slots | {node: slot for slot, node in enumerate(external, 1 + len(sizes))}, sizes
