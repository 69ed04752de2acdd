"""MLGraphBuilder: the leaves of a graph, and `build`. The operators are in `webnn_py.ops`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import blame
from ..ir.movement import scalar
from ..ir.node import Input
from ..ir.types import Descriptor, from_bytes
from ..ops import BuiltInOps, arguments
from ..ops.arguments import DataTypeLike
from ..ops.checks import number_of_type
from ..ops.declare import blame_from_title
from ..ops.limits import ANY
from ..ops.operand import MLOperand
from ..promise import async_twin, blocking
from .context import MLContext
from .data import constant_data, describe
from .draft import GraphDraft
from .graph import MLGraph
from .tensor import MLTensor


class MLGraphBuilder(BuiltInOps):
    """Builds one graph for a context."""

    internal: GraphDraft

    def __init__(self, context: MLContext) -> None:
        arguments.instance(MLContext, "an MLContext")(context, "MLGraphBuilder: context")
        context.internal.backend.check_alive()
        self.internal = GraphDraft(self, context.internal, extended=type(self) is not MLGraphBuilder)

    def __repr__(self) -> str:
        draft = self.internal
        built = ", built" if draft.built else ""
        return f"<{type(self).__name__} inputs={list(draft.input_names)} operators={draft.operator_count}{built}>"

    def input(self, name: str, *, data_type: DataTypeLike, shape: Sequence[int | str]) -> MLOperand:
        """Declare a tensor that each run supplies under `name`.

        `data_type` is a name or a NumPy type, and `shape` its dimensions. A string is a named dimension, whose size
        each run chooses. Equal names mean equal sizes.
        """
        draft = self.internal
        draft.check_open()
        with blame(f"input {name!r}"):
            if not arguments.text(name, "name"):
                raise TypeError("the name must not be empty")
            dimensions = arguments.sequence(shape, "shape", _dimension)
            if any(isinstance(size, str) for size in dimensions):
                from .named.recorder import named_input  # which would slow every page's start

                operand = named_input(draft, name, data_type, dimensions)
            else:
                operand = draft.leaf(Input(*describe(data_type, dimensions), (), name))
        draft.input_names[name] += 1
        return operand

    def constant(
        self,
        source: Any,
        value: float | None = None,
        /,
        *,
        data_type: DataTypeLike | None = None,
        shape: Sequence[int] | None = None,
    ) -> MLOperand:
        """Add a constant: `constant(array)`, `constant(tensor)` or `constant("float32", 0.5)`.

        `source`: any data that `MLContext.compute` takes, which is copied now; a constant tensor, which is never
            copied; or a data type.
        `value`: after a data type, the number that fills the constant.
        `data_type`: a name or a NumPy type. Numbers, lists and bytes need it, and an array has its own.
        `shape`: by default that of the data. Bytes need it, and a flat array or list may be given one.
        """
        draft = self.internal
        draft.check_open()
        with blame("constant"):
            if isinstance(source, str) or arguments.is_numpy_type(source):
                descriptor = describe(arguments.one_of(source, "data_type", ANY.data_types), _given(shape, ()))
                _check_keywords(descriptor, data_type, shape)
                number = number_of_type(arguments.number(value, "value"), "value", descriptor.data_type)
                return draft.leaf(scalar(number, *descriptor))
            if value is not None:
                raise TypeError("data_type and shape must be given by keyword")
            if isinstance(source, MLTensor):
                tensor = draft.context.tensor(source)
                tensor.use(usage="constant", gone=TypeError)
                _check_keywords(tensor.descriptor, data_type, shape)
                return draft.leaf(draft.stored(tensor.descriptor, tensor))
            descriptor, data = constant_data(source, data_type, shape)
            if max(descriptor.shape, default=1) == 1:
                return draft.leaf(scalar(from_bytes(bytes(data), descriptor.data_type), *descriptor))
            return draft.leaf(draft.uploaded(descriptor, data))

    @blocking
    async def build(self, outputs: Mapping[str, MLOperand]) -> MLGraph:
        """Compile the graph that computes `outputs`, which maps names to operands.

        Unless this raises TypeError, the builder is used up.
        """
        return await self.internal.build(outputs)

    build_async = async_twin(build)

    def export(
        self,
        outputs: Mapping[str, MLOperand],
        folder: str | PathLike[str],
        *,
        dims: Mapping[str, int | tuple[int, int]] | None = None,
        state: Mapping[str, str] | None = None,
        errors: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """In place of `build`, write a `folder` whose index.mjs computes `outputs` in any page, with no Python.

        It replaces an earlier export there, and nothing else. Once it has succeeded, the builder is used up.
        `dims` has a size for each named dimension, or its least and its most.
        `state` maps outputs to the inputs that they become in the next run. Those stay on the page's device.
        `errors` has messages for some outputs, each an int32 scalar. The page does not see those outputs, but a run
        that leaves one at n, other than 0, is rejected with its nth message.
        """
        from .exporting import export_draft  # whose compiler the shim's pages do not download

        draft = self.internal
        draft.check_open()
        with blame("export"), blame_from_title(type(self)):
            export_draft(draft, outputs, Path(folder), dims or {}, state or {}, errors or {})
        draft.close()


def _dimension(value: Any, name: str) -> int | str:
    if not isinstance(value, str):
        return arguments.unsigned(value, name)
    if not value:
        raise TypeError(f"{name} is a name, which must not be empty")
    return str(value)


def _given(shape: Sequence[int] | None, default: Sequence[int]) -> Sequence[int]:
    return default if shape is None else shape


def _check_keywords(descriptor: Descriptor, data_type: DataTypeLike | None, shape: Sequence[int] | None) -> None:
    wanted = describe(data_type or descriptor.data_type, _given(shape, descriptor.shape))
    if wanted != descriptor:
        raise TypeError(f"data_type and shape say {wanted}, but the constant is {descriptor}")
