"""WebNN for Python and the browser. The public surface is the names below, and `core`, `opsets` and `onnx`."""

from .api.builder import MLGraphBuilder
from .api.context import MLContext
from .api.graph import MLGraph
from .api.ml import ML
from .api.profile import Profile
from .api.tensor import GPULoan, MLTensor
from .api.webnn import MLContextLostInfo
from .errors import DOMException, InvalidStateError, NotSupportedError, OperationError, UnknownError
from .ir.types import Descriptor
from .ops.operand import MLOperand
from .players.player import Kernel
from .runtime.backend import BackendInfo
from .runtime.ledger import MemoryUsage

__version__ = "0.1.0"

ml = ML()

__all__ = [
    "ML",
    "BackendInfo",
    "DOMException",
    "Descriptor",
    "GPULoan",
    "InvalidStateError",
    "Kernel",
    "MLContext",
    "MLContextLostInfo",
    "MLGraph",
    "MLGraphBuilder",
    "MLOperand",
    "MLTensor",
    "MemoryUsage",
    "NotSupportedError",
    "OperationError",
    "Profile",
    "UnknownError",
    "ml",
]
