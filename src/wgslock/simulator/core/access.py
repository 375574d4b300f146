"""Loads and stores of whole values. Each comes to accesses of scalars, which the watchers see."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from wgslock.simulator.core import masks
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.memory import Access, Memory, Mode, Stray
from wgslock.wgsl import tree, types
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.numerics.values import Array, Value

# Both take offsets in units of the type's smallest scalar, and the mask of the threads whose indexes are in range.
Loader = Callable[[Frame, Memory, Array, Array], Value]
Storer = Callable[[Frame, Memory, Array, Array, Value], None]
_BOOL, _WORD = np.dtype(bool), np.dtype(np.uint32)


def unit_of(type_: types.Type) -> int:
    """The size of the smallest scalar in a type."""
    if scalar := types.component(type_):
        return scalar.size
    return min((part.size for part in types.parts(type_) if isinstance(part, types.Scalar)), default=4)


def in_range(frame: Frame, strays: tuple[Stray, ...]) -> Array:
    mask = frame.mask
    for stray in strays:
        mask = masks.without(mask, stray.threads)
    return mask


def read(frame: Frame, node: tree.Node, memory: Memory, offsets: Array, mask: Array, dtype: np.dtype[Any]) -> Value:
    frame.machine.clock += 1
    stored = _WORD if dtype is _BOOL else dtype
    value = memory.read(offsets, stored)
    if dtype is _BOOL:
        value = value != 0
    if mask is not frame.mask:
        value = np.where(mask, value, dtype.type(0))
    if memory.watchers:
        access = Access(node, memory, offsets, stored.itemsize, mask, Mode.READ, frame.batch, frame.machine.clock)
        for watcher in memory.watchers:
            value = watcher.load(access, value)
    return value


def write(
    frame: Frame, node: tree.Node, memory: Memory, offsets: Array, mask: Array, dtype: np.dtype[Any], value: Value
) -> None:
    frame.machine.clock += 1
    stored = _WORD if dtype is _BOOL else dtype
    if type(value) is np.ndarray:
        value = value.astype(stored, copy=False)
    if memory.watchers:
        access = Access(node, memory, offsets, stored.itemsize, mask, Mode.WRITE, frame.batch, frame.machine.clock)
        for watcher in memory.watchers:
            value = watcher.store(access, value)
    memory.write(offsets, value.astype(stored, copy=False), mask)
    if memory.resource:
        note_write(frame, mask)


def note_write(frame: Frame, mask: Array) -> None:
    batch = frame.batch
    if batch.wrote is not masks.ALL:
        batch.wrote = mask if mask is masks.ALL else batch.wrote | masks.workgroups_in(mask)


def _scalars(type_: types.Type, unit: int, places: Array) -> Any:
    """The offsets of a value's scalars in its own shape, with their dtype and the shift from `unit` to their size.

    For a struct, it is a list of those.
    """
    layout = layout_of(type_)
    match type_:
        case types.Structure():
            return [
                _scalars(field.type, unit, places + offset // unit)
                for field, (_, offset, _) in zip(type_.fields, layout.fields, strict=True)
            ]
        case types.Vector() | types.Matrix() | types.Array():
            return _scalars(type_.element, unit, places[..., None] + np.arange(type_.count) * (layout.stride // unit))
        case types.SubgroupMatrix():
            return _scalars(types.Array(types.Array(type_.element, type_.rows), type_.columns), unit, places)
    scalar = types.component(type_)
    assert scalar
    return places[..., None, None], np.dtype(scalar.dtype), (scalar.size // unit).bit_length() - 1


@lru_cache(maxsize=256)
def _scalars_of(type_: types.Type) -> Any:
    return _scalars(type_, unit_of(type_), np.zeros((), np.intp))


def _load(node: tree.Node, part: Any, frame: Frame, memory: Memory, offsets: Array, mask: Array) -> Value:
    if type(part) is list:
        return tuple(_load(node, field, frame, memory, offsets, mask) for field in part)
    places, dtype, shift = part
    return read(frame, node, memory, (offsets + places) >> shift if shift else offsets + places, mask, dtype)


def _store(node: tree.Node, part: Any, frame: Frame, memory: Memory, offsets: Array, mask: Array, value: Value) -> None:
    if type(part) is list:
        for field, field_value in zip(part, value, strict=True):
            _store(node, field, frame, memory, offsets, mask, field_value)
        return
    places, dtype, shift = part
    write(frame, node, memory, (offsets + places) >> shift if shift else offsets + places, mask, dtype, value)


def loader(node: tree.Node, type_: types.Type) -> Loader:
    if isinstance(type_, types.Scalar):
        dtype = np.dtype(type_.dtype)
        return lambda frame, memory, offsets, mask: read(frame, node, memory, offsets, mask, dtype)
    return partial(_load, node, _scalars_of(type_))


def storer(node: tree.Node, type_: types.Type) -> Storer:
    if isinstance(type_, types.Scalar):
        dtype = np.dtype(type_.dtype)
        return lambda frame, memory, offsets, mask, value: write(frame, node, memory, offsets, mask, dtype, value)
    return partial(_store, node, _scalars_of(type_))
