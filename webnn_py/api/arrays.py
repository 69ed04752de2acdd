"""A context's methods that take and give NumPy arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import blame
from ..runtime import tensors
from ..runtime.graph import check_names
from .data import describe, pack, shape_of, unpack
from .graph import MLGraph
from .tensor import MLTensor
from .webnn import Bound, Context

if TYPE_CHECKING:
    from numpy.typing import NDArray


async def read(context: Context, tensor: MLTensor, output_data: Any) -> Any:
    data = await context.read_tensor(tensor, output_data)
    return output_data if data is None else unpack(data, tensor.internal.descriptor)


async def compute(context: Context, graph: MLGraph, inputs: Mapping[str, Any]) -> "dict[str, NDArray[Any]]":
    fit, given, written = await bind(context, graph, inputs, "compute")
    with blame("compute"):
        if started := tensors.run(context.backend, fit.run, given, written):
            await context.unless_lost(started)
    reads = [context.unless_lost(tensors.read(context.backend, result)) for result in written]
    outputs = fit.outputs.items()
    return {name: unpack(await data, descriptor) for (name, descriptor), data in zip(outputs, reads, strict=True)}


async def bind(context: Context, graph: MLGraph, inputs: Mapping[str, Any], call: str) -> Bound:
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
    buffers = [await context.unless_lost(allocation) for allocation in allocations]
    return fit, buffers[: len(given)], buffers[len(given) :]
