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
 * Each tensor of the cache is [positions, key heads, 1, width].
 * @param {Checkpoint} checkpoint
 */
export function cacheLayout({ config, capacity }) {
  const shape = [capacity, config.num_key_value_heads, 1, config.hidden_size / config.num_attention_heads];
  const names = layers(config).flatMap((layer) => [`${layer}.keys`, `${layer}.values`]);
  return { names, descriptor: /** @type {MLOperandDescriptor} */ ({ dataType: "float32", shape }) };
}

/**
 * Goes from `tokens` and `positions`, of any one length, and the cache to the last token's `logits` and the new cache.
 * @param {MLContext} context
 * @param {Checkpoint} checkpoint
 */
export function buildGraph(context, checkpoint) {
  const { config, weights, capacity } = checkpoint;
  const { hidden_size: size, num_attention_heads: heads, num_key_value_heads: groups } = config;
  const width = size / heads;
  const builder = new MLGraphBuilder(context);
  /** @type {Record<string, MLOperand>} */
  const outputs = {};
  const tokens = builder.input("tokens", { dataType: "int32", shape: ["count"] });
  const places = builder.unsqueeze(builder.input("positions", { dataType: "int32", shape: ["count"] }), [1]);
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

  /** @type {(x: MLOperand, permutation: number[]) => MLOperand} */
  const permute = (x, permutation) => builder.transpose(x, { permutation });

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

  /** @type {(x: MLOperand, layer: string) => MLOperand} */
  function attend(x, layer) {
    /** @type {(part: string, heads: number) => MLOperand} gives [tokens, groups, heads in a group, width] */
    function project(part, heads) {
      const row = builder.constant({ dataType: "uint32", shape: [3] }, Uint32Array.of(groups, heads / groups, width));
      const shape = builder.concat([builder.shape(tokens), row], 0);
      return builder.reshapeDynamic(dense(x, `${layer}.self_attn.${part}_proj`), shape);
    }
    const query = permute(turn(project("q", heads)), [1, 2, 0, 3]);
    const keys = permute(remember(turn(project("k", groups)), `${layer}.keys`), [1, 2, 3, 0]);
    const values = permute(remember(project("v", groups), `${layer}.values`), [1, 2, 0, 3]);
    const scores = builder.linear(builder.matmul(query, keys), { alpha: width ** -0.5 });
    const mixed = builder.matmul(builder.softmax(builder.where(visible, scores, hidden), 3), values);
    const joined = builder.reshapeTo2d(permute(mixed, [2, 0, 1, 3]));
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
  const last = builder.gather(x, builder.constant({ dataType: "int32", shape: [1] }, Int32Array.of(-1)));
  return builder.build({ logits: dense(normalize(last, "model.norm"), TABLE), ...outputs });
}

/**
 * Returns a function that turns each pair of elements i and i + width / 2 of each head by its token's position.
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
  const positions = builder.unsqueeze(builder.cast(places, "float32"), [2, 3]);
  const angles = builder.mul(positions, builder.constant({ dataType: "float32", shape: [width] }, frequencies));
  const [cosine, sine] = [builder.cos(angles), builder.sin(angles)];
  return (/** @type {MLOperand} */ x) => {
    const partners = builder.concat(builder.split(x, 2, { axis: 3 }).toReversed(), 3);
    return builder.add(builder.mul(x, cosine), builder.mul(partners, sine));
  };
}
