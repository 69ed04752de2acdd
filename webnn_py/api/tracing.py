"""A function that writes to a builder, as the tracer of a graph with open sizes.

The ONNX importer finds here all that it needs beyond the public surface.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..compiler.open.graph import settle
from ..compiler.open.tracing import Sizes, State, Trace, Tracer
from ..ir.expressions import Expression
from ..ir.movement import concat, iota, reshape, scalar
from ..ir.shape_arithmetic import values_of
from ..ir.sizes import Assumptions, Size, expression_of, most, surely_equal, surely_same
from ..ir.types import DataType, Descriptor
from ..ops.operand import MLOperand
from ..runtime.graph import BuiltGraph
from ..runtime.open import OpenRunner, Run
from .builder import MLGraphBuilder
from .context import MLContext
from .data import pack, unpack
from .graph import MLGraph

__all__ = [
    "Assumptions",
    "Descriptor",
    "Expression",
    "OpenRunner",
    "Run",
    "Size",
    "Sizes",
    "State",
    "Trace",
    "Tracer",
    "count_to",
    "graph_of",
    "most",
    "operand_of",
    "pack",
    "size_at",
    "surely_equal",
    "surely_same",
    "tracer_of",
    "unpack",
    "values_of",
]

# Returns the outputs, and a note to keep with them. It leaves out an output that is empty.
Compose = Callable[[MLGraphBuilder, Sizes, Assumptions], tuple[Mapping[str, MLOperand], Any]]


def tracer_of(compose: Compose, context: MLContext, states: Mapping[str, State], verdict: str = "") -> Tracer:
    """Each trace gets a new builder, whose `input` takes the sizes as they are given.

    If there is an output called `verdict`, a run that leaves it other than 0 changes no state's live elements.
    """

    def tracer(sizes: Sizes, assumptions: Assumptions) -> Trace:
        builder = MLGraphBuilder(context)
        outputs, note = compose(builder, sizes, assumptions)
        results = builder.internal.results(outputs) if outputs else {}
        fed_back = {state.output: name for name, state in states.items()}
        return Trace(settle(results, assumptions, fed_back, verdict), builder.internal.uploads(), note)

    return tracer


def size_at(size: int, sizes: Sizes) -> int:
    """Give the value of a size in one run."""
    return int(expression_of(size).evaluate(sizes))


def operand_of(builder: MLGraphBuilder, numbers: Sequence[int], data_type: DataType, shape: Sequence[int]) -> MLOperand:
    """Like `builder.constant`, for a few numbers of which some are open sizes."""
    return builder.internal.leaf(reshape(concat([scalar(number, data_type, [1]) for number in numbers], 0), shape))


def count_to(builder: MLGraphBuilder, size: int) -> MLOperand:
    """Make the int32 vector 0, 1, 2, ..., whose length may be open."""
    return builder.internal.leaf(iota([size]))


def graph_of(run: Run) -> MLGraph:
    """Show the program of a run as a graph, whose shapes are its capacities."""
    plan = run.variant.plan.plan
    return MLGraph(BuiltGraph(run.backend, run.variant.program, plan.inputs, plan.outputs, set()))
