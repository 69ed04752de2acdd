"""The `webnn-py` command: bundle, export, serve and info."""

from webnn_py.cli.command_line import main

__all__ = ["main"]
