"""Recognise an operand that is made of narrow integers: `(steps - zero) * scale`, under any views and padding."""

from typing import NamedTuple

from ..ir.movement import broadcast, narrow, reshape, scalar, view
from ..ir.node import Constant, Mask, Node, Pad, Reshape, Scalar, View
from ..ir.pointwise import cast
from ..ir.types import BITS, bounds, is_float
from . import index
from .index import Atom, Coordinates


class Quantised(NamedTuple):
    """All three have the operand's shape. The zero point has the type of the steps, which have 8 bits or 4."""

    steps: Node
    zero: Node
    scale: Node | None

    @property
    def parameters(self) -> list[Node]:
        return [self.zero] if self.scale is None else [self.zero, self.scale]

    @property
    def bits(self) -> int:
        return BITS[self.steps.data_type]

    @property
    def reach(self) -> int:
        """Bound the distance of a step from its zero point."""
        low, high = bounds(self.steps.data_type)
        return int(max(high - self.zero.value, self.zero.value - low) if isinstance(self.zero, Scalar) else high - low)

    def moved(self, move: Node) -> "Quantised | None":
        """Apply a view or a reshape, or padding with zeros along axes that do not change the parameters."""
        if isinstance(move, View | Reshape):
            return Quantised(_moved(self.steps, move), _moved(self.zero, move), self.scale and _moved(self.scale, move))
        assert isinstance(move, Pad | Mask)
        grown = {axis for axis, size in enumerate(move.shape) if size != self.steps.shape[axis]}
        grown |= {move.axis} if isinstance(move, Mask) else set()
        if move.fill != 0 or any(grown & varying_axes(each) for each in self.parameters):
            return None
        zero, scale = (each and broadcast(without_repeats(each), move.shape) for each in (self.zero, self.scale))
        assert zero
        if isinstance(zero, Scalar):
            steps = move.with_sources((self.steps, *move.sources[1:]), zero.data_type)
            steps.fill = zero.value
            return Quantised(steps, zero, scale)
        centred = move.with_sources((_as_int32(self.steps) - _as_int32(self.zero), *move.sources[1:]), "int32")
        centred.fill = 0
        return Quantised(cast(centred + _as_int32(zero), zero.data_type), zero, scale)


def quantised(operand: Node) -> Quantised | None:
    moves, bottom = moves_above(operand)
    found = _scaled(bottom) if bottom.op == "mul" and is_float(bottom.data_type) else _centred(bottom)
    for move in moves:
        found = found and found.moved(move)
    return found


def moves_above(operand: Node) -> tuple[list[Node], Node]:
    """List the ops that only reindex or pad an operand, innermost first, and return what is below them too."""
    moves: list[Node] = []
    while isinstance(operand, View | Reshape | Pad | Mask):
        moves.append(operand)
        operand = operand.source
    return moves[::-1], operand


def constant_behind(node: Node) -> Constant | None:
    while isinstance(node, View | Reshape):
        node = node.source
    return node if isinstance(node, Constant) else None


def varying_axes(node: Node) -> set[int]:
    """Find the axes along which a node's views do more than repeat an element."""
    atoms = [Atom(size - 1, 0, False) for size in node.shape]
    used = _atoms_used(node, tuple(map(index.of, atoms)))
    return {axis for axis, atom in enumerate(atoms) if atom in used}


def is_blockwise(node: Node, block: int) -> bool:
    """Tell whether a node only repeats an element within each block of its last axis."""
    return node.shape[-1] % block == 0 and node.rank not in varying_axes(reshape(node, split_last(node, block)))


def split_last(node: Node, size: int) -> tuple[int, ...]:
    return *node.shape[:-1], node.shape[-1] // size, size


def without_repeats(node: Node) -> Node:
    """Give size 1 to the axes along which a node only repeats itself."""
    for axis in set(range(node.rank)) - varying_axes(node):
        node = narrow(node, axis, 0, 1)
    return node


def _scaled(product: Node) -> Quantised | None:
    for centred, scale in product.sources, product.sources[::-1]:
        if found := _centred(centred):
            return found._replace(scale=_narrowest(scale))
    return None


def _centred(node: Node) -> Quantised | None:
    steps = _narrowest(node.source if node.op == "sub" else node)
    if BITS[steps.data_type] > 8:
        return None
    zero = _narrowest(node.sources[1]) if node.op == "sub" else scalar(0, steps.data_type, node.shape)
    if isinstance(zero, Scalar):
        whole = scalar(zero.value, steps.data_type, node.shape)
        return Quantised(steps, whole, None) if whole.attributes == zero.attributes else None
    return Quantised(steps, zero, None) if zero.data_type == steps.data_type else None


def _narrowest(node: Node) -> Node:
    """Leave out the casts that keep every value, from below any views."""
    moves, narrowest = [], node
    while isinstance(narrowest, View | Reshape) or _keeps_values(narrowest):
        moves.append(narrowest)
        narrowest = narrowest.source
    if narrowest.data_type == node.data_type:
        return node
    for move in reversed(moves):
        narrowest = _moved(narrowest, move)
    return narrowest


def _keeps_values(node: Node) -> bool:
    if node.op != "cast":
        return False
    old, new = node.source.data_type, node.data_type
    return (old, new) == ("float16", "float32") or (BITS[old] <= 8 and new in ("int32", "float32", "float16"))


def _moved(x: Node, move: Node) -> Node:
    return view(x, move.shape, move.moves, move.starts) if isinstance(move, View) else reshape(x, move.shape)


def _as_int32(x: Node) -> Node:
    return broadcast(cast(without_repeats(x), "int32"), x.shape)


def _atoms_used(node: Node, at: Coordinates) -> set[Atom]:
    while isinstance(node, View | Reshape):
        if isinstance(node, View):
            at = index.view(at, node.moves, node.starts)
        else:
            at = index.reshape(at, node.shape, node.source.shape)
        node = node.source
    pending = [] if isinstance(node, Scalar) else list(at)
    used = set()
    while pending:
        for atom, _ in pending.pop().terms:
            used.add(atom)
            pending += [atom.dividend] if atom.dividend else []
    return used
