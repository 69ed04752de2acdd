import subprocess

import pytest


@pytest.fixture(scope="session")
def run():
    """Runs a command in a folder, and returns what it printed."""

    def run(folder, *command, env=None):
        result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, f"{command} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
        return result.stdout

    return run
