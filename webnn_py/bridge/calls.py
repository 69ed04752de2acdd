"""Carry out the shim's calls. A method that returns at once is found by its name in the Python API."""

import json
import sys
from collections.abc import Callable
from types import MappingProxyType, ModuleType
from typing import Any

from ..api import interop, profile
from ..api.builder import MLGraphBuilder
from ..api.context import MLContext
from ..api.draft import GraphDraft
from ..api.graph import MLGraph
from ..api.ml import ML, Chooser, Environment
from ..api.webnn import Context
from ..errors import NotSupportedError, blame
from ..host import page
from ..ops import StandardOps
from ..ops.declare import camel_case, declarations, snake_case
from ..promise import Promise, eager
from ..runtime.backend import BackendName
from ..runtime.graph import BuiltGraph
from ..stored import cache
from .messages import encode_error
from .wire import Options, Wire


def _save_graph(context: Context, key: str, graph: MLGraph) -> Promise[None]:
    with blame("saveGraph"):
        return cache.save_graph(context, key, context.graph(graph))


@eager
async def _load_graph(context: MLContext, op_set: type[MLGraphBuilder], key: str) -> MLGraph:
    def revive(*written: Any) -> BuiltGraph:
        from ..api.named.recording import revived  # which would slow every page's start

        builder = op_set(context)
        return revived(builder.internal, *written)

    return MLGraph(await cache.load_graph(context.internal, key, revive))


# The IDL's members that return a promise, as functions of their object's `internal`.
_PROMISING: dict[str, Callable[..., Promise[Any]]] = {
    "createContext": Chooser.create_context,
    "build": GraphDraft.build,
    "lost": lambda context: context.loss,
    "createTensor": Context.create_tensor,
    "createConstantTensor": Context.create_constant_tensor,
    "readTensor": Context.read_tensor,
    "createExportableTensor": interop.create_exportable_tensor,
    "profile": profile.time_kernels,
    "saveGraph": _save_graph,
    "listGraphs": cache.list_graphs,
}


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
        added = declarations(self._builder).items() - declarations(MLGraphBuilder).items()
        names = {name for name, _ in added} - declarations(StandardOps).keys()  # which keep their IDL
        return json.dumps([camel_case(name) for name in sorted(names)])

    def call(self, handle: int, name: str, arguments: str, *attachments: Any) -> Any:
        """Call a method that returns at once, or read an attribute."""
        try:
            target = self._wire.find(handle)
            if name == "opSupportLimits":  # Tests and clients ask for it over and over.
                self._limits = self._limits or self._wire.encode(target.op_support_limits(self._builder))
                return self._limits
            positional, keywords = self._decode(arguments, attachments)
            if name == "deleteGraph":  # Only a page's contexts have a cache, so it is not among their methods.
                return cache.delete_graph(target.internal, *positional)
            member = self._builder if name == "constructor" else getattr(target, snake_case(name))
            if name == "computeShapes":  # Its keys are the user's own names.
                return self._wire.encode(MappingProxyType(target.compute_shapes(*positional)))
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
            target = self._wire.find(handle)
            if name == "loadGraph":  # A graph that was saved as its calls needs this realm's op sets.
                _load_graph(target, self._builder, *positional).then(reply)
            else:
                _PROMISING[name](target.internal, *positional, **keywords).then(reply)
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
    if start_collecting := getattr(sys.modules.get("sitecustomize"), "start_collecting", None):
        start_collecting()  # Only a bundle's own interpreter has it.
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
