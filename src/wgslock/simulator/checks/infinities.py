"""Tells whether a variable holds an infinity or a NaN, which a product with zero would not discard."""

import numpy as np

from wgslock.simulator.core import texels
from wgslock.simulator.core.memory import Memory, ThreadMemory, WorkgroupMemory
from wgslock.wgsl import types
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.numerics.values import Array


def holds_infinity(memory: Memory) -> bool:
    type_ = memory.variable.type
    if memory.resource and memory.resource.texture:
        return not np.isfinite(memory.data.view(texels.channel_dtype(memory.resource.texture))).all()
    if isinstance(memory, ThreadMemory) and not types.component(type_):
        return False  # its structs do not lie in WGSL's layout
    one_copy = memory.size + 3 & ~3 if isinstance(memory, WorkgroupMemory) else len(memory.data) // memory.slices
    return _in_values(type_, memory.data.reshape(-1, one_copy))


def _in_values(type_: types.Type, rows: Array) -> bool:
    """Each row holds the bytes of one value."""
    if scalar := types.component(type_):
        return scalar in (types.F32, types.F16) and not np.isfinite(np.ascontiguousarray(rows).view(scalar.dtype)).all()
    if isinstance(type_, types.Structure):
        starts = [offset for _, offset, _ in layout_of(type_).fields]
        ends = [*starts[1:], None]
        return any(_in_values(field.type, rows[:, a:b]) for field, a, b in zip(type_.fields, starts, ends, strict=True))
    if isinstance(type_, types.Array):
        stride = layout_of(type_).stride
        count = type_.count or rows.shape[1] // stride
        return _in_values(type_.element, rows[:, : count * stride].reshape(-1, stride))
    return False
