"""From a prepared graph to the steps that a player runs: schedule it, write its kernels, and share the buffers out."""

from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from ..errors import NotSupportedError
from ..ir.graph import Graph
from ..ir.node import Node
from ..ir.pacing import breathe
from ..ir.pointwise import copy
from ..ir.types import BITS, ceil_div
from .buffers import Lifetime, assign_buffers
from .kernel import Body, Kernel, unpacked_bytes
from .limits import Limits
from .schedule import schedule

Code = TypeVar("Code", bound=Hashable)  # a kernel in the target's own form
Binding = tuple[int, int, int]  # a buffer's number, and the offset and size of the bytes that are used


class Written(NamedTuple, Generic[Code]):
    """What a target makes of a kernel's body."""

    code: Code
    parameters: bytes  # the numbers that are kept out of the code, so that similar kernels have the same
    bindings: list[Binding]  # numbered as the body's buffers are
    grid: tuple[int, int]  # how many times the code runs: workgroups, or tasks


class Step(NamedTuple):
    name: str
    operators: tuple[str, ...]
    kernel: int
    parameters: tuple[int, int]  # their offset and size
    bindings: tuple[Binding, ...]
    grid: tuple[int, int]


class Routine(NamedTuple, Generic[Code]):
    """Its buffers are numbered in this order: the scratch ones, then the graph's constants, inputs and outputs."""

    kernels: list[Code]
    steps: list[Step]
    parameters: bytes
    scratch: list[int]  # the sizes of the buffers for intermediates


def lower(graph: Graph, limits: Limits, write: Callable[[Body], Written[Code]], alignment: int) -> Routine[Code]:
    """`alignment` is that of each step's parameters."""
    graph = _with_own_outputs(graph)
    external: list[Node] = [*graph.constants, *graph.inputs, *graph.outputs]
    kernels = schedule(graph, limits)
    numbers, scratch = _number_buffers(kernels, external)
    known: dict[Hashable, Written[Code]] = {}  # Layers repeat, so each structure is written once.
    codes: dict[Code, int] = {}
    places: dict[bytes, int] = {}
    parameters, steps = bytearray(), []
    for kernel in kernels:
        breathe()
        if (structure := kernel.body.structure()) not in known:
            try:
                _check_sizes(kernel, limits)
                known[structure] = write(kernel.body)
            except NotSupportedError as error:
                raise NotSupportedError(f"{kernel.buffers[-1].label}: {error}") from None
        code, words, windows, grid = known[structure]
        if words not in places:
            places[words] = len(parameters)
            parameters += words.ljust(ceil_div(len(words), alignment) * alignment, b"\0")
        bindings = tuple([(numbers[kernel.buffers[own]], offset, size) for own, offset, size in windows])
        number = codes.setdefault(code, len(codes))
        steps.append(Step(kernel.body.template, kernel.operators, number, (places[words], len(words)), bindings, grid))
    return Routine(list(codes), steps, bytes(parameters), scratch)


def _with_own_outputs(graph: Graph) -> Graph:
    """Give each output a node of its own, of a kind that can write a tensor: only a map packs narrow types."""
    outputs: dict[Node, None] = {}
    copies = []
    for node in graph.outputs:
        if node in outputs or not node.sources or BITS[node.data_type] < 32:
            copies.append(copy(node))
            copies[-1].label, node = node.label or "identity", copies[-1]
        outputs[node] = None
    return graph._replace(nodes=graph.nodes + copies, outputs=list(outputs))


def _check_sizes(kernel: Kernel, limits: Limits) -> None:
    result = kernel.body.result
    sizes = [("an operand", node.byte_length) for node in kernel.buffers[:-1]]
    for name, size in [*sizes, ("the result" if result.packed else "an intermediate result", result.bytes)]:
        if size > limits.buffer_bytes:
            raise NotSupportedError(f"{name} takes {size} bytes, but this device's limit is {limits.buffer_bytes}")


def _number_buffers(kernels: list[Kernel], external: list[Node]) -> tuple[dict[Node, int], list[int]]:
    """Return the number of each node's buffer, and the sizes of the scratch ones."""
    first: dict[Node, int] = {}
    last: dict[Node, int] = {}
    for time, kernel in enumerate(kernels):
        first.setdefault(kernel.buffers[-1], time)
        last.update(dict.fromkeys(kernel.buffers, time))
    for node in external:
        first.pop(node, None)
    chosen, sizes = assign_buffers([Lifetime(unpacked_bytes(node), time, last[node]) for node, time in first.items()])
    numbers = dict(zip(first, chosen, strict=True))
    return numbers | {node: number for number, node in enumerate(external, len(sizes))}, sizes
