"""The DOMExceptions that WebNN raises. Bad arguments raise the built-in TypeError."""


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
