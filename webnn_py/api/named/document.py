"""A recording as JSON, for the graph cache, and back. docs/dynamic-shapes.md defines it.

Every field is named here on purpose: the IR's own records may change, but what was written must still open.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from typing import Any

from ...errors import NotSupportedError
from ...ir import node as ir
from ...ir.types import Descriptor
from ...ops.declare import camel_case, declarations, map_nested, snake_case
from ...promise import Promise
from ...runtime.ledger import Buffer
from ..draft import GraphDraft
from .calls import Call, Calls, Port, Slot

Json = dict[str, Any]

_CORE_OPS: dict[str, tuple[type[ir.Node], list[str]]] = {
    "input": (ir.Input, ["name"]),
    "constant": (ir.Constant, []),
    "scalar": (ir.Scalar, ["value"]),
    "iota": (ir.Iota, []),
    "reshape": (ir.Reshape, []),
    "view": (ir.View, ["moves", "starts"]),
    "pad": (ir.Pad, ["before", "fill"]),
    "concat": (ir.Concat, ["axis"]),
    "take": (ir.Take, ["axis"]),
    "scatter": (ir.Scatter, []),
    "pointwise": (ir.Pointwise, ["function"]),
    "unrounded": (ir.Unrounded, []),
    "reduce": (ir.Reduce, ["combiner", "axes"]),
    "scan": (ir.Scan, ["axis"]),
    "contract": (ir.Contract, ["depth"]),
}
_NAMES = {kind: name for name, (kind, _) in _CORE_OPS.items()}


def write(draft: GraphDraft, recorded: Calls, nodes: Sequence[ir.Node]) -> Json:
    """`nodes` are all that no named input reaches, sources first. Operands are numbered in the document's order."""
    made = [slot for call in recorded.calls for slot in call.results]
    numbers = {operand: number for number, operand in enumerate([*nodes, *recorded.ports, *made])}

    def write_node(node: ir.Node) -> Json:
        op, sources = _NAMES[type(node)], [numbers[source] for source in node.sources]
        fields = {name: getattr(node, name) for name in _CORE_OPS[op][1]}
        if isinstance(node, ir.Constant) and node.number in draft.small_constants:
            fields["bytes"] = b64encode(draft.small_constants[node.number]).decode()
        return {"op": op, **_write_type(node), "sources": sources, "label": node.label, **fields}

    def write_call(call: Call) -> Json:
        arguments = {
            camel_case(name): map_nested(lambda operand: {"operand": numbers[operand]}, (Slot, ir.Node), value)
            for name, value in call.arguments.items()
        }
        return {"operator": call.declaration.name, "arguments": arguments, "results": len(call.results)}

    return {
        "nodes": list(map(write_node, nodes)),
        "inputs": [{"name": port.name, **_write_type(port)} for port in recorded.ports.values()],
        "calls": list(map(write_call, recorded.calls)),
        "outputs": [
            {"name": name, **_write_type(output), "operand": numbers[recorded.results[name]]}
            for name, output in recorded.outputs.items()
        ],
    }


def read(draft: GraphDraft, document: Json, constants: Sequence[Promise[Buffer]]) -> Calls:
    """Fill a new draft. `constants` has the bytes of the document's constant nodes, in their order."""
    operands: list[Any] = []
    uploads = iter(constants)
    for entry in document["nodes"]:
        operands.append(_read_node(draft, entry, operands, uploads.__next__))
    ports = {Slot(): Port(entry["name"], *_read_type(entry)) for entry in document["inputs"]}
    operands += ports

    def operand_of(reference: Json) -> Any:
        return operands[reference["operand"]]

    operators = {declaration.name: declaration for declaration in declarations(draft.op_set).values()}
    calls = []
    for entry in document["calls"]:
        if entry["operator"] not in operators:
            raise NotSupportedError(f"the graph calls {entry['operator']!r}, which no installed op set has")
        arguments = {
            snake_case(name): map_nested(operand_of, dict, _tuples(value)) for name, value in entry["arguments"].items()
        }
        calls.append(Call(operators[entry["operator"]], arguments, [Slot() for _ in range(entry["results"])]))
        operands += calls[-1].results
    results = {entry["name"]: operands[entry["operand"]] for entry in document["outputs"]}
    return Calls(ports, calls, results, {entry["name"]: _read_type(entry) for entry in document["outputs"]})


def _read_node(draft: GraphDraft, entry: Json, earlier: Sequence[ir.Node], upload: Callable[[], Any]) -> ir.Node:
    kind, fields = _CORE_OPS[entry["op"]]
    node: ir.Node
    if kind is ir.Constant:
        node = constant = draft.stored(_read_type(entry), upload())
        if "bytes" in entry:
            draft.small_constants[constant.number] = b64decode(entry["bytes"])
    else:
        sources = tuple([earlier[number] for number in entry["sources"]])
        node = kind(*_read_type(entry), sources, **{name: _tuples(entry[name]) for name in fields})
    node.label = entry["label"]
    return node if node.sources else draft.leaf(node).node


def _write_type(tensor: ir.Node | Port | Descriptor) -> Json:
    return {"dataType": tensor.data_type, "shape": tensor.shape}


def _read_type(entry: Json) -> Descriptor:
    return Descriptor(entry["dataType"], _tuples(entry["shape"]))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
