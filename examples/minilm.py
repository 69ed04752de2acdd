"""Rank sentences by how close their meaning is to a query's, with the MiniLM sentence encoder."""

from collections.abc import Sequence

import numpy as np

from webnn_py import MLContext, MLGraphBuilder, MLOperand

from .common import Array, Weights, command_line, load_weights, model_file, opened_context

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
LAYERS, HEADS, MAX_TOKENS = 6, 12, 256
_IGNORED = 1e4  # Taken off a padding token's attention score, it leaves a weight of exactly zero.


def load(model: str = MODEL) -> Weights:
    return load_weights(model, "MiniLM", f"encoder.layer.{LAYERS - 1}.output.LayerNorm.bias")


def network(builder: MLGraphBuilder, weights: Weights, batch: int, length: int) -> dict[str, MLOperand]:
    """Describe the way from `INPUTS`, each [batch, length], to `last_hidden_state`, [batch, length, 384]."""

    def dense(x: MLOperand, name: str) -> MLOperand:
        product = builder.matmul(x, builder.constant(weights[f"{name}.weight"].T), label=name)
        return builder.add(product, builder.constant(weights[f"{name}.bias"]))

    def normalize(x: MLOperand, name: str) -> MLOperand:
        scale, bias = (builder.constant(weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return builder.layer_normalization(x, scale=scale, bias=bias, axes=[2], epsilon=1e-12, label=name)

    def heads(x: MLOperand, name: str, permutation: list[int]) -> MLOperand:
        split = builder.reshape(dense(x, name), [batch, length, HEADS, x.shape[2] // HEADS])
        return builder.transpose(split, permutation=permutation)

    def attend(x: MLOperand, name: str) -> MLOperand:
        query = heads(x, f"{name}.query", [0, 2, 1, 3])
        scores = builder.matmul(query, heads(x, f"{name}.key", [0, 2, 3, 1]), label=name)
        scores = builder.add(builder.linear(scores, alpha=query.shape[3] ** -0.5), penalty)
        mixed = builder.matmul(builder.softmax(scores, 3), heads(x, f"{name}.value", [0, 2, 1, 3]), label=name)
        return builder.reshape(builder.transpose(mixed, permutation=[0, 2, 1, 3]), x.shape)

    def table(name: str, rows: int | None = None) -> MLOperand:
        return builder.constant(weights[f"embeddings.{name}_embeddings.weight"][:rows])

    ids, mask, types = (builder.input(name, data_type="int64", shape=[batch, length]) for name in INPUTS)
    kept = builder.reshape(builder.cast(mask, "float32"), [batch, 1, 1, length])
    penalty = builder.linear(kept, alpha=_IGNORED, beta=-_IGNORED)

    x = builder.add(builder.gather(table("word"), ids), builder.gather(table("token_type"), types))
    x = normalize(builder.add(x, table("position", length)), "embeddings")
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        y = dense(attend(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
        x = normalize(builder.add(y, x), f"{layer}.attention.output")
        y = dense(builder.gelu(dense(x, f"{layer}.intermediate.dense")), f"{layer}.output.dense")
        x = normalize(builder.add(y, x), f"{layer}.output")
    return {"last_hidden_state": x}


def tokenize(sentences: Sequence[str], model: str = MODEL) -> dict[str, Array]:
    """Return the network's inputs, padded to the longest sentence."""
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(model_file(model, "tokenizer.json")).compile()
    encodings = tokenizer.encode_batch(sentences, padding=Padding(), truncation=Truncation(MAX_TOKENS))
    table = np.array([(each.ids, each.attention_mask, each.type_ids) for each in encodings], np.int64)
    return dict(zip(INPUTS, table.swapaxes(0, 1), strict=True))


def embed(context: MLContext, weights: Weights, tokens: dict[str, Array]) -> Array:
    """Return a unit vector for each sentence: the direction of the mean of its tokens' states."""
    builder = MLGraphBuilder(context)
    graph = builder.build(network(builder, weights, *tokens["input_ids"].shape))
    states = context.compute(graph, tokens)["last_hidden_state"]
    sums = np.sum(states, axis=1, where=tokens["attention_mask"][..., np.newaxis] == 1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__, MODEL)
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+", metavar="sentence")
    options = parser.parse_args(arguments)
    with opened_context(options) as context:
        tokens = tokenize([options.query, *options.sentences], options.model)
        query, *vectors = embed(context, load(options.model), tokens)
    for similarity, sentence in sorted(zip(vectors @ query, options.sentences, strict=True), reverse=True):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
