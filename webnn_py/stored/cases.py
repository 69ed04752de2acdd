"""Write an export's plan: its ranges and states, the cases that cover them, and the run stages of each case.

docs/export.md defines the format.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from ..compiler.constants import Derived
from ..compiler.open.graph import OpenPlan
from ..compiler.open.state import held_as
from ..compiler.open.tracing import State, Trace
from ..compiler.plan import Stage
from ..ir.expressions import Expression, Factor
from ..ir.sizes import Condition, expression_of
from ..ir.types import DataType, Descriptor, Shape
from .format import Json, Numbering, Place, to_bytes


class Port(NamedTuple):
    """An input or an output, whose open dimensions have names."""

    data_type: DataType
    dimensions: tuple[int | str, ...]

    def __str__(self) -> str:
        return f"{self.data_type} [{', '.join(map(str, self.dimensions))}]"


@dataclass(frozen=True)
class Signature:
    """What a page may give an export."""

    inputs: Mapping[str, Port]  # all but the states, even those that nothing reads
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    states: Mapping[str, State] = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)  # for an input of one bool, the name that takes its value

    @cached_property
    def rooms(self) -> dict[str, Shape]:
        """The shape of each state's buffer."""
        tops = {name: high for name, (_, high) in self.ranges.items()}
        return {name: tuple(max(size, 1) for size in state.shape(tops)) for name, state in self.states.items()}

    @cached_property
    def held(self) -> set[str]:
        """The names that states have and no input does, such as the length of a cache."""
        given = {size for port in self.inputs.values() for size in port.dimensions}
        sizes = {size for state in self.states.values() for size in state.dimensions}
        return {size for size in sizes - given if isinstance(size, str)}

    @property
    def domain(self) -> dict[str, tuple[int, int]]:
        """The range of every name that a condition may have."""
        return {**self.ranges, **dict.fromkeys(self.flags.values(), (0, 1))}


class Note(NamedTuple):
    """What an export needs to know of a trace, beside its graph."""

    errors: Mapping[str, Sequence[str]]  # the messages of each output that reports a failed run
    empty: Mapping[str, Descriptor]  # the outputs that have no elements, and so are not in the graph


class Case(NamedTuple):
    """The graph for all sizes that meet some conditions, or why they have none."""

    conditions: list[Condition]
    trace: Trace | None  # with a Note
    refusal: Exception | None


class Compiled(NamedTuple):
    """All that one device needs. The plans, in the order of their cases, have one set-up and one set of constants."""

    kind: str
    needs: dict[str, int]
    setup: list[tuple[Stage[Any], list[Derived]]]
    plans: list[OpenPlan[Any]]


_LONGEST_REFUSAL = 400  # characters


def inputs_of(signature: Signature, cases: Sequence[Case]) -> dict[str, Port]:
    """List the inputs that a run needs: for their elements, or for a size that no other has."""
    read = {node.name for case in cases if case.trace for node in case.trace.graph.graph.inputs}
    read.update(_flags_tested(signature, cases))
    known = {size for name, port in signature.inputs.items() if name in read for size in port.dimensions}
    return {
        name: port
        for name, port in signature.inputs.items()
        if name in read or any(isinstance(size, str) and size not in known for size in port.dimensions)
    }


def outputs_of(signature: Signature, cases: Sequence[Case]) -> dict[str, Port]:
    """List the outputs that a page gets. A size that varies is spelled as the most general case has it."""
    traces = [case.trace for case in cases if case.trace]
    hidden = {state.output for state in signature.states.values()}.union(*(each.note.errors for each in traces))
    results = [_results(each) for each in traces]

    def spelled(sizes: Sequence[int]) -> int | str:
        expressions = list(dict.fromkeys(map(expression_of, sizes)))
        general = max(expressions, key=lambda each: len(each.names))
        return str(general) if general.names else general.constant if len(expressions) == 1 else "?"

    return {
        name: Port(data_type, tuple(map(spelled, zip(*(each[name].shape for each in results), strict=False))))
        for name, (data_type, _) in results[0].items()
        if name not in hidden
    }


def write_cases(
    signature: Signature,
    cases: Sequence[Case],
    counts: Sequence[int],
    compiled: Compiled,
    places: Sequence[Place],
    file_of: Callable[[bytes], Json],
) -> bytes:
    """`counts` says how many of the plans each case has. If there are several, `file_of` stores each apart."""
    numbering = Numbering(compiled.setup, [each.plan.run for each in compiled.plans], dict(enumerate(places)))
    plans, inputs = iter(compiled.plans), inputs_of(signature, cases)
    flags = {name: {"flag": signature.flags[name]} for name in _flags_tested(signature, cases)}

    def write_run(case: Case, plan: OpenPlan[Any]) -> Json:
        stage = {
            "inputs": [{"name": name, "size": port.byte_length} for name, port in plan.plan.inputs.items()],
            "outputs": [{"name": name, "size": port.byte_length} for name, port in plan.plan.outputs.items()],
            "sizes": list(map(write_expression, plan.sizes)),
            "inPlace": sorted(plan.in_place),
            **numbering.write_stage(plan.plan.run),
        }
        conditions = [write_condition(each) for each in plan.conditions if each not in case.conditions]
        return {"conditions": conditions, **(file_of(to_bytes(stage)) if len(compiled.plans) > 1 else stage)}

    def write_case(case: Case, count: int) -> Json:
        conditions = list(map(write_condition, case.conditions))
        if case.trace is None:
            return {"conditions": conditions, "refusal": _shortened(str(case.refusal))}
        runs = [write_run(case, next(plans)) for _ in range(count)]
        return {"conditions": conditions, "outputs": _write_results(case.trace), "runs": runs}

    document = {
        "dimensions": [{"name": name, "low": low, "high": high} for name, (low, high) in signature.ranges.items()],
        "inputs": [_write_port(name, port) | flags.get(name, {}) for name, port in inputs.items()],
        "unusedInputs": sorted(signature.inputs.keys() - inputs.keys()),
        "outputs": [_write_port(*each) for each in outputs_of(signature, cases).items()],
        "states": [_write_state(name, state, signature.rooms[name]) for name, state in signature.states.items()],
        **numbering.write_setup(),
        "kept": numbering.kept,
        "cases": [write_case(*each) for each in zip(cases, counts, strict=True)],
    }
    return to_bytes(document)


def write_expression(expression: Expression) -> Any:
    """A number, a name, or a list of an operator and its operands."""

    def applied(operator: str, operands: list[Any]) -> Any:
        return operands[0] if len(operands) == 1 else [operator, *operands]

    def write_factor(factor: Factor) -> Any:
        return factor.name or [
            "//",
            *(write_expression(Expression(each)) for each in (factor.dividend, factor.divisor)),
        ]

    terms = [
        applied("*", [*([] if monomial and by == 1 else [by]), *map(write_factor, monomial)])
        for monomial, by in expression.terms
    ]
    return applied("+", terms or [0])


def write_condition(condition: Condition) -> Json:
    ends = {name: int(end) for name, end in {"low": condition.low, "high": condition.high}.items() if abs(end) < inf}
    excluded = {"excluded": sorted(condition.excluded)} if condition.excluded else {}
    return {"of": write_expression(condition.expression), **ends, **excluded}


def _shortened(refusal: str) -> str:
    """A model's refusal may list every input before it gives its reasons, one to a line."""
    lines = refusal.splitlines()
    return refusal if len(refusal) <= _LONGEST_REFUSAL else lines[len(lines) > 1].strip()[:_LONGEST_REFUSAL]


def _flags_tested(signature: Signature, cases: Sequence[Case]) -> list[str]:
    tested = {name for case in cases for condition in case.conditions for name in condition.expression.names}
    return [name for name, flag in signature.flags.items() if flag in tested]


def _results(traced: Trace) -> dict[str, Descriptor]:
    return {**traced.graph.outputs, **traced.note.empty}


def _write_results(traced: Trace) -> list[Json]:
    errors = traced.note.errors
    return [
        {"name": name, "dataType": data_type, "shape": [write_expression(expression_of(size)) for size in shape]}
        | ({"errors": list(errors[name])} if name in errors else {})
        for name, (data_type, shape) in _results(traced).items()
    ]


def _write_port(name: str, port: Port) -> Json:
    return {"name": name, "dataType": port.data_type, "shape": port.dimensions}


def _write_state(name: str, state: State, room: Shape) -> Json:
    size = Descriptor(held_as(state.data_type), room).byte_length
    return {"name": name, "output": state.output, "shape": state.dimensions, "room": room, "size": size}
