"""Compile a graph for every device that an export may meet."""

import warnings
from collections.abc import Mapping
from typing import Any

from ..compiler.plan import Plan, Target, compile_plan
from ..errors import NotSupportedError
from ..ir.node import Node
from ..stored.format import kind_of, needs_of, offers_of
from ..wasm.target import WasmTarget
from ..wgsl.target import WgslTarget
from ..wgsl.tuning import TUNINGS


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


def compile_plans(outputs: Mapping[str, Node]) -> list[Plan[Any]]:
    """Return the plans, best first. A kind of device gets a further one only if its last asks for too much."""
    plans: list[Plan[Any]] = []
    refusals: dict[str, NotSupportedError] = {}
    for targets in _targets():
        needs: dict[str, int] = {}
        for target in targets:
            if needs and all(needs[name] <= most for name, most in offers_of(target).items()):
                continue
            try:
                plans.append(compile_plan(outputs, target))
            except NotSupportedError as error:
                refusals.setdefault(f"{'every' if needs else 'any'} {kind_of(target)} device", error)
            else:
                needs = needs_of(plans[-1])
    if not plans:
        raise next(iter(refusals.values()))
    for devices, refusal in refusals.items():
        warnings.warn(f"webnn-py: the export will not run on {devices}: {refusal}", RuntimeWarning, stacklevel=4)
    return plans
