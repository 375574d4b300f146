"""A short test that an adapter must pass before anything that it computes is believed."""

import struct

from wgslock.gpu.adapters import Target
from wgslock.gpu.device import COPY_SRC, STORAGE, Device
from wgslock.read.profiles import BUILT_IN

_ROUNDS = 70_000  # Mesa 22.3 silently ends a shader's loops after 65,535 iterations
_SHADER = """
@group(0) @binding(0) var<storage, read_write> words: array<u32, 4>;
var<workgroup> shared_words: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
  shared_words[lane] = lane * words[0];
  workgroupBarrier();
  if (lane == 0u) {
    var sum = 0u;
    for (var i = 0u; i < 64u; i++) { sum += shared_words[i]; }
    words[1] = sum;
    var state = 1u;
    let rounds = words[0];
    for (var i = 0u; i < rounds; i++) { state = (state * 1664525u + i) ^ (state >> 9u); }
    words[2] = state;
  }
}
"""


def defect(target: Target) -> str:
    """How an adapter fails, in words; empty if it passes."""
    device = Device(target, BUILT_IN["minimal"])
    gpu = device.handle
    pipeline = gpu.create_compute_pipeline(layout="auto", compute={"module": gpu.create_shader_module(code=_SHADER)})
    words = device.buffer(16, STORAGE | COPY_SRC, struct.pack("<4I", _ROUNDS, 0, 0, 0))
    entries = [{"binding": 0, "resource": {"buffer": words}}]
    encoder = gpu.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, gpu.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries))
    work.dispatch_workgroups(1)
    work.end()
    device.queue.submit([encoder.finish()])
    _, total, got, _ = struct.unpack("<4I", device.queue.read_buffer(words))
    state = 1
    for at in range(_ROUNDS):
        state = ((state * 1664525 + at) & 0xFFFFFFFF) ^ (state >> 9)
    if total != _ROUNDS * sum(range(64)):
        return "in the self-check it got a sum through workgroup memory wrong"
    return "" if got == state else f"in the self-check it got a loop of {_ROUNDS:,} iterations wrong"
