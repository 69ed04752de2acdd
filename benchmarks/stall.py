"""How long a page's main thread is blocked while MiniLM runs on the CPU."""

from functools import partial
from pathlib import Path

from .browser import InBrowser
from .contender import isolated
from .figures import Figure, Section
from .subjects import Subject, check, expected

_LIMIT_MS = 50  # what browsers call a long task


def measure(polyfill: Path, rounds: int, seeded: bool) -> Section:
    subject = Subject("minilm", seeded)
    wanted = expected(subject)
    with (
        isolated(partial(InBrowser, subject, "webnn-cpu", polyfill)) as ours,
        isolated(partial(InBrowser, subject, "wasm", polyfill)) as peer,
    ):
        for side in (ours, peer):
            side.call("build")
            side.call("run")  # In its first run, onnxruntime-web compiles its own code before it dispatches.
        stalls = [(ours.call("stall"), peer.call("stall")) for _ in range(rounds)]
        for side in (ours, peer):
            check(side.call("outputs"), wanted)
        our_stalls, peer_stalls = map(list, zip(*stalls, strict=True))
        figure = Figure(subject.name, "longest stall", "ms", our_stalls, peer_stalls, limit=_LIMIT_MS)
        return Section("stall", ours.call("describe"), peer.call("describe"), [figure], [])
