import pytest

import webnn_py as webnn
from tests.stress.isolated import run_isolated

# Leaves the process 300 MB more than it has, and 30 seconds more of processor time.
CAPPED = """
import resource, time
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 300 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 30,) * 2)
"""


def test_what_passes_a_limit_is_refused_before_any_allocation():
    run_isolated(
        'context = webnn.ml.create_context(device_type="cpu")'
        + CAPPED
        + """
b = webnn.MLGraphBuilder(context)
def operand(*shape):
    return b.input("x", data_type="float32", shape=shape)
x, image, huge = operand(2, 2), operand(1, 1, 2, 2), 2**32 - 1
for call, cause in [
    (lambda: operand(*[1] * 9), "rank 9, but the limit is 8"),
    (lambda: context.create_tensor(data_type="float32", shape=[2**29]), "the limit is 2147483647"),
    (lambda: context.create_tensor(data_type="int4", shape=[huge] * 8), "elements, but the limit"),
    (lambda: b.expand(x, [2**20, 2**20, 2, 2]), "the limit is"),
    (lambda: b.tile(x, [huge, huge]), "the limit is"),
    (lambda: b.pad(x, [huge, 0], [huge, 0], mode="edge"), "the limit is"),
    (lambda: b.resample2d(image, sizes=[huge, huge]), "the limit is"),
    (lambda: b.max_pool2d(image, padding=[huge] * 4), "the limit is"),
    (lambda: b.conv_transpose2d(image, image, strides=[huge] * 2), "the limit is"),
    (lambda: b.concat([x] * 8193, 0), "1 to 8192 inputs"),
    (lambda: b.split(operand(2**28), 2**28), "1 to 8192 parts"),
    (lambda: b.lstm(operand(2**28, 1, 1), operand(1, 4, 1), operand(1, 4, 1), 2**28, 1), "limit of 200000 operators"),
]:
    with pytest.raises((TypeError, webnn.NotSupportedError), match=cause):
        call()
assert context.memory_usage() == (0, 0, 0)
"""
    )


def test_a_full_heap_rejects_one_call_and_leaves_the_context_usable():
    run_isolated(
        'context = webnn.ml.create_context(device_type="cpu")'
        + CAPPED
        + """
with pytest.raises(webnn.UnknownError, match="out of memory"):
    context.create_tensor(data_type="uint8", shape=[2**30])
with pytest.raises(webnn.UnknownError, match="out of memory"):
    build(context, lambda b, x: b.reduce_max(b.cumulative_sum(b.expand(x, [2**27, 2]), 0)), np.ones(2, "f"))

garbage = [context.create_tensor(data_type="uint8", shape=[200 * 2**20])]
garbage.append(garbage)
del garbage  # only the cycle collector can free it now, and the retry runs that
assert context.create_tensor(data_type="uint8", shape=[200 * 2**20]).shape
assert evaluate(context, lambda b, x: b.neg(x), np.ones(2, "f")).tolist() == [-1, -1]
"""
    )


@pytest.mark.parametrize(("operator", "gates"), [("gru", 3), ("lstm", 4)])
def test_a_sequence_of_states_past_the_limit_on_tensors_is_a_type_error(operator, gates):
    builder, steps = webnn.MLGraphBuilder(webnn.ml.create_context(device_type="cpu")), 21_474_837
    shapes = [steps, 1, 1], [1, gates * 100, 1], [1, gates * 100, 100]
    with pytest.raises(TypeError, match=f"{operator}: .* but the limit is 2147483647"):
        getattr(builder, operator)(*(builder.input("x", data_type="float32", shape=s) for s in shapes), steps, 100)
