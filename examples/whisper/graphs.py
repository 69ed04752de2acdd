"""Whisper's three graphs. Each takes its weights from the same constant tensors, so none copies them.

A decoder layer has two kinds of keys and values. The audio's, `layer.audio.key` and `.value`, come from the
first step and never change. The text's, `layer.text.key` and `.value`, are the cache: it has a row for every
token that may come, and each later step reads it as one tensor and writes it as another.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from webnn_py import MLContext, MLGraph, MLOperand, MLTensor
from webnn_py.opsets.transformer import TransformerBuilder

Operands = dict[str, MLOperand]


class Checkpoint(NamedTuple):
    context: MLContext
    config: Mapping[str, Any]
    weights: Mapping[str, MLTensor]


class Built(NamedTuple):
    graph: MLGraph
    outputs: Operands  # for their types and shapes


def encoder(checkpoint: Checkpoint) -> Built:
    """From `mel` to `audio`, a vector for every 20 ms."""
    net, config = _Layers(checkpoint, "encoder"), checkpoint.config
    builder, frames = net.builder, 2 * config["max_source_positions"]
    mel = builder.input("mel", data_type="float32", shape=[config["num_mel_bins"], frames])
    x = builder.reshape(mel, [1, mel.shape[0], 1, frames])
    x = net.convolve(net.convolve(x, "conv1", stride=1), "conv2", stride=2)
    x = builder.transpose(builder.reshape(x, [config["d_model"], frames // 2]))
    x = builder.add(x, net.weight("embed_positions.weight"))
    for layer in net.layers:
        y = net.normalize(x, f"{layer}.self_attn_layer_norm")
        x = builder.add(x, net.attend(y, f"{layer}.self_attn", *net.keys_and_values(y, f"{layer}.self_attn")))
        x = net.feed_forward(x, layer)
    return net.build({"audio": net.normalize(x, "layer_norm")})


def first_decoder(checkpoint: Checkpoint, prompt_length: int, capacity: int) -> Built:
    """From `audio` and the prompt's `tokens` to the next `token`, and to all the keys and values."""
    net, config = _Layers(checkpoint, "decoder"), checkpoint.config
    builder = net.builder
    outputs: Operands = {}
    audio = builder.input("audio", data_type="float32", shape=[config["max_source_positions"], config["d_model"]])
    x = net.embed(builder.constant(np.arange(prompt_length, dtype=np.int32)))
    for layer in net.layers:
        y = net.normalize(x, f"{layer}.self_attn_layer_norm")
        text = net.keys_and_values(y, f"{layer}.self_attn")
        x = builder.add(x, net.attend(y, f"{layer}.self_attn", *text, causal=True))
        heard = net.keys_and_values(audio, f"{layer}.encoder_attn")
        x = net.feed_forward(net.listen(x, layer, *heard), layer)
        cache = [builder.pad(part, [0, 0], [capacity - prompt_length, 0]) for part in text]
        outputs |= dict(zip(_names(layer, "text") + _names(layer, "audio"), cache + heard, strict=True))
    return net.build({"token": net.choose(x), **outputs})


def cached_decoder(checkpoint: Checkpoint, capacity: int) -> Built:
    """From one of `tokens`, its `position` and the keys and values to the next `token` and the new cache."""
    net, config = _Layers(checkpoint, "decoder"), checkpoint.config
    builder = net.builder
    outputs: Operands = {}

    def inputs(names: list[str], rows: int) -> list[MLOperand]:
        return [builder.input(name, data_type="float32", shape=[rows, config["d_model"]]) for name in names]

    position = builder.input("position", data_type="int32", shape=[1])
    row = builder.reshape(position, [1, 1])
    filled = builder.lesser_or_equal(builder.constant(np.arange(capacity, dtype=np.int32)), position)
    x = net.embed(position)
    for layer in net.layers:
        y = net.normalize(x, f"{layer}.self_attn_layer_norm")
        past, new = inputs(_names(layer, "text"), capacity), net.keys_and_values(y, f"{layer}.self_attn")
        cache = [builder.scatter_nd(old, row, part) for old, part in zip(past, new, strict=True)]
        x = builder.add(x, net.attend(y, f"{layer}.self_attn", *cache, mask=filled))
        heard = inputs(_names(layer, "audio"), config["max_source_positions"])
        x = net.feed_forward(net.listen(x, layer, *heard), layer)
        outputs |= dict(zip(_names(layer, "text"), cache, strict=True))
    return net.build({"token": net.choose(x), **outputs})


def _names(layer: str, kind: str) -> list[str]:
    return [f"{layer}.{kind}.key", f"{layer}.{kind}.value"]


class _Layers:
    """The parts of the encoder or of the decoder. They work on matrices of [tokens, width]."""

    def __init__(self, checkpoint: Checkpoint, half: str) -> None:
        self.builder = TransformerBuilder(checkpoint.context)
        self.layers = [f"layers.{index}" for index in range(checkpoint.config[f"{half}_layers"])]
        self._config, self._weights, self._prefix = checkpoint.config, checkpoint.weights, f"model.{half}."
        self._heads = checkpoint.config[f"{half}_attention_heads"]

    def build(self, outputs: Operands) -> Built:
        return Built(self.builder.build(outputs), outputs)

    def weight(self, name: str) -> MLOperand:
        return self.builder.constant(self._weights[self._prefix + name])

    def dense(self, x: MLOperand, name: str) -> MLOperand:
        bias = self.weight(f"{name}.bias") if f"{self._prefix}{name}.bias" in self._weights else None
        return self.builder.gemm(x, self.weight(f"{name}.weight"), c=bias, b_transpose=True, label=name)

    def normalize(self, x: MLOperand, name: str) -> MLOperand:
        scale, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.builder.layer_normalization(x, scale=scale, bias=bias, label=name)

    def convolve(self, x: MLOperand, name: str, stride: int) -> MLOperand:
        """WebNN has no 1-D convolution, so the sound is an image one row high."""
        kernel, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        kernel = self.builder.reshape(kernel, [*kernel.shape[:2], 1, 3])
        x = self.builder.conv2d(x, kernel, bias=bias, padding=[0, 0, 1, 1], strides=[1, stride], label=name)
        return self.builder.gelu(x)

    def keys_and_values(self, x: MLOperand, name: str) -> list[MLOperand]:
        return [self.dense(x, f"{name}.k_proj"), self.dense(x, f"{name}.v_proj")]

    def attend(self, x: MLOperand, name: str, *keys_and_values: MLOperand, **options: Any) -> MLOperand:
        builder, swap = self.builder, [1, 0, 2]
        query, key, value = (
            builder.transpose(
                builder.reshape(part, [part.shape[0], self._heads, part.shape[1] // self._heads]),
                permutation=swap,
            )
            for part in (self.dense(x, f"{name}.q_proj"), *keys_and_values)
        )
        mixed = builder.scaled_dot_product_attention(query, key, value, label=name, **options)
        return self.dense(builder.reshape(builder.transpose(mixed, permutation=swap), x.shape), f"{name}.out_proj")

    def listen(self, x: MLOperand, layer: str, *keys_and_values: MLOperand) -> MLOperand:
        y = self.normalize(x, f"{layer}.encoder_attn_layer_norm")
        return self.builder.add(x, self.attend(y, f"{layer}.encoder_attn", *keys_and_values))

    def feed_forward(self, x: MLOperand, layer: str) -> MLOperand:
        y = self.dense(self.normalize(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self.builder.add(x, self.dense(self.builder.gelu(y), f"{layer}.fc2"))

    def embed(self, positions: MLOperand) -> MLOperand:
        tokens = self.builder.input("tokens", data_type="int32", shape=positions.shape)
        return self.builder.add(
            self.builder.gather(self.weight("embed_tokens.weight"), tokens),
            self.builder.gather(self.weight("embed_positions.weight"), positions),
        )

    def choose(self, x: MLOperand) -> MLOperand:
        """Pick the likeliest token to follow the last row, from among text and the end of text."""
        builder = self.builder
        banned = np.arange(self._config["vocab_size"]) > self._config["eos_token_id"]
        banned[self._config["suppress_tokens"]] = True
        penalty = builder.constant(np.where(banned, -1e9, 0).astype(np.float32))
        last = self.normalize(builder.slice(x, [x.shape[0] - 1, 0], [1, x.shape[1]]), "layer_norm")
        logits = builder.gemm(last, self.weight("embed_tokens.weight"), c=penalty, b_transpose=True, label="logits")
        return builder.arg_max(logits, 1)
