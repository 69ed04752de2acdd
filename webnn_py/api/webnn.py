"""The inside of an MLContext: WebNN's own methods, on bytes and tensors. Those that wait return a Promise.

MLContext blocks on them or awaits them, and the bridge hands them to a page. `arrays`, `interop` and `profile` add
what WebNN's core lacks, as functions of a Context.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ..errors import InvalidStateError, blame
from ..host.data import Bytes
from ..ops import arguments
from ..ops.arguments import DataTypeLike
from ..promise import Promise, eager
from ..runtime import tensors
from ..runtime.backend import Backend
from ..runtime.graph import BuiltGraph, Fit, check_names
from ..runtime.ledger import Buffer
from .data import constant_data, copy_into, describe, destination, pack
from .graph import MLGraph
from .tensor import MLTensor, Tensor

T = TypeVar("T")
Tensors = Mapping[str, MLTensor]
Bound = tuple[Fit, list[Buffer], list[Buffer]]  # a graph at a run's sizes, and its inputs and outputs in order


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
            tensors.write(self.backend, own.use(usage="writable"), pack(input_data, own.descriptor))

    @eager
    async def read_tensor(self, tensor: MLTensor, output_data: Any = None) -> Bytes | None:
        with blame("read_tensor"):
            own = self.tensor(tensor)
            buffer = own.use(usage="readable")
            target = None if output_data is None else destination(output_data, own.descriptor)
            data = await _tracked(self.unless_lost(tensors.read(self.backend, buffer)), own.reads)
            if target is None:
                return data
            copy_into(target, data)
            return None

    def dispatch(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> None:
        with blame("dispatch"):
            fit, read, written = self.bind(graph, inputs, outputs)
            if (started := tensors.run(self.backend, fit.run, read, written)) and started.done:
                started.result()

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

    def bind(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> Bound:
        """Check the tensors of a run."""
        own = self.graph(graph)
        own.check_alive()
        check_names(inputs, own.inputs, "input", own.unused_inputs)
        check_names(outputs, own.outputs, "output", set())
        read, written = self._buffers(inputs, "input"), self._buffers(outputs, "output")
        fit = own.fitted(tuple([inputs[name].internal.descriptor for name in own.inputs]))
        taken = set(read.values())
        for name, buffer in written.items():
            if (found := outputs[name].internal.descriptor) != (wanted := fit.outputs[name]):
                reason = "the graph was built for" if wanted == own.outputs[name] else "these inputs make it"
                raise TypeError(f"output {name!r} is {found}, but {reason} {wanted}")
            if buffer in taken:
                raise TypeError(f"the tensor of output {name!r} is also bound to an input or another output")
            taken.add(buffer)
        return fit, [read[name] for name in own.inputs], [written[name] for name in own.outputs]

    def _buffers(self, given: Tensors, side: str) -> dict[str, Buffer]:
        buffers = {}
        for name, tensor in given.items():
            title = f"{side} {name!r}"
            own = self.tensor(tensor, title)
            buffers[name] = own.use(title, gone=TypeError)
            if "constant" in own.usage:
                raise TypeError(f"{title} is a constant tensor, which only MLGraphBuilder.constant takes")
        return buffers

    def _check_own(self, thing: object, kind: type[MLTensor | MLGraph], name: str) -> None:
        if not isinstance(thing, kind):
            raise TypeError(f"{name} must be an {kind.__name__}, not {type(thing).__name__}")
        if thing.internal.backend is not self.backend:
            raise TypeError(f"{name} belongs to another context")
        self.backend.check_alive()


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
