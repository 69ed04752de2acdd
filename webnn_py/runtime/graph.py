"""A graph as its context keeps it, whether it was built or loaded."""

from dataclasses import dataclass

from ..errors import InvalidStateError
from ..ir.types import Descriptor
from ..players.player import Kernel
from .backend import Backend, Program


@dataclass(eq=False)
class BuiltGraph:
    backend: Backend
    program: Program | None  # until it is destroyed
    inputs: dict[str, Descriptor]
    outputs: dict[str, Descriptor]
    unused_inputs: set[str]  # declared, but read by no output. A run may bind them all the same.

    def use(self) -> Program:
        program = self.program
        if program is None:
            raise InvalidStateError("the graph is destroyed")
        return program

    def kernels(self) -> list[Kernel]:
        return self.backend.player.kernels(self.use().routine)

    @property
    def held_bytes(self) -> int:
        """What it keeps alive on the device. Several of its constants may be one buffer."""
        return sum(buffer.size for buffer in set(self.program.buffers)) if self.program else 0
