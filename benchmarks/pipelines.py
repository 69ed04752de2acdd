"""Plain pipelines of transformers.js on an export, beside the same on onnxruntime-web's wasm provider."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.fixtures import CHECKOUT
from harness.models import hub

from .contender import OURS
from .figures import Quantity, Samples, Section
from .serving import Site, browsing, call, gzipped_bytes, memory_of

PEER = "onnxruntime"
_QUANTITIES = (
    Quantity("first result"),
    Quantity("steady"),
    Quantity("memory", "MB"),
    Quantity("gzip download", "KB", suffix=" less weights and library"),
)
_LEAST_COSINE = 0.99  # Each side rounds its dynamically quantised values in its own way.


class _Pipeline(NamedTuple):
    name: str
    task: str
    dtype: str
    write: Callable[[Path], Path]


def measure(name: str, site: Site, layers: int, rounds: int, with_peer: bool) -> Section:
    print(name, file=sys.stderr)
    sides = {OURS: "transformers.js on an export", PEER: "transformers.js on onnxruntime-web's wasm provider"}
    section = Section(name, sides if with_peer else {OURS: sides[OURS]}, [], [], [])
    for pipeline in [
        _Pipeline("minilm", "feature-extraction", "q8", hub.minilm),
        _Pipeline("whisper-tiny", "automatic-speech-recognition", "q8", hub.whisper),
        _Pipeline(f"smollm2-{layers}-layers", "text-generation", "q4", partial(hub.smollm2, layers=layers)),
    ]:
        subject, samples, results = f"{pipeline.name} {pipeline.dtype}", {}, {}
        source = pipeline.write(site.folder / "hub" / pipeline.name)
        for side in section.contenders:
            try:
                folder = site.exported(source, [f"--dtype={pipeline.dtype}"]) if side == OURS else source
                samples[side], results[side] = _visit(site, folder, pipeline, side == OURS, rounds)
            except Exception as error:  # As on the other paths, only our own failure fails the command.
                (section.failures if side == OURS else section.notes).append(f"{subject}, {side}: {error}")
        if len(results) > 1 and not _agree(results[OURS], results[PEER]):
            section.failures.append(f"{subject}: {results[OURS]!r:.100} is not {PEER}'s {results[PEER]!r:.100}")
        if ours := samples.pop(OURS, None):
            section.figures.extend(each.figure(subject, ours, samples) for each in _QUANTITIES if each.name in ours)
    return section


def _visit(site: Site, folder: Path, pipeline: _Pipeline, exported: bool, rounds: int) -> tuple[Samples, Any]:
    """Open a new browser. An export's download counts its .onnx files, which hold the plans and no weights."""
    imports = {
        "@huggingface/transformers": f"/library/dist/transformers{'.web' if exported else ''}.js",
        **dict.fromkeys(["onnxruntime-web/webgpu", "onnxruntime-common"], "/model/onnxruntime.mjs"),
    }
    with browsing(site) as (browser, server):
        server.mount("/model/", folder)
        server.mount("/library/", CHECKOUT / "js_shim/node_modules/@huggingface/transformers")
        page, urls = browser.new_page(), list[str]()
        page.goto(f"{server.url}/empty.html")
        page.add_script_tag(type="importmap", content=json.dumps({"imports": imports}))
        page.context.on("request", lambda request: urls.append(request.url))
        first, result = call(page, "pipelines", "first", pipeline.task, pipeline.dtype)
        steady = [call(page, "pipelines", "again") for _ in range(rounds)]
        runtime = [url for url in urls if url.endswith((".mjs", ".onnx" if exported else ".wasm"))]
        download = gzipped_bytes(server, (url for url in runtime if not url.endswith("/pipelines.mjs"))) / 1e3
        return {"first result": [first], "steady": steady, "gzip download": [download], **memory_of(browser)}, result


def _agree(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, str):
        return bool(ours == theirs)
    return bool(np.dot(ours, theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs) > _LEAST_COSINE)
