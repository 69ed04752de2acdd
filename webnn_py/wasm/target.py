"""The WebAssembly target: how a graph is shaped and written for a CPU."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ..compiler import routine
from ..compiler.integers import Dots
from ..compiler.kernel import Body, Dot
from ..compiler.kernel_limits import Limits
from ..compiler.plan import Expect
from ..compiler.prepare import prepare
from ..compiler.product import Product
from ..compiler.stages import as_reduction, reuses_nothing, split_sum
from ..ir.graph import Graph
from ..ir.node import Contract, Node
from . import templates
from .attention import attention_kernel
from .emitter import WasmEmitter
from .encoder import WasmListing, encode_function
from .matmul import matmul_kernel

LARGEST_BUFFER = 2**31
MEMORY_BYTES = 2**32
_MOST_INSTRUCTIONS = 16_000  # for an element. Eight may share a word, and engines refuse a function of over 7 MB.

_TEMPLATES = {
    "map": templates.map_kernel,
    "row": templates.row_kernel,
    "matmul": matmul_kernel,
    "attention": attention_kernel,
    "scan": templates.scan_kernel,
    "scatter": templates.scatter_kernel,
}


@dataclass(frozen=True)
class Function:
    """A kernel as the player takes it. Its body is kept so as to list it on demand."""

    binary: bytes
    body: Body = field(compare=False)


class WasmTarget(NamedTuple):
    relaxed: bool = False  # whether the engine has relaxed SIMD, and so a fused multiply-add
    fuse: bool = True

    @property
    def constant_growth(self) -> int:
        return 1

    @property
    def spare_capacity(self) -> int:
        return 4

    @property
    def limits(self) -> Limits:
        total = MEMORY_BYTES - 2**26
        return Limits(LARGEST_BUFFER, MEMORY_BYTES, 16, _MOST_INSTRUCTIONS, self.fuse, total, writes_pieces=True)

    def prepare(self, graph: Graph) -> Graph:
        def shape(node: Contract) -> Node:
            if isinstance(node, Dot):
                return node
            return as_reduction(node) if reuses_nothing(Product(node)) else split_sum(node)

        return prepare(graph, self.limits, partial(Dots(graph).rewritten, shape=shape), lambda scores: True)

    def lower(self, graph: Graph, expect: Expect | None) -> routine.Routine[Function]:
        return routine.lower(graph, self.limits, self._write, 4, expect)

    def listing(self, function: Function) -> str:
        text = WasmListing(self._emit(function.body).code).text()
        return f"fn {function.body.template}(buffers, parameters, task, workspace) {{\n{text}}}\n"

    def _write(self, body: Body) -> routine.Written[Function]:
        emit = self._emit(body)
        function = Function(encode_function(emit.code, len(body.buffers)), body)
        return routine.Written(function, emit.parameters, (emit.tasks, 1))

    def _emit(self, body: Body) -> WasmEmitter:
        emit = WasmEmitter(body, self.relaxed)
        _TEMPLATES[body.template](emit)
        return emit
