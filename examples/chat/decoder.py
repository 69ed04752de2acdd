"""Run the network over a growing text, keeping its cache on the device."""

import json
from collections.abc import Sequence

from webnn_py import MLContext

from ..common import Array, load_weights, model_file
from . import network
from .quantization import upload

CHUNK = 32
_REQUIRED = {"model_type": "llama", "tie_word_embeddings": True, "rope_scaling": None}


class Decoder:
    """Two graphs over the same weights: one reads a prompt in chunks, and one reads a single token."""

    def __init__(self, context: MLContext, model: str, capacity: int) -> None:
        config = json.loads(model_file(model, "config.json").read_bytes())
        for key, wanted in _REQUIRED.items():
            if config.get(key) != wanted:
                raise ValueError(f"{model} is not like SmolLM2: its {key} is {config.get(key)}, not {wanted}")
        weights = upload(context, load_weights(model, "SmolLM2 model", f"{network.TABLE}.weight"))
        self._context = context
        self._graphs = {count: network.build(context, config, weights, count, capacity) for count in (1, CHUNK)}
        self._inputs = {
            count: {
                name: context.create_tensor(data_type="int32", shape=[count], writable=True)
                for name in ("tokens", "positions")
            }
            for count in self._graphs
        }
        self._logits = context.create_tensor(data_type="float32", shape=[1, config["vocab_size"]], readable=True)
        shapes = network.cache_shapes(config, capacity)
        self._cache, self._spare = (
            {name: context.create_tensor(data_type="float32", shape=shape) for name, shape in shapes.items()}
            for _ in range(2)
        )
        self._cached: list[int] = []

    def logits(self, tokens: Sequence[int]) -> Array:
        """Score each token that might follow `tokens`. Only those that the cache lacks are read."""
        pairs = enumerate(zip(self._cached, tokens[:-1], strict=False))
        known = next((index for index, (old, new) in pairs if old != new), min(len(self._cached), len(tokens) - 1))
        for start in range(known, len(tokens), CHUNK):
            self._read(tokens, start)
        self._cached = list(tokens)
        scores: Array = self._context.read_tensor(self._logits)[0]
        return scores

    def _read(self, tokens: Sequence[int], start: int) -> None:
        last = len(tokens) - 1
        count = 1 if start == last else CHUNK
        # A short chunk repeats its last token at the same position, which writes the same row of the cache again.
        positions = [min(start + offset, last) for offset in range(count)]
        inputs = self._inputs[count]
        self._context.write_tensor(inputs["positions"], positions)
        self._context.write_tensor(inputs["tokens"], [tokens[position] for position in positions])
        self._context.dispatch(self._graphs[count], inputs | self._cache, {"logits": self._logits} | self._spare)
        # A tensor cannot be both an input and an output, so two sets of them take turns.
        self._cache, self._spare = self._spare, self._cache
