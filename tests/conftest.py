import gc
import subprocess

import hypothesis
import pytest

import webnn_py as webnn
from tests.fuzz.settings import settings
from tests.graphs import BACKENDS, context_on


def pytest_addoption(parser):
    parser.addoption("--examples", type=int, help="how many random graphs or call sequences to try, for a long run")
    parser.addoption("--seed", help="of the random graphs and call sequences; by default, the commit's hash")
    parser.addoption("--complete", action="store_true", help="run every case in every place, rather than samples")


def seed_of(config):
    commit = ["git", "rev-parse", "--short=10", "HEAD"]
    return config.getoption("seed") or subprocess.check_output(commit, cwd=config.rootpath, text=True).strip()


def pytest_report_header(config):
    return f"random tests: --seed {seed_of(config)}"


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
def seed(pytestconfig):
    """Of the random graphs and call sequences."""
    return seed_of(pytestconfig)


@pytest.fixture(scope="session")
def examples(pytestconfig):
    """How many of them a long run asks for, or None."""
    return pytestconfig.getoption("examples")


@pytest.fixture(scope="session")
def random_settings(seed, examples):
    """`@random_settings(usual)` gives a Hypothesis test the seed, and so many examples unless the run is long."""
    return lambda usual: lambda test: hypothesis.seed(seed)(settings(examples or usual)(test))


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
