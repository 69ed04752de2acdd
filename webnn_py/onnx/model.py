"""A loaded model, which compiles a graph for each set of input shapes."""

from collections.abc import Mapping
from threading import Lock
from typing import Any

from webnn_py import MLContext, MLGraph, MLGraphBuilder, MLTensor, NotSupportedError, ml

from . import feeds, support
from .files import Source
from .graph import OnnxGraph, Port, read
from .ranges import OutOfRangeError
from .translation import translate
from .types import Array, stored
from .weights import SharedWeights

KEPT_GRAPHS = 8


def load(model: Source, context: MLContext | None = None) -> "Model":
    """Read an ONNX model from a path, bytes or a ModelProto, to run on `context` or else on a new one.

    Raises NotSupportedError, which names every node at fault, if WebNN cannot compute the model exactly.
    """
    if context is not None and not isinstance(context, MLContext):
        raise TypeError(f"context must be an MLContext, not {type(context).__name__}")
    graph = read(model)
    support.check(graph)
    return Model(graph, context or ml.create_context())


class Model:
    """An ONNX model on a context. `load` makes one. Threads may share it, and take turns."""

    def __init__(self, graph: OnnxGraph, context: MLContext) -> None:
        self.context = context
        self._graph, self._weights, self._lock = graph, SharedWeights(context), Lock()
        self._compiled: list[_Compiled] = []  # the most recently used first

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {port}" for name, port in side.items()) for side in (self.inputs, self.outputs)
        )
        return f"<Model ({inputs}) -> ({outputs})>"

    @property
    def inputs(self) -> dict[str, Port]:
        """The `dtype` and `shape` of each input that a run needs. An open dimension is a name."""
        return {name: port for name, port in self._graph.inputs.items() if name not in self._graph.weights}

    @property
    def outputs(self) -> dict[str, Port]:
        """The same of each output."""
        return dict(self._graph.outputs)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """Compute all outputs, by name. The first run with each set of shapes compiles a graph."""
        arrays = feeds.checked(self._graph, inputs)
        with self._lock:
            return self._compile(arrays).run(arrays)

    def prepare(self, inputs: Mapping[str, Any]) -> MLGraph | None:
        """Compile now for inputs like these. Return the graph, or None if there is nothing to compute."""
        arrays = feeds.checked(self._graph, inputs)
        with self._lock:
            return self._compile(arrays).graph

    def profile(self, inputs: Mapping[str, Any]) -> list[float]:
        """Return the seconds that each kernel of `prepare(inputs).inspect()` takes, as `MLContext.profile` does."""
        arrays = feeds.checked(self._graph, inputs)
        with self._lock:
            return self._compile(arrays).profile(arrays)

    def _compile(self, arrays: dict[str, Array]) -> "_Compiled":
        compiled = next((each for each in self._compiled if each.suits(arrays)), None)
        if compiled is None:
            try:
                compiled = _Compiled(self._graph, self.context, self._weights, arrays)
            except NotSupportedError as error:
                if cause := feeds.disagreement(self._graph, arrays):
                    raise TypeError(cause) from error
                raise
        self._compiled = [compiled, *(each for each in self._compiled if each is not compiled)][:KEPT_GRAPHS]
        return compiled


class _Compiled:
    """The graph for one set of shapes, with its tensors."""

    def __init__(self, graph: OnnxGraph, context: MLContext, weights: SharedWeights, arrays: dict[str, Array]) -> None:
        self._context, self._shapes = context, _shapes(arrays)
        builder = MLGraphBuilder(context)
        translation = translate(graph, builder, self._shapes, arrays, weights)
        weights.release_host_copies()
        self.graph = builder.build(translation.outputs) if translation.outputs else None
        self._inputs = {
            name: context.create_tensor(data_type=operand.data_type, shape=operand.shape, writable=True)
            for name, operand in translation.inputs.items()
        }
        self._outputs = {
            name: context.create_tensor(data_type=operand.data_type, shape=operand.shape, readable=True)
            for name, operand in translation.outputs.items()
        }
        if not translation.assumed and graph.has_one_set_of_shapes:
            weights.release_tensors()
        self._translation = translation._replace(inputs={}, outputs={})  # operands keep their whole graph in memory

    def suits(self, arrays: dict[str, Array]) -> bool:
        assumed = self._translation.assumed.items()
        return _shapes(arrays) == self._shapes and all(arrays[name].tobytes() == was.tobytes() for name, was in assumed)

    def run(self, arrays: dict[str, Array]) -> dict[str, Array]:
        if self.graph:
            self._context.dispatch(self.graph, self._write(arrays), self._outputs)
        for name, messages in self._translation.errors.items():
            if number := int(self._read(name)):
                raise OutOfRangeError(messages[number - 1])
        return {name: self._read(name).astype(dtype, copy=False) for name, dtype in self._translation.dtypes.items()}

    def profile(self, arrays: dict[str, Array]) -> list[float]:
        return self._context.profile(self.graph, self._write(arrays), self._outputs) if self.graph else []

    def _write(self, arrays: dict[str, Array]) -> dict[str, MLTensor]:
        for name, allowed, node in self._translation.input_checks:
            allowed.check(f"node {node!r}: input {name!r}", arrays[name])
        for name, tensor in self._inputs.items():
            self._context.write_tensor(tensor, stored(arrays[name]))
        return self._inputs

    def _read(self, name: str) -> Array:
        if name in self._translation.known:
            return self._translation.known[name].copy()
        array: Array = self._context.read_tensor(self._outputs[name])
        return array


def _shapes(arrays: dict[str, Array]) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}
