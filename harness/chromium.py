"""Start the machine's own Chromium, headless and with WebGPU."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

WEBGPU = ("--enable-unsafe-webgpu",)
_OFFLINE = ("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync")


def find_chromium() -> str:
    """Return the browser that $CHROMIUM names, or the first one on the PATH."""
    chosen = os.environ.get("CHROMIUM")
    for name in [chosen] if chosen else ["chromium", "chromium-browser", "google-chrome"]:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("no Chromium found: install it (Debian: chromium), or set CHROMIUM to its path")


@contextmanager
def launch(flags: Sequence[str] = WEBGPU) -> Iterator[Browser]:
    """Run a browser for the length of the block."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=[*_OFFLINE, *flags])
        try:
            yield browser
        finally:
            browser.close()
