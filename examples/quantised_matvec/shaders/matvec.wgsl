// y = W x. One workgroup reduces one row.
enable f16;
#include "blocks.h"

@group(0) @binding(0) var<storage, read> weights: array<Block>;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

var<workgroup> partial: array<f32, WG_SIZE>;

@compute @workgroup_size(WG_SIZE)
fn main(@builtin(workgroup_id) row: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let blocks = arrayLength(&x) / BLOCK_SIZE;
    var sum = 0.0;
    for (var b = lane; b < blocks; b += WG_SIZE) {
        let block = &weights[row.x * blocks + b];
        var dot_product = 0.0;
        for (var i = 0u; i < BLOCK_SIZE; i++) {
            dot_product += dequantise((*block).quants[i / PER_WORD], i % PER_WORD) * x[b * BLOCK_SIZE + i];
        }
        sum += f32((*block).scale) * dot_product;
    }
    partial[lane] = sum;
    for (var span = WG_SIZE / 2u; span > 0u; span /= 2u) {
        workgroupBarrier();
        if (lane < span) {
            partial[lane] += partial[lane + span];
        }
    }
    if (lane == 0u) {
        y[row.x] = partial[0];
    }
}
