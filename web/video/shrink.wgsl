// Before the network: scales the middle square of a frame into the input tensor.

override side: u32;

@group(0) @binding(0) var frame: texture_2d<f32>;
@group(0) @binding(1) var bilinear: sampler;
// uint8 [side, side, 4]: a pixel is a word, with red in its low byte.
@group(0) @binding(2) var<storage, read_write> pixels: array<u32>;

const TAPS = 3u; // each way, against aliasing

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (any(id.xy >= vec2(side))) {
    return;
  }
  let size = vec2f(textureDimensions(frame));
  var sum = vec4f();
  for (var tap = 0u; tap < TAPS * TAPS; tap++) {
    let place = (vec2f(id.xy * TAPS + vec2(tap % TAPS, tap / TAPS)) + 0.5) / f32(side * TAPS);
    sum += textureSampleLevel(frame, bilinear, 0.5 + (place - 0.5) * min(size.x, size.y) / size, 0);
  }
  pixels[id.y * side + id.x] = pack4x8unorm(sum / f32(TAPS * TAPS));
}
