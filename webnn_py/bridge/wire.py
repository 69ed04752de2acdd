"""Values as they cross from and to the shim: JSON, in which an object is a tag and its content.

Buffers and WebGPU objects stay in JavaScript. The JSON refers to them by their place in `attachments`.
"""

import json
from itertools import count
from typing import Any

from ..api.builder import MLGraphBuilder
from ..api.context import MLContext
from ..api.graph import MLGraph
from ..api.tensor import GPULoan, MLTensor
from ..backend import PageBytes
from ..errors import DOMException
from ..ir.node import Node
from ..ops.arguments import BigInt
from ..ops.declare import camel_case, snake_case

# Each interface, and the attributes that go along with a new object. None of them ever changes.
_INTERFACES: dict[type, tuple[str, list[str]]] = {
    Node: ("MLOperand", ["data_type", "shape"]),
    MLTensor: ("MLTensor", ["data_type", "shape", "readable", "writable", "constant"]),
    MLGraphBuilder: ("MLGraphBuilder", []),
    MLGraph: ("MLGraph", ["devices"]),
    MLContext: ("MLContext", ["accelerated", "backend_info"]),
}


class Options(dict[str, Any]):
    """A WebIDL dictionary, whose members become keyword arguments."""


class Wire:
    """Keeps an object alive for as long as the shim has its handle."""

    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        self._handles = count(1)

    def decode(self, text: str, attachments: Any) -> Any:
        def tagged(value: dict[str, Any]) -> Any:
            match value:
                case {"handle": handle}:
                    return self.objects[handle]
                case {"number": digits}:
                    return float(digits)
                case {"bigint": digits}:
                    return BigInt(digits, 16)
                case {"bytes": index, "view": view}:
                    return PageBytes(attachments[index], view)
                case {"attachment": index}:
                    return attachments[index]
                case {"record": pairs}:
                    return dict(pairs)
            return Options((snake_case(name), member) for name, member in value["options"])

        return json.loads(text, object_hook=tagged)

    def encode(self, value: Any, attachments: Any) -> str:
        return json.dumps({"value": self._plain(value, attachments)})

    # Not a closure: a recursive one is a cycle, which would keep the page's buffers until Python's collector ran.
    def _plain(self, value: Any, attachments: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, dict) or hasattr(value, "_asdict"):
            members = value if isinstance(value, dict) else value._asdict()
            return {camel_case(name): self._plain(member, attachments) for name, member in members.items()}
        if isinstance(value, list | tuple):
            return [self._plain(item, attachments) for item in value]
        if isinstance(value, PageBytes | GPULoan):
            buffer = value.buffer if isinstance(value, GPULoan) else value.array.buffer
            return {"$attachment": attachments.push(buffer) - 1}
        interface, attributes = next(found for kind, found in _INTERFACES.items() if isinstance(value, kind))
        handle = next(self._handles)
        self.objects[handle] = value
        return {
            "$new": interface,
            "handle": handle,
            "heldBytes": _held_bytes(value),
            "attributes": self._plain({a: getattr(value, a) for a in attributes}, attachments),
        }


def _held_bytes(made: object) -> int:
    """Count the memory that a new object keeps alive on the device, which pressure.ts makes known to JavaScript."""
    if isinstance(made, MLTensor):
        return made._use().size
    if isinstance(made, MLGraph):
        program = made._use()
        return program.size + sum(buffer.size for buffer in program.buffers)
    return 0


def encode_error(error: BaseException) -> str:
    """Describe an exception in one line. A page has no use for a Python traceback."""
    if isinstance(error, TypeError | DOMException):
        name, message = type(error).__name__, str(error)
    elif isinstance(error, MemoryError):
        name, message = "UnknownError", "out of memory: the Python heap is full"
    else:
        name, message = "UnknownError", f"webnn-py failed with {type(error).__name__}: {error}"
    return json.dumps({"error": name, "message": message})


def decode_error(reply: dict[str, str]) -> Exception:
    kinds: dict[str, type[Exception]] = {kind.__name__: kind for kind in DOMException.__subclasses__()}
    return kinds.get(reply["error"], TypeError)(reply["message"])
