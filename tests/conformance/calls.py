"""A small valid call of any operator, at a chosen rank and in chosen types."""

from typing import NamedTuple

import numpy as np

import webnn_py as webnn
from webnn_py.cpu.packing import numpy_type
from webnn_py.ops import StandardOps

LIMITS = webnn.ml.create_context(device_type="cpu").op_support_limits()
OPERATORS = {name: operands for name, operands in LIMITS.items() if hasattr(StandardOps, name)}


class Call(NamedTuple):
    operator: str
    shapes: dict  # of every operand, optional ones too
    types: dict
    options: dict


def inputs_of(operator):
    return {name: limits for name, limits in OPERATORS[operator].items() if not name.startswith("output")}


def calls(operator, end):
    """At the "min" or "max" end of the ranks, enough calls to give each operand each of its types."""
    operands = inputs_of(operator)
    shapes, options = _shapes(operator, {name: limits["rank_range"][end] for name, limits in operands.items()})
    choices = {name: limits["data_types"] for name, limits in operands.items()}
    outputs = OPERATORS[operator].get("output", {}).get("data_types")
    for turn in range(max(map(len, choices.values()))):
        types = {name: allowed[turn % len(allowed)] for name, allowed in choices.items()}
        if operator in ("cast", "arg_min", "arg_max"):
            key = "data_type" if operator == "cast" else "output_data_type"
            options = options | {key: outputs[(turn + 1) % len(outputs)]}
        yield Call(operator, shapes, types, options)


def make(builder, call, prefix=""):
    """Make the call on new inputs. Return its results as a list, and data for the inputs."""
    operands, feeds = {}, {}
    for index, (name, shape) in enumerate(call.shapes.items()):
        operand = builder.input(prefix + name, data_type=call.types[name], shape=shape)
        operands[name] = [operand, operand] if name == "inputs" else operand
        feeds[prefix + name] = _data(name, call.types[name], shape, index)
    results = getattr(builder, call.operator)(**operands, **call.options)
    return results if isinstance(results, list) else [results], feeds


def _data(name, data_type, shape, seed):
    """Small positive values, inside every operator's domain and every type's range."""
    random = np.random.default_rng(seed)
    if name == "indices":
        values = np.ones(shape)
    elif data_type.startswith("float"):
        values = random.uniform(0.25, 1.25, shape)
    else:
        values = random.integers(0 if name == "condition" else 1, 3, shape)
    return np.asarray(values).astype(numpy_type(data_type))


def _shapes(operator, ranks):
    shapes = {name: [2] * rank for name, rank in ranks.items()}
    rank = next(iter(ranks.values()))
    ones = [1] * rank
    match operator:
        case "arg_min" | "arg_max" | "concat" | "softmax":
            return shapes, {"axis": rank - 1}
        case "batch_normalization" | "cumulative_sum":
            return shapes, {"axis": 0}
        case "layer_normalization":
            return shapes, {"axes": list(range(rank))}
        case "expand":
            return {"input": [1, 2] * (rank // 2)}, {"new_shape": [2] * rank}
        case "reshape":
            return shapes, {"new_shape": [4, 1] * (rank // 2)}
        case "pad":
            return shapes, {"beginning_padding": [1, 0] * (rank // 2), "ending_padding": [0] * rank}
        case "slice":
            return shapes, {"starts": ones, "sizes": ones}
        case "tile":
            return shapes, {"repetitions": [1, 2] * (rank // 2)}
        case "split":
            return shapes, {"splits": 2}
        case "resample2d":
            return shapes, {"scales": [2, 2]}
        case "gather":  # Both operands at rank 8 would make rank 15, so only one of them is.
            return shapes | {"indices": [2] * min(ranks["indices"], 1)}, {}
        case "gather_nd":
            return shapes | {"indices": [*ones[1:], 1 if rank == 1 else rank - 1]}, {}
        case "scatter_elements":
            return shapes | dict.fromkeys(["indices", "updates"], (1, *shapes["input"][1:])), {}
        case "scatter_nd":
            updates = [] if rank == 1 else [*ones[1:], 2]
            return shapes | {"indices": [*ones[1:], 1 if rank == 1 else rank - 1], "updates": updates}, {}
        case "gru" | "gru_cell" | "lstm" | "lstm_cell":
            return _recurrent(operator, shapes)
    return shapes, {}


def _recurrent(operator, shapes):
    """Two of everything: steps, directions, batch, input and hidden size."""
    gates = 2 * (3 if operator.startswith("gru") else 4)
    cell = operator.endswith("cell")
    rows = dict.fromkeys(["weight", "recurrent_weight", "bias", "recurrent_bias"], gates) | {"peephole_weight": 6}
    for name in rows.keys() & shapes.keys():
        shapes[name][0 if cell else 1] = rows[name]
    return shapes, {"hidden_size": 2} | ({} if cell else {"steps": 2, "direction": "both", "return_sequence": True})
