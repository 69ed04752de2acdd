"""From a prepared graph to the steps that a player runs: schedule it, write its kernels, and share the buffers out."""

import struct
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from ..errors import NotSupportedError, blamed
from ..ir.graph import Graph
from ..ir.node import Input, Node, Overwrite, Reshape
from ..ir.pacing import breathe, sweep
from ..ir.pointwise import copy
from ..ir.types import BITS, ceil_div
from .buffers import Lifetime, assign_buffers
from .kernel import Body, ScheduledKernel, unpacked_bytes
from .kernel_limits import Limits
from .plan import Expect
from .schedule import schedule
from .work import estimate

Code = TypeVar("Code", bound=Hashable)  # a kernel in the target's own form
Binding = tuple[int, int, int]  # a buffer's number, and the offset and size of the bytes that are used


class Written(NamedTuple, Generic[Code]):
    """What a target makes of a kernel's body."""

    code: Code
    parameters: bytes  # the numbers that are kept out of the code, so that similar kernels have the same
    grid: tuple[int, int]  # how many times the code runs: workgroups, or tasks


class Step(NamedTuple):
    name: str
    operators: tuple[str, ...]
    kernel: int
    parameters: tuple[int, int]  # their offset and size
    bindings: tuple[Binding, ...]
    grid: tuple[int, int]
    work: int = 0  # an estimate, in multiply-adds
    submits: bool = False  # whether a GPU's player hands the steps before this one to the device first


class Routine(NamedTuple, Generic[Code]):
    """Its buffers are numbered in this order: the scratch ones, then the graph's constants, inputs and outputs."""

    kernels: list[Code]
    steps: list[Step]
    parameters: bytes
    scratch: list[int]  # the sizes of the buffers for intermediates


def lower(
    graph: Graph, limits: Limits, write: Callable[[Body], Written[Code]], alignment: int, expect: Expect | None
) -> Routine[Code]:
    """`alignment` is that of each step's parameters."""
    graph = _with_own_outputs(graph)
    external: list[Node] = [*graph.constants, *graph.inputs, *graph.outputs]
    kernels = schedule(graph, limits)
    numbers, scratch = _number_buffers(kernels, external)
    known: dict[Hashable, tuple[Written[Code], int]] = {}  # Layers repeat, so each is written and weighed once.
    codes: dict[Code, int] = {}
    places: dict[bytes, int] = {}
    windows = {node: _windows(numbers[node], node.byte_length, limits) for node in external}
    parameters, steps = bytearray(), []
    for body, buffers, starts, operators in kernels:
        breathe()
        result = buffers[-1]
        if result not in windows:
            windows[result] = _windows(numbers[result], unpacked_bytes(result), limits)
        if (structure := body.structure()) not in known:
            try:
                _check_limits([windows[node] for node in buffers], body.result.packed, limits)
                known[structure] = write(body), estimate(body)
            except NotSupportedError as error:
                raise blamed(error, result.label) from None
            sweep()  # A kernel's instructions and its code refer to each other.
        (code, words, grid), work = known[structure]
        words = struct.pack(f"<{len(starts)}I", *starts) + words
        words += bytes(-len(words) % 16)
        if words not in places:
            places[words] = len(parameters)
            parameters += words + bytes(-len(words) % alignment)
        bindings = tuple([window for node in buffers for window in windows[node]])
        if expect and code not in codes:
            expect(code)
        number = codes.setdefault(code, len(codes))
        place = places[words], len(words)
        steps.append(Step(body.template, operators, number, place, bindings, grid, work))
    if (total := sum(scratch) + sum(node.byte_length for node in external)) > limits.total_bytes:
        largest = max((kernel.buffers[-1] for kernel in kernels), key=unpacked_bytes)
        taken = f"with its result of {unpacked_bytes(largest)} bytes, the graph takes {total} in all"
        raise blamed(NotSupportedError(f"{taken}, but this device's limit is {limits.total_bytes}"), largest.label)
    return Routine(list(codes), steps, bytes(parameters), scratch)


def _with_own_outputs(graph: Graph) -> Graph:
    """Give each output a node of its own, of a kind that can write a tensor: only a map packs narrow types."""
    outputs: dict[Node, None] = {}
    copies = []
    for node in graph.outputs:
        if isinstance(node, Reshape) and node.source.sources and BITS[node.data_type] >= 32:
            node = node.source  # The same bytes, which its other readers can then find in the output.
        if node in outputs or not node.sources or BITS[node.data_type] < 32:
            copies.append(copy(node))
            copies[-1].label, copies[-1].live, node = node.label or "identity", node.live, copies[-1]
        outputs[node] = None
    return graph._replace(nodes=graph.nodes + copies, outputs=list(outputs))


def _windows(number: int, size: int, limits: Limits) -> list[Binding]:
    size = ceil_div(size, 4) * 4
    return [(number, start, min(limits.window_bytes, size - start)) for start in range(0, size, limits.window_bytes)]


def _check_limits(buffers: list[list[Binding]], is_output: bool, limits: Limits) -> None:
    for windows in buffers:
        if (size := sum(length for _, _, length in windows)) > limits.buffer_bytes:
            name = (
                "an operand" if windows is not buffers[-1] else "its result" if is_output else "an intermediate result"
            )
            raise NotSupportedError(f"{name} takes {size} bytes, but this device's limit is {limits.buffer_bytes}")
    if (count := sum(map(len, buffers))) > limits.bindings:
        raise NotSupportedError(f"it needs {count} storage buffers, but this device's limit is {limits.bindings}")


def _number_buffers(kernels: list[ScheduledKernel], external: list[Node]) -> tuple[dict[Node, int], list[int]]:
    """Return the number of each node's buffer, and the sizes of the scratch ones."""
    first: dict[Node, int] = {}
    last: dict[Node, int] = {}
    for time, kernel in enumerate(kernels):
        first.setdefault(kernel.buffers[-1], time)
        last.update(dict.fromkeys(kernel.buffers, time))
    overwrites = {node for node in first if isinstance(node, Overwrite)}.difference(external)
    for node in [*external, *overwrites]:
        first.pop(node, None)
    chosen, sizes = assign_buffers([Lifetime(unpacked_bytes(node), time, last[node]) for node, time in first.items()])
    numbers = dict(zip(first, chosen, strict=True))
    numbers |= {node: number for number, node in enumerate(external, len(sizes))}
    return numbers | {node: numbers[_state_behind(node)] for node in overwrites}, sizes


def _state_behind(node: Node) -> Node:
    while not isinstance(node, Input):
        node = node.source
    return node
