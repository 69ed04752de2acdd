// The application's own passes, around the graph in interop.py.

override side: u32;

// float32 [1, 1, side, side]
@group(0) @binding(0) var<storage, read_write> heights: array<f32>;
// uint8 [1, 1, side, side]: four elements to a word, the first in its low byte
@group(0) @binding(1) var<storage> light: array<u32>;
@group(0) @binding(2) var picture: texture_storage_2d<rgba8unorm, write>;

// Ripples from two stones.
@compute @workgroup_size(8, 8)
fn ripple(@builtin(global_invocation_id) id: vec3u) {
  let place = vec2f(id.xy) / f32(side);
  let reach = vec2(distance(place, vec2(0.3, 0.4)), distance(place, vec2(0.7, 0.65)));
  heights[id.y * side + id.x] = dot(cos(60 * reach), exp(-3 * reach));
}

@compute @workgroup_size(8, 8)
fn paint(@builtin(global_invocation_id) id: vec3u) {
  let index = id.y * side + id.x;
  let brightness = unpack4x8unorm(light[index / 4])[index % 4];
  textureStore(picture, id.xy, vec4(mix(vec3(0.0, 0.1, 0.3), vec3(0.6, 1.0, 1.0), brightness), 1));
}
