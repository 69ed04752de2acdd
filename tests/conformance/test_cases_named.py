"""The conformance cases with a name for every dimension of their inputs, each after a run of junk at other sizes."""

from contextlib import suppress

import numpy as np
import pytest

import webnn_py as webnn
from tests.conformance.corpus import all_cases, assert_all_pass, is_large, sample
from tests.graphs import context_on
from wpt.cases import build_operands, to_array

pytestmark = pytest.mark.slow


def named(tensor):
    """Equal sizes get one name."""
    shape = [f"was {size}" for size in tensor["descriptor"]["shape"]]
    return tensor if tensor.get("constant") else tensor | {"descriptor": tensor["descriptor"] | {"shape": shape}}


def other_shapes(graph, shapes):
    """Change every size that the graph lets change, by as little as will do."""
    sizes = {size: size for shape in shapes.values() for size in shape}

    def with_sizes(sizes):
        return {name: tuple(sizes[size] for size in shape) for name, shape in shapes.items()}

    for size in sizes:
        for other in (size + 1, size * 2):
            with suppress(TypeError):
                graph.compute_shapes(with_sizes(sizes | {size: other}))
                sizes[size] = other
                break
    return with_sizes(sizes)


def run_named(context, case):
    """Return the outputs, and whether they came from a program that takes its sizes at run time."""
    builder, inputs = webnn.MLGraphBuilder(context), case.graph["inputs"]
    operands = build_operands(builder, case.graph | {"inputs": {name: named(x) for name, x in inputs.items()}})
    graph = builder.build({name: operands[name] for name in case.graph["expectedOutputs"]})
    feeds = {name: to_array(inputs[name]) for name in graph.inputs}
    shapes = {name: array.shape for name, array in feeds.items()}
    graph.compute_shapes(shapes)  # A name opens at its second size.
    others = other_shapes(graph, shapes)
    if others != shapes:
        junk = {name: np.full(others[name], np.nan if x.dtype.kind == "f" else 7, x.dtype) for name, x in feeds.items()}
        context.compute(graph, junk)
    return context.compute(graph, feeds), others != shapes and bool(graph.internal.variants[0].plan.sizes)


@pytest.mark.parametrize(("backend", "one_in"), [("numpy", 2), ("wasm", 5), ("wgsl", 56)])
def test_with_named_dimensions(backend, one_in, complete):
    cases = all_cases() if complete else sample(case for case in all_cases() if not is_large(case))[::one_in]
    opened = []

    def outputs_of(case):
        outputs, was_open = run_named(context_on(backend), case)
        opened.append(was_open)
        return outputs

    assert_all_pass(cases, outputs_of)
    print(f"{sum(opened)} of {len(cases)} cases ran with open sizes")
    assert sum(opened) > len(cases) / 2
