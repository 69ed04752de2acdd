"""A built graph with named dimensions. Each set of sizes is checked once, and compiled for when it is first run."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol
from weakref import ref

from ..compiler.open.tracing import Sizes, Trace, Tracer, trace
from ..errors import InvalidStateError, NotSupportedError, with_remark
from ..ir.node import LiveSizes
from ..ir.sizes import Assumptions
from ..ir.types import Descriptor
from ..players.player import Kernel, Staging
from ..promise import Promise, eager
from .backend import Backend
from .graph import BuiltGraph, Written
from .ledger import Buffer
from .open import OpenRunner, Variant, results_of

_KEPT_FITS = 512
_FIRST_PATIENCE = 4  # runs at one set of sizes


class Source(Protocol):
    """What a graph is traced from."""

    constants: dict[int, Promise[Buffer]]

    def tracer(self, sizes: Sizes, assumptions: Assumptions) -> Trace: ...

    def written(self) -> Written: ...


class _Runner(OpenRunner):
    """Sizes that run again and again get a static program. The wait doubles each time, so those compiles are few."""

    def __init__(self, backend: Backend, tracer: Tracer) -> None:
        super().__init__(backend, tracer, {})
        self.tracer = tracer
        self.latest: Sizes | None = None  # of the last run, whose variant is the first and still has their live values
        self.patience = _FIRST_PATIENCE


class NamedGraph(BuiltGraph):
    """The shapes of its inputs and outputs have names in them. It has no one program."""

    def __init__(
        self,
        backend: Backend,
        source: Source,
        inputs: dict[str, Descriptor],
        outputs: dict[str, Descriptor],
        unused_inputs: set[str],
    ) -> None:
        super().__init__(backend, None, inputs, outputs, unused_inputs)
        self._open: tuple[Source, _Runner] | None = source, _Runner(backend, source.tracer)
        self._fits: dict[tuple[Descriptor, ...], _Fit] = {}

    @property
    def destroyed(self) -> bool:
        return self._open is None

    @property
    def source(self) -> Source:
        return self._use()[0]

    @property
    def variants(self) -> list[Variant]:
        """The programs that it keeps, the most recently run first."""
        return self._use()[1].variants

    @property
    def held_bytes(self) -> int:
        """Those of its constants, which are all that it holds until it runs."""
        uploads = self._open[0].constants.values() if self._open else ()
        return sum(buffer.size for buffer in {upload.result() for upload in uploads})

    def destroy(self) -> None:
        self._open, self._fits = None, {}

    def fitted(self, given: tuple[Descriptor, ...]) -> "_Fit":
        if (fit := self._fits.get(given)) is not None:
            return fit
        (_, runner), sizes = self._use(), _sizes(self.inputs, given)
        with self.backend.queue.lock:
            try:
                results = results_of(runner.trace(sizes), sizes)
            except (TypeError, NotSupportedError) as error:
                listed = ", ".join(f"{name!r} is {size}" for name, size in sizes.items())
                raise with_remark(error, f" (where {listed})") from None
            if len(self._fits) >= _KEPT_FITS:
                del self._fits[next(iter(self._fits))]
            inputs = dict(zip(self.inputs, given, strict=True))
            fit = self._fits[given] = _Fit(self.backend, runner, sizes, inputs, results)
        return fit

    def written(self) -> Written:
        return self.source.written()

    def kernels(self) -> list[Kernel]:
        if not self.variants:
            raise InvalidStateError("a graph with named dimensions has no kernels until it has run")
        return self.backend.player.kernels(self.variants[0].program.routine)

    def _use(self) -> tuple[Source, _Runner]:
        held = self._open
        if held is None:
            raise InvalidStateError("the graph is destroyed")
        return held


class _Fit:
    """The graph at one set of sizes. It does not keep its variant, whose number the runner bounds."""

    _staging: Staging
    _live: bytes

    def __init__(
        self,
        backend: Backend,
        runner: _Runner,
        sizes: Sizes,
        inputs: dict[str, Descriptor],
        outputs: dict[str, Descriptor],
    ) -> None:
        self._backend, self._runner, self._sizes, self._inputs, self.outputs = backend, runner, sizes, inputs, outputs
        self._variant: Callable[[], Variant | None] = lambda: None
        self._runs = 0

    def run(self, tensors: Sequence[Buffer]) -> Promise[None] | None:
        variant, runner = self._variant(), self._runner
        if variant is None:
            return self._prepare_and_start(tensors)
        self._start(variant, tensors)
        self._runs += 1
        if self._runs >= runner.patience and variant.capacities:
            self._runs, runner.patience = 0, runner.patience * 2
            self._specialise()
        return None

    @eager
    async def profile(self, tensors: Sequence[Buffer]) -> tuple[list[float], list[Kernel]]:
        """An ordinary run fills the ports and the outputs. The second, on the same ports, is the one that is timed."""
        variant = self._variant() or await self._prepare(self._runner.trace(self._sizes))
        self._start(variant, tensors)
        buffers = _buffers(variant, tensors)
        seconds = await self._backend.profile(variant.program, [buffers[place] for place in self._staging.bound])
        return seconds, self._backend.player.kernels(variant.program.routine)

    def _start(self, variant: Variant, tensors: Sequence[Buffer]) -> None:
        runner = self._runner
        if runner.latest is not self._sizes:
            runner.variants.sort(key=lambda each: each is not variant)
            if self._live:
                self._backend.write(variant.inputs[LiveSizes.NAME], memoryview(self._live))
            runner.latest = self._sizes
        self._backend.run_staged(variant.program, _buffers(variant, tensors), self._staging)

    @eager
    async def _prepare_and_start(self, tensors: Sequence[Buffer]) -> None:
        self._start(await self._prepare(self._runner.trace(self._sizes)), tensors)

    @eager
    async def _specialise(self) -> None:
        """No call waits for this, and nothing is lost if it fails: the variant at hand goes on serving."""
        exactly = {name: (size, size) for name, size in self._sizes.items()}
        fixed = partial(trace, self._runner.tracer, Assumptions(self._sizes), exactly)
        await self._prepare(await self._backend.compile_with(lambda *_: fixed()))

    async def _prepare(self, traced: Trace) -> Variant:
        try:
            run = await self._runner.prepare(traced, self._sizes)
        finally:
            self._runner.latest = None
        self._staging = _staging(run.variant, self._inputs, self.outputs)
        self._variant, self._live = ref(run.variant), run.live
        return run.variant


def _sizes(declared: Mapping[str, Descriptor], given: Sequence[Descriptor]) -> dict[str, int]:
    """Read each name's size from the inputs of a run."""
    sizes: dict[str, int] = {}
    read_from: dict[str, str] = {}
    for (name, wanted), found in zip(declared.items(), given, strict=True):
        pairs: list[tuple[Any, int]] = list(zip(wanted.shape, found.shape, strict=False))
        alike = found.data_type == wanted.data_type and len(found.shape) == len(wanted.shape)
        if not alike or any(isinstance(dimension, int) and dimension != size for dimension, size in pairs):
            raise TypeError(f"input {name!r} is {found}, but the graph was built for {wanted}")
        for dimension, size in pairs:
            if isinstance(dimension, str):
                first = read_from.setdefault(dimension, name)
                if sizes.setdefault(dimension, size) != size:
                    raise TypeError(
                        f"{dimension!r} is {size} in input {name!r}, but {sizes[dimension]} in input {first!r}"
                    )
    return sizes


def _buffers(variant: Variant, tensors: Sequence[Buffer]) -> list[Buffer]:
    return [*variant.inputs.values(), *variant.outputs.values(), *tensors]


def _staging(variant: Variant, inputs: Mapping[str, Descriptor], outputs: Mapping[str, Descriptor]) -> Staging:
    """Its places are those of `_buffers`. A tensor that fills its port takes the port's place, and is not copied."""
    bound: list[int] = []
    before: list[tuple[int, int, int]] = []
    after: list[tuple[int, int, int]] = []
    first = len(variant.inputs) + len(variant.outputs)
    for ports, tensors in ((variant.inputs, inputs), (variant.outputs, outputs)):
        places = {name: place for place, name in enumerate(tensors, first)}
        for name, buffer in ports.items():
            port = len(bound)
            if name in places and (size := tensors[name].byte_length) < buffer.size:
                if tensors is inputs:
                    before.append((places[name], port, size))
                else:
                    after.append((port, places[name], size))
                bound.append(port)
            else:
                bound.append(places.get(name, port))
        first += len(tensors)
    return Staging(bound, before, after)
