"""A graph, compiled to NumPy calls."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..compiler.integers import in_floats
from ..errors import NotSupportedError, blamed
from ..ir.graph import Graph
from ..ir.node import Contract, Node
from ..ir.pacing import paced
from ..players.player import Kernel
from .packing import Array
from .refs import Block
from .slabs import in_slabs
from .tape import Call, Tape, refs_in, with_arrays
from .values import Values

# A ufunc copies rows shorter than its buffer in order to join them. By measurement, that pays only up to here.
_UFUNC_BUFFER = 1024


class NumpyStep(NamedTuple):
    """The calls that compute one node."""

    name: str
    operator: str
    calls: list[Call]


class NumpyRoutine(NamedTuple):
    """Its buffers are numbered in this order: the scratch ones, then the graph's constants, inputs and outputs."""

    steps: list[NumpyStep]
    scratch: list[int]

    def kernels(self) -> list[Kernel]:
        return [Kernel(name, (operator,), _listing(calls)) for name, operator, calls in self.steps]


class NumpyTarget:
    constant_growth = 2  # float16 weights are widened once, since NumPy converts slowly. Quantised ones stay small.
    spare_capacity = 1

    def prepare(self, graph: Graph) -> Graph:
        return graph.rewritten(lambda node, _: in_floats(node) if isinstance(node, Contract) else node)

    def lower(self, graph: Graph, expect: object) -> NumpyRoutine:
        given: list[Node] = [*graph.constants, *graph.inputs]
        graph, tape, steps = in_slabs(graph), Tape(), []
        values = Values(tape)
        leaves = {node: tape.external(node.byte_length) for node in given}
        results: dict[Node, list[Block]] = {}
        for node in graph.outputs:
            results.setdefault(node, []).append(tape.external(node.byte_length))
        for node in paced(graph.nodes):
            start = len(tape.calls)
            try:
                values.compute(node, leaves.get(node))
                for block in results.get(node, []):
                    values.store(node, block)
            except NotSupportedError as error:
                raise blamed(error, node.label) from None
            if calls := tape.calls[start:]:
                steps.append(NumpyStep(node.op, node.label, calls))
        return NumpyRoutine(steps, tape.number_buffers())


class NumpyProgram:
    """A routine whose views are made, but for those of a dispatch's tensors."""

    def __init__(self, routine: NumpyRoutine, buffers: Sequence[Array]) -> None:
        self._buffers = buffers
        self._steps = [[with_arrays(call, buffers) for call in step.calls] for step in routine.steps]
        self._all = [call for calls in self._steps for call in calls]

    def run(self, tensors: Sequence[Array], only: int | None) -> None:
        buffers = [*self._buffers, *tensors]
        with np.errstate(all="ignore"):  # which also restores the buffer's size
            np.setbufsize(_UFUNC_BUFFER)
            for call in self._all if only is None else self._steps[only]:
                call.function(*(with_arrays(call, buffers) if call.late else call).arguments)


def _listing(calls: Sequence[Call]) -> str:
    lines = Counter(
        f"{function.__name__}({', '.join(f'{x.dtype.char}{list(x.shape)}' for x in refs_in(arguments))})"
        for function, arguments, _ in calls
    )
    return "".join(f"{line}\n" if count == 1 else f"{line} x {count}\n" for line, count in lines.items())
