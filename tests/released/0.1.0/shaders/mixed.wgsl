struct Point { at: vec3f, tag: u32, weight: f32 }
override STEP: u32;
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> view: vec2i;
@group(0) @binding(3) var<storage, read_write> points: array<Point>;

@compute @workgroup_size(STEP)
fn copy(@builtin(local_invocation_index) lane: u32) {
  for (var i = lane; i < arrayLength(&y); i += STEP) { y[i] = x[view.x + i32(i) * view.y]; }
}

@compute @workgroup_size(1)
fn shift(@builtin(workgroup_id) id: vec3u) { points[id.x].at += 0.1; }
