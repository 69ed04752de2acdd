"""Functions stay within what engines accept: 50,000 locals, and 7,654,321 bytes."""

import numpy as np
import pytest

from tests.graphs import evaluate
from tests.wasm.engine import wasm_context
from webnn_py.compiler.code import Code
from webnn_py.wasm.encoder import encode_function


def test_a_chain_needs_two_locals():
    code = Code()
    x = code.compute("argument", "u32", detail="task")
    for _ in range(5000):
        x = x * 3
    code.perform("i32.store", "u32", x, x, detail=0)
    assert encode_function(code, 1)[3] == 2  # their count, after three bytes of length


@pytest.mark.slow
def test_many_sines_are_cast_to_bytes():
    def chain(builder, x):
        for _ in range(80):
            x = builder.sin(x)
        return builder.cast(builder.linear(x, alpha=1000), "uint8")

    x = expected = np.linspace(0, 3, 64, dtype="f")
    for _ in range(80):
        expected = np.sin(expected)
    np.testing.assert_array_equal(evaluate(wasm_context(), chain, x), (1000 * expected).astype(np.uint8))
