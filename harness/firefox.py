"""Open a page in the machine's own Firefox, which Playwright cannot drive, and take its answer."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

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


def answer_from(url: str, timeout: float = 120) -> Any:
    """Return the value that the page gives with `dump("answer " + JSON.stringify(value) + "\\n")`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
        Path(profile, "user.js").write_text("".join(lines))
        command = [find_firefox(), "--headless", "--no-remote", "--profile", profile, url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as firefox:
            watchdog = threading.Timer(timeout, firefox.kill)
            watchdog.start()
            try:
                for line in firefox.stdout or ():
                    if line.startswith("answer "):
                        return json.loads(line.removeprefix("answer "))
            finally:
                watchdog.cancel()
                firefox.terminate()
    raise TimeoutError(f"Firefox gave no answer from {url} within {timeout} s")
