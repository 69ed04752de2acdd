"""A context's methods that share tensors with the application's own GPU code."""

from typing import Any

from ..errors import InvalidStateError, blame
from ..players.gpu import GpuPlayer
from ..promise import eager
from ..runtime.move import move_to
from ..runtime.tensors import check_result
from .data import describe
from .tensor import GPULoan, MLTensor
from .webnn import Context


@eager
async def create_exportable_tensor(context: Context, gpu_device: Any, **descriptor: Any) -> MLTensor:
    context.backend.check_alive()
    with blame("create_exportable_tensor"):
        size = describe(descriptor["data_type"], descriptor["shape"]).byte_length
        await context.unless_lost(move_to(context.backend, gpu_device, size))
        _player(context).poll_closely()
    return await context.create_tensor(exportable=True, **descriptor)


def export_to_gpu(context: Context, tensor: MLTensor) -> GPULoan:
    with blame("export_to_gpu"):
        own = context.tensor(tensor)
        loan = own.loan
        if loan is None or not (own.buffer and own.buffer.lent):
            memory = own.use(usage="exportable", gone=TypeError)
            if context.backend.queue.has_work_on(memory):
                raise InvalidStateError("it waits for new sizes to compile, or for a profile: await a read first")
            check_result(memory)
            _player(context).poll_closely()
            context.backend.check_alive()
            loan = own.loan = GPULoan(memory, _player(context).lend)
        return loan


def _player(context: Context) -> GpuPlayer:
    assert isinstance(context.backend.player, GpuPlayer)
    return context.backend.player
