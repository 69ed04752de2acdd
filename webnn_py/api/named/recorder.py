"""The builder's side: what can be known of a call before there are sizes.

There are no shape rules here. The operator's own method runs on stand-ins, along each path that sizes could take.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from math import prod
from typing import Any, NamedTuple

from ...ir.exploring import Path, agreed, explore
from ...ir.expressions import Expression
from ...ir.graph import ordered
from ...ir.node import Input, Node, Scalar
from ...ir.shape_arithmetic import MOST_ELEMENTS
from ...ir.sizes import Size, expression_of
from ...ir.types import DataType, Descriptor
from ...ops import StandardOps, arguments
from ...ops.declare import Declaration, OpSet, declarations, map_nested
from ...ops.limits import STORABLE, check_size
from ...ops.operand import MLOperand
from ...runtime.named import NamedGraph
from ..draft import GraphDraft
from .calls import Call, Calls, Port, Slot, behind, flattened
from .recording import Recording

_SHAPES_ONLY = frozenset(declarations(StandardOps).values())  # the operators that never look at an operand's values


class Outline(NamedTuple):
    """What is known of a slot. Names are spelled in quotes, as messages show a user's text."""

    data_type: DataType
    dimensions: tuple[Expression, ...] | None  # unless the rank depends on sizes too
    from_data: bool  # or else its values follow from shapes and constants
    identity: Hashable  # equal for two slots only if no call can tell them apart


class NamedOperand(MLOperand):
    """An operand that depends on an input with a named dimension. What sizes decide of it is a name, or None."""

    __slots__ = ("slot",)

    def __init__(self, slot: Slot, data_type: DataType, shape: Any, owner: Any, computed: bool) -> None:
        self.slot, self.data_type, self.shape, self.owner, self.computed = slot, data_type, shape, owner, computed
        unknown: Any = None
        self.rank = unknown if shape is None else len(shape)
        self.size = unknown if shape is None or any(isinstance(size, str) for size in shape) else prod(shape)

    def __repr__(self) -> str:
        return f"<MLOperand {Descriptor(self.data_type, self.shape)}>"

    def __getattr__(self, name: str) -> Any:
        if name == "node":
            raise TypeError("an operand with named dimensions must be an argument of the operator that uses it")
        raise AttributeError(name)


class Recorder:
    """A builder has one from its first named dimension on."""

    def __init__(self) -> None:
        self._ports: dict[Slot, Port] = {}
        self._makers: dict[Slot, tuple[int, Call]] = {}
        self._outlines: dict[Slot, Outline] = {}
        self._names: dict[Expression, str] = {}
        self._inferred: dict[Hashable, Any] = {}  # since each layer of a model makes the same calls
        self._serials = count(1)

    def input(self, draft: GraphDraft, name: str, data_type: object, shape: Sequence[int | str]) -> MLOperand:
        port = Port(name, arguments.one_of(data_type, "data_type", STORABLE.data_types), tuple(shape))
        check_size(port.data_type, tuple(1 if isinstance(size, str) else size for size in shape), "the least tensor")
        dimensions = tuple(Expression.named(repr(x)) if isinstance(x, str) else Expression.of(x) for x in shape)
        self._names |= {spelled: size for spelled, size in zip(dimensions, shape, strict=True) if isinstance(size, str)}
        operand = self._operand(draft, Outline(port.data_type, dimensions, True, (port.data_type, dimensions)), False)
        self._ports[operand.slot] = port
        return operand

    def record(self, builder: OpSet, declaration: Declaration, given: Mapping[str, Any]) -> Any:
        """Check and record a call, and return its operands. If it takes no slot, return None."""
        draft = builder.internal
        if not any(isinstance(each, NamedOperand) for each in flattened(given.values())):
            return None

        def held(operand: MLOperand) -> object:  # Another builder's is left for the operator to refuse.
            if operand.owner is not draft.owner:
                return operand
            return operand.slot if isinstance(operand, NamedOperand) else operand.node

        call = Call(declaration, {name: map_nested(held, MLOperand, value) for name, value in given.items()}, [])
        key = self._identity(call)
        if key not in self._inferred:
            self._inferred[key] = self._infer(builder, call)
        draft.count_operators(1)
        operands = map_nested(lambda outline: self._operand(draft, outline, True), Outline, self._inferred[key])
        call.results = [operand.slot for operand in flattened([operands])]
        self._makers |= dict.fromkeys(call.results, (next(self._serials), call))
        return operands

    def recording(self, draft: GraphDraft, outputs: Mapping[str, MLOperand]) -> Recording | None:
        """Check the outputs of a build, and return all that they depend on, unless that has no named dimension."""
        draft.check_outputs(outputs)
        results = {name: x.slot if isinstance(x, NamedOperand) else x.node for name, x in outputs.items()}
        slots = [each for each in results.values() if isinstance(each, Slot)]
        if not slots:
            return None
        calls = behind(slots, self._makers)
        used = {operand for call in calls for operand in call.operands()}
        ports = {slot: port for slot, port in self._ports.items() if slot in used}
        described = {name: Descriptor(operand.data_type, operand.shape) for name, operand in outputs.items()}
        return Recording(draft, Calls(ports, calls, results, described))

    def graph(self, draft: GraphDraft, outputs: Mapping[str, MLOperand]) -> NamedGraph | None:
        recording = self.recording(draft, outputs)
        return recording.graph() if recording else None

    def _operand(self, draft: Any, outline: Outline, computed: bool) -> NamedOperand:
        slot, dimensions = Slot(), outline.dimensions
        self._outlines[slot] = outline
        shape = None if dimensions is None else tuple(map(self._spelled, dimensions))
        return NamedOperand(slot, outline.data_type, shape, draft.owner, computed)

    def _spelled(self, size: Expression) -> int | str:
        return size.constant if size.is_constant else self._names.get(size) or str(size)

    def _identity(self, call: Call) -> Hashable:
        """Each layer has weights of its own, so constants are told apart only where their values could matter."""
        reads_data = any(isinstance(x, Slot) and self._outlines[x].from_data for x in call.operands())
        by_shape = reads_data and call.declaration in _SHAPES_ONLY

        def identity(value: Any) -> Any:
            if isinstance(value, Slot):
                return self._outlines[value].identity
            if isinstance(value, Node) and (by_shape or value.size > MOST_ELEMENTS):
                return Node, value.data_type, value.shape
            if isinstance(value, Scalar):
                return Scalar, value.data_type, value.shape, value.value
            return tuple(map(identity, value)) if isinstance(value, tuple) else (type(value), value)

        return call.declaration, *((name, identity(x)) for name, x in call.arguments.items() if name != "label")

    def _infer(self, builder: OpSet, call: Call) -> Any:
        """Outline a call's results, or raise the error that it would raise at any sizes."""
        operands = call.operands()
        hints = [size for x in operands if isinstance(x, Slot) for size in self._outlines[x].dimensions or ()]
        numbers = [*flattened(x.shape for x in operands if isinstance(x, Node)), *flattened(call.arguments.values())]
        likely = [*(x.constant for x in hints if x.is_constant), *(x for x in numbers if type(x) is int)]
        chain = [] if call.declaration in _SHAPES_ONLY else self._chain(call)
        survivors = explore(lambda path: self._attempt(builder, path, chain, call), likely)

        paths, (first, _) = [path for path, _ in survivors], survivors[0][1]
        results = [list(flattened([result])) for _, (result, _) in survivors]
        if len({tuple(x.data_type for x in each) for each in results}) > 1:
            raise call.declaration.refusal(call.arguments, "the number and types of its outputs depend on sizes")
        from_data = any(reads_data for _, (_, reads_data) in survivors)
        outlines = iter([self._outline(call, paths, alike, hints, from_data) for alike in zip(*results, strict=True)])
        return map_nested(lambda _: next(outlines), MLOperand, first)

    def _chain(self, call: Call) -> list[Call]:
        """List the calls that compute the values of those arguments that follow from shapes."""
        makers: dict[Slot, tuple[int, Call]] = {}
        reached = call.operands()
        for slot in reached:  # It grows meanwhile.
            if isinstance(slot, Slot) and slot not in makers and not self._outlines[slot].from_data:
                makers[slot] = self._makers[slot]
                reached += makers[slot][1].operands()
        return behind(makers, makers)

    def _attempt(self, builder: OpSet, path: Path, chain: list[Call], call: Call) -> tuple[Any, bool]:
        """Make a call along one path. Also tell whether its results read data."""
        known: dict[Slot, MLOperand] = {}
        data: set[Node] = set()

        def operand_of(slot: Slot) -> MLOperand:
            if slot not in known:
                known[slot] = MLOperand(self._stand_in(slot, path, call))
                if self._outlines[slot].from_data:
                    data.add(known[slot].node)
            return known[slot]

        with builder.internal.trying():
            for earlier in chain:
                known.update(zip(earlier.results, flattened([earlier.make(builder, operand_of)]), strict=True))
            result = call.make(builder, operand_of)
        nodes = [operand.node for operand in flattened([result])]
        for node in nodes:
            try:
                check_size(node.data_type, tuple(1 if isinstance(x, Size) else x for x in node.shape), "the output")
            except TypeError as error:
                raise call.declaration.refusal(call.arguments, str(error)) from None
        return result, not data.isdisjoint(ordered(nodes, lambda node: not node.label))

    def _stand_in(self, slot: Slot, path: Path, call: Call) -> Node:
        data_type, dimensions, _, _ = self._outlines[slot]
        if dimensions is None:
            limits = next((call.declaration.limits[n] for n, x in call.arguments.items() if x is slot), STORABLE)
            rank = path.pick(range(limits.min_rank, limits.max_rank + 1))
            number, maker = self._makers[slot]
            title = f"{maker.declaration.name}#{number}.{maker.results.index(slot)}"
            dimensions = tuple(Expression.named(f"{title}[{axis}/{rank}]") for axis in range(rank))
        for size in dimensions:
            for name in sorted(size.names):
                path.size(name)
            path.limit(size, low=1)
        return Input(data_type, tuple(x.constant if x.is_constant else Size(x, path) for x in dimensions), (), "")

    def _outline(
        self, call: Call, paths: list[Path], operands: Sequence[MLOperand], hints: list[Expression], from_data: bool
    ) -> Outline:
        """Keep what all paths say of one result. A dimension that they do not agree on gets a name of its own."""
        data_type = operands[0].data_type
        if len({operand.rank for operand in operands}) > 1:
            return Outline(data_type, None, from_data, object())
        dimensions = tuple(
            agreed(list(zip(paths, map(expression_of, sizes), strict=True)), hints)
            or Expression.named(f"{call.declaration.name}#{next(self._serials)}")
            for sizes in zip(*(operand.shape for operand in operands), strict=True)
        )
        return Outline(data_type, dimensions, from_data, (data_type, dimensions) if from_data else object())


def named_input(draft: GraphDraft, name: str, data_type: object, shape: Sequence[int | str]) -> MLOperand:
    if draft.composing:
        raise TypeError("an operator cannot declare an input with a named dimension")
    if not isinstance(draft.recorder, Recorder):
        draft.recorder = Recorder()
    return draft.recorder.input(draft, name, data_type, shape)


def recording_of(draft: GraphDraft, outputs: Mapping[str, MLOperand]) -> Recording | None:
    """Return what these outputs depend on, if any of it has a named dimension."""
    return draft.recorder.recording(draft, outputs) if isinstance(draft.recorder, Recorder) else None
