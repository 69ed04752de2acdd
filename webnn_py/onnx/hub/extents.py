"""The states and the ranges of a hub folder's models, from their settings and from their inputs' names."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from webnn_py.api.tracing import Assumptions, Expression, Sizes

from ..graph import OnnxGraph
from ..interface import dimensions_of, value_names
from .layout import settings

Range = tuple[int, int]

BRANCH = "use_cache_branch"  # the input that chooses between the halves of a merged decoder
_TEXTS, _IMAGES = 32, 8  # in a batch
_FEW_TEXTS, _WIDE_OUTPUT = 4, 8192  # for a model that scores a vocabulary at every position
_TOKENS, _CONTEXT, _PROMPT = 512, 2048, 1024
_LOGITS = 2**26  # of one prompt, which fill WebGPU's default limit on a buffer
_SECONDS, _LEAST_SAMPLES = 30, 400
_PATCHES = 1024
_TOKEN_INPUTS = ("input_ids", "inputs_embeds", "token_type_ids", "position_ids", "attention_mask")
_LENGTHS = ("max_target_positions", "max_position_embeddings", "n_positions", "n_ctx")


class Axis(NamedTuple):
    name: str  # as --dim has it
    role: str  # or "", if there is no telling


def states_of(graph: OnnxGraph) -> dict[str, str]:
    """Map outputs to the inputs as which transformers.js passes them back."""

    def past(output: str) -> str:
        name = re.sub(r"^present_(ssm|conv|recurrent|compressor|indexer)", r"past_\1", output)
        return re.sub("^present", "past_key_values", name)

    return {name: past(name) for name, _ in graph.outputs if name.startswith("present") and past(name) in graph.inputs}


def axes_of(graph: OnnxGraph) -> dict[str, list[Axis | None]]:
    """Say what each open axis of each input is for."""
    states = set(states_of(graph).values())
    return {name: list(_axes(graph, name, states)) for name in graph.inputs if name not in graph.weights}


def choose_ranges(folder: Path, graphs: Mapping[str, OnnxGraph], given: Mapping[str, Range]) -> dict[str, Range]:
    """Give a range to each role. Those that must agree follow the one of them that is `given`."""
    config = settings(folder, "config.json")
    text = config.get("text_config") or config.get("decoder") or config
    positions = next((text[name] for name in _LENGTHS if isinstance(text.get(name), int) and text[name] > 0), _CONTEXT)
    tokens = min(positions, int(settings(folder, "tokenizer_config.json").get("model_max_length") or _TOKENS), _TOKENS)
    axes = [axis for graph in graphs.values() for each in axes_of(graph).values() for axis in each if axis]
    roles = {axis.role for axis in axes}

    def top(default: int, *linked: str) -> int:
        return max((given[name][1] for name, role in axes if role in linked and name in given), default=default)

    context = top(min(positions, _CONTEXT), "past", "context")
    prompt = _PROMPT if _PROMPT * text.get("vocab_size", 0) <= _LOGITS else _PROMPT // 2
    frames = config.get("max_source_positions") if "frames" in roles else None
    source = top(frames or (_PATCHES if "height" in roles else tokens), "tokens", "source", "source cache")
    return {
        "batch": (1, _batch(graphs, roles)),
        "tokens": (1, source if "source" in roles else tokens),
        "prompt": (1, min(prompt, context)),
        "past": (0, context),
        "context": (1, context),
        "source": (frames or 1, source),
        "source cache": (0, source),
        **_media(config, settings(folder, "preprocessor_config.json")),
    }


def branch_check(graph: OnnxGraph, ranges: Mapping[str, Range]) -> Callable[[Sizes, Assumptions], None] | None:
    """A merged decoder's first step has no caches, and a later one has them all. Nothing else needs a plan."""
    if BRANCH not in graph.inputs:
        return None
    roles = {axis.name: axis.role for each in axes_of(graph).values() for axis in each if axis and axis.name in ranges}
    named = {role: name for name, role in reversed(roles.items())}
    source, prompt = named.get("source"), named.get("prompt")

    def check(open_sizes: Sizes, assumptions: Assumptions) -> None:
        sizes = {name: open_sizes.get(name, low) for name, (low, _) in ranges.items()}
        is_later = bool(assumptions.value_of(Expression.named(value_names(BRANCH, 1)[0])))
        for name, role in roles.items():
            if role in ("past", "source cache") and (sizes[name] > 0) != is_later:
                raise ValueError(f"{BRANCH} must be true if there is a cache, and false if there is none")
            # Past its table of positions, a model may have another graph for every size.
            if role == "past" and prompt and sizes[name] + sizes[prompt] > (room := ranges[name][1]):
                raise ValueError(f"the cache is full: export it again with a wider range than --dim '{name}=0..{room}'")
            if role == "source cache" and is_later and source and sizes[name] != sizes[source]:
                raise ValueError("the encoder's cache must be as long as its output")

    return check


def _axes(graph: OnnxGraph, name: str, states: set[str]) -> Iterator[Axis | None]:
    dimensions = dimensions_of(graph, name)
    for number, size in enumerate(dimensions):
        label = f"{name}:{number}" if dimensions.count(size) > 1 else str(size)
        yield Axis(label, _role(name, number, label, states)) if isinstance(size, str) else None


def _role(name: str, axis: int, label: str, states: set[str]) -> str:
    if "heads" in label:
        return ""
    if axis == 0 or "batch" in label:
        return "batch"
    if name in states:
        return "source cache" if ".encoder." in name else "past"
    if name in ("encoder_hidden_states", "encoder_attention_mask") and axis == 1:
        return "source"
    if name in _TOKEN_INPUTS:
        return "tokens" if not states else "context" if name == "attention_mask" else "prompt"
    media = {
        "pixel_values": ("channels", "height", "width"),
        "input_features": ("bins", "frames"),
        "input_values": ("samples",),
    }
    return dict(enumerate(media.get(name, ()), 1)).get(axis, "")


def _batch(graphs: Mapping[str, OnnxGraph], roles: set[str]) -> int:
    """A cache takes room for the largest batch, and pipelines read sounds one at a time."""
    if roles & {"past", "frames", "samples"}:
        return 1
    if any("pixel_values" in graph.inputs for graph in graphs.values()):
        return _IMAGES
    widths = [port.shape[2] for graph in graphs.values() for _, port in graph.outputs if port.shape and port.shape[2:]]
    return _FEW_TEXTS if any(isinstance(width, int) and width > _WIDE_OUTPUT for width in widths) else _TEXTS


def _media(config: Mapping[str, Any], processor: Mapping[str, Any]) -> dict[str, Range]:
    """A size that the processor does not fix gets no default."""
    crops = processor.get("do_center_crop", True) and processor.get("crop_size")
    size = crops or processor.get("size") or {}
    if isinstance(size, dict) and "crop_pct" in processor:
        size = size.get("shortest_edge", size)
    sides = size if isinstance(size, dict) else {"height": size, "width": size}
    fixed = {
        "channels": config.get("num_channels", 3),
        "height": sides.get("height"),
        "width": sides.get("width"),
        "bins": processor.get("nb_max_frames") and processor.get("feature_size"),
        "frames": processor.get("nb_max_frames"),
    }
    samples = _LEAST_SAMPLES, _SECONDS * processor.get("sampling_rate", 16000)
    return {"samples": samples} | {role: (size, size) for role, size in fixed.items() if isinstance(size, int)}
