"""A finished graph with named dimensions, as the calls that make it."""

from collections import Counter
from collections.abc import Collection, Sequence
from threading import RLock
from typing import Any

from ...compiler.open.graph import settle
from ...compiler.open.tracing import Sizes, Trace
from ...errors import blame
from ...ir.graph import Graph
from ...ir.node import Input, Node
from ...ir.sizes import Assumptions
from ...ir.types import Descriptor
from ...ops.limits import check_size
from ...ops.operand import MLOperand
from ...promise import Promise
from ...runtime.ledger import Buffer
from ...runtime.named import NamedGraph
from ..draft import Constants, GraphDraft
from . import document
from .calls import Calls, Slot, flattened


class Recording:
    """It keeps its builder, since an op set's methods may use that, and its constants, which all traces share.

    The shapes in `inputs` and `outputs` are those of the operands, with names.
    """

    def __init__(self, draft: GraphDraft, recorded: Calls) -> None:
        ports, calls, results, self.outputs = self._recorded = recorded
        held = [*(operand for call in calls for operand in call.operands()), *results.values()]
        self.fixed = Graph.of(each for each in held if isinstance(each, Node))  # all that no named input reaches
        draft.check_leaves(self.fixed.outputs)
        inputs: list[Any] = [*ports.values(), *self.fixed.inputs]
        for name, count in Counter(each.name for each in inputs).items():
            if count > 1:
                raise TypeError(f"two inputs that the outputs depend on are both named {name!r}")
        self.inputs = {each.name: Descriptor(each.data_type, each.shape) for each in inputs}
        self.unused_inputs = set(draft.input_names) - self.inputs.keys()
        self.constants = draft.kept_constants(self.fixed.constants)
        self._draft, self._lock = draft, RLock()
        self._builder: Any = draft.owner()

    def tracer(self, sizes: Sizes, assumptions: Assumptions) -> Trace:
        nodes, uploads = self.results_at(sizes)
        return Trace(settle(nodes, assumptions, {}), uploads)

    def results_at(self, sizes: Sizes, states: Collection[str] = ()) -> tuple[dict[str, Node], Constants]:
        """Make the calls again, with these sizes for the names. Only the inputs that are `states` may be empty."""
        ports, calls, results, _ = self._recorded
        draft, known = self._draft, dict[Slot, MLOperand]()
        with self._lock, draft.reopened(self.constants):
            for slot, (name, data_type, dimensions) in ports.items():
                shape = tuple([sizes[each] if isinstance(each, str) else each for each in dimensions])
                with blame(f"input {name!r}"):
                    if name not in states or 0 not in shape:
                        check_size(data_type, shape, "the tensor")
                known[slot] = draft.leaf(Input(data_type, shape, (), name))
            for call in calls:
                known.update(zip(call.results, flattened([call.make(self._builder, known.__getitem__)]), strict=True))
            nodes = {name: known[each].node if isinstance(each, Slot) else each for name, each in results.items()}
            draft.check_leaves(nodes.values())
            return nodes, draft.uploads()

    def written(self) -> tuple[document.Json, list[Buffer]]:
        """Give the document that `revived` takes, and its constants."""
        constants = [self.constants[node.number].result() for node in self.fixed.constants]
        unused = {"unusedInputs": sorted(self.unused_inputs)}
        return document.write(self._draft, self._recorded, self.fixed.nodes) | unused, constants

    def graph(self) -> NamedGraph:
        return NamedGraph(self._draft.context.backend, self, self.inputs, self.outputs, self.unused_inputs)


def revived(draft: GraphDraft, written: document.Json, constants: Sequence[Promise[Buffer]]) -> NamedGraph:
    """Make a saved graph again, in the draft of a new builder."""
    draft.input_names.update(written["unusedInputs"])
    recording = Recording(draft, document.read(draft, written, constants))
    draft.close()
    return recording.graph()
