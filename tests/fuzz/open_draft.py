"""A random graph with open sizes and states. It is drafted for a few turns at once, each with sizes of its own.

An operand's runs are those of the first turn, then those of the second, and so on. To a recipe, a size that differs
between turns is the int of the first one, so recipes need not know of it. A call that some turn refuses is taken back.
"""

import operator
from math import prod
from random import Random
from typing import NamedTuple

import numpy as np

import webnn_py as webnn
from tests.fuzz.draft import Draft, Operand, substitute, walk, widened
from webnn_py.cpu.packing import numpy_type
from webnn_py.ops.declare import snake_case

TURNS = 6
STEADY = 11  # A size that is open, and yet the same in all turns, as a cache's batch is. No recipe picks this number.
LARGEST = 20_000  # elements
CAPACITIES = [8, 16, 16, 32] * 4 + [64, 128, 256, 4096], [4, 8, 16]  # to choose from, for each of two sizes


class Unfit(Exception):
    """What was just added to a draft does not suit all of its turns."""


def _arithmetic(function):
    def method(a, b):
        if not isinstance(b, int):
            return NotImplemented
        values = [function(value, in_run(b, run)) for run, value in enumerate(a.values)]
        return varying(values, lambda operands: function(spelled(a, operands), spelled(b, operands)))

    return method


class Varying(int):
    """A size with one of `values` in each run. `formula` computes it from the operands of a builder, by name."""

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __floordiv__ = _arithmetic(operator.sub), _arithmetic(operator.floordiv)
    __hash__ = int.__hash__

    def __eq__(self, other):
        return isinstance(other, int) and all(value == in_run(other, run) for run, value in enumerate(self.values))


def varying(values, formula=None):
    if len(set(values)) == 1 and values[0] != STEADY:
        return values[0]
    size = Varying(values[0])
    size.values, size.formula = tuple(values), formula
    return size


def each_size(value, function):
    if isinstance(value, list):
        return [each_size(item, function) for item in value]
    return function(value) if isinstance(value, Varying) else value


def in_run(value, run):
    return each_size(value, lambda size: size.values[run])


def spelled(value, operands):
    return each_size(value, lambda size: size.formula(operands))


class OpenOperand(Operand):
    @property
    def shape(self):
        return [
            varying(values, lambda operands, axis=axis: operands[self.name].shape[axis])
            for axis, values in enumerate(zip(*(run.shape for run in self.runs), strict=True))
        ]


class Turn(NamedTuple):
    sizes: dict
    feeds: dict
    outputs: list  # what the oracle says of each, the states included


class OpenDraft(Draft):
    operand = OpenOperand

    def __init__(self, favourite, each, seed):
        super().__init__(favourite, TURNS * each)
        self.each = each  # runs in a turn
        self.names = {}  # of the open sizes, by their values
        self.states = {}  # for each input that is one, its next value
        random = Random(seed)
        self.sizes = [self.named(_course(random, capacities)) for capacities in CAPACITIES]
        self.least = random.choice([0, 0, 1, 2])  # the length that caches start with
        self.judge = webnn.MLGraphBuilder(webnn.ml.create_context(device_type="cpu"))

    def named(self, sizes):
        """Make a size from its value in each turn."""
        values = tuple(size for size in sizes for _ in range(self.each))
        return varying(values, lambda operands: operands[self.names[values]])

    def name_of(self, size):
        return self.names.setdefault(size.values, f"n{len(self.names)}")

    def open(self, size):
        return self.random.choice([size, *self.sizes, self.sizes[0]])

    def shape(self, low, high, budget=3000):
        shape = super().shape(low, high, max(budget // 60, 4))
        for axis in self.random.sample(range(len(shape)), min(len(shape), self.random.choice([1, 1, 2]))):
            shape[axis] = self.named([STEADY] * TURNS) if self.maybe(0.05) else self.random.choice(self.sizes)
        return shape

    def leaf(self, data_type, shape, values=None, constant=0.4):
        """`values` may be a function of a turn's shape. An array is repeated to fill it."""
        shapes = [in_run(list(shape), run) for run in range(0, self.runs, self.each)]
        if not all(0 < prod(each) <= LARGEST for each in shapes):
            raise Unfit
        constant = self.maybe(constant) and not any(isinstance(size, Varying) for size in shape)

        def filled(shape):
            given = self.values(data_type, shape) if values is None else values(shape) if callable(values) else values
            return np.resize(np.asarray(given).astype(numpy_type(data_type)), shape).reshape(shape)

        arrays = [filled(shapes[0])] * TURNS if constant else [filled(each) for each in shapes]
        return self.add_input(data_type, [run for x in arrays for run in [widened(x)] * self.each], constant)

    def add_input(self, data_type, runs, constant=False, exact=True):
        x = OpenOperand(f"in{len(self.inputs)}", data_type, runs, exact)
        dimensions = [
            self.name_of(size) if isinstance(size, Varying) and not constant else int(size) for size in x.shape
        ]
        self.inputs[x.name] = x, dimensions, constant
        self.operands.append(x)
        return x

    def call(self, op, *arguments, rounds=True, result_type=None, oracle_only=None, **options):
        if list(walk([*arguments, *options.values()], Varying)):
            for size in self.sizes:  # The argument may be computed from one that no input has.
                self.name_of(size)
        for run in range(0, self.runs, self.each):
            self.check_suits(run, op, list(arguments), options)
        more = {"rounds": rounds, "result_type": result_type, "oracle_only": oracle_only}
        return super().call(op, *arguments, **more, **options)

    def check_suits(self, run, op, arguments, options):
        def stand_in(x):
            return self.judge.input("x", data_type=x.data_type, shape=x.runs[run].shape) if x.runs[run].size else None

        given = {key: substitute(in_run(value, run), stand_in) for key, value in options.items() if value is not None}
        if (
            op == "conv_transpose2d"
            and arguments[0].runs[run].shape[given["input_layout"].index("c")] % given["groups"]
        ):
            raise Unfit  # The builder takes groups that do not divide the channels, but the oracle does not.
        try:
            results = called(self.judge, op, substitute(in_run(arguments, run), stand_in), given)
        except TypeError:
            raise Unfit from None
        if max(y.size for y in results) > LARGEST:
            raise Unfit

    def given(self, argument, run, rounds=False):
        return super().given(in_run(argument, run), run, rounds)

    def jitter(self, x, run, relative, absolute):
        return super().jitter(x, run % self.each, relative, absolute)

    def attempt(self, add):
        """Tell whether something could be added. If not, the draft is as it was."""
        lasting = ["inputs", "operators", "operands", "results", "hidden", "names", "states"]
        before = {name: getattr(self, name).copy() for name in lasting}
        try:
            add(self)
        except (Unfit, ZeroDivisionError):
            vars(self).update(before)
            return False
        return True

    def compose(self, builder, sizes, inputs):
        """Make the calls, given the sizes and the inputs that are not constant. Return every operand by name."""
        operands = {**sizes, **inputs}
        for name, (x, _, constant) in self.inputs.items():
            if constant:
                operands[name] = builder.constant(x.runs[0].astype(numpy_type(x.data_type)), data_type=x.data_type)

        def resolve(value):
            if isinstance(value, list):
                return [resolve(item) for item in value]
            return operands.get(value, value) if isinstance(value, str) else spelled(value, operands)

        for call in self.operators:
            *positional, named = (value for argument in call["arguments"] for value in argument.values())
            options = {snake_case(key): resolve(value) for key, value in named.items()}
            names = call["outputs"] if isinstance(call["outputs"], list) else [call["outputs"]]
            results = called(builder, snake_case(call["name"]), resolve(positional), options)
            operands.update(zip(names, results, strict=True))
        return operands

    def finish(self):
        outputs = {x.name: x for x in [*self.outputs(), *self.states.values()]}.values()
        fed = [x for x, _, constant in self.inputs.values() if not constant and x.name not in self.states]
        return self, [
            Turn(
                {name: values[run] for values, name in self.names.items()},
                {x.name: x.runs[run].astype(numpy_type(x.data_type)) for x in fed},
                [x._replace(runs=x.runs[run : run + self.each]) for x in outputs],
            )
            for run in range(0, self.runs, self.each)
        ]


def called(builder, op, arguments, options):
    """An empty cache is None."""
    if op == "concat":
        arguments[0] = [part for part in arguments[0] if part is not None]
    results = getattr(builder, op)(*arguments, **options)
    return results if isinstance(results, list) else [results]


def _course(random, capacities):
    """An odd size, a full capacity, less of it, one more than it, and then small ones."""
    full = random.choice(capacities)
    smallest = random.choice([1, 1, 2, 3, 4])
    return [random.choice([3, 5, 7]), full, random.randint(full // 2 + 1, full - 1), full + 1, smallest, 6]
