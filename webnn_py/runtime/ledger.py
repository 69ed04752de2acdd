"""What a context holds on its device. Memory is freed when its last reference goes, or when the context is lost."""

from collections.abc import Callable
from itertools import count
from typing import Any, Literal, NamedTuple
from weakref import WeakSet

from ..promise import Promise

Purpose = Literal["constants", "tensors", "pooled"]


class MemoryUsage(NamedTuple):
    """The bytes that a context holds."""

    constants: int  # weights, and what was computed from them at build
    tensors: int
    pooled: int  # the graphs' intermediates, and the device's idle buffers for reading back


class Ledger:
    def __init__(self, release: Callable[[Any], None]) -> None:
        self.release = release
        self.lost: Promise[str] = Promise()
        self.resources: WeakSet[Resource] = WeakSet()

    def lose(self, message: str) -> None:
        """Stop for good, and free everything but buffers that the application has borrowed."""
        self.lost.resolve(message)
        for resource in list(self.resources):
            if not resource.lent:
                resource.free()

    def usage(self) -> MemoryUsage:
        held = [resource for resource in list(self.resources) if resource.handle is not None]
        return MemoryUsage(*(sum(r.size for r in held if r.purpose == purpose) for purpose in MemoryUsage._fields))


class Resource:
    """Something on the device, known there by `handle`."""

    handle: Any = None

    def __init__(self, ledger: Ledger, size: int, purpose: Purpose) -> None:
        self.ledger, self.size, self.purpose = ledger, size, purpose
        self.lent = False
        ledger.resources.add(self)

    def free(self) -> None:
        handle, self.handle = self.handle, None
        if handle is not None:
            self.ledger.release(handle)

    __del__ = free


class Buffer(Resource):
    """Device memory. A constant's `content` is equal to another's only if their bytes are."""

    _serials = count()

    def __init__(self, ledger: Ledger, size: int, purpose: Purpose) -> None:
        super().__init__(ledger, size, purpose)
        self.content: object = next(self._serials)
        self.failure: Exception | None = None  # of the dispatch that should have filled a tensor
