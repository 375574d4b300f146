// The area of each visible sprite that lies in the viewport, in the order of the visible list.

struct Sprite { corner: vec2i, size: vec2i }
struct VisibleList { count: u32, ids: array<u32> }

@group(0) @binding(0) var<uniform> viewport: vec4i;
@group(0) @binding(1) var<storage> sprites: array<Sprite>;
@group(0) @binding(2) var<storage> visible: VisibleList;
@group(0) @binding(3) var<storage, read_write> areas: array<i32>;

@compute @workgroup_size(32)
fn coverage(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= visible.count { return; }
    let sprite = sprites[visible.ids[id.x]];
    let extent = min(sprite.corner + sprite.size, viewport.zw) - max(sprite.corner, viewport.xy);
    areas[id.x] = extent.x * extent.y;
}
