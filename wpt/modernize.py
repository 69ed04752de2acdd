"""Rewrite WPT's graph cases in one regular form, and those of an older WPT to follow today's specification."""

from typing import Any

import webnn_py as webnn
from wpt.cases import build_operands, decode

Json = dict[str, Any]


class ObsoleteError(Exception):
    """The case tests something that the specification has dropped."""


def modernize(context: webnn.MLContext, graph: Json) -> None:
    """Update a graph in place."""
    for tensor in graph["inputs"].values():
        _wrap_nibbles(tensor)
    for tensor in (*graph["inputs"].values(), *graph["expectedOutputs"].values()):
        _spell_wide_integers(tensor)
    for index, call in enumerate(graph["operators"]):
        pairs = [pair for argument in call["arguments"] if argument for pair in argument.items()]
        call["arguments"] = [dict([pair]) for pair in pairs]
        options = dict(pairs).get("options", {})
        if options.get("mode") == "symmetric":
            raise ObsoleteError("pad no longer has a symmetric mode")
        if "roundingType" in options:
            options["outputShapeRounding"] = options.pop("roundingType")
        if call["name"] == "softmax" and len(pairs) == 1:
            call["arguments"].append({"axis": 1})
        if call["name"] in ("quantizeLinear", "dequantizeLinear"):
            earlier = graph | {"operators": graph["operators"][:index]}
            rank = len(build_operands(webnn.MLGraphBuilder(context), earlier)[pairs[0][1]].shape)
            for _, name in pairs[1:3]:
                if name in graph["inputs"]:
                    _raise_rank(graph["inputs"][name], rank)


def _wrap_nibbles(tensor: Json) -> None:
    """Do as WPT's helper does when it packs 4-bit values that are out of range."""
    lowest = {"int4": -8, "uint4": 0}.get(tensor["descriptor"]["dataType"])
    if lowest is not None and isinstance(tensor["data"], list):
        tensor["data"] = [(value - lowest) % 16 + lowest for value in tensor["data"]]


def _spell_wide_integers(tensor: Json) -> None:
    """WPT writes 64-bit values as numbers, strings or BigInts."""
    if tensor["descriptor"]["dataType"] in ("int64", "uint64") and isinstance(tensor["data"], list):
        tensor["data"] = [f"{int(decode(value))}n" for value in tensor["data"]]


def _raise_rank(tensor: Json, rank: int) -> None:
    """A scale or zero point used to be broadcast to the input's rank."""
    shape = tensor["descriptor"]["shape"]
    tensor["descriptor"]["shape"] = [1] * (rank - len(shape)) + shape
