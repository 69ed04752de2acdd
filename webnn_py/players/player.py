"""The few things that a device's binding must do. It makes no decisions: a Plan holds those."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar
from weakref import WeakSet

from ..compiler.plan import Target
from ..compiler.routine import Routine
from ..host.data import Bytes
from ..promise import Promise, eager, resolved

if sys.platform == "emscripten":
    from ..host.page import fingerprint
else:
    from ..host.native import fingerprint

R = TypeVar("R")


class Kernel(NamedTuple):
    """One step of a compiled graph."""

    name: str
    operators: tuple[str, ...]  # the builder calls that it computes, as in "[stem] conv2d"
    source: str  # its WGSL, a listing of its WebAssembly, or the NumPy calls that it makes


Copy = tuple[int, int, int]  # the places of a source and a target, and how many of their first bytes to copy


@dataclass(frozen=True)
class Staging:
    """A run on ports that have more room than its tensors, with copies in and out. It names buffers by their places."""

    bound: Sequence[int]  # the program's inputs and outputs
    before: Sequence[Copy]
    after: Sequence[Copy]

    @cached_property
    def as_json(self) -> str:
        return json.dumps([self.bound, self.before, self.after])


class User(Protocol):
    """One of the contexts that share a player."""

    def lose(self, message: str, /) -> None: ...


class Player(ABC, Generic[R]):
    """Runs the routines of one target. Calls take effect in their order, and any number of contexts may share one."""

    def __init__(self, target: Target[R], adapter: str, largest_buffer: int) -> None:
        self.target, self.adapter, self.largest_buffer = target, adapter, largest_buffer
        self.loss: str | None = None
        self.users: WeakSet[User] = WeakSet()

    def lose(self, message: str) -> None:
        self.loss = self.loss or message
        for user in list(self.users):
            user.lose(self.loss)

    def poll(self) -> None:
        """Look for a loss, if the binding does not announce one."""

    @abstractmethod
    def create(self, size: int, data: Bytes | None) -> tuple[Any, Promise[Any]]:
        """Return a buffer of zeros or of `data`, and a promise that rejects with MemoryError if there was no room.

        It may resolve to a value that only buffers with the same bytes have.
        """

    def fingerprint(self, constant: Bytes) -> Promise[tuple[str | None, Bytes]]:
        """Return a digest if one is to be had, and the bytes as they were at the call."""
        return fingerprint(constant)

    @abstractmethod
    def write(self, buffer: Any, data: Bytes) -> None:
        """Copy `data`, which the caller may change as soon as this returns."""

    @abstractmethod
    def read(self, buffer: Any, size: int) -> Promise[Bytes]:
        """Copy out a buffer, or reject with MemoryError."""

    def expect(self, kernel: Any) -> None:
        """Start to compile a kernel of a routine that is still being written."""

    @abstractmethod
    def load(self, routine: R, buffers: Sequence[Any]) -> Promise[Any]:
        """Make a program of a routine, its scratch buffers and its constants."""

    @abstractmethod
    def run(self, program: Any, tensors: Sequence[Any], only: int | None = None) -> None:
        """Run a program, or only one of its steps, on its inputs followed by its outputs."""

    @abstractmethod
    def run_staged(self, program: Any, buffers: Sequence[Any], staging: Staging) -> None:
        """Run a program between copies, which may be rounded up to four bytes."""

    @abstractmethod
    def kernels(self, routine: R) -> list[Kernel]:
        """Describe a routine's steps."""

    def free(self, handle: Any) -> None:
        """Release a buffer or a program once earlier calls are done with it, if dropping it is not enough."""

    def abandon(self, handles: Sequence[Any]) -> None:
        """Drop, if it can, the work on these buffers and programs that has not begun. Nobody wants its results."""

    def idle_bytes(self) -> int:
        """Count the bytes that are only kept for reuse."""
        return 0

    def purge(self) -> None:
        """Free those bytes."""

    def finished(self) -> Promise[None]:
        """Resolve when all earlier calls have run."""
        return resolved(None)

    @eager
    async def profile(self, program: Any, tensors: Sequence[Any], steps: int, check: Callable[[], None]) -> list[float]:
        """Run a program, and return the seconds that each step took. `check` raises if it may not go on."""
        seconds = []
        await self.finished()
        for step in range(steps):
            check()
            start = perf_counter()
            self.run(program, tensors, step)
            await self.finished()
            seconds.append(perf_counter() - start)
        return seconds


def listed(routine: Routine[Any], sources: Sequence[str]) -> list[Kernel]:
    """Head each step's source with what it computes. A device never sees labels."""
    return [
        Kernel(step.name, step.operators, "".join(f"// {each}\n" for each in step.operators) + sources[step.kernel])
        for step in routine.steps
    ]
