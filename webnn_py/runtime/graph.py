"""A graph as its context keeps it, whether it was built or loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import InvalidStateError
from ..ir.types import Descriptor
from ..players.player import Kernel
from ..promise import Promise, eager
from .backend import Backend, Program
from .ledger import Buffer

Written = tuple[dict[str, Any], list[Buffer]]  # a document, and its constants


class Fit(Protocol):
    """A graph at the sizes of one run. `tensors.run` calls it in its turn, with the inputs followed by the outputs."""

    outputs: dict[str, Descriptor]

    def run(self, tensors: Sequence[Buffer]) -> Promise[None] | None:
        """Start a run. One that has to compile first returns a promise that it has reached the device."""

    def profile(self, tensors: Sequence[Buffer]) -> Promise[tuple[list[float], list[Kernel]]]:
        """Run, and give the seconds that each kernel took."""


@dataclass(eq=False)
class BuiltGraph:
    """The inside of an MLGraph of fixed shapes."""

    backend: Backend
    program: Program | None  # until it is destroyed
    inputs: dict[str, Descriptor]
    outputs: dict[str, Descriptor]
    unused_inputs: set[str]  # declared, but read by no output. A run may bind them all the same.

    @property
    def destroyed(self) -> bool:
        return self.program is None

    @property
    def held_bytes(self) -> int:
        """What it keeps alive on the device. Several of its constants may be one buffer."""
        return sum(buffer.size for buffer in set(self.program.buffers)) if self.program else 0

    def destroy(self) -> None:
        self.program = None

    def check_alive(self) -> None:
        if self.destroyed:
            raise InvalidStateError("the graph is destroyed")

    def use(self) -> Program:
        program = self.program
        if program is None:
            raise InvalidStateError("the graph is destroyed")
        return program

    def fitted(self, given: tuple[Descriptor, ...]) -> Fit:
        """Check the inputs of a run, which are in the graph's order."""
        for (name, wanted), found in zip(self.inputs.items(), given, strict=True):
            if found != wanted:
                raise TypeError(f"input {name!r} is {found}, but the graph was built for {wanted}")
        return _Fixed(self.backend, self.use(), self.outputs)

    def written(self) -> Written | None:
        """Write down a graph that has no one program to save."""
        return None

    def kernels(self) -> list[Kernel]:
        return self.backend.player.kernels(self.use().routine)


@dataclass(slots=True)
class _Fixed:
    """A program, ready to run on tensors that have been checked."""

    backend: Backend
    program: Program
    outputs: dict[str, Descriptor]

    def run(self, tensors: Sequence[Buffer]) -> None:
        self.backend.run(self.program, tensors)

    @eager
    async def profile(self, tensors: Sequence[Buffer]) -> tuple[list[float], list[Kernel]]:
        seconds = await self.backend.profile(self.program, tensors)
        return seconds, self.backend.player.kernels(self.program.routine)


def check_names(given: Mapping[str, Any], wanted: Mapping[str, Descriptor], side: str, optional: set[str]) -> None:
    if not isinstance(given, Mapping):
        raise TypeError(f"{side}s must be a mapping from names, not {type(given).__name__}")
    if given.keys() == wanted.keys():
        return
    if missing := [name for name in wanted if name not in given]:
        raise TypeError(f"{side} {missing[0]!r} is missing: the graph has {list(wanted)}")
    if unknown := [name for name in given if name not in wanted and name not in optional]:
        raise TypeError(f"the graph has no {side} {unknown[0]!r}, only {list(wanted)}")
