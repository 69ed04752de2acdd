"""A result that may arrive later, and coroutines that start at the call and need no event loop.

WebNN enqueues work when a method is called, not when its result is awaited, and the same code must serve
blocking callers, asyncio and a page's promises. So the inside of the package is written as `@eager` coroutines
that await Promises, and only the public methods choose how to wait.
"""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Generator
from concurrent import futures
from contextlib import suppress
from functools import wraps
from traceback import clear_frames
from typing import Any, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")


class Promise(futures.Future[T]):
    """A Future that cannot be cancelled, and for which the first outcome counts."""

    def __init__(self) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()

    def resolve(self, value: T) -> None:
        with suppress(futures.InvalidStateError):
            self.set_result(value)

    def reject(self, error: BaseException) -> None:
        with suppress(futures.InvalidStateError):
            self.set_exception(error)

    def follow(self, other: futures.Future[T]) -> "Promise[T]":
        """Take the outcome of another future, unless this one settles first."""

        def settle(done: Any) -> None:
            if error := done.exception():
                self.reject(error)
            else:
                self.resolve(done.result())

        other.add_done_callback(settle)
        return self

    def __await__(self) -> Generator[Any, None, T]:
        """Suspend an `@eager` coroutine. Under asyncio, use `awaited`."""
        if not self.done():
            yield self
        return self.result()

    async def awaited(self) -> T:
        """Wait under asyncio."""
        return await asyncio.wrap_future(self)

    def wait(self) -> T:
        """Block until settled."""
        if sys.platform == "emscripten" and not self.done():
            from pyodide.ffi import can_run_sync, run_sync

            if not can_run_sync():
                raise RuntimeError("this call cannot block in this browser: await its _async twin instead")
            run_sync(self.awaited())
        return self.result()


def resolved(value: T) -> Promise[T]:
    promise = Promise[T]()
    promise.resolve(value)
    return promise


def eager(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Promise[T]]:
    """Make a coroutine function run at once, as far as it can, and return a Promise of its result."""

    @wraps(function)
    def start(*args: P.args, **kwargs: P.kwargs) -> Promise[T]:
        promise: Promise[T] = Promise()
        _advance(function(*args, **kwargs), promise)
        return promise

    return start


def _advance(coroutine: Coroutine[Any, Any, T], promise: Promise[T]) -> None:
    try:
        awaited = coroutine.send(None)
    except StopIteration as stop:
        promise.resolve(stop.value)
    except Exception as error:
        # A traceback is in a cycle with its promise, and its frames would keep a destroyed tensor's memory.
        clear_frames(error.__traceback__)
        promise.reject(error)
    else:
        # A future keeps its callbacks. This one lets go of the result when it has run, so that memory
        # is released by reference count and does not wait for the cycle collector.
        state = [(coroutine, promise)]
        awaited.add_done_callback(lambda _: _advance(*state.pop()))
