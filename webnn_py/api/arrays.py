"""A context's methods that take and give NumPy arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import blame
from ..runtime.backend import Program
from ..runtime.ledger import Buffer
from .data import pack, unpack
from .graph import MLGraph
from .tensor import MLTensor
from .webnn import Context, check_names

if TYPE_CHECKING:
    from numpy.typing import NDArray


async def read(context: Context, tensor: MLTensor, output_data: Any) -> Any:
    data = await context.read_tensor(tensor, output_data)
    return output_data if data is None else unpack(data, tensor.internal.descriptor)


async def compute(context: Context, graph: MLGraph, inputs: Mapping[str, Any]) -> "dict[str, NDArray[Any]]":
    program, buffers = await bind(context, graph, inputs, "compute")
    context.backend.run(program, buffers)
    reads = [context.unless_lost(context.backend.read(result)) for result in buffers[len(graph.inputs) :]]
    outputs = graph.outputs.items()
    return {name: unpack(await data, descriptor) for (name, descriptor), data in zip(outputs, reads, strict=True)}


async def bind(context: Context, graph: MLGraph, inputs: Mapping[str, Any], call: str) -> tuple[Program, list[Buffer]]:
    """Like `Context.bind`, but upload the inputs, and allocate the outputs."""
    allocate, allocations = context.backend.allocate, []
    with blame(call):
        own = context.graph(graph)
        program = own.use()
        check_names(inputs, own.inputs, "input", own.unused_inputs)
        for name, descriptor in own.inputs.items():
            with blame(f"input {name!r}"):
                data = pack(inputs[name], descriptor)
            allocations.append(allocate(len(data), "tensors", data))
    allocations += [allocate(output.byte_length, "tensors") for output in own.outputs.values()]
    return program, [await context.unless_lost(allocation) for allocation in allocations]
