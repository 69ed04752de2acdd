"""The contenders in Chromium: onnxruntime-web, on the polyfill or on one of its own providers."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from harness.models import page as models_page
from harness.models.catalog import Arrays

from .contender import Contender
from .serving import browsing, describe_adapter
from .subjects import Subject

Provider = Literal["webnn-gpu", "webnn-cpu", "webgpu", "wasm"]


class InBrowser(Contender):
    """A cold browser that has the model's bytes. Its build includes starting the runtimes."""

    def __init__(self, subject: Subject, provider: Provider, polyfill: Path) -> None:
        self._provider, _, self._device = provider.partition("-")
        with ExitStack() as stack:
            self._browser, server = stack.enter_context(browsing(polyfill))
            self._page = self._browser.new_page()
            self._page.goto(f"{server.url}/{self._provider}.html")
            self._page.evaluate("ort.env.wasm.numThreads = 1")
            self._runner = models_page.load_model(self._page, server, subject.load())
            self._stack = stack.pop_all()

    def build(self) -> float:
        options = models_page.on_webnn(self._device) if self._device else {"executionProviders": [self._provider]}
        return float(self._runner.evaluate("(runner, options) => runner.build(options)", options))

    def run(self) -> float:
        return float(self._runner.evaluate("runner => runner.run()"))

    def stall(self) -> float:
        """Run once, and return the longest time for which the page's timers could not fire."""
        script = "async runner => (await import('/probes.mjs')).longestStall(() => runner.run())"
        return float(self._runner.evaluate(script))

    def outputs(self) -> Arrays:
        return models_page.outputs(self._runner)

    def describe(self) -> str:
        client = f"onnxruntime-web {self._page.evaluate('ort.env.versions.web')}"
        if self._provider == "wasm":
            runtime = f"{client}, wasm provider, 1 thread"
        elif self._provider == "webgpu":
            runtime = f"{client}, WebGPU provider, {describe_adapter(self._page)}"
        else:
            script = "async deviceType => (await navigator.ml.createContext({ deviceType })).backendInfo"
            info = self._page.evaluate(script, self._device)
            if self._device == "gpu" and info["backend"] != "wgsl":
                raise RuntimeError(info["reason"])
            runtime = f"webnn-py's {info['backend']} backend ({info['adapter']}) under {client}"
        return f"{runtime}, Chromium {self._browser.version}"

    def close(self) -> None:
        self._stack.close()
