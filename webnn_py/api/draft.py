"""What a builder has gathered so far, and how that becomes a graph."""

from collections import Counter
from collections.abc import Mapping

from ..errors import InvalidStateError, blame
from ..ir.graph import Graph
from ..ir.node import Constant, Node
from ..ir.types import Descriptor
from ..ops import arguments
from ..ops.declare import Draft, OpSet, blame_from_title
from ..ops.operand import MLOperand
from ..promise import Promise, eager, resolved
from ..runtime.graph import BuiltGraph
from ..runtime.ledger import Buffer
from .graph import MLGraph
from .tensor import Tensor
from .webnn import Context


class GraphDraft(Draft):
    """The inside of an MLGraphBuilder."""

    def __init__(self, builder: OpSet, context: Context, extended: bool) -> None:
        super().__init__(builder)
        self.context, self.op_set, self._extended = context, type(builder), extended
        self.input_names: Counter[str] = Counter()
        self.built = False
        self._leaves: set[Node] = set()
        self._constants: list[Promise[Buffer] | Tensor] = []

    def check_open(self) -> None:
        if self.built:
            raise InvalidStateError("this builder has already built its graph: make another")
        self.context.backend.check_alive()

    def leaf(self, node: Node) -> MLOperand:
        """Hand out an input or a constant."""
        self._leaves.add(node)
        return MLOperand(node, self.owner)

    def stored(self, descriptor: Descriptor, held: Promise[Buffer] | Tensor) -> Node:
        """Make the node of a constant whose bytes are on the device."""
        self._constants.append(held)
        return Constant(*descriptor, (), len(self._constants) - 1)

    @eager
    async def build(self, outputs: Mapping[str, MLOperand]) -> MLGraph:
        self.check_open()
        backend, unless_lost = self.context.backend, self.context.unless_lost
        with blame("build"):
            results, uploads = self.results(outputs), self.uploads()
            self.close()
            with blame_from_title(self.op_set):
                plan = await unless_lost(backend.compile(results))
            program = await unless_lost(backend.load(plan, uploads))
        unused = set(self.input_names) - plan.inputs.keys()
        return MLGraph(BuiltGraph(backend, program, plan.inputs, plan.outputs, unused))

    def results(self, outputs: Mapping[str, MLOperand]) -> dict[str, Node]:
        """Check the outputs of a build, and return their nodes."""
        if not isinstance(outputs, Mapping) or not outputs:
            raise TypeError("outputs must map at least one name to an operand")
        results = {}
        for name, operand in outputs.items():
            if not arguments.text(name, "an output's name"):
                raise TypeError("an output's name must not be empty")
            results[name] = self.node_of(arguments.operand(operand, f"output {name!r}"), f"output {name!r}")
            if not operand.computed:
                raise TypeError(f"output {name!r} is an input or a constant: pass it through identity()")
        self._check_leaves(results)
        return results

    def uploads(self) -> dict[int, Promise[Buffer]]:
        """The constants' buffers, by number."""
        return {
            number: resolved(held.use()) if isinstance(held, Tensor) else held
            for number, held in enumerate(self._constants)
            if not (isinstance(held, Tensor) and held.destroyed)
        }

    def close(self) -> None:
        self.built, self._constants = True, []

    def _check_leaves(self, results: Mapping[str, Node]) -> None:
        """Repeated names, destroyed tensors and other builders' leaves matter only if an output depends on them.

        Only an op set can bring in the last, by using an operand that is none of its arguments.
        """
        tensors = {number: held for number, held in enumerate(self._constants) if isinstance(held, Tensor)}
        repeats = max(self.input_names.values(), default=1) > 1
        if not (self._extended or repeats or any(each.destroyed for each in tensors.values())):
            return
        graph = Graph.of(results.values())
        if not self._leaves.issuperset([*graph.inputs, *graph.constants]):
            raise TypeError("an operator used an operand that was not returned by a method of this builder")
        for name, count in Counter(node.name for node in graph.inputs).items():
            if count > 1:
                raise TypeError(f"two inputs that the outputs depend on are both named {name!r}")
        for node in graph.constants:
            if node.number in tensors:
                tensors[node.number].use("a constant tensor", gone=TypeError)
