"""The emitter for a shader: its dispatch, its bindings, and the loads and stores that reach them."""

from collections.abc import Sequence

from ..compiler import arithmetic
from ..compiler.code import Code, Kind, Value
from ..compiler.emitter import Emitter
from ..compiler.index import ZERO, Index
from ..compiler.kernel import Body, Stored
from ..compiler.liveness import Live
from ..compiler.routine import Written
from ..ir.types import BITS, ceil_div
from .printer import Printer, functions_for, type_of
from .shader import Shader
from .tuning import Tuning

_GRID_WIDTH = 65535  # WebGPU's default limit on workgroups along one axis


class Array:
    """A buffer as a shader sees it: words, or quads of them, in one window or in several."""

    def __init__(self, stored: Stored, name: str, window_bytes: int) -> None:
        self.stored, self.window_words = stored, window_bytes // stored.word_bytes
        self.kind: Kind = "u32" if stored.per_word > 1 else arithmetic.kind_of(stored.data_type)
        self.names = [f"{name}_part{i}" if i else name for i in range(ceil_div(stored.bytes, window_bytes))]
        self.quads = stored.word_bytes == 4 and stored.words % 4 == 0
        self.loads: list[Value] = []  # each with two operands, by word and by quad, until one is chosen
        self.wanted: dict[Index, set[int]] = {}  # of each quad, the words that are read

    def choose_loads(self) -> None:
        """Load quads if every word's place in its quad is known, and most of what they bring is wanted."""
        self.quads &= sum(map(len, self.wanted.values())) >= 2 * len(self.wanted)
        for load in self.loads:
            load.op, load.operands = "alias", (load.operands[self.quads],)


class WgslEmitter(Emitter):
    def __init__(self, body: Body, window_bytes: int, tuning: Tuning) -> None:
        super().__init__(body, Code())
        self.tuning, self.workgroups, self.invocations = tuning, (1, 1), 1
        *sources, result = body.buffers
        self._sources = {each.number: Array(each, f"source{each.number}", window_bytes) for each in sources}
        self._result = Array(result, "result", window_bytes)
        self._shared: list[str] = []
        self._hidden_zero = self.parameter(0)  # for lib/float.wgsl

    def launch(self, workgroups: int, invocations: int) -> tuple[Index, Index]:
        """Size the dispatch, and return the number of the workgroup and of the invocation within it."""
        height = ceil_div(workgroups, _GRID_WIDTH)
        width = ceil_div(workgroups, height)
        self.workgroups, self.invocations = (width, height), invocations
        x, y, invocation = (
            self.code.bounded(self.code.compute("builtin", "u32", detail=name), stop)
            for name, stop in [("workgroup.x", width), ("workgroup.y", height), ("invocation", invocations)]
        )
        return self.only_below(y * width + x, workgroups), invocation

    def launch_each(self, count: int) -> Index:
        """Start one invocation for each of `count` items, and return the item."""
        size = self.tuning.workgroup_size
        group, invocation = self.launch(ceil_div(count, size), size)
        return self.only_below(group * size + invocation, count)

    def only_below(self, index: Index, stop: int) -> Index:
        """End the invocations whose index is too large."""
        value = self.code.index(index)
        if index.high >= stop:
            with self.code.branch(value > stop - 1):
                self.code.perform("return", "bool")
        return self.code.bounded(value, stop)

    def only_live(self, live: Live, first: Index, count: int = 1) -> None:
        """End the invocations whose items are all dead. Before a barrier, a workgroup's must agree."""
        if (test := live.test(first, count)) is not None:
            with self.code.branch(~test):
                self.code.perform("return", "bool")

    def share(self, kind: Kind, lanes: int, length: int) -> str:
        """Declare an array in workgroup memory."""
        name = f"common{len(self._shared)}"
        self._shared.append(f"var<workgroup> {name}: array<{type_of(kind, lanes)}, {length}>;\n")
        return name

    def put(self, array: str, index: Index, value: Value) -> None:
        self.code.perform("store", value.kind, self.code.index(index), value, detail=array)

    def barrier(self) -> None:
        self.code.perform("barrier", "bool")

    def load(self, stored: Stored, position: Index) -> Value:
        array = self._sources[stored.number]
        word, part = divmod(position, stored.per_word)
        value = self.code.once((stored, word), lambda: self._word(array, word))
        if stored.per_word == 1:
            return value
        return arithmetic.extract(value, self.code.index(part * BITS[stored.data_type]), stored.data_type)

    def store(self, word: Index, values: Sequence[Value]) -> None:
        """Write consecutive words of the result. All of a kernel's stores must have the same alignment."""
        code, array = self.code, self._result
        quad, lane = divmod(word, 4)
        array.quads &= len(values) % 4 == 0 and lane == ZERO
        if array.quads:
            word, values = quad, [code.vector(*values[i : i + 4]) for i in range(0, len(values), 4)]
        length = array.window_words // values[0].lanes
        for offset, value in enumerate(values):
            if len(array.names) == 1:
                self.put("result", word + offset, value)
                continue
            for number, name in enumerate(array.names):
                within = word + (offset - number * length)
                with code.branch(code.index(within) < length):
                    self.put(name, within, value)

    def finish(self) -> Written[Shader]:
        quads = ceil_div(len(self.body.slices) * 4 + len(self.parameters), 16)
        declarations = [f"@group(0) @binding(0) var<uniform> parameters: array<vec4<u32>, {quads}>;\n"]
        kinds = ["uniform"]
        for array in [*self._sources.values(), self._result]:
            array.choose_loads()
            access, kind = ("read_write", "storage") if array is self._result else ("read", "read-only-storage")
            element = type_of(array.kind, 4 if array.quads else 1)
            for name in array.names:
                declarations.append(
                    f"@group(0) @binding({len(kinds)}) var<storage, {access}> {name}: array<{element}>;\n"
                )
                kinds.append(kind)
        printer = Printer(self.code)
        body = printer.text()
        text = (
            f"{''.join(declarations + self._shared)}var<private> hidden_zero: u32;\n\n"
            f"@compute @workgroup_size({self.invocations})\n"
            "fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) invocation: u32) {\n"
            f"  hidden_zero = {printer.spell(self._hidden_zero).text};\n{body}}}\n{functions_for(body)}"
        )
        return Written(Shader(text, tuple(kinds)), self.parameters, self.workgroups)

    def _word(self, array: Array, word: Index) -> Value:
        quad, lane = divmod(word, 4)
        array.quads &= not lane.terms
        alone = self._element(array, word, 1)
        if not array.quads:
            return alone
        array.wanted.setdefault(quad, set()).add(lane.constant)
        either = self.code.compute("either", array.kind, alone, self._element(array, quad, 4).lane(lane.constant))
        array.loads.append(either.named("load"))
        return either

    def _element(self, array: Array, index: Index, lanes: int) -> Value:
        code, length = self.code, array.window_words // lanes
        at = code.index(code.clamped(index, array.stored.words // lanes))
        if array.stored.sliced:
            at = at + (self.start_of(array.stored) >> (2 if lanes == 4 else 0))
        within = at & (length - 1) if len(array.names) > 1 else at
        value = None
        for number, name in enumerate(array.names):
            if number:  # The last window may be shorter than the others.
                within = within.apply("min", min(length, array.stored.words // lanes - number * length) - 1)
            loaded = code.compute("element", array.kind, within, detail=name, lanes=lanes)
            value = loaded if value is None else (at < number * length).choose(value, loaded)
        assert value is not None
        return value.named("load")
