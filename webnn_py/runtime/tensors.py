"""A context's calls on its tensors, each in its turn.

A dispatch that has returned has no way to say that it failed. So its outputs hold the failure in place of a result, and
pass it on to whatever reads them, until they are written again. All other tensors keep their data.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..errors import DOMException, UnknownError, with_remark
from ..host.data import Bytes
from ..promise import Promise
from .backend import Backend
from .ledger import Buffer

T = TypeVar("T")
Start = Callable[[Sequence[Buffer]], Promise[T] | None]  # takes the inputs, followed by the outputs

_ORIGIN = " (in a dispatch, which left its outputs with no result)"


def write(backend: Backend, tensor: Buffer, data: Bytes) -> None:
    backend.queue.call(_write, backend, tensor, data)


def read(backend: Backend, tensor: Buffer) -> Promise[Bytes]:
    outcome: Promise[Bytes] = backend.queue.call(_read, backend, tensor)
    return outcome


def run(backend: Backend, start: Start[T], inputs: list[Buffer], outputs: list[Buffer]) -> Promise[T] | None:
    """Later calls wait for a promise that `start` returns. This returns one then, or if it has to wait itself."""
    outcome: Promise[T] | None = backend.queue.call(_run, backend, start, inputs, outputs)
    return outcome


def check_result(tensor: Buffer) -> None:
    if tensor.failure:
        raise with_remark(tensor.failure, "")  # a copy, since a traceback would keep what its frames hold


def _write(backend: Backend, tensor: Buffer, data: Bytes) -> None:
    backend.write(tensor, data)
    tensor.failure = None


def _read(backend: Backend, tensor: Buffer) -> Promise[Bytes]:
    check_result(tensor)
    return backend.read(tensor)


def _run(backend: Backend, start: Start[T], inputs: list[Buffer], outputs: list[Buffer]) -> Promise[T] | None:
    tensors = inputs + outputs
    try:
        for tensor in inputs:
            check_result(tensor)
        started = start(tensors)
    except BaseException as error:  # Ctrl-C too may leave the outputs half written.
        _leave(outputs, error)
        raise
    if started is None:
        _leave(outputs, None)
        return None
    started.then(lambda settled: _leave(outputs, settled.error))
    return backend.queue.hold_until(started, tensors)


def _leave(outputs: Sequence[Buffer], error: BaseException | None) -> None:
    failure = None
    if error is not None:
        named = error if isinstance(error, DOMException) else UnknownError(f"the graph could not run: {error!r}")
        failure = with_remark(named, "" if str(named).endswith(_ORIGIN) else _ORIGIN)
    for tensor in outputs:
        tensor.failure = failure
