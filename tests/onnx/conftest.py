from types import SimpleNamespace

import pytest

from webnn_py.runtime import open as runner


@pytest.fixture
def compiled(monkeypatch):
    """Lists the traces that are made, and the plans that are compiled from them."""
    made = SimpleNamespace(traces=[], plans=[])

    def recorded(function, results):
        return lambda *arguments: results.append(function(*arguments)) or results[-1]

    monkeypatch.setattr(runner, "trace", recorded(runner.trace, made.traces))
    monkeypatch.setattr(runner, "compile_open", recorded(runner.compile_open, made.plans))
    return made
