"""A Llama decoder as a graph that reads some tokens, adds them to a cache and scores the next one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from webnn_py import MLContext, MLGraph, MLOperand, MLTensor
from webnn_py.opsets.transformer import TransformerBuilder

from .quantization import Quantized

Config = Mapping[str, Any]
TABLE = "model.embed_tokens"


def cache_shapes(config: Config, capacity: int) -> dict[str, list[int]]:
    """Name the tensors of the cache. Each is [positions, key heads, width]."""
    shape = [capacity, config["num_key_value_heads"], config["hidden_size"] // config["num_attention_heads"]]
    return {f"{kind}.{layer}": shape for layer in range(config["num_hidden_layers"]) for kind in ("keys", "values")}


def build(
    context: MLContext, config: Config, weights: Mapping[str, MLTensor | Quantized], count: int, capacity: int
) -> MLGraph:
    """Go from `tokens` and `positions`, each [count], and the cache to the last token's `logits` and the new cache."""
    builder = TransformerBuilder(context)
    shapes = cache_shapes(config, capacity)
    outputs: dict[str, MLOperand] = {}
    tokens, positions = (builder.input(name, data_type="int32", shape=[count]) for name in ("tokens", "positions"))
    places = builder.reshape(positions, [count, 1])
    visible = builder.lesser_or_equal(builder.constant(np.arange(capacity, dtype=np.int32)), places)

    def weight(name: str) -> MLOperand:
        held = weights[f"{name}.weight"]
        if isinstance(held, Quantized):
            return builder.dequantize_linear(*map(builder.constant, held))
        return builder.constant(held)

    def dense(x: MLOperand, name: str) -> MLOperand:
        return builder.gemm(x, weight(name), b_transpose=True, label=name)

    def normalize(x: MLOperand, name: str) -> MLOperand:
        return builder.rms_norm(x, scale=weight(name), epsilon=config["rms_norm_eps"], label=name)

    def turn(x: MLOperand) -> MLOperand:
        return builder.rotary_embedding(x, positions=places, base=config["rope_theta"])

    def remember(x: MLOperand, name: str) -> MLOperand:
        cache = builder.input(name, data_type="float32", shape=shapes[name])
        outputs[name] = builder.scatter_nd(cache, places, x)
        return outputs[name]

    def swap_tokens_and_heads(x: MLOperand) -> MLOperand:
        return builder.transpose(x, permutation=[1, 0, 2])

    def attend(x: MLOperand, layer: int) -> MLOperand:
        name, width = f"model.layers.{layer}.self_attn", shapes[f"keys.{layer}"][2]
        projections = (dense(x, f"{name}.{part}_proj") for part in "qkv")
        query, key, value = (builder.reshape(y, [count, y.shape[1] // width, width]) for y in projections)
        operands = turn(query), remember(turn(key), f"keys.{layer}"), remember(value, f"values.{layer}")
        mixed = builder.scaled_dot_product_attention(*map(swap_tokens_and_heads, operands), mask=visible, label=name)
        return dense(builder.reshape(swap_tokens_and_heads(mixed), x.shape), f"{name}.o_proj")

    def feed_forward(x: MLOperand, name: str) -> MLOperand:
        gate = dense(x, f"{name}.gate_proj")
        opened = builder.mul(gate, builder.sigmoid(gate))
        return dense(builder.mul(opened, dense(x, f"{name}.up_proj")), f"{name}.down_proj")

    x = builder.gather(weight(TABLE), tokens)
    for layer in range(config["num_hidden_layers"]):
        name = f"model.layers.{layer}"
        x = builder.add(x, attend(normalize(x, f"{name}.input_layernorm"), layer))
        x = builder.add(x, feed_forward(normalize(x, f"{name}.post_attention_layernorm"), f"{name}.mlp"))
    last = builder.slice(x, [count - 1, 0], [1, x.shape[1]])
    return builder.build({"logits": dense(normalize(last, "model.norm"), TABLE), **outputs})
