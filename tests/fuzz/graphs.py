"""The kinds of random graph. Each adds to a draft for each seed, so Hypothesis shrinks a failure by dropping seeds."""

from random import Random

from hypothesis import strategies as st

from tests.fuzz.draft import RUNS, Draft
from tests.fuzz.language import PATTERNS
from tests.fuzz.quantised import PRODUCTS
from tests.fuzz.recipes import RECIPES

ANY = sorted(RECIPES) + ["matmul", "conv2d", "conv_transpose2d", "add", "mul", "reshape", "transpose"] * 3
ARITHMETIC = ["add", "sub", "mul", "div", "reduce_sum_square", "cast", "concat", "where", "pad", "matmul"]
# These neither grow a tensor nor lose its information quickly, so the end of a long chain still tests its start.
CHAINED = ["add", "add", "sub", "neg", "tanh", "softsign", "leaky_relu", "linear", "reshape", "transpose", "reverse"]


def any_operator(d, choices=ANY):
    op = d.random.choice(choices)
    RECIPES[op](d, op)


def float16_operator(d):
    """Every so often, leave float16's range, where any rounding between operators shows."""
    any_operator(d, ANY if d.maybe() else ARITHMETIC)
    if d.maybe(0.3):
        x, factor = d.first("tanh"), d.random.choice([2.0**-20, 2.0**18])
        d.call("linear", x, alpha=factor, beta=0)
        any_operator(d, ["reshape", "transpose", "slice", "reverse", "relu", "reduce_max", "reduce_mean", "gather"])
        d.call("linear", d.first("tanh"), alpha=1 / factor, beta=0)


def long_chain(d):
    """Go on for longer than one kernel may be, and keep only the end."""
    x = d.first("tanh", largest=300)
    for _ in range(d.random.randint(10, 60)):
        d.operands[:] = [*(y for y in d.operands[-6:] if y is not x and "float" in y.data_type), x]
        before = len(d.results)
        any_operator(d, CHAINED if d.maybe(0.93) else ["softmax", "layer_normalization", "cumulative_sum"])
        if (y := d.results[-1]).data_type == x.data_type and y.runs[0].size <= 1000:
            if d.maybe(0.3):
                y = d.call("add", y, d.call("reduce_mean", x))
            x = y
        d.hidden.update(each.name for each in d.results[before:])
    d.call("identity", x, rounds=False)


def language_pattern(d):
    if d.results and d.maybe(0.3):
        any_operator(d)
    else:
        d.random.choice(PATTERNS)(d)


def quantised_product(d):
    if d.results and d.maybe():
        any_operator(d)
    else:
        d.random.choice(PRODUCTS)(d)


# What each seed adds, the most seeds, and the favourite type.
KINDS = {
    "any": (any_operator, 7, "float32"),
    "float16": (float16_operator, 7, "float16"),
    "deep": (long_chain, 4, "float32"),
    "language": (language_pattern, 3, "float32"),
    "quantised": (quantised_product, 2, "float32"),
}
MIX = ["any", "language"] * 3 + ["float16", "quantised"] * 2 + ["deep"]
SKETCHES = st.sampled_from(MIX).flatmap(
    lambda kind: st.tuples(st.just(kind), st.lists(st.integers(0, 2**32), min_size=1, max_size=KINDS[kind][1]))
)


def numbered_sketch(seed, number):
    """Like a draw from SKETCHES, but repeatable. Hypothesis mixes in the constants of whichever modules it finds."""
    random, kind = Random(f"{seed} {number}"), MIX[number % len(MIX)]
    return kind, [random.getrandbits(32) for _ in range(random.randint(1, KINDS[kind][1]))]


def random_graph(kind, seeds, runs=RUNS):
    """Return a conformance case, and what the oracle says of its outputs."""
    add, _, favourite = KINDS[kind]
    draft = Draft(favourite, runs)
    for seed in seeds:
        draft.reseed(seed)
        add(draft)
    return draft.finish()
