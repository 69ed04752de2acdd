"""The package's own data files. In a page they are in a zip, where only the importer can open them."""

from pathlib import Path
from typing import Any


def read(path: str) -> bytes:
    """Return the file at `path`, which starts from the package's folder."""
    loader: Any = __spec__.loader  # importlib.resources would add to every page's download and start-up
    return bytes(loader.get_data(str(Path(__file__).parent / path)))
