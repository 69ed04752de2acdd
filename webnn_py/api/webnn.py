"""The inside of an MLContext: WebNN's own methods, on bytes and tensors. Those that wait return a Promise.

MLContext blocks on them or awaits them, and the bridge hands them to a page. `arrays`, `interop` and `profile` add
what WebNN's core lacks, as functions of a Context.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ..errors import InvalidStateError, blame
from ..host.data import Bytes
from ..ir.types import Descriptor
from ..ops import arguments
from ..ops.arguments import DataTypeLike
from ..promise import Promise, eager
from ..runtime.backend import Backend, Program
from ..runtime.graph import BuiltGraph
from ..runtime.ledger import Buffer
from .data import constant_data, copy_into, describe, destination, pack
from .graph import MLGraph
from .tensor import MLTensor, Tensor

T = TypeVar("T")
Tensors = Mapping[str, MLTensor]


class MLContextLostInfo(NamedTuple):
    message: str


class Context:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._pending: set[Promise[Any]] = set()
        self.loss = _announce_loss(backend.ledger.lost, self._pending)

    @eager
    async def create_tensor(self, *, data_type: DataTypeLike, shape: Sequence[int], **usage: bool) -> MLTensor:
        self.backend.check_alive()
        with blame("create_exportable_tensor" if "exportable" in usage else "create_tensor"):
            descriptor = describe(data_type, shape)
            allowed = {name for name, wanted in usage.items() if arguments.boolean(wanted, name)}
        buffer = await self.unless_lost(self.backend.allocate(descriptor.byte_length, "tensors"))
        return MLTensor(Tensor(self.backend, buffer, descriptor, allowed))

    @eager
    async def create_constant_tensor(
        self, input_data: Any, *, data_type: DataTypeLike | None, shape: Sequence[int] | None
    ) -> MLTensor:
        self.backend.check_alive()
        with blame("create_constant_tensor"):
            descriptor, data = constant_data(input_data, data_type, shape)
        buffer = await self.unless_lost(self.backend.constant(data))
        return MLTensor(Tensor(self.backend, buffer, descriptor, {"constant"}))

    def write_tensor(self, tensor: MLTensor, input_data: Any) -> None:
        with blame("write_tensor"):
            own = self.tensor(tensor)
            self.backend.write(own.use(usage="writable"), pack(input_data, own.descriptor))

    @eager
    async def read_tensor(self, tensor: MLTensor, output_data: Any = None) -> Bytes | None:
        with blame("read_tensor"):
            own = self.tensor(tensor)
            buffer = own.use(usage="readable")
            target = None if output_data is None else destination(output_data, own.descriptor)
            data = await _tracked(self.unless_lost(self.backend.read(buffer)), own.reads)
            if target is None:
                return data
            copy_into(target, data)
            return None

    def dispatch(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> None:
        with blame("dispatch"):
            self.backend.run(*self.bind(graph, inputs, outputs))

    def tensor(self, tensor: MLTensor, name: str = "the tensor") -> Tensor:
        """Check that a caller's tensor is this context's, and return its inside."""
        self._check_own(tensor, MLTensor, name)
        return tensor.internal

    def graph(self, graph: MLGraph) -> BuiltGraph:
        """Check that a caller's graph is this context's, and return its inside."""
        self._check_own(graph, MLGraph, "the graph")
        return graph.internal

    def unless_lost(self, work: Promise[T]) -> Promise[T]:
        """Follow the work, but reject as soon as the context is lost."""
        outcome = _tracked(work, self._pending)
        self.backend.check_alive()
        return outcome

    def bind(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> tuple[Program, list[Buffer]]:
        """Check the tensors of a run. Return the program that is to run on them, and their buffers in its order."""
        own = self.graph(graph)
        program = own.use()
        check_names(inputs, own.inputs, "input", own.unused_inputs)
        check_names(outputs, own.outputs, "output", set())
        read, written = self._buffers(inputs, own.inputs, "input"), self._buffers(outputs, own.outputs, "output")
        taken = set(read.values())
        for name, buffer in written.items():
            if buffer in taken:
                raise TypeError(f"the tensor of output {name!r} is also bound to an input or another output")
            taken.add(buffer)
        return program, [*(read[name] for name in own.inputs), *(written[name] for name in own.outputs)]

    def _buffers(self, tensors: Tensors, wanted: Mapping[str, Descriptor], side: str) -> dict[str, Buffer]:
        buffers = {}
        for name, tensor in tensors.items():
            title = f"{side} {name!r}"
            own = self.tensor(tensor, title)
            buffers[name] = own.use(title, gone=TypeError)
            if "constant" in own.usage:
                raise TypeError(f"{title} is a constant tensor, which only MLGraphBuilder.constant takes")
            if wanted.get(name, own.descriptor) != own.descriptor:
                raise TypeError(f"{title} is {own.descriptor}, but the graph was built for {wanted[name]}")
        return buffers

    def _check_own(self, thing: object, kind: type[MLTensor | MLGraph], name: str) -> None:
        if not isinstance(thing, kind):
            raise TypeError(f"{name} must be an {kind.__name__}, not {type(thing).__name__}")
        if thing.internal.backend is not self.backend:
            raise TypeError(f"{name} belongs to another context")
        self.backend.check_alive()


def check_names(given: Mapping[str, Any], wanted: Mapping[str, Descriptor], side: str, optional: set[str]) -> None:
    if not isinstance(given, Mapping):
        raise TypeError(f"{side}s must be a mapping from names, not {type(given).__name__}")
    if given.keys() == wanted.keys():
        return
    if missing := [name for name in wanted if name not in given]:
        raise TypeError(f"{side} {missing[0]!r} is missing: the graph has {list(wanted)}")
    if unknown := [name for name in given if name not in wanted and name not in optional]:
        raise TypeError(f"the graph has no {side} {unknown[0]!r}, only {list(wanted)}")


def _tracked(work: Promise[T], pending: set[Promise[Any]]) -> Promise[T]:
    """Follow the work with a promise that is in `pending`, where it can be rejected early, until it settles."""
    if work.done:
        return work
    outcome: Promise[T] = Promise()
    pending.add(outcome)
    outcome.then(pending.discard)
    work.then(outcome.adopt)
    return outcome


@eager
async def _announce_loss(cause: Promise[str], pending: set[Promise[Any]]) -> MLContextLostInfo:
    message = f"the context is lost: {await cause}"
    for promise in list(pending):
        promise.reject(InvalidStateError(message))
    return MLContextLostInfo(message)
