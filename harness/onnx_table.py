"""Write the table of operators in docs/onnx-operators.md, from the importer's own mappings."""

import inspect
from pathlib import Path

import onnx

from webnn_py.onnx import host
from webnn_py.onnx.graph import NEWEST_OPSET
from webnn_py.onnx.operators import MAPPINGS

PAGE = Path(__file__).parents[1] / "docs/onnx-operators.md"
_MARKER = "<!-- The rest is written by `python -m harness.onnx_table`. -->\n"


def current() -> str:
    """Return the page as it should be."""
    schemas = [s for s in onnx.defs.get_all_schemas() if not s.domain and s.since_version <= NEWEST_OPSET]
    others = {s.name: s for s in schemas if s.name not in {*MAPPINGS, "Constant"} and not s.deprecated}
    defined = {name for name, schema in others.items() if host.has_definition(schema)} - host.GENERATORS
    groups = {
        "Through ONNX's own definition in simpler operators": defined,
        "On the host, from inputs that are known at build": host.GENERATORS,
        "Refused": others.keys() - defined - host.GENERATORS,
    }
    lines = ["| Operator | Attributes | Inputs that must be known at build |", "|---|---|---|"]
    lines += [_row(op) for op in sorted(MAPPINGS)]
    lines += ["", "| The other standard operators | |", "|---|---|"]
    lines += [f"| {title} | {', '.join(sorted(names))} |" for title, names in groups.items()]
    return "\n".join([PAGE.read_text(encoding="utf-8").partition(_MARKER)[0] + _MARKER, *lines, ""])


def _row(op: str) -> str:
    mapping = max(MAPPINGS[op], key=lambda mapping: mapping.since)
    schema = onnx.defs.get_schema(op) if onnx.defs.has(op) else None
    attributes = [
        name
        for name, parameter in mapping.parameters.items()
        if (name in schema.attributes if schema else parameter.kind == inspect.Parameter.KEYWORD_ONLY)
    ]
    inputs = [each.name for each in schema.inputs] if schema else list(mapping.parameters)
    known = [name for index, name in enumerate(inputs) if mapping.reads_on_host(index)]
    return f"| `{op}` | {', '.join(sorted(attributes))} | {', '.join(known)} |"


if __name__ == "__main__":
    PAGE.write_text(current(), encoding="utf-8")
