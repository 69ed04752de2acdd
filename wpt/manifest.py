"""List the tests of a checkout: one for each file, global and variant that the `// META:` lines ask for."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urljoin

DEVICES = ("cpu", "gpu", "npu")

_META = re.compile(r"//\s*META:\s*(\w+)=(.*?)\s*$")
_DEVICE = re.compile(rf"[?&](?:device=)?({'|'.join(DEVICES)})(?=&|$)")
_SHORTHANDS = {
    "default": ["window", "dedicatedworker"],
    "worker": ["dedicatedworker", "sharedworker", "serviceworker"],
}
_SUFFIXES = {
    "window": ".html",
    "dedicatedworker": ".worker.html",
    "sharedworker": ".sharedworker.html",
    "serviceworker": ".serviceworker.html",
}


class Test(NamedTuple):
    """One page to open."""

    source: str  # the URL path of its file
    scope: str  # its global, as WPT names them
    variant: str
    scripts: tuple[str, ...]
    title: str
    long: bool

    @property
    def path(self) -> str:
        return self.source.removesuffix(".js") + _SUFFIXES[self.scope]

    @property
    def url(self) -> str:
        """The test's name in WPT."""
        return self.path + self.variant

    @property
    def device(self) -> str | None:
        found = _DEVICE.search(self.variant)
        return found[1] if found else None

    @property
    def parameters(self) -> str:
        """The variant without its device."""
        return _DEVICE.sub("", self.variant).lstrip("?&")


class Omission(NamedTuple):
    source: str
    what: str
    reason: str


def discover(root: Path) -> tuple[list[Test], list[Omission]]:
    """Return the tests below webnn/, and what this runner leaves out."""
    found: list[Test | Omission] = []
    for file in sorted((root / "webnn").rglob("*")):
        source = f"/{file.relative_to(root).as_posix()}"
        if {"resources", "support", "tools"} & set(PurePosixPath(source).parts):
            continue
        if source.endswith((".any.js", ".window.js")):
            found += _expand(source, file.read_text(encoding="utf-8-sig"))
        elif source.endswith((".html", ".worker.js")):
            found.append(Omission(source, "file", "only .any.js and .window.js files can be given the polyfill"))
    return [x for x in found if isinstance(x, Test)], [x for x in found if isinstance(x, Omission)]


def select(tests: Sequence[Test], filters: Sequence[str], devices: Sequence[str]) -> list[Test]:
    """Keep the tests whose URL contains any filter, on those devices. A test without a device suits them all."""
    return [
        test
        for test in tests
        if test.device in (None, *devices) and (not filters or any(part in test.url for part in filters))
    ]


def _expand(source: str, text: str) -> Iterator[Test | Omission]:
    meta: dict[str, list[str]] = {}
    for line in takewhile(_META.match, text.splitlines()):
        key, value = _META.findall(line)[0]
        meta.setdefault(key, []).append(value)
    named = ",".join(meta.get("global", ["default"])) if source.endswith(".any.js") else "window"
    scopes = [scope for name in named.split(",") for scope in _SHORTHANDS.get(name.strip(), [name.strip()])]
    scripts = tuple(urljoin(source, script) for script in meta.get("script", []))
    title, long = meta.get("title", [""])[0], "long" in meta.get("timeout", [])
    for scope in dict.fromkeys(scopes):
        if scope in _SUFFIXES:
            for variant in meta.get("variant", [""]):
                yield Test(source, scope, variant, scripts, title, long)
        else:
            yield Omission(source, scope, "this runner has no page for that global")
