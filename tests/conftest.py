import gc

import hypothesis
import pytest

import webnn_py as webnn
from tests.graphs import BACKENDS, context_on


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, help="how many random graphs or call sequences to try, for a long run")
    parser.addoption("--complete", action="store_true", help="run every case in every place, rather than samples")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Files of nothing but slow tests go first and quick ones last, so that the workers end together."""
    if not config.getoption("complete"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("complete")])
        items[:] = [item for item in items if not item.get_closest_marker("complete")]
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    quick = {item.path for item in items if not item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path not in slow, item.path in quick, item.path))


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk all the tests and their data.


@pytest.fixture(scope="session")
def complete(pytestconfig):
    """Whether a test that usually takes a sample is to run everything."""
    return pytestconfig.getoption("complete")


@pytest.fixture(scope="session")
def random_settings(pytestconfig):
    """Hypothesis settings: a few examples from a fixed seed, or with --examples that many new ones."""

    def settings(usual, **more):
        wanted = pytestconfig.getoption("examples")
        return hypothesis.settings(
            max_examples=wanted or usual,
            derandomize=not wanted,
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
            **more,
        )

    return settings


@pytest.fixture(params=["cpu", "gpu"])
def device_type(request):
    return request.param


@pytest.fixture
def context(device_type):
    """A new context on each backend in turn."""
    context = webnn.ml.create_context(device_type=device_type)
    assert context.accelerated == (device_type == "gpu"), context.backend_info.reason
    yield context
    context.destroy()


@pytest.fixture(params=BACKENDS)
def each_context(request):
    """Like `context`, and then on the generated WebAssembly, which in CPython only the tests can play."""
    context = context_on(request.param)
    yield context
    context.destroy()
