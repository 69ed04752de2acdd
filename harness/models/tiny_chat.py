"""A stand-in for SmolLM2, with seeded weights and a token for each byte, and the answers that it should give."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnxruntime
from safetensors.numpy import save_file

from examples.chat.quantization import BLOCK, quantize
from examples.common import Array
from harness.models.chat import next_logits
from harness.models.language import LlamaWriter

MARKS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
START, END = 1, 2
_WIDTH, _HEADS, _KEY_HEADS, _LAYERS, _INNER = 64, 4, 2, 2, 96
_VOCABULARY = len(MARKS) + 256
_CONFIG = {
    "model_type": "llama",
    "tie_word_embeddings": True,
    "hidden_size": _WIDTH,
    "num_attention_heads": _HEADS,
    "num_key_value_heads": _KEY_HEADS,
    "num_hidden_layers": _LAYERS,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000,
    "max_position_embeddings": 8192,
    "vocab_size": _VOCABULARY,
}


def write(folder: Path) -> None:
    """Write the files that the hub has for such a model."""
    folder.mkdir(parents=True, exist_ok=True)
    save_file(_weights(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(_CONFIG))
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer()))


def encode(text: str) -> list[int]:
    return [len(MARKS) + byte for byte in text.encode()]


def decode(tokens: Sequence[int]) -> str:
    return bytes(token - len(MARKS) for token in tokens).decode()


def prompt(*turns: tuple[str, str]) -> list[int]:
    """Return the tokens of some (role, text) turns, and the start of the assistant's."""
    said = (token for role, text in turns for token in [START, *encode(f"{role}\n{text}"), END, *encode("\n")])
    return [*said, START, *encode("assistant\n")]


def continuation(tokens: Sequence[int], count: int) -> list[int]:
    """Take the likeliest token `count` times, less 0.4 for each earlier use. This model never ends its turn."""
    reply: list[int] = []
    for _ in range(count):
        scores = logits([*tokens, *reply])
        np.subtract.at(scores, reply, 0.4)
        reply.append(int(scores.argmax()))
    return reply


def logits(tokens: Sequence[int]) -> Array:
    """Score the next token with the weights as quantised, on onnxruntime's own kernels and with no cache."""
    return next_logits(_session(), tokens)[0]


@cache
def _session() -> Any:
    weights = {name: _rounded(weight) for name, weight in _weights().items()}
    model = LlamaWriter(_CONFIG, weights, "float32", quantised=False).model()
    return onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])


def _rounded(weight: Array) -> Array:
    if weight.ndim == 1:
        return weight.astype(float)
    steps, scales, zero_points = (part.astype(float) for part in quantize(weight))
    return np.asarray((steps - zero_points.repeat(BLOCK, axis=1)) * scales.repeat(BLOCK, axis=1))


def _weights() -> dict[str, Array]:
    random = np.random.default_rng(0)
    square, narrow = (_WIDTH, _WIDTH), (_WIDTH // _HEADS * _KEY_HEADS, _WIDTH)
    matrices = {"self_attn.q": square, "self_attn.k": narrow, "self_attn.v": narrow, "self_attn.o": square}
    matrices |= {"mlp.gate": (_INNER, _WIDTH), "mlp.up": (_INNER, _WIDTH), "mlp.down": (_WIDTH, _INNER)}
    # Only the letters have long vectors, so replies are made of letters.
    table = random.normal(0, 0.02, (_VOCABULARY, _WIDTH))
    table[encode("abcdefghijklmnopqrstuvwxyz")] *= 10
    weights = {"embed_tokens": table, "norm": random.normal(1, 0.1, _WIDTH)}
    for layer in range(_LAYERS):
        weights |= {f"layers.{layer}.{name}_proj": random.normal(0, 0.2, shape) for name, shape in matrices.items()}
        for name in ("input", "post_attention"):
            weights[f"layers.{layer}.{name}_layernorm"] = random.normal(1, 0.1, _WIDTH)
    return {f"model.{name}.weight": array.astype(ml_dtypes.bfloat16) for name, array in weights.items()}


def _tokenizer() -> dict[str, Any]:
    # A byte-level vocabulary writes each unprintable byte as a character from U+0100 on.
    unprintable = [*range(33), *range(127, 161), 173]
    characters = [chr(256 + unprintable.index(byte) if byte in unprintable else byte) for byte in range(256)]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    vocabulary = {text: index for index, text in enumerate([*MARKS, *characters])}
    return {
        "version": "1.0",
        "added_tokens": [{"id": index, "content": mark, **flags} for index, mark in enumerate(MARKS)],
        "normalizer": None,
        "pre_tokenizer": byte_level,
        "post_processor": None,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
