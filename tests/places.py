"""Write a graph once, in Python, and run it on any backend: here, or through a page's `navigator.ml`."""

from contextlib import contextmanager

import numpy as np
import pytest

import webnn_py as webnn
from tests.fuzz.draft import tensor
from tests.graphs import BACKENDS, context_on
from tests.pages import page_context_on
from webnn_py.ops.declare import camel_case
from wpt.cases import Case, build_operands, run_case

PLACES = [*BACKENDS, *(pytest.param(f"{backend} in a page", marks=pytest.mark.slow) for backend in BACKENDS)]


class Recorder:
    """Takes a builder's calls, and writes them down as a conformance case. Its operands are names."""

    def __init__(self):
        self.inputs, self.operators = {}, []

    def input(self, array, data_type=None, constant=False):
        name = f"in{len(self.inputs)}"
        self.inputs[name] = tensor(array, data_type or array.dtype.name) | {"constant": constant}
        return name

    def constant(self, array, data_type=None):
        return self.input(array, data_type, constant=True)

    def __getattr__(self, operator):
        def call(*arguments, **options):
            given = [*({"x": value} for value in arguments), {"options": {camel_case(k): options[k] for k in options}}]
            name = f"out{len(self.operators)}"
            self.operators.append({"name": camel_case(operator), "arguments": given, "outputs": name})
            return name

        return call

    def case(self, name):
        graph = {"inputs": self.inputs, "operators": self.operators}
        output = build_operands(webnn.MLGraphBuilder(context_on("numpy")), graph)[name]
        expected = {name: {"descriptor": {"dataType": output.data_type}}}
        return Case("", "", {}, graph | {"expectedOutputs": expected})


@contextmanager
def evaluator(place, chromium, server):
    """Give `evaluate(lambda builder, x: ..., array)` for one of PLACES."""

    def through(run):
        def evaluate(function, *arrays):
            recorder = Recorder()
            name = function(recorder, *(recorder.input(np.asarray(array)) for array in arrays))
            return run(recorder.case(name))[name]

        return evaluate

    if place in BACKENDS:
        yield through(lambda case: run_case(context_on(place), case))
    else:
        with page_context_on(place.split()[0], chromium, server) as context:
            yield through(context.run_case)
