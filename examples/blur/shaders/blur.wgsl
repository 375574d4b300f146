// One direction of a separable Gaussian blur. Run it across, then down.

struct Settings {
  direction : vec2f,
  radius : i32,
  sigma : f32,
}

@group(0) @binding(0) var edgeClamp : sampler;
@group(0) @binding(1) var<uniform> settings : Settings;
@group(1) @binding(0) var source : texture_2d<f32>;
@group(1) @binding(1) var destination : texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn blur(@builtin(global_invocation_id) id : vec3u) {
  let size = textureDimensions(destination);
  if (any(id.xy >= size)) {
    return;
  }
  let texel = 1.0 / vec2f(size);
  let centre = (vec2f(id.xy) + 0.5) * texel;

  var colour = vec4f();
  var total = 0.0;
  for (var tap = -settings.radius; tap <= settings.radius; tap++) {
    let offset = f32(tap);
    let weight = exp(-offset * offset / (2.0 * settings.sigma * settings.sigma));
    colour += weight * textureSampleLevel(source, edgeClamp, centre + offset * settings.direction * texel, 0.0);
    total += weight;
  }
  textureStore(destination, id.xy, colour / total);
}
