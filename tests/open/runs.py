"""Run a function of operands at changing sizes, with junk in all the memory that a run has no right to read."""

import numpy as np

import webnn_py as webnn
from webnn_py.api.data import pack, unpack
from webnn_py.api.tracing import tracer_of
from webnn_py.compiler.open.state import held_as
from webnn_py.ir.types import Descriptor
from webnn_py.runtime.open import OpenRunner


class Open:
    """`function(builder, **inputs)` gives outputs by name. `ports` has each input's type and dimensions."""

    def __init__(self, context, function, ports, states=None):
        self.context, self.function, self.ports, self.traces = context, function, ports, 0
        self.runner = OpenRunner(context.internal.backend, tracer_of(self.compose, context, states or {}), states or {})

    def compose(self, builder, sizes, _assumptions=None):
        self.traces += 1
        shapes = {name: self.shape(name, sizes) for name in self.ports}
        inputs = {
            name: builder.input(name, data_type=self.ports[name][0], shape=shape) if all(shape) else None
            for name, shape in shapes.items()
        }
        return self.results(builder, sizes, inputs), None

    def results(self, builder, _sizes, inputs):
        return self.function(builder, **inputs)

    def shape(self, name, sizes):
        return tuple(sizes.get(size, size) for size in self.ports[name][1])

    def run(self, sizes, arrays, commit=True):
        run = self.last = self.runner.prepare(self.runner.trace(sizes), sizes).wait()
        variant, backend = run.variant, run.backend
        scratch = variant.program.buffers[: len(variant.program.routine.scratch)]
        for buffer in [*scratch, *variant.outputs.values(), *(variant.inputs[name] for name in variant.inputs if name)]:
            backend.write(buffer, memoryview(b"\xff" * buffer.size))
        self.spoil_states(sizes)
        for name, array in arrays.items():
            run.write(name, pack(array, Descriptor(self.ports[name][0], array.shape)))
        run.start()
        if commit:
            run.commit()
        return {name: unpack(run.read(name).wait(), run.results[name]) for name in variant.outputs}

    def room(self, name):
        """Read the whole buffer of a state."""
        states = self.runner.states
        held = Descriptor(held_as(states.declared[name].data_type), states.rooms[name])
        return unpack(self.last.backend.read(states.buffers[name]).wait(), held), held

    def spoil_states(self, sizes):
        """Fill the unused room of each state, and any other buffer that it is about to be written to."""
        states, backend = self.runner.states, self.last.backend
        for buffer in self.last.written.values():
            if buffer not in states.buffers.values():
                backend.write(buffer, memoryview(b"\xff" * buffer.size))
        for name, state in states.declared.items():
            (room, held), live = self.room(name), tuple(map(slice, state.shape(sizes)))
            spoiled = np.frombuffer(bytearray(b"\xff" * room.nbytes), room.dtype).reshape(room.shape)
            spoiled[live] = room[live]
            backend.write(states.buffers[name], pack(spoiled, held))

    def state(self, name):
        return self.room(name)[0][(*map(slice, self.runner.states.shapes[name]), ...)]

    def static(self, sizes, arrays):
        """Compute the same with a graph of just these sizes, on NumPy."""
        context = webnn.ml.create_context(device_type="cpu")
        builder = webnn.MLGraphBuilder(context)
        graph = builder.build(self.compose(builder, sizes)[0])
        self.traces -= 1
        return context.compute(graph, {name: arrays[name] for name in graph.inputs})

    def random(self, sizes, names=None):
        generator = np.random.default_rng(list(sizes.values()))
        return {
            name: (generator.normal(size=self.shape(name, sizes)) * (1 if "float" in kind else 9)).astype(kind)
            for name, (kind, _) in self.ports.items()
            if names is None or name in names
        }


def assert_alike(found, wanted, tolerance=2e-5):
    for name, array in found.items():
        assert (array.dtype, array.shape) == (wanted[name].dtype, wanted[name].shape), name
        np.testing.assert_allclose(array, wanted[name], tolerance, tolerance, err_msg=name)
