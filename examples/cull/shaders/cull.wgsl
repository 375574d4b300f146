// Appends the sprites that touch the viewport to a list, and sizes the dispatch that measures them.

struct Sprite { corner: vec2i, size: vec2i }
struct DispatchArgs { x: atomic<u32>, y: u32, z: u32 }
struct VisibleList { count: atomic<u32>, ids: array<u32> }

@group(0) @binding(0) var<uniform> viewport: vec4i; // left, top, right, bottom
@group(0) @binding(1) var<storage> sprites: array<Sprite>;
@group(0) @binding(2) var<storage, read_write> visible: VisibleList;
@group(0) @binding(3) var<storage, read_write> next_dispatch: DispatchArgs;

@compute @workgroup_size(64)
fn cull(@builtin(global_invocation_id) id: vec3u) {
    if id.x == 0u {
        next_dispatch.y = 1u;
        next_dispatch.z = 1u;
    }
    if id.x >= arrayLength(&sprites) { return; }
    let sprite = sprites[id.x];
    if all(sprite.corner < viewport.zw) && all(sprite.corner + sprite.size > viewport.xy) {
        let slot = atomicAdd(&visible.count, 1u);
        visible.ids[slot] = id.x;
        atomicMax(&next_dispatch.x, slot / 32u + 1u);
    }
}
