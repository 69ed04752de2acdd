"""SmolLM2 in llama.cpp's Q4_0: one set of blocks and scales, as a GGUF file and as its like in ONNX."""

import json
from functools import partial
from pathlib import Path

import gguf
import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from examples.common import Array, model_file
from harness.models import language
from harness.models.catalog import cached

_BLOCK = 32
_OUTPUT_TABLE = "logits.weight"


def as_onnx(layers: int) -> Path:
    sources = [Path(__file__), Path(language.__file__)]
    return cached(f"smollm2-q4_0-{layers}", partial(_like_llama_cpp, layers), sources)


def _like_llama_cpp(layers: int) -> ModelProto:
    """Have the file ask for what llama.cpp does: 8-bit activations, one table, and only the last token's scores."""
    model = onnx.load(language.smollm2("q4", layers))
    graph = model.graph
    for scales in graph.initializer:
        if scales.name.endswith("_scales"):  # Q4_0 keeps them in float16.
            scales.raw_data = numpy_helper.to_array(scales).astype(np.float16).astype(np.float32).tobytes()
    for node in graph.node:
        if node.op_type == "MatMulNBits":
            node.attribute.append(helper.make_attribute("accuracy_level", 4))
    _embed_from_the_output_table(graph)
    _score_only_the_last_token(graph)
    return model


def _embed_from_the_output_table(graph: GraphProto) -> None:
    place, gather = next((place, node) for place, node in enumerate(graph.node) if node.name == "embedded")
    (table,) = (each for each in graph.initializer if each.name == gather.input[0])
    by_rows = _constant(graph, "embedded.shape", [table.dims[0], -1])
    graph.initializer.remove(table)
    parts = [f"{_OUTPUT_TABLE}_{part}" for part in ("Q4", "scales")]
    levels, scales = (f"{part}.rows" for part in parts)
    inputs = [levels, "input_ids", scales]
    gather.CopyFrom(
        helper.make_node("GatherBlockQuantized", inputs, ["embedded"], domain="com.microsoft", block_size=_BLOCK)
    )
    for part in parts:
        graph.node.insert(place, helper.make_node("Reshape", [part, by_rows], [f"{part}.rows"]))


def _score_only_the_last_token(graph: GraphProto) -> None:
    product: NodeProto = graph.node[-1]
    bounds = [
        _constant(graph, f"last.{name}", [value]) for name, value in {"start": -1, "end": 2**31 - 1, "axis": 1}.items()
    ]
    last = helper.make_node("Slice", [product.input[0], *bounds], ["last"])
    product.input[0] = "last"
    graph.node.insert(len(graph.node) - 1, last)
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1


def _constant(graph: GraphProto, name: str, values: list[int]) -> str:
    graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
    return name


def write_gguf(layers: int, path: Path) -> None:
    """Copy the weights from the ONNX file, with no second rounding."""
    config = json.loads(model_file(language.MODEL, "config.json").read_text())
    weights = {each.name: numpy_helper.to_array(each) for each in onnx.load(as_onnx(layers)).graph.initializer}
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, array in weights.items():
        module, _, kind = name.rpartition(".")
        if kind == "weight":
            writer.add_tensor(f"{names[module]}.weight", array)
        elif kind == "weight_Q4":
            rows = _blocks(array, weights[f"{module}.weight_scales"])
            if count := heads.get(module.rpartition(".")[2]):
                rows = _interleaved(rows, count)
            theirs = "token_embd" if module == "logits" else names[module]
            writer.add_tensor(f"{theirs}.weight", rows, raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer: gguf.GGUFWriter) -> None:
    """The benchmark passes tokens, but llama.cpp loads no model without one."""
    tokenizer = json.loads(model_file(language.MODEL, "tokenizer.json").read_text())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges(tokenizer["merges"])


def _blocks(packed: Array, scales: Array) -> Array:
    """In ONNX a byte holds two neighbours. In Q4_0, which puts the scale first, it holds one of each half block."""
    rows, blocks, _ = packed.shape
    levels = np.stack([packed & 15, packed >> 4], axis=-1).reshape(rows, blocks, 2, _BLOCK // 2)
    scale_bytes = scales.astype(np.float16).view(np.uint8).reshape(rows, blocks, 2)
    return np.concatenate([scale_bytes, levels[:, :, 0] | levels[:, :, 1] << 4], axis=-1).reshape(rows, -1)


def _interleaved(rows: Array, heads: int) -> Array:
    """llama.cpp's rotary embedding turns neighbours, where the checkpoint's pairs the two halves of a head."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
