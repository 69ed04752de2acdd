"""The DOMExceptions that WebNN raises, and how an error names its call. Bad arguments raise TypeError."""

from typing import NamedTuple


class DOMException(Exception):
    """Base of the errors below. In a page, the class name becomes the DOMException's `name`."""


class InvalidStateError(DOMException):
    """The object is destroyed, lost, already built or lent out."""


class NotSupportedError(DOMException):
    """The request is valid WebNN, but past what this runtime or device can do."""


class OperationError(DOMException):
    """The backend failed to compile a graph."""


class UnknownError(DOMException):
    """The backend could not allocate or read memory."""


class Blame(NamedTuple):
    """The parts of an error's message."""

    calls: tuple[tuple[str, str], ...]  # each one's "[label] ", which may be empty, and name; the outermost first
    cause: str


def blame_of(error: BaseException) -> Blame:
    return getattr(error, "blame", None) or Blame((), str(error))


def blamed(error: Exception, call: str, label: str = "") -> Exception:
    """Return the error with a call in front of its message."""
    calls, cause = blame_of(error)
    titled = type(error)(f"{label}{call}: {error}")
    vars(titled)["blame"] = Blame(((label, call), *calls), cause)
    return titled.with_traceback(error.__traceback__)


def with_remark(error: Exception, remark: str) -> Exception:
    """Return the error with more at the end of its message."""
    calls, cause = blame_of(error)
    longer = type(error)(f"{error}{remark}")
    vars(longer)["blame"] = Blame(calls, cause + remark)
    return longer


class blame:  # It reads as a function, but a generator would cost a tenth of a call.
    """Start the message of any refusal in a block with the call that caused it."""

    def __init__(self, call: str) -> None:
        self._call = call

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, (TypeError, NotSupportedError)):
            raise blamed(error, self._call) from None
