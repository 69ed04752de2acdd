"""The operators of a modern transformer, as an op set written only in public terms.

In Python, use `TransformerBuilder` in place of `MLGraphBuilder`. docs/op-sets.md shows how a page gets it.
"""

from functools import reduce
from math import inf

from webnn_py import MLGraphBuilder, MLOperand, core
from webnn_py.core import BOOLEAN, FLOATS, INDICES, operator

_MATRICES = FLOATS.ranks(2)


class TransformerBuilder(MLGraphBuilder):
    """The standard operators, and three more."""

    @operator(input=FLOATS.ranks(1), scale=FLOATS.rank(1))
    def rms_norm(
        self, input: MLOperand, *, scale: MLOperand | None = None, epsilon: float = 1e-5, label: str = ""
    ) -> MLOperand:
        """Compute input / sqrt(mean(input²) + epsilon) * scale, along the last axis."""
        width = input.shape[-1]
        if scale is not None and scale.shape != (width,):
            raise TypeError(f"scale has shape {list(scale.shape)}, but must have shape [{width}]")
        if epsilon < 0:
            raise TypeError(f"epsilon must not be negative, but is {epsilon}")
        normalized = core.over_root_mean_square(input, [input.rank - 1], epsilon)
        return normalized if scale is None else normalized * scale

    @operator(input=_MATRICES, positions=INDICES.ranks(0, 7))
    def rotary_embedding(
        self,
        input: MLOperand,
        *,
        positions: MLOperand | None = None,
        base: float = 10000,
        interleaved: bool = False,
        label: str = "",
    ) -> MLOperand:
        """Turn pair i of each vector in [..., tokens, width] by position / base^(2i / width) radians.

        Pair i is elements i and i + width / 2 or, if `interleaved`, 2i and 2i + 1. `positions` broadcasts to
        [..., tokens], and counts from 0 by default.
        """
        *outer, width = input.shape
        if width % 2:
            raise TypeError(f"input {list(input.shape)} must have an even last dimension")
        if base <= 0:
            raise TypeError(f"base must be positive, but is {base}")
        positions = core.iota(outer[-1:]) if positions is None else positions
        _check_broadcasts(positions, "positions", outer)

        half = width // 2
        frequencies = core.pointwise("pow", base, core.cast(core.iota([half]), "float32") / -half)
        angles = core.reshape(core.cast(positions, "float32"), [*positions.shape, 1]) * frequencies
        cosines, sines = core.pointwise("cos", angles), core.pointwise("sin", angles)
        return turn_pairs(self, input, cosines, sines, interleaved)

    @operator(query=_MATRICES, key=_MATRICES, value=_MATRICES, mask=BOOLEAN, additive_mask=FLOATS)
    def scaled_dot_product_attention(
        self,
        query: MLOperand,
        key: MLOperand,
        value: MLOperand,
        *,
        mask: MLOperand | None = None,
        additive_mask: MLOperand | None = None,
        causal: bool = False,
        scale: float | None = None,
        label: str = "",
    ) -> MLOperand:
        """Compute softmax(scale * query @ keyᵀ + additive_mask) @ value on [..., tokens, width].

        Leading axes broadcast. Besides, `key` and `value` may have fewer heads (the axis before the tokens) than
        `query`, if their number divides the query's: each then serves a group of consecutive query heads.

        `scale` is 1 / sqrt(width) by default. Both masks broadcast to [..., queries, keys]. A query sees only the
        keys where `mask` is not 0 and `additive_mask` is not -inf. If `causal`, it sees no later token, and the
        last query is the last key's token, as after a cache. A query that sees no key gives zeros.
        """
        (queries, width), keys = query.shape[-2:], key.shape[-2]
        if key.shape[-1] != width:
            raise TypeError(f"key has vectors of {key.shape[-1]} elements, but query's have {width}")
        if value.shape[-2] != keys:
            raise TypeError(f"value has {value.shape[-2]} tokens, but key has {keys}")
        groups = max(_heads(key), _heads(value))
        for name, operand in [("key", key), ("value", value)]:
            if _heads(operand) not in (1, groups):
                raise TypeError(f"{name} has {_heads(operand)} heads, but must have 1 or {groups}")

        scores = score_keys(self, query, key, scale=scale)
        for name, given in [("mask", mask), ("additive_mask", additive_mask)]:
            if given is not None:
                _check_broadcasts(given, name, list(scores.shape))

        conditions = [] if mask is None else [mask]
        if causal:
            row, column = (core.iota([queries, keys], axis) for axis in (0, 1))
            conditions.append(column <= row + (keys - queries))
        if additive_mask is not None:
            scores = scores + additive_mask
            conditions.append(self.logical_not(core.equal(additive_mask, -inf)))
        visible = reduce(self.logical_and, conditions) if conditions else None
        may_see_nothing = mask is not None or additive_mask is not None or queries > keys
        return mix_values(self, scores, value, visible=visible, may_see_nothing=may_see_nothing)


# The steps of those operators, of which ONNX's many variants are made too. They take any builder.


@operator(input=_MATRICES, cosines=FLOATS.ranks(1), sines=FLOATS.ranks(1))
def turn_pairs(
    _: MLGraphBuilder, input: MLOperand, cosines: MLOperand, sines: MLOperand, interleaved: bool, *, label: str = ""
) -> MLOperand:
    """Turn the first pairs of each vector, one for each angle along the last axis. The other elements stay."""
    last, pairs = input.rank - 1, cosines.shape[-1]
    partner, step = (1, 2) if interleaved else (pairs, 1)
    x, y = (core.narrow(input, last, start, pairs, step) for start in (0, partner))
    parts = [x * cosines - y * sines, x * sines + y * cosines]
    if interleaved:
        columns = [core.reshape(part, [part.size, 1]) for part in parts]
        parts = [core.reshape(core.concat(columns, 1), [*input.shape[:last], 2 * pairs])]
    if unturned := input.shape[last] - 2 * pairs:
        parts.append(core.narrow(input, last, 2 * pairs, unturned))
    return core.concat(parts, last)


@operator(query=_MATRICES, key=_MATRICES)
def score_keys(
    _: MLGraphBuilder, query: MLOperand, key: MLOperand, *, scale: float | None = None, label: str = ""
) -> MLOperand:
    """Compute scale * query @ keyᵀ, with grouped heads."""
    columns = core.transpose(key, [*range(key.rank - 2), key.rank - 1, key.rank - 2])
    return _grouped_matmul(query, columns) * (query.shape[-1] ** -0.5 if scale is None else scale)


@operator(scores=_MATRICES, value=_MATRICES, visible=BOOLEAN)
def mix_values(
    builder: MLGraphBuilder,
    scores: MLOperand,
    value: MLOperand,
    *,
    visible: MLOperand | None = None,
    may_see_nothing: bool = False,
    label: str = "",
) -> MLOperand:
    """Compute softmax(scores) @ value over the visible keys. If a query `may_see_nothing`, it then gives zeros."""
    scores = scores if visible is None else core.select(visible, scores, -inf)
    mixed = _grouped_matmul(builder.softmax(scores, scores.rank - 1), value)
    if visible is None or not may_see_nothing:
        return mixed
    # The mask alone tells which queries see nothing. A second reader of the scores would stop their fusion.
    return core.select(core.reduce("max", visible, [visible.rank - 1]) if visible.rank else visible, mixed, 0)


def _heads(operand: MLOperand) -> int:
    return operand.shape[-3] if operand.rank > 2 else 1


def _grouped_matmul(a: MLOperand, b: MLOperand) -> MLOperand:
    """The heads of `a` that share a head of `b` are further rows of its product, so nothing of `b` is repeated."""
    heads, groups = _heads(a), _heads(b)
    if heads == groups or heads % groups:
        return core.matmul(a, b)
    *outer, _, rows, depth = a.shape
    if isinstance(rows, int):
        product = core.matmul(core.reshape(a, [*outer, groups, heads // groups * rows, depth]), b)
        return core.reshape(product, [*product.shape[:-3], heads, rows, product.shape[-1]])
    # An open count of rows would leave gaps between the heads, so these get an axis along which `b` broadcasts.
    shared = core.reshape(b, [*b.shape[:-2], 1, *b.shape[-2:]])
    product = core.matmul(core.reshape(a, [*outer, groups, heads // groups, rows, depth]), shared)
    return core.reshape(product, [*product.shape[:-4], heads, rows, product.shape[-1]])


def _check_broadcasts(operand: MLOperand, name: str, shape: list[int]) -> None:
    try:
        core.broadcast(operand, shape)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
