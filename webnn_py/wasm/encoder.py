"""Kernel code as a WebAssembly function, and functions as a module.

A kernel takes the address of its step's block, its task's number, and the address of its thread's workspace. The
block holds the address of each of its buffers, and then its parameters.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from ..compiler.code import Code, Kind, Value
from ..compiler.listing import Expression, Listing, call, float_text, numeral
from ..ir.pacing import paced
from .instructions import OPCODES, name_of, shape_of, signed, unsigned

ARGUMENTS = ("block", "task", "workspace")

_TYPES = {"i32": b"\x7f", "i64": b"\x7e", "f32": b"\x7d", "i32x4": b"\x7b", "f32x4": b"\x7b"}
_GET, _SET, _TEE = b"\x20", b"\x21", b"\x22"
_IF, _LOOP, _REPEAT_IF, _END = b"\x04\x40", b"\x03\x40", b"\x0d\x00", b"\x0b"
_PAGES = 2**16  # all that 32 bits can address


class _Locals:
    """A function's locals. Engines allow 50,000, so each is used again once nothing more can read its value."""

    def __init__(self, uses: dict[Value, int]) -> None:
        self.types: list[bytes] = []
        self.places: dict[Value, bytes] = {}
        self._unread = dict(uses)
        self._spent: defaultdict[int, list[Value]] = defaultdict(list)  # by the depth of their scope
        self._free: defaultdict[bytes, list[bytes]] = defaultdict(list)  # by type

    def take(self, value: Value) -> bytes:
        wanted = _type_of(value.kind, value.lanes)
        free = self._free[wanted]
        if not free:
            free.append(unsigned(len(ARGUMENTS) + len(self.types)))
            self.types.append(b"\x01" + wanted)
        place = self.places[value] = free.pop()
        return place

    def release_after(self, statement: Value, depth: int) -> None:
        """Free what a statement was the last to read. A value from outside a loop waits until the loop has ended."""
        if not _is_synonym(statement):
            self._count_reads(statement)
        spent = self._spent[depth]
        while spent:
            value = spent.pop()
            if _is_synonym(value):
                self._count_reads(value)
            elif value in self.places and value.op != "loop":  # A counter is read again at the end of each turn.
                self._free[_type_of(value.kind, value.lanes)].append(self.places[value])

    def _count_reads(self, reader: Value) -> None:
        for operand in reader.operands:
            self._unread[operand] -= 1
            if not self._unread[operand]:
                self._spent[operand.depth].append(operand)


def encode_function(code: Code, buffers: int) -> bytes:
    """Put every value in a local. The engine allocates the registers."""
    statements, uses = code.finish()
    locals_ = _Locals(uses)
    places = locals_.places
    pushes: dict[Value, bytes] = {}  # the instructions that put each value on the stack
    out = bytearray()

    def define(value: Value) -> bytes:
        place = locals_.take(value)
        pushes[value] = _GET + place
        return _SET + place

    def encode(block: list[Value], depth: int) -> None:
        for value in paced(block):
            if value not in uses or (value.lanes > 1 and value.kind.endswith("64")):
                continue
            op, operands = value.op, [pushes[operand] for operand in value.operands]
            if op == "loop":
                start, stop = operands
                out.extend(start + define(value) + pushes[value] + stop + OPCODES["i32.lt_u"] + _IF + _LOOP)
                encode(value.body or [], depth + 1)
                out.extend(pushes[value] + _constant(value.detail, "i32") + OPCODES["i32.add"] + _TEE + places[value])
                out.extend(stop + OPCODES["i32.lt_u"] + _REPEAT_IF + _END + _END)
            elif op == "if":
                out.extend(operands[0] + _IF)
                encode(value.body or [], depth + 1)
                out.extend(_END)
            elif op == "literal":
                pushes[value] = _constant(value.detail, shape_of(value.kind, 1))
            elif op == "argument":
                pushes[value] = _GET + unsigned(ARGUMENTS.index(value.detail))
            elif _is_synonym(value):
                pushes[value] = operands[0]
            elif op == "assign":
                out.extend(operands[1] + _SET + places[value.operands[0]])
            else:
                out.extend(_instructions(value, operands, buffers))
                if not op.endswith(".store"):
                    out.extend(define(value))
            locals_.release_after(value, depth)

    encode(statements, 0)
    return _sized(_vector(locals_.types) + out + _END)


def encode_module(functions: Sequence[bytes], shared: bool) -> bytes:
    """The module imports `player.memory`, which threads may share, and exports each function by its number."""
    signature = b"\x60" + _vector([_TYPES["i32"]] * len(ARGUMENTS)) + _vector([])
    memory = _sized(b"player") + _sized(b"memory") + b"\x02" + bytes([3 if shared else 1, 0]) + unsigned(_PAGES)
    exports = [_sized(b"%d" % number) + b"\x00" + unsigned(number) for number in range(len(functions))]
    sections = {1: [signature], 2: [memory], 3: [b"\x00"] * len(functions), 7: exports, 10: functions}
    return b"\0asm\1\0\0\0" + b"".join(bytes([kind]) + _sized(_vector(items)) for kind, items in sections.items())


@cache
def _type_of(kind: Kind, lanes: int) -> bytes:
    return _TYPES[shape_of(kind, lanes)]


def _is_synonym(value: Value) -> bool:
    """Tell whether a value shares its operand's local."""
    return value.op == "alias" and not value.pinned


def _instructions(value: Value, operands: list[bytes], buffers: int) -> bytes:
    match value.op:
        case "variable" | "alias":
            return operands[0]
        case "parameter":  # A negative one is a buffer's address.
            return _GET + b"\x00" + OPCODES["i32.load"] + b"\x00" + unsigned(4 * (buffers + value.detail))
        case "select":
            return operands[1] + operands[2] + operands[0] + OPCODES["any.select"]
        case "vector":
            shape = shape_of(value.kind, 4)
            others = (operands[i] + OPCODES[f"{shape}.replace_lane"] + bytes([i]) for i in (1, 2, 3))
            return operands[0] + OPCODES[f"{shape}.splat"] + b"".join(others)
    name, detail = name_of(value), value.detail
    if name == "v128.load32_lane":
        immediate = b"\x00" + unsigned(detail[0]) + bytes([detail[1]])
    elif ".load" in name or ".store" in name:
        immediate = b"\x00" + unsigned(detail)  # no promise of alignment, and an offset
    else:
        immediate = bytes([detail]) if value.op == "lane" else detail or b""
    return b"".join(operands) + OPCODES[name] + immediate


def _constant(number: float, shape: str) -> bytes:
    if shape == "f32":
        return b"\x43" + struct.pack("<f", number)
    half = 2 ** (int(shape[1:]) - 1)
    return (b"\x41" if shape == "i32" else b"\x42") + signed((int(number) + half) % (2 * half) - half)


def _sized(content: bytes) -> bytes:
    return unsigned(len(content)) + content


def _vector(items: Sequence[bytes]) -> bytes:
    return unsigned(len(items)) + b"".join(items)


class WasmListing(Listing):
    """A function for people to read: structured statements, with each instruction as a call."""

    def spell(self, value: Value, *operands: Expression) -> Expression:
        detail = value.detail
        match value.op:
            case "literal":
                return numeral(float_text(detail) if value.kind == "f32" else str(detail))
            case "argument":
                return Expression(detail)
            case "parameter":
                return Expression(f"parameters[{detail}]" if detail >= 0 else f"buffers[{detail}]")
        name = value.op if value.op in ("select", "vector") else name_of(value)
        if isinstance(detail, bytes):
            return call(name, *operands, Expression(f"lanes={[byte // 4 for byte in detail[::4]]}"))
        if detail or value.op == "lane":
            return call(name, *operands, Expression(f"{'lane' if value.op == 'lane' else 'offset'}={detail}"))
        return call(name, *operands)
