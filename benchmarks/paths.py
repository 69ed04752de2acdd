"""Each benchmark by name: what it compares, and its goals. Only the browser's import Playwright."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.models.language import Precision

from . import scaling
from .comparison import Comparison, Maker
from .contender import OURS
from .figures import Quantity, Section
from .native import Device, OnnxRuntime, Product
from .subjects import MODELS, Subject

if TYPE_CHECKING:
    from .serving import Site

NATIVE: dict[str, Device] = {"native-gpu": "gpu", "native-cpu": "cpu"}
_IN_BROWSER: dict[str, Device] = {"browser-gpu": "gpu", "browser-cpu": "cpu", "browser-threads": "cpu"}
_LANGUAGE: dict[str, Device] = {"language-gpu": "gpu", "language-cpu": "cpu"}
_EXPORTED: dict[str, Device] = {"export-gpu": "gpu", "export-cpu": "cpu"}
PATHS = (*NATIVE, *_IN_BROWSER, *_EXPORTED, *_LANGUAGE, "overheads", "startup", "scaling")
PEERS = ("onnxruntime", "jax-js")

# The highest acceptable ratio of our figure to the best peer's, by path, quantity and subject.
_TARGETS: dict[str, dict[str, dict[str, float]]] = {
    "native-gpu": {"steady": dict.fromkeys(MODELS, 0.5)},
    "native-cpu": {"steady": {"minilm": 2.5, "resnet18": 2.5, "depthwise": 5}},
    "browser-gpu": {"steady": {"minilm": 0.53}, "first result": {"minilm": 1.3}},
    "browser-cpu": {
        "steady": {"minilm": 0.6, "resnet18": 0.6, "depthwise": 0.8},
        "first result": {"minilm": 3, "resnet18": 3},
        "memory": {"minilm": 1.3, "resnet18": 1.3},
    },
    "browser-threads": {"steady": dict.fromkeys(MODELS, 0.8)},
}
_EXPORT_FIRST_RESULT: dict[Device, float] = {"gpu": 0.9, "cpu": 0.6}
_EXPORT_DOWNLOAD_KB = 100
_LONG_TASK_MS = 50  # as browsers define it
_NATIVE_QUANTITIES = (Quantity("steady"), Quantity("build"), Quantity("first run"), Quantity("peak memory", "MB"))
_BROWSER_QUANTITIES = (
    Quantity("steady"),
    Quantity("first result"),
    Quantity("memory", "MB"),
    Quantity("stall to first result"),
    Quantity("stall in build()", limit=_LONG_TASK_MS),
    Quantity("stall in a run", limit=_LONG_TASK_MS),
)


class Settings(NamedTuple):
    subjects: Sequence[Subject]
    rounds: int
    peers: Sequence[str]
    tunings: Sequence[str]  # to force, each in a table of its own
    baseline: Path | None
    precisions: Sequence[Precision]
    layers: int
    cached: int


def measure(paths: Sequence[str], settings: Settings) -> Iterator[Section]:
    with ExitStack() as stack:
        site = None
        for path in paths:
            if path == "scaling":
                yield scaling.measure(settings.rounds)
            elif path in NATIVE:
                yield from _native(path, settings)
            else:
                from .serving import built_site

                site = site or stack.enter_context(built_site())
                yield _on_site(path, site, settings)


def tunings_for(path: str, settings: Settings) -> Sequence[str | None]:
    return settings.tunings if settings.tunings and NATIVE[path] == "gpu" else [None]


def _native(path: str, settings: Settings) -> Iterator[Section]:
    device = NATIVE[path]
    peers: dict[str, Maker] = {"onnxruntime": partial(OnnxRuntime, device=device)}
    for tuning in tunings_for(path, settings):
        ours: dict[str, Maker] = {OURS: partial(Product, device=device, tuning=tuning)}
        section = _compare(path, ours, peers, _NATIVE_QUANTITIES, settings)
        yield section._replace(name=f"{path}, {tuning}") if tuning else section


def _on_site(path: str, site: "Site", settings: Settings) -> Section:
    from . import overheads, startup

    if path == "startup":
        return startup.measure(site, settings.rounds)
    if path == "overheads":
        return overheads.measure(site, settings.baseline, settings.rounds)
    if path in _EXPORTED:
        return _exported(path, site, settings)
    if path in _LANGUAGE:
        from .language import Language

        language = Language(site, _LANGUAGE[path], settings.layers, settings.cached, settings.rounds)
        return language.measure(settings.precisions, "onnxruntime" in settings.peers)
    return _in_browser(path, site._replace(isolated=path == "browser-threads"), settings)


def _in_browser(path: str, site: "Site", settings: Settings) -> Section:
    from .browser import InBrowser, our_threads

    on = partial(InBrowser, site=site, device=_IN_BROWSER[path], threads=our_threads(site) if site.isolated else 1)
    ours: dict[str, Maker] = {OURS: partial(on, runtime="webnn-py")}
    peers: dict[str, Maker] = {name: partial(on, runtime=name) for name in PEERS}
    return _compare(path, ours, peers, _BROWSER_QUANTITIES, settings)


def _exported(path: str, site: "Site", settings: Settings) -> Section:
    from .browser import InBrowser

    def target(ratio: float) -> dict[str, float]:
        return {"minilm": ratio, "resnet18": ratio}

    device = _EXPORTED[path]
    on = partial(InBrowser, site=site, device=device, threads=1, counts_download=True)
    peers: dict[str, Maker] = {name: partial(on, runtime=name) for name in settings.peers}
    peers |= {"polyfill": partial(on, runtime="webnn-py")} if peers else {}
    quantities = (
        Quantity("steady", against=PEERS),
        Quantity("steady", targets=target(1), against=["polyfill"], suffix=" beside the polyfill"),
        Quantity("first result", targets=target(_EXPORT_FIRST_RESULT[device]), against=PEERS),
        Quantity("memory", "MB", target(1), against=PEERS),
        Quantity("gzip download", "KB", limit=_EXPORT_DOWNLOAD_KB, against=PEERS, suffix=" less weights"),
        Quantity("stall to first result", against=PEERS),
    )
    ours: dict[str, Maker] = {OURS: partial(on, runtime="export")}
    return Comparison(path, ours, peers, quantities).run(settings.subjects, settings.rounds)


def _compare(
    path: str, ours: dict[str, Maker], peers: dict[str, Maker], quantities: Sequence[Quantity], settings: Settings
) -> Section:
    chosen = {name: peer for name, peer in peers.items() if name in settings.peers}
    with_targets = [each._replace(targets=_TARGETS[path].get(each.name, {})) for each in quantities]
    return Comparison(path, ours, chosen, with_targets).run(settings.subjects, settings.rounds)
