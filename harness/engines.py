"""Run a script in the engines that Playwright cannot drive, and take its answer.

The script prints one line, "answer " and some JSON: in Firefox with `dump`, and elsewhere with `console.log`.
"""

import json
import os
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import Any

_TIMEOUT = 240  # seconds
_RUNTIMES = Path(__file__).with_name("runtimes") / "node_modules/.bin"
_PREFERENCES = {
    "browser.dom.window.dump.enabled": True,
    # Stay off the network: the page's server has a numeric address.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}


def find_firefox() -> str:
    """Return the browser that $FIREFOX names, or the first one on the PATH."""
    chosen = os.environ.get("FIREFOX")
    for name in [chosen] if chosen else ["firefox-esr", "firefox"]:
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("no Firefox found: install it (Debian: firefox-esr), or set FIREFOX to its path")


def in_firefox(url: str) -> Any:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
        Path(profile, "user.js").write_text("".join(lines))
        return _answer([find_firefox(), "--headless", "--no-remote", "--profile", profile, url])


def in_webkit(url: str) -> Any:
    """Use WebKitGTK's own small browser, on a display of its own."""
    browser = next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"), None)
    if browser is None:
        raise FileNotFoundError("no WebKitGTK found: install it (Debian: webkit2gtk-driver, xvfb and xauth)")
    options = ["--enable-write-console-messages-to-stdout=true"]  # A private window would print nothing.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        folders = dict.fromkeys(["XDG_CACHE_HOME", "XDG_DATA_HOME"], profile)
        return _answer(["xvfb-run", "--auto-servernum", browser, *options, url], folders)


def in_deno(module: Path) -> Any:
    return _answer([_RUNTIMES / "deno", "run", "--allow-read", "--allow-env", module], {"DENO_NO_UPDATE_CHECK": "1"})


def in_bun(module: Path) -> Any:
    return _answer([_RUNTIMES / "bun", "run", "--no-install", module], {"DO_NOT_TRACK": "1"})


def _answer(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> Any:
    environment = {**os.environ, **(variables or {})}
    with Popen(command, stdout=PIPE, stderr=STDOUT, text=True, env=environment, process_group=0) as engine:

        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(engine.pid, signal.SIGTERM)  # with the processes that it started

        watchdog = threading.Timer(_TIMEOUT, stop)
        watchdog.start()
        try:
            for line in engine.stdout or ():
                if found := re.match(r"(?:.*?CONSOLE LOG )?answer (.*)", line):  # WebKit says where it was printed.
                    return json.loads(found[1])
                print(line, end="")
        finally:
            watchdog.cancel()
            stop()
    raise TimeoutError(f"{Path(command[0]).name} ended, or took {_TIMEOUT} s, without an answer")
