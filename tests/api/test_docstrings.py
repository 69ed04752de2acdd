"""`help()` explains every parameter."""

import inspect

import pytest

import webnn_py as webnn

METHODS = {
    f"{kind.__name__}.{name}": member
    for kind in (webnn.ML, webnn.MLContext, webnn.MLGraphBuilder, webnn.MLGraph, webnn.MLTensor)
    for name, member in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_")
}


@pytest.mark.parametrize("name", METHODS)
def test_a_docstring_mentions_each_parameter_or_the_blocking_twin(name):
    method = METHODS[name]
    wanted = list(inspect.signature(method).parameters)[1:]
    if name.endswith("_async"):
        wanted = [method.__name__.removesuffix("_async")]
    assert method.__doc__
    assert [word for word in wanted if f"`{word}`" not in method.__doc__] == []
