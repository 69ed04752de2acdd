"""WebNN's 95 operators, a module for each family. Each checks its arguments, then composes core ops."""

from .activations import ActivationOps
from .arithmetic import ArithmeticOps
from .convolution import ConvolutionOps
from .dynamic import DynamicOps
from .indexing import IndexingOps
from .logical import LogicalOps
from .matrices import MatrixOps
from .normalization import NormalizationOps
from .pooling import PoolingOps
from .quantization import QuantizationOps
from .recurrent import RecurrentOps
from .reductions import ReductionOps
from .resampling import ResamplingOps
from .shapes import ShapeOps


class StandardOps(
    ActivationOps,
    ArithmeticOps,
    ConvolutionOps,
    IndexingOps,
    LogicalOps,
    MatrixOps,
    NormalizationOps,
    PoolingOps,
    QuantizationOps,
    RecurrentOps,
    ReductionOps,
    ResamplingOps,
    ShapeOps,
):
    """Every operator of the specification."""


class BuiltInOps(DynamicOps, StandardOps):
    """Those, and the 14 of the proposal for dynamic shapes."""
