"""The working group's graph cache, on a page's MLContext. Its storage is js_shim/src/stored/graph-store.js.

A built graph may have freed its first constants, so what is saved is its run stage, with those that it holds.
One with named dimensions must serve any sizes, so it is saved as its builder's calls.
"""

import json
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol, TypeVar

from pyodide.ffi import to_js

from ..compiler.plan import Plan, Stage
from ..errors import DOMException, NotSupportedError, blame
from ..host import page
from ..host.data import PageBytes
from ..promise import Promise, eager, resolved
from ..runtime.backend import Backend, Program
from ..runtime.graph import BuiltGraph, Written
from ..runtime.ledger import Buffer

T = TypeVar("T")
Revive = Callable[[dict[str, Any], Sequence[Promise[Buffer]]], BuiltGraph]  # makes a graph of what was `Written`

_last_call: Promise[None] = resolved(None)


class Context(Protocol):
    """What the cache needs of a context."""

    backend: Backend

    def unless_lost(self, work: Promise[T]) -> Promise[T]: ...


class _StoreError(Exception):
    """The name and the message of a DOMException that the store gave, such as QuotaExceededError."""


@eager
async def save_graph(context: Context, key: str, graph: BuiltGraph) -> None:
    with blame("saveGraph"):
        held = graph.written() or graph.use()
        _check_compiles(context)
    await context.unless_lost(_in_order(f"saveGraph {key!r}", lambda store: _save(store, key, context, graph, held)))


@eager
async def load_graph(context: Context, key: str, revive: Revive) -> BuiltGraph:
    with blame("loadGraph"):
        _check_compiles(context)
    return await context.unless_lost(_in_order(f"loadGraph {key!r}", lambda store: _load(store, key, context, revive)))


@eager
async def list_graphs(context: Context) -> list[str]:
    context.backend.check_alive()
    keys: list[str] = json.loads(await _in_order("listGraphs", lambda store: _outcome(store.list())))
    return keys


def delete_graph(context: Context, key: str) -> None:
    """The proposal gives this no way to report a failure. A later `list_graphs` shows whether the key has gone."""
    context.backend.check_alive()
    _in_order("deleteGraph", lambda store: _outcome(store.remove(json.dumps(key))))


def _check_compiles(context: Context) -> None:
    context.backend.check_alive()
    if context.backend.info.backend == "numpy":
        raise NotSupportedError("a NumPy context has no compiled form of a graph")


@eager
async def _in_order(title: str, call: Callable[[Any], Coroutine[Any, Any, T]]) -> T:
    """Call with the store, once all of this realm's earlier calls have ended."""
    global _last_call
    ended: Promise[None] = Promise()
    earlier, _last_call = _last_call, ended
    try:
        await earlier
        return await call((await page.scripts()).graphStore)
    except _StoreError as error:
        name, message = error.args
        raise type(name, (DOMException,), {})(f"{title}: {message}") from None
    finally:
        ended.resolve(None)


async def _outcome(call: Any) -> Any:
    """Return the value of a call to the store, or raise its error."""
    outcome = await page.from_js(call)
    if outcome.error:
        raise _StoreError(outcome.error, outcome.message or outcome.error)
    return outcome.value


async def _save(store: Any, key: str, context: Context, graph: BuiltGraph, held: Program | Written) -> None:
    from . import format  # with both targets, which would slow every page's start

    backend = context.backend
    constants = held.constants if isinstance(held, Program) else held[1]
    distinct = {buffer: number for number, buffer in enumerate(dict.fromkeys(constants))}
    header, places = format.weights_header([buffer.size for buffer in distinct])
    draft = store.draft()
    draft.add(to_js(header))
    for buffer in distinct:
        draft.add(page.js_bytes(await context.unless_lost(backend.read(buffer))))
    numbers = [distinct[buffer] for buffer in constants]
    if isinstance(held, Program):
        plan = Plan(backend.target, graph.inputs, graph.outputs, [], Stage(held.routine, numbers))
        data = format.write_plan(plan, dict(enumerate(places)), graph.unused_inputs)
        entry = format.plan_entry("plan.json", data, plan)
    else:
        data = format.to_bytes({**held[0], "weights": [place._asdict() for place in places], "constants": numbers})
        entry = format.file_entry("calls.json", data) | {"kind": format.kind_of(backend.target), "needs": {}}
    manifest = format.manifest({"file": "weights.safetensors", "size": draft.size, "crc32": draft.crc32}, [entry])
    backend.check_alive()
    await _outcome(draft.save(json.dumps(key), json.dumps(manifest), data.decode()))


async def _load(store: Any, key: str, context: Context, revive: Revive) -> BuiltGraph:
    from . import format

    backend = context.backend
    target = backend.target  # Should the context move meanwhile, `backend.load` holds the plan against the new one.
    entry = await _outcome(store.open(json.dumps(key), format.kind_of(target), json.dumps(format.offers_of(target))))
    uploads = {}
    try:
        document = json.loads(entry.plan)
        for number, place in enumerate(document["weights"]):
            data = await _outcome(entry.take(place["offset"], place["size"]))
            uploads[number] = backend.constant(PageBytes(data, own=True))
            await context.unless_lost(uploads[number])
        await _outcome(entry.finish())
        if "calls" in document:
            with blame("loadGraph"):
                return revive(document, [uploads[number] for number in document["constants"]])
        plan = format.read_plan(document, target)
        program = await context.unless_lost(backend.load(plan, uploads))
    finally:
        entry.cancel()
        uploads.clear()  # An error's traceback would keep them on the device.
    return BuiltGraph(backend, program, plan.inputs, plan.outputs, set(document["unusedInputs"]))
