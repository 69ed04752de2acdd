"""Every case in the folder that $WEBNN_CONFORMANCE names, through `export` and `load()`. Many share one graph."""

import json
import os
import shutil
import zlib
from base64 import b64decode
from itertools import groupby
from math import prod
from pathlib import Path

import pytest

import webnn_py as webnn
from harness.fixtures import watched_page
from tests.conformance.verdict import check
from webnn_py.cli.server import StaticServer
from webnn_py.cpu.packing import from_packed, to_packed
from wpt.cases import build_operands, check_data_type, load_cases, to_array

pytestmark = pytest.mark.slow

RUN = """async ([folder, deviceType]) => {
  const graph = await (await import(`/${folder}/index.mjs`)).load({ deviceType });
  const arrayOf = (type) => type.endsWith("int4") ? Uint8Array
    : globalThis[`${type.endsWith("64") ? "Big" : ""}${type[0].toUpperCase()}${type.slice(1)}Array`];
  const inputs = await Promise.all(Object.entries(graph.inputs).map(async ([name, { dataType }]) => {
    const response = await fetch(`/${folder}/${encodeURIComponent(name)}`);
    return [name, new (arrayOf(dataType))(await response.arrayBuffer())];
  }));
  const outputs = {};
  for (const [name, array] of Object.entries(await graph.run(Object.fromEntries(inputs)))) {
    const packed = new Response(new Blob([array]).stream().pipeThrough(new CompressionStream("deflate")));
    outputs[name] = { ...graph.outputs[name], data: new Uint8Array(await packed.arrayBuffer()).toBase64() };
  }
  graph.destroy();
  return JSON.stringify([graph.backendInfo.backend, outputs]);
}"""


def batches():
    """A file's small cases go together, and each large one alone."""

    def batch_of(case):
        size = max(prod(tensor["descriptor"]["shape"]) for tensor in case.graph["inputs"].values())
        return case.file if size < 2**20 else f"{case.file}: {case.name}"

    cases = sorted(load_cases(Path(os.environ["WEBNN_CONFORMANCE"])), key=batch_of)
    return [pytest.param(list(batch), id=name) for name, batch in groupby(cases, batch_of)]


class BatchBuilder(webnn.MLGraphBuilder):
    prefix = ""

    def input(self, name, **descriptor):
        return super().input(self.prefix + name, **descriptor)


@pytest.fixture(scope="module")
def page_and_root(chromium, tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    (root / "index.html").write_text("<!doctype html>")
    with StaticServer({"/": root}) as server, watched_page(chromium, server.url) as page:
        yield page, root


def export_batch(context, cases, folder):
    """Each name starts with its case's number, and each input's data is in a file of that name."""
    builder, outputs = BatchBuilder(context), {}
    folder.mkdir()
    for number, case in enumerate(cases):
        builder.prefix = f"{number} "
        operands = build_operands(builder, case.graph)
        outputs |= {f"{number} {name}": operands[name] for name in case.graph["expectedOutputs"]}
        for name, tensor in case.graph["inputs"].items():
            (folder / f"{number} {name}").write_bytes(to_packed(to_array(tensor), tensor["descriptor"]["dataType"]))
    builder.export(outputs, folder)


def failures(cases, outputs):
    for number, case in enumerate(cases):
        try:
            arrays = {}
            for name in case.graph["expectedOutputs"]:
                output = outputs[f"{number} {name}"]
                check_data_type(case, name, output["dataType"])
                data = zlib.decompress(b64decode(output["data"]))
                arrays[name] = from_packed(data, output["dataType"], tuple(output["shape"]))
            check(case, arrays)
        except AssertionError as error:
            yield f"{case.name}: {error}"


@pytest.mark.parametrize("cases", batches())
def test_on_wgsl_and_on_webassembly(numpy, page_and_root, tmp_path, cases):
    page, root = page_and_root
    export_batch(numpy, cases, root / tmp_path.name)
    results = [json.loads(page.evaluate(RUN, [tmp_path.name, device_type])) for device_type in ("gpu", "cpu")]
    shutil.rmtree(root / tmp_path.name)
    assert {backend: list(failures(cases, outputs)) for backend, outputs in results} == {"wgsl": [], "wasm": []}
