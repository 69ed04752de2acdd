"""An export of SmolLM2 beside llama.cpp, on a page's CPU and with the same weights. The two take turns."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from harness.models import chat
from harness.models.catalog import Arrays
from harness.models.language import LAYERS

from . import q4_0
from .browser import our_threads
from .contender import OURS, Contender, Isolated, isolated
from .figures import Quantity, Samples, Section
from .language import check_tokens
from .serving import Site, browsing, call, empty_page, memory_of

PEER = "llama.cpp"
_PROMPT, _ANSWER, _WINDOW = 100, 13, 1024  # in tokens
_QUANTITIES = (
    Quantity("loading"),
    Quantity("prefill", suffix=f" of {_PROMPT}"),
    Quantity("token"),
    Quantity("memory", "MB"),
)
_EXPORT_OPTIONS = (
    "--dim=batch_size=1",
    "--dim=sequence_length=1..256",
    f"--dim=past_sequence_length=0..{_WINDOW}",
    f"--dim=total_sequence_length=1..{_WINDOW}",
    "--state=present.*=past_key_values.*",
)


def measure(name: str, site: Site, layers: int, rounds: int, with_peer: bool) -> Section:
    print(name, file=sys.stderr)
    section = Section(name, {}, [], [], [])
    subject = "q4_0" if layers == LAYERS else f"q4_0, {layers} of {LAYERS} layers"
    wanted = list(islice(chat.reference_tokens(q4_0.as_onnx(layers), prompt()), _ANSWER))
    threads = our_threads(site)
    sides: dict[str, Isolated] = {}
    with ExitStack() as processes:
        for side in [OURS, PEER] if with_peer else [OURS]:
            try:
                contender = processes.enter_context(isolated(partial(Generator, side, site, layers, threads)))
                contender.call("build")
                contender.call("run")
                check_tokens(contender.call("outputs")["tokens"].tolist(), wanted)
                section.contenders[side], sides[side] = contender.call("describe"), contender
            except Exception as error:  # As on the other paths, only our own failure fails the command.
                (section.failures if side == OURS else section.notes).append(f"{subject}, {side}: {error}")
        if OURS not in sides:
            return section
        for _ in range(rounds):
            for contender in sides.values():
                contender.call("run")
        samples = {side: contender.call("observe") for side, contender in sides.items()}
    ours = samples.pop(OURS)
    section.figures.extend(each.figure(subject, ours, samples) for each in _QUANTITIES if each.name in ours)
    return section


def prompt() -> Sequence[int]:
    """A count that breaks off. What follows is so plain that the sides agree, though each rounds in its own way."""
    return chat.prompt(", ".join(map(str, range(1, _PROMPT))))[:_PROMPT]


class Generator(Contender):
    """An empty page in a new browser. A run is a prefill and the tokens after it, and the first is a warm-up."""

    def __init__(self, side: str, site: Site, layers: int, threads: int) -> None:
        self._script = "/export-decoder.mjs" if side == OURS else "/llama-cpp.mjs"
        self._job = {"url": "/model.gguf", "threads": threads, "window": _WINDOW}
        self._prompt = prompt()
        self._answers: list[list[dict[str, Any]]] = []
        files: dict[str, Path] = {}
        if side == OURS:
            files["/export/"] = site.exported(q4_0.as_onnx(layers), _EXPORT_OPTIONS)
        else:
            files["/model.gguf"] = site.folder / "model.gguf"
            q4_0.write_gguf(layers, files["/model.gguf"])
        with ExitStack() as stack:
            self._browser, server = stack.enter_context(browsing(site))
            for prefix, path in files.items():
                server.mount(prefix, path)
            self._page = empty_page(self._browser, server)
            self._stack = stack.pop_all()

    def build(self) -> float:
        self._loading = float(call(self._page, "generation", "load", self._script, self._job))
        return self._loading

    def run(self) -> float:
        self._answers.append(call(self._page, "generation", "answer", self._prompt, _ANSWER))
        return float(sum(step["milliseconds"] for step in self._answers[-1]))

    def outputs(self) -> Arrays:
        return {"tokens": np.array([step["token"] for step in self._answers[-1]])}

    def observe(self) -> Samples:
        times = [[step["milliseconds"] for step in answer] for answer in self._answers[1:]]
        return {
            "loading": [self._loading],
            "prefill": [prefill for prefill, *_ in times],
            "token": [median(tokens) for _, *tokens in times],
            **memory_of(self._browser),
        }

    def describe(self) -> str:
        return f"{call(self._page, 'generation', 'describe')}, Chromium {self._browser.version}"

    def close(self) -> None:
        self._stack.close()
