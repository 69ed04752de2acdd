"""A sample of the conformance cases through `export` and `load()`. Many share one graph."""

import json
import shutil
import zlib
from base64 import b64decode

import pytest

import webnn_py as webnn
from harness.fixtures import watched_page
from tests.conformance.corpus import assert_all_pass, cases_in, each_file, is_large, sample
from webnn_py.cli.server import StaticServer
from webnn_py.cpu.packing import from_packed, to_packed
from wpt.cases import build_operands, check_data_type, to_array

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


def check_batch(cases, outputs):
    def outputs_of(case):
        arrays = {}
        for name in case.graph["expectedOutputs"]:
            output = outputs[f"{cases.index(case)} {name}"]
            check_data_type(case, name, output["dataType"])
            data = zlib.decompress(b64decode(output["data"]))
            arrays[name] = from_packed(data, output["dataType"], tuple(output["shape"]))
        return arrays

    assert_all_pass(cases, outputs_of)


@each_file
def test_on_wgsl_and_on_webassembly(numpy, page_and_root, tmp_path, file, complete):
    """A file's small cases go together, and each large one alone."""
    page, root = page_and_root
    cases = cases_in(file) if complete else sample(cases_in(file))
    batches = [[case for case in cases if not is_large(case)], *([case] for case in cases if is_large(case))]
    for number, batch in enumerate(filter(None, batches)):
        folder = root / f"{tmp_path.name}-{number}"
        export_batch(numpy, batch, folder)
        for device_type, wanted in [("gpu", "wgsl"), ("cpu", "wasm")]:
            backend, outputs = json.loads(page.evaluate(RUN, [folder.name, device_type]))
            assert backend == wanted
            check_batch(batch, outputs)
        shutil.rmtree(folder)
