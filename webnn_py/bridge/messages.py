"""Errors as a page gets them. Their messages are written with Python's names, and a page knows the IDL's."""

import json
import re

from ..errors import DOMException, blame_of
from ..ops.declare import camel_case

_QUOTED_OR_NAME = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b([a-z][a-z0-9]*(?:_[a-z0-9]+)+)\b"""


def encode_error(error: BaseException) -> str:
    """Describe an exception in one line. A page has no use for a Python traceback."""
    if isinstance(error, TypeError | DOMException):
        name, (calls, cause) = type(error).__name__, blame_of(error)
        titles = "".join(f"{label}{_respelled(call)}: " for label, call in calls)
        message = titles + _respelled(cause) if calls else cause
    elif isinstance(error, MemoryError):
        name, message = "UnknownError", "out of memory: the Python heap is full"
    else:
        name, message = "UnknownError", f"webnn-py failed with {type(error).__name__}: {error}"
    return json.dumps({"error": name, "message": message})


def _respelled(text: str) -> str:
    """What is in quotes is the user's own text, and stays."""
    return re.sub(_QUOTED_OR_NAME, lambda match: camel_case(match[1]) if match[1] else match[0], text)
