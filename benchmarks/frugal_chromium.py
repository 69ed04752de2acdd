#!/usr/bin/env python3
"""Become the browser that $CHROMIUM names, with an inspector that keeps no downloads.

Playwright turns the inspector on, which then copies each download of up to 20 MB. No visitor's browser does that, and
it would count against whichever side has its weights in small files. Playwright has no option for the limit, so this
adds one to the command as it passes.
"""

import os
import sys
from select import select
from socket import socket, socketpair

_COMMANDS = 3  # the descriptor from which Chromium reads them, each ended by a zero byte
_ENABLE = b'"method":"Network.enable"'
_LIMITS = b',"params":{"maxTotalBufferSize":0,"maxResourceBufferSize":0}'


def _relay(browser: socket) -> None:
    """Go on until either side hangs up. Playwright waits for that, and the browser never writes here."""
    rest = b""
    while select([_COMMANDS, browser.fileno()], [], [])[0] == [_COMMANDS] and (chunk := os.read(_COMMANDS, 2**20)):
        whole, end, rest = (rest + chunk).rpartition(b"\0")
        browser.sendall(whole.replace(_ENABLE, _ENABLE + _LIMITS) + end)


if __name__ == "__main__":
    ours, theirs = socketpair()
    if os.fork() == 0:
        if os.fork() == 0:  # An orphan, so that its memory is not counted as the browser's.
            theirs.close()
            _relay(ours)
        os._exit(0)
    os.wait()
    os.dup2(theirs.fileno(), _COMMANDS)
    os.execv(os.environ["CHROMIUM"], [os.environ["CHROMIUM"], *sys.argv[1:]])
