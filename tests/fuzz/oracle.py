"""Every operator as a plain formula, in float64 or exact integers. It shares nothing with the product.

Each function takes the builder method's arguments, with arrays for operands. Floats arrive as float64.
"""

import math
from fractions import Fraction

import numpy as np

erf, erfc = (np.vectorize(f, otypes=[float]) for f in (math.erf, math.erfc))


def exactly(function, *arrays):
    """Apply a function of Python integers, and keep the low bits of its result."""
    wrapped = np.vectorize(lambda *values: function(*map(int, values)) % 2**64, otypes=[np.uint64])
    return wrapped(*arrays).astype(arrays[0].dtype)


def saturated(values, low, high, dtype):
    convert = np.vectorize(lambda v: 0 if v != v else int(min(max(v, low), high)), otypes=[object])
    return np.array(convert(np.asarray(values).astype(object))).astype(dtype)


def div(a, b):
    return a / b if a.dtype.kind == "f" else exactly(lambda x, y: y and int(Fraction(x, y)), a, b)


def power(a, b):
    if a.dtype.kind == "f":
        return np.vectorize(lambda x, y: np.float64(x) ** np.float64(y), otypes=[float])(a, b)
    return exactly(lambda x, y: pow(x, abs(y), 2**64) if y >= 0 or abs(x) == 1 else 0, a, b)


def cast(x, data_type):
    if x.dtype.kind == "f" and "int" in data_type:
        return saturated(x, np.iinfo(data_type).min, np.iinfo(data_type).max, data_type)
    return x.astype(data_type)


def clamp(x, min_value=None, max_value=None):
    bound = (lambda v: v) if x.dtype.kind == "f" else lambda v: cast(np.array(float(v)), x.dtype.name)
    x = x if min_value is None else np.maximum(x, bound(min_value))
    return x if max_value is None else np.minimum(x, bound(max_value))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def reduction(function):
    def apply(x, axes=None, keep_dimensions=False):
        return function(x, axis=None if axes is None else tuple(axes), keepdims=keep_dimensions)

    return apply


def total(x, **where):
    return np.sum(x, dtype=x.dtype, **where)


def log_sum_exp(x, axis, keepdims):
    top = np.nan_to_num(x.max(axis, keepdims=True), posinf=0, neginf=0)
    result = np.log(np.exp(x - top).sum(axis, keepdims=True)) + top
    return result if keepdims else result.squeeze(axis)


def position(function):
    def apply(x, axis, keep_dimensions=False, output_data_type="int32"):
        return function(x, axis, keepdims=keep_dimensions).astype(output_data_type)

    return apply


def cumulative_sum(x, axis, exclusive=False, reversed=False):
    lines = np.moveaxis(x, axis, 0)[:: -1 if reversed else 1]
    sums = np.cumsum(lines, 0, x.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[:: -1 if reversed else 1], 0, axis)


def pad(x, before, after, mode="constant", value=0):
    if not x.ndim:
        return x
    options = {"constant_values": x.dtype.type(value)} if mode == "constant" else {}
    return np.pad(x, list(zip(before, after, strict=True)), mode.replace("reflection", "reflect"), **options)


def slice_(x, starts, sizes, strides=None):
    steps = strides or [1] * x.ndim
    return x[tuple(slice(a, a + n, s) for a, n, s in zip(starts, sizes, steps, strict=True))]


def in_range(indices, size):
    return np.vectorize(lambda i: min(max(int(i), -size), size - 1) % size, otypes=[int])(indices)


def coordinates(x, indices):
    return tuple(in_range(indices[..., i], x.shape[i]) for i in range(indices.shape[-1]))


def scatter_elements(x, indices, updates, axis=0):
    result = x.copy()
    np.put_along_axis(result, in_range(indices, x.shape[axis]), updates, axis)
    return result


def scatter_nd(x, indices, updates):
    result = x.copy()
    result[coordinates(x, indices)] = updates
    return result


def gemm(a, b, c=None, alpha=1, beta=1, a_transpose=False, b_transpose=False):
    product = alpha * matmul(a.T if a_transpose else a, b.T if b_transpose else b)
    return product if c is None else product + beta * c


def matmul(a, b):
    return np.einsum("...ik,...kj->...ij", a, b)


def laid_out(x, layout, wanted):
    return np.einsum(f"{layout}->{wanted}", x)


def taps(x, window, counts, strides, dilations):
    """For each element of the window, what it sees at each position."""
    for i, j in np.ndindex(*window):
        seen = x[..., i * dilations[0] :: strides[0], j * dilations[1] :: strides[1]]
        yield i, j, seen[..., : counts[0], : counts[1]]


def conv2d(x, w, padding, strides, dilations, groups, input_layout, filter_layout, bias=None):
    x, w = laid_out(x, input_layout, "nchw"), laid_out(w, filter_layout, "oihw")
    x = np.pad(x, [(0, 0), (0, 0), padding[:2], padding[2:]])
    counts = [(x.shape[2 + i] - (w.shape[2 + i] - 1) * dilations[i] - 1) // strides[i] + 1 for i in range(2)]
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    seen = taps(x, w.shape[3:], counts, strides, dilations)
    y = sum(np.einsum("ngchw,goc->ngohw", patch, w[..., i, j]) for i, j, patch in seen).reshape(len(x), -1, *counts)
    return laid_out(y if bias is None else y + bias[:, None, None], "nchw", input_layout)


def conv_transpose2d(x, w, padding, strides, dilations, groups, input_layout, filter_layout, bias=None, **size):
    x, w = laid_out(x, input_layout, "nchw"), laid_out(w, filter_layout, "iohw")
    full = [(x.shape[2 + i] - 1) * strides[i] + (w.shape[2 + i] - 1) * dilations[i] + 1 for i in range(2)]
    extra = size.get("output_padding", [0, 0])
    sizes = size.get("output_sizes") or [full[i] + extra[i] - sum(padding[2 * i : 2 * i + 2]) for i in range(2)]
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    y = np.zeros((len(x), groups, w.shape[2], full[0] + strides[0], full[1] + strides[1]))
    for i, j, patch in taps(y, w.shape[3:], x.shape[3:], strides, dilations):
        patch += np.einsum("ngchw,gco->ngohw", x, w[..., i, j])
    y = y[..., padding[0] :, padding[2] :][..., : sizes[0], : sizes[1]].reshape(len(x), -1, *sizes)
    return laid_out(y if bias is None else y + bias[:, None, None], "nchw", input_layout)


def pooling(function):
    def apply(x, window_dimensions, padding, strides, dilations, layout, output_shape_rounding):
        x, rounding, lines = laid_out(x, layout, "nchw"), getattr(math, output_shape_rounding), []
        for i, size in enumerate(x.shape[2:]):
            offsets = np.arange(window_dimensions[i]) * dilations[i]
            count = rounding((size + sum(padding[2 * i : 2 * i + 2]) - offsets[-1] - 1) / strides[i]) + 1
            reached = [offsets + step * strides[i] - padding[2 * i] for step in range(count)]
            lines.append([line[(line >= 0) & (line < size)] for line in reached])
        y = np.zeros((*x.shape[:2], len(lines[0]), len(lines[1])), x.dtype)
        for i, j in np.ndindex(*y.shape[2:]):
            if lines[0][i].size and lines[1][j].size:
                y[:, :, i, j] = function(x[:, :, lines[0][i][:, None], lines[1][j]], axis=(2, 3))
        return laid_out(y, "nchw", layout)

    return apply


def resample2d(x, mode, axes, sizes=None, scales=None):
    y = x.astype(float) if mode == "linear" else x
    for i, axis in enumerate(axes):
        old = x.shape[axis]
        new = sizes[i] if sizes else int(old * scales[i])
        lines, source = [], np.moveaxis(y, axis, 0)
        for index in range(new):
            at = min(max(Fraction(2 * index + 1, 2) * old / new - Fraction(1, 2), 0), old - 1)
            if mode != "linear" or at % 1 == 0:
                lines.append(source[math.ceil(at - Fraction(1, 2))])
            else:
                lines.append(source[int(at)] * float(1 - at % 1) + source[int(at) + 1] * float(at % 1))
        y = np.moveaxis(np.stack(lines), 0, axis)
    return y if x.dtype.kind == "f" else np.rint(y).astype(x.dtype)


def spread_over(parameter, x, axes):
    return np.expand_dims(parameter.transpose(np.argsort(axes)), [i for i in range(x.ndim) if i not in axes])


def normalized(x, mean, variance, epsilon, scale, bias, axes):
    y = (x - mean) / np.sqrt(variance + epsilon)
    y = y if scale is None else y * spread_over(scale, x, axes)
    return y if bias is None else y + spread_over(bias, x, axes)


def batch_normalization(x, mean, variance, axis, epsilon, scale=None, bias=None):
    return normalized(x, spread_over(mean, x, [axis]), spread_over(variance, x, [axis]), epsilon, scale, bias, [axis])


def layer_normalization(x, axes, epsilon, scale=None, bias=None, along=None):
    mean, variance = x.mean(tuple(axes), keepdims=True), x.var(tuple(axes), keepdims=True)
    return normalized(x, mean, variance, epsilon, scale, bias, axes if along is None else along)


def instance_normalization(x, layout, **options):
    return layer_normalization(x, [layout.index("h"), layout.index("w")], along=[layout.index("c")], **options)


def blockwise(parameter, x):
    for axis, size in enumerate(x.shape):
        parameter = np.repeat(parameter, size // parameter.shape[axis], axis)
    return parameter


def quantize_linear(x, scale, zero_point, bounds):
    steps = np.nan_to_num(np.rint(x / blockwise(scale, x)))
    return saturated(steps + blockwise(zero_point, x), *bounds, zero_point.dtype)


def gates(stacked, layout):
    return dict(zip(layout, np.split(stacked, len(layout), -1), strict=True))


def gru_cell(x, w, r, hidden, size, layout, activations, reset_after, bias=0, recurrent_bias=0):
    f, g = (FORMULAS[name] for name in activations)
    fed, back = gates(x @ w.T + bias, layout), gates(hidden @ r.T + recurrent_bias, layout)
    update, reset = f(fed["z"] + back["z"]), f(fed["r"] + back["r"])
    memory = reset * back["n"] if reset_after else gates((reset * hidden) @ r.T + recurrent_bias, layout)["n"]
    return update * hidden + (1 - update) * g(fed["n"] + memory)


def lstm_cell(x, w, r, hidden, cell, size, layout, activations, bias=0, recurrent_bias=0, peephole_weight=None):
    f, g, h = (FORMULAS[name] for name in activations)
    drive = gates(x @ w.T + bias + hidden @ r.T + recurrent_bias, layout)
    peep = gates(np.zeros(3 * size) if peephole_weight is None else peephole_weight, "iof")
    gate = {name: f(drive[name] + peep[name] * cell) for name in "iof"}
    cell = gate["f"] * cell + gate["i"] * g(drive["g"])
    return [gate["o"] * h(cell), cell]


def network(cell, *state_names):
    def apply(x, w, r, steps, size, direction, return_sequence, **options):
        initial, runs = [options.pop(name, np.zeros((len(w), x.shape[1], size))) for name in state_names], []
        for side in range(len(w)):
            own = {key: value[side] if isinstance(value, np.ndarray) else value for key, value in options.items()}
            states, history = [state[side] for state in initial], [None] * steps
            for time in range(steps)[:: -1 if side or direction == "backward" else 1]:
                states = cell(x[time], w[side], r[side], *states, size, **own)
                states = states if isinstance(states, list) else [states]
                history[time] = states[0]
            runs.append([*states, np.stack(history)])
        *last, sequence = map(np.stack, zip(*runs, strict=True))
        return [*last, sequence.swapaxes(0, 1)] if return_sequence else last

    return apply


FORMULAS = {
    **{name: getattr(np, name) for name in ["abs", "add", "ceil", "cos", "exp", "floor", "log", "sign", "sin"]},
    **{name: getattr(np, name) for name in ["sqrt", "tan", "tanh", "where", "equal", "not_equal", "greater"]},
    **{name: getattr(np, name) for name in ["logical_and", "logical_or", "logical_xor", "logical_not", "tile"]},
    **{f.__name__: f for f in [div, cast, clamp, sigmoid, softmax, cumulative_sum, pad, gemm, matmul, conv2d]},
    **{f.__name__: f for f in [conv_transpose2d, resample2d, scatter_elements, scatter_nd, quantize_linear]},
    **{f.__name__: f for f in [batch_normalization, layer_normalization, instance_normalization, gru_cell, lstm_cell]},
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "pow": power,
    "neg": np.negative,
    "erf": erf,
    "round_even": np.rint,
    "reciprocal": lambda x: 1 / x,
    "identity": np.copy,
    "greater_or_equal": np.greater_equal,
    "lesser": np.less,
    "lesser_or_equal": np.less_equal,
    "is_nan": np.isnan,
    "is_infinite": np.isinf,
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)),
    "gelu": lambda x: np.maximum(x, -50) * erfc(-x / math.sqrt(2)) / 2,
    "hard_sigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "hard_swish": lambda x: np.where(x < -3, 0, x * np.clip(x + 3, 0, 6) / 6),
    "leaky_relu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "linear": lambda x, alpha, beta: alpha * x + beta,
    "prelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))),
    "arg_max": position(np.argmax),
    "arg_min": position(np.argmin),
    "reduce_l1": reduction(lambda x, **where: total(abs(x), **where)),
    "reduce_l2": reduction(lambda x, **where: np.sqrt(total(x * x, **where))),
    "reduce_log_sum": reduction(lambda x, **where: np.log(total(x, **where))),
    "reduce_log_sum_exp": reduction(log_sum_exp),
    "reduce_max": reduction(np.max),
    "reduce_mean": reduction(np.mean),
    "reduce_min": reduction(np.min),
    "reduce_product": reduction(lambda x, **where: np.prod(x, dtype=x.dtype, **where)),
    "reduce_sum": reduction(total),
    "reduce_sum_square": reduction(lambda x, **where: total(x * x, **where)),
    "average_pool2d": pooling(np.mean),
    "l2_pool2d": pooling(lambda x, axis: np.sqrt((x * x).sum(axis))),
    "max_pool2d": pooling(np.max),
    "concat": np.concatenate,
    "expand": np.broadcast_to,
    "reshape": lambda x, shape: x.reshape(shape),
    "reverse": lambda x, axes=None: np.flip(x, axes),
    "slice": slice_,
    "split": lambda x, splits, axis: np.split(
        x, splits if isinstance(splits, int) else np.cumsum(splits[:-1], dtype=int), axis
    ),
    "transpose": lambda x, permutation=None: x.transpose(permutation),
    "triangular": lambda x, upper, diagonal: (np.triu if upper else np.tril)(x, diagonal),
    "gather": lambda x, indices, axis: np.take(x, in_range(indices, x.shape[axis]), axis),
    "gather_elements": lambda x, indices, axis: np.take_along_axis(x, in_range(indices, x.shape[axis]), axis),
    "gather_nd": lambda x, indices: x[coordinates(x, indices)],
    "dequantize_linear": lambda x, scale, zero: (x.astype(float) - blockwise(zero, x)) * blockwise(scale, x),
    "gru": network(gru_cell, "initial_hidden_state"),
    "lstm": network(lstm_cell, "initial_hidden_state", "initial_cell_state"),
}
