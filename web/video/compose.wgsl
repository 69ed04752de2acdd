// After the network: draws the frame, the overlay tensor over it, and the best class's caption over that.

override side: u32;
override caption_width: i32;
override caption_height: i32;
override caption_margin: i32;

@group(0) @binding(0) var frame: texture_2d<f32>;
@group(0) @binding(1) var bilinear: sampler;
@group(0) @binding(2) var captions: texture_2d<f32>;
@group(0) @binding(3) var<storage> overlay: array<u32>;
@group(0) @binding(4) var<storage> best: i32;

struct Point {
  @builtin(position) position: vec4f,
  @location(0) place: vec2f, // from 0 to 1 across the canvas
}

@vertex
fn cover(@builtin(vertex_index) index: u32) -> Point {
  let place = 2 * vec2f(vec2(index & 1, index >> 1));
  return Point(vec4(2 * place.x - 1, 1 - 2 * place.y, 0, 1), place);
}

fn caption(position: vec2i) -> vec4f {
  let cell = vec2(caption_width, caption_height);
  let inside = position - caption_margin;
  if (any(inside < vec2(0)) || any(inside >= cell)) {
    return vec4f();
  }
  let columns = i32(textureDimensions(captions).x) / cell.x;
  return textureLoad(captions, vec2(best % columns, best / columns) * cell + inside, 0);
}

@fragment
fn paint(point: Point) -> @location(0) vec4f {
  let size = vec2f(textureDimensions(frame));
  let video = textureSample(frame, bilinear, 0.5 + (point.place - 0.5) * min(size.x, size.y) / size);
  let cell = vec2u(point.place * f32(side));
  let tint = unpack4x8unorm(overlay[cell.y * side + cell.x]);
  let label = caption(vec2i(point.position.xy));
  return vec4(mix(mix(video.rgb, tint.rgb, tint.a), label.rgb, label.a), 1);
}
