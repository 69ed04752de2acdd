"""MLGraphBuilder: the leaves of a graph, and `build`. The operators are in `webnn_py.ops`."""

from collections.abc import Coroutine, Mapping, Sequence
from typing import Any

from ..backend import Buffer
from ..errors import InvalidStateError
from ..ir.graph import Graph, ordered, spread_labels
from ..ir.movement import scalar
from ..ir.node import Node
from ..ir.types import DataType, from_bytes
from ..ops import StandardOps, arguments
from ..ops.checks import number_of_type
from ..ops.declare import blame
from ..ops.limits import STORABLE
from ..promise import eager
from .context import MLContext
from .data import Descriptor, constant_data, describe
from .graph import MLGraph
from .tensor import MLTensor


class MLGraphBuilder(StandardOps):
    """Builds one graph for a context."""

    def __init__(self, context: MLContext) -> None:
        arguments.instance(MLContext, "an MLContext")(context, "MLGraphBuilder: context")
        context._backend.check_alive()
        super().__init__(context._backend.max_tensor_bytes)
        self._context, self._backend = context, context._backend
        self._inputs: dict[Node, str] = {}
        self._constants: dict[Node, Buffer | MLTensor] = {}
        self._built = False

    def input(self, name: str, *, data_type: DataType, shape: Sequence[int]) -> Node:
        """Declare a tensor that each dispatch supplies."""
        self._check_open()
        with blame(f"input {name!r}"):
            if not arguments.text(name, "name"):
                raise TypeError("the name must not be empty")
            node = Node("input", *describe(data_type, shape, self._max_bytes))
        self._inputs[node] = name
        return self._leaf(node)

    def constant(
        self,
        source: Any,
        value: float | None = None,
        /,
        *,
        data_type: DataType | None = None,
        shape: Sequence[int] | None = None,
    ) -> Node:
        """Add a constant: `constant(array)`, `constant(tensor)` or `constant("float32", 0.5)`.

        An array is copied now. Lists need `data_type`, and bytes need `shape` too. A tensor is never copied.
        """
        self._check_open()
        with blame("constant"):
            if isinstance(source, str):
                named = arguments.one_of(source, "data_type", STORABLE.data_types)
                return self._leaf(scalar(number_of_type(arguments.number(value, "value"), "value", named), named))
            if value is not None:
                raise TypeError("data_type and shape must be given by keyword")
            if isinstance(source, MLTensor):
                self._context._own(source)._use(usage="constant", gone=TypeError)
                return self._stored(source._descriptor, source)
            descriptor, data = constant_data(source, data_type, shape, self._max_bytes)
            if all(size == 1 for size in descriptor.shape):
                return self._leaf(scalar(from_bytes(bytes(data), descriptor.data_type), *descriptor))
            return self._stored(descriptor, self._backend.allocate(len(data), "constants", data))

    def build(self, outputs: Mapping[str, Node]) -> MLGraph:
        """Compile the graph that computes `outputs`. Unless this raises TypeError, the builder is used up."""
        return self._build(outputs).wait()

    def build_async(self, outputs: Mapping[str, Node]) -> Coroutine[Any, Any, MLGraph]:
        """Like `build`."""
        return self._build(outputs).awaited()

    @eager
    async def _build(self, outputs: Mapping[str, Node]) -> MLGraph:
        self._check_open()
        with blame("build"):
            self._check_outputs(outputs)
            order = ordered(outputs.values())
            inputs: dict[str, Node] = {}
            for node in order:
                if node in self._inputs and inputs.setdefault(self._inputs[node], node) is not node:
                    raise TypeError(f"two inputs that the outputs depend on are both named {self._inputs[node]!r}")
            constants = {node: self._memory(node) for node in order if node in self._constants}
        labels = spread_labels(order, {node: label for node, label in self._operands.items() if label})
        graph = Graph(list(inputs.values()), [], list(outputs.values()), labels)
        signature = _descriptors(inputs), _descriptors(outputs), set(self._inputs.values()) - set(inputs)
        self._built, self._operands, self._inputs, self._constants = True, {}, {}, {}
        with blame("build"):
            return MLGraph(await self._context._unless_lost(self._backend.compile(graph, constants)), *signature)

    def _check_open(self) -> None:
        if self._built:
            raise InvalidStateError("this builder has already built its graph: make another")
        self._backend.check_alive()

    def _check_outputs(self, outputs: Mapping[str, Node]) -> None:
        if not isinstance(outputs, Mapping) or not outputs:
            raise TypeError("outputs must map at least one name to an operand")
        for name, node in outputs.items():
            if not arguments.text(name, "an output's name"):
                raise TypeError("an output's name must not be empty")
            self._check_own(arguments.operand(node, f"output {name!r}"), f"output {name!r}")
            if not self._operands[node]:
                raise TypeError(f"output {name!r} is an input or a constant: pass it through identity()")

    def _leaf(self, node: Node) -> Node:
        self._operands[node] = ""
        return node

    def _stored(self, descriptor: Descriptor, memory: Buffer | MLTensor) -> Node:
        node = Node("constant", *descriptor)
        self._constants[node] = memory
        return self._leaf(node)

    def _memory(self, node: Node) -> Buffer:
        memory = self._constants[node]
        return memory._use("a constant tensor", gone=TypeError) if isinstance(memory, MLTensor) else memory


def _descriptors(nodes: Mapping[str, Node]) -> dict[str, Descriptor]:
    return {name: Descriptor(node.data_type, node.shape) for name, node in nodes.items()}
