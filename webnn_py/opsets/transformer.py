"""The operators of a modern transformer, as an op set written only in `webnn_py.core`'s terms.

In Python, use `TransformerBuilder` in place of `MLGraphBuilder`. docs/op-sets.md shows how a page gets it.
"""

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
        cosine, sine = core.pointwise("cos", angles), core.pointwise("sin", angles)

        last = input.rank - 1
        partner, step = (1, 2) if interleaved else (half, 1)
        x, y = (core.narrow(input, last, start, half, step) for start in (0, partner))
        turned = [x * cosine - y * sine, y * cosine + x * sine]
        halves = [core.reshape(part, [part.size // half, half, 1]) for part in turned]
        return core.reshape(core.concat(halves, 2 if interleaved else 1), input.shape)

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

        heads, groups = _heads(query), max(_heads(key), _heads(value))
        grouped = 1 < groups < heads and heads % groups == 0

        def split(operand: MLOperand) -> MLOperand:
            return _split_heads(operand, groups) if grouped else operand

        def join(operand: MLOperand) -> MLOperand:
            return core.reshape(operand, [*operand.shape[:-4], heads, *operand.shape[-2:]]) if grouped else operand

        for name, operand in [("key", key), ("value", value)]:
            if grouped and _heads(operand) not in (1, groups):
                raise TypeError(f"{name} has {_heads(operand)} heads, but must have 1 or {groups}")

        key = split(key)
        columns = core.transpose(key, [*range(key.rank - 2), key.rank - 1, key.rank - 2])
        scores = core.matmul(split(query), columns) * (width**-0.5 if scale is None else scale)
        for name, given in [("mask", mask), ("additive_mask", additive_mask)]:
            if given is not None:
                _check_broadcasts(given, name, list(join(scores).shape))

        conditions = [] if mask is None else [split(mask)]
        if causal:
            row, column = (core.iota([queries, keys], axis) for axis in (0, 1))
            conditions.append(column <= row + (keys - queries))
        offsets = core.scalar(0, "float32") if additive_mask is None else split(additive_mask)
        if additive_mask is not None:
            scores = scores + offsets
        mixed = core.matmul(_softmax(_hide(scores, conditions)), split(value))
        if mask is not None or additive_mask is not None or (causal and queries > keys):
            # The masks alone tell which queries see nothing. A second reader of the scores would stop their fusion.
            mixed = core.select(_is_all_hidden(_hide(offsets, conditions)), 0, mixed)
        return join(mixed)


def _heads(operand: MLOperand) -> int:
    return operand.shape[-3] if operand.rank > 2 else 1


def _split_heads(operand: MLOperand, groups: int) -> MLOperand:
    """View [..., heads, rows, columns] as [..., groups, heads in a group, rows, columns], for broadcasting."""
    if operand.rank < 3:
        return operand
    *outer, heads, rows, columns = operand.shape
    groups = min(groups, heads)
    return core.reshape(operand, [*outer, groups, heads // groups, rows, columns])


def _hide(scores: MLOperand, conditions: list[MLOperand]) -> MLOperand:
    """Put -inf wherever one of the conditions is 0."""
    for condition in conditions:
        scores = core.select(condition, scores, -inf)
    return scores


def _is_all_hidden(scores: MLOperand) -> MLOperand:
    """Tell which rows are all -inf."""
    return core.equal(core.reduce("max", scores, [scores.rank - 1]) if scores.rank else scores, -inf)


def _softmax(scores: MLOperand) -> MLOperand:
    """Along the last axis, in the standard operator's own form, which is the one that the compiler fuses."""
    last = [scores.rank - 1]
    weights = core.exp(scores - core.reduce("max", scores, last))
    return weights / core.reduce("add", weights, last)


def _check_broadcasts(operand: MLOperand, name: str, shape: list[int]) -> None:
    try:
        core.broadcast(operand, shape)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
