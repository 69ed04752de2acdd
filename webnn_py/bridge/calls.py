"""Carry out the shim's calls. An IDL name and its arguments map to the Python API by rule, with no table."""

import json
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..api.builder import MLGraphBuilder
from ..api.context import MLContext
from ..api.ml import ML, DeviceType
from ..gpu import browser
from ..ops.declare import camel_case, declarations, snake_case
from ..promise import Promise
from .remote import Connector
from .wire import Options, Wire, encode_error

_OVERRIDES: dict[str, DeviceType] = {"wgsl": "gpu", "numpy": "cpu"}


class Bridge:
    """One realm's `navigator.ml`. `host` has driver.js as `gpu`, `openChannel()` and `warn(message)`."""

    def __init__(self, host: Any, settings: str) -> None:
        browser.use_module(host.gpu)
        chosen = json.loads(settings)
        self._host, self._wire = host, Wire()
        self._ml = ML(Connector(host.openChannel).open, _OVERRIDES.get(chosen.get("backend")), host.warn)
        self._builder = _combine([_load(**module) for module in chosen.get("opSets", [])])
        self._limits: dict[int, str] = {}

    def added_operators(self) -> str:
        """List the methods that the op sets add, as JSON."""
        added = declarations(self._builder).keys() - declarations(MLGraphBuilder).keys()
        return json.dumps([camel_case(name) for name in sorted(added)])

    def call(self, handle: int, name: str, arguments: str, attachments: Any) -> str:
        """Call a method that returns at once. Handle 0 is `navigator.ml`."""
        try:
            target: Any = self._wire.objects[handle] if handle else self._ml
            if name == "opSupportLimits":
                return self._support_limits(target)
            method = self._builder if name == "constructor" else getattr(target, snake_case(name))
            return self._wire.encode(self._apply(method, arguments, attachments), attachments)
        except Exception as error:
            return encode_error(error)

    def begin(self, handle: int, name: str, arguments: str, attachments: Any, settle: Callable[[str], None]) -> None:
        """Call a method that returns a promise, through the private form that its public twins share."""

        def reply(done: Any) -> None:
            try:
                settle(self._wire.encode(done.result(), attachments))
            except Exception as error:
                settle(encode_error(error))

        try:
            member = getattr(self._wire.objects[handle] if handle else self._ml, f"_{snake_case(name)}")
            promise = member if isinstance(member, Promise) else self._apply(member, arguments, attachments)
            promise.add_done_callback(reply)
        except Exception as error:
            settle(encode_error(error))

    def release(self, handle: int) -> None:
        """Forget an object whose JavaScript wrapper was collected."""
        del self._wire.objects[handle]

    def _apply(self, method: Callable[..., Any], arguments: str, attachments: Any) -> Any:
        values = self._wire.decode(arguments, attachments)
        keywords = {name: member for value in values if isinstance(value, Options) for name, member in value.items()}
        if rounding := keywords.pop("rounding_type", None):
            keywords.setdefault("output_shape_rounding", rounding)
        return method(*(value for value in values if not isinstance(value, Options)), **keywords)

    def _support_limits(self, context: MLContext) -> str:
        """Encode the table once, since tests and clients ask for it over and over."""
        key = context._backend.max_tensor_bytes
        if key not in self._limits:
            self._limits[key] = self._wire.encode(context.op_support_limits(self._builder), None)
        return self._limits[key]


def connect(host: Any, settings: str) -> Bridge | str:
    """Return a Bridge, or an encoded error."""
    try:
        return Bridge(host, settings)
    except Exception as error:
        return encode_error(error)


def _load(name: str, source: str) -> list[type]:
    """Run an op set's module, and return the builder classes that it defines."""
    if name in sys.modules and not hasattr(sys.modules[name], "__op_set__"):
        raise TypeError(f"op set {name!r}: a Python module already has this name")
    module = sys.modules[name] = ModuleType(name)
    vars(module)["__op_set__"] = True
    try:
        exec(compile(source, name, "exec"), vars(module))
    except Exception as error:
        raise TypeError(f"op set {name!r} did not load: {type(error).__name__}: {error}") from None
    classes = [kind for kind in vars(module).values() if isinstance(kind, type) and kind is not MLGraphBuilder]
    if builders := [kind for kind in classes if issubclass(kind, MLGraphBuilder)]:
        return builders
    raise TypeError(f"op set {name!r} has no subclass of MLGraphBuilder")


def _combine(modules: list[list[type]]) -> type[MLGraphBuilder]:
    kinds = list(dict.fromkeys(kind for builders in modules for kind in builders))
    leaves = [kind for kind in kinds if not any(other is not kind and issubclass(other, kind) for other in kinds)]
    return type("MLGraphBuilder", (*leaves, MLGraphBuilder), {})
