"""Attention and rotary embeddings. Inside, a tensor is [batch, head, token, width]."""

from collections.abc import Iterator
from functools import reduce
from math import inf
from operator import and_
from typing import Literal

from onnx import TensorProto

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError
from webnn_py.opsets.transformer import mix_values, score_keys, turn_pairs

from ..checks import check_range
from ..tensor import Tensor, concat
from ..types import dtype_of
from .declare import Flag, maps
from .normalization import rms_normalization


@maps("Attention", widen=True, empty_from=1)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    /,
    *,
    is_causal: Flag = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = TensorProto.FLOAT,
) -> Iterator[Tensor]:
    if dtype_of(softmax_precision) == "float64":  # a 16-bit type is only storage
        raise NotSupportedError("WebNN has no type for a softmax in float64")
    if mask and mask.dtype.kind in "iu":  # ONNX would add it to the scores, but such a mask is mostly meant as flags
        raise NotSupportedError(f"its mask is {mask.dtype}: cast it to bool if it holds flags, or else to a float")
    key, value = _after(past_key, _heads(key, kv_num_heads)), _after(past_value, _heads(value, kv_num_heads))
    raw = _heads(query, q_num_heads).apply(score_keys, key, scale=scale)
    scores = capped = _capped(raw, softcap)
    lengths = lengths and lengths.cast("int32").along(0, 4)
    start = past_key.shape[2] if past_key else lengths - raw.shape[2] if lengths else 0
    conditions = _window(raw, start, left_window_size, 0 if is_causal else right_window_size)
    if lengths:
        conditions.append(raw.positions(3) < lengths)
    if mask:
        mask = mask.pad(-1, 0, key.shape[2] - mask.shape[-1], 0 if mask.dtype == bool else -inf)
        scores = scores if mask.dtype == bool else scores + mask.cast(scores.dtype)
        conditions.append(mask if mask.dtype == bool else ~mask.equal(-inf))
    visible, may_see_nothing = _all(conditions), bool(mask or lengths) or left_window_size >= 0
    mixed = scores.apply(mix_values, value, visible=visible, may_see_nothing=may_see_nothing)
    yield from (_merged(mixed) if query.rank == 3 else mixed, key, value)
    masked = visible.where(scores, -inf) if visible else scores
    weights = masked.apply(Builder.softmax, 3)
    weights = visible.reduce(Builder.reduce_max, [-1]).where(weights, 0) if visible else weights
    yield [raw, capped, masked, weights][qk_matmul_output_mode]


@maps("com.microsoft.MultiHeadAttention", widen=True, empty_from=1)
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    padding: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    /,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: Flag = 0,
) -> Iterator[Tensor]:
    if key is None:
        query, key, value = (part.reshape(*query.shape[:2], -1) for part in query.chunks(3, 3))
    elif value is None:
        key, value = (part.reshape(*key.shape[:2], -1) for part in key.chunks(2, 3))
    assert value is not None
    if bias:  # keys and values that come in heads have theirs already
        width = query.shape[2]
        query = query + bias.narrow(0, 0, width)
        if key.rank == 3:
            key, value = key + bias.narrow(0, width, width), value + bias.narrow(0, 2 * width, value.shape[2])
    key, value = _after(past_key, _heads(key, num_heads)), _after(past_value, _heads(value, num_heads))
    scores = _heads(query, num_heads).apply(score_keys, key, scale=scale or None)
    scores = scores + score_bias if score_bias else scores
    scores = scores + _unpadded(scores, padding).where(scores.constant(0), mask_filter_value) if padding else scores
    start, causal = past_key.shape[2] if past_key else 0, unidirectional and query.shape[1] > 1  # one token sees all
    if causal and start + query.shape[1] != key.shape[2]:
        raise NotSupportedError("it is unidirectional, but its queries and keys are not of the same tokens")
    visible = _all(_window(scores, start, -1, 0 if causal else -1))
    yield from (_merged(scores.apply(mix_values, value, visible=visible)), key, value)


@maps("com.microsoft.GroupQueryAttention", widen=True, empty_from=1)
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: int,
    cosines: Tensor | None = None,
    sines: Tensor | None = None,
    positions: Tensor | None = None,
    score_bias: Tensor | None = None,
    sinks: Tensor | None = None,
    _key_scale: None = None,
    _value_scale: None = None,
    query_norm: Tensor | None = None,
    key_norm: Tensor | None = None,
    /,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: Literal[1] = 1,
    do_rotary: Flag = 0,
    k_norm_epsilon: float | None = None,
    local_window_size: int = -1,
    q_norm_epsilon: float | None = None,
    qk_norm_epsilon: float = 1e-6,
    qk_output: Literal[0] = 0,
    rotary_interleaved: Flag = 0,
    scale: float = 0.0,
    smooth_softmax: Literal[-1, 0, 1] = 0,
    softcap: float = 0.0,
) -> Iterator[Tensor]:
    del causal, qk_output
    if local_window_size == 0:
        raise ValueError("local_window_size is 0, so no query sees a key")
    if key and value:
        query, key, value = _heads(query, num_heads), _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    else:
        packed = _heads(query, num_heads + 2 * kv_num_heads)
        query, (key, value) = packed.narrow(1, 0, num_heads), packed.narrow(1, num_heads, 2 * kv_num_heads).chunks(2, 1)
    query = _normalized(query, query_norm, q_norm_epsilon or qk_norm_epsilon)
    key = _normalized(key, key_norm, k_norm_epsilon or qk_norm_epsilon)
    check_range(last_positions, max(total_length, past_key.shape[2] if past_key else 0))
    lengths = last_positions.along(0, 4) + 1
    start = (lengths - query.shape[2]).maximum(0)  # a first prompt may be padded at its end
    if do_rotary:
        if not (cosines and sines):
            raise ValueError("do_rotary needs the cosine and sine caches")
        if total_length > cosines.shape[0] and not positions:
            raise ValueError(f"there are {total_length} tokens, but the rotary caches hold {cosines.shape[0]}")
        if positions:
            check_range(positions, cosines.shape[0])
            if total_length == query.shape[2]:  # a first prompt counts on from the first position alone
                positions = positions.reshape(-1).narrow(0, 0, 1).cast("int32") + query.positions(2).reshape(1, -1)
        tokens = positions or (start + query.positions(2)).reshape(query.shape[0], -1)
        angles = cosines.take(tokens, 0), sines.take(tokens, 0)
        query, key = (_rotated(x, *angles, rotary_interleaved) if x.size else x for x in (query, key))
    key, value = _cached(past_key, key, start, total_length), _cached(past_value, value, start, total_length)
    scores = _capped(query.apply(score_keys, key, scale=scale or None), softcap)
    scores = scores + score_bias.pad(-1, 0, key.shape[2] - score_bias.shape[-1]) if score_bias else scores
    visible = reduce(and_, [*_window(scores, start, local_window_size - 1, 0), scores.positions(3) < lengths])
    if sinks or smooth_softmax == 1:  # one more key, with this score and no value
        sink = (sinks.along(1, 4) if sinks else scores.constant(0)).expand(*scores.shape[:3], 1)
        mixed = concat([visible.where(scores, -inf), sink], 3).apply(mix_values, value.pad(2, 0, 1))
    else:
        mixed = scores.apply(mix_values, value, visible=visible, may_see_nothing=local_window_size > 0)
    yield from (_merged(mixed), key, value)


@maps("RotaryEmbedding", widen=True)
def rotary_embedding(
    x: Tensor,
    cosines: Tensor,
    sines: Tensor,
    positions: Tensor | None = None,
    /,
    *,
    interleaved: Flag = 0,
    num_heads: int | None = None,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    heads = _heads(x, num_heads if x.rank == 3 else None)
    if positions:
        check_range(positions, cosines.shape[0])
        cosines, sines = cosines.take(positions, 0), sines.take(positions, 0)
    pairs = (rotary_embedding_dim or heads.shape[3]) // 2
    rotated = _rotated(heads, cosines.narrow(-1, 0, pairs), sines.narrow(-1, 0, pairs), interleaved)
    return _merged(rotated) if x.rank == 3 else rotated


@maps("com.microsoft.RotaryEmbedding", widen=True)
def contributed_rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cosines: Tensor,
    sines: Tensor,
    /,
    *,
    interleaved: Flag = 0,
    is_packed_batching: Literal[0] = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: Literal[1] = 1,
) -> Tensor:
    del is_packed_batching, scale
    if rotary_embedding_dim not in (0, 2 * cosines.shape[1]):
        raise NotSupportedError("its caches are wider than rotary_embedding_dim / 2, and onnxruntime misreads those")
    if positions.size == 1 and positions.rank < 2:  # that of the first token
        check_range(positions, cosines.shape[0] - x.shape[-2] + 1)
        positions = (positions.cast("int32") + x.positions(-2)).reshape(1, -1)
    heads = num_heads or x.shape[-1] // (2 * cosines.shape[1])
    return rotary_embedding(
        x,
        cosines,
        sines,
        positions,
        interleaved=interleaved,
        num_heads=heads,
        rotary_embedding_dim=rotary_embedding_dim,
    )


def _heads(x: Tensor, count: int | None) -> Tensor:
    """Split [batch, token, all heads], unless that is done."""
    if x.rank == 4 and count in (None, x.shape[1]):
        return x
    if x.rank != 3 or not count:
        raise ValueError(f"cannot split {list(x.shape)} into {count} heads")
    if not x.size:
        return x.emptied(x.shape[0], count, x.shape[1], x.shape[2] // count)
    return x.resplit(2, count, -1).transpose(0, 2, 1, 3)


def _merged(x: Tensor) -> Tensor:
    return x.transpose(0, 2, 1, 3).reshape(x.shape[0], x.shape[2], -1)


def _normalized(heads: Tensor, scale: Tensor | None, epsilon: float) -> Tensor:
    return next(rms_normalization(heads, scale, epsilon=epsilon)) if scale and heads.size else heads


def _after(past: Tensor | None, new: Tensor) -> Tensor:
    return concat([past, new], 2) if past else new


def _cached(past: Tensor | None, new: Tensor, start: Tensor, total_length: int) -> Tensor:
    """Put each sequence's new tokens after its own past ones. The cache may have room to spare, which is cleared."""
    held = past.shape[2] if past else 0
    joined = _after(past, new)
    if total_length > held and total_length != joined.shape[2]:
        raise ValueError(f"the total length is {total_length}, but {held} tokens are cached and {new.shape[2]} are new")
    if not new.size:  # the layer reads another's cache
        return joined
    if not held and total_length:
        return new
    if past and past.is_state:
        return _written(past.pad(2, 0, max(total_length - held, 0)), new, start)
    cache = joined.pad(2, 0, max(total_length, held) - joined.shape[2])
    slot = cache.positions(2)
    sources = (slot < start).where(slot, slot - start + held).expand(*cache.shape)
    return (slot < start + new.shape[2]).where(joined.apply(Builder.gather_elements, sources, axis=2), 0)


def _written(cache: Tensor, new: Tensor, start: Tensor) -> Tensor:
    """Write only the new rows, which a state takes in place. No caller sees the spare ones, and so they may stay."""
    (batch, heads, room, width), count = cache.shape, new.shape[2]
    firsts = (new.positions(0) * heads + new.positions(1)) * room + start.minimum(room - count)
    rows = (firsts + new.positions(2)).expand(batch, heads, count, 1)
    return (
        cache.reshape(-1, width)
        .apply(Builder.scatter_nd, rows.reshape(-1, 1), new.reshape(-1, width))
        .reshape(*cache.shape)
    )


def _unpadded(scores: Tensor, mask: Tensor) -> Tensor:
    """Tell which keys count, from a flag for each, or from where each sequence ends and perhaps starts."""
    batch, slot = scores.shape[0], scores.positions(3)
    if mask.rank > 1:
        return mask.reshape(batch, 1, -1, mask.shape[-1]) > 0
    if mask.size not in (batch, 2 * batch):
        raise NotSupportedError("a mask of one axis must hold each sequence's end, and may then hold its start")
    ends, *starts = (part.along(0, 4) for part in mask.chunks(mask.size // batch, 0))
    return (slot < ends) & (slot >= starts[0]) if starts else slot < ends


def _capped(scores: Tensor, limit: float) -> Tensor:
    return (scores / limit).apply(Builder.tanh) * limit if limit > 0 else scores


def _window(scores: Tensor, start: Tensor | int, behind: int, ahead: int) -> list[Tensor]:
    """List the conditions for a query, counted from `start`, to see a key. A negative distance is no limit."""
    if behind < 0 and ahead < 0:
        return []
    distance = scores.positions(3) - (scores.positions(2) + start)
    return [distance >= -behind] * (behind >= 0) + [distance <= ahead] * (ahead >= 0)


def _all(conditions: list[Tensor]) -> Tensor | None:
    return reduce(and_, conditions) if conditions else None


def _rotated(x: Tensor, cosines: Tensor, sines: Tensor, interleaved: int) -> Tensor:
    """Turn the first pairs of each head by angles of [batch, token, pair]."""
    tables = (table.reshape(table.shape[0], 1, -1, table.shape[-1]) for table in (cosines, sines))
    return x.apply(turn_pairs, *tables, bool(interleaved))
