"""Random graphs with open sizes: the recipes that only they have, and how one is run and judged."""

from contextlib import suppress

import numpy as np

from tests.fuzz.draft import check, check_patiently
from tests.fuzz.graphs import KINDS, any_operator
from tests.fuzz.language import attention, inner
from tests.fuzz.open_draft import STEADY, TURNS, OpenDraft, Unfit, Varying, in_run
from tests.fuzz.oracle import FORMULAS
from tests.open.runs import Open
from webnn_py.compiler.open.tracing import State

RUNS, MANY_RUNS = 3, 40  # in each turn
# These recipes' indices are distinct only at the sizes of the first turn.
OPERATORS_THAT_TIE = {"scatterElements", "scatterND"}


def with_size(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def regrouping(d):
    """Reshape to the same factors, perhaps in another order, with some neighbours merged."""
    x, factors, shape = d.first("reshape"), [], []
    for size in x.shape:
        factors += [2, size // 2] if not isinstance(size, Varying) and size % 2 == 0 and d.maybe() else [size]
    if d.maybe(0.4):
        d.random.shuffle(factors)
    for factor in factors:
        shape.append(shape.pop() * factor if shape and d.maybe(0.4) else factor)
    d.call("reshape", x, shape, rounds=False)


def moving_by_a_size(d):
    x, pick = d.first("concat"), d.random.choice
    shape, axis, zeros, other = x.shape, d.random.randrange(x.rank), [0] * x.rank, pick(d.sizes)
    size, op = shape[axis], pick(["slice", "split", "pad", "tile", "expand", "concat"])
    part = pick([1, 2, (size + 1) // 2, size - 1])
    arguments, options = [], {}
    if op == "slice":
        arguments = [with_size(zeros, axis, pick([0, size - part])), with_size(shape, axis, part)]
        options = {"strides": with_size([1] * x.rank, axis, pick([1, 1, 2, 3]))}
    elif op == "split":
        arguments, options = [[part, size - part][:: pick([1, -1])]], {"axis": axis}
    elif op == "pad":
        arguments = [with_size(zeros, axis, pick([0, 1, other, other, size - 1])) for _ in range(2)]
        options = {"mode": pick(["constant", "constant", "edge", "reflection"]), "value": 3}
    elif op == "tile":
        arguments = [with_size([1] * x.rank, axis, other)]
    elif op == "expand":
        arguments = [[other, *shape]]
    else:
        parts = [x, *(d.like(x, with_size(shape, axis, pick([1, *d.sizes]))) for _ in range(pick([1, 2])))]
        x, arguments = d.random.sample(parts, len(parts)), [axis]
    d.call(op, x, *arguments, **options, rounds=False)


def distinct(d, shape, axis):
    """Make indices that differ along an axis, and suit any tensor that is at least as long."""
    from_end = d.maybe()

    def values(shape):
        order = np.argsort(d.numbers.random(shape), axis)
        return ~order if from_end else order

    indices = d.leaf(d.random.choice(["int32", "int64"]), shape, values)
    d.operands.pop()
    return indices


def indexing(d):
    x, pick = d.first("gather_elements", largest=1000), d.random.choice
    op, axis = pick(["gather", "gather_elements", "scatter_elements", "scatter_nd"]), d.random.randrange(x.rank)
    shape = x.shape
    if op.startswith("gather"):
        wanted = [pick(d.sizes)] if op == "gather" else with_size(shape, axis, d.open(2))
        indices = d.leaf(pick(["int32", "int64"]), wanted, lambda shape: d.numbers.integers(-20, 20, shape))
        d.call(op, x, indices, axis=axis, rounds=False)
    elif op == "scatter_elements":
        some = with_size(shape, axis, pick([1, shape[axis], (shape[axis] + 1) // 2]))
        d.call(op, x, distinct(d, some, axis), d.like(x, some), axis=axis, rounds=False)
    else:
        count = pick([1, shape[0], (shape[0] + 1) // 2])
        d.call(op, x, distinct(d, [count, 1], 0), d.like(x, [count, *shape[1:]]), rounds=False)


def remember(d, new, first_shape, step):
    """Add a state that starts as zeros, and that `step(call, state)` advances. Return its next value."""
    runs = [np.zeros(first_shape, new.runs[0].dtype)] * d.each
    for run in range(d.runs - d.each):

        def formula(op, *arguments, run=run):
            return np.asarray(FORMULAS[op](*d.given(list(arguments), run)))

        runs.append(step(formula, runs[run]))
    state = d.add_input(new.data_type, runs, exact=new.exact)
    if 0 in first_shape or d.maybe(0.8):  # A second reader would stop an update in place.
        d.operands.pop()
    d.states[state.name] = step(lambda *call: d.call(*call, rounds=False), state)
    return d.states[state.name]


def cached(d, new, axis):
    first = with_size(in_run(new.shape, 0), axis, d.least)
    return remember(d, new, first, lambda call, past: call("concat", [past, new], axis))


def stateful(d):
    pick, new = d.random.choice, d.first("concat", largest=1000)
    kind = pick(["cache", "cache", "window", "rows", "grown rows", "peak", "previous"])
    axis = 0 if "rows" in kind else d.random.randrange(new.rank)
    if kind == "previous":
        remember(d, new, in_run(new.shape, 0), lambda call, _: call("reverse", new))
        return
    steady = [pick([1, 4, d.named([STEADY] * TURNS)]) if isinstance(size, Varying) else size for size in new.shape]
    count = 3 if kind == "peak" else pick([1, new.shape[axis], *d.sizes])
    new = d.like(new, with_size(steady, axis, count))
    shape, zeros = new.shape, [0] * new.rank

    def first(length):
        return with_size(in_run(shape, 0), axis, length)

    if kind == "cache":
        cached(d, new, axis)
    elif kind == "window":
        box = with_size(zeros, axis, shape[axis]), with_size(shape, axis, 5)
        remember(d, new, first(5), lambda call, old: call("slice", call("concat", [old, new], axis), *box))
    elif kind == "peak":
        remember(d, new, first(3), lambda call, old: call("max", call("reverse", old), new))
    else:
        if max(len(run) for run in new.runs) > 33:
            raise Unfit
        indices, added = distinct(d, [shape[0], 1], 0), with_size(zeros, 0, shape[0])

        def step(call, old):
            return call("scatter_nd", old if kind == "rows" else call("pad", old, zeros, added), indices, new)

        remember(d, new, first(33 if kind == "rows" else 1), step)


def decoding(d):
    attention(d, lambda new: cached(d, new, 2))


def convolving(d):
    any_operator(d, ["conv2d", "conv2d", "conv_transpose2d", "max_pool2d", "average_pool2d", "resample2d"])


def integer_product(d):
    """Both operands are dequantised, with one scale or with one for each row."""
    pick = d.random.choice

    def operand(shape, constant):
        stored, counts = pick(["int8", "uint8"]), [pick([1, shape[0]])] + [1] * (len(shape) - 1)
        steps, zero = (d.leaf(stored, each, constant=constant) for each in (shape, counts))
        scale = d.leaf("float32", counts, lambda shape: d.numbers.uniform(0.001, 0.02, shape), constant)
        return inner(d, d.call("dequantize_linear", steps, scale, zero))

    terms, columns = d.open(16) if d.maybe(0.3) else pick([8, 15, 32]), pick([4, 7, 16, d.open(8)])
    if d.maybe():
        d.call("gemm", operand([d.open(5), terms], 0), operand([columns, terms], 0.8), b_transpose=True)
        return
    layouts = {"input_layout": "nhwc", "filter_layout": "ohwi", "groups": 1, "dilations": [1, 1]}
    image, filter = operand([d.open(1), *d.sizes, 8], 0), operand([columns, 3, 3, 8], 0.8)
    d.call("conv2d", image, filter, padding=[1] * 4, strides=[pick([1, 2])] * 2, **layouts)


ONLY_OPEN = [regrouping, moving_by_a_size, stateful] * 2 + [indexing, convolving, integer_product]


def random_open_graph(kind, seeds, runs=RUNS):
    """Return a draft and its turns."""
    add, _, favourite = KINDS[kind]

    def add_one(d):
        before = len(d.operators)
        if d.maybe(0.35):
            (decoding if kind == "language" and d.maybe(0.7) else d.random.choice(ONLY_OPEN))(d)
            return
        add(d)
        if any(call["name"] in OPERATORS_THAT_TIE for call in d.operators[before:]):
            raise Unfit

    draft = OpenDraft(favourite, runs, seeds[0])
    for seed in seeds:
        draft.reseed(seed)
        while not draft.attempt(add_one):
            pass
    return draft.finish()


class OpenGraph(Open):
    def __init__(self, context, draft, outputs):
        self.draft, self.outputs = draft, outputs
        ports = {name: (x.data_type, sizes) for name, (x, sizes, constant) in draft.inputs.items() if not constant}
        states = {name: State(x.name, ports[name][0], tuple(ports[name][1])) for name, x in draft.states.items()}
        super().__init__(context, None, ports, states)

    def results(self, builder, sizes, inputs):
        operands = self.draft.compose(builder, sizes, inputs)
        return {x.name: operands[x.name] for x in self.outputs}


def play(context, draft, turns):
    """Return the outputs and the states after each turn. Last, a graph with states begins again."""
    graph = OpenGraph(context, draft, turns[0].outputs)
    with suppress(TypeError):  # This opens the sizes from the first run on.
        graph.runner.trace({name: size + (size == STEADY) for name, size in turns[3].sizes.items()})

    def results(turn):
        outputs = graph.run(turn.sizes, turn.feeds)
        with np.errstate(over="ignore"):
            return outputs | {
                x.name: graph.state(name).astype(np.float16) if x.data_type == "float16" else graph.state(name)
                for name, x in draft.states.items()
            }

    found = [results(turn) for turn in turns]
    if draft.states:
        graph.runner.states.reset()
        found.append(results(turns[0]))
    return found


def check_turns(turns, found):
    for number, outputs in enumerate(found):
        turn = turns[number % TURNS]
        try:
            check(turn.outputs, outputs)
        except AssertionError as error:
            error.add_note(f"in turn {number}, at {turn.sizes}")
            raise


def judge(run, sketch):
    draft, turns = random_open_graph(*sketch)
    try:
        check_patiently(check_turns, turns, run(draft, turns), lambda: random_open_graph(*sketch, runs=MANY_RUNS)[1])
    except Exception as error:
        error.add_note(f"random_open_graph{sketch}: {draft.operators}")
        raise
