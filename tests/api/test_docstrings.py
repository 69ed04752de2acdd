"""`help()` explains every parameter."""

import inspect

import webnn_py as webnn

METHODS = {
    f"{kind.__name__}.{name}": member
    for kind in (webnn.ML, webnn.MLContext, webnn.MLGraphBuilder, webnn.MLGraph, webnn.MLTensor)
    for name, member in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_")
}


def unexplained(method):
    """Return the parameters that a docstring leaves out. An asynchronous method need only name its blocking twin."""
    wanted = list(inspect.signature(method).parameters)[1:]
    if method.__name__.endswith("_async"):
        wanted = [method.__name__.removesuffix("_async")]
    return [word for word in wanted if f"`{word}`" not in method.__doc__]


def test_every_docstring_mentions_each_parameter():
    assert [name for name, method in METHODS.items() if not method.__doc__ or unexplained(method)] == []
