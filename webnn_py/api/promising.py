"""The methods that return a promise in the IDL, as the bridge finds them.

Each has a blocking form and an `_async` one in Python. Both call the function that is declared here.
"""

from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from ..promise import Promise, eager

T = TypeVar("T")
P = ParamSpec("P")

PROMISING: dict[str, Callable[..., Promise[Any]]] = {}


def promising(name: str) -> Callable[[Callable[P, Coroutine[Any, Any, T]]], Callable[P, Promise[T]]]:
    """Make a coroutine `eager`, and declare it as the IDL's member of this name."""

    def declare(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Promise[T]]:
        started = PROMISING[name] = eager(function)
        return started

    return declare
