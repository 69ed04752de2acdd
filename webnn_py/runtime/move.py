"""Moving a context from the device that contexts share to the application's own, since no buffer can be on both.

A twin of the backend is filled on the new device, with the timeline paused. Only when that has worked do the
context's buffers and programs take the twin's handles, so a failure leaves nothing to undo.
"""

from typing import Any
from weakref import WeakKeyDictionary

from ..batches import batches
from ..compiler.plan import Plan, Stage
from ..errors import DOMException, InvalidStateError, NotSupportedError, UnknownError
from ..players import adapters
from ..players.gpu import GpuPlayer
from ..promise import Promise, eager, resolved
from .backend import Backend, Program
from .ledger import Buffer, Resource

_BATCH_BYTES = 2**26  # read back at once, since each round trip takes milliseconds

_moves: WeakKeyDictionary[Backend, Promise[None]] = WeakKeyDictionary()  # in progress


@eager
async def move_to(backend: Backend, device: Any, size: int) -> None:
    """See that a context is on this device, where it is about to make a tensor of `size` bytes."""
    attempt: Promise[None] = Promise()
    while (earlier := _moves.setdefault(backend, attempt)) is not attempt:
        await earlier
    try:
        await _move_unless_there(backend, device, size)
    finally:
        del _moves[backend]
        attempt.resolve(None)


async def _move_unless_there(backend: Backend, device: Any, size: int) -> None:
    timeline = backend.timeline
    if not isinstance(backend.player, GpuPlayer):
        raise NotSupportedError("this context computes on the CPU: create one from the GPUDevice")
    if backend.player.drives(device):
        return
    if timeline is None:
        raise NotSupportedError("this is not the context's device: a context keeps the first one that it is given")
    player = await adapters.adopt(device)
    twin = Backend("wgsl", player, "the application gave its own device")
    twin.check_size(size)
    await timeline.pause()
    try:
        _take_over(backend, twin, await _copies_unless_lost(backend, twin))
    except DOMException as error:
        backend.check_alive()
        if player.loss:
            raise InvalidStateError(f"the context stays where it is, since {player.loss}") from None
        raise NotSupportedError(f"the context cannot move to this GPUDevice: {error}") from None
    finally:
        twin.ledger.lose("the move is over")
        timeline.resume()
    backend.timeline = None


async def _copies_unless_lost(backend: Backend, twin: Backend) -> dict[Resource, Resource]:
    """A lost device may never answer, which would leave the timeline paused for good."""
    copying, ended = _copies(backend, twin), Promise[None]()
    for event in (copying, backend.ledger.lost, twin.ledger.lost):
        event.then(lambda _: ended.resolve(None))
    await ended
    backend.check_alive()
    twin.check_alive()
    return copying.result()


@eager
async def _copies(backend: Backend, twin: Backend) -> dict[Resource, Resource]:
    """Make all that the backend holds in its twin too. Scratch buffers hold nothing, so the twin makes its own."""
    held = [resource for resource in list(backend.ledger.resources) if resource.handle is not None]
    buffers: dict[Buffer, Buffer] = {}
    filled = [each for each in held if isinstance(each, Buffer) and each not in backend.scratch]
    for batch in batches(filled, lambda buffer: buffer.size, _BATCH_BYTES):
        handles = backend.handles(batch)
        reads = [backend.player.read(handle, buffer.size) for handle, buffer in zip(handles, batch, strict=True)]
        try:
            contents = [await read for read in reads]
        except MemoryError:
            raise UnknownError("out of memory: there is no room to read its buffers back") from None
        made = [twin.allocate(buffer.size, buffer.purpose, data) for buffer, data in zip(batch, contents, strict=True)]
        buffers.update(zip(batch, [await allocation for allocation in made], strict=True))
    copies: dict[Resource, Resource] = dict(buffers.items())
    for program in held:
        if isinstance(program, Program):
            constants = {number: resolved(buffers[buffer]) for number, buffer in enumerate(program.constants)}
            stage = Stage(program.routine, list(constants), program.graph)
            copies[program] = await twin.load(Plan(backend.target, {}, {}, [], stage), constants)
    await twin.player.finished()
    return copies


def _take_over(backend: Backend, twin: Backend, copies: dict[Resource, Resource]) -> None:
    """Free what is on the old device, and give each resource its copy's handle."""
    old, ledger = backend.player, backend.ledger
    for resource in list(ledger.resources):
        resource.free()
    old.users.discard(ledger)
    old.purge()
    backend.info, backend.player, backend.target, backend.scratch = twin.info, twin.player, twin.target, twin.scratch
    ledger.release = twin.ledger.release
    twin.player.users.add(ledger)
    for buffer in list(twin.scratch):
        buffer.ledger = ledger
        twin.ledger.resources.discard(buffer)
        ledger.resources.add(buffer)
    for resource, copy in copies.items():
        resource.handle, copy.handle = copy.handle, None
        if isinstance(resource, Program) and isinstance(copy, Program):
            resource.buffers = [*copy.buffers[: len(copy.routine.scratch)], *resource.constants]
            resource.routine, resource.graph = copy.routine, None
    if ledger.lost.done:  # by another thread, just now
        ledger.lose(ledger.lost.result())
