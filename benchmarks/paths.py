"""Each benchmark by name, and what it compares. Only the browser's import Playwright."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.models.language import Precision

from . import changing, scaling
from .comparison import Comparison, Maker
from .contender import OURS
from .figures import Quantity, Section
from .native import Device, OnnxRuntime, Product
from .subjects import Subject

if TYPE_CHECKING:
    from .serving import Site

NATIVE: dict[str, Device] = {"native-gpu": "gpu", "native-cpu": "cpu"}
_IN_BROWSER: dict[str, Device] = {"browser-gpu": "gpu", "browser-cpu": "cpu", "browser-threads": "cpu"}
_LANGUAGE: dict[str, Device] = {"language-gpu": "gpu", "language-cpu": "cpu"}
_EXPORTED: dict[str, Device] = {"export-gpu": "gpu", "export-cpu": "cpu", "export-threads": "cpu"}
_GENERATION = ("generation-cpu", "generation-threads")
_PIPELINES = ("pipelines-cpu", "pipelines-threads")
PATHS = (
    *NATIVE,
    *_IN_BROWSER,
    *_EXPORTED,
    *_LANGUAGE,
    *_GENERATION,
    *_PIPELINES,
    "ranges",
    "overheads",
    "startup",
    "scaling",
    "changing-sizes",
)
_RIVALS = ("onnxruntime", "jax-js", "litert")  # the other runtimes of a page
PEERS = (*_RIVALS, "llama.cpp", "polyfill")

_NATIVE_QUANTITIES = (Quantity("steady"), Quantity("build"), Quantity("first run"), Quantity("peak memory", "MB"))
_BROWSER_QUANTITIES = (
    Quantity("steady"),
    Quantity("first result"),
    Quantity("memory", "MB"),
    Quantity("stall to first result"),
    Quantity("stall in build()"),
    Quantity("stall in a run"),
)
_BESIDE_POLYFILL = Quantity("steady", against=["polyfill"], suffix=" beside the polyfill")
_EXPORT_QUANTITIES = (
    Quantity("steady", against=_RIVALS),
    Quantity("first result", against=_RIVALS),
    Quantity("memory", "MB", against=_RIVALS),
    Quantity("gzip download", "KB", against=_RIVALS, suffix=" less weights"),
    Quantity("stall to first result", against=_RIVALS),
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
            elif path == "changing-sizes":
                yield changing.measure(settings.rounds, "onnxruntime" in settings.peers)
            elif path in NATIVE:
                yield from _native(path, settings)
            else:
                from .serving import built_site

                site = site or stack.enter_context(built_site())
                yield _on_site(path, site._replace(isolated=path.endswith("-threads")), settings)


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
    from . import generation, overheads, pipelines, ranges, startup

    if path == "ranges":
        return ranges.measure(site, settings.layers, settings.rounds)
    if path == "startup":
        return startup.measure(site, settings.rounds)
    if path == "overheads":
        return overheads.measure(site, settings.baseline, settings.rounds)
    if path in _EXPORTED:
        return _exported(path, site, settings)
    if path in _GENERATION:
        return generation.measure(path, site, settings.layers, settings.rounds, generation.PEER in settings.peers)
    if path in _PIPELINES:
        return pipelines.measure(path, site, settings.layers, settings.rounds, pipelines.PEER in settings.peers)
    if path in _LANGUAGE:
        from .language import Language

        language = Language(site, _LANGUAGE[path], settings.layers, settings.cached, settings.rounds)
        return language.measure(settings.precisions, "onnxruntime" in settings.peers)
    return _in_browser(path, site, settings)


def _in_browser(path: str, site: "Site", settings: Settings) -> Section:
    from .browser import InBrowser, our_threads

    on = partial(InBrowser, site=site, device=_IN_BROWSER[path], threads=our_threads(site))
    ours: dict[str, Maker] = {OURS: partial(on, runtime="webnn-py")}
    peers: dict[str, Maker] = {name: partial(on, runtime=name) for name in _rivals_on(_IN_BROWSER[path])}
    return _compare(path, ours, peers, _BROWSER_QUANTITIES, settings)


def _exported(path: str, site: "Site", settings: Settings) -> Section:
    from .browser import InBrowser, our_threads

    on = partial(InBrowser, site=site, device=_EXPORTED[path], threads=our_threads(site), counts_download=True)
    ours: dict[str, Maker] = {OURS: partial(on, runtime="export")}
    peers: dict[str, Maker] = {name: partial(on, runtime=name) for name in _rivals_on(_EXPORTED[path])}
    peers["polyfill"] = partial(on, runtime="webnn-py")
    quantities = (*_EXPORT_QUANTITIES, _BESIDE_POLYFILL) if "polyfill" in settings.peers else _EXPORT_QUANTITIES
    return _compare(path, ours, peers, quantities, settings)


def _rivals_on(device: Device) -> list[str]:
    return [name for name in _RIVALS if device == "cpu" or name != "litert"]


def _compare(
    path: str, ours: dict[str, Maker], peers: dict[str, Maker], quantities: Sequence[Quantity], settings: Settings
) -> Section:
    chosen = {name: peer for name, peer in peers.items() if name in settings.peers}
    return Comparison(path, ours, chosen, quantities).run(settings.subjects, settings.rounds)
