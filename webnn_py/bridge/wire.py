"""Values as they cross from and to the shim: JSON, in which an object is a tag and its content.

Buffers and WebGPU objects stay in JavaScript. The JSON refers to them by their place in a list of attachments.
"""

import json
from itertools import count
from types import MappingProxyType
from typing import Any

from ..api.builder import MLGraphBuilder
from ..api.context import MLContext
from ..api.graph import MLGraph
from ..api.tensor import GPULoan, MLTensor
from ..errors import InvalidStateError
from ..host.data import PageBytes
from ..host.page import js_bytes
from ..ops.arguments import BigInt
from ..ops.declare import camel_case, snake_case
from ..ops.operand import MLOperand

# Each interface, and the attributes that go along with a new object.
_INTERFACES: dict[type, tuple[str, list[str]]] = {
    MLOperand: ("MLOperand", ["data_type", "shape"]),
    MLTensor: ("MLTensor", ["data_type", "shape", "readable", "writable", "constant"]),
    MLGraphBuilder: ("MLGraphBuilder", []),
    MLGraph: ("MLGraph", ["devices", "inputs", "outputs"]),
    MLContext: ("MLContext", ["accelerated", "backend_info"]),
}


class Options(dict[str, Any]):
    """A WebIDL dictionary, whose members become keyword arguments."""


class Wire:
    """Keeps an object alive for as long as the shim has its handle."""

    def __init__(self, first_handle: int) -> None:
        self.objects: dict[int, Any] = {}
        self._handles = count(first_handle)
        self._attachments: tuple[Any, ...] = ()
        self._scan = json.JSONDecoder(object_hook=self._tagged).raw_decode

    def find(self, handle: int) -> Any:
        if handle not in self.objects:
            raise InvalidStateError("the object's context was lost when an earlier Python stopped")
        return self.objects[handle]

    def decode(self, text: str, attachments: tuple[Any, ...]) -> Any:
        self._attachments = attachments
        try:
            return self._scan(text)[0]
        finally:
            self._attachments = ()

    def encode(self, value: Any) -> Any:
        """Return JSON, or else nothing, or a JavaScript object that is the whole result."""
        if value is None:
            return None
        if type(value) is MLOperand:  # by far the commonest
            return f'[{self._keep(value)},"{value.data_type}",{list(value.shape)}]'
        if isinstance(value, MLOperand):  # with names in its shape
            return json.dumps([self._keep(value), value.data_type, value.shape])
        if isinstance(value, GPULoan):
            return value.buffer
        if isinstance(value, PageBytes | memoryview):
            return js_bytes(value)
        return json.dumps({"value": self._plain(value)})

    def _tagged(self, value: dict[str, Any]) -> Any:
        if "handle" in value:
            return self.find(value["handle"])
        if "options" in value:
            return Options([(snake_case(name), member) for name, member in value["options"]])
        match value:
            case {"record": pairs}:
                return dict(pairs)
            case {"bytes": index, "view": view, "own": own}:
                return PageBytes(self._attachments[index], view, own)
            case {"number": digits}:
                return float(digits)
            case {"bigint": digits}:
                return BigInt(digits, 16)
        return self._attachments[value["attachment"]]

    def _keep(self, value: Any) -> int:
        handle = next(self._handles)
        self.objects[handle] = value
        return handle

    def _plain(self, value: Any) -> Any:
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, MappingProxyType):  # Its keys are the user's own names.
            return {name: self._plain(member) for name, member in value.items()}
        if isinstance(value, dict) or hasattr(value, "_asdict"):
            members = value if isinstance(value, dict) else value._asdict()
            return {camel_case(name): self._plain(member) for name, member in members.items()}
        if isinstance(value, (list, tuple)):
            return [self._plain(item) for item in value]
        interface, attributes = next(found for kind, found in _INTERFACES.items() if isinstance(value, kind))
        return {
            "$new": interface,
            "handle": self._keep(value),
            "heldBytes": value.internal.held_bytes if isinstance(value, MLTensor | MLGraph) else 0,  # for pressure.ts
            "attributes": self._plain({name: getattr(value, name) for name in attributes}),
        }
