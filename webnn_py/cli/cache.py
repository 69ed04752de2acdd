"""The per-user folder that keeps downloads and compiled archives between runs."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return $WEBNN_PY_CACHE or the platform's cache folder, creating it if need be."""
    folder = Path(os.environ.get("WEBNN_PY_CACHE") or platformdirs.user_cache_dir("webnn-py")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
