"""The patterns of a language model, as clients spell them, and near misses that must not be taken for them."""

from math import prod

import numpy as np

from tests.fuzz.recipes import finite
from webnn_py.ir.types import bounds

FLOATS = ["float32", "float16"]


def inner(d, x, exposed=0.08):
    """Keep a result from later operators, and usually from the outputs, where it would prevent a fusion."""
    d.operands.pop()
    if not d.maybe(exposed):
        d.hidden.add(x.name)
    return x


def moved(d, op, x, *arguments, **options):
    return inner(d, d.call(op, x, *arguments, **options, rounds=False), exposed=0.03)


def swapped(d, x):
    return moved(d, "transpose", x, permutation=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def table(d, data_type, rows, columns, blocked_axis):
    """A matrix of floats that is stored narrow: quantised in blocks along one axis, or as float16."""
    pick, shape = d.random.choice, [rows, columns]
    stored = pick(["uint4", "uint4", "int4", "uint8", "int8", "float16"])
    if stored == "float16":
        weights = d.leaf(stored, shape, constant=0.9)
        return weights if data_type == stored else moved(d, "cast", weights, data_type, result_type=data_type)
    length = shape[blocked_axis]
    block = pick([size for size in (1, 2, 3, 5, 8, 16, 16, 32, 32, 32, 64, 128, length) if length % size == 0])
    counts = [size // block if axis == blocked_axis else size for axis, size in enumerate(shape)]
    if d.maybe(0.15):  # one scale for everything, or for a tile
        counts[1 - blocked_axis] = pick([count for count in (1, 1, 2, 3) if shape[1 - blocked_axis] % count == 0])
    if in_blocks := d.maybe():  # MatMulNBits comes with an axis for the elements of a block
        shape[blocked_axis : blocked_axis + 1] = length // block, block
        counts.insert(blocked_axis + 1, 1)
    low, high = bounds(stored)
    weights = d.leaf(stored, shape, d.numbers.integers(low, high + 1, shape), constant=0.95)
    zeros = d.numbers.integers(low, high + 1, counts) if d.maybe() else np.full(counts, (low + high + 1) // 2)
    scale_type = data_type if d.maybe(0.8) else "float16"
    scales = d.values(scale_type, counts) if d.maybe(0.2) else d.numbers.uniform(-2, 2, counts) / (high - low)
    factors = d.leaf(scale_type, counts, scales, constant=0.95), d.leaf(stored, counts, zeros, constant=0.95)
    del d.operands[-3:]
    matrix = inner(d, d.call("dequantize_linear", weights, *factors))
    if scale_type != data_type:
        matrix = moved(d, "cast", matrix, data_type, result_type=data_type)
    return moved(d, "reshape", matrix, [rows, columns]) if in_blocks else matrix


def activations(d, leading, widths):
    """Go on from the latest result if it suits, as layers do."""
    last = d.operands[-1] if d.operands else None
    if last and last.data_type in FLOATS and last.rank == len(leading) + 1 and prod(last.shape) < 4000 and d.maybe(0.7):
        return last
    return d.leaf(d.random.choice([d.favourite, *FLOATS]), [*leading, d.random.choice(widths)], constant=0.05)


def narrow_product(d):
    pick = d.random.choice
    leading = [*[d.open(pick([1, 1, 2]))] * d.maybe(0.3), d.open(pick([1, 1, 1, 2, 3, 5, 8, 13, 33]))]
    x = activations(d, leading, [1, 3, 8, 15, 16, 24, 32, 33, 64, 96, 128, 160, 256, 288, 515])
    terms = x.shape[-1]
    columns = pick([size for size in (1, 2, 3, 4, 7, 8, 9, 16, 17, 32, 35, 64, 130) if size * terms < 20_000] or [1])
    by_rows = d.maybe(0.6)
    along_terms = int(by_rows) if d.maybe(0.85) else int(not by_rows)
    weights = table(d, x.data_type, *([columns, terms] if by_rows else [terms, columns]), along_terms)
    if x.rank == 2 and d.maybe(0.4):
        bias = finite(d, x, [columns]) if d.maybe() else None
        d.call("gemm", x, weights, c=bias, b_transpose=by_rows, alpha=pick([1, 1, 0.5]))
    elif x.rank == 2 and d.maybe(0.15):  # the weights on the left
        d.call("matmul", weights if by_rows else swapped(d, weights), swapped(d, x))
    else:
        d.call("matmul", x, swapped(d, weights) if by_rows else weights)
    if d.maybe(0.15):  # tied to an embedding
        looked_up(d, weights)


def looked_up(d, matrix):
    axis, index_type = int(d.maybe(0.15)), d.random.choice(["int32", "uint32", "int64"])
    shape = [d.open(size) for size in d.random.choice([[], [1], [5], [1, 3], [2, 9]])]
    values = d.values(index_type, shape) if d.maybe(0.3) else d.numbers.integers(0, matrix.shape[axis], shape)
    d.call("gather", matrix, d.leaf(index_type, shape, values, constant=0.1), axis=axis, rounds=False)


def embedding(d):
    pick = d.random.choice
    looked_up(d, table(d, pick(FLOATS), pick([1, 3, 10, 32, 65]), pick([1, 3, 8, 15, 32, 33, 96]), int(d.maybe(0.85))))


def attention(d, remembered=None):
    """`remembered` gives all keys or values so far, from the new ones."""
    pick = d.random.choice
    data_type, batch, shared, group = pick([d.favourite, *FLOATS]), pick([1, 1, 2]), pick([1, 2, 3]), pick([1, 1, 2, 3])
    queries, keys = pick([1, 1, 1, 2, 3, 7, 8, 17, 33]), pick([1, 2, 3, 4, 5, 16, 17, 31, 64, 65, 130, 257])
    batch, queries, keys = batch if remembered else d.open(batch), d.open(queries), d.open(keys)
    heads, width = shared * group, pick([1, 3, 4, 7, 8, 16, 20, 64][: 6 if keys > 64 else 8])
    special, d.special = d.special, d.special and d.maybe(0.4)

    def projected(count, tokens, size, cached=False):
        """Make [batch, count, tokens, size]: as it is, from one row for each token, or from a cache and a new token."""
        if cached and remembered:
            return remembered(projected(count, queries, size))
        if cached and tokens > 1 and d.maybe(0.3):
            parts = [projected(count, length, size) for length in (tokens - 1, 1)]
            return inner(d, d.call("concat", parts, 2, rounds=False), exposed=0.6)
        if d.maybe():
            return d.leaf(data_type, [batch, count, tokens, size], constant=0.05)
        rows = d.leaf(data_type, [batch, tokens, count * size], constant=0.05)
        return moved(d, "transpose", moved(d, "reshape", rows, [batch, tokens, count, size]), permutation=[0, 2, 1, 3])

    def for_each_head(x):
        if group == 1 or (shared == 1 and d.maybe()):
            return x
        if d.maybe(0.1):  # the groups interleaved
            return moved(d, "tile", x, [1, group, 1, 1])
        apart = moved(d, "reshape", x, [batch, shared, 1, *x.shape[2:]])
        repeated = moved(d, "expand", apart, [batch, shared, group, *x.shape[2:]])
        return moved(d, "reshape", repeated, [batch, heads, *x.shape[2:]])

    def scaled(x):
        factor = d.leaf(data_type, [], pick([width**-0.5, width**-0.5, 2, -0.5]), constant=0.9)
        return inner(d, d.call(pick(["mul", "mul", "div"]), x, factor))

    query, key = projected(heads, queries, width), for_each_head(projected(shared, keys, width, cached=True))
    value = for_each_head(projected(shared, keys, width if d.maybe(0.7) else pick([1, 5, 12]), cached=True))
    where_scaled = pick(["scores", "scores", "query", "key", "nowhere"])
    query, key = scaled(query) if where_scaled == "query" else query, scaled(key) if where_scaled == "key" else key
    scores = inner(d, d.call("matmul", query, swapped(d, key)))
    scores = scaled(scores) if where_scaled == "scores" else scores
    for _ in range(pick([0, 1, 1, 1, 2])):
        scores = masked(d, scores)
    weights = inner(d, d.call("softmax", scores, 3 if d.maybe(0.9) else pick([1, 2])))
    if d.maybe(0.1):  # how exporters clear a row that sees nothing
        zero = d.leaf(data_type, [], 0, constant=1)
        weights = moved(d, "where", moved(d, "is_nan", weights), zero, weights)
    result = d.call("matmul", weights, value)
    if d.maybe():
        by_token = moved(d, "transpose", result, permutation=[0, 2, 1, 3])
        d.hidden.add(result.name)
        d.call("reshape", by_token, [batch, queries, heads * value.shape[-1]], rounds=False)
    d.special = special


def masked(d, scores):
    pick, (batch, heads, queries, keys) = d.random.choice, scores.shape
    shape = pick([[queries, keys], [1, 1, queries, keys], [batch, 1, 1, keys], [batch, heads, queries, keys], [keys]])
    seen = d.numbers.random(shape) < pick([0.1, 0.5, 0.9])
    if len(shape) > 1 and d.maybe():
        seen = np.broadcast_to(np.tri(*shape[-2:], keys - shape[-2], dtype=bool), shape).copy()
    if d.maybe(0.3):  # a whole row, or the start of one, which a running maximum meets first
        seen.reshape(-1, keys)[-1, : pick([keys, keys - 1, keys // 2])] = False
    hidden = pick([-np.inf, -np.inf, np.finfo(scores.data_type).min, -1e4])
    if d.maybe():
        bias = np.where(seen, d.numbers.normal(size=shape) * d.maybe(0.3), hidden)
        bias.flat[0] = pick([np.inf, np.nan]) if d.maybe(0.1) else bias.flat[0]
        pair = [scores, d.leaf(scores.data_type, shape, bias)]
        d.operands.pop()  # A sum of such values overflows one way or both, by its order, so none may take it.
        return inner(d, d.call("add", *pair[:: pick([1, 1, -1])]))
    fill, inverted = d.leaf(scores.data_type, [], hidden, constant=0.9), d.maybe()
    condition = d.leaf("uint8", shape, (seen ^ inverted) * pick([1, 1, 255]))
    return inner(d, d.call("where", condition, *[scores, fill][:: -1 if inverted else 1], rounds=False))


PATTERNS = [narrow_product, narrow_product, embedding, attention, attention]
