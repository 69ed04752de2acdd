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

    @operator(query=_MATRICES, key=_MATRICES, value=_MATRICES, mask=BOOLEAN)
    def scaled_dot_product_attention(
        self,
        query: MLOperand,
        key: MLOperand,
        value: MLOperand,
        *,
        mask: MLOperand | None = None,
        causal: bool = False,
        scale: float | None = None,
        label: str = "",
    ) -> MLOperand:
        """Compute softmax(scale * query @ keyᵀ) @ value on [..., tokens, width]. Leading axes broadcast.

        `scale` is 1 / sqrt(width) by default. A query sees only the keys where `mask`, which broadcasts to
        [..., queries, keys], is not 0. If `causal`, it sees no later token, and the last query is the last
        key's token, as after a cache. A query that sees no key gives zeros.
        """
        (queries, width), keys = query.shape[-2:], key.shape[-2]
        if key.shape[-1] != width:
            raise TypeError(f"key has vectors of {key.shape[-1]} elements, but query's have {width}")
        if value.shape[-2] != keys:
            raise TypeError(f"value has {value.shape[-2]} tokens, but key has {keys}")

        columns = core.transpose(key, [*range(key.rank - 2), key.rank - 1, key.rank - 2])
        scores = core.matmul(query, columns) * (width**-0.5 if scale is None else scale)
        if mask is not None:
            _check_broadcasts(mask, "mask", list(scores.shape))
            scores = core.select(mask, scores, -inf)
        if causal:
            row, column = (core.iota([queries, keys], axis) for axis in (0, 1))
            scores = core.select(column <= row + (keys - queries), scores, -inf)
        return core.matmul(_softmax(scores), value)


def _softmax(scores: MLOperand) -> MLOperand:
    """Along the last axis. A row that is all -inf gives zeros."""
    last = [scores.rank - 1]
    peak = core.reduce("max", scores, last)
    weights = core.exp(scores - core.select(core.equal(peak, -inf), 0, peak))
    # The peak's own weight is 1, so this bound changes no other row.
    return weights / core.maximum(core.reduce("add", weights, last), 1)


def _check_broadcasts(operand: MLOperand, name: str, shape: list[int]) -> None:
    try:
        core.broadcast(operand, shape)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
