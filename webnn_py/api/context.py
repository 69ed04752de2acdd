"""MLContext: the documented face of `webnn.Context`. It only chooses between blocking and awaiting."""

from collections.abc import Generator, Mapping, Sequence
from concurrent import futures
from typing import TYPE_CHECKING, Any, Self

from ..ops import BuiltInOps
from ..ops.arguments import DataTypeLike
from ..ops.declare import OpSet, declarations
from ..ops.limits import MAX_BYTES, STORABLE
from ..promise import Promise, async_twin, blocking
from ..runtime.backend import Backend, BackendInfo
from ..runtime.ledger import MemoryUsage
from . import arrays, interop
from .graph import MLGraph
from .profile import Profile, tabulate
from .tensor import GPULoan, MLTensor
from .webnn import Context, MLContextLostInfo, Tensors

if TYPE_CHECKING:
    from numpy.typing import NDArray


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
        self._backend, self.internal = backend, Context(backend)
        self._lost = Lost(self.internal.loss)

    def __repr__(self) -> str:
        info = self._backend.info
        return f"<MLContext {info.backend} on {info.adapter}{', lost' if self.internal.loss.done else ''}>"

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

    def op_support_limits(self, op_set: type[OpSet] = BuiltInOps) -> dict[str, Any]:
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

    @blocking
    async def create_tensor(
        self, *, data_type: DataTypeLike, shape: Sequence[int], readable: bool = False, writable: bool = False
    ) -> MLTensor:
        """Allocate a tensor of zeros.

        `data_type` is a name or a NumPy type, and `shape` its dimensions.
        `readable` allows `read_tensor`, and `writable` allows `write_tensor`.
        """
        return await self.internal.create_tensor(data_type=data_type, shape=shape, readable=readable, writable=writable)

    create_tensor_async = async_twin(create_tensor)

    @blocking
    async def create_exportable_tensor(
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
        return await interop.create_exportable_tensor(
            self.internal, gpu_device, data_type=data_type, shape=shape, readable=readable, writable=writable
        )

    create_exportable_tensor_async = async_twin(create_exportable_tensor)

    @blocking
    async def create_constant_tensor(
        self, input_data: Any, *, data_type: DataTypeLike | None = None, shape: Sequence[int] | None = None
    ) -> MLTensor:
        """Upload a weight that any number of graphs can share through `MLGraphBuilder.constant`.

        `input_data` is copied now. An array has its own `data_type` and `shape`; a list needs the first, and bytes
        both.
        """
        return await self.internal.create_constant_tensor(input_data, data_type=data_type, shape=shape)

    create_constant_tensor_async = async_twin(create_constant_tensor)

    def write_tensor(self, tensor: MLTensor, input_data: Any) -> None:
        """Copy `input_data`, which is an array, a list or raw bytes, into the writable `tensor`."""
        self.internal.write_tensor(tensor, input_data)

    @blocking
    async def read_tensor(self, tensor: MLTensor, output_data: Any = None) -> Any:
        """Return the readable `tensor` as a new array, or fill the start of `output_data` and return that."""
        return await arrays.read(self.internal, tensor, output_data)

    read_tensor_async = async_twin(read_tensor)

    def export_to_gpu(self, tensor: MLTensor) -> GPULoan:
        """Lend the exportable `tensor`'s own buffer. Until it is back, the tensor cannot be used."""
        return interop.export_to_gpu(self.internal, tensor)

    def dispatch(self, graph: MLGraph, inputs: Tensors, outputs: Tensors) -> None:
        """Enqueue a run of `graph`. `inputs` and `outputs` map its names to tensors, and no output shares one.

        With named dimensions, the outputs must have the shapes that `MLGraph.compute_shapes` gives.
        """
        self.internal.dispatch(graph, inputs, outputs)

    @blocking
    async def profile(self, graph: MLGraph, inputs: Mapping[str, Any], outputs: Tensors | None = None) -> Profile:
        """Run `graph` a kernel at a time, and return the seconds that each took, as a list that prints as a table.

        `inputs` maps names to arrays, as for `compute`; or, with `outputs`, both map names to tensors, as for
        `dispatch`. On a GPU each figure includes a round trip. Leave the graph and tensors alone until it returns.
        """
        return await tabulate(self.internal, graph, inputs, outputs)

    profile_async = async_twin(profile)

    @blocking
    async def compute(self, graph: MLGraph, inputs: Mapping[str, Any]) -> "dict[str, NDArray[Any]]":
        """Run `graph` once, and return its outputs as arrays, by name.

        `inputs` maps names to arrays of the inputs' own types, or to numbers, lists or raw bytes. One with a named
        dimension takes its sizes from the array or list.
        """
        return await arrays.compute(self.internal, graph, inputs)

    compute_async = async_twin(compute)
