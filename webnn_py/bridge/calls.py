"""Carry out the shim's calls. An IDL name and its arguments map to the Python API by rule, with no table."""

import json
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..api.builder import MLGraphBuilder
from ..api.cache import delete_graph
from ..api.ml import ML, Environment
from ..api.promising import PROMISING
from ..errors import NotSupportedError
from ..host import page
from ..ops.declare import camel_case, declarations, snake_case
from ..promise import Promise, eager
from ..runtime.backend import BackendName
from .wire import Options, Wire, encode_error


class Realm(Environment):
    """The `Host` of bridge.ts."""

    def __init__(self, host: Any, backend: BackendName | None) -> None:
        self._host, self.backend = host, backend
        page.use_scripts(host.scripts, host.workerUrl)

    @eager
    async def load_numpy(self) -> None:
        if failure := await page.from_js(self._host.loadNumpy()):
            raise NotSupportedError(failure)

    def after_caller(self) -> Promise[None]:
        return page.in_turns(lambda: None)

    def warn(self, message: str) -> None:
        self._host.warn(message)


class Bridge:
    """One realm's `navigator.ml`: the `PythonBridge` of bridge.ts. Handle 0 is that object itself."""

    def __init__(self, host: Any, settle: Callable[[int, Any], None], settings: str) -> None:
        chosen = json.loads(settings)
        self._settle, self._wire = settle, Wire(chosen["firstHandle"])
        self._wire.objects[0] = ML(Realm(host, chosen.get("backend")))
        self._builder = _combine([_load(**module) for module in chosen.get("opSets", [])])
        self._limits: str | None = None

    def added_operators(self) -> str:
        """List the methods that the op sets add, as JSON."""
        added = declarations(self._builder).keys() - declarations(MLGraphBuilder).keys()
        return json.dumps([camel_case(name) for name in sorted(added)])

    def call(self, handle: int, name: str, arguments: str, *attachments: Any) -> Any:
        """Call a method that returns at once, or read an attribute."""
        try:
            target = self._wire.find(handle)
            if name == "opSupportLimits":  # Tests and clients ask for it over and over.
                self._limits = self._limits or self._wire.encode(target.op_support_limits(self._builder))
                return self._limits
            positional, keywords = self._decode(arguments, attachments)
            if name == "deleteGraph":  # Only a page's contexts have a cache, so it is not among their methods.
                return delete_graph(target, *positional)
            member = self._builder if name == "constructor" else getattr(target, snake_case(name))
            return self._wire.encode(member(*positional, **keywords) if callable(member) else member)
        except Exception as error:
            return encode_error(error)

    def begin(self, request: int, handle: int, name: str, arguments: str, *attachments: Any) -> None:
        """Call a method that returns a promise, and settle the request when that does."""

        def reply(done: Promise[Any]) -> None:
            try:
                encoded = encode_error(done.error) if done.error else self._wire.encode(done.result())
            except Exception as error:
                encoded = encode_error(error)
            self._settle(request, encoded)

        try:
            positional, keywords = self._decode(arguments, attachments)
            PROMISING[name](self._wire.find(handle), *positional, **keywords).then(reply)
        except Exception as error:
            self._settle(request, encode_error(error))

    def release(self, handle: int) -> None:
        """Forget an object whose JavaScript wrapper was collected."""
        del self._wire.objects[handle]

    def _decode(self, arguments: str, attachments: tuple[Any, ...]) -> tuple[list[Any], dict[str, Any]]:
        positional = []
        keywords: dict[str, Any] = {}
        for value in self._wire.decode(arguments, attachments):
            if type(value) is Options:
                keywords |= value
            else:
                positional.append(value)
        if rounding := keywords.pop("rounding_type", None):
            keywords.setdefault("output_shape_rounding", rounding)
        return positional, keywords


def connect(host: Any, settle: Callable[[int, Any], None], settings: str) -> Bridge | str:
    """Return a Bridge, or an encoded error."""
    try:
        return Bridge(host, settle, settings)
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
    return type("MLGraphBuilder", (*leaves, MLGraphBuilder), {}) if leaves else MLGraphBuilder
