"""A graph, compiled to NumPy calls."""

from collections.abc import Sequence

import numpy as np

from ..backend import Kernel
from ..ir.graph import Graph, ordered
from ..ir.node import Node
from ..ir.types import BITS, DataType
from .lowering import lower
from .packing import Array, from_packed, numpy_type, to_packed
from .tape import Call, Ref, Tape, existing


class NumpyProgram:
    """Runs on the packed bytes of its inputs and outputs, which it copies in and out of its own arrays."""

    def __init__(self, graph: Graph, constants: Sequence[Array]) -> None:
        self._bound: list[Array] = []
        self.kernels: list[Kernel] = []
        tape, values, spans = Tape(), dict[Node, Ref](), list[slice]()
        stored = dict(zip(graph.constants, constants, strict=True))
        slots = {node: slot for slot, node in enumerate(graph.inputs)}
        results: dict[Node, list[int]] = {}
        for slot, node in enumerate(graph.outputs, len(slots)):
            results.setdefault(node, []).append(slot)

        for node in ordered(graph.outputs):
            start = len(tape.calls)
            if node in stored and BITS[node.data_type] > 4:
                values[node] = existing(from_packed(stored[node], node.data_type, node.shape))
            elif node in stored or node in slots:
                values[node] = tape.new(node.shape, numpy_type(node.data_type))
                source = ([stored[node]], 0) if node in stored else (self._bound, slots[node])
                tape.call(load, *source, node.data_type, values[node])
            else:
                values[node] = lower(tape, node, [values[source] for source in node.sources])
            for slot in results.get(node, []):
                tape.call(store, self._bound, slot, node.data_type, values[node])
            if calls := tape.calls[start:]:
                spans.append(slice(start, len(tape.calls)))
                self.kernels.append(Kernel(node.op, (graph.labels.get(node, ""),), _listing(calls)))

        self.pooled_bytes = tape.allocate()
        self._calls, self._spans = tape.calls, spans

    def run(self, buffers: Sequence[Array], only: int | None = None) -> None:
        self._bound[:] = buffers
        try:
            with np.errstate(all="ignore"):
                for function, arguments in self._calls if only is None else self._calls[self._spans[only]]:
                    function(*arguments)
        finally:
            self._bound.clear()


def load(buffers: Sequence[Array], slot: int, data_type: DataType, out: Array) -> None:
    np.copyto(out, from_packed(buffers[slot], data_type, out.shape))


def store(buffers: Sequence[Array], slot: int, data_type: DataType, x: Array) -> None:
    if BITS[data_type] == 4:
        np.copyto(buffers[slot], to_packed(x, data_type))
    else:
        np.copyto(from_packed(buffers[slot], data_type, x.shape), x)


def _listing(calls: Sequence[Call]) -> str:
    return "".join(
        f"{function.__name__}({', '.join(f'{a.dtype.char}{list(a.shape)}' for a in arguments if isinstance(a, Ref))})\n"
        for function, arguments in calls
    )
