"""A Llama checkpoint, such as SmolLM2-135M-Instruct, written as ONNX in the way that the hub's exports are.

The inputs are `input_ids`, `attention_mask`, `position_ids` and `past_key_values.N.key` and `.value`. The outputs
are `logits` and `present.N.key` and `.value`. The open dimensions are `batch_size`, `sequence_length`,
`past_sequence_length` and `total_sequence_length`.

The cached files depend on this module alone, and any change to it writes them anew.
"""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper, load, numpy_helper

# The quantiser of the hub's exports. Its public wrapper imports onnx-ir and SymPy, which nothing else here needs.
from onnxruntime.capi._pybind_state import quantize_matmul_4bits

from examples.chat.network import Config
from examples.common import Array, Weights, load_weights, model_file
from harness.models.catalog import cached

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS = 30
Precision = Literal["q4", "q4f16"]  # 4-bit matrices, with everything else in float32 or in float16

_BLOCK = 32  # weights that share a scale
_MICROSOFT = "com.microsoft"
_EMBEDDING = "model.embed_tokens.weight"


def smollm2(precision: Precision = "q4f16", layers: int = LAYERS) -> Path:
    """Return the ONNX file of the model's first `layers` layers. Only all of them together speak sense."""
    if not 1 <= layers <= LAYERS:
        raise ValueError(f"{MODEL} has 1 to {LAYERS} layers, not {layers}")
    float_type = {"q4": "float32", "q4f16": "float16"}[precision]

    def write() -> ModelProto:
        config = json.loads(model_file(MODEL, "config.json").read_text()) | {"num_hidden_layers": layers}
        return LlamaWriter(config, load_weights(MODEL, "Llama", _EMBEDDING), float_type, quantised=True).model()

    return cached(f"smollm2-{precision}-{layers}", write, [Path(__file__)])


def bytes_of_weights(model: Path) -> int:
    return sum(len(weights.raw_data) for weights in load(model).graph.initializer)


def _quantise(matrix: Array) -> tuple[Array, Array]:
    """Return each row's blocks as packed 4-bit levels around a zero point of 8, and their scales."""
    columns, depth = matrix.shape
    blocks = columns, depth // _BLOCK
    packed, scales = np.zeros((*blocks, _BLOCK // 2), np.uint8), np.zeros(blocks, np.float32)
    values, unused_zero_points = np.ascontiguousarray(matrix.T, np.float32), np.zeros(blocks, np.uint8)
    quantize_matmul_4bits(packed, values, scales, unused_zero_points, _BLOCK, columns, depth, True)
    return packed, scales.ravel()


class LlamaWriter:
    """Writes a checkpoint, with its matrices in 4 bits if `quantised`. A value is its name in the graph."""

    def __init__(self, config: Config, weights: Weights, float_type: str, *, quantised: bool) -> None:
        self._config, self._weights, self._float_type, self._quantised = config, weights, float_type, quantised
        self._head_size = config["hidden_size"] // config["num_attention_heads"]
        self._graph = GraphProto(name="smollm2")

    def model(self) -> ModelProto:
        layers = self._config["num_hidden_layers"]
        self._graph.input.extend(
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", length])
            for name, length in [
                ("input_ids", "sequence_length"),
                ("attention_mask", "total_sequence_length"),
                ("position_ids", "sequence_length"),
            ]
        )
        self._graph.output.append(self._edge("logits", "sequence_length", self._config["vocab_size"]))
        lengths, angles = self._lengths(), self._rotary_tables()

        embedding = self._weights[_EMBEDDING]
        residual = self._node("Gather", "embedded", self._floats(_EMBEDDING, embedding), "input_ids")
        x = self._first_norm("model.layers.0.input_layernorm", residual)
        for index in range(layers):
            layer = f"model.layers.{index}"
            x = self._attention(index, x, lengths, angles)
            x, residual = self._add_and_norm(f"{layer}.post_attention_layernorm", residual, x)
            x = self._feed_forward(f"{layer}.mlp", x)
            following = f"model.layers.{index + 1}.input_layernorm" if index + 1 < layers else "model.norm"
            x, residual = self._add_and_norm(following, residual, x)
        self._product("logits", x, embedding)

        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=10)

    def _lengths(self) -> list[str]:
        """Turn the mask into what GroupQueryAttention takes: the last position in use, and the mask's length."""
        count = self._node("ReduceSum", "mask.count", "attention_mask", self._constant("mask.axes", np.array([1])))
        one = self._constant("one", np.array(1))
        last = self._node("Sub", "mask.last", count, one)
        total = self._node("Gather", "mask.length", self._node("Shape", "mask.shape", "attention_mask"), one)
        return [self._node("Cast", f"{length}.int32", length, to=TensorProto.INT32) for length in (last, total)]

    def _rotary_tables(self) -> list[str]:
        frequencies = self._config["rope_theta"] ** -(np.arange(0, self._head_size, 2) / self._head_size)
        angles = np.outer(np.arange(self._config["max_position_embeddings"]), frequencies)
        return [self._floats("cos_cache", np.cos(angles)), self._floats("sin_cache", np.sin(angles))]

    def _attention(self, index: int, x: str, lengths: list[str], angles: list[str]) -> str:
        name, heads = f"model.layers.{index}.self_attn", self._config["num_key_value_heads"]
        past = [f"past_key_values.{index}.{part}" for part in ("key", "value")]
        present = [f"present.{index}.{part}" for part in ("key", "value")]
        self._graph.input.extend(self._edge(each, heads, "past_sequence_length", self._head_size) for each in past)
        self._graph.output.extend(self._edge(each, heads, "total_sequence_length", self._head_size) for each in present)

        query, key, value = (self._linear(f"{name}.{part}_proj", x) for part in "qkv")
        query, key = (
            self._node("RotaryEmbedding", f"{each}.rotated", each, "position_ids", *angles, domain=_MICROSOFT)
            for each in (query, key)
        )
        attended = self._node(
            "GroupQueryAttention",
            name,
            *[query, key, value, *past, *lengths],
            more_outputs=present,
            domain=_MICROSOFT,
            num_heads=self._config["num_attention_heads"],
            kv_num_heads=heads,
            scale=self._head_size**-0.5,
        )
        return self._linear(f"{name}.o_proj", attended)

    def _feed_forward(self, name: str, x: str) -> str:
        gate = self._linear(f"{name}.gate_proj", x)
        gate = self._node("Mul", f"{name}.silu", gate, self._node("Sigmoid", f"{name}.sigmoid", gate))
        gated = self._node("Mul", f"{name}.gated", gate, self._linear(f"{name}.up_proj", x))
        return self._linear(f"{name}.down_proj", gated)

    def _first_norm(self, name: str, x: str) -> str:
        epsilon = self._config["rms_norm_eps"]
        return self._node("SimplifiedLayerNormalization", name, x, self._gain(name), epsilon=epsilon, axis=-1)

    def _add_and_norm(self, name: str, residual: str, x: str) -> tuple[str, str]:
        """Return the normalised sum, and the sum itself."""
        total = f"{name}.sum"
        normalised = self._node(
            "SkipSimplifiedLayerNormalization",
            name,
            *[residual, x, self._gain(name)],
            more_outputs=["", "", total],
            domain=_MICROSOFT,
            epsilon=self._config["rms_norm_eps"],
        )
        return normalised, total

    def _gain(self, norm: str) -> str:
        return self._floats(f"{norm}.weight", self._weights[f"{norm}.weight"])

    def _linear(self, name: str, x: str) -> str:
        return self._product(name, x, self._weights[f"{name}.weight"])

    def _product(self, name: str, x: str, matrix: Array) -> str:
        if not self._quantised:
            return self._node("MatMul", name, x, self._floats(f"{name}.weight", matrix.T))
        packed, scales = _quantise(matrix)
        constants = self._constant(f"{name}.weight_Q4", packed), self._floats(f"{name}.weight_scales", scales)
        columns, depth = matrix.shape
        sizes: dict[str, Any] = {"K": depth, "N": columns, "bits": 4, "block_size": _BLOCK}
        return self._node("MatMulNBits", name, x, *constants, domain=_MICROSOFT, **sizes)

    def _node(
        self, operator: str, name: str, *inputs: str, more_outputs: list[str] | None = None, **attributes: Any
    ) -> str:
        self._graph.node.append(helper.make_node(operator, inputs, [name, *(more_outputs or [])], name, **attributes))
        return name

    def _floats(self, name: str, array: Array) -> str:
        return self._constant(name, array.astype(self._float_type))

    def _constant(self, name: str, array: Array) -> str:
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _edge(self, name: str, *shape: int | str) -> ValueInfoProto:
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(self._float_type))
        return helper.make_tensor_value_info(name, element_type, ["batch_size", *shape])
