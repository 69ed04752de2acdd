"""Compile a graph's cases for every device that an export may meet."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..compiler.open.graph import OpenGraph, OpenPlan, compile_open
from ..compiler.plan import Target
from ..errors import NotSupportedError
from ..ir.types import Shape
from ..stored.cases import Compiled
from ..stored.format import kind_of, needs_of, offers_of
from ..wasm.target import WasmTarget
from ..wgsl.target import WgslTarget
from ..wgsl.tuning import TUNINGS
from .constants import shared_setup


class Wanted(NamedTuple):
    """One run stage that each device is to have."""

    graph: OpenGraph
    capacities: Mapping[str, int]
    places: Mapping[int, int]  # of its constants among the export's weights


def _targets() -> list[list[Target[Any]]]:
    """For each kind of device, go from a generous one down to the least that any has."""
    on_gpu: list[list[Target[Any]]] = [
        [
            WgslTarget(max_buffer_bytes=2**32, max_binding_bytes=2**30, tuning=tuning),
            WgslTarget(max_buffer_bytes=2**32, tuning=tuning),
            WgslTarget(tuning=tuning),
            WgslTarget(tuning=tuning, max_invocations=128),  # compatibility mode
        ]
        for tuning in TUNINGS
    ]
    return [*on_gpu, [WasmTarget(relaxed=True), WasmTarget(relaxed=False)]]


def compile_plans(
    wanted: Sequence[Wanted], rooms: Mapping[str, Shape], weights: int, report: Callable[[str], None]
) -> list[Compiled]:
    """Return what each device gets, best first. A kind gets more only if its last asks for too much."""
    results: list[Compiled] = []
    refusals: dict[str, NotSupportedError] = {}
    for targets in _targets():
        needs: dict[str, int] = {}
        plans: dict[int, OpenPlan[Any]] = {}  # A lesser device keeps those that it can run.
        for target in targets:
            if needs and _suffices(target, needs):
                continue
            report(f"compiling for {kind_of(target)} devices, at {len(wanted)} of the sizes")
            try:
                for number, each in enumerate(wanted):
                    if number not in plans or not _suffices(target, needs_of(plans[number].plan)):
                        plans[number] = compile_open(each.graph, each.capacities, rooms, target)
                results.append(_joined(list(plans.values()), wanted, weights, target))
            except NotSupportedError as error:
                refusals.setdefault(f"{'every' if needs else 'any'} {kind_of(target)} device", error)
            else:
                needs = results[-1].needs
    if not results:
        raise next(iter(refusals.values()))
    for devices, refusal in refusals.items():
        warnings.warn(f"webnn-py: the export will not run on {devices}: {refusal}", RuntimeWarning, stacklevel=5)
    return results


def _suffices(target: Target[Any], needs: Mapping[str, int]) -> bool:
    return all(needs[name] <= most for name, most in offers_of(target).items())


def _joined(plans: Sequence[OpenPlan[Any]], wanted: Sequence[Wanted], weights: int, target: Target[Any]) -> Compiled:
    placed = [(plan.plan, each.places) for plan, each in zip(plans, wanted, strict=True)]
    setup, runs = shared_setup(placed, weights, target)
    joined = [each._replace(plan=each.plan._replace(setup=[], run=run)) for each, run in zip(plans, runs, strict=True)]
    with_setup = joined[0].plan._replace(target=target, setup=setup)
    return Compiled(kind_of(target), _most(map(needs_of, [with_setup, *(each.plan for each in joined)])), setup, joined)


def _most(needs: Iterable[Mapping[str, int]]) -> dict[str, int]:
    most: dict[str, int] = {}
    for each in needs:
        most |= {name: max(value, most.get(name, 0)) for name, value in each.items()}
    return most
