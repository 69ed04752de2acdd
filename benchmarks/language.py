"""SmolLM2 under onnxruntime-web, on the polyfill and on the provider of its own for the same device.

The two run one after the other, since each takes gigabytes.
"""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.models import chat
from harness.models.generation import open_on_provider, open_on_webnn
from harness.models.language import LAYERS, Precision, bytes_of_weights, smollm2

from .browser import PROVIDERS
from .contender import OURS, SLOW_MS, stopwatch
from .figures import Quantity, Samples, Section
from .native import Device
from .serving import Site, browsing, call, empty_page, memory_of

_PEER = "onnxruntime"


class _Result(NamedTuple):
    description: str
    samples: Samples
    answer: list[int]
    after_cache: list[int]  # the tokens that follow the long cache


class Language(NamedTuple):
    site: Site
    device: Device
    layers: int
    cached: int  # positions in the long cache, or 0 to leave that figure out
    rounds: int

    def measure(self, precisions: Sequence[Precision], with_peer: bool) -> Section:
        section = Section(f"language-{self.device}", {}, [], [], [])
        for precision in precisions:
            print(f"{section.name}: {precision}", file=sys.stderr)
            try:
                self._compare(precision, with_peer, section)
            except Exception as error:  # Whatever went wrong, the other precision can still be measured.
                section.failures.append(f"{precision}, {OURS}: {error}")
        return section

    def _compare(self, precision: Precision, with_peer: bool, section: Section) -> None:
        model = smollm2(precision, self.layers)
        subject = precision if self.layers == LAYERS else f"{precision}, {self.layers} of {LAYERS} layers"
        ours, peer = self._run(model, "webnn"), None
        section.contenders[OURS] = ours.description
        peers = {"the model's weights": {"constants held": [bytes_of_weights(model) / 1e6]}}
        if with_peer:
            try:
                peer = self._run(model, PROVIDERS[self.device])
                section.contenders[_PEER], peers[_PEER] = peer.description, peer.samples
            except Exception as error:  # Our own figures are worth having without a ratio.
                section.notes.append(f"{subject}, {_PEER}: {error}")

        wanted = peer.answer if peer else islice(chat.reference_tokens(model, chat.prompt()), len(ours.answer))
        check_tokens(ours.answer, list(wanted))
        if peer:
            try:
                check_tokens(ours.after_cache, peer.after_cache)
            except ArithmeticError as error:  # The other figures come from other sessions, and still stand.
                section.failures.append(f"{subject}, {self._long_token}: {error}")
                del ours.samples[self._long_token]
        elif self.cached:
            section.notes.append(f"{subject}, the check of the {self._long_token}: it needs the peer")
        quantities = [each for each in self._quantities() if each.name in ours.samples]
        section.figures.extend(each.figure(subject, ours.samples, peers) for each in quantities)

    def _quantities(self) -> list[Quantity]:
        return [
            *map(Quantity, ["loading", "prefill", "token", self._long_token]),
            *(Quantity(name, "MB") for name in ["memory", "constants held", "scratch held"]),
            Quantity("steps", "count"),
        ]

    @property
    def _long_token(self) -> str:
        return f"token with {self.cached:,} cached"

    def _run(self, model: Path, provider: str) -> _Result:
        on_webnn = provider == "webnn"
        with browsing(self.site) as (browser, server):
            page = empty_page(browser, server, provider)
            elapsed = stopwatch()
            if on_webnn:
                call(page, "polyfill", "install")
                opened = open_on_webnn(page, server, model, self.device)
            else:
                opened = open_on_provider(page, server, model, provider)
            samples = {"loading": [elapsed()]}
            timed = call(page, "language", "timeAnswer", opened, chat.prompt(), self._patience)
            samples |= {"prefill": timed["prefills"], "token": timed["tokens"]} | memory_of(browser)
            if on_webnn:
                samples |= {name: [value] for name, value in call(page, "language", "countHoldings").items()}
            job = {"provider": provider, "device": self.device, "threads": 1}
            description = call(page, "webnn-py" if on_webnn else "onnxruntime", "describe", job)
            after_cache = []
            if self.cached:
                steps = call(page, "long-cache", "timeTokens", job, self.cached, self._patience)
                after_cache = [step["token"] for step in steps]
                samples[self._long_token] = [step["milliseconds"] for step in steps[1:]]
            return _Result(f"{description}, Chromium {browser.version}", samples, timed["answer"], after_cache)

    @property
    def _patience(self) -> dict[str, float]:
        return {"rounds": self.rounds, "slow": SLOW_MS}


def check_tokens(found: list[int], wanted: list[int]) -> None:
    """Raise unless they agree as far as both go: a slow side stops early."""
    if found[: len(wanted)] != wanted[: len(found)] or bool(found) != bool(wanted):
        raise ArithmeticError(f"the tokens are {found}, but onnxruntime's are {wanted}")
