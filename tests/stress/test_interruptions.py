"""Long chains, Ctrl-C and the end of the main thread must leave nobody waiting."""

import pytest

from tests.stress.isolated import run_isolated
from webnn_py.promise import Promise, eager


def test_a_long_chain_of_promises_needs_no_stack():
    @eager
    async def after(earlier):
        return await earlier + 1

    first = last = Promise()
    for _ in range(20_000):
        last = after(last)
    first.resolve(0)
    assert (last.done, last.result()) == (True, 20_000)


def test_a_deep_builder_can_be_dropped_on_a_small_stack():
    run_isolated("""
        import threading

        def drop():
            b = webnn.MLGraphBuilder(webnn.ml.create_context(device_type="cpu"))
            x = b.input("x", data_type="float32", shape=[2])
            for _ in range(20_000):
                x = b.neg(x)

        threading.stack_size(2**18)
        thread = threading.Thread(target=drop)
        thread.start()
        thread.join()
    """)


def test_a_build_works_after_ctrl_c_anywhere_in_an_earlier_one(device_type):
    run_isolated(f"""
        import contextlib, faulthandler, itertools, sys
        context, x = webnn.ml.create_context(device_type={device_type!r}), np.ones(1024, "f")

        def folding(b, x):
            return b.add(x, b.neg(b.constant(np.arange(1024, dtype="f"))))

        def interrupt(frame, event, _):
            waits = frame.f_code.co_filename.endswith(("promise.py", "backend.py", "player.py", "builder.py"))
            if waits and next(calls) == moment:
                raise KeyboardInterrupt

        for moment in itertools.count():
            faulthandler.dump_traceback_later(60, exit=True)  # to show where a build hangs
            calls = itertools.count()
            with contextlib.suppress(KeyboardInterrupt):
                sys.settrace(interrupt)
                build(context, folding, x)
            sys.settrace(None)
            if next(calls) <= moment:  # A build may also end well because a finaliser swallowed the interruption.
                break
            assert evaluate(context, folding, x)[-1] == -1022
        assert moment > 50
    """)


@pytest.mark.parametrize("read", ["context.read_tensor(tensor)", "context.compute(graph, {'x0': -x})['y']"])
def test_a_thread_that_outlives_the_main_script_can_read_from_the_gpu(read):
    run_isolated(f"""
        import os, threading
        context, x = webnn.ml.create_context(device_type="gpu"), np.ones(4, "f")
        graph = build(context, lambda b, x: b.neg(x), x)
        tensor = context.create_tensor(data_type="float32", shape=[4], readable=True, writable=True)
        context.write_tensor(tensor, x)

        def late():
            threading.main_thread().join()
            assert {read}.tolist() == [1] * 4

        threading.excepthook = lambda failure: (print(failure.exc_value, flush=True), os._exit(1))
        threading.Thread(target=late).start()
    """)
