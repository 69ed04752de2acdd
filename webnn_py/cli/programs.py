"""Find and run the other programs that bundling needs: npm, pip and Node."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from webnn_py.cli.errors import CommandError


def node_program(name: str) -> str:
    """Return the path of `node` or `npm`."""
    if path := shutil.which(name):
        return path
    raise CommandError(f"{name} is not on the PATH: install Node.js 20 or later, with npm")


def pip() -> list[str]:
    """Return the command for this environment's pip or, since uv makes environments without one, any pip."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if path := shutil.which("pip3") or shutil.which("pip"):
        return [path]
    raise CommandError("pip is not installed: run `python -m ensurepip`")


def run(
    purpose: str,
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> None:
    """Run a command quietly. If it fails, report what it was for and what it printed."""
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise CommandError(f"could not {purpose}:\n{result.stdout}{result.stderr}".rstrip())
