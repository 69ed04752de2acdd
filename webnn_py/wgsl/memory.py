"""A kernel's bindings: how elements lie in buffers, and the loads and stores that reach them."""

import struct
from collections.abc import Sequence

from ..compiler.index import Index
from ..compiler.kernel import Stored
from ..ir.types import BITS, DataType, is_float
from . import expressions
from .code import Code, Value


def word_type(storage: Stored) -> str:
    return "u32" if storage.per_word > 1 else expressions.wgsl_type(storage.data_type)


def has_quads(storage: Stored) -> bool:
    return storage.word_bytes == 4 and storage.words % 4 == 0


class Binding:
    """An array of words, or of quads of them, in one window of a buffer or in two."""

    def __init__(self, storage: Stored, name: str, window_bytes: int, quads: bool) -> None:
        self.storage, self.name, self.quads = storage, name, quads
        self.element_type = f"vec4<{word_type(storage)}>" if quads else word_type(storage)
        self.element_bytes = 16 if quads else storage.word_bytes
        self.length, self.boundary = storage.bytes // self.element_bytes, window_bytes // self.element_bytes
        self.windows = [
            (start, min(window_bytes, storage.bytes - start)) for start in range(0, storage.bytes, window_bytes)
        ]
        self.base: int | None = None
        self.used: dict[Index, set[Index]] = {}  # of each quad that is loaded, the words that are wanted

    def names(self) -> list[str]:
        return [self.name, f"{self.name}_rest"][: len(self.windows)]

    def wastes_loads(self) -> bool:
        """Tell whether single words would serve better than quads."""
        lanes = [lane for wanted in self.used.values() for lane in wanted]
        return self.quads and (len(lanes) < 2 * len(self.used) or any(lane.terms for lane in lanes))


class Memory:
    def __init__(self, code: Code, window_bytes: int, no_quads: set[Stored]) -> None:
        self._code, self._window_bytes, self.no_quads = code, window_bytes, no_quads
        self.reads: dict[Stored, Binding] = {}
        self.result: Binding | None = None
        self.parameters = [0]  # words of the uniform buffer; the first is lib/float.wgsl's hidden_zero

    def scalar(self, value: float, data_type: DataType) -> Value:
        """Load a number from the uniform buffer. As a literal, compilers would fold it, or reject an infinity."""

        def load() -> Value:
            data = struct.pack("<fI", value, 0) if is_float(data_type) else struct.pack("<Q", int(value) % 2**64)
            low, high = struct.unpack("<II", data)
            if BITS[data_type] == 64:
                return self._code.let("scalar", f"vec2({self._parameter(low)}, {self._parameter(high)})")
            return self._code.let("scalar", f"bitcast<{expressions.wgsl_type(data_type)}>({self._parameter(low)})")

        return self._code.once((repr(value), data_type), load)

    def load(self, storage: Stored, position: Index) -> Value:
        """Read an element. A position out of range gives some other element of the same tensor."""
        code, node = self._code, storage
        word, part = divmod(position, storage.per_word)
        quad, lane = divmod(word, 4)
        if node not in self.reads:
            quads = has_quads(storage) and node not in self.no_quads and not lane.terms
            self.reads[node] = Binding(storage, f"source{len(self.reads)}", self._window_bytes, quads)
        binding = self.reads[node]
        value = self._element(binding, quad if binding.quads else word)
        if binding.quads:
            binding.used.setdefault(quad, set()).add(lane)
            value = Value(f"{value}.{'xyzw'[lane.constant % 4]}", value.depth)  # redone without quads if this is wrong
        if storage.per_word == 1:
            return value
        bit = part * BITS[node.data_type]
        return code.let(
            "element", expressions.extract(node.data_type), value, code.named(bit) if bit.terms else code.index(bit)
        )

    def store(self, storage: Stored, word: Index, values: Sequence[Value]) -> None:
        """Write consecutive words. All of a kernel's stores must have the same alignment."""
        quad, lane = divmod(word, 4)
        quads = has_quads(storage) and len(values) % 4 == 0 and lane == Index()
        self.result = binding = self.result or Binding(storage, "result", self._window_bytes, quads)
        texts = [value.text for value in values]
        if binding.quads:
            word, texts = quad, [f"vec4({', '.join(texts[i : i + 4])})" for i in range(0, len(texts), 4)]
        for offset, text in enumerate(texts):
            if len(binding.windows) == 1:
                self._code.line(f"result[{self._code.index(word + offset)}] = {text};")
            else:
                at, boundary = self._code.named(word + offset), binding.boundary
                self._code.line(f"if ({at} < {boundary}u) {{ result[{at}] = {text}; }}")
                self._code.line(f"else {{ result_rest[{at} - {boundary}u] = {text}; }}")

    def _parameter(self, word: int) -> str:
        self.parameters.append(word)
        quad, lane = divmod(len(self.parameters) - 1, 4)
        return f"parameters[{quad}].{'xyzw'[lane]}"

    def _element(self, binding: Binding, index: Index) -> Value:
        code = self._code
        # A slice's offset goes into the uniform buffer, so that each step of an unrolled loop has the same shader.
        if binding.base is None:
            binding.base = max(index.low, 0)
        if binding.base and index.low >= 0 and index.high < binding.length:
            base = self.scalar(binding.base, "uint32")
            at = code.let("at", "{} + {}", code.named(index + -binding.base), base)
        else:
            at = code.clamped(index, binding.length)
        if len(binding.windows) == 1:
            return code.let("load", f"{binding.name}[{{}}]", at)
        name, edge = binding.name, binding.boundary
        choice = (
            f"select({name}[min({{0}}, {edge - 1}u)], {name}_rest[max({{0}}, {edge}u) - {edge}u], {{0}} >= {edge}u)"
        )
        return code.let("load", choice, at)
