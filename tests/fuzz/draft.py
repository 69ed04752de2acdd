"""A random graph in the making, with what the oracle says of each operand.

Beside each true value the oracle computes a few with a little noise on every rounded op. How far those stray says
how far a right answer may, however the graph amplifies rounding. A few runs can all stray too little by chance, so the
noise has a generator of its own, and the same graph can be drafted again with more of them.

float16 is only storage: the oracle computes it as float32, and rounds at an output and at a cast.
"""

from math import prod
from random import Random
from typing import NamedTuple

import numpy as np

from tests.fuzz.oracle import FORMULAS
from webnn_py.cpu.packing import numpy_type
from webnn_py.ir.types import bounds
from webnn_py.ops import StandardOps
from webnn_py.ops.declare import camel_case, declarations
from wpt.cases import Case

LIMITS = {name: declaration.limits for name, declaration in declarations(StandardOps).items()}
EXTENTS = [1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 12, 15, 16, 17, 28, 31, 32, 33, 63, 64, 65, 127, 129, 257]
LONG_EXTENTS = [4096, 4097, 16385]
SPECIAL = [np.nan, np.inf, -np.inf, -0.0, 0.0]
NOISE = 1e-6
RUNS = 6


class Operand(NamedTuple):
    name: str
    data_type: str
    runs: list  # the true values, then the noisy ones
    exact: bool  # whether every backend must have these very values

    @property
    def shape(self):
        return list(self.runs[0].shape)

    @property
    def rank(self):
        return self.runs[0].ndim


class Draft:
    operand = Operand

    def __init__(self, favourite="float32", runs=RUNS):
        self.runs = runs
        self.favourite = favourite  # the type that most new operands have
        self.inputs, self.operators, self.operands, self.results = {}, [], [], []
        self.hidden = set()  # the names of results that are not to be outputs

    def reseed(self, seed):
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.noise = np.random.default_rng([seed, 1])
        self.special = self.maybe(0.25)

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def open(self, size):
        """Mark a size that differs from run to run in real use."""
        return size

    def shape(self, low, high, budget=3000):
        rank = self.random.randint(low, max(low, min(high, 8 if self.maybe(0.2) else 4)))
        shape = []
        if rank and self.maybe(0.03):
            shape, budget = [self.random.choice(LONG_EXTENTS)], 3
        while len(shape) < rank:
            shape.append(self.random.choice([size for size in EXTENTS if size <= budget]))
            budget //= shape[-1]
        self.random.shuffle(shape)
        return shape

    def first(self, op, exact=False, largest=20000):
        """Find or make the first operand of an operator."""
        limits = next(iter(LIMITS[op].values()))
        fitting = [
            x
            for x in self.operands
            if x.data_type in limits.data_types
            and limits.min_rank <= x.rank <= limits.max_rank
            and (x.exact or not exact)
            and prod(x.shape) <= largest
        ]
        if fitting and self.maybe(0.9):
            return fitting[-1] if self.maybe(0.6) else self.random.choice(fitting)
        chance = 0.4 if self.favourite == "float32" else 0.9
        data_type = self.favourite if self.favourite in limits.data_types and self.maybe(chance) else None
        shape = self.shape(limits.min_rank, limits.max_rank, min(largest, 3000))
        return self.leaf(data_type or self.random.choice(limits.data_types), shape)

    def like(self, x, shape, exact=False):
        """Find or make an operand of the same type."""
        fitting = [y for y in self.operands if (y.data_type, y.shape) == (x.data_type, shape) and y.exact >= exact]
        return self.random.choice(fitting) if fitting and self.maybe() else self.leaf(x.data_type, shape)

    def leaf(self, data_type, shape, values=None, constant=0.4):
        values = self.values(data_type, shape) if values is None else values
        array = np.asarray(values).astype(numpy_type(data_type)).reshape(shape)
        name = f"in{len(self.inputs)}"
        self.inputs[name] = {**tensor(array, data_type), "constant": self.maybe(constant)}
        self.operands.append(Operand(name, data_type, [widened(array)] * self.runs, True))
        return self.operands[-1]

    def values(self, data_type, shape):
        if "float" in data_type:
            values = self.numbers.normal(0, 1.5, shape)
            values, unusual = np.round(values * 2) / 2 if self.maybe(0.3) else values, np.array(SPECIAL)
        else:
            (low, high), dtype = bounds(data_type), numpy_type(data_type)
            span = (low, high) if self.maybe() else (max(low, -5), 5)
            values = self.numbers.integers(*span, shape, dtype, endpoint=True)
            unusual = np.array([low, high, low + 1, high - 1, 0, 1], dtype)
        rate = min(0.3, 3 / max(prod(shape), 1)) if self.special else 0
        return np.where(self.numbers.random(shape) < rate, self.numbers.choice(unusual, shape), values)

    def call(self, op, *arguments, rounds=True, result_type=None, oracle_only=None, **options):
        """Add an operator. `rounds` says whether its float results may differ between right implementations."""
        options = {key: value for key, value in options.items() if value is not None}
        operands = list(walk([*arguments, *options.values()]))
        float_type = result_type or next((x.data_type for x in operands if "float" in x.data_type), None)
        rounds = rounds and float_type in ("float32", "float16")
        runs = []
        with np.errstate(all="ignore"):
            for run in range(self.runs):
                keywords = {key: self.given(value, run, rounds) for key, value in options.items()}
                found = FORMULAS[op](*self.given(list(arguments), run, rounds), **keywords, **(oracle_only or {}))
                several = isinstance(found, list)
                runs.append([self.stored(np.asarray(y), run, rounds) for y in (found if several else [found])])
        results = []
        for values in zip(*runs, strict=True):
            data_type = result_type or (float_type if values[0].dtype.kind == "f" else values[0].dtype.name)
            data_type = operands[0].data_type if op == "reshape" else data_type  # It may have four bits.
            exact = not rounds and all(x.exact for x in operands)
            results.append(self.operand(f"out{len(self.results) + len(results)}", data_type, list(values), exact))
        self.results += results
        self.operands += results
        named = {camel_case(key): substitute(value, lambda x: x.name) for key, value in options.items()}
        self.operators.append(
            {
                "name": camel_case(op),
                "arguments": [*({"x": substitute(value, lambda x: x.name)} for value in arguments), {"options": named}],
                "outputs": [result.name for result in results] if several else results[0].name,
            }
        )
        return results[0]

    def given(self, argument, run, rounds=False):
        """Return an argument as the oracle takes it."""
        return substitute(argument, lambda x: self.jitter(x.runs[run], run, NOISE * rounds, 0))

    def stored(self, y, run, rounds):
        if y.dtype.kind != "f":
            return y.astype(np.uint8) if y.dtype.kind == "b" else y
        noise = NOISE * rounds
        return np.asarray(self.jitter(y.astype(float), run, noise, noise / 10)).astype(np.float32).astype(float)

    def jitter(self, x, run, relative, absolute):
        if not run or not relative or x.dtype.kind != "f":
            return x
        signs = (-1) ** run if run <= 2 and absolute else self.noise.uniform(-1, 1, x.shape)
        return np.asarray(x * (1 + signs * relative) + signs * absolute)

    def outputs(self):
        return [x for x in self.results[:-1] if self.maybe(0.25) and x.name not in self.hidden] + self.results[-1:]

    def finish(self):
        """Choose the outputs, and return the graph as a conformance case with them."""
        outputs = self.outputs()
        expected = {x.name: tensor(x.runs[0], x.data_type) for x in outputs}
        graph = {"inputs": self.inputs, "operators": self.operators, "expectedOutputs": expected}
        return Case("random", " ".join(call["name"] for call in self.operators), {}, graph), outputs


def check(outputs, actual):
    for x in outputs:
        got, wanted = widened(actual[x.name]), x.runs[0]
        stored = np.float16 if x.data_type == "float16" else np.asarray
        assert got.shape == wanted.shape, x.name
        with np.errstate(all="ignore"):
            right = (got == stored(wanted)) | ((got != got) & (wanted != wanted))
            if not x.exact and wanted.dtype.kind == "f":
                strays = [
                    np.where((run == wanted) | (np.isnan(run) & np.isnan(wanted)), 0, abs(run - wanted))
                    for run in x.runs[1:]
                ]
                spread = np.max(np.nan_to_num(strays, nan=np.inf, posinf=np.inf), 0)
                slack = 8 * spread + 4 * NOISE * (1 + abs(np.nan_to_num(wanted, posinf=0, neginf=0)))
                right |= np.isinf(spread) | ((stored(wanted - slack) <= got) & (got <= stored(wanted + slack)))
            elif not x.exact:  # an interpolation, rounded to integers
                right |= abs(got.astype(int) - wanted) <= 1
        wrong = np.flatnonzero(~right)
        assert not wrong.size, f"{x.name}{wrong[:4]} is {got.flat[wrong[:4]]}, not {wanted.flat[wrong[:4]]}"


def check_patiently(check, outputs, actual, noisier_outputs):
    """A new seed must not fail a right result, so a suspect one is judged again with a better measure of the noise."""
    try:
        check(outputs, actual)
    except AssertionError:
        check(noisier_outputs(), actual)


def widened(array):
    return array.astype(float) if array.dtype.kind == "f" else array


def tensor(array, data_type):
    def written(value):
        if isinstance(value, int):
            return f"{value}n" if "64" in data_type else value
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity", "-0.0": "-0"}.get(repr(value), value)

    data = [written(value) for value in array.ravel().tolist()]
    return {"data": data, "descriptor": {"dataType": data_type, "shape": list(array.shape)}}


def substitute(value, function):
    if isinstance(value, Operand):
        return function(value)
    return [substitute(item, function) for item in value] if isinstance(value, list) else value


def walk(value, kind=Operand):
    if isinstance(value, kind):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from walk(item, kind)
