"""Start the machine's own Chromium, headless and with WebGPU."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, BrowserContext, sync_playwright

WEBGPU = ("--enable-unsafe-webgpu",)
_OFFLINE = (
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
# Each new window loads two pages for its address bar, which costs a second of CPU time. A second --disable-features
# replaces Playwright's, so this one repeats what keeps the browser offline and under Playwright's control.
NO_ADDRESS_BAR = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,"
    "AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,"
    "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,PaintHolding,ThirdPartyStoragePartitioning"
)
# A third of the CPU time of a short-lived page goes on optimising Pyodide in the background. With this, V8 optimises
# only a function that has run for long. Sustained work in Python then takes 40% longer.
_OPTIMISE_LATE = "--js-flags=--wasm-tiering-budget=2000000000"
FOR_TESTS = (*WEBGPU, NO_ADDRESS_BAR, _OPTIMISE_LATE)  # The benchmarks pass WEBGPU alone, as visitors have it.


def find_chromium() -> str:
    """Return the browser that $CHROMIUM names, or the first one on the PATH."""
    chosen = os.environ.get("CHROMIUM")
    for name in [chosen] if chosen else ["chromium", "chromium-browser", "google-chrome"]:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("no Chromium found: install it (Debian: chromium), or set CHROMIUM to its path")


@contextmanager
def launch(flags: Sequence[str] = FOR_TESTS, through: Path | None = None) -> Iterator[Browser]:
    """Run a browser for the length of the block. `through` is a program that starts the one in $CHROMIUM."""
    with sync_playwright() as playwright:
        chromium = find_chromium()
        browser = playwright.chromium.launch(
            executable_path=through or chromium, args=[*_OFFLINE, *flags], env={**os.environ, "CHROMIUM": chromium}
        )
        try:
            yield browser
        finally:
            browser.close()


def launch_optimising(beside: Browser) -> Browser:
    """Start a second browser, which optimises WebAssembly as soon as a visitor's does. The caller closes it."""
    return beside.browser_type.launch(executable_path=find_chromium(), args=[*_OFFLINE, *WEBGPU, NO_ADDRESS_BAR])


@contextmanager
def launch_profile(flags: Sequence[str] = FOR_TESTS) -> Iterator[BrowserContext]:
    """Run a browser on a new profile on disk which, unlike a private one, caches large files and compiled code."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, sync_playwright() as playwright:
        start = playwright.chromium.launch_persistent_context
        with start(folder, executable_path=find_chromium(), args=[*_OFFLINE, *flags]) as profile:
            yield profile
