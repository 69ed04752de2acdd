"""Print docs/operators.md, from the builder's own declarations: `python -m wpt.operator_table`."""

import inspect
import sys

from webnn_py.ops import BuiltInOps, StandardOps
from webnn_py.ops.declare import Declaration, camel_case, declarations
from webnn_py.ops.limits import ANY, FLOATS, MAX_RANK, Operand
from wpt.rendering import render


def page() -> str:
    families: dict[str, list[list[str]]] = {}
    for name, declaration in declarations(BuiltInOps).items():
        family = declaration.method.__module__.rpartition(".")[2]
        families.setdefault(family, []).append(_row(name, declaration))
    count = len(declarations(StandardOps))
    return render("operators.md", families=sorted(families.items()), count=count, any=ANY, max_rank=MAX_RANK)


def _row(name: str, declaration: Declaration) -> list[str]:
    alike: dict[Operand, list[str]] = {}
    for operand, limits in declaration.limits.items():
        alike.setdefault(limits, []).append(camel_case(operand))
    summary = (inspect.getdoc(declaration.method) or "").partition("\n\n")[0].replace("\n", " ")
    return [
        f"`{declaration.name}`" + (f"<br>`{name}`" if name != declaration.name else ""),
        summary.replace("|", r"\|").replace("*", r"\*"),
        "<br>".join(f"{', '.join(operands)}: {_describe(limits)}" for limits, operands in alike.items()),
    ]


def _describe(limits: Operand) -> str:
    types = {ANY.data_types: "any", FLOATS.data_types: "float"}.get(limits.data_types, " ".join(limits.data_types))
    if (limits.min_rank, limits.max_rank) == (0, MAX_RANK):
        return f"*{types}*"
    return f"*{types}*, rank {' to '.join(map(str, sorted({limits.min_rank, limits.max_rank})))}"


if __name__ == "__main__":
    sys.stdout.write(page())
