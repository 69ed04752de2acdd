"""The far end of `remote.py`: carry out its commands on NumPy."""

import json
from typing import Any

from ..backend import PageBytes
from ..cpu.backend import CpuBackend
from ..errors import UnknownError
from ..ir.graph import unflatten
from ..page import js_bytes
from .wire import encode_error


class Server:
    def __init__(self) -> None:
        self._backend = CpuBackend("")
        self._objects: dict[int, Any] = {}
        self.adapter = self._backend.info.adapter

    def serve(self, command: str, array: Any) -> Any:
        """Return the bytes of a read, or else a reply in JSON."""
        try:
            result = self._carry_out(json.loads(command), None if array is None else PageBytes(array))
            return js_bytes(result) if isinstance(result, memoryview) else json.dumps({"value": result})
        except Exception as error:
            return encode_error(error)

    def _carry_out(self, command: list[Any], data: PageBytes | None) -> Any:
        backend, objects = self._backend, self._objects
        match command:
            case ["create", handle, size]:
                objects[handle] = backend.allocate(size, "tensors", data)
                return objects[handle].ready.result()
            case ["write", handle] if data is not None:
                return backend.write(objects[handle], data)
            case ["read", handle]:
                return backend.read(objects[handle]).result()
            case ["load", handle, graph, constants]:
                program = objects[handle] = backend._load(unflatten(graph), [objects[c] for c in constants]).result()
                return program.size, program.kernels
            case ["run", handle, buffers, only]:
                # Not backend.run, which would answer a failure by losing the backend that all contexts share here.
                return objects[handle].handle.run([objects[buffer].handle for buffer in buffers], only)
            case ["free", handle]:
                objects.pop(handle, None)
                return None
            case ["echo"]:
                return None
        raise UnknownError(f"the worker has no command {command[0]!r}")
