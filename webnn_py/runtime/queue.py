"""The order of a context's calls on tensors while a dispatch waits for a compile, or a profile runs: they are held.

The compile's own uploads and runs go straight to the backend.
"""

from collections import deque
from collections.abc import Callable, Sequence
from threading import RLock
from typing import Any, TypeVar

from ..host.data import Bytes, copied
from ..promise import Promise, resolved
from .ledger import Buffer

T = TypeVar("T")


class Queue:
    """Any thread may call it."""

    def __init__(self) -> None:
        self.lock = RLock()
        self._held: deque[tuple[Callable[..., Any], list[Any], Promise[Any]]] = deque()
        self._waiting: Sequence[Buffer] = ()  # the tensors of the call that holds up the others

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that returns nothing or a Promise, now or in its turn. A call that is held returns one."""
        with self.lock:
            if not (self._waiting or self._held):
                return function(*arguments)
            outcome: Promise[Any] = Promise()
            kept = [copied(value) if isinstance(value, Bytes) else value for value in arguments]
            self._held.append((function, kept, outcome))
            return outcome

    def hold_until(self, work: Promise[T], tensors: Sequence[Buffer]) -> Promise[T]:
        """From within a call, hold all later ones until its work on these tensors has settled."""
        if not work.done:
            self._waiting = tensors
            work.then(self._resume)
        return work

    def has_work_on(self, tensor: Buffer) -> bool:
        with self.lock:
            given = [self._waiting, *(value for _, arguments, _ in self._held for value in arguments)]
            return any(value is tensor or (isinstance(value, list) and tensor in value) for value in given)

    def _resume(self, _: object) -> None:
        with self.lock:
            self._waiting = ()
            while self._held and not self._waiting:
                function, arguments, outcome = self._held.popleft()
                try:
                    (function(*arguments) or resolved(None)).then(outcome.adopt)
                except Exception as error:  # Its caller has long returned, and the calls behind it must go on.
                    outcome.reject(error.with_traceback(None))  # whose frames would keep the tensors
