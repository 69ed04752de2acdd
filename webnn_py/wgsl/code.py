"""The body of a shader. An expression is named once, in the outermost scope where its operands exist.

So templates need not think about common subexpressions or loop invariants, and nor need the driver's compiler,
which on SwiftShader does neither.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from ..compiler.index import ZERO, Atom, Index, of
from ..errors import NotSupportedError


class Value(NamedTuple):
    text: str
    depth: int = 0  # the scope in which it exists

    def __str__(self) -> str:
        return self.text


class Code:
    def __init__(self) -> None:
        self._scopes: list[tuple[list[str], dict[Hashable, Value]]] = [([], {})]
        self._serials = count()

    @property
    def depth(self) -> int:
        return len(self._scopes) - 1

    def text(self) -> str:
        return "".join(f"  {line}\n" for line in self._scopes[0][0])

    def name(self, hint: str) -> str:
        return f"{hint}_{next(self._serials)}"

    def line(self, statement: str) -> None:
        self._scopes[-1][0].append(statement)

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return what `make` gave for this key, for as long as that is in scope."""
        for _, known in self._scopes:
            if key in known:
                return known[key]
        value = make()
        self._scopes[value.depth][1][key] = value
        return value

    def let(self, hint: str, template: str, *operands: Value) -> Value:
        """Name `template.format(*operands)`, which must have no effects and read nothing that changes."""
        expression, depth = template.format(*operands), max((operand.depth for operand in operands), default=0)

        def declare() -> Value:
            name = self.name(hint)
            self._scopes[depth][0].append(f"let {name} = {expression};")
            return Value(name, depth)

        return self.once(expression, declare)

    def here(self, text: str = "") -> Value:
        """Refer to something that changes, so that nothing computed from it leaves the current scope."""
        return Value(text, self.depth)

    def variable(self, hint: str, initial: str) -> Value:
        name = self.name(hint)
        self.line(f"var {name} = {initial};")
        return self.here(name)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self._scopes.append(([], {}))
        yield
        lines, _ = self._scopes.pop()
        self._scopes[-1][0].extend([f"{header} {{", *(f"  {line}" for line in lines), "}"])

    @contextmanager
    def loop(self, hint: str, stop: int, start: Index = ZERO, step: int = 1) -> Iterator[Index]:
        if stop == 1 and start == ZERO:
            yield ZERO
            return
        name = self.name(hint)
        with self.block(f"for (var {name} = {self.index(start)}; {name} < {stop}u; {name} += {step}u)"):
            yield self.bounded(self.here(name), stop)

    @contextmanager
    def where_below(self, index: Index, stop: int) -> Iterator[Index]:
        """Run the block only where `index < stop`, and give it an index that knows so."""
        if index.high < stop:
            yield index
        else:
            value = self.named(index)
            with self.block(f"if ({value} < {stop}u)"):
                yield self.bounded(self.here(value.text), stop)

    def bounded(self, value: Value, stop: int) -> Index:
        """Take a u32 that is below `stop` as an index."""
        return of(Atom(value.text, stop - 1, value.depth))

    def clamped(self, index: Index, stop: int) -> Value:
        """Keep an index in range. A negative one has wrapped around, so one comparison covers both ends."""
        if index.low >= 0 and index.high < stop:
            return self.index(index)
        return self.let("at", f"min({{}}, {stop - 1}u)", self.named(index))

    def named(self, index: Index) -> Value:
        value = self.index(index)
        return value if value.text.isidentifier() else self.let("index", "{}", value)

    def index(self, index: Index) -> Value:
        """Write an index as a u32 expression, with the part from each outer scope summed in that scope."""
        if not index.terms:
            return Value(f"{index.constant % 2**32}u")
        depth = index.depth
        outer = Index(0, tuple(term for term in index.terms if term[0].depth < depth))
        parts = [f"+ {self.named(outer + index.constant)}"] if outer.terms else []
        for atom, factor in sorted(index.terms[len(outer.terms) :], key=lambda term: -term[1]):
            scale = f" * {abs(factor) % 2**32}u" if abs(factor) > 1 else ""
            parts.append(f"{'+' if factor > 0 else '-'} {self._atom(atom)}{scale}")
        if index.constant and not outer.terms:
            parts.append(f"{'+' if index.constant > 0 else '-'} {abs(index.constant) % 2**32}u")
        text = " ".join(parts)
        return Value(text[2:] if text[0] == "+" else f"0u {text}", depth)

    def _atom(self, atom: Atom) -> Value:
        dividend, divisor = atom.dividend, atom.divisor
        if dividend is None:
            return Value(atom.name, atom.depth)
        if dividend.high >= 2**32:
            raise NotSupportedError("an index would need more than 32 bits")
        operation = f"{atom.name} {divisor}u"
        if divisor.bit_count() == 1:  # SwiftShader divides even by these
            operation = f">> {divisor.bit_length() - 1}u" if atom.name == "/" else f"& {divisor - 1}u"
        return self.once(atom, lambda: self.let("index", f"{{}} {operation}", self.named(dividend)))
