"""A result that may arrive later, and coroutines that start at the call and need no event loop.

WebNN enqueues work when a method is called, not when its result is awaited, and the same code must serve
blocking callers, asyncio and a page's promises. So the inside of the package is written as `@eager` coroutines
that await Promises, and only the public methods choose how to wait.
"""

import asyncio
import sys
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from concurrent import futures
from functools import wraps
from traceback import clear_frames
from typing import Any, Generic, ParamSpec, TypeVar, cast

T = TypeVar("T")
P = ParamSpec("P")

_settling = threading.RLock()


class _Callbacks(threading.local):
    """The callbacks that are due on this thread. They run in a loop, so a long chain of promises needs no stack."""

    def __init__(self) -> None:
        self.due: deque[tuple[Callable[[Any], object], Promise[Any]]] = deque()
        self.running = False

    def run(self) -> None:
        nested, self.running = self.running, True
        try:
            while self.due:
                callback, promise = self.due.popleft()
                callback(promise)
        finally:
            self.running = nested


_callbacks = _Callbacks()


class Promise(Generic[T]):
    """The first outcome counts. Any thread may settle it, and then runs its callbacks."""

    __slots__ = ("_value", "_waiting", "done", "error")

    def __init__(self) -> None:
        self.done = False
        self.error: BaseException | None = None
        self._value: T | None = None
        self._waiting: list[Callable[[Promise[T]], object]] = []

    def resolve(self, value: T) -> None:
        self._settle(value, None)

    def reject(self, error: BaseException) -> None:
        self._settle(None, error)

    def adopt(self, settled: "Promise[T]") -> None:
        """Take the outcome of another promise."""
        self._settle(None if settled.error else settled.result(), settled.error)

    def then(self, callback: Callable[["Promise[T]"], object]) -> None:
        """Call back with this promise, once it has settled."""
        with _settling:
            if not self.done:
                self._waiting.append(callback)
                return
        callback(self)

    def result(self) -> T:
        """Return the value of a settled promise, or raise its error."""
        if self.error is not None:
            raise self.error
        return cast(T, self._value)

    def __await__(self) -> Generator[Any, None, T]:
        """Suspend an `@eager` coroutine. Under asyncio, use `awaited`."""
        if not self.done:
            yield self
        return self.result()

    async def awaited(self) -> T:
        """Wait under asyncio."""
        await asyncio.wrap_future(self._settled())
        return self.result()

    def wait(self) -> T:
        """Block until settled."""
        _callbacks.run()  # in case this is called from one of them
        if self.done:
            return self.result()
        if sys.platform == "emscripten":
            from pyodide.ffi import can_run_sync, run_sync

            if not can_run_sync():
                raise RuntimeError("this call cannot block in this browser: await its _async twin instead")
            run_sync(self.awaited())
        else:
            self._settled().result()
        return self.result()

    def _settled(self) -> futures.Future[None]:
        future: futures.Future[None] = futures.Future()
        future.set_running_or_notify_cancel()
        self.then(lambda _: future.set_result(None))
        return future

    def _settle(self, value: T | None, error: BaseException | None) -> None:
        with _settling:
            if self.done:
                return
            self._value, self.error, self.done = value, error, True
        if self._waiting:
            _callbacks.due.extend([(callback, self) for callback in self._waiting])
            self._waiting.clear()
            if not _callbacks.running:
                _callbacks.run()


def resolved(value: T) -> Promise[T]:
    promise: Promise[T] = Promise()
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


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Make a public method of a coroutine function. It waits for the result."""
    start = eager(function)
    return wraps(function)(lambda *args, **kwargs: start(*args, **kwargs).wait())


def async_twin(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Make the twin of a `blocking` method. It too starts at the call, but is awaited under asyncio."""
    start = eager(vars(method)["__wrapped__"])
    twin = wraps(method)(lambda *args, **kwargs: start(*args, **kwargs).awaited())
    twin.__doc__ = f"Like `{method.__name__}`, but awaitable."
    twin.__name__, twin.__qualname__ = f"{method.__name__}_async", f"{method.__qualname__}_async"
    return twin


def _advance(coroutine: Coroutine[Any, Any, T], promise: Promise[T]) -> None:
    try:
        awaited = coroutine.send(None)
    except StopIteration as stop:
        value = stop.value
    except Exception as error:
        # A traceback is in a cycle with its promise, and its frames would keep a destroyed tensor's memory.
        clear_frames(error.__traceback__)
        return promise.reject(error)
    except BaseException as interruption:  # Ctrl-C goes up the stack, and leaves nobody waiting.
        promise.reject(interruption)
        raise
    else:
        return awaited.then(lambda _: _advance(coroutine, promise))  # type: ignore[no-any-return]
    return promise.resolve(value)
