// Exclusive prefix sum of u32, in three dispatches: scan_blocks, scan_totals, add_offsets.

override BLOCK: u32 = 128;
@id(7) override INCLUSIVE: bool = false;

@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
@group(0) @binding(2) var<storage, read_write> totals: array<u32>;

var<workgroup> window: array<u32, BLOCK>;

// Returns the sum of `value` over this lane and those before it.
fn scan_window(lane: u32, value: u32) -> u32 {
  var sum = value;
  for (var reach = 1u; reach < BLOCK; reach *= 2u) {
    window[lane] = sum;
    workgroupBarrier();
    if (lane >= reach) {
      sum += window[lane - reach];
    }
    workgroupBarrier();
  }
  return sum;
}

@compute @workgroup_size(BLOCK)
fn scan_blocks(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) block: vec3u) {
  let i = block.x * BLOCK + lane;
  let inside = i < arrayLength(&values);
  let value = select(0u, values[i], inside);
  let sum = scan_window(lane, value);
  if (inside) {
    sums[i] = select(sum - value, sum, INCLUSIVE);
  }
  if (lane == BLOCK - 1u) {
    totals[block.x] = sum;
  }
}

@compute @workgroup_size(1)
fn scan_totals() {
  var carry = 0u;
  for (var i = 0u; i < arrayLength(&totals); i++) {
    let total = totals[i];
    totals[i] = carry;
    carry += total;
  }
}

@compute @workgroup_size(BLOCK)
fn add_offsets(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) block: vec3u) {
  if (id.x < arrayLength(&sums)) {
    sums[id.x] += totals[block.x];
  }
}
