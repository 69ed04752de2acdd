"""The proposal for dynamic shapes through navigator.ml. The first five tests follow its explainer's examples."""

import re

import pytest

from harness.fixtures import watched_page

pytestmark = pytest.mark.slow

HELPERS = """() => {
  globalThis.failure = (call) =>
    (async () => call())().then(() => "nothing", (error) => `${error.name}: ${error.message}`);
  globalThis.floats = (...shape) => ({ dataType: "float32", shape });
  globalThis.ints = (b, ...values) =>
    b.constant({ dataType: "int32", shape: [values.length] }, Int32Array.from(values));
  globalThis.sizes = (b, x) => b.cast(b.shape(x), "int32");
  globalThis.counting = (shape) => Float32Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, i) => i + 1);
  globalThis.tensor = (shape) => context.createTensor({ ...floats(...shape), readable: true, writable: true });
  globalThis.read = async (tensor) => [...new Float32Array(await context.readTensor(tensor))];
  globalThis.at = async (graph, ...shape) => {
    const [x, y] = [await tensor(shape), await tensor(graph.computeShapes({ x: shape }).y)];
    context.writeTensor(x, counting(shape));
    context.dispatch(graph, { x }, { y });
    return [y.shape, await read(y)];
  };
}"""


@pytest.fixture(scope="module")
def page(chromium, server):
    with watched_page(chromium, f"{server.url}/polyfill.html") as page:
        page.evaluate(HELPERS)
        yield page


@pytest.fixture
def run(page, device_type):
    start = "globalThis.context = await navigator.ml.createContext({ deviceType });"
    start += "if (context.accelerated !== (deviceType === 'gpu')) throw new Error(context.backendInfo.reason);"
    start += "const b = new MLGraphBuilder(context);"
    return lambda body: page.evaluate(f"async (deviceType) => {{ {start} {body} }}", device_type)


def counting(count, sign=1):
    return [sign * number for number in range(1, count + 1)]


def test_one_graph_takes_any_sequence_length_and_tells_its_output_shapes(run):
    assert run("""
      const x = b.input("x", floats(1, "sequence_length")), twice = b.concat([x, b.neg(x)], 1);
      const graph = await b.build({ y: twice, my_copy: b.identity(x) }), first = graph.computeShapes({ x: [1, 37] });
      return [x.shape, Object.isFrozen(x.shape), typeof twice.shape[1], graph.inputs.x.shape, first];
    """) == [[1, "sequence_length"], True, "string", [1, "sequence_length"], {"y": [1, 74], "my_copy": [1, 37]}]
    assert run("""
      const x = b.input("x", floats(1, "sequence_length")), graph = await b.build({ y: b.concat([x, b.neg(x)], 1) });
      return [await at(graph, 1, 1), await at(graph, 1, 37), await at(graph, 1, 33)];
    """) == [[[1, 2 * n], counting(n) + counting(n, -1)] for n in (1, 37, 33)]


def test_a_sequence_is_padded_to_a_multiple_of_a_block(run):
    assert run("""
      const x = b.input("x", floats("seq_len", 2));
      const needed = b.modulusFloor(b.neg(b.slice(sizes(b, x), [0], [1])), ints(b, 32));
      const graph = await b.build({ y: b.padDynamic(x, ints(b, 0, 0), b.concat([needed, ints(b, 0)], 0)) });
      return [await at(graph, 5, 2), await at(graph, 32, 2), await at(graph, 33, 2)];
    """) == [[[rows, 2], counting(2 * n) + [0] * 2 * (rows - n)] for n, rows in [(5, 32), (32, 32), (33, 64)]]


def test_heads_are_split_off_and_the_name_stays(run):
    assert run("""
      const x = b.input("x", floats(1, "seqlen", 512));
      const heads = b.constant({ dataType: "uint32", shape: [2] }, Uint32Array.of(8, 64));
      const y = b.reshapeDynamic(x, b.concat([b.slice(b.shape(x), [0], [2]), heads], 0));
      return [y.shape, await at(await b.build({ y }), 1, 37, 512)];
    """) == [[1, "seqlen", 8, 64], [[1, 37, 8, 64], counting(37 * 512)]]


def test_the_reshape_conventions_of_onnx_can_be_spelled_out(run):
    assert run("""
      const x = b.input("x", floats("batch", "n", 4)), target = ints(b, 0, -1, 2), given = sizes(b, x);
      const noZero = b.where(b.equal(target, ints(b, 0)), given, target), open = b.equal(noZero, ints(b, -1));
      const inferred = b.div(b.reduceProduct(given), b.reduceProduct(b.where(open, ints(b, 1), noZero)));
      const y = b.reshapeDynamic(x, b.cast(b.where(open, inferred, noZero), "uint32")), graph = await b.build({ y });
      return [y.shape[0], await at(graph, 2, 3, 4), await at(graph, 3, 5, 4)];
    """) == ["batch", [[2, 6, 2], counting(24)], [[3, 10, 2], counting(60)]]


def test_a_squeeze_has_no_rank_until_there_are_sizes(run):
    assert run("""
      const y = b.squeeze(b.input("x", floats("a", "b"))), graph = await b.build({ y });
      return [y.shape, graph.outputs.y.shape, await at(graph, 1, 3), await at(graph, 2, 2), await at(graph, 1, 1)];
    """) == [None, None, [[3], counting(3)], [[2, 2], counting(4)], [[], [1]]]


def test_errors_have_the_label_and_the_sizes_and_the_context_goes_on(run):
    assert run("""
      const x = b.input("x", floats("seq_len", 2)), data = b.input("data", { dataType: "uint32", shape: [2] });
      const early = await Promise.all([
        () => b.input("z", floats("")),
        () => b.input("z", floats(undefined)),
        () => b.reshape(x, [7], { label: "odd" }),
        () => b.reshapeDynamic(x, data),
      ].map(failure));
      const graph = await b.build({ y: b.split(x, 2, { label: "halves" })[0] });
      const tensors = [{ x: await tensor([3, 2]) }, { y: await tensor([1, 2]) }];
      const late = [() => graph.computeShapes({ x: [3, 2] }), () => context.dispatch(graph, ...tensors)];
      return [...early, ...(await Promise.all(late.map(failure))), await at(graph, 2, 2)];
    """) == [
        "TypeError: input 'z': shape[0] is a name, which must not be empty",
        "TypeError: input: shape[0] must be an integer from 0 to 4294967295, not NaN",
        "TypeError: [odd] reshape: cannot reshape ['seq_len', 2] (2 * 'seq_len' elements) to [7] (7)",
        "TypeError: reshapeDynamic: newShape depends on a tensor's data, but a shape may only follow from shapes and "
        "constants",
        *(
            f"TypeError: {call}: [halves] split: splits 2 do not divide axis 0, which has 3 elements "
            "(where 'seq_len' is 3)"
            for call in ("computeShapes", "dispatch")
        ),
        [[1, 2], [1, 2]],
    ]


def test_calls_keep_their_order_while_new_sizes_compile(run):
    assert run("""
      const graph = await b.build({ y: b.reverse(b.input("x", floats("n"))) }), pairs = [], reads = [];
      for (const n of [2, 5, 6, 40, 2]) pairs.push([await tensor([n]), await tensor([n])]);
      for (const [x, y] of pairs) {
        const data = counting(x.shape);
        context.writeTensor(x, data);
        context.dispatch(graph, { x }, { y });
        context.writeTensor(x, data.fill(0));
        reads.push(read(y));
        context.dispatch(graph, { x: y }, { y: x });
        reads.push(read(x));
      }
      const timed = context.profile(graph, { x: pairs[1][0] }, { y: pairs[1][1] });
      const results = await Promise.all(reads);
      return [(await timed).length === graph.inspect().length, ...results];
    """) == [True, *(values for n in (2, 5, 6, 40, 2) for values in (counting(n)[::-1], counting(n)))]


def test_sizes_past_a_limit_of_the_device_spoil_only_the_outputs(run):
    refusal, *results = run("""
      const x = b.input("x", floats("n", 1)), table = b.add(x, b.transpose(x));
      const [down, across] = [0, 1].map((axis) => b.cumulativeSum(table, axis));
      const graph = await b.build({ y: b.reduceMax(b.add(down, across), { axes: [1] }) });
      const [kept, x0, y] = await Promise.all([[2], [23170, 1], [23170]].map(tensor));
      context.writeTensor(kept, counting([2]));
      context.dispatch(graph, { x: x0 }, { y });
      return [await failure(() => read(y)), await read(kept), await at(graph, 2, 1)];
    """)
    assert re.match(r"NotSupportedError: .*limit.*in a dispatch", refusal)
    assert results == [[1, 2], [[2], [8, 14]]]


def test_a_saved_graph_serves_any_sizes(run):
    assert run("""
      const x = b.input("x", floats("n", 2)), weights = b.constant(floats(300, 2), counting([600]));
      b.input("unused", floats("m"));
      const product = b.matmul(x, b.transpose(b.clamp(weights, { maxValue: 4 })));
      const y = b.sliceDynamic(product, ints(b, 0, 0), b.min(sizes(b, product), ints(b, 9, 2)));
      const built = await b.build({ y });
      await context.saveGraph("named", built);
      built.destroy();
      await context.saveGraph("named", await context.loadGraph("named"));
      const graph = await context.loadGraph("named");
      graph.computeShapes({ x: [1, 2], unused: [3] });
      return [graph.inputs, await at(graph, 1, 2), await at(graph, 2, 2)];
    """) == [{"x": {"dataType": "float32", "shape": ["n", 2]}}, [[1, 2], [5, 11]], [[2, 2], [5, 11, 11, 25]]]


@pytest.mark.parametrize("device_type", ["gpu"])
def test_a_graph_moves_to_another_device_and_a_tensor_is_not_lent_before_its_dispatch(run):
    assert run("""
      const graph = await b.build({ y: b.neg(b.input("x", floats("n"))) });
      await at(graph, 2), await at(graph, 3);
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      const [x, y] = [await tensor([50]), await context.createExportableTensor(floats(50), device)];
      const moved = [await at(graph, 3), await at(graph, 2)];
      context.dispatch(graph, { x }, { y });
      const early = await failure(() => context.exportToGPU(y));
      await read(x);
      return [...moved, early.split(":")[0], await failure(() => context.exportToGPU(y))];
    """) == [[[3], counting(3, -1)], [[2], counting(2, -1)], "InvalidStateError", "nothing"]
