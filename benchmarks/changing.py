"""Work whose sizes change with every run, from Python on the CPU: the time from a file to the last result."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from examples.common import model_file
from harness.models.catalog import MINILM_ONNX, Arrays
from webnn_py.onnx import load

from .contender import OURS, Contender, isolated, stopwatch
from .figures import Figure, Section
from .native import open_context, threads
from .subjects import check

Run = Callable[[Arrays], Arrays]

_PEER = "onnxruntime"
_CACHES = {"present.*": "past_key_values.*"}


class Work(NamedTuple):
    repository: str
    file: str
    runs: Callable[[], list[Arrays]]  # less the caches
    state: Mapping[str, str] | None = None

    @property
    def path(self) -> Path:
        return model_file(self.repository, self.file)


def _texts() -> list[Arrays]:
    random = np.random.default_rng(0)
    texts = [random.integers(1000, 30000, (1, length)) for length in random.integers(5, 129, 60)]
    return [{"input_ids": x, "attention_mask": np.ones_like(x), "token_type_ids": np.zeros_like(x)} for x in texts]


def _steps() -> list[Arrays]:
    random = np.random.default_rng(0)
    heard = random.standard_normal((1, 1500, 384), np.float32)
    tokens = [random.integers(0, 50000, (1, 1 if step else 2)) for step in range(30)]
    return [
        {"input_ids": ids, "encoder_hidden_states": heard, "use_cache_branch": np.array([step > 0])}
        for step, ids in enumerate(tokens)
    ]


_WHISPER = Work("Xenova/whisper-tiny.en", "onnx/decoder_model_merged.onnx", _steps)
WORK = {
    "minilm, 60 texts": Work(MINILM_ONNX, "onnx/model.onnx", _texts),
    "whisper's decoder, 30 steps": _WHISPER._replace(state=_CACHES),
    "the same without state=": _WHISPER,
}


def measure(rounds: int, with_peer: bool, work: Mapping[str, Work] = WORK) -> Section:
    section = Section("changing-sizes", {}, [], [], [])
    for subject, each in work.items():
        times: dict[str, list[float]] = {name: [] for name in [OURS, *[_PEER] * with_peer]}
        outputs = {}
        for name in [*times] * rounds:
            with isolated(partial(Cold, each, name)) as side:
                times[name].append(side.call("build") + side.call("run"))
                outputs[name], section.contenders[name] = side.call("outputs"), side.call("describe")
        try:
            check(outputs[OURS], outputs.get(_PEER, {}))
        except ArithmeticError as error:
            section.failures.append(f"{subject}: {error}")
        else:
            section.figures.append(Figure(subject, "from cold", "ms", times.pop(OURS), times))
    return section


class Cold(Contender):
    """Loads the file, and makes all the runs once."""

    def __init__(self, work: Work, name: str) -> None:
        self._path, self._runs, self._state, self._name = work.path, work.runs(), work.state, name
        for module in ("webnn_py.cpu.player", "onnx.reference.ops"):  # The peer's import is not timed either.
            import_module(module)

    def build(self) -> float:
        elapsed = stopwatch()
        self._run: Run
        if self._name == OURS:
            model = load(self._path, open_context("cpu"), state=self._state)
            self._run, shapes = model.run, {name: port.shape or () for name, port in model.inputs.items()}
        else:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = threads(), 3
            session = onnxruntime.InferenceSession(self._path, options)
            names = [output.name for output in session.get_outputs()]
            self._run = lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))
            shapes = {port.name: port.shape for port in session.get_inputs()}
        caches = {name: (1, shape[1], 0, shape[3]) for name, shape in shapes.items() if name not in self._runs[0]}
        self._caches = {name: np.zeros(list(map(int, shape)), np.float32) for name, shape in caches.items()}
        return elapsed()

    def run(self) -> float:
        elapsed, caches = stopwatch(), dict(self._caches)
        for inputs in self._runs:
            self._results = self._run(inputs | caches)
            presents = {name: self._results[name.replace("past_key_values", "present")] for name in caches}
            caches |= {name: present for name, present in presents.items() if present.size}
        return elapsed()

    def outputs(self) -> Arrays:
        return dict([next(iter(self._results.items()))])

    def describe(self) -> str:
        runtime = f"webnn-py on NumPy {np.__version__}" if self._name == OURS else f"{_PEER} {onnxruntime.__version__}"
        return f"{runtime}, {threads()} threads"

    def close(self) -> None:
        self._runs.clear()
