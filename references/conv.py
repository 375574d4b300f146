"""ONNX ConvInteger and QLinearConv."""

import numpy as np


def _pads(attrs: dict, extent: np.ndarray, reach: np.ndarray, strides: np.ndarray) -> list[tuple[int, int]]:
    """The padding before and after each spatial axis."""
    if attrs["auto_pad"].startswith("SAME"):
        total = np.maximum(0, (-(-extent // strides) - 1) * strides + reach - extent)
        before = (total + (attrs["auto_pad"] == "SAME_LOWER")) // 2
        return list(zip(before, total - before, strict=True))
    if attrs["auto_pad"] == "VALID" or "pads" not in attrs:
        return [(0, 0)] * len(extent)
    return list(zip(attrs["pads"][: len(extent)], attrs["pads"][len(extent) :], strict=True))


def _by_channel(values: np.ndarray, trailing_axes: int) -> np.ndarray:
    return np.reshape(values, (-1,) + (1,) * trailing_axes)


def _sums(inputs: dict[str, np.ndarray], attrs: dict) -> np.ndarray:
    """Padding holds the zero point. Every sum is a whole number below 2**53, so float64 is exact."""
    axes, groups = inputs["x"].ndim - 2, attrs["group"]
    x = inputs["x"].astype(np.float64) - inputs.get("x_zero_point", 0)
    w = inputs["w"].astype(np.float64) - _by_channel(inputs.get("w_zero_point", 0), axes + 1)
    strides, dilations = (np.array(attrs.get(name, [1] * axes)) for name in ("strides", "dilations"))
    reach = (np.array(w.shape[2:]) - 1) * dilations + 1
    x = np.pad(x, [(0, 0), (0, 0), *_pads(attrs, np.array(x.shape[2:]), reach, strides)])
    out = (x.shape[2:] - reach) // strides + 1

    sums = np.zeros((len(x), groups, len(w) // groups, out.prod()))
    for tap in np.ndindex(w.shape[2:]):
        starts = tap * dilations
        seen = x[:, :, *map(slice, starts, starts + (out - 1) * strides + 1, strides)]
        sums += w[:, :, *tap].reshape(groups, -1, w.shape[1]) @ seen.reshape(len(x), groups, w.shape[1], out.prod())
    return sums.reshape(len(x), len(w), *out).astype(np.int64).astype(np.int32)


def conv_integer(inputs: dict[str, np.ndarray], attrs: dict) -> dict[str, np.ndarray]:
    return {"y": _sums(inputs, attrs)}


def qlinear_conv(inputs: dict[str, np.ndarray], attrs: dict) -> dict[str, np.ndarray]:
    """Requantises as onnxruntime does: in float32, ties to even, and the zero point added after rounding."""
    axes, zero = inputs["x"].ndim - 2, inputs["y_zero_point"]
    sums = _sums(inputs, attrs) + _by_channel(inputs.get("B", np.int32(0)), axes)
    scale = inputs["x_scale"] * inputs["w_scale"] / inputs["y_scale"]
    rounded = np.rint(sums.astype(np.float32) * _by_channel(scale, axes))
    limits = np.iinfo(zero.dtype)
    return {"y": np.clip(rounded + zero, limits.min, limits.max).astype(zero.dtype)}


def near_middle(indices: np.ndarray, dtype: str, start: int) -> np.ndarray:
    """Zero points within 11 of the middle of the dtype's range."""
    return (7 * (indices + start)) % 23 - 11 + (128 if dtype == "uint8" else 0)


def small_scales(indices: np.ndarray) -> np.ndarray:
    """Scales from 2**-13 to 2**-12, with every bit of the fraction in use."""
    return ((1 + (indices * 2654435761 % 2**23) / 2**23) / 2**13).astype(np.float32)


def biases_on_a_step(indices: np.ndarray, x_scale: float, y_scale: float) -> np.ndarray:
    """For each of `small_scales`, the sum at which y steps from 120 to 121."""
    return np.rint(120.5 * y_scale / (x_scale * small_scales(indices).astype(np.float64)))
