"""A loaded model. Its sizes are open, so it compiles a few times in its life, and its states stay on the device."""

from collections.abc import Mapping
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from webnn_py import MLContext, MLGraph, NotSupportedError, ml
from webnn_py.api.tracing import Descriptor, OpenRunner, Run, Trace, graph_of, pack, size_at, unpack

from . import feeds, naming, support
from .files import Source
from .graph import OnnxGraph, Port, read
from .interface import Dimensions, open_model, pair_states, values_of_input
from .ranges import OutOfRangeError
from .translation import Translation
from .types import Array, storage, stored
from .weights import SharedWeights

_KEPT_NAMINGS = 4


def load(model: Source, context: MLContext | None = None, *, state: Mapping[str, str] | None = None) -> "Model":
    """Read an ONNX model from a path, bytes or a ModelProto, to run on `context` or else on a new one.

    `state` maps outputs to the inputs that they become in the next run. A * in both names stands for the same text.

    Raises NotSupportedError, which names every node at fault, if WebNN cannot compute the model exactly.
    """
    if context is not None and not isinstance(context, MLContext):
        raise TypeError(f"context must be an MLContext, not {type(context).__name__}")
    graph = read(model)
    support.check(graph)
    return Model(graph, context or ml.create_context(), {} if state is None else state)


class _Call(NamedTuple):
    """The inputs of a run, with the trace that serves them."""

    arrays: dict[str, Array]
    runner: OpenRunner
    trace: Trace
    sizes: dict[str, int]
    values: dict[str, int]

    @property
    def translation(self) -> Translation:
        translation: Translation = self.trace.note
        return translation


class Model:
    """An ONNX model on a context. `load` makes one. Threads may share it, and take turns."""

    def __init__(self, graph: OnnxGraph, context: MLContext, state: Mapping[str, str]) -> None:
        self.context = context
        self._graph, self._weights, self._lock = graph, SharedWeights(context), Lock()
        self._states = pair_states(graph, state)
        self._patterns, self._readings = dict(state), naming.readings(graph, list(self._states))
        self._runners: dict[object, OpenRunner] = {}  # by the names of the inputs' dimensions, the latest last
        self._holder: OpenRunner | None = None  # of the states
        self._shown: WeakKeyDictionary[object, MLGraph] = WeakKeyDictionary()

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {port}" for name, port in side.items()) for side in (self.inputs, self.outputs)
        )
        return f"<Model ({inputs}) -> ({outputs})>"

    @property
    def inputs(self) -> dict[str, Port]:
        """The `dtype` and `shape` of each input that a run needs. An open dimension is a name."""
        return {name: self._graph.inputs[name] for name in feeds.required(self._graph, self._states)}

    @property
    def outputs(self) -> dict[str, Port]:
        """The same of each output that a run returns."""
        return {name: port for name, port in self._graph.outputs if name not in self._states.values()}

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """Compute the outputs, by name, and advance the states. A run that is refused leaves them as they were."""
        with self._lock:
            call = self._call(inputs)
            if run := self._written(call):
                run.start()
                self._conclude(call, run)
            return {name: self._result(call, run, name) for name in self.outputs}

    def reset(self) -> None:
        """Let the states begin again."""
        with self._lock:
            if self._holder:
                self._holder.states.reset()

    def prepare(self, inputs: Mapping[str, Any]) -> MLGraph | None:
        """Compile now for inputs like these. Return the graph, or None if there is nothing to compute."""
        with self._lock:
            run = self._prepared(self._call(inputs))
            return self._shown.setdefault(run.variant, graph_of(run)) if run else None

    def profile(self, inputs: Mapping[str, Any]) -> list[float]:
        """Run, and return the seconds that each kernel of `prepare(inputs).inspect()` takes."""
        with self._lock:
            call = self._call(inputs)
            if not (run := self._written(call)):
                return []
            with run.playing():
                timing = run.backend.profile(run.variant.program, run.tensors)
                seconds = self.context.internal.unless_lost(timing).wait()
            self._conclude(call, run)
            return seconds

    def _call(self, inputs: Mapping[str, Any]) -> _Call:
        """The first run settles how the states' dimensions are read: in the first way that gives them all a value."""
        arrays = feeds.checked(self._graph, inputs, self._states)
        for reading in self._readings[:-1]:
            try:
                call = self._traced(arrays, reading)
            except (TypeError, ValueError, NotSupportedError):
                continue
            if call.translation.empty.keys().isdisjoint(self._states.values()):
                break
        else:
            call = self._traced(arrays, reading := self._readings[-1])
        self._readings = [reading]
        return call

    def _traced(self, arrays: dict[str, Array], states: Mapping[str, Dimensions]) -> _Call:
        shapes = {name: array.shape for name, array in arrays.items()}
        held = self._holder.states.shapes if self._holder else {}
        dimensions, sizes, disagreement = naming.named(self._graph, shapes, states, held)
        values: dict[str, int] = {}
        for name, array in arrays.items():
            values |= values_of_input(name, array) if array.size <= support.SMALL_INPUT else {}
        key = frozenset(dimensions.items())
        runner = self._runners.get(key) or self._new_runner(dimensions)
        try:
            trace = runner.trace(sizes, values)
        except NotSupportedError as error:
            if disagreement:
                raise TypeError(disagreement) from error
            raise
        others = [each for each in self._runners.items() if each[0] != key]
        self._runners = dict([*others, (key, runner)][-_KEPT_NAMINGS:])
        return _Call(arrays, runner, trace, sizes, values)

    def _new_runner(self, dimensions: Mapping[str, Dimensions]) -> OpenRunner:
        model = open_model(
            self._graph,
            self.context,
            state=self._patterns,
            dimensions=dimensions,
            choosing=dimensions,
            place=self._weights,
            checks_inputs=True,
        )
        return OpenRunner(self.context.internal.backend, model.tracer, model.states)

    def _prepared(self, call: _Call) -> Run | None:
        self._weights.release_host_copies()
        if not call.trace.graph.names:
            return None
        if self._holder and self._holder is not call.runner:
            call.runner.states.take_from(self._holder.states)
        self._holder = call.runner
        run = self.context.internal.unless_lost(call.runner.prepare(call.trace, call.sizes, call.values)).wait()
        if self._graph.has_one_set_of_shapes and not call.translation.assumed:  # It will never compile again.
            self._weights.release_tensors()
            call.trace.constants.clear()
        return run

    def _written(self, call: _Call) -> Run | None:
        for name, allowed, node in call.translation.input_checks:
            allowed.at(call.sizes).check(f"node {node!r}: input {name!r}", call.arrays[name])
        run = self._prepared(call)
        for name, array in call.arrays.items():
            if run and name in run.variant.inputs:
                run.write(name, pack(stored(array), Descriptor(storage(array.dtype), array.shape)))
        return run

    def _conclude(self, call: _Call, run: Run) -> None:
        for name, faults in call.translation.faults.items():
            if number := int(self._read(run, name)):
                allowed, node = faults[number - 1]
                raise OutOfRangeError(allowed.at(call.sizes).fault(node))
        run.commit()

    def _result(self, call: _Call, run: Run | None, name: str) -> Array:
        dtype, known, empty = call.translation.dtypes[name], call.translation.known, call.translation.empty
        if name in empty:
            return np.empty([size_at(size, call.sizes) for size in empty[name]], dtype)
        if name in known:
            return known[name].copy()
        assert run is not None
        return self._read(run, name).astype(dtype, copy=False)

    def _read(self, run: Run, name: str) -> Array:
        return unpack(self.context.internal.unless_lost(run.read(name)).wait(), run.results[name])
