"""The handwritten functions in lib/*.wgsl. A shader gets only those that it calls."""

import re
from functools import cache

from .. import shipped

_CALL = re.compile(r"\b(\w+)\(")
_FUNCTION = re.compile(r"^fn (\w+)\(.*?^}\n", re.MULTILINE | re.DOTALL)


@cache
def _functions() -> dict[str, str]:
    source = "".join(shipped.read(f"wgsl/lib/{name}.wgsl").decode() for name in ("float", "integer", "math"))
    return {match[1]: match[0] for match in _FUNCTION.finditer(source)}


def functions_for(body: str) -> str:
    """Return the source of every library function that `body` needs."""
    needed: dict[str, str] = {}
    pending = [body]
    while pending:
        for name in dict.fromkeys(_CALL.findall(pending.pop())):
            if name in _functions() and name not in needed:
                needed[name] = _functions()[name]
                pending.append(needed[name])
    return "".join(f"\n{source}" for source in needed.values())
