"""What a range costs an export on a page's CPU: beside an export of just one size, and beside one with little room."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from harness.models import catalog
from harness.models.catalog import Arrays
from harness.models.language import smollm2

from .contender import OURS, Contender, isolated
from .figures import Quantity, Samples, Section
from .generation import prompt
from .serving import Site, browsing, call, empty_page, gzipped_bytes, memory_of

_SIZES = ((1, 9), (5, 37), (2, 400))  # batches and lengths: small, odd and large
_ROOMS = {OURS: 2048, "room for 64": 64}
_CACHED, _TOKENS = 32, 9
_QUANTITIES = (
    Quantity("steady"),
    Quantity("token", suffix=f" with {_CACHED} cached"),
    Quantity("memory", "MB"),
    Quantity("gzip download", "KB", suffix=" less weights"),
)


def measure(site: Site, layers: int, rounds: int) -> Section:
    print("ranges", file=sys.stderr)
    section, minilm = Section("ranges", {}, [], [], []), catalog.minilm().onnx
    ranged = site.exported(minilm, ["--dim=batch_size=1..16", "--dim=sequence_length=1..512"])
    for batch, length in _SIZES:
        fixed = site.exported(minilm, [f"--dim=batch_size={batch}", f"--dim=sequence_length={length}"])
        maker = partial(Encoder, site, [batch, length])
        _compare(section, f"minilm, {batch} x {length}", maker, {OURS: ranged, "one size": fixed}, rounds)
    decoders = {side: site.exported(smollm2("q4", layers), _with_room(room)) for side, room in _ROOMS.items()}
    _compare(section, f"smollm2, {layers} layers", partial(Decoder, site), decoders, rounds)
    return section


def _with_room(room: int) -> list[str]:
    lengths = [f"--dim=past_sequence_length=0..{room}", f"--dim=total_sequence_length=1..{room}"]
    return ["--dim=batch_size=1", "--dim=sequence_length=1", *lengths, "--state=present.*=past_key_values.*"]


def _compare(
    section: Section, subject: str, make: Callable[[Path], Contender], folders: Mapping[str, Path], rounds: int
) -> None:
    """The sides take turns, and must agree. The first run of each is a warm-up."""
    with ExitStack() as stack:
        sides = {side: stack.enter_context(isolated(partial(make, folder))) for side, folder in folders.items()}
        for method in ["build", *["run"] * (rounds + 1)]:
            for contender in sides.values():
                contender.call(method)
        section.contenders.update({side: contender.call("describe") for side, contender in sides.items()})
        ours, theirs = (contender.call("outputs")["result"] for contender in sides.values())
        samples = {side: contender.call("observe") for side, contender in sides.items()}
    if not np.allclose(ours, theirs, atol=1e-4):
        section.failures.append(f"{subject}: the two exports give different results")
        return
    own = samples.pop(OURS)
    section.figures.extend(each.figure(subject, own, samples) for each in _QUANTITIES if each.name in own)


class _Exported(Contender):
    """An export in an empty page of a new browser."""

    quantity: str

    def __init__(self, site: Site, folder: Path) -> None:
        self._times: list[float] = []
        self._result: list[float] = []
        self._urls: list[str] = []
        with ExitStack() as stack:
            self._browser, self._server = stack.enter_context(browsing(site))
            self._server.mount("/export/", folder)
            self._page = empty_page(self._browser, self._server)
            self._page.context.on("request", lambda request: self._urls.append(request.url))
            self._stack = stack.pop_all()

    def outputs(self) -> Arrays:
        return {"result": np.array(self._result)}

    def observe(self) -> Samples:
        code = [url for url in self._urls if "/export/" in url and not url.endswith(".safetensors")]
        download = gzipped_bytes(self._server, code) / 1e3
        return {self.quantity: self._times[1:], "gzip download": [download], **memory_of(self._browser)}

    def describe(self) -> str:
        return f"an export on the CPU, Chromium {self._browser.version}"

    def close(self) -> None:
        self._stack.close()


class Encoder(_Exported):
    quantity = "steady"

    def __init__(self, site: Site, shape: Sequence[int], folder: Path) -> None:
        super().__init__(site, folder)
        self._shape = shape

    def build(self) -> float:
        return float(call(self._page, "export-encoder", "open"))

    def run(self) -> float:
        milliseconds, self._result = call(self._page, "export-encoder", "encode", self._shape)
        self._times.append(milliseconds)
        return self._times[-1]


class Decoder(_Exported):
    quantity = "token"

    def build(self) -> float:
        return float(call(self._page, "generation", "load", "/export-decoder.mjs", {}))

    def run(self) -> float:
        """It reads one token at a time, so the cache fills with its own answer."""
        steps = call(self._page, "generation", "answer", prompt()[:1], _CACHED + _TOKENS // 2 + 1)
        self._result = [step["token"] for step in steps]
        self._times.append(median(step["milliseconds"] for step in steps[-_TOKENS:]))
        return self._times[-1]
