"""What Python needs to talk to JavaScript. Only for Pyodide."""

import asyncio
from base64 import b64encode
from collections.abc import Callable
from typing import Any, TypeVar

import pyodide_js
from pyodide.ffi import can_run_sync, run_sync, to_js

from ..ir import pacing
from ..promise import Promise, eager
from .data import Bytes, PageBytes

T = TypeVar("T")

# Pyodide 314 treats addresses as signed when it copies buffers and long strings, and then takes the wrong bytes.
HEAP_BYTES = 2**31


def _built_url(name: str) -> str:
    """Return one of the wheel's own modules as a URL."""
    from .. import built  # which the shim's pages do not download

    return f"data:text/javascript;base64,{b64encode(built.text(name).encode()).decode()}"


_scripts: Any = None
_find_worker: Any = None


def use_scripts(module: Any, find_worker: Any = None) -> None:
    """Take the exports of scripts.js. The shim has its own copies, which spares a page the evaluation below."""
    global _scripts, _find_worker
    _scripts, _find_worker = module, find_worker
    module.capMemory(pyodide_js._module.memory, HEAP_BYTES)


@eager
async def scripts() -> Any:
    """Return the exports of scripts.js."""
    if _scripts is None:
        from pyodide.code import run_js

        module = await from_js(run_js("(url) => import(url)")(_built_url("scripts.mjs")))
        use_scripts(_scripts or module)
    return _scripts


def worker_script() -> Any:
    """Return what spawn.js calls a Script: the shim's function that finds the worker, or else the wheel's own."""
    return _find_worker or _built_url("polyfill/webnn-worker.mjs")


def from_js(thenable: Any) -> Promise[Any]:
    """Follow a JavaScript promise, or the future that Pyodide makes of one that a call returns."""
    promise: Promise[Any] = Promise()

    def settle(future: Any) -> None:
        if error := future.exception():
            promise.reject(error)
        else:
            promise.resolve(future.result())

    if hasattr(thenable, "add_done_callback"):  # its `then` would start a task, which costs far more
        thenable.add_done_callback(settle)
    else:
        thenable.then(promise.resolve, promise.reject)
    return promise


def js_bytes(data: Bytes | None) -> Any:
    """Return a Uint8Array, which for a page's own bytes is the one that they came in."""
    return data.array if isinstance(data, PageBytes) else to_js(data)


def own_copy(data: Bytes) -> PageBytes:
    """Like `copied`, but always outside Python's heap."""
    return data.owned() if isinstance(data, PageBytes) else PageBytes(to_js(data), own=True)


@eager
async def fingerprint(data: Bytes) -> tuple[str | None, Bytes]:
    """Pages on plain HTTP have no digests, and so share nothing."""
    copy = own_copy(data)
    return await from_js((await scripts()).digest(copy.array)), copy


def in_turns(work: Callable[[], T]) -> Promise[T]:
    """Do long work in a task of its own, which an engine with promise integration can suspend now and then."""
    promise: Promise[T] = Promise()

    @eager
    async def attempt() -> T:
        return work()

    asyncio.get_event_loop().call_soon(lambda: attempt().then(promise.adopt))
    return promise


def _give_way() -> None:
    if can_run_sync():
        run_sync((_scripts and _scripts.laterTask()) or asyncio.sleep(0))


pacing.pause_with(_give_way)
