"""MLGraphBuilder: the leaves of a graph, and `build`. The operators are in `webnn_py.ops`."""

from collections import Counter
from collections.abc import Coroutine, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import InvalidStateError
from ..ir.graph import Graph
from ..ir.movement import scalar
from ..ir.node import Constant, Input, Node
from ..ir.types import Descriptor, from_bytes
from ..ops import StandardOps, arguments
from ..ops.arguments import DataTypeLike
from ..ops.checks import number_of_type
from ..ops.declare import blame, blame_from_title
from ..ops.limits import ANY
from ..promise import Promise, resolved
from ..runtime.ledger import Buffer
from .context import MLContext
from .data import constant_data, describe
from .graph import MLGraph
from .promising import promising
from .tensor import MLTensor

# Equal constants of up to this many bytes become one node, so that what each layer computes from them is done once.
_LARGEST_COMPARED = 2**10


class MLGraphBuilder(StandardOps):
    """Builds one graph for a context."""

    def __init__(self, context: MLContext) -> None:
        arguments.instance(MLContext, "an MLContext")(context, "MLGraphBuilder: context")
        context._backend.check_alive()
        super().__init__()
        self._context = context
        self._input_names: Counter[str] = Counter()
        self._constants: list[Promise[Buffer] | MLTensor] = []
        self._small: dict[tuple[Descriptor, bytes], Node] = {}
        self._built = False

    def __repr__(self) -> str:
        built = ", built" if self._built else ""
        return f"<{type(self).__name__} inputs={list(self._input_names)} operators={self._operator_count}{built}>"

    def input(self, name: str, *, data_type: DataTypeLike, shape: Sequence[int]) -> Node:
        """Declare a tensor that each run supplies under `name`.

        `data_type` is a name or a NumPy type, and `shape` its dimensions.
        """
        self._check_open()
        with blame(f"input {name!r}"):
            if not arguments.text(name, "name"):
                raise TypeError("the name must not be empty")
            node = Input(*describe(data_type, shape), (), name)
        self._input_names[name] += 1
        return self._hand_out(node)

    def constant(
        self,
        source: Any,
        value: float | None = None,
        /,
        *,
        data_type: DataTypeLike | None = None,
        shape: Sequence[int] | None = None,
    ) -> Node:
        """Add a constant: `constant(array)`, `constant(tensor)` or `constant("float32", 0.5)`.

        `source`: any data that `MLContext.compute` takes, which is copied now; a constant tensor, which is never
            copied; or a data type.
        `value`: after a data type, the number that fills the constant.
        `data_type`: a name or a NumPy type. Numbers, lists and bytes need it, and an array has its own.
        `shape`: by default that of the data. Bytes need it, and a flat array or list may be given one.
        """
        self._check_open()
        with blame("constant"):
            if isinstance(source, str) or arguments.is_numpy_type(source):
                descriptor = describe(arguments.one_of(source, "data_type", ANY.data_types), _given(shape, ()))
                _check_keywords(descriptor, data_type, shape)
                number = number_of_type(arguments.number(value, "value"), "value", descriptor.data_type)
                return self._hand_out(scalar(number, *descriptor))
            if value is not None:
                raise TypeError("data_type and shape must be given by keyword")
            if isinstance(source, MLTensor):
                self._context._own(source)._use(usage="constant", gone=TypeError)
                _check_keywords(source._descriptor, data_type, shape)
                return self._hand_out(self._stored(source._descriptor, source))
            descriptor, data = constant_data(source, data_type, shape)
            if max(descriptor.shape, default=1) == 1:
                return self._hand_out(scalar(from_bytes(bytes(data), descriptor.data_type), *descriptor))
            if descriptor.byte_length > _LARGEST_COMPARED:
                return self._hand_out(self._stored(descriptor, self._context._backend.constant(data)))
            if (key := (descriptor, bytes(data))) not in self._small:
                self._small[key] = self._stored(descriptor, self._context._backend.constant(data))
            return self._hand_out(self._small[key])

    def build(self, outputs: Mapping[str, Node]) -> MLGraph:
        """Compile the graph that computes `outputs`, which maps names to operands.

        Unless this raises TypeError, the builder is used up.
        """
        return self._build(outputs).wait()

    def build_async(self, outputs: Mapping[str, Node]) -> Coroutine[Any, Any, MLGraph]:
        """Like `build`, but awaitable."""
        return self._build(outputs).awaited()

    def export(self, outputs: Mapping[str, Node], folder: str | PathLike[str]) -> None:
        """In place of `build`, write a `folder` whose index.mjs computes `outputs` in any page, with no Python.

        It replaces an earlier export there, and nothing else. Once it has succeeded, the builder is used up.
        """
        from ..export.folder import export  # which the shim's pages do not download

        self._check_open()
        with blame("export"), blame_from_title(type(self)):
            results = self._checked_outputs(outputs)
            self._check_leaves(results)
            uploads, read = self._uploads(), self._context._backend.read
            export(results, self._input_names, lambda number: bytes(read(uploads[number].wait()).wait()), Path(folder))
        self._built, self._constants = True, []

    @promising("build")
    async def _build(self, outputs: Mapping[str, Node]) -> MLGraph:
        self._check_open()
        with blame("build"):
            results = self._checked_outputs(outputs)
            self._check_leaves(results)
            uploads, names, context = self._uploads(), set(self._input_names), self._context
            self._built, self._constants = True, []
            with blame_from_title(type(self)):
                plan = await context._unless_lost(context._backend.compile(results))
            program = await context._unless_lost(context._backend.load(plan, uploads))
        return MLGraph(context._backend, program, plan.inputs, plan.outputs, names - plan.inputs.keys())

    def _check_open(self) -> None:
        if self._built:
            raise InvalidStateError("this builder has already built its graph: make another")
        self._context._backend.check_alive()

    def _checked_outputs(self, outputs: Mapping[str, Node]) -> dict[str, Node]:
        if not isinstance(outputs, Mapping) or not outputs:
            raise TypeError("outputs must map at least one name to an operand")
        for name, operand in outputs.items():
            if not arguments.text(name, "an output's name"):
                raise TypeError("an output's name must not be empty")
            self._take_in(arguments.operand(operand, f"output {name!r}"), f"output {name!r}")
            if not operand.label:
                raise TypeError(f"output {name!r} is an input or a constant: pass it through identity()")
        return {name: operand.source for name, operand in outputs.items()}

    def _check_leaves(self, results: Mapping[str, Node]) -> None:
        """Repeated names, destroyed tensors and other builders' leaves matter only if an output depends on them.

        Only an op set can bring in the last, by using an operand that is none of its arguments.
        """
        tensors = {number: held for number, held in enumerate(self._constants) if isinstance(held, MLTensor)}
        repeats = max(self._input_names.values(), default=1) > 1
        if type(self) is MLGraphBuilder and not repeats and not any(each._destroyed for each in tensors.values()):
            return
        graph = Graph.of(results.values())
        if not self._leaves.issuperset([*graph.inputs, *graph.constants]):
            raise TypeError("an operator used an operand that was not returned by a method of this builder")
        for name, count in Counter(node.name for node in graph.inputs).items():
            if count > 1:
                raise TypeError(f"two inputs that the outputs depend on are both named {name!r}")
        for node in graph.constants:
            if node.number in tensors:
                tensors[node.number]._use("a constant tensor", gone=TypeError)

    def _uploads(self) -> dict[int, Promise[Buffer]]:
        return {
            number: resolved(held._use()) if isinstance(held, MLTensor) else held
            for number, held in enumerate(self._constants)
            if not (isinstance(held, MLTensor) and held._destroyed)
        }

    def _stored(self, descriptor: Descriptor, held: Promise[Buffer] | MLTensor) -> Node:
        self._constants.append(held)
        return Constant(*descriptor, (), len(self._constants) - 1)


def _given(shape: Sequence[int] | None, default: Sequence[int]) -> Sequence[int]:
    return default if shape is None else shape


def _check_keywords(descriptor: Descriptor, data_type: DataTypeLike | None, shape: Sequence[int] | None) -> None:
    wanted = describe(data_type or descriptor.data_type, _given(shape, descriptor.shape))
    if wanted != descriptor:
        raise TypeError(f"data_type and shape say {wanted}, but the constant is {descriptor}")
