"""A function that writes to a builder, as the tracer of a graph with open sizes."""

from collections.abc import Callable, Mapping
from typing import Any

from ..compiler.open.graph import settle
from ..compiler.open.tracing import Sizes, State, Trace, Tracer
from ..ir.sizes import Assumptions
from ..ops.operand import MLOperand
from .builder import MLGraphBuilder
from .context import MLContext

# Returns the outputs, and a note to keep with them. It leaves out an output that is empty.
Compose = Callable[[MLGraphBuilder, Sizes, Assumptions], tuple[Mapping[str, MLOperand], Any]]


def tracer_of(compose: Compose, context: MLContext, states: Mapping[str, State]) -> Tracer:
    """Each trace gets a new builder, whose `input` takes the sizes as they are given."""

    def tracer(sizes: Sizes, assumptions: Assumptions) -> Trace:
        builder = MLGraphBuilder(context)
        outputs, note = compose(builder, sizes, assumptions)
        fed_back = {state.output: name for name, state in states.items()}
        return Trace(settle(builder.internal.results(outputs), assumptions, fed_back), builder.internal.uploads(), note)

    return tracer
