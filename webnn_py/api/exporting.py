"""Exporting a builder's graph, or any tracer's. The shim's pages do not import this."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from ..compiler.open.graph import settle
from ..compiler.open.tracing import Sizes, State, Trace, Tracer
from ..export.folder import Stored, compile_export, write_export
from ..folders import check_folder
from ..ir.graph import Graph
from ..ir.node import Node
from ..ir.sizes import LARGEST_SIZE, Assumptions
from ..ops.operand import MLOperand
from ..runtime.backend import Backend
from ..stored.cases import Note, Port, Signature
from .draft import GraphDraft
from .named.recorder import recording_of

__all__ = [
    "Extent",
    "Note",
    "Port",
    "Signature",
    "Stored",
    "compile_traced",
    "export_draft",
    "range_of",
    "write_export",
]

Extent = int | tuple[int, int]  # a dimension's one size, or its least and its most


def compile_traced(
    tracer: Tracer, signature: Signature, backend: Backend, report: Callable[[str], None] | None = None
) -> Stored:
    """Each trace has a `Note`, and has its constants on the backend."""
    return compile_export(
        tracer, signature, lambda buffer: bytes(backend.read(buffer).wait()), report or (lambda _: None)
    )


def range_of(name: str, extent: Any) -> tuple[int, int]:
    """Check what a user gave for a dimension."""
    ends = extent if isinstance(extent, tuple | list) else (extent, extent)
    if len(ends) != 2 or not all(isinstance(end, Integral) and not isinstance(end, bool) for end in ends):
        raise TypeError(f"dimension {name!r} needs a whole number, or a pair of them, not {extent!r}")
    low, high = map(int, ends)
    if not 0 <= low <= high <= LARGEST_SIZE:
        given = low if low == high else f"{low}..{high}"
        raise TypeError(f"dimension {name!r} must be within 0..{LARGEST_SIZE}, with its least size first, not {given}")
    return low, high


def export_draft(
    draft: GraphDraft,
    outputs: Mapping[str, MLOperand],
    folder: Path,
    dims: Mapping[str, Extent],
    state: Mapping[str, str],
    errors: Mapping[str, Sequence[str]],
) -> None:
    """The arguments are those of `MLGraphBuilder.export`."""
    for name, given in {"dims": dims, "state": state, "errors": errors}.items():
        if not isinstance(given, Mapping):
            raise TypeError(f"{name} must be a mapping from names, not a {type(given).__name__}")
    if recording := recording_of(draft, outputs):
        declared = {name: Port(*port) for name, port in recording.inputs.items()}
    else:
        fixed = draft.results(outputs), draft.uploads()
        declared = {node.name: Port(node.data_type, node.shape) for node in Graph.of(fixed[0].values()).inputs}
    _check_errors(errors, outputs)
    if state and len(errors) > 1:
        raise TypeError(f"a graph with states must report its errors in one output, not in {list(errors)}")
    ends = _ends(dims, declared)
    pinned = {name: low for name, (low, high) in ends.items() if low == high}
    ports = {name: _with_sizes(port, pinned) for name, port in declared.items()}
    states = _states(state, ports, outputs.keys() - errors.keys())

    def tracer(sizes: Sizes, assumptions: Assumptions) -> Trace:
        results, uploads = recording.results_at({**sizes, **pinned}, states) if recording else fixed
        for name, each in states.items():
            _check_state(name, each, results[each.output])
        if empty := [node.name for node in Graph.of(results.values()).inputs if 0 in node.shape]:
            raise TypeError(f"state {empty[0]!r} is empty, so only concat can take it")
        return Trace(settle(results, assumptions, state, next(iter(errors), "")), uploads, Note(errors, {}))

    unread = dict.fromkeys(draft.input_names, Port("float32", ()))  # A page may pass one, as anything at all.
    inputs = {name: ports.get(name, unread[name]) for name in [*ports, *unread] if name not in states}
    ranges = {name: each for name, each in ends.items() if name not in pinned}
    check_folder(folder)
    write_export(compile_traced(tracer, Signature(inputs, ranges, states), draft.context.backend), folder)


def _check_errors(errors: Mapping[str, Sequence[str]], outputs: Mapping[str, MLOperand]) -> None:
    for name, messages in errors.items():
        if name not in outputs or (outputs[name].data_type, outputs[name].shape) != ("int32", ()):
            raise TypeError(f"errors names {name!r}, which must be an output, and an int32 scalar")
        if not isinstance(messages, list | tuple) or not all(isinstance(each, str) and each for each in messages):
            raise TypeError(f"errors must have a list of messages for {name!r}, not {messages!r}")


def _ends(dims: Mapping[str, Extent], ports: Mapping[str, Port]) -> dict[str, tuple[int, int]]:
    names = list(dict.fromkeys(size for port in ports.values() for size in port.dimensions if isinstance(size, str)))
    if unknown := [name for name in dims if name not in names]:
        raise TypeError(f"dims has {unknown[0]!r}, but the inputs' named dimensions are {names}")
    if missing := [name for name in names if name not in dims]:
        raise TypeError(f"dimension {missing[0]!r} needs a size or a range, as in dims={{{missing[0]!r}: (1, 32)}}")
    return {name: range_of(name, dims[name]) for name in names}


def _with_sizes(port: Port, sizes: Sizes) -> Port:
    return Port(
        port.data_type, tuple(sizes.get(size, size) if isinstance(size, str) else size for size in port.dimensions)
    )


def _states(state: Mapping[str, str], ports: Mapping[str, Port], outputs: set[str]) -> dict[str, State]:
    states: dict[str, State] = {}
    for output, name in state.items():
        if output not in outputs or name not in ports:
            raise TypeError(
                f"state must map outputs, of {sorted(outputs)}, to inputs, of {list(ports)}: not {output!r} to {name!r}"
            )
        if name in states:
            raise TypeError(f"input {name!r} is in two states")
        states[name] = State(output, *ports[name])
    return states


def _check_state(name: str, state: State, output: Node) -> None:
    pairs = zip(output.shape, state.dimensions, strict=False)
    alike = output.rank == len(state.dimensions) and all(isinstance(want, str) or size == want for size, want in pairs)
    if output.data_type != state.data_type or not alike:
        found, wanted = Port(output.data_type, output.shape), Port(state.data_type, state.dimensions)
        raise TypeError(f"output {state.output!r} ({found}) cannot be the state {name!r}, which is {wanted}")
