// A Llama decoder in standard WebNN calls: a graph that reads some tokens, adds them to a cache and scores the next.

/**
 * @typedef {Record<"hidden_size" | "num_attention_heads" | "num_key_value_heads" | "num_hidden_layers" |
 *   "rms_norm_eps" | "rope_theta" | "vocab_size", number>} Config
 * @typedef {{config: Config, weights: Map<string, MLTensor[]>, capacity: number}} Checkpoint
 */

const TABLE = "model.embed_tokens";
const IN_A_LAYER = [
  ...["input", "post_attention"].map((name) => `${name}_layernorm`),
  ...["q", "k", "v", "o"].map((name) => `self_attn.${name}_proj`),
  ...["gate", "up", "down"].map((name) => `mlp.${name}_proj`),
];

/** @param {Config} config */
const layers = (config) => Array.from({ length: config.num_hidden_layers }, (_, index) => `model.layers.${index}`);

/** @param {Config} config */
export function weightNames(config) {
  return [TABLE, "model.norm", ...layers(config).flatMap((layer) => IN_A_LAYER.map((name) => `${layer}.${name}`))];
}

/**
 * Each tensor of the cache is [positions, key heads, width].
 * @param {Checkpoint} checkpoint
 */
export function cacheLayout({ config, capacity }) {
  const shape = [capacity, config.num_key_value_heads, config.hidden_size / config.num_attention_heads];
  const names = layers(config).flatMap((layer) => [`${layer}.keys`, `${layer}.values`]);
  return { names, descriptor: /** @type {MLOperandDescriptor} */ ({ dataType: "float32", shape }) };
}

/**
 * Goes from `tokens` and `positions`, each [count], and the cache to the last token's `logits` and the new cache.
 * @param {MLContext} context
 * @param {Checkpoint} checkpoint
 * @param {number} count
 */
export function buildGraph(context, checkpoint, count) {
  const { config, weights, capacity } = checkpoint;
  const { hidden_size: size, num_attention_heads: heads, num_key_value_heads: groups } = config;
  const width = size / heads;
  const builder = new MLGraphBuilder(context);
  /** @type {Record<string, MLOperand>} */
  const outputs = {};
  const tokens = builder.input("tokens", { dataType: "int32", shape: [count] });
  const places = builder.reshape(builder.input("positions", { dataType: "int32", shape: [count] }), [count, 1]);
  const slots = builder.constant({ dataType: "int32", shape: [capacity] }, Int32Array.from(Array(capacity).keys()));
  const visible = builder.lesserOrEqual(slots, places);
  const turn = rotaryEmbedding(builder, places, width, config.rope_theta);
  const epsilon = builder.constant("float32", config.rms_norm_eps);
  const hidden = builder.constant("float32", -Infinity);

  /** @param {string} name */
  function weight(name) {
    const [values, scales, zeroPoints] = (weights.get(name) ?? []).map((tensor) => builder.constant(tensor));
    if (!values) throw new Error(`${name} was not uploaded`);
    return scales && zeroPoints ? builder.dequantizeLinear(values, scales, zeroPoints) : values;
  }

  /** @type {(x: MLOperand, name: string) => MLOperand} */
  const dense = (x, name) => builder.gemm(x, weight(name), { bTranspose: true, label: name });

  /** @type {(x: MLOperand, name: string) => MLOperand} */
  function normalize(x, name) {
    const meanSquare = builder.reduceMean(builder.mul(x, x), { axes: [1], keepDimensions: true });
    return builder.mul(builder.div(x, builder.sqrt(builder.add(meanSquare, epsilon))), weight(name));
  }

  /** @type {(x: MLOperand, name: string) => MLOperand} */
  function remember(x, name) {
    outputs[name] = builder.scatterND(builder.input(name, cacheLayout(checkpoint).descriptor), places, x);
    return outputs[name];
  }

  /** @type {(x: MLOperand, permutation: number[]) => MLOperand} splits the heads into groups, then transposes */
  function grouped(x, permutation) {
    const [length = 0, ownHeads = 0] = x.shape;
    return builder.transpose(builder.reshape(x, [length, groups, ownHeads / groups, width]), { permutation });
  }

  /** @type {(x: MLOperand, layer: string) => MLOperand} */
  function attend(x, layer) {
    /** @type {(part: string, heads: number) => MLOperand} */
    const project = (part, heads) =>
      builder.reshape(dense(x, `${layer}.self_attn.${part}_proj`), [count, heads, width]);
    const query = grouped(turn(project("q", heads)), [1, 2, 0, 3]);
    const keys = grouped(remember(turn(project("k", groups)), `${layer}.keys`), [1, 2, 3, 0]);
    const values = grouped(remember(project("v", groups), `${layer}.values`), [1, 2, 0, 3]);
    const scores = builder.linear(builder.matmul(query, keys), { alpha: width ** -0.5 });
    const mixed = builder.matmul(builder.softmax(builder.where(visible, scores, hidden), 3), values);
    const joined = builder.reshape(builder.transpose(mixed, { permutation: [2, 0, 1, 3] }), [count, size]);
    return dense(joined, `${layer}.self_attn.o_proj`);
  }

  /** @type {(x: MLOperand, layer: string) => MLOperand} */
  function feedForward(x, layer) {
    const gate = dense(x, `${layer}.mlp.gate_proj`);
    const opened = builder.mul(gate, builder.sigmoid(gate));
    return dense(builder.mul(opened, dense(x, `${layer}.mlp.up_proj`)), `${layer}.mlp.down_proj`);
  }

  let x = builder.gather(weight(TABLE), tokens);
  for (const layer of layers(config)) {
    x = builder.add(x, attend(normalize(x, `${layer}.input_layernorm`), layer));
    x = builder.add(x, feedForward(normalize(x, `${layer}.post_attention_layernorm`), layer));
  }
  const last = builder.slice(x, [count - 1, 0], [1, size]);
  return builder.build({ logits: dense(normalize(last, "model.norm"), TABLE), ...outputs });
}

/**
 * Returns a function that turns each pair of elements i and i + width / 2 of [tokens, heads, width] by its position.
 * @param {MLGraphBuilder} builder
 * @param {MLOperand} places [tokens, 1]
 * @param {number} width
 * @param {number} base
 */
function rotaryEmbedding(builder, places, width, base) {
  const half = width / 2;
  // With the first half's angles negated, each element takes its partner times the sine.
  const frequencies = Float32Array.from(
    { length: width },
    (_, i) => (i < half ? -1 : 1) * base ** (-(i % half) / half),
  );
  const positions = builder.reshape(builder.cast(places, "float32"), [...places.shape, 1, 1]);
  const angles = builder.mul(positions, builder.constant({ dataType: "float32", shape: [2, half] }, frequencies));
  const [cosine, sine] = [builder.cos(angles), builder.sin(angles)];
  return (/** @type {MLOperand} */ x) => {
    const halves = builder.reshape(x, [...x.shape.slice(0, 2), 2, half]);
    const partners = builder.reverse(halves, { axes: [2] });
    return builder.reshape(builder.add(builder.mul(halves, cosine), builder.mul(partners, sine)), x.shape);
  };
}
