"""MLContext: tensors, and the timeline on which they are written, computed and read."""

from collections.abc import Coroutine, Generator, Mapping, Sequence
from concurrent import futures
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from ..errors import InvalidStateError
from ..host.data import Bytes
from ..ir.types import Descriptor
from ..ops import StandardOps, arguments
from ..ops.arguments import DataTypeLike
from ..ops.declare import OpSet, blame, declarations
from ..ops.limits import MAX_BYTES, STORABLE
from ..players.gpu import GpuPlayer
from ..promise import Promise, eager
from ..runtime.backend import Backend, BackendInfo, Program
from ..runtime.ledger import Buffer, MemoryUsage
from ..runtime.move import move_to
from .data import constant_data, copy_into, describe, destination, pack, unpack
from .graph import MLGraph
from .profile import Profile
from .promising import promising
from .tensor import GPULoan, MLTensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")
Later = Coroutine[Any, Any, T]
Tensors = Mapping[str, MLTensor]


class MLContextLostInfo(NamedTuple):
    message: str


class Lost(futures.Future[MLContextLostInfo]):
    """A concurrent.futures.Future that asyncio can await too."""

    def __init__(self, loss: Promise[MLContextLostInfo]) -> None:
        super().__init__()
        self._loss = loss
        self.set_running_or_notify_cancel()
        loss.then(lambda settled: self.set_result(settled.result()))

    def __await__(self) -> Generator[Any, None, MLContextLostInfo]:
        return self._loss.awaited().__await__()


class MLContext:
    """A device to compute on. `ml.create_context` makes one.

    A method that waits has an `_async` twin, which takes its place on the timeline when it is called.
    The end of a `with` block destroys the context.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._pending: set[Promise[Any]] = set()
        self._loss = _announce_loss(backend.ledger.lost, self._pending)
        self._lost = Lost(self._loss)

    def __repr__(self) -> str:
        info = self._backend.info
        return f"<MLContext {info.backend} on {info.adapter}{', lost' if self._loss.done else ''}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.destroy()

    @property
    def accelerated(self) -> bool:
        """Whether graphs run on WebGPU."""
        return self._backend.info.backend == "wgsl"

    @property
    def backend_info(self) -> BackendInfo:
        """The backend and adapter, and why they were chosen."""
        return self._backend.info

    @property
    def lost(self) -> Lost:
        """Resolves when the context is destroyed or its device is lost."""
        return self._lost

    def destroy(self) -> None:
        """Reject pending calls, and release all tensors and graphs. Other contexts are not affected."""
        self._backend.destroy()

    def memory_usage(self) -> MemoryUsage:
        """Count the bytes held."""
        return self._backend.memory_usage()

    def op_support_limits(self, op_set: type[OpSet] = StandardOps) -> dict[str, Any]:
        """Give the data types and ranks of each operand of each operator.

        `op_set` is a builder class, for the limits of the operators that it adds too.
        """
        return {
            "preferred_input_layout": "nchw",
            "max_tensor_byte_length": MAX_BYTES,
            **{edge: STORABLE.describe() for edge in ("input", "constant", "output")},
            **{
                name: {operand: limits.describe() for operand, limits in declaration.limits.items()}
                for name, declaration in declarations(op_set).items()
            },
        }

    def create_tensor(
        self, *, data_type: DataTypeLike, shape: Sequence[int], readable: bool = False, writable: bool = False
    ) -> MLTensor:
        """Allocate a tensor of zeros.

        `data_type` is a name or a NumPy type, and `shape` its dimensions.
        `readable` allows `read_tensor`, and `writable` allows `write_tensor`.
        """
        return self._create_tensor(data_type=data_type, shape=shape, readable=readable, writable=writable).wait()

    def create_tensor_async(
        self, *, data_type: DataTypeLike, shape: Sequence[int], readable: bool = False, writable: bool = False
    ) -> Later[MLTensor]:
        """Like `create_tensor`, but awaitable."""
        return self._create_tensor(data_type=data_type, shape=shape, readable=readable, writable=writable).awaited()

    def create_exportable_tensor(
        self,
        gpu_device: Any,
        *,
        data_type: DataTypeLike,
        shape: Sequence[int],
        readable: bool = False,
        writable: bool = False,
    ) -> MLTensor:
        """Allocate a tensor for `export_to_gpu`. The first call moves a GPU context to `gpu_device`, for good.

        `data_type` is a name or a NumPy type, and `shape` its dimensions.
        `readable` allows `read_tensor`, and `writable` allows `write_tensor`.
        """
        return self._create_exportable_tensor(
            gpu_device, data_type=data_type, shape=shape, readable=readable, writable=writable
        ).wait()

    def create_exportable_tensor_async(
        self,
        gpu_device: Any,
        *,
        data_type: DataTypeLike,
        shape: Sequence[int],
        readable: bool = False,
        writable: bool = False,
    ) -> Later[MLTensor]:
        """Like `create_exportable_tensor`, but awaitable."""
        return self._create_exportable_tensor(
            gpu_device, data_type=data_type, shape=shape, readable=readable, writable=writable
        ).awaited()

    def create_constant_tensor(
        self, input_data: Any, *, data_type: DataTypeLike | None = None, shape: Sequence[int] | None = None
    ) -> MLTensor:
        """Upload a weight that any number of graphs can share through `MLGraphBuilder.constant`.

        `input_data` is copied now. An array has its own `data_type` and `shape`; a list needs the first, and bytes
        both.
        """
        return self._create_constant_tensor(input_data, data_type=data_type, shape=shape).wait()

    def create_constant_tensor_async(
        self, input_data: Any, *, data_type: DataTypeLike | None = None, shape: Sequence[int] | None = None
    ) -> Later[MLTensor]:
        """Like `create_constant_tensor`, but awaitable."""
        return self._create_constant_tensor(input_data, data_type=data_type, shape=shape).awaited()

    def write_tensor(self, tensor: MLTensor, input_data: Any) -> None:
        """Copy `input_data`, which is an array, a list or raw bytes, into the writable `tensor`."""
        with blame("write_tensor"):
            buffer = self._own(tensor)._use(usage="writable")
            self._backend.write(buffer, pack(input_data, tensor._descriptor))

    def read_tensor(self, tensor: MLTensor, output_data: Any = None) -> Any:
        """Return the readable `tensor` as a new array, or fill the start of `output_data` and return that."""
        return self._read_array(tensor, output_data).wait()

    def read_tensor_async(self, tensor: MLTensor, output_data: Any = None) -> Later[Any]:
        """Like `read_tensor`, but awaitable."""
        return self._read_array(tensor, output_data).awaited()

    def export_to_gpu(self, tensor: MLTensor) -> GPULoan:
        """Lend the exportable `tensor`'s own buffer. Until it is back, the tensor cannot be used."""
        with blame("export_to_gpu"):
            loan = self._own(tensor)._loan
            if loan is None or loan._memory is None:
                memory = tensor._use(usage="exportable", gone=TypeError)
                self._gpu().poll_closely()
                self._backend.check_alive()
                loan = tensor._loan = GPULoan(memory, self._gpu().lend)
            return loan

    def dispatch(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> None:
        """Enqueue a run of `graph`. `inputs` and `outputs` map its names to tensors, and no output shares one."""
        with blame("dispatch"):
            self._backend.run(*self._bind(graph, inputs, outputs))

    def profile(self, graph: MLGraph, inputs: Mapping[str, Any], outputs: Tensors | None = None) -> Profile:
        """Run `graph` a kernel at a time, and return the seconds that each took, as a list that prints as a table.

        `inputs` maps names to arrays, as for `compute`; or, with `outputs`, both map names to tensors, as for
        `dispatch`. On a GPU each figure includes a round trip. Leave the graph and tensors alone until it returns.
        """
        return self._tabulate(graph, inputs, outputs).wait()

    def profile_async(
        self, graph: MLGraph, inputs: Mapping[str, Any], outputs: Tensors | None = None
    ) -> Later[Profile]:
        """Like `profile`, but awaitable."""
        return self._tabulate(graph, inputs, outputs).awaited()

    def compute(self, graph: MLGraph, inputs: Mapping[str, Any]) -> "dict[str, NDArray[Any]]":
        """Run `graph` once, and return its outputs as arrays, by name.

        `inputs` maps names to arrays of the inputs' own types, or to numbers, lists or raw bytes.
        """
        return self._compute(graph, inputs).wait()

    def compute_async(self, graph: MLGraph, inputs: Mapping[str, Any]) -> "Later[dict[str, NDArray[Any]]]":
        """Like `compute`, but awaitable."""
        return self._compute(graph, inputs).awaited()

    @promising("lost")
    async def _when_lost(self) -> MLContextLostInfo:
        loss = self._loss
        del self  # Waiting for its loss must not keep a context alive.
        return await loss

    @promising("createTensor")
    async def _create_tensor(self, *, data_type: DataTypeLike, shape: Sequence[int], **usage: bool) -> MLTensor:
        self._backend.check_alive()
        with blame("create_exportable_tensor" if "exportable" in usage else "create_tensor"):
            descriptor = describe(data_type, shape)
            allowed = {name for name, wanted in usage.items() if arguments.boolean(wanted, name)}
        buffer = await self._unless_lost(self._backend.allocate(descriptor.byte_length, "tensors"))
        return MLTensor(self._backend, buffer, descriptor, allowed)

    @promising("createExportableTensor")
    async def _create_exportable_tensor(self, gpu_device: Any, **descriptor: Any) -> MLTensor:
        self._backend.check_alive()
        with blame("create_exportable_tensor"):
            size = describe(descriptor["data_type"], descriptor["shape"]).byte_length
            await self._unless_lost(move_to(self._backend, gpu_device, size))
            self._gpu().poll_closely()
        return await self._create_tensor(exportable=True, **descriptor)

    @promising("createConstantTensor")
    async def _create_constant_tensor(
        self, input_data: Any, *, data_type: DataTypeLike | None, shape: Sequence[int] | None
    ) -> MLTensor:
        self._backend.check_alive()
        with blame("create_constant_tensor"):
            descriptor, data = constant_data(input_data, data_type, shape)
        buffer = await self._unless_lost(self._backend.constant(data))
        return MLTensor(self._backend, buffer, descriptor, {"constant"})

    @promising("readTensor")
    async def _read_tensor(self, tensor: MLTensor, output_data: Any = None) -> Bytes | None:
        with blame("read_tensor"):
            buffer = self._own(tensor)._use(usage="readable")
            target = None if output_data is None else destination(output_data, tensor._descriptor)
            data = await _tracked(self._unless_lost(self._backend.read(buffer)), tensor._reads)
            if target is None:
                return data
            copy_into(target, data)
            return None

    @eager
    async def _read_array(self, tensor: MLTensor, output_data: Any) -> Any:
        data = await self._read_tensor(tensor, output_data)
        return output_data if data is None else unpack(data, tensor._descriptor)

    @promising("profile")
    async def _profile(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> list[float]:
        with blame("profile"):
            return await self._unless_lost(self._backend.profile(*self._bind(graph, inputs, outputs)))

    @eager
    async def _tabulate(self, graph: MLGraph, inputs: Mapping[str, Any], outputs: Tensors | None) -> Profile:
        with blame("profile"):
            kernels = self._own(graph, MLGraph, "the graph").inspect()
        if outputs is not None:
            return Profile(await self._profile(graph, inputs, outputs), kernels)
        program, buffers = await self._bind_arrays(graph, inputs, "profile")
        return Profile(await self._unless_lost(self._backend.profile(program, buffers)), kernels)

    @eager
    async def _compute(self, graph: MLGraph, inputs: Mapping[str, Any]) -> "dict[str, NDArray[Any]]":
        program, buffers = await self._bind_arrays(graph, inputs, "compute")
        self._backend.run(program, buffers)
        reads = [self._unless_lost(self._backend.read(result)) for result in buffers[len(graph._inputs) :]]
        return {
            name: unpack(await read, graph._outputs[name]) for name, read in zip(graph._outputs, reads, strict=True)
        }

    async def _bind_arrays(self, graph: MLGraph, inputs: Mapping[str, Any], call: str) -> tuple[Program, list[Buffer]]:
        """Upload the inputs, and allocate the outputs."""
        with blame(call):
            program = self._own(graph, MLGraph, "the graph")._use()
            _check_names(inputs, graph._inputs, "input", graph._unused_inputs)
            allocations = []
            for name, descriptor in graph._inputs.items():
                with blame(f"input {name!r}"):
                    data = pack(inputs[name], descriptor)
                allocations.append(self._backend.allocate(len(data), "tensors", data))
        allocations += [self._backend.allocate(output.byte_length, "tensors") for output in graph._outputs.values()]
        return program, [await self._unless_lost(allocation) for allocation in allocations]

    def _own(self, thing: T, kind: type[MLTensor | MLGraph] = MLTensor, name: str = "the tensor") -> T:
        if not isinstance(thing, kind):
            raise TypeError(f"{name} must be an {kind.__name__}, not {type(thing).__name__}")
        if thing._backend is not self._backend:
            raise TypeError(f"{name} belongs to another context")
        self._backend.check_alive()
        return thing

    def _gpu(self) -> GpuPlayer:
        assert isinstance(self._backend.player, GpuPlayer)
        return self._backend.player

    def _unless_lost(self, work: Promise[T]) -> Promise[T]:
        """Follow the work, but reject as soon as the context is lost."""
        outcome = _tracked(work, self._pending)
        self._backend.check_alive()
        return outcome

    def _bind(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> tuple[Program, list[Buffer]]:
        program = self._own(graph, MLGraph, "the graph")._use()
        _check_names(inputs, graph._inputs, "input", graph._unused_inputs)
        _check_names(outputs, graph._outputs, "output", set())
        read, written = (
            self._buffers(inputs, graph._inputs, "input"),
            self._buffers(outputs, graph._outputs, "output"),
        )
        taken = set(read.values())
        for name, buffer in written.items():
            if buffer in taken:
                raise TypeError(f"the tensor of output {name!r} is also bound to an input or another output")
            taken.add(buffer)
        return program, [*(read[name] for name in graph._inputs), *(written[name] for name in graph._outputs)]

    def _buffers(self, tensors: Tensors, wanted: Mapping[str, Descriptor], side: str) -> dict[str, Buffer]:
        buffers = {}
        for name, tensor in tensors.items():
            title = f"{side} {name!r}"
            buffers[name] = self._own(tensor, MLTensor, title)._use(title, gone=TypeError)
            if tensor.constant:
                raise TypeError(f"{title} is a constant tensor, which only MLGraphBuilder.constant takes")
            if wanted.get(name, tensor._descriptor) != tensor._descriptor:
                raise TypeError(f"{title} is {tensor._descriptor}, but the graph was built for {wanted[name]}")
        return buffers


def _check_names(given: Mapping[str, Any], wanted: Mapping[str, Descriptor], side: str, optional: set[str]) -> None:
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
