"""One graph at many sizes, from Python."""

from unittest.mock import Mock

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import BACKENDS, context_on
from webnn_py.promise import Promise
from webnn_py.runtime.open import KEPT

WEIGHTS = np.random.default_rng(0).normal(size=(4, 300)).astype(np.float32)


def build(context, function, *shapes, data_type="float32"):
    builder = webnn.MLGraphBuilder(context)
    inputs = [builder.input(f"x{n}", data_type=data_type, shape=shape) for n, shape in enumerate(shapes)]
    return builder.build({"y": function(builder, *inputs)})


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def tensor(context, array):
    made = context.create_tensor(data_type=array.dtype, shape=array.shape, readable=True, writable=True)
    context.write_tensor(made, array)
    return made


def ints(builder, *values):
    return builder.constant(np.array(values, np.int32))


def size(builder, x, axis=0):
    return builder.cast(builder.slice(builder.shape(x), [axis], [1]), "int32")


@pytest.mark.parametrize("backend", BACKENDS)
def test_dispatches_at_changing_sizes_give_each_its_own_result(backend):
    context = context_on(backend)
    graph = build(context, lambda b, x: b.reduce_mean(x @ WEIGHTS, axes=[0]) + x @ WEIGHTS, ["n", 4])
    assert str(graph) == "<MLGraph {'x0': float32 ['n', 4]} -> {'y': float32 ['n', 300]}>"
    runs = []
    for n in (3, 7, 1, 5, 7, 8, 3, 17, 5, 5):
        x, y = counting(n, 4), tensor(context, counting(*graph.compute_shapes({"x0": [n, 4]})["y"]))
        context.dispatch(graph, {"x0": tensor(context, x)}, {"y": y})
        runs.append((x @ WEIGHTS, y))
    for product, y in runs:
        np.testing.assert_allclose(context.read_tensor(y), product.mean(0) + product, 1e-4, 1e-4)
    assert len(context.profile(graph, {"x0": counting(6, 4)})) == len(graph.inspect())


@pytest.mark.parametrize("backend", BACKENDS)
def test_tensors_of_odd_byte_lengths_are_copied_whole(backend):
    context = context_on(backend)
    graph = build(context, lambda b, x: b.reverse(x), ["n"], data_type="uint8")
    for n in (2, 7, 5, 3):
        assert context.compute(graph, {"x0": list(range(n))})["y"].tolist() == list(range(n))[::-1]


def test_sizes_that_do_not_fit_are_refused_and_the_context_goes_on():
    context = context_on("numpy")
    graph = build(context, lambda b, x, y: b.split(x + y, 2, label="halves")[0], ["n", 2], ["n", 1])

    def dispatch(*shapes):
        x, y, result = (tensor(context, counting(*shape)) for shape in shapes)
        context.dispatch(graph, {"x0": x, "x1": y}, {"y": result})
        return context.read_tensor(result).tolist()

    with pytest.raises(webnn.InvalidStateError, match="no kernels until it has run"):
        graph.inspect()
    for shapes, message in [
        ([(3, 2), (3, 1), (1, 2)], r"^dispatch: \[halves\] split: .* which has 3 elements \(where 'n' is 3\)"),
        ([(4, 2), (2, 1), (2, 2)], "'n' is 2 in input 'x1', but 4 in input 'x0'"),
        ([(4, 3), (4, 1), (2, 2)], r"input 'x0' is float32 \[4, 3\], but the graph was built for float32 \['n', 2\]"),
        ([(4,), (4, 1), (2, 2)], r"input 'x0' is float32 \[4\]"),
        ([(4, 2), (4, 1), (3, 2)], r"output 'y' is float32 \[3, 2\], but these inputs make it float32 \[2, 2\]"),
    ]:
        with pytest.raises(TypeError, match=message):
            dispatch(*shapes)
        assert dispatch((2, 2), (2, 1), (1, 2)) == [[0, 1]]
    with pytest.raises(TypeError, match=r"^compute_shapes: \[halves\] split"):
        graph.compute_shapes({"x0": [5, 2], "x1": [5, 1]})
    with pytest.raises(TypeError, match="at least 1"):
        graph.compute_shapes({"x0": [0, 2], "x1": [0, 1]})
    with pytest.raises(TypeError, match="raw bytes have no shape"):
        context.compute(graph, {"x0": bytes(16), "x1": bytes(8)})


@pytest.mark.parametrize("earlier", [0, 1])
@pytest.mark.parametrize("error", [webnn.OperationError("no shader"), KeyError("no shader")], ids=repr)
def test_a_dispatch_that_fails_to_compile_spoils_only_what_depends_on_it(monkeypatch, earlier, error):
    context = context_on("numpy")
    graph, backend = build(context, lambda b, x: -x, ["n"]), context.internal.backend
    double = build(context, lambda b, x: x * 2, [earlier + 2])
    compile_now, turns = backend.compile_with, []

    def compile_later(compiler):  # as in a page
        turns.append((compiler, Promise()))
        return turns[-1][1]

    monkeypatch.setattr(backend, "compile_with", compile_later)
    for n in range(2, earlier + 3):
        x, y, spoiled, sound = (tensor(context, counting(n)) for _ in range(4))
        context.dispatch(graph, {"x0": x}, {"y": y})
    context.dispatch(double, {"x0": y}, {"y": spoiled})
    context.dispatch(double, {"x0": x}, {"y": sound})
    *refused, kept = (context.internal.read_tensor(each) for each in (y, spoiled, sound))
    context.write_tensor(y, counting(n) + 1)
    for compiler, plan in turns[:earlier]:
        plan.adopt(compile_now(compiler))
    turns[earlier][1].reject(error)
    for read in refused:
        with pytest.raises(webnn.DOMException, match=r"no shader\S* \(in a dispatch, [^(]*$"):
            read.wait()
    assert bytes(kept.wait()) == (counting(n) * 2).tobytes()
    context.dispatch(double, {"x0": y}, {"y": spoiled})
    assert context.read_tensor(spoiled).tolist() == (counting(n) * 2 + 2).tolist()


def test_a_run_for_which_numpy_has_no_room_leaves_an_error_in_its_outputs(monkeypatch):
    context = context_on("numpy")
    graph = build(context, lambda b, x: b.gather(x, b.constant(np.int32([1, 0]))), [2])
    x, y = tensor(context, counting(2)), tensor(context, counting(2))
    with monkeypatch.context() as patch:
        patch.setattr(np, "setbufsize", Mock(side_effect=MemoryError))
        with pytest.raises(webnn.UnknownError, match="out of memory"):
            context.dispatch(graph, {"x0": x}, {"y": y})
    with pytest.raises(webnn.UnknownError, match=r"out of memory.*in a dispatch"):
        context.read_tensor(y)
    context.dispatch(graph, {"x0": x}, {"y": y})
    assert context.read_tensor(y).tolist() == [1, 0]


def test_a_size_that_repeats_gets_a_static_program_after_a_wait_that_doubles():
    context = context_on("numpy")
    graph, waits = build(context, lambda b, x: -x, ["n"]), []
    context.compute(graph, {"x0": counting(2)})
    for n in (9, 10, 11):
        for runs in range(1, 99):
            assert context.compute(graph, {"x0": counting(n)})["y"].tolist() == (-counting(n)).tolist()
            if not graph.internal.variants[0].capacities:
                waits.append(runs)
                break
    assert waits == [5, 9, 17]
    assert context.compute(graph, {"x0": counting(9)})["y"].tolist() == (-counting(9)).tolist()
    assert len(graph.internal.variants) == 5


def test_sizes_that_take_turns_get_static_programs_too():
    context = context_on("numpy")
    graph = build(context, lambda b, x: -x, ["n"])
    for n in [5, 19, 37] * 20:
        assert context.compute(graph, {"x0": counting(n)})["y"].tolist() == (-counting(n)).tolist()
    assert [variant.capacities for variant in graph.internal.variants[:3]] == [{}] * 3


def test_programs_are_bounded_in_number_and_share_weights_that_a_destroy_frees():
    with webnn.ml.create_context(device_type="cpu") as context:
        weights = context.create_constant_tensor(WEIGHTS)
        graph = build(context, lambda b, x: x @ b.constant(weights), ["n", 4])
        weights.destroy()
        for n in [*(2**power + 1 for power in range(KEPT + 3)), 2]:
            found = context.compute(graph, {"x0": counting(n, 4)})["y"]
            np.testing.assert_allclose(found, counting(n, 4) @ WEIGHTS, 1e-3, 1e-2)
        assert len(graph.internal.variants) == KEPT
        assert context.memory_usage().constants <= 2 * WEIGHTS.nbytes
        graph.destroy()
        assert context.memory_usage() == (0, 0, 0)


@pytest.mark.parametrize(
    "backend", ["numpy", *(pytest.param(each, marks=pytest.mark.slow) for each in ("wasm", "wgsl"))]
)
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda b, x: b.shape(x), lambda x: x.shape),
        (lambda b, x: b.range(ints(b, 9), -size(b, x), ints(b, -2)), lambda x: np.arange(9, -len(x), -2)),
        (
            lambda b, x: b.range(b.constant("float32", 0), b.cast(size(b, x), "float32"), b.constant("float32", 0.75)),
            lambda x: np.arange(0, len(x), 0.75),
        ),
        (lambda b, x: b.squeeze(x), np.squeeze),
        (lambda b, x: b.unsqueeze(x, [3, 0]), lambda x: x[None, ..., None]),
        (lambda b, x: b.reshape_to2d(x, axis=2), lambda x: x.reshape(-1, 1)),
        (lambda b, x: b.reshape_dynamic(x, b.reverse(b.shape(x))), lambda x: x.reshape(3, -1)),
        (lambda b, x: b.expand_dynamic(b.constant("float32", 1), b.shape(x)), np.ones_like),
        (
            lambda b, x: b.slice_dynamic(x, b.concat([size(b, x) - 1, ints(b, 0)], 0), ints(b, 1, 3), strides=[1, 2]),
            lambda x: x[-1:, ::2],
        ),
        (
            lambda b, x: b.pad_dynamic(
                x, ints(b, 0, 0), b.concat([b.modulus_floor(-size(b, x), ints(b, 4)), ints(b, 0)], 0)
            ),
            lambda x: np.pad(x, [(0, -len(x) % 4), (0, 0)]),
        ),
        (lambda b, x: b.split_dynamic(b.concat([-x, x], 0), b.tile(size(b, x), [2]))[1], lambda x: x),
        (
            lambda b, x: b.resample2d_dynamic(b.unsqueeze(x, [0, 1]), sizes=b.shape(x) * 2),
            lambda x: x.repeat(2, 0).repeat(2, 1)[None, None],
        ),
        (lambda b, x: b.tile_dynamic(x, b.reverse(b.shape(x))), lambda x: np.tile(x, (3, len(x)))),
    ],
)
def test_a_shape_can_be_computed(backend, function, expected):
    context = context_on(backend)
    graph = build(context, function, ["n", 3])
    for x in (counting(n, 3) for n in ((4, 5, 1, 8, 6) if backend == "numpy" else (4, 5))):
        found = context.compute(graph, {"x0": x})["y"]
        np.testing.assert_array_equal(found, np.asarray(expected(x), found.dtype), strict=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("data_type", ["int8", "int32", "int64", "uint32"])
def test_the_moduli_take_the_sign_of_either_operand(backend, data_type):
    context = context_on(backend)
    a, b = np.array([7, -7, 7, -7, 6, -128, 5], data_type[data_type[0] == "u" :]), np.array([3, 3, -3, -3, -3, -1, 0])
    a, b = a.astype(data_type), b.astype(data_type)
    for name, wanted in (("modulus_floor", np.mod), ("modulus_truncate", np.fmod)):
        graph = build(context, getattr(webnn.MLGraphBuilder, name), [7], [7], data_type=data_type)
        assert context.compute(graph, {"x0": a, "x1": b})["y"].tolist() == [*wanted(a[:-1], b[:-1]).tolist(), 5]


def test_caches_that_share_their_positions_take_only_the_live_rows(each_context):
    def caches(builder, rows):
        count = builder.shape(builder.reduce_sum(rows, axes=[1]))
        places = builder.unsqueeze(builder.range(ints(builder, 0), builder.cast(count, "int32"), ints(builder, 1)), [1])
        products = (builder.matmul(rows, builder.constant(WEIGHTS * sign)) for sign in (1, -1))
        empty = builder.constant(np.zeros((40, 300), np.float32))
        return builder.sub(*(builder.scatter_nd(empty, places, product) for product in products))

    graph = build(each_context, caches, ["n", 4])
    for count in (1, 32, 9):
        rows = counting(count, 4) + count
        result = each_context.compute(graph, {"x0": rows})["y"]
        np.testing.assert_allclose(result, np.pad(2 * rows @ WEIGHTS, [(0, 40 - count), (0, 0)]), atol=1e-3)
