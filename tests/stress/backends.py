import pytest

from tests.graphs import BACKENDS


def usually_on(fixture, *backends):
    """Mark a test to get its fixture on these backends, and on the others only with --complete."""
    each = [pytest.param(name, marks=() if name in backends else pytest.mark.complete) for name in BACKENDS]
    return pytest.mark.parametrize(fixture, each, indirect=True)
