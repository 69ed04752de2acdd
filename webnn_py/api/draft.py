"""What a builder has gathered so far, and how that becomes a graph."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Protocol

from ..errors import InvalidStateError, blame
from ..host.data import Bytes
from ..ir.graph import Graph
from ..ir.node import Constant, Node
from ..ir.types import BITS, Descriptor, from_bytes
from ..ops import arguments
from ..ops.declare import Draft, OpSet, Recorder, blame_from_title
from ..ops.operand import MLOperand
from ..promise import Promise, eager, resolved
from ..runtime.graph import BuiltGraph
from ..runtime.ledger import Buffer
from .graph import MLGraph
from .tensor import Tensor
from .webnn import Context

if TYPE_CHECKING:
    from ..runtime.named import NamedGraph

# Equal constants of up to this many bytes become one node, so that what each layer computes from them is done once.
# Their bytes stay on the host too, where shapes may be computed from them.
_LARGEST_COMPARED = 2**10

Constants = dict[int, Promise[Buffer]]  # by number


class GraphRecorder(Recorder, Protocol):
    def graph(self, draft: "GraphDraft", outputs: Mapping[str, MLOperand]) -> "NamedGraph | None":
        """Make the graph of these outputs, unless none depends on a named dimension."""


class GraphDraft(Draft):
    """The inside of an MLGraphBuilder."""

    recorder: GraphRecorder | None

    def __init__(self, builder: OpSet, context: Context, extended: bool) -> None:
        super().__init__(builder)
        self.context, self.op_set, self._extended = context, type(builder), extended
        self.input_names: Counter[str] = Counter()
        self.built = False
        self._leaves: set[Node] = set()
        self.small_constants: dict[int, bytes] = {}  # by number
        self._small: dict[tuple[Descriptor, bytes], Node] = {}
        self._constants: dict[int, Promise[Buffer] | Tensor] = {}
        self._numbers = count()

    def check_open(self) -> None:
        if self.built:
            raise InvalidStateError("this builder has already built its graph: make another")
        self.context.backend.check_alive()

    def leaf(self, node: Node) -> MLOperand:
        """Hand out an input or a constant."""
        self._leaves.add(node)
        return MLOperand(node, self.owner)

    def stored(self, descriptor: Descriptor, held: Promise[Buffer] | Tensor) -> Constant:
        """Make the node of a constant whose bytes are on the device."""
        number = next(self._numbers)
        self._constants[number] = held
        return Constant(*descriptor, (), number)

    def uploaded(self, descriptor: Descriptor, data: Bytes) -> Node:
        """Make the node of a constant from its bytes."""
        if descriptor.byte_length > _LARGEST_COMPARED:
            return self.stored(descriptor, self.context.backend.constant(data))
        if (key := (descriptor, bytes(data))) not in self._small:
            node = self._small[key] = self.stored(descriptor, self.context.backend.constant(data))
            self.small_constants[node.number] = key[1]
        return self._small[key]

    def constant_values(self, constant: Constant) -> Sequence[float] | None:
        data, width = self.small_constants.get(constant.number), BITS[constant.data_type] // 8
        if data is None or not width:
            return None
        return [from_bytes(data[start : start + width], constant.data_type) for start in range(0, len(data), width)]

    @eager
    async def build(self, outputs: Mapping[str, MLOperand]) -> MLGraph:
        self.check_open()
        backend, unless_lost = self.context.backend, self.context.unless_lost
        with blame("build"):
            if named := self.recorder and self.recorder.graph(self, outputs):
                self.close()
                for upload in named.source.constants.values():
                    await unless_lost(upload)
                return MLGraph(named)
            results, uploads = self.results(outputs), self.uploads()
            self.close()
            with blame_from_title(self.op_set):
                plan = await unless_lost(backend.compile(results))
            program = await unless_lost(backend.load(plan, uploads))
        unused = set(self.input_names) - plan.inputs.keys()
        return MLGraph(BuiltGraph(backend, program, plan.inputs, plan.outputs, unused))

    def results(self, outputs: Mapping[str, MLOperand]) -> dict[str, Node]:
        """Check the outputs of a build, and return their nodes."""
        self.check_outputs(outputs)
        results = {name: operand.node for name, operand in outputs.items()}
        self.check_leaves(results.values())
        return results

    def uploads(self) -> Constants:
        """The constants' buffers, by number."""
        return {
            number: resolved(held.use()) if isinstance(held, Tensor) else held
            for number, held in self._constants.items()
            if not (isinstance(held, Tensor) and held.destroyed)
        }

    def kept_constants(self, used: Iterable[Constant]) -> Constants:
        """Those that recorded calls need. An op set's method may use one that is none of its arguments."""
        uploads = self.uploads()
        return uploads if self._extended else {node.number: uploads[node.number] for node in used}

    def close(self) -> None:
        self.built, self._constants, self.recorder = True, {}, None

    @contextmanager
    def reopened(self, constants: Constants) -> Iterator[None]:
        """Take recorded calls again, on these constants. What they add is forgotten afterwards."""
        before = dict(vars(self))
        self.built, self.recorder, self.operator_count, self._constants = False, None, 0, dict(constants.items())
        self._leaves, self._small = set(self._leaves), dict(self._small)
        self.small_constants = dict(self.small_constants)
        try:
            yield
        finally:
            vars(self).update(before)

    def check_outputs(self, outputs: Mapping[str, MLOperand]) -> None:
        if not isinstance(outputs, Mapping) or not outputs:
            raise TypeError("outputs must map at least one name to an operand")
        for name, operand in outputs.items():
            if not arguments.text(name, "an output's name"):
                raise TypeError("an output's name must not be empty")
            if arguments.operand(operand, f"output {name!r}").owner is not self.owner:
                raise TypeError(f"output {name!r} was not returned by a method of this builder")
            if not operand.computed:
                raise TypeError(f"output {name!r} is an input or a constant: pass it through identity()")

    def check_leaves(self, results: Iterable[Node]) -> None:
        """Repeated names, destroyed tensors and other builders' leaves matter only if an output depends on them.

        Only an op set can bring in the last, by using an operand that is none of its arguments.
        """
        tensors = {number: held for number, held in self._constants.items() if isinstance(held, Tensor)}
        repeats = max(self.input_names.values(), default=1) > 1
        if not (self._extended or repeats or any(each.destroyed for each in tensors.values())):
            return
        graph = Graph.of(results)
        if not self._leaves.issuperset([*graph.inputs, *graph.constants]):
            raise TypeError("an operator used an operand that was not returned by a method of this builder")
        for name, uses in Counter(node.name for node in graph.inputs).items():
            if uses > 1:
                raise TypeError(f"two inputs that the outputs depend on are both named {name!r}")
        for node in graph.constants:
            if node.number in tensors:
                tensors[node.number].use("a constant tensor", gone=TypeError)
