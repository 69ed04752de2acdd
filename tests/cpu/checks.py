"""The CPU backends against float64. test_checks.py runs each `check_` function on NumPy and on WebAssembly."""

import math
import random
import tracemalloc
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import webnn_py as webnn
from wpt.cases import ulp_distance

EPSILON = 2.0**-24
SPECIAL = np.float32([0, -0.0, 1, -1, 1e-45, -1e-40, 1.2e-38, 3e38, -3e38, np.inf, -np.inf, np.nan, 0.3])
_random = random.Random(0)  # A page's NumPy has no numpy.random.
_contexts = []  # the way to make one, while a check is performed


def new_context():
    return _contexts[-1]()


def noise(*shape):
    bits = np.frombuffer(_random.randbytes(4 * math.prod(shape)), np.int32)
    return (bits / 2**31).astype(np.float32).reshape(shape)


def build(network, *arrays):
    """Return a context, the graph of `network(builder, *inputs)` and its inputs by name."""
    context = new_context()
    builder = webnn.MLGraphBuilder(context)
    feeds = {f"x{i}": array for i, array in enumerate(arrays)}
    inputs = [builder.input(name, data_type=x.dtype.name, shape=x.shape) for name, x in feeds.items()]
    results = network(builder, *inputs)
    outputs = {f"y{i}": y for i, y in enumerate(results if isinstance(results, list) else [results])}
    return context, builder.build(outputs), feeds


def run(network, *arrays):
    context, graph, feeds = build(network, *arrays)
    results = list(context.compute(graph, feeds).values())
    return results if len(results) > 1 else results[0]


def scrambled(x):
    """Return an array, and builder calls that view it as `x` with its axes reordered, reversed and strided."""
    order = _random.sample(range(x.ndim), x.ndim) if _random.random() < 0.6 else list(range(x.ndim))
    flipped = [axis for axis in range(x.ndim) if _random.random() < 0.2]
    steps = [_random.choice([1, 1, 1, 2]) for _ in range(x.ndim)]
    margin = _random.choice([0, 1])
    spans = [(size - 1) * step + 1 for size, step in zip(x.shape, steps, strict=True)]
    stored = np.full([span + 2 * margin for span in spans], np.nan, np.float32)  # a stray read shows
    stored[tuple(slice(margin, margin + span, step) for span, step in zip(spans, steps, strict=True))] = x

    def view(builder, operand):
        operand = builder.transpose(operand, permutation=np.argsort(order).tolist())
        operand = builder.reverse(operand, axes=flipped)
        return builder.slice(operand, [margin] * x.ndim, spans, strides=steps)

    return np.ascontiguousarray(np.flip(stored, flipped).transpose(order)), view


def run_scrambled(network, *arrays):
    stored, views = zip(*map(scrambled, arrays), strict=True)
    return run(lambda b, *xs: network(b, *(view(b, x) for view, x in zip(views, xs, strict=True))), *stored)


def assert_sum(found, function, *arrays, ulps=16):
    """Hold a sum of products to a few roundings of the sum of its terms' magnitudes."""
    wide = [x.astype(np.float64) for x in arrays]
    wanted, scale = function(*wide), function(*map(np.abs, wide))
    assert found.shape == wanted.shape
    assert (np.abs(found - wanted) <= ulps * EPSILON * scale).all(), [x.shape for x in arrays]


def assert_ulps(found, wanted, allowed, inputs):
    distance = ulp_distance(found, wanted.astype(np.float32))
    assert distance.max() <= allowed, f"{distance.max()} ULP at {inputs[distance.argmax()]}"


def check_matmul_of_odd_shapes_and_strides():
    sizes = [*product([1, 3, 4, 9], [1, 2, 7, 130], [1, 5, 8, 19]), (5, 515, 261), (258, 257, 3), (1, 300, 513)]
    for rows, depth, columns in sizes:
        stacks = _random.choice([((), ()), ((3,), (3,)), ((2, 1), (3,)), ((), (2,)), ((5,), ())])
        a, b = noise(*stacks[0], rows, depth), noise(*stacks[1], depth, columns)
        for runner in (run, run_scrambled):
            assert_sum(runner(lambda builder, a, b: builder.matmul(a, b), a, b), np.matmul, a, b)


def check_matmul_of_a_vector():
    stacks = [((), ()), ((3,), (3,)), ((), (2,)), ((2, 3), (2, 3)), ((2, 1), (2, 3))]
    for (first, second), depth, columns in product(stacks, [132, 136, 1031], [1, 4, 7, 20]):
        a, b = noise(*first, 1, depth), noise(*second, depth, columns)
        assert_sum(run_scrambled(lambda m, a, b: m.matmul(a, b), a, b), np.matmul, a, b)
        for found in _matmul_in_each_layout(a, b):
            assert_sum(found, np.matmul, a, b)
    a, b = np.abs(noise(1, 2**15)), np.abs(noise(2**15, 8))  # Nothing cancels, so drift would show.
    for found in _matmul_in_each_layout(a, b):
        assert_sum(found, np.matmul, a, b, ulps=64)


def _matmul_in_each_layout(a, b):
    """Multiply with the matrix stored by rows and by columns, and with the vector on either side."""

    def flip(builder, x):
        rank = len(x.shape)
        return builder.transpose(x, permutation=[*range(rank - 2), rank - 1, rank - 2])

    by_columns = np.ascontiguousarray(b.swapaxes(-1, -2))
    yield run(lambda m, a, b: m.matmul(a, b), a, b)
    yield run(lambda m, a, b: m.matmul(a, flip(m, b)), a, by_columns)
    yield run(lambda m, a, b: flip(m, m.matmul(b, flip(m, a))), a, by_columns)


def check_matmul_of_a_vector_keeps_special_values_to_their_own_columns():
    a, b = np.ones((1, 136), np.float32), np.abs(noise(136, 8))
    b[-1, 0], b[0, 7], b[:, 3] = np.nan, np.inf, 2.0**-140
    for (found,) in _matmul_in_each_layout(a, b):
        assert np.isnan(found[0])
        assert np.isposinf(found[7])
        assert np.isfinite(found[1:7]).all()
        assert found[3] == 136 * 2.0**-140


def check_matmul_of_broadcast_operands():
    a, b = noise(6, 1), noise(1, 9)
    found = run(lambda m, a, b: m.matmul(m.expand(a, [6, 140]), m.expand(b, [140, 9])), a, b)
    assert_sum(found, lambda a, b: 140 * a * b, a, b, ulps=140)


def check_matmul_keeps_special_values_to_their_own_rows_and_columns():
    for depth in (5, 300):
        a, b = np.abs(noise(7, depth)), np.abs(noise(depth, 11))
        a[6, -1], b[0, 10], a[2], b[:, 3] = np.nan, np.inf, 2.0**-140, 1
        found = run(lambda builder, a, b: builder.matmul(a, b), a, b)
        assert np.isnan(found[6]).all()
        assert np.isposinf(found[:6, 10]).all()
        assert np.isfinite(found[:6, :10]).all()
        assert found[2, 3] == depth * 2.0**-140


def _convolution(groups, stride, dilation, padding):
    def convolve(x, w):
        x = np.pad(x, [(0, 0), (0, 0), padding[:2], padding[2:]])
        windows = sliding_window_view(x, [(size - 1) * dilation + 1 for size in w.shape[2:]], (2, 3))
        windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
        windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
        y = np.einsum("ngcyxij,gocij->ngoyx", windows, w.reshape(groups, -1, *w.shape[1:]))
        return y.reshape(len(x), -1, *y.shape[3:])

    return convolve


def check_convolutions_in_every_layout():
    cases = [  # batch, groups, inputs and outputs of a group, image, filter, stride, dilation
        (1, 1, 3, 5, (9, 11), (3, 3), 1, 1),
        (2, 1, 33, 6, (7, 7), (3, 3), 2, 1),
        (1, 1, 7, 9, (18, 17), (1, 1), 1, 1),
        (2, 3, 2, 4, (8, 6), (2, 3), 1, 2),
        (1, 1, 5, 1, (6, 9), (3, 1), 1, 1),
        (1, 7, 1, 1, (13, 14), (3, 3), 1, 1),
        (2, 18, 1, 1, (9, 21), (3, 3), 2, 1),
        (1, 3, 1, 1, (5, 37), (5, 4), 1, 2),
        (1, 5, 1, 2, (6, 7), (3, 3), 1, 1),
        (1, 9, 1, 1, (1, 1), (3, 3), 1, 1),
        (1, 1, 16, 2, (100, 97), (3, 3), 1, 1),  # these two copy their windows in several slabs
        (1, 11, 1, 1, (50, 47), (3, 3), 1, 1),
    ]
    for case, layout, filter_layout in product(cases, ["nchw", "nhwc"], ["oihw", "hwio", "ohwi", "ihwo"]):
        batch, groups, inputs, outputs, image, window, stride, dilation = case
        x, w = noise(batch, groups * inputs, *image), noise(groups * outputs, inputs, *window)
        padding = [window[0] - 1, window[0] // 2, window[1] // 2, window[1] // 2]
        options = {"padding": padding, "strides": [stride] * 2, "dilations": [dilation] * 2, "groups": groups}
        options |= {"input_layout": layout, "filter_layout": filter_layout}
        found = _random.choice([run, run, run_scrambled])(
            lambda builder, x, w, options=options: builder.conv2d(x, w, **options),
            np.einsum(f"nchw->{layout}", x),
            np.einsum(f"oihw->{filter_layout}", w),
        )
        assert_sum(np.einsum(f"{layout}->nchw", found), _convolution(groups, stride, dilation, padding), x, w)


BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}
UNARY = {"neg": np.negative, "abs": np.abs, "sqrt": np.sqrt, "relu": lambda x: np.maximum(x, 0)}


def check_arithmetic_is_exact_on_odd_shapes_strides_and_special_values():
    shapes = [((n,), (n,)) for n in (1, 2, 3, 4, 7, 8, 17, 4099)]
    shapes += [((3, 5, 6), (5, 1)), ((2, 1, 9), (4, 1)), ((1, 1), (3, 21)), ((5, 3, 2, 7), (3, 1, 7))]
    pairs = [(noise(*a), noise(*b)) for a, b in shapes] + [(SPECIAL[:, np.newaxis], SPECIAL)]

    def network(builder, a, b):
        return [getattr(builder, op)(a, b) for op in BINARY] + [getattr(builder, op)(b) for op in UNARY]

    for (a, b), runner in product(pairs, [run, run_scrambled, run_scrambled]):
        wide = a.astype(np.float64), b.astype(np.float64)
        wanted = [f(*wide) for f in BINARY.values()] + [f(wide[1]) for f in UNARY.values()]
        for op, found, exact in zip(BINARY | UNARY, runner(network, a, b), wanted, strict=True):
            assert np.array_equal(found, exact.astype(np.float32), equal_nan=True), (op, a.shape, b.shape)


def check_bounds_in_any_order_and_of_any_value():
    for low, high in [(0, 6), (2, -1), (-np.inf, 1e-42), (np.nan, 1), (0, np.nan), (np.inf, np.inf)]:

        def network(builder, x, low=low, high=high):
            below, above = builder.constant("float32", low), builder.constant("float32", high)
            raised = builder.max(x, below)
            return [raised, builder.min(raised, above), builder.max(builder.min(x, above), below)]

        raised = np.maximum(SPECIAL, low)
        wanted = [raised, np.minimum(raised, high), np.maximum(np.minimum(SPECIAL, high), low)]
        assert np.array_equal(run(network, SPECIAL), wanted, equal_nan=True), (low, high)


def check_select_moves_bits_unchanged():
    for dtype in ("float32", "float16", "int8", "int64"):
        a, b = (np.frombuffer(_random.randbytes(70_001 * np.dtype(dtype).itemsize), dtype) for _ in "ab")
        condition = np.uint8([0, 1, 2, 255])[(noise(a.size) * 2 + 2).astype(int) % 4]
        if dtype == "float16":  # which may pass through float32, and so lose a NaN's payload
            a, b = np.nan_to_num(a), np.nan_to_num(b)
        found = run(lambda builder, *operands: builder.where(*operands), condition, a, b)
        assert found.tobytes() == np.where(condition, a, b).tobytes()


def _sweep(low, high):
    tiny = np.exp(np.linspace(-103, 0, 2001))
    return np.concatenate([np.linspace(low, high, 70_001), tiny, -tiny, SPECIAL]).astype(np.float32)


def check_exp_tanh_and_erf_to_a_few_ulp():
    for op, exact, reach, ulps in [
        ("exp", np.exp, 110, 3),
        ("tanh", np.tanh, 12, 3),
        ("erf", np.vectorize(math.erf), 5, 5),
    ]:
        x = _sweep(-reach, reach)
        found = run_scrambled(lambda builder, x, op=op: getattr(builder, op)(x), x)
        assert_ulps(found, exact(x.astype(np.float64)), ulps, x)


def check_gelu_keeps_its_precision_in_the_tail():
    x = _sweep(-15, 15)
    found, wide = run(lambda builder, x: builder.gelu(x), x), np.maximum(x, -100).astype(np.float64)
    wanted = wide * np.vectorize(math.erfc)(-wide / math.sqrt(2)) / 2
    assert_ulps(found, wanted, 10, x)


def check_reductions_over_any_axes_and_strides():
    shapes = [(3, 5, 7), (2, 19, 33), (21, 1, 2), (6, 4, 130)]
    for shape, axes in product(shapes, [(0,), (1,), (2,), (0, 2), (1, 2), (0, 1, 2)]):
        x = noise(*shape)
        spoiled = x.copy()
        spoiled.flat[[0, x.size // 2, 5, -1]] = np.nan, np.inf, -np.inf, np.nan

        def network(builder, x, spoiled, axes=axes):
            extremes = [f(y, axes=axes) for y in (x, spoiled) for f in (builder.reduce_max, builder.reduce_min)]
            return [builder.reduce_sum(x, axes=axes), *extremes]

        for runner in (run, run_scrambled):
            total, *extremes = runner(network, x, spoiled)
            assert_sum(total, lambda x, axes=axes: x.sum(axes), x)
            wanted = [f(y, axes) for y in (x, spoiled) for f in (np.max, np.min)]
            assert np.array_equal(extremes, wanted, equal_nan=True), (shape, axes)


def check_padding_and_joining_of_any_strides():
    for shape, before, after in [((2, 3, 9), (0, 1, 2), (1, 0, 5)), ((1, 6, 1), (2, 0, 0), (0, 0, 3))] * 4:
        x = noise(*shape)
        padded, joined = run_scrambled(
            lambda b, x, sides=(before, after): [b.pad(x, *sides, value=7), b.concat([x, b.neg(x)], 2)], x
        )
        assert np.array_equal(padded, np.pad(x, list(zip(before, after, strict=True)), constant_values=7))
        assert np.array_equal(joined, np.concatenate([x, -x], 2))


def check_ten_million_terms_do_not_drift():
    count, tenth = 10_000_000, float(np.float32(0.1))

    def network(b, x):
        row, column, pairs = (b.reshape(x, shape) for shape in [(1, count), (count, 1), (count // 2, 2)])
        last = b.slice(b.cumulative_sum(x, 0), [count - 1], [1])
        halves = [b.reduce_sum(pairs, axes=[0]), b.reduce_sum(b.slice(x, [0], [count], strides=[2]))]
        return [b.reduce_sum(x), last, *halves, b.matmul(row, column), b.matmul(b.transpose(pairs), pairs)]

    wanted = np.array([1, 1, 0.5, 0.5, tenth, tenth / 2]) * count * tenth
    for found, exact in zip(run(network, np.full(count, tenth, np.float32)), wanted, strict=True):
        assert np.abs(found / exact - 1).max() < 1e-5, (found, exact)


def check_writing_in_place_spares_what_is_still_needed():
    x = noise(9, 9)

    def network(b, x):
        first = b.neg(x)
        second = b.add(first, first)
        turned = b.transpose(first)  # a view that is read after `first` itself last is
        third = b.mul(b.abs(first), second)
        square = b.add(third, b.transpose(third))
        corner = b.sub(square, b.slice(square, [0, 0], [1, 9]))
        return [b.neg(b.add(corner, turned)), second, b.identity(second), b.identity(x), b.reshape(second, [81])]

    third = np.abs(x) * (-2 * x)
    square = third + third.T
    wanted = [-(square - square[:1] - x.T), -2 * x, -2 * x, x, -2 * x.ravel()]
    for found, exact in zip(run(network, x), wanted, strict=True):
        assert np.array_equal(found, exact)


def _tensors(context, arrays):
    usage = {"readable": True, "writable": True}
    tensors = {k: context.create_tensor(data_type=x.dtype.name, shape=x.shape, **usage) for k, x in arrays.items()}
    for name, tensor in tensors.items():
        context.write_tensor(tensor, arrays[name])
    return tensors


def check_each_dispatch_uses_its_own_tensors_and_leaves_its_inputs():
    a, b = noise(5, 6), noise(6, 7)
    context, graph, _ = build(lambda m, a, b: m.relu(m.matmul(m.neg(a), b)), a, b)
    rounds = [{"x0": a * sign, "x1": b} for sign in (1, -1)]
    bound = [(_tensors(context, feeds), _tensors(context, {"y0": noise(5, 7)})) for feeds in rounds]
    for inputs, outputs in bound:
        context.dispatch(graph, inputs, outputs)
    for feeds, (inputs, outputs) in zip(rounds, bound, strict=True):
        assert np.array_equal(context.read_tensor(inputs["x0"]), feeds["x0"])
        assert np.allclose(context.read_tensor(outputs["y0"]), np.maximum(-feeds["x0"] @ b, 0), atol=1e-6)


def check_on_numpy_a_run_allocates_little_and_the_pool_is_near_the_live_set():
    x = noise(1, 16, 384, 384)

    def network(b, x):
        for groups in (1, 16):
            x = b.conv2d(x, b.constant(noise(16, 16 // groups, 3, 3)), padding=[1] * 4, groups=groups)
            x = b.leaky_relu(b.erf(b.gelu(b.clamp(x, min_value=-3, max_value=3))))
        return b.softmax(b.cast(b.cast(x, "int32"), "float32"), 3)

    context, graph, feeds = build(network, x)
    inputs, outputs = _tensors(context, feeds), _tensors(context, {"y0": x})
    tracemalloc.start()
    context.dispatch(graph, inputs, outputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert context.memory_usage().pooled / x.nbytes < 1.5 * 2.25  # leaky_relu holds x, alpha x and a condition


def check_on_numpy_a_chain_of_pointwise_ops_needs_one_buffer_and_no_copies():
    x = noise(30, 50)
    context, graph, _ = build(lambda b, x: b.neg(b.exp(b.clamp(b.abs(x), min_value=0, max_value=6))), x)
    assert [kernel.name for kernel in graph.inspect()] == ["abs", "clamp", "exp", "neg"]
    assert sum(kernel.source.count("\n") for kernel in graph.inspect()) == 4
    assert context.memory_usage().pooled == x.nbytes


def check_graphs_of_different_shapes_share_a_constant_tensor():
    context = new_context()
    weights, graphs, sizes = context.create_constant_tensor(noise(200, 100)), [], []
    for rows in (9, 1):
        b = webnn.MLGraphBuilder(context)
        x = b.input("x", data_type="float32", shape=[rows, 100])
        graphs.append(b.build({"y": b.gemm(x, b.constant(weights), b_transpose=True)}))
        sizes.append(context.memory_usage().constants)
    assert sizes == [200 * 100 * 4] * 2


CHECKS = [name for name in list(globals()) if name.startswith("check_")]


def perform(name, make_context=lambda: webnn.ml.create_context(device_type="cpu")):
    _random.seed(name)
    _contexts[:] = [make_context]
    with np.errstate(all="ignore"):
        globals()[name]()
