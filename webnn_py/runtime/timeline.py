"""The order of a context's calls while it moves to another device: they are held, and made once it is there."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from threading import RLock
from typing import Any, TypeVar, cast

from ..errors import InvalidStateError
from ..host.data import Bytes, copied
from ..promise import Promise, eager

Method = TypeVar("Method", bound=Callable[..., Any])


class Timeline:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._held: deque[tuple[Callable[..., Any], list[Any], Promise[Any]]] | None = None
        self._tasks = 0  # in progress
        self._pausing: Promise[None] | None = None

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that returns nothing or a Promise: now, or in its turn after a pause."""
        with self._lock:
            if self._held is None:
                return function(*arguments)
            outcome: Promise[Any] = Promise()
            kept = [copied(value) if isinstance(value, Bytes) else value for value in arguments]
            self._held.append((function, kept, outcome))
            return outcome

    @eager
    async def task(self, function: Callable[..., Promise[Any]], *arguments: Any) -> Any:
        """Follow work that goes back to the device several times. No pause begins before it ends."""
        self._tasks += 1
        try:
            return await function(*arguments)
        finally:
            with self._lock:
                self._tasks -= 1
                self._pause_if_idle()

    def pause(self) -> Promise[None]:
        """Resolve at the first moment with no task in progress, and hold every call from then on."""
        with self._lock:
            paused = self._pausing = Promise[None]()
            self._pause_if_idle()
        return paused

    def resume(self) -> None:
        """Make the calls that were held, and those that they make in turn."""
        with self._lock:
            while self._held:
                function, arguments, outcome = self._held.popleft()
                with suppress(InvalidStateError):  # A write or a dispatch has nobody to tell that the context is lost.
                    if promise := function(*arguments):
                        promise.then(outcome.adopt)
            self._held = None

    def _pause_if_idle(self) -> None:
        if self._pausing and not self._tasks:
            paused, self._pausing, self._held = self._pausing, None, deque()
            paused.resolve(None)


def in_order(method: Method) -> Method:
    """Put a method on its object's `timeline`, if that has one. The method must reach the device before it returns."""

    @wraps(method)
    def call(self: Any, *arguments: Any) -> Any:
        timeline = self.timeline
        return timeline.call(method, self, *arguments) if timeline else method(self, *arguments)

    return cast(Method, call)


def as_task(method: Method) -> Method:
    """Like `in_order`, for a method that goes on using the device until its Promise settles."""

    @wraps(method)
    def call(self: Any, *arguments: Any) -> Any:
        timeline = self.timeline
        return timeline.call(timeline.task, method, self, *arguments) if timeline else method(self, *arguments)

    return cast(Method, call)
