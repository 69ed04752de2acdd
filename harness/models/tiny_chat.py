"""A stand-in for SmolLM2, with seeded weights and a token for each byte, and its decoder in plain NumPy."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

from examples.chat.quantization import BLOCK, quantize
from examples.common import Array

MARKS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
START, END = 1, 2
_WIDTH, _HEADS, _KEY_HEADS, _LAYERS, _INNER, _THETA, _EPSILON = 64, 4, 2, 2, 96, 1000, 1e-5
_VOCABULARY = len(MARKS) + 256
_CONFIG = {
    "model_type": "llama",
    "tie_word_embeddings": True,
    "hidden_size": _WIDTH,
    "num_attention_heads": _HEADS,
    "num_key_value_heads": _KEY_HEADS,
    "num_hidden_layers": _LAYERS,
    "rms_norm_eps": _EPSILON,
    "rope_theta": _THETA,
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
    """Score the next token with the weights as quantised, in float64 and with no cache."""
    weights = {name.removeprefix("model.").removesuffix(".weight"): _rounded(w) for name, w in _weights().items()}
    count, width = len(tokens), _WIDTH // _HEADS
    turns = np.exp(1j * np.arange(count)[:, np.newaxis] / _THETA ** (np.arange(0, width, 2) / width))

    def normalize(x: Array, name: str) -> Array:
        return np.asarray(x / np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + _EPSILON) * weights[name])

    def heads(x: Array, name: str) -> Array:
        split = (x @ weights[name].T).reshape(count, -1, width).swapaxes(0, 1)
        return np.repeat(split, _HEADS // len(split), axis=0)

    def turned(x: Array) -> Array:
        return np.asarray((x[..., : width // 2] + 1j * x[..., width // 2 :]) * turns)

    x = weights["embed_tokens"][list(tokens)]
    for layer in (f"layers.{index}" for index in range(_LAYERS)):
        y = normalize(x, f"{layer}.input_layernorm")
        query, key, value = (heads(y, f"{layer}.self_attn.{part}_proj") for part in "qkv")
        odds = np.exp((turned(query) @ turned(key).conj().mT).real / width**0.5) * np.tri(count)
        mixed = (odds / odds.sum(axis=-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
        x = x + mixed @ weights[f"{layer}.self_attn.o_proj"].T
        y = normalize(x, f"{layer}.post_attention_layernorm")
        gate, up = (y @ weights[f"{layer}.mlp.{part}_proj"].T for part in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[f"{layer}.mlp.down_proj"].T
    return np.asarray(weights["embed_tokens"] @ normalize(x[-1], "norm"))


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
