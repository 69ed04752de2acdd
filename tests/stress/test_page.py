"""The limits and promises of docs/robustness.md in a page, where the stack is small and the heap has 32 bits."""

import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from harness.fixtures import watched_page
from tests.browser.inspected import SET_UP, collect_until
from tests.fuzz.oracle import FORMULAS
from tests.graphs import BACKENDS
from tests.stress.backends import usually_on

pytestmark = pytest.mark.slow

OP_SET = """
from webnn_py import MLOperand, core
from webnn_py.opsets.transformer import TransformerBuilder

class Faulty(TransformerBuilder):
    @core.operator(input=core.FLOATS)
    def core_op(self, input: MLOperand, name: str) -> MLOperand:
        return core.pointwise(name, input)
"""
LIVE_NODES = "import gc, webnn_py.ir.node as n; gc.collect(); sum(isinstance(o, n.Node) for o in gc.get_objects())"


class Page:
    def __init__(self, page, backend):
        self.page, self.backend = page, backend

    def __call__(self, body, given=None):
        """Run statements with a new `context`, a builder `b` on it, and the globals of helpers.js."""
        start = f"""
          const context = await navigator.ml.createContext(), b = new MLGraphBuilder(context);
          if (context.backendInfo.backend !== "{self.backend}") throw new Error(context.backendInfo.reason);
        """
        source = f"async (given) => {{ {start} return (async () => {{ {body} }})().finally(() => context.destroy()); }}"
        return self.page.evaluate(source, given)

    def assert_no_node_lives(self):
        collect_until(self.page, f"python.runPython({LIVE_NODES!r})", 0)


@contextmanager
def opened(backend, browser, server):
    with watched_page(browser, f"{server.url}/blank.html") as page:
        page.evaluate(SET_UP)
        options = {"backend": backend, "opSets": [{"name": "faulty", "source": OP_SET}]}
        page.evaluate("async (options) => (await import('/webnn/webnn.mjs')).install(options)", options)
        page.add_script_tag(path=Path(__file__).with_name("helpers.js"))
        yield Page(page, backend)


@pytest.fixture(scope="module", params=BACKENDS)
def page(request, optimising, server):
    with opened(request.param, optimising, server) as page:
        yield page


REFUSALS = {
    "operand(...Array(9).fill(1))": "TypeError: .*rank 9, but the limit is 8",
    "context.createTensor(floats(2 ** 29))": "TypeError: .*the limit is 2147483647",
    "context.createTensor({ dataType: 'int4', shape: [2 ** 16, 2 ** 15] })": "TypeError: .*elements, but the limit",
    "b.expand(operand(2, 2), [2 ** 20, 2 ** 20, 2, 2])": "TypeError: expand: .*the limit is",
    "b.tile(operand(2), [2 ** 32 - 1])": "TypeError: tile: .*the limit is",
    "b.resample2d(operand(1, 1, 2, 2), { sizes: [2 ** 32 - 1, 2 ** 32 - 1] })": "TypeError: .*the limit is",
    "b.concat(Array(8193).fill(operand(1)), 0)": "TypeError: .*1 to 8192 inputs",
    "b.split(operand(2 ** 28), 2 ** 28)": "TypeError: .*1 to 8192 parts",
    "b.lstm(operand(10000, 1, 1), operand(1, 4, 1), operand(1, 4, 1), 10000, 1)": "NotSupportedError: .*200000",
    "b.lstm(operand(21474837, 1, 1), operand(1, 400, 1), operand(1, 400, 100), 21474837, 100)": "TypeError: lstm",
    "b.gru(operand(21474837, 1, 1), operand(1, 300, 1), operand(1, 300, 100), 21474837, 100)": "TypeError: gru",
    "b.constant('int4', -2)": "TypeError: constant",
    "b.coreOp(operand(2), 'add')": "TypeError: .*add takes 2 operands",
    "b.coreOp(operand(2), 'sigmoid')": "TypeError: .*no pointwise op 'sigmoid'",
}


def test_what_passes_a_limit_is_refused_before_any_allocation(page):
    outcomes, usage, limit = page(f"""
      const operand = (...shape) => b.input("x", floats(...shape));
      const outcomes = await Promise.all([{", ".join(f"() => {call}" for call in REFUSALS)}].map(failure));
      return [outcomes, context.memoryUsage(), context.opSupportLimits().maxTensorByteLength];
    """)
    for outcome, cause in zip(outcomes, REFUSALS.values(), strict=True):
        assert re.match(cause, outcome), outcome
    assert (usage["constants"], usage["tensors"], limit) == (0, 0, 2**31 - 1)


def test_a_graph_that_cannot_be_held_is_refused_by_operator_and_limit(page):
    outcome, works = page("""
      const huge = (b, x) => {
        const square = (axis) => b.cumulativeSum(b.expand(x, [23000, 23000]), axis, { label: "huge" });
        return b.reduceMax(b.matmul(square(0), square(1), { label: "huge" }));
      };
      return [await failure(() => build(context, huge, [1])), await works(context)];
    """)
    assert re.match(r"NotSupportedError: .*\[huge\] (matmul|cumulativeSum): .*limit is \d+", outcome), outcome
    assert works


def test_a_root_mean_square_is_right_at_any_magnitude(page):
    found = page(
        "return evaluate(context, (b, x) => b.rmsNorm(x, { epsilon: 0 }), given, [2, 2])", [1e-30, -1e-30, 1e30, 1e30]
    )
    assert found == pytest.approx([1, -1, 1, 1])


@usually_on("page", "wgsl")
def test_an_lstm_of_2000_steps_builds_runs_and_is_freed(page):
    random, steps = np.random.default_rng(0), 2000
    arrays = [random.uniform(-0.5, 0.5, shape).astype(np.float32) for shape in [(steps, 1, 2), (1, 16, 2), (1, 16, 4)]]
    found, held = page(
        """
        const [input, weight, recurrence] = given.map((values) => Float32Array.from(values));
        const network = (b, x) =>
          b.lstm(x, b.constant(floats(1, 16, 2), weight), b.constant(floats(1, 16, 4), recurrence), 2000, 4)[0];
        return [await evaluate(context, network, input, [2000, 1, 2]), context.memoryUsage().constants];
        """,
        [array.ravel().tolist() for array in arrays],
    )
    options = {"layout": "iofg", "activations": ["sigmoid", "tanh", "tanh"]}
    np.testing.assert_allclose(
        found, FORMULAS["lstm"](*arrays, steps, 4, "forward", False, **options)[0].ravel(), atol=1e-5
    )
    assert held == 0
    page.assert_no_node_lives()


@usually_on("page", "numpy", "wasm")
def test_a_chain_of_50000_operators_builds_in_many_turns_runs_and_is_freed(page):
    found, turns = page("""
      let x = b.input("x", floats(3)), turns = 0;
      const one = b.constant("float32", 1);
      for (let i = 0; i < 50000; i++) x = b.add(x, one);
      const timer = setInterval(() => turns++);
      const graph = await b.build({ y: x });
      clearInterval(timer);
      return [await run(context, { graph, input: floats(3), output: floats(3) }, [0, 1, 2]), turns];
    """)
    assert found == [50_000, 50_001, 50_002]
    assert turns > 20
    page.assert_no_node_lives()


def test_a_deep_builder_can_be_dropped_and_deep_constant_work_folded(page):
    found = page("""
      const chain = (b, x) => Array.from({ length: 4000 }).reduce((y) => b.neg(y), x);
      chain(b, b.input("x", floats(2)));
      return evaluate(context, (b, x) => b.add(x, chain(b, b.constant(floats(2), Float32Array.of(1, 2)))), [10, 20]);
    """)
    assert found == [11, 22]
    page.assert_no_node_lives()


def test_a_read_is_pending_until_its_caller_has_gone_on(page):
    outcome = page("""
      const tensor = await context.createTensor({ ...floats(2), readable: true });
      const read = failure(() => context.readTensor(tensor));
      tensor.destroy();
      return read;
    """)
    assert outcome.startswith("InvalidStateError")


@pytest.mark.parametrize("folding", [1, 200])
def test_200_builds_at_once_all_settle(page, folding):
    """A build that folds nothing waits only for the one before it, so the first one's end releases all the rest."""
    found = page(
        """
        const addend = (b, i) =>
          i < given ? b.neg(b.constant(floats(2), Float32Array.of(0, i))) : b.constant("float32", -i);
        const builds = Array.from({ length: 200 }, (_, i) => build(context, (b, x) => b.add(x, addend(b, i)), [2]));
        const results = [];
        for (const built of await Promise.all(builds)) results.push((await run(context, built, [0, 0]))[1]);
        return results;
        """,
        folding,
    )
    assert found == [-i for i in range(200)]


def test_a_long_stride_and_a_wide_concat_need_little_memory(page):
    corner, scratch, joined = page("""
      const filter = (b) => b.constant(floats(21, 21, 64, 64), new Float32Array(21 * 21 * 64 * 64).fill(1));
      const upsample = (b, x) => b.convTranspose2d(x, filter(b), { strides: [32, 32] });
      const corner = (b, x) => b.slice(upsample(b, x), [0, 20, 32, 31], [1, 1, 1, 2]);
      const built = await build(context, corner, [1, 21, 16, 16]), { pooled } = context.memoryUsage();
      return [
        await run(context, built, Array(21 * 256).fill(1)),
        pooled,
        await evaluate(context, (b, x) => b.reduceSum(b.concat(Array(8192).fill(x), 0)), [3]),
      ];
    """)
    assert (corner, joined) == ([42, 84], [3 * 8192])
    assert scratch < 100e6


def test_filling_the_memory_refuses_one_call_and_loses_nothing(page):
    """A GPU's memory is the machine's, so there the test stops at what would have passed Pyodide's heap."""
    outcome, intact, heap, works = page(
        """
        const large = { ...floats(2 ** 22), readable: true, writable: true }, data = new Float32Array(2 ** 22);
        const tensors = [], marked = new Map();
        const outcome = await failure(async () => {
          while (tensors.length < given) {
            tensors.push(await context.createTensor(large));
            if (tensors.length % 50 !== 1) continue;
            context.writeTensor(tensors.at(-1), data.fill(-7 * tensors.length));
            marked.set(tensors.at(-1), -7 * tensors.length);
          }
        });
        const intact = [];
        for (const [tensor, value] of marked.set(tensors.at(-1), marked.get(tensors.at(-1)) ?? 0)) {
          intact.push(new Float32Array(await context.readTensor(tensor)).every((found) => found === value));
        }
        for (const tensor of tensors) tensor.destroy();
        return [outcome, intact, heapBytes(), await works(context)];
        """,
        2 if page.backend == "wgsl" else 300,
    )
    assert outcome.startswith("nothing" if page.backend == "wgsl" else "UnknownError: out of memory")
    assert (set(intact), works) == ({True}, True)
    assert heap <= 2**31


def test_a_fatal_error_settles_everything_and_a_new_context_works(page):
    """This comes last, since it leaves the page with a Python that the tests cannot look into."""
    pending, message, later, works = page("""
      const tensor = await context.createTensor({ ...floats(2), readable: true, writable: true });
      const x = b.input("x", floats(2)), { graph } = await build(context, (b, x) => b.neg(x), [2]);
      const pending = [() => build(context, (b, x) => b.abs(x), [2]), () => context.readTensor(tensor)];
      const outcomes = Promise.all(pending.map(failure)), { lost } = context;
      await failure(() => python.runPython("import _pyodide_core; _pyodide_core.trigger_fatal_error()"));
      const later = await Promise.all([
        () => b.neg(x),
        () => context.readTensor(tensor),
        () => context.writeTensor(tensor, new Float32Array(2)),
        () => context.dispatch(graph, {}, {}),
        () => new MLGraphBuilder(context),
      ].map(failure));
      return [await outcomes, (await lost).message, later, await works(await navigator.ml.createContext())];
    """)
    assert {outcome.split(":")[0] for outcome in pending + later} == {"InvalidStateError"}
    assert "Python stopped" in message
    assert works
