"""The contenders in Chromium. Each is a module of benchmarks/pages, which pages/trial.mjs times."""

from contextlib import ExitStack

from harness.models import page as models_page
from harness.models.catalog import Arrays

from . import litert
from .contender import Contender
from .figures import Samples
from .native import Device
from .portable import portable
from .serving import Site, browsing, call, empty_page, gzipped_bytes, memory_of
from .subjects import Subject

PROVIDERS: dict[Device, str] = {"gpu": "webgpu", "cpu": "wasm"}  # as the peers name their own


class InBrowser(Contender):
    """An empty page in a new browser. Its build includes fetching the runtime and the model."""

    def __init__(
        self, subject: Subject, runtime: str, site: Site, device: Device, threads: int, counts_download: bool = False
    ) -> None:
        """`runtime` names the module."""
        model, self._device = subject.load(), device
        self._urls: list[str] = []
        file = portable(model.onnx) if subject.suits("jax-js") else model.onnx
        inputs, files = model.inputs, {"/model.onnx": file}
        if runtime == "export":
            files = {"/export/": site.exported(file, [f"--dim={name}={size}" for name, size in model.free_dimensions])}
        elif runtime == "litert":
            files = {"/model.tflite": site.folder / "model.tflite"}
            files["/model.tflite"].write_bytes(litert.convert(file))
            inputs = {name: image.transpose(litert.CHANNELS_LAST) for name, image in inputs.items()}
        job = {
            "url": next(iter(files)),
            "freeDimensions": dict(model.free_dimensions),
            "device": device,
            "provider": "webnn" if runtime == "webnn-py" else PROVIDERS[device],
            "threads": threads,
        }
        with ExitStack() as stack:
            self._browser, self._server = stack.enter_context(browsing(site))
            for prefix, path in files.items():
                self._server.mount(prefix, path)
            page = empty_page(self._browser, self._server, str(job["provider"]))
            self._trial = page.evaluate_handle(
                "async (given) => new (await import('/trial.mjs')).Trial(...given)",
                [f"/{runtime}.mjs", job, models_page.encoded(inputs)],
            )
            if counts_download:
                page.context.on("request", lambda request: self._urls.append(request.url))
            self._stack = stack.pop_all()

    def build(self) -> float:
        return float(self._trial.evaluate("trial => trial.build()"))

    def run(self) -> float:
        return float(self._trial.evaluate("trial => trial.run()"))

    def outputs(self) -> Arrays:
        return models_page.outputs(self._trial)

    def observe(self) -> Samples:
        if self._device == "cpu":  # A GPU's run holds up no thread, and on a software adapter one more is costly.
            self._trial.evaluate("trial => trial.watchRun()")
        readings = self._trial.evaluate("trial => trial.readings")
        if code := [url for url in self._urls if not url.endswith((".onnx", ".safetensors", ".tflite"))]:
            readings["gzip download"] = gzipped_bytes(self._server, code) / 1e3
        return {quantity: [value] for quantity, value in readings.items()} | memory_of(self._browser)

    def describe(self) -> str:
        return f"{self._trial.evaluate('trial => trial.describe()')}, Chromium {self._browser.version}"

    def close(self) -> None:
        self._stack.close()


def our_threads(site: Site) -> int:
    """Ask the polyfill how many threads it takes, so that the peers can be given as many."""
    if not site.isolated:
        return 1
    with browsing(site) as (browser, server):
        return int(call(empty_page(browser, server), "polyfill", "countThreads"))
