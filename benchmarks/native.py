"""The contenders in CPython: webnn-py and onnxruntime, which load the same ONNX file."""

import os
from importlib import import_module
from importlib.metadata import version
from typing import Literal, cast

import numpy as np
import onnxruntime

import webnn_py as webnn
from harness.models.catalog import Arrays
from webnn_py.onnx import load
from webnn_py.players import adapters
from webnn_py.players.gpu import GpuPlayer
from webnn_py.wgsl.target import WgslTarget

from .contender import Contender, stopwatch
from .subjects import Subject

Device = Literal["gpu", "cpu"]

# The peer's import is not part of its build, so ours is not either.
_IMPORTED_AT_FIRST_USE = {"gpu": "wgpu.backends.wgpu_native", "cpu": "webnn_py.cpu.player"}


def threads() -> int:
    """Return how many threads NumPy's BLAS takes, which the peer is then given too."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("OPENBLAS_NUM_THREADS", cores))


def open_context(device: Device, tuning: str | None = None) -> webnn.MLContext:
    """Make a context on exactly this device, with WGSL kernels tuned as for a named class of adapter."""
    if tuning:
        _gpu_player().target = _gpu_target()._replace(tuning=tuning)
    context = webnn.ml.create_context(device_type=device)
    if device == "gpu" and not context.accelerated:
        raise RuntimeError(context.backend_info.reason)
    return context


def _gpu_player() -> GpuPlayer:
    """Return the device that this process's GPU contexts share. Each takes its target from it when it is made."""
    player = adapters.shared("default", software=True).result()
    if isinstance(player, str):
        raise RuntimeError(player)
    return player


def _gpu_target() -> WgslTarget:
    return cast(WgslTarget, _gpu_player().target)


class Product(Contender):
    def __init__(self, subject: Subject, device: Device, tuning: str | None) -> None:
        self._model, self._device, self._tuning = subject.load(), device, tuning
        import_module(_IMPORTED_AT_FIRST_USE[device])
        import_module("onnx.reference.ops")

    def build(self) -> float:
        elapsed = stopwatch()
        self._context = open_context(self._device, self._tuning)
        self._loaded = load(self._model.onnx, self._context)
        self._graph = self._loaded.prepare(self._model.inputs)
        return elapsed()

    def run(self) -> float:
        elapsed = stopwatch()
        self._results = self._loaded.run(self._model.inputs)
        return elapsed()

    def outputs(self) -> Arrays:
        return self._results

    def describe(self) -> str:
        if self._device == "gpu":
            return f"webnn-py on wgpu-py, {self._context.backend_info.adapter}, tuning {_gpu_target().tuning}"
        return f"webnn-py on NumPy {np.__version__}, {threads()} threads"

    def profile(self) -> list[tuple[webnn.Kernel, float]]:
        """Return each kernel with its median milliseconds."""
        assert self._graph is not None
        runs = [self._loaded.profile(self._model.inputs) for _ in range(3)]
        return list(zip(self._graph.inspect(), np.median(runs, axis=0) * 1000, strict=True))

    def close(self) -> None:
        if hasattr(self, "_context"):
            self._context.destroy()


class OnnxRuntime(Contender):
    def __init__(self, subject: Subject, device: Device) -> None:
        self._model, self._device = subject.load(), device

    def build(self) -> float:
        elapsed = stopwatch()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads()
        for name, size in self._model.free_dimensions:
            options.add_free_dimension_override_by_name(name, size)
        if self._device == "gpu":
            _add_webgpu(options)
        self._session = onnxruntime.InferenceSession(self._model.onnx, options, enable_fallback=False)
        if self._device == "gpu" and self._session.get_providers() == ["CPUExecutionProvider"]:
            raise RuntimeError("onnxruntime did not start its WebGPU provider")
        self._names = [output.name for output in self._session.get_outputs()]
        return elapsed()

    def run(self) -> float:
        elapsed = stopwatch()
        self._results = self._session.run(self._names, self._model.inputs)
        return elapsed()

    def outputs(self) -> Arrays:
        return dict(zip(self._names, self._results, strict=True))

    def describe(self) -> str:
        provider = (
            f"WebGPU provider {version('onnxruntime-ep-webgpu')}"
            if self._device == "gpu"
            else f"CPU provider, {threads()} threads"
        )
        return f"onnxruntime {onnxruntime.__version__}, {provider}"

    def close(self) -> None:
        self._session = None


def _add_webgpu(options: onnxruntime.SessionOptions) -> None:
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    import onnxruntime_ep_webgpu as plugin

    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == plugin.get_ep_name()]
    if not devices:
        raise RuntimeError("onnxruntime's WebGPU provider found no adapter")
    options.add_provider_for_devices(devices[:1], {})
