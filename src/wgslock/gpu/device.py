"""Adapters and devices. Only a worker imports this."""

import ctypes
import os
import platform
import re
import threading
from contextlib import suppress
from typing import Any, get_args

import numpy as np

from wgslock.base.errors import MachineFault
from wgslock.data.storage import Array
from wgslock.gpu import software
from wgslock.gpu.adapters import VALIDATOR, Target
from wgslock.gpu.runtimes import dawn_extras, library, native
from wgslock.model.profiles import FLOOR, Feature, Profile

# WebGPU's usage flags, which both runtimes share.
MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, INDIRECT, QUERY_RESOLVE = 0x1, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
COMPUTE = 0x4
_BACKEND = "WGPU_BACKEND_TYPE"
_FILL_BYTES = 4 << 20
_KEPT_STAGING_BYTES = 16 << 20  # a larger staging buffer is freed after its case
_RANKS = {"DiscreteGPU": 0, "IntegratedGPU": 1}


def _spelled(limit: str) -> str:
    """A limit's name as the runtimes spell it."""
    return re.sub(r"(?<=[a-z])(?=[A-Z0-9])", "-", limit).lower()


def _features(adapter: Any) -> set[str]:
    """wgpu has its own name for `subgroups`."""
    return {"subgroups" if name == "subgroup" else name for name in adapter.features}


def driver_build(backend: str, pinned: bool) -> str:
    if pinned:
        return software.pins_key()
    if backend == "Metal":  # its driver and compiler come with the system, and report no version
        return f"macOS {platform.mac_ver()[0]} {platform.version()}"
    return ""


def adapters(runtime: str, pinned: bool) -> dict[Target, Any]:
    """Distinct adapters, the fastest kind first. Each opens one device only, so none is kept."""
    found: dict[Target, Any] = {}
    listed = library(runtime).gpu.enumerate_adapters_sync()
    for adapter in sorted(listed, key=lambda adapter: _RANKS.get(adapter.info["adapter_type"], 2)):
        info = adapter.info
        if info["backend_type"] in ("Vulkan", "Metal", "D3D12"):
            target = Target(
                runtime,
                pinned,
                f"{info['device']}, {info['description'] or 'unknown driver'}, {info['backend_type']}",
                hardware=info["adapter_type"] != "CPU",
                driver_build=driver_build(info["backend_type"], pinned),
                features=tuple(sorted(_features(adapter) & set(get_args(Feature)))),
                limits=tuple((name, adapter.limits[_spelled(name)]) for name in FLOOR),
            )
            found.setdefault(target, adapter)
    return found


def _null_adapter() -> Any:
    """Dawn's adapter with no driver. A variable selects it, which wgpu in this process must not see."""
    before = os.environ.get(_BACKEND)
    os.environ[_BACKEND] = "Null"
    try:
        return library("dawn").gpu.request_adapter_sync()
    finally:
        if before is None:
            del os.environ[_BACKEND]
        else:
            os.environ[_BACKEND] = before


def _adapter(target: Target) -> Any:
    if target == VALIDATOR:
        return _null_adapter()
    for found, adapter in adapters(target.runtime, target.pinned).items():
        if found.name == target.name:
            return adapter
    raise MachineFault(f"the adapter {target.name} is gone. Run the command again.")


class Device:
    """A device with exactly a profile's limits; a limit that is not requested would be the adapter's own.

    Only the validator is opened for a profile beyond its limits, and it keeps its own there.
    """

    def __init__(self, target: Target, profile: Profile, *, timed: bool = False, skip_validation: bool = False) -> None:
        adapter = _adapter(target)
        self.target, self.profile, self.error = target, profile, library(target.runtime).GPUError
        self.limits = {
            name: (min if name.startswith("max") else max)(value, adapter.limits[_spelled(name)])
            for name, value in profile.limits.items()
        }
        self.features = _features(adapter) & {*profile.granted, *(["timestamp-query"] if timed else [])}
        required_features = [name if name in adapter.features else "subgroup" for name in sorted(self.features)]
        if "immediates" in adapter.features:  # core WebGPU, which wgpu still treats as optional
            required_features.append("immediates")
        request = {
            "required_features": required_features,
            "required_limits": {_spelled(name): value for name, value in self.limits.items()},
        }
        if skip_validation:
            self.handle = dawn_extras().request_device_sync(adapter, **request, enable_toggles=["skip_validation"])
        else:
            self.handle = adapter.request_device_sync(**request)
        self.queue = self.handle.queue
        self._fills: dict[int, Any] = {}
        self._staging: list[Any] = []

    def buffer(self, size: int, usage: int, data: Any = None) -> Any:
        buffer = self.handle.create_buffer(size=size, usage=usage | COPY_DST)
        if data is not None:
            self.write(buffer, 0, data)
        return buffer

    def write(self, buffer: Any, offset: int, data: Any) -> None:
        self.queue.write_buffer(buffer, offset, data)

    def fill(self, encoder: Any, buffer: Any, size: int, byte: int) -> None:
        if size <= 4096:
            self.write(buffer, 0, bytes([byte]) * size)
            return
        if byte not in self._fills:
            self._fills[byte] = self.buffer(_FILL_BYTES, COPY_SRC, bytes([byte]) * _FILL_BYTES)
        for at in range(0, size, _FILL_BYTES):
            encoder.copy_buffer_to_buffer(self._fills[byte], 0, buffer, at, min(_FILL_BYTES, size - at))

    def staging(self, sizes: list[int]) -> list[tuple[Any, int]]:
        """A mappable buffer and an offset for each size. Few buffers serve, and they are kept."""
        places, ends = [], [0]
        for size in sizes:
            if ends[-1] and ends[-1] + size > self.profile.limits["maxBufferSize"]:
                ends.append(0)
            places.append((len(ends) - 1, ends[-1]))
            ends[-1] += size + 255 & ~255
        self._staging += [None] * (len(ends) - len(self._staging))
        for at, end in enumerate(ends):
            if self._staging[at] is None or self._staging[at].size < end:
                self._staging[at] = self.buffer(max(end, 1 << 16), MAP_READ)
        return [(self._staging[at], offset) for at, offset in places]

    def release_large_staging(self) -> None:
        for at, buffer in enumerate(self._staging):
            if buffer and buffer.size > _KEPT_STAGING_BYTES:
                buffer.destroy()
                self._staging[at] = None

    def mapped(self, buffer: Any, size: int) -> Array:
        """A staging buffer's bytes, which stay valid until it is unmapped."""
        buffer.map_sync("READ_NOSYNC" if self.target.runtime == "wgpu" else MAP_READ, 0, size)
        view = buffer.read_mapped(0, size, copy=False)
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(np.frombuffer(view, np.uint8).ctypes.data))

    def tick_nanoseconds(self) -> float:
        """Dawn's timestamps are nanoseconds. wgpu's are the adapter's ticks."""
        if self.target.runtime != "wgpu":
            return 1.0
        return float(native().lib.wgpuQueueGetTimestampPeriod(self.queue._internal))


_open_devices: dict[str, Device] = {}
_opening: list[threading.Thread] = []


def open_in_background(target: Target, profile: Profile) -> None:
    """Starts to open a process's first device, which takes a GPU's driver seconds when many processes ask at once."""
    if _opening or any(device.target == target for device in _open_devices.values()):
        return
    library(target.runtime)  # imported on this thread, since a user's function changes the import system as it runs

    def open_quietly() -> None:
        with suppress(Exception):  # `open_device` tries again, and reports it
            _open_devices[repr((target, profile, False))] = Device(target, profile)

    _opening.append(threading.Thread(target=open_quietly, daemon=True))
    _opening[0].start()


def open_device(target: Target, profile: Profile, *, timed: bool = False) -> Device:
    """This process's device for a profile. It stays open, with its compiled pipelines."""
    for thread in _opening:
        thread.join()
    name = repr((target, profile, timed))
    if name not in _open_devices:
        _open_devices[name] = Device(target, profile, timed=timed)
    return _open_devices[name]
