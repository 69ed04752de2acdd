"""A context's methods that take and give NumPy arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import blame
from ..runtime.graph import Fit, check_names
from ..runtime.ledger import Buffer
from .data import describe, pack, shape_of, unpack
from .graph import MLGraph
from .tensor import MLTensor
from .webnn import Context

if TYPE_CHECKING:
    from numpy.typing import NDArray


async def read(context: Context, tensor: MLTensor, output_data: Any) -> Any:
    data = await context.read_tensor(tensor, output_data)
    return output_data if data is None else unpack(data, tensor.internal.descriptor)


async def compute(context: Context, graph: MLGraph, inputs: Mapping[str, Any]) -> "dict[str, NDArray[Any]]":
    fit, buffers = await bind(context, graph, inputs, "compute")
    backend = context.backend
    if (started := fit.run(buffers)) is not None:
        with blame("compute"):
            await context.unless_lost(started)
    reads = [context.unless_lost(backend.queue.call(backend.read, result)) for result in buffers[len(graph.inputs) :]]
    outputs = fit.outputs.items()
    return {name: unpack(await data, descriptor) for (name, descriptor), data in zip(outputs, reads, strict=True)}


async def bind(context: Context, graph: MLGraph, inputs: Mapping[str, Any], call: str) -> tuple[Fit, list[Buffer]]:
    """Like `Context.bind`, but upload the inputs, and allocate the outputs."""
    allocate, given, allocations = context.backend.allocate, [], []
    with blame(call):
        own = context.graph(graph)
        own.check_alive()
        check_names(inputs, own.inputs, "input", own.unused_inputs)
        for name, descriptor in own.inputs.items():
            with blame(f"input {name!r}"):
                if any(isinstance(size, str) for size in descriptor.shape):
                    descriptor = describe(descriptor.data_type, shape_of(inputs[name]))
                data = pack(inputs[name], descriptor)
            given.append(descriptor)
            allocations.append(allocate(len(data), "tensors", data))
        fit = own.fitted(tuple(given))
    allocations += [allocate(output.byte_length, "tensors") for output in fit.outputs.values()]
    return fit, [await context.unless_lost(allocation) for allocation in allocations]
