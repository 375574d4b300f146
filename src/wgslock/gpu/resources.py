"""A tensor in device memory: a buffer with its guard, or a texture."""

from typing import Any

import numpy as np

from wgslock.data.poison import FILLS
from wgslock.data.storage import Array
from wgslock.gpu.device import COPY_SRC, INDIRECT, STORAGE, UNIFORM, Device
from wgslock.gpu.textures import DeviceTexture
from wgslock.model.plan import Binding, Tensor
from wgslock.wgsl.layout import round_up

_BINDING_ALIGNMENT = 256  # the most that any device asks for
ECHO = -1  # a guard that repeats its buffer's last elements, as a browser that clamps an index would


def guard_bytes(fill: int, guard_size: int, data: Array | None, index: int) -> bytes:
    """The low bytes differ with `index`, so that a copy from one buffer's guard into another's changes it."""
    if fill == ECHO and data is not None:
        return np.resize(data[-guard_size:], guard_size).tobytes()
    low = (0x11 + 2 * index) & 0xFF
    if fill == FILLS[0]:
        return bytes([low, fill]) * (guard_size // 2)
    if fill == FILLS[1]:
        return bytes([low ^ 0xFF, fill]) * (guard_size // 2)
    return bytes(guard_size)


class DeviceBuffer:
    """`kinds` are the ways in which it is bound, and `index` tells its guard from those of other buffers."""

    count = 1  # of the slices that it holds

    def __init__(self, device: Device, tensor: Tensor, guard_size: int, kinds: set[str], index: int) -> None:
        self._device, self.tensor, self.guard_size, self._index = device, tensor, guard_size, index
        self.size = tensor.bound_size
        self._stride = round_up(self.size + guard_size, _BINDING_ALIGNMENT)  # from one slice to the next
        last = (self.count - 1) * self._stride
        self.read_size, self.guard_read_size = last + self.size, last + guard_size
        usage = COPY_SRC | STORAGE
        if "uniform" in kinds:
            usage |= UNIFORM
        if "indirect" in kinds:
            usage |= INDIRECT
        self.handle = device.buffer(self.read_size + guard_size, usage)
        self._guards = b""

    def load(self, encoder: Any, data: Array | None, poison: int) -> None:
        if data is None:
            self._device.fill(encoder, self.handle, self.size, poison)
        else:
            self._device.write(self.handle, 0, data)

    def reset_guard(self, fill: int, data: Array | None, writable: bool) -> None:
        guard = guard_bytes(fill, self.guard_size, data, self._index)
        if guard and (writable or guard != self._guards):
            self._device.write(self.handle, self.size, guard)
        self._guards = guard

    def bind(self, binding: Binding, guard_size: int, at: int) -> Any:
        """For the slice at this position."""
        offset, size = at * self._stride + binding.offset, binding.byte_size(self.tensor) + guard_size
        return {"buffer": self.handle, "offset": offset, "size": size}

    def copy_out(self, encoder: Any, staging: Any, offset: int) -> None:
        encoder.copy_buffer_to_buffer(self.handle, 0, staging, offset, self.read_size)

    def copy_guards_out(self, encoder: Any, staging: Any, offset: int) -> None:
        encoder.copy_buffer_to_buffer(self.handle, self.size, staging, offset, self.guard_read_size)

    def contents(self, copied: Array) -> Array:
        return self._rows(copied, self.tensor.size).reshape(-1)

    def guards_are_intact(self, copied: Array) -> bool:
        return self._rows(copied, self.guard_size).tobytes() == self._guards

    def _rows(self, data: Array, length: int) -> Array:
        """A view of the first bytes of each slice."""
        return np.ndarray((self.count, length), np.uint8, data, 0, (self._stride, 1))


class StackBuffer(DeviceBuffer):
    """Holds a stack of slices, each with its own guard. They are laid out on the host, and uploaded at once."""

    def __init__(
        self, device: Device, tensor: Tensor, guard_size: int, kinds: set[str], index: int, count: int
    ) -> None:
        self.count = count
        super().__init__(device, tensor, guard_size, kinds, index)
        self._image = np.zeros(self.read_size + guard_size, np.uint8)

    def load(self, encoder: Any, data: Array | None, poison: int) -> None:
        """`reset_guard` follows, and uploads it."""
        size = self.tensor.size
        self._rows(self._image, self.size)[:] = poison if data is None else 0
        if data is not None:
            self._rows(self._image, size)[:] = data[: self.count * size].reshape(self.count, size)

    def reset_guard(self, fill: int, data: Array | None, writable: bool) -> None:
        guards = self._rows(self._image, self.size + self.guard_size)[:, self.size :]
        # Only an echo differs from slice to slice.
        sources = self._rows(self._image, self.size) if fill == ECHO and data is not None else [None]
        guards[:] = [np.frombuffer(guard_bytes(fill, self.guard_size, each, self._index), np.uint8) for each in sources]
        self._guards = guards.tobytes()
        self._device.write(self.handle, 0, self._image)


Resource = DeviceBuffer | DeviceTexture
