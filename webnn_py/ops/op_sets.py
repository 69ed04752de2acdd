"""Where op sets meet the IR. They deal in operands throughout, while core ops and declarations deal in nodes."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from ..ir import movement
from ..ir.node import Node
from . import declare
from .declare import OpSet, map_nested
from .limits import Operand
from .operand import CoreOperand, MLOperand

P = ParamSpec("P")
Method = TypeVar("Method", bound=Callable[..., Any])


def operator(*, widen: bool = True, **limits: Operand) -> Callable[[Method], Method]:
    """Declare a builder method, with the limits of each operand by name.

    Operands declared with the same set of types must agree in type. The output has the first operand's limits
    unless `output` says otherwise. The method sees float16 operands as float32, and its float32 results
    count as float16; a method that only moves or selects elements turns that off with `widen=False`.
    """

    def decorate(method: Method) -> Method:
        @wraps(method)
        def on_nodes(builder: OpSet, /, **arguments: Any) -> Any:
            for name in limits.keys() & arguments.keys():
                arguments[name] = map_nested(CoreOperand, Node, arguments[name])
            draft = builder.internal
            nested, draft.composing = draft.composing, True
            try:
                return map_nested(_node_of, MLOperand, method(builder, **arguments))
            finally:
                draft.composing = nested

        return cast(Method, declare.operator(widen=widen, **limits)(on_nodes))

    return decorate


def on_operands(core_op: Callable[P, Node]) -> Callable[P, MLOperand]:
    """Make a function of nodes into one of operands."""
    function: Callable[..., Node] = core_op

    @wraps(core_op)
    def call(*positional: Any, **keywords: Any) -> MLOperand:
        nodes = [x.node if isinstance(x, MLOperand) else x for x in positional]
        if keywords:
            keywords = {name: map_nested(_node_of, MLOperand, value) for name, value in keywords.items()}
        return CoreOperand(function(*nodes, **keywords), None, True)

    return call


def concat(parts: Sequence[MLOperand], axis: int) -> MLOperand:
    """Join tensors that differ only along `axis`."""
    return CoreOperand(movement.concat([part.node for part in parts], axis), None, True)


def _node_of(operand: MLOperand) -> Node:
    return operand.node
