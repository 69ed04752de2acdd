"""Each benchmark by name: what it compares, and its targets. Only the browser's import Playwright."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import scaling
from .comparison import Comparison, Maker
from .figures import Section
from .native import Device, OnnxRuntime, Product
from .subjects import MODELS, Subject

NATIVE: dict[str, Device] = {"native-gpu": "gpu", "native-cpu": "cpu"}
IN_BROWSER = ("browser-gpu", "browser-cpu", "startup", "stall")
PATHS = (*NATIVE, *IN_BROWSER, "scaling")


def _for_each_model(quantity: str, target: float) -> dict[tuple[str, str], float]:
    return {(model, quantity): target for model in MODELS}


# The highest acceptable ratio of our time to the peer's.
_TARGETS = {
    "native-gpu": _for_each_model("steady", 0.5),
    "native-cpu": _for_each_model("steady", 2.5) | {("depthwise", "steady"): 5},
    "browser-gpu": _for_each_model("steady", 0.5) | _for_each_model("build + first run", 1),
    "browser-cpu": _for_each_model("steady", 1.5) | {("depthwise", "steady"): 3},
}


class Settings(NamedTuple):
    subjects: Sequence[Subject]
    rounds: int
    seeded: bool
    tunings: Sequence[str]  # to force, each in a table of its own
    with_peer: bool


def measure(paths: Sequence[str], settings: Settings) -> Iterator[Section]:
    with ExitStack() as stack:
        polyfill = None
        for path in paths:
            if path == "scaling":
                yield scaling.measure(settings.rounds)
            elif path in NATIVE:
                yield from _native(path, settings)
            else:
                from .serving import bundled

                polyfill = polyfill or stack.enter_context(bundled())
                yield _in_browser(path, polyfill, settings)


def tunings_for(path: str, settings: Settings) -> Sequence[str | None]:
    return settings.tunings if settings.tunings and NATIVE[path] == "gpu" else [None]


def _native(path: str, settings: Settings) -> Iterator[Section]:
    device = NATIVE[path]
    for tuning in tunings_for(path, settings):
        ours, peer = partial(Product, device=device, tuning=tuning), partial(OnnxRuntime, device=device)
        section = _compare(path, ours, peer, settings)
        yield section._replace(name=f"{path}, {tuning}") if tuning else section


def _in_browser(path: str, polyfill: Path, settings: Settings) -> Section:
    from . import stall, startup
    from .browser import InBrowser

    if path == "startup":
        return startup.measure(polyfill, settings.rounds)
    if path == "stall":
        return stall.measure(polyfill, settings.rounds, settings.seeded)
    ours = partial(InBrowser, provider="webnn-gpu" if path == "browser-gpu" else "webnn-cpu", polyfill=polyfill)
    peer = partial(InBrowser, provider="webgpu" if path == "browser-gpu" else "wasm", polyfill=polyfill)
    return _compare(path, ours, peer, settings)


def _compare(path: str, ours: Maker, peer: Maker, settings: Settings) -> Section:
    comparison = Comparison(path, ours, peer if settings.with_peer else None, _TARGETS[path])
    return comparison.run(settings.subjects, settings.rounds)
