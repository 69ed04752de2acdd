from contextlib import ExitStack

import pytest

from harness.probe import PROBE
from webnn_py.cli.server import StaticServer


@pytest.fixture
def host(bundle, tmp_path_factory):
    """Starts a server of its own origin, with the given pages, the probe and the bundle. Returns it."""
    with ExitStack() as servers:

        def start(files=None, *, bundle_at="/webnn/", headers=None):
            root = tmp_path_factory.mktemp("site")
            for name, text in {"index.html": "<!doctype html>", **(files or {})}.items():
                (root / name).write_text(text)
            mounts = {"/": root, "/probe.mjs": PROBE} | ({bundle_at: bundle} if bundle_at else {})
            return servers.enter_context(StaticServer(mounts, headers=headers))

        yield start
