"""For each operator, how to call it with random valid arguments.

An operator with a jump or a pole takes only operands that are exact, so that its answer is not a coin toss.
"""

from math import prod

import numpy as np

from tests.fuzz.draft import EXTENTS, LIMITS

RECIPES = {}
LAYOUTS = ["nchw", "nhwc"]


def recipe(names):
    def register(function):
        RECIPES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def numbers(d, count, low, high):
    return [d.random.randint(low, high) for _ in range(count)]


def some_axes(d, x):
    if x.rank and d.maybe(0.4):
        return list(range(d.random.randrange(x.rank), x.rank))
    return d.random.sample(range(x.rank), d.random.randint(0, x.rank))


def broadcastable(d, shape):
    if d.maybe(0.4):
        return shape
    grow = 3 if prod(shape) < 200 else 1
    return [(grow if size == 1 else 1) if d.maybe(0.3) else size for size in shape[d.random.randint(0, len(shape)) :]]


def finite(d, x, shape, low=-1, high=1):
    return d.leaf(x.data_type, shape, d.numbers.uniform(low, high, shape))


@recipe("abs neg relu identity logical_not")
def exact_unary(d, op):
    d.call(op, d.first(op), rounds=False)


@recipe("ceil floor round_even sign is_nan is_infinite")
def stepping_unary(d, op):
    d.call(op, d.first(op, exact=True), rounds=False)


@recipe("exp erf tanh gelu hard_swish sigmoid softplus softsign")
def smooth_unary(d, op):
    d.call(op, d.first(op))


@recipe("sqrt log sin cos tan")
def sensitive_unary(d, op):
    d.call(op, d.first(op, exact=True))


@recipe("elu leaky_relu hard_sigmoid linear")
def activation(d, op):
    beta = d.random.uniform(-2, 2) if op in ("hard_sigmoid", "linear") else None
    d.call(op, d.first(op), alpha=d.random.choice([-1.5, 0.01, 0.3, 2]), beta=beta)


@recipe("clamp")
def clamp(d, op):
    low, high = d.random.choice([None, -1000, -1.5, 0]), d.random.choice([None, 0, 2.5, 1000])
    d.call(op, d.first(op), min_value=low, max_value=high, rounds=False)


@recipe("cast")
def cast(d, op):
    data_type = d.random.choice(LIMITS[op]["output"].data_types)
    x = d.first(op, exact=True)
    d.call(op, x, data_type, rounds=False, result_type=data_type)


@recipe("add sub mul prelu max min logical_and logical_or logical_xor")
def binary(d, op):
    x = d.first(op)
    pair = [x, d.like(x, broadcastable(d, x.shape))]
    d.random.shuffle(pair)
    d.call(op, *pair, rounds=op not in ("max", "min"))


@recipe("equal not_equal greater greater_or_equal lesser lesser_or_equal")
def comparison(d, op):
    x = d.first(op, exact=True)
    d.call(op, x, d.like(x, broadcastable(d, x.shape), exact=True), rounds=False)


@recipe("div pow reciprocal")
def with_pole(d, op):
    """The pole's operand is a new input, since the sign of a computed zero is not specified."""
    x = d.first(op, exact=op == "pow")
    pole = d.leaf(x.data_type, broadcastable(d, x.shape))
    d.call(op, *{"div": [x, pole], "pow": [pole, x], "reciprocal": [pole]}[op])


@recipe("where")
def where(d, op):
    condition, other = d.first(op, exact=True), d.first("identity")
    chosen = d.like(other, broadcastable(d, condition.shape))
    d.call(op, condition, chosen, d.like(other, condition.shape if d.maybe() else []), rounds=False)


@recipe("reduce_l1 reduce_l2 reduce_log_sum_exp reduce_max reduce_mean reduce_min reduce_sum reduce_sum_square")
@recipe("reduce_log_sum reduce_product")
def reduction(d, op):
    x = d.first(op)
    if op == "reduce_log_sum" or (op == "reduce_product" and "float" in x.data_type and prod(x.shape) > 16):
        x = finite(d, x, x.shape[:3] if op == "reduce_log_sum" else [min(size, 4) for size in x.shape[:3]], 0.5, 1.5)
    axes = some_axes(d, x) if d.maybe(0.9) else None
    d.call(op, x, axes=axes, keep_dimensions=d.maybe(0.7), rounds=op not in ("reduce_max", "reduce_min"))


@recipe("arg_max arg_min")
def position(d, op):
    x, data_type = d.first(op, exact=True), d.random.choice(["int32", "int64"])
    d.call(op, x, d.random.randrange(x.rank), keep_dimensions=d.maybe(), output_data_type=data_type, rounds=False)


@recipe("softmax cumulative_sum")
def along_axis(d, op):
    x = d.first(op)
    options = {} if op == "softmax" else {"exclusive": d.maybe(), "reversed": d.maybe()}
    d.call(op, x, x.rank - 1 if d.maybe() else d.random.randrange(x.rank), **options)


@recipe("batch_normalization instance_normalization layer_normalization")
def normalization(d, op):
    x, statistics = d.first(op), []
    if op == "layer_normalization":
        options = {"axes": (axes := some_axes(d, x))}
    elif op == "instance_normalization":
        options = {"layout": d.random.choice(LAYOUTS)}
        axes = [options["layout"].index("c")]
    else:
        options = {"axis": (axes := [d.random.randrange(x.rank)])[0]}
        statistics = [d.like(x, [x.shape[axes[0]]]), finite(d, x, [x.shape[axes[0]]], 0.1, 3)]
    affine = {name: d.like(x, [x.shape[axis] for axis in axes]) for name in ("scale", "bias") if d.maybe()}
    d.call(op, x, *statistics, epsilon=d.random.choice([1e-5, 0.25]), **options, **affine)


@recipe("reshape expand tile transpose reverse triangular slice pad")
def movement(d, op):
    x = d.first(op, largest=3000)
    shape, pick = x.shape, d.random.choice
    arguments, options = [], {}
    if op == "reshape":
        left, arguments = prod(shape), [[]]
        while len(arguments[0]) < 7 and d.maybe(0.7):
            arguments[0].append(pick([size for size in range(1, left + 1) if left % size == 0]))
            left //= arguments[0][-1]
        arguments[0] += [left] * (left > 1)
    elif op == "expand":
        arguments = [[2] * (x.rank < 8 and d.maybe()) + [pick([1, 2, 3]) if size == 1 else size for size in shape]]
    elif op == "tile":
        arguments = [[pick([1, 1, 2, 3]) if axis < 3 else 1 for axis in range(x.rank)]]
    elif op == "transpose":
        options = {"permutation": d.random.sample(range(x.rank), x.rank) if d.maybe(0.8) else None}
    elif op == "reverse":
        options = {"axes": some_axes(d, x) if d.maybe(0.8) else None}
    elif op == "triangular":
        options = {"upper": d.maybe(), "diagonal": d.random.randint(-4, 4)}
    elif op == "slice":
        starts = [d.random.randrange(size) * d.maybe() for size in shape]
        sizes = [
            d.random.randint(1, size - at) if d.maybe() else size - at for size, at in zip(shape, starts, strict=True)
        ]
        arguments, options = [starts, sizes], {"strides": numbers(d, x.rank, 1, 3) if d.maybe() else None}
    else:
        options = {"mode": pick(["constant", "edge", "reflection"]), "value": pick([0, 3])}
        most = [min(size - 1, 4) if options["mode"] == "reflection" else 4 * (x.rank < 5) or 1 for size in shape]
        arguments = [[d.random.randint(0, limit) * d.maybe() for limit in most] for _ in range(2)]
    d.call(op, x, *arguments, **options, rounds=False)


@recipe("concat split")
def joining(d, op):
    x = d.first(op, largest=3000)
    axis, shape = d.random.randrange(x.rank), x.shape
    size = shape[axis]
    if op == "concat":
        sizes = [d.random.choice([size, 1, 2, 4]) for _ in range(d.random.choice([0, 1, 1, 2, 8]))]
        parts = [x, *(d.like(x, [*shape[:axis], other, *shape[axis + 1 :]]) for other in sizes)]
        d.random.shuffle(parts)
        d.call(op, parts, axis, rounds=False)
    else:
        cuts = sorted({0, size, *numbers(d, 3, 0, size)})
        equal = d.random.choice([count for count in range(1, 6) if size % count == 0])
        d.call(op, x, equal if d.maybe() else np.diff(cuts).tolist(), axis=axis, rounds=False)


@recipe("gather gather_elements gather_nd scatter_elements scatter_nd")
def indexing(d, op):
    """Gathers get indices of any value. Scatters get distinct ones, since the winner of a tie is not specified."""
    x = d.first(op, largest=1000)
    index_type, axis = d.random.choice(["int32", "uint32", "int64"]), d.random.randrange(x.rank)
    leading, options, updates = x.shape[: axis + 1], {"axis": None if op.endswith("nd") else axis}, []
    if op == "scatter_nd":
        chosen = d.numbers.permutation(prod(leading))[: d.random.randint(1, 9)]
        values = np.stack(np.unravel_index(chosen, leading), -1)
        values -= np.array(leading) * (d.maybe() and index_type != "uint32")
        updates = [d.like(x, [len(chosen), *x.shape[axis + 1 :]])]
    elif op == "scatter_elements":
        values = np.argsort(d.numbers.random(x.shape), axis).take(range(d.random.randint(1, x.shape[axis])), axis)
        updates = [d.like(x, list(values.shape))]
    else:
        shape = {
            "gather": d.shape(0, min(2, 9 - x.rank), 9)[:2],
            "gather_elements": [*x.shape[:axis], d.random.randint(1, 5), *x.shape[axis + 1 :]],
            "gather_nd": [*numbers(d, d.random.randint(0, 1), 1, 9), axis + 1],
        }[op]
        shape = [min(size, 9) for size in shape] if op == "gather" else shape
        values = d.values(index_type, shape) if d.maybe() else d.numbers.integers(0, x.shape[axis], shape)
    d.call(op, x, d.leaf(index_type, list(np.shape(values)), values), *updates, **options, rounds=False)


@recipe("matmul gemm")
def matrices(d, op):
    a = d.first(op)
    transposed = op == "gemm" and d.maybe()
    rows, terms = a.shape[-2:][:: -1 if transposed else 1]
    columns = d.random.choice(
        [size for size in EXTENTS if size * max(terms, rows) * prod(a.shape[:-2]) <= 40000] or [1]
    )
    if op == "matmul":
        d.call(op, a, d.like(a, [*broadcastable(d, a.shape[:-2]), terms, columns]))
        return
    options = {
        "a_transpose": transposed,
        "b_transpose": d.maybe(),
        "alpha": d.random.choice([1, -0.7]),
        "beta": d.random.choice([1, 2.5]),
    }
    c = d.like(a, d.random.choice([[], [columns], [rows, 1], [rows, columns]])) if d.maybe() else None
    d.call(op, a, d.like(a, [terms, columns][:: -1 if options["b_transpose"] else 1]), c=c, **options)


def window(d, x, layout):
    """Return the sizes of a window that fits, and the options that place it."""
    options = {"padding": numbers(d, 4, 0, 2 * d.maybe()), "strides": numbers(d, 2, 1, 1 + 2 * d.maybe())}
    options["dilations"], sizes = numbers(d, 2, 1, 1 + d.maybe(0.3)), []
    for i, letter in enumerate("hw"):
        room = x.shape[layout.index(letter)] + sum(options["padding"][2 * i : 2 * i + 2])
        sizes.append(d.random.randint(1, min(7 if d.maybe(0.2) else 3, (room - 1) // options["dilations"][i] + 1)))
    return sizes, options


@recipe("average_pool2d l2_pool2d max_pool2d")
def pooling(d, op):
    x, layout = d.first(op, largest=1000), d.random.choice(LAYOUTS)
    sizes, options = window(d, x, layout)
    options |= {"window_dimensions": sizes, "output_shape_rounding": d.random.choice(["floor", "ceil"])}
    d.call(op, x, layout=layout, rounds=op != "max_pool2d", **options)


@recipe("conv2d conv_transpose2d")
def convolution(d, op):
    x, layout = d.first(op, largest=3000 if op == "conv2d" else 600), d.random.choice(LAYOUTS)
    channels = x.shape[layout.index("c")]
    groups = d.random.choice([1, 1, channels, d.random.choice([n for n in range(1, 9) if channels % n == 0])])
    (height, width), options = window(d, x, layout)
    if op == "conv_transpose2d" and prod(x.shape) <= 200 and d.maybe():  # as in a vocoder, or with common factors
        axis, stride = d.random.randrange(2), d.random.choice([4, 5, 6, 8, 12, 16, 33])
        options["strides"][axis], options["dilations"][axis] = stride, d.random.choice([1, 1, 2, 3, 4, 7, 8, 18])
        taps = d.random.choice([1, 2, 3, stride - 1, stride, stride + 1, 2 * stride])
        height, width = (height, taps) if axis else (taps, width)
        options["padding"][2 * axis : 2 * axis + 2] = numbers(d, 2, 0, (taps - 1) // 2 + 1)
    large = prod(x.shape) > 400 * channels or max(options["strides"]) > 3
    outputs = d.random.choice([1, 1, 2, 3] if groups > 2 or large else EXTENTS[:18])
    if op == "conv2d":
        order = d.random.choice(["oihw", "hwio", "ohwi", "ihwo"])
        sizes = {"o": outputs * groups, "i": channels // groups, "h": height, "w": width}
        weights = d.like(x, [sizes[letter] for letter in order])
    else:
        order, sizes = d.random.choice(["iohw", "hwoi", "ohwi"]), {"o": outputs, "i": channels, "h": height, "w": width}
        weights, wanted = finite(d, x, [sizes[letter] for letter in order]), []
        extra = [d.random.randrange(stride) for stride in options["strides"]]
        for i, letter in enumerate("hw"):
            full = (
                (x.shape[layout.index(letter)] - 1) * options["strides"][i]
                + (sizes[letter] - 1) * options["dilations"][i]
                + 1
            )
            if full <= sum(options["padding"][2 * i : 2 * i + 2]):
                options["padding"][2 * i : 2 * i + 2] = [0, 0]
            wanted.append(full - sum(options["padding"][2 * i : 2 * i + 2]) + extra[i])
        options |= {"output_sizes": wanted} if d.maybe() else {"output_padding": extra}
    bias = d.like(x, [outputs * groups]) if d.maybe() else None
    d.call(op, x, weights, groups=groups, input_layout=layout, filter_layout=order, bias=bias, **options)


@recipe("resample2d")
def resampling(d, op):
    x, mode = d.first(op, largest=600), d.random.choice(["nearest-neighbor", "linear"])
    size = {"sizes": numbers(d, 2, 1, 9)} if d.maybe() else {"scales": [d.random.choice([1, 1.5, 2]) for _ in "hw"]}
    result = d.call(op, x, mode=mode, axes=d.random.sample(range(4), 2), rounds=mode == "linear", **size)
    if mode == "linear" and "int" in x.data_type:  # a tie may round either way, so nothing may build on it
        d.operands.pop()
        d.results[-1] = result._replace(exact=False)


@recipe("quantize_linear dequantize_linear")
def quantization(d, op):
    x = d.first(op, exact=True)
    shape = [d.random.choice([n for n in (1, 1, 2, 3, 4, size) if size % n == 0]) for size in x.shape]
    if op == "dequantize_linear":
        scale = d.leaf(d.random.choice(["float32", "float16"]), shape)
        d.call(op, x, scale, d.leaf(x.data_type, shape))
        return
    data_type = d.random.choice(LIMITS[op]["output"].data_types)
    scale = d.leaf(x.data_type, shape, d.numbers.choice([-0.5, 2.0**-6, 0.25, 2], shape))
    bits = int(data_type.lstrip("uint"))
    bounds = (0, 2**bits - 1) if data_type[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    d.call(op, x, scale, d.leaf(data_type, shape), rounds=False, result_type=data_type, oracle_only={"bounds": bounds})


@recipe("gru gru_cell lstm lstm_cell")
def recurrent(d, op):
    model, lstm, pick = d.first("tanh"), op.startswith("lstm"), d.random.choice
    steps, batch, inputs, size = (pick([1, 2, 3, 4, 9][:count]) for count in (3, 5, 5, 5))
    batch = d.open(batch)
    options = {
        "layout": pick(["iofg", "ifgo"] if lstm else ["zrn", "rzn"]),
        "activations": [pick(["relu", "sigmoid", "tanh"]) for _ in range(2 + lstm)],
        "reset_after": None if lstm else d.maybe(),
    }
    sides = [] if op.endswith("cell") else [pick([1, 2])]
    stacked, state = (3 + lstm) * size, [*sides, batch, size]
    optional = {"bias": [*sides, stacked], "recurrent_bias": [*sides, stacked]}
    optional |= {"peephole_weight": [*sides, 3 * size]} if lstm else {}
    arguments = [[steps] * len(sides) + [batch, inputs], [*sides, stacked, inputs], [*sides, stacked, size]]
    if sides:
        optional |= dict.fromkeys(["initial_hidden_state", "initial_cell_state"][: 1 + lstm], state)
        options |= {
            "direction": "both" if sides == [2] else pick(["forward", "backward"]),
            "return_sequence": d.maybe(),
        }
    else:
        arguments += [state] * (1 + lstm)
    options |= {name: finite(d, model, shape) for name, shape in optional.items() if d.maybe()}
    d.call(op, *(finite(d, model, shape) for shape in arguments), *[steps] * len(sides), size, **options)
