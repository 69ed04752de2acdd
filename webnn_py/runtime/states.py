"""The states of one graph on its device. Each has a buffer with room to grow, whose strides do not change."""

from collections.abc import Mapping

from ..compiler.open.graph import OpenPlan
from ..compiler.open.state import held_as
from ..compiler.open.tracing import Sizes, State
from ..ir.movement import pad
from ..ir.node import Input
from ..ir.types import Descriptor, Shape
from .backend import Backend, Program
from .ledger import Buffer

_LEAST_GROWING = 256  # the room along an axis, once a run has made it longer


class States:
    """They go by the names of their inputs."""

    def __init__(self, backend: Backend, declared: Mapping[str, State]) -> None:
        self._backend, self.declared = backend, dict(declared)
        self.shapes: dict[str, Shape] = {}  # of those that a run has written
        self.rooms: dict[str, Shape] = {}
        self.buffers: dict[str, Buffer] = {}
        self._spares: dict[str, Buffer] = {}  # for a state that a run replaces, so that a refused run loses nothing
        self.spoiled = False

    def reset(self) -> None:
        """The rooms stay, and so do the programs that were compiled for them."""
        self.shapes, self.buffers, self._spares, self.spoiled = {}, {}, {}, False

    def take_from(self, other: "States") -> None:
        """Go on from the same states, whose dimensions had other names there."""
        self.shapes, self.rooms, self.buffers, self._spares = other.shapes, dict(other.rooms), other.buffers, {}
        self.spoiled = other.spoiled
        other.reset()

    def rooms_for(self, sizes: Sizes, results: Mapping[str, Shape]) -> dict[str, Shape]:
        """Choose rooms that hold each state both before a run and after it. `results` has the outputs' shapes."""
        rooms = {}
        for name, state in self.declared.items():
            before = state.shape(sizes)
            after, room = results.get(state.output, before), self.rooms.get(name, (0,) * len(before))
            rooms[name] = tuple(map(_room_along, before, after, room))
        return rooms

    async def move_into(self, rooms: Mapping[str, Shape]) -> None:
        """Give each state a buffer of this room. Should memory run out, each is whole, in one room or the other."""
        backend, programs = self._backend, dict[tuple[Descriptor, Shape], Program]()
        for name, room in rooms.items():
            if name in self.buffers and self.rooms[name] == room:
                continue
            buffer = await self._allocate(name, room)
            if name in self.shapes:
                old = Descriptor(held_as(self.declared[name].data_type), self.rooms[name])
                if (old, room) not in programs:
                    added = [size - was for size, was in zip(room, old.shape, strict=True)]
                    moved = pad(Input(*old, (), "state"), [0] * len(room), added)
                    programs[old, room] = await backend.load(await backend.compile({"moved": moved}), {})
                backend.run(programs[old, room], [self.buffers[name], buffer])
            self.buffers[name], self.rooms[name] = buffer, room
            self._spares.pop(name, None)

    async def destinations(self, plan: OpenPlan[object], sizes: Sizes) -> dict[str, Buffer]:
        """Find the buffer into which a run writes each state, by the name of its output."""
        found = {}
        for name, state in self.declared.items():
            if state.output in plan.in_place or 0 in state.shape(sizes):
                found[state.output] = self.buffers[name]
            elif state.output in plan.plan.outputs:
                self._spares[name] = self._spares.get(name) or await self._allocate(name, self.rooms[name])
                found[state.output] = self._spares[name]
        return found

    def advance(self, written: Mapping[str, Buffer], results: Mapping[str, Shape]) -> None:
        """Make a run's outputs the states."""
        for name, state in self.declared.items():
            if state.output in results:
                self.shapes[name] = results[state.output]
                if (buffer := written.get(state.output, self.buffers[name])) is not self.buffers[name]:
                    self._spares[name], self.buffers[name] = self.buffers[name], buffer

    async def _allocate(self, name: str, room: Shape) -> Buffer:
        size = Descriptor(held_as(self.declared[name].data_type), room).byte_length
        return await self._backend.allocate(size, "tensors")


def _room_along(before: int, after: int, room: int) -> int:
    needed = max(before, after, 1)
    if needed <= room:
        return room
    grows = 0 < before < after
    return max(_LEAST_GROWING, 1 << needed.bit_length()) if grows else needed
