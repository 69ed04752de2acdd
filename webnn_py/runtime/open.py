"""Running a graph whose sizes are open: which trace serves a run, with which capacities, and its states.

A name stays fixed until it has been seen at a second size, so whoever keeps to one size gets the static graph.
"""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..compiler.open.graph import OpenPlan, compile_open
from ..compiler.open.tracing import Sizes, State, Trace, Tracer, trace
from ..errors import InvalidStateError, NotSupportedError, UnknownError
from ..host.data import Bytes
from ..ir.node import LiveSizes
from ..ir.sizes import LARGEST_SIZE, Assumptions, expression_of
from ..ir.types import Descriptor, Shape
from ..promise import Promise, eager
from .backend import Backend, Program
from .ledger import Buffer
from .states import States

KEPT = 12  # traces, and programs
_LEAST_CACHED = 64  # rows


@dataclass(eq=False)
class Variant:
    """A program for one trace and one set of capacities, with the buffers of its inputs and outputs."""

    trace: Trace
    plan: OpenPlan[Any]
    capacities: dict[str, int]
    rooms: dict[str, Shape]
    program: Program
    inputs: dict[str, Buffer]  # all but the states
    outputs: dict[str, Buffer]


@dataclass(eq=False)
class Run:
    """A run that is ready to start. Write its inputs, start it, and commit it unless it is to be refused."""

    backend: Backend
    variant: Variant
    tensors: list[Buffer]  # as the program takes them
    results: dict[str, Descriptor]  # of all outputs, at this run's sizes
    states: States
    written: dict[str, Buffer]
    live: bytes  # its sizes, as they have been written to the program's first input

    def write(self, name: str, data: Bytes) -> None:
        """An input that no output reads is ignored."""
        if name in self.variant.inputs:
            self.backend.write(self.variant.inputs[name], data)

    def start(self) -> None:
        with self.playing():
            self.backend.run(self.variant.program, self.tensors)

    @contextmanager
    def playing(self) -> Iterator[None]:
        """A program that stops halfway, for lack of memory or at Ctrl-C, may have written a part of a state."""
        try:
            yield
        except BaseException:
            self.states.spoiled = bool(self.variant.plan.in_place)
            raise

    def read(self, name: str) -> Promise[Bytes]:
        return self.backend.read(self.variant.outputs[name], self.results[name].byte_length)

    def commit(self) -> None:
        self.states.advance(self.written, {name: result.shape for name, result in self.results.items()})


class OpenRunner:
    """Its caller sees that one run has started, and has been committed or given up, before it prepares the next."""

    def __init__(self, backend: Backend, tracer: Tracer, states: Mapping[str, State]) -> None:
        self._backend, self._tracer, self.states = backend, tracer, States(backend, states)
        self._first_sizes: dict[str, int] = {}
        self._open: set[str] = set()
        self._traces: list[Trace] = []  # the most recently used first
        self.variants: list[Variant] = []  # likewise

    def trace(self, sizes: Sizes, values: Sizes | None = None) -> Trace:
        """Find or make the graph for these sizes, or raise why there is none. It needs no device.

        `values` are further names, on which the tracer may set conditions.
        """
        at_hand = {**sizes, **(values or {})}
        found = next((each for each in self._traces if each.serves(at_hand)), None)
        if found is None:
            opened = self._open | {name for name, size in sizes.items() if self._first_sizes.get(name, size) != size}
            try:
                found = self._traced(sizes, at_hand, opened)
            except (TypeError, ValueError, NotSupportedError):
                found = self._traced(sizes, at_hand, set())  # whose error has the sizes themselves
            self._open, self._first_sizes = opened, {**sizes, **self._first_sizes}
        self._traces = [found, *(each for each in self._traces if each is not found)][:KEPT]
        return found

    @eager
    async def prepare(self, traced: Trace, sizes: Sizes, values: Sizes | None = None) -> Run:
        """Compile if need be, and allocate."""
        if self.states.spoiled:
            raise InvalidStateError("an earlier run stopped while it was writing the states: call reset()")
        at_hand = {**sizes, **(values or {})}
        results = results_of(traced, at_hand)
        rooms = self.states.rooms_for(sizes, {name: result.shape for name, result in results.items()})
        variant = next((each for each in self.variants if self._suits(each, traced, at_hand, rooms)), None)
        variant = variant or await self._compiled(traced, sizes, rooms)
        self.variants = [variant, *(each for each in self.variants if each is not variant and each.rooms == rooms)]
        del self.variants[KEPT:]

        await self.states.move_into(rooms)
        plan, written = variant.plan, await self.states.destinations(variant.plan, sizes)
        live = struct.pack(f"<{len(plan.sizes)}i", *(size.evaluate(at_hand) for size in plan.sizes))
        if live:
            self._backend.write(variant.inputs[LiveSizes.NAME], memoryview(live))
        inputs, outputs = variant.inputs | self.states.buffers, variant.outputs | written
        tensors = [*(inputs[name] for name in plan.plan.inputs), *(outputs[name] for name in plan.plan.outputs)]
        return Run(self._backend, variant, tensors, results, self.states, written, live)

    def _traced(self, sizes: Sizes, at_hand: Sizes, opened: set[str]) -> Trace:
        ranges = {name: (0, LARGEST_SIZE) if name in opened else (size, size) for name, size in sizes.items()}
        return trace(self._tracer, Assumptions(at_hand), ranges)

    def _suits(self, variant: Variant, traced: Trace, sizes: Sizes, rooms: Mapping[str, Shape]) -> bool:
        if variant.trace is not traced or variant.rooms != rooms:
            return False
        spare = self._backend.target.spare_capacity
        fits = (
            sizes[name] <= most <= self._capacity(name, sizes[name], rooms) * spare
            for name, most in variant.capacities.items()
        )
        return all(fits)

    def _capacity(self, name: str, size: int, rooms: Mapping[str, Shape]) -> int:
        """Where dead elements cost next to nothing, a state's dimensions take all of its room."""
        target = self._backend.target
        in_states = [
            room
            for state, declared in self.states.declared.items()
            for dimension, room in zip(declared.dimensions, rooms[state], strict=True)
            if dimension == name
        ]
        power_of_two = 1 << (size - 1).bit_length()
        if target.spare_capacity > 1:
            return min(in_states, default=max(4, power_of_two))
        if in_states:  # Little of a run's work is done for each row of a cache.
            return min(max(_LEAST_CACHED, power_of_two), *in_states)
        step = max(1 << max(size - 1, 0).bit_length() >> 3, 1 if size <= 4 else 4 if size <= 8 else 16)
        return -(-size // step) * step

    async def _compiled(self, traced: Trace, sizes: Sizes, rooms: dict[str, Shape]) -> Variant:
        assumptions = traced.graph.assumptions  # A name that follows from others has its capacity from them.
        exact = {name: size for name, size in sizes.items() if assumptions.is_free(name)}
        ample = {name: self._capacity(name, size, rooms) for name, size in exact.items()}
        try:
            return await self._loaded(traced, ample, rooms)
        except (NotSupportedError, UnknownError):  # The room to spare may be what passes a limit of the device.
            if ample == exact:
                raise
        return await self._loaded(traced, exact, rooms)

    async def _loaded(self, traced: Trace, capacities: dict[str, int], rooms: dict[str, Shape]) -> Variant:
        backend = self._backend
        plan = await backend.compile_with(partial(compile_open, traced.graph, capacities, rooms))
        program = await backend.load(plan.plan, dict(traced.constants))

        async def buffers(ports: Mapping[str, Descriptor], states: Mapping[str, object]) -> dict[str, Buffer]:
            wanted = {name: port.byte_length for name, port in ports.items() if name not in states}
            allocations = {name: backend.allocate(size, "pooled") for name, size in wanted.items()}
            return {name: await allocation for name, allocation in allocations.items()}

        inputs, outputs = await buffers(plan.plan.inputs, rooms), await buffers(plan.plan.outputs, traced.graph.states)
        return Variant(traced, plan, capacities, rooms, program, inputs, outputs)


def results_of(traced: Trace, sizes: Sizes) -> dict[str, Descriptor]:
    """Give each output's type and shape at these sizes."""
    return {
        name: Descriptor(data_type, tuple([expression_of(size).evaluate(sizes) for size in shape]))
        for name, (data_type, shape) in traced.graph.outputs.items()
    }
