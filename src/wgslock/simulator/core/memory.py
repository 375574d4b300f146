"""The memory of variables, and one access to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Array

if TYPE_CHECKING:
    from wgslock.simulator.core.frame import Batch
    from wgslock.simulator.core.hooks import Watcher


@dataclass(eq=False)
class Resource:
    """A buffer or a texture, which lasts from pass to pass."""

    name: str
    data: Array  # bytes
    size: int  # how many of them are the tensor's; the rest round it up to a word
    written: bool = True  # whether it starts with contents that a shader may rely on
    bounds_checked: bool = True
    texture: str | None = None  # its format
    extent: tuple[int, int, int] = (0, 0, 0)  # a texture's width, height, and depth or number of layers


class Memory:
    """The bytes of a variable that all workgroups share. An offset counts scalars of the size that is accessed."""

    smaller_levels: Sequence["Memory"] = ()  # a texture's mip levels after the first
    slices = 1  # in a stack, it holds the variable of each slice in turn

    def __init__(self, variable: tree.Variable, data: Array, resource: Resource | None = None, start: int = 0) -> None:
        self.variable, self.data, self.size = variable, data, len(data)
        self.resource, self.start = resource, start  # `start` is where `data` lies in the resource
        self.watchers: list[Watcher] = []

    def locate(self, offsets: Array, width: int) -> Array:
        """Where each thread's scalars of `width` bytes lie in `data`."""
        return offsets

    def read(self, offsets: Array, dtype: np.dtype[Any]) -> Array:
        return self.data.view(dtype).take(self.locate(offsets, dtype.itemsize))

    def write(self, offsets: Array, value: Array, mask: Array) -> None:
        scatter(self.data.view(value.dtype), self.locate(offsets, value.itemsize), value, mask)


class WorkgroupMemory(Memory):
    """One copy of a variable for each workgroup of a batch."""

    def __init__(self, variable: tree.Variable, size: int, workgroups: int) -> None:
        self._stride = size + 3 & ~3
        super().__init__(variable, np.zeros(workgroups * self._stride, np.uint8))
        self.size, self._rows = size, np.arange(workgroups)[:, None]

    def locate(self, offsets: Array, width: int) -> Array:
        return offsets if len(self._rows) == 1 else offsets + self._rows * (self._stride // width)

    def read(self, offsets: Array, dtype: np.dtype[Any]) -> Array:
        if offsets.shape[-2] > 1 or len(self._rows) == 1:
            return super().read(offsets, dtype)
        # Every workgroup reads the same offsets of its own copy, which spares an address for each thread.
        found = self.data.view(dtype).reshape(len(self._rows), -1).take(offsets[..., 0, :], 1)
        return found if found.ndim == 2 else found.transpose(*range(1, found.ndim - 1), 0, -1)


class ThreadMemory(Memory):
    """One copy of a variable for each thread. The copies of a scalar lie side by side."""

    def __init__(self, variable: tree.Variable, size: int, shape: tuple[int, int]) -> None:
        self._shape, self._threads = shape, shape[0] * shape[1]
        super().__init__(variable, np.zeros((size + 3 & ~3) * self._threads, np.uint8))
        self.size = size

    def locate(self, offsets: Array, width: int) -> Array:
        return offsets * self._threads + np.arange(self._threads).reshape(self._shape)  # type: ignore[no-any-return]

    def read(self, offsets: Array, dtype: np.dtype[Any]) -> Array:
        if offsets.shape[-2:] != (1, 1):
            return super().read(offsets, dtype)
        return self.data.view(dtype).reshape(-1, *self._shape).take(offsets[..., 0, 0], 0)

    def write(self, offsets: Array, value: Array, mask: Array) -> None:
        if offsets.shape[-2:] != (1, 1):
            super().write(offsets, value, mask)
            return
        copies, at = self.data.view(value.dtype).reshape(-1, *self._shape), offsets[..., 0, 0]
        copies[at] = value if mask.size == 1 and mask else np.where(mask, value, copies[at])


def scatter(target: Array, places: Array, value: Array, mask: Array) -> None:
    """`target[places] = value`, for the active threads."""
    if mask.size == 1:
        if not mask:
            return
        target[places if places.shape == value.shape else _expanded(places, np.broadcast(places, value).shape)] = value
        return
    shape = np.broadcast(places, value, mask).shape
    active = _expanded(mask, shape)
    target[_expanded(places, shape)[active]] = _expanded(value, shape)[active]


def _expanded(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


class Mode(Enum):
    READ = "reads"
    WRITE = "writes"
    UPDATE = "updates"  # an atomic read-modify-write


class Access(NamedTuple):
    """Threads of one batch access scalars of one size, at one place in the shader."""

    node: tree.Node
    memory: Memory
    offsets: Array
    width: int  # of a scalar, in bytes
    mask: Array
    mode: Mode
    batch: "Batch"
    clock: int  # numbers the events of a run, the same in each execution that is scheduled alike


class Stray(NamedTuple):
    """Threads whose index is out of range. Their reads give zero, and their writes are dropped."""

    node: tree.Expression
    threads: Array  # a mask
    position: Array  # the index; for a texture, a vector of coordinates
    limit: Array | int


class Address(NamedTuple):
    memory: Memory
    offsets: Array  # in bytes
    strays: tuple[Stray, ...]
    end: Array | int  # of the bytes that a runtime-sized array may take
