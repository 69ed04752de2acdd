"""A site with nothing but exports on it, and one small network to export."""

from itertools import count

import pytest

from harness.fixtures import watched_page
from tests.export.network import export_network
from webnn_py.cli.server import StaticServer


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A server, whose `root` is its folder."""
    root = tmp_path_factory.mktemp("exports")
    (root / "index.html").write_text("<!doctype html><title>exports</title>")
    with StaticServer({"/": root}) as server:
        server.root = root
        yield server


@pytest.fixture(scope="module")
def new_folder(site):
    """Gives a path on the site that is not yet taken."""
    numbers = count()
    return lambda: site.root / f"export-{next(numbers)}"


@pytest.fixture(scope="module")
def plain_page(chromium, site):
    with watched_page(chromium, site.url) as page:
        yield page


@pytest.fixture(scope="module")
def model(site):
    """The network, at /model/."""
    export_network(site.root / "model")
    return site.root / "model"
