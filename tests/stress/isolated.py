"""Run Python in a process of its own, where an abort is a failed test and a limit harms nothing else."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

PRELUDE = """
import numpy as np, pytest, webnn_py as webnn
from tests.graphs import build, evaluate
"""


def run_isolated(source, timeout=300):
    command = [sys.executable, "-c", PRELUDE + dedent(source) + "\nprint('finished')"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=timeout)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["finished"]), done.stdout + done.stderr
