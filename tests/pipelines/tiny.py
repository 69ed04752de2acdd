"""A tiny hub folder for each kind of pipeline, with seeded weights and a token for each byte."""

import json

import numpy as np
import onnx

from examples.common import load_weights
from harness.models import tiny_chat
from harness.models.hub import write_json
from harness.models.language import LlamaWriter
from tests.onnx.small_models import parse

LABELS = {"id2label": {str(number): f"label {number}" for number in range(7)}}
TOKENIZER = {"pad_token": tiny_chat.MARKS[0], "eos_token": tiny_chat.MARKS[2], "model_max_length": 24}
MARKS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}


def seeded(**shapes):
    random = np.random.default_rng(0)
    return {name: random.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}


def with_tokenizer(folder, **files):
    tiny_chat.write(folder)
    write_json(folder, tokenizer_config=TOKENIZER, **files)


def llama(folder):
    with_tokenizer(folder, generation_config=MARKS)
    config = json.loads((folder / "config.json").read_text()) | {"max_position_embeddings": 48, "num_hidden_layers": 1}
    write_json(folder, config=config)
    weights = load_weights(str(folder), "Llama", "model.embed_tokens.weight")
    onnx.save(LlamaWriter(config, weights, "float32", quantised=True).model(), folder / "onnx/model_q4.onnx")


def bert(folder):
    """One layer of attention, which both embeds and classifies."""
    with_tokenizer(folder, config={"model_type": "bert", "max_position_embeddings": 24, **LABELS})
    text = """(int64[batch_size, sequence_length] input_ids, int64[batch_size, sequence_length] attention_mask)
    => (float[batch_size, sequence_length, 8] last_hidden_state, float[batch_size, 7] logits)
    <int64[1] one = {1}, int64 first = {0}> {
        x = Gather(table, input_ids)
        keys = Transpose<perm = [0, 2, 1]>(x)
        scores = MatMul(x, keys)
        mask = Cast<to = 1>(attention_mask)
        rows = Unsqueeze(mask, one)
        bias = Log(rows)
        masked = Add(scores, bias)
        odds = Softmax(masked)
        last_hidden_state = MatMul(odds, x)
        pooled = Gather<axis = 1>(last_hidden_state, first)
        logits = MatMul(pooled, head)
    }"""
    onnx.save(parse(text, **seeded(table=(259, 8), head=(8, 7))), folder / "onnx/model.onnx")


def vit(folder):
    processor = {"image_processor_type": "ViTImageProcessor", "do_resize": True, "size": {"height": 16, "width": 16}}
    processor |= {"do_rescale": True, "rescale_factor": 1 / 255}
    write_json(folder, config={"model_type": "vit", **LABELS}, preprocessor_config=processor)
    text = """(float[batch_size, num_channels, height, width] pixel_values) => (float[batch_size, 7] logits) {
        patches = Conv<strides = [8, 8]>(pixel_values, filters)
        bent = Tanh(patches)
        flat = Flatten(bent)
        logits = MatMul(flat, head)
    }"""
    onnx.save(parse(text, **seeded(filters=(4, 3, 8, 8), head=(16, 7))), folder / "onnx/model.onnx")


def whisper(folder):
    """The decoder is merged as Optimum's are: its first step makes the encoder's cache, and the others give none."""
    config = {"model_type": "whisper", "is_encoder_decoder": True, "d_model": 8, "decoder_start_token_id": 1, **MARKS}
    config |= {"decoder_layers": 1, "encoder_layers": 1, "decoder_attention_heads": 1, "encoder_attention_heads": 1}
    config |= {"max_source_positions": 10, "max_target_positions": 16}
    processor = {"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 8, "sampling_rate": 16000}
    processor |= {"chunk_length": 1, "hop_length": 160, "n_fft": 400, "n_samples": 16000, "nb_max_frames": 100}
    generation = {"decoder_start_token_id": 1, "is_multilingual": False, "no_timestamps_token_id": 258, **MARKS}
    with_tokenizer(folder, config=config, preprocessor_config=processor, generation_config=generation)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["added_tokens"].append(tokenizer["added_tokens"][0] | {"id": 258, "content": "<|notimestamps|>"})
    write_json(folder, tokenizer=tokenizer, tokenizer_config=TOKENIZER | {"tokenizer_class": "WhisperTokenizer"})

    text = """(float[batch_size, feature_size, frames] input_features) => (float[batch_size, 10, 8] last_hidden_state) {
        heard = Conv<strides = [10]>(input_features, filters)
        last_hidden_state = Transpose<perm = [0, 2, 1]>(heard)
    }"""
    onnx.save(parse(text, **seeded(filters=(8, 8, 10))), folder / "onnx/encoder_model.onnx")

    def caches(prefix, own, heard):
        lengths = {"decoder": own, "encoder": heard}
        return ", ".join(
            f'float[batch_size, 1, {length}, 8] "{prefix}.0.{side}.{part}"'
            for side, length in lengths.items()
            for part in ("key", "value")
        )

    text = f"""(int64[batch_size, new] input_ids, float[batch_size, heard, 8] encoder_hidden_states,
        {caches("past_key_values", "past", "past_heard")}, bool[1] use_cache_branch)
    => (float[batch_size, new, 259] logits, {caches("present", "total", "present_heard")})
    <int64[1] one = {{1}}> {{
        embedded = Gather(table, input_ids)
        x = Unsqueeze(embedded, one)
        y = Sin(x)
        "present.0.decoder.key", "present.0.decoder.value", "present.0.encoder.key", "present.0.encoder.value",
        keys, values = If(use_cache_branch) <
            then_branch = later () => (float[] a, float[] b, float[] c, float[] d, float[] e, float[] f) {{
                a = Concat<axis = 2>("past_key_values.0.decoder.key", x)
                b = Concat<axis = 2>("past_key_values.0.decoder.value", y)
                c = Identity(nothing)
                d = Identity(nothing)
                e = Identity("past_key_values.0.encoder.key")
                f = Identity("past_key_values.0.encoder.value")
            }},
            else_branch = first () => (float[] g, float[] h, float[] i, float[] j, float[] k, float[] l) {{
                g = Identity(x)
                h = Identity(y)
                i = Unsqueeze(encoder_hidden_states, one)
                j = Sin(i)
                k = Identity(i)
                l = Identity(j)
            }}>
        {attention("own", "x", '"present.0.decoder.key"', '"present.0.decoder.value"')}
        {attention("crossed", "own", "keys", "values")}
        mixed = Add(own, crossed)
        squeezed = Squeeze(mixed, one)
        logits = MatMul(squeezed, head)
    }}"""
    weights = seeded(table=(259, 8), head=(8, 259), nothing=(0, 1, 1, 8))
    weights["head"][:, tiny_chat.encode("abcdefghijklmnopqrstuvwxyz")] *= 10
    model = parse(text, **weights)
    for branch in model.graph.node[3].attribute:
        for output in branch.g.output:
            output.type.tensor_type.ClearField("shape")
    onnx.save(model, folder / "onnx/decoder_model_merged.onnx")


def attention(name, query, keys, values):
    return f"""{name}_keys = Transpose<perm = [0, 1, 3, 2]>({keys})
        {name}_scores = MatMul({query}, {name}_keys)
        {name}_odds = Softmax({name}_scores)
        {name} = MatMul({name}_odds, {values})"""
