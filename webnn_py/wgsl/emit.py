"""The one emitter: `value(node, coordinates)` writes the code for an element of any node.

Views change the coordinates, pointwise ops fuse into their reader, and a node with a buffer is a load.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product

from ..compiler.index import Coordinates, Index, combine, flatten, reshape, unflatten
from ..compiler.kernel import Body, Stored
from ..compiler.limits import Limits
from ..ir.node import Node, Scalar
from . import expressions
from .code import Code, Value
from .library import functions_for
from .memory import Binding, Memory
from .shader import Shader
from .tuning import Tuning

_GRID_WIDTH = 65535  # WebGPU's default limit on workgroups along one axis


class Emitter:
    """Writes one kernel, which computes `root` into its buffer."""

    def __init__(self, body: Body, limits: Limits, tuning: Tuning, no_quads: set[Stored]) -> None:
        self.body, self.root, self.tuning = body, body.root, tuning
        self.code = Code()
        self.memory = Memory(self.code, limits.window_bytes, no_quads)
        self.known: dict[Node, Value] = {}  # what the template has computed for the element or row in hand
        self.shared: list[str] = []
        self.workgroups, self.invocations = (1, 1), 1

    def launch(self, workgroups: int, invocations: int) -> tuple[Index, Index]:
        """Size the dispatch, and return the number of the workgroup and of the invocation within it."""
        height = -(-workgroups // _GRID_WIDTH)
        width = -(-workgroups // height)
        self.workgroups, self.invocations = (width, height), invocations
        group = self.code.let("group", "workgroup.x" if height == 1 else f"workgroup.y * {width}u + workgroup.x")
        if width * height > workgroups:
            self.code.line(f"if ({group} >= {workgroups}u) {{ return; }}")
        return self.code.bounded(group, workgroups), self.code.bounded(Value("invocation"), invocations)

    def launch_each(self, count: int) -> Index:
        """Start one invocation for each of `count` items, and return the item."""
        size = self.tuning.workgroup_size
        group, invocation = self.launch(-(-count // size), size)
        return self.only_below(group * size + invocation, count)

    def only_below(self, index: Index, stop: int) -> Index:
        """End the invocations whose index is too large."""
        value = self.code.named(index)
        if index.high >= stop:
            self.code.line(f"if ({value} >= {stop}u) {{ return; }}")
        return self.code.bounded(value, stop)

    def share(self, element_type: str, length: int) -> str:
        """Declare an array in workgroup memory."""
        name = self.code.name("common")
        self.shared.append(f"var<workgroup> {name}: array<{element_type}, {length}>;\n")
        return name

    def at(self, node: Node, position: Index) -> Value:
        """Compute the element at a row-major position."""
        return self.value(node, unflatten(position, node.shape))

    def store(self, position: Index, values: Sequence[Value]) -> None:
        self.memory.store(self.body.result, position, values)

    def value(self, node: Node, at: Coordinates) -> Value:
        if node in self.known:
            return self.known[node]
        if isinstance(node, Stored):
            return self.memory.load(node, flatten(at, node.shape))
        if isinstance(node, Scalar):
            return self.memory.scalar(node.value, node.data_type)
        return self.code.once((node, at), lambda: self._compute(node, at))

    def _compute(self, node: Node, at: Coordinates) -> Value:
        code = self.code
        if node.op == "iota":
            return code.let("iota", "i32({})", code.named(at[0]))
        source = node.sources[0]
        match node.op, node.attributes:
            case "reshape", _:
                return self.value(source, reshape(at, node.shape, source.shape))
            case "view", (moves, starts):
                parts: list[list[tuple[Index, int]]] = [[] for _ in starts]
                for index, (axis, step) in zip(at, moves, strict=True):
                    if step:
                        parts[axis].append((index, step))
                return self.value(source, tuple(map(combine, parts, starts)))
            case "pad", (before, fill):
                axes = [axis for axis in range(node.rank) if node.shape[axis] > source.shape[axis]]
                return self._inside(
                    source, at, {axis: before[axis] for axis in axes}, self.memory.scalar(fill, node.data_type)
                )
            case "concat", (axis,):
                start, result = 0, None
                for part in node.sources:
                    result = self._inside(part, at, {axis: start}, result)
                    start += part.shape[axis]
                assert result is not None
                return result
            case "take", (axis,):
                indices = node.sources[1]
                end = axis + indices.rank
                chosen = self.clamped_index(self.value(indices, at[axis:end]), source.shape[axis])
                return self.value(source, (*at[:axis], chosen, *at[end:]))
            case "reduce", (combiner, axes):  # a short one: the row template computes the others
                spans = [
                    [Index(i) for i in range(size)] if axis in axes else [at[axis]]
                    for axis, size in enumerate(source.shape)
                ]
                step = expressions.arithmetic(combiner, node.data_type)
                terms = (self.value(source, position) for position in product(*spans))
                return reduce(lambda total, term: code.let(combiner, step, total, term), terms)
            case "copy", _:
                return self.value(source, at)
        return code.let(
            node.op.replace("term", "product"),
            expressions.pointwise(node),
            *(self.value(each, at) for each in node.sources),
        )

    def clamped_index(self, index: Value, size: int) -> Index:
        return self.code.bounded(self.code.let("chosen", f"u32(clamp({{}}, 0, {size - 1}))", index), size)

    def _inside(self, part: Node, at: Coordinates, starts: Mapping[int, int], outside: Value | None) -> Value:
        """Take an element of `part` if the coordinates fall in it. Loads are clamped, so no branch is needed."""
        moved = tuple(index + -starts.get(axis, 0) for axis, index in enumerate(at))
        spans = [(moved[axis], part.shape[axis]) for axis in starts]
        if outside is None:
            return self.value(part, moved)
        if any(index.high < 0 or index.low >= size for index, size in spans):
            return outside
        tests = [
            self.code.let("inside", f"{{}} < {size}u", self.code.named(index))
            for index, size in spans
            if index.low < 0 or index.high >= size
        ]
        if not tests:
            return self.value(part, moved)
        inside = reduce(lambda a, b: self.code.let("inside", "{} & {}", a, b), tests)
        return self.code.let("padded", "select({}, {}, {})", outside, self.value(part, moved), inside)

    def finish(self) -> tuple[Shader, list[Binding]]:
        """Return the shader, and its storage bindings in order."""
        assert self.memory.result is not None
        bindings = [*self.memory.reads.values(), self.memory.result]
        quads = -(-len(self.memory.parameters) // 4)
        declarations = [f"@group(0) @binding(0) var<uniform> parameters: array<vec4<u32>, {quads}>;\n"]
        for binding in bindings:
            access = "read_write" if binding is self.memory.result else "read"
            for name in binding.names():
                place = f"@group(0) @binding({len(declarations)})"
                declarations.append(f"{place} var<storage, {access}> {name}: array<{binding.element_type}>;\n")
        body = self.code.text()
        text = (
            f"{''.join(declarations + self.shared)}var<private> hidden_zero: u32;\n\n"
            f"@compute @workgroup_size({self.invocations})\n"
            "fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) invocation: u32) {\n"
            f"  hidden_zero = parameters[0].x;\n{body}}}\n{functions_for(body)}"
        )
        written = len(self.memory.result.windows)
        kinds = ["uniform"] + ["read-only-storage"] * (len(declarations) - 1 - written) + ["storage"] * written
        return Shader(text, tuple(kinds)), bindings
