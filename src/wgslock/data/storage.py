"""Converts arrays between three forms: as numpy holds them, as a GPU buffer holds them, and as they are hashed."""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from wgslock.model.plan import Case, Shape, Tensor
from wgslock.wgsl.layout import Layout, round_up

Array = np.ndarray[Any, np.dtype[Any]]
_SCALARS = {"f32": "<f4", "f16": "<f2", "i32": "<i4", "u32": "<u4", "bool": "<u4"}
_QUIET_NAN = 0x7FC00000

assert sys.byteorder == "little", "WebGPU's buffers and our hashes are little-endian"


@cache
def named_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        name = ml_dtypes.bfloat16.__name__  # which the import has made known to numpy
    return np.dtype(name)


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


@cache
def _unpadded(type_: Layout) -> tuple[np.dtype[Any], Array]:
    """A numpy dtype for a WGSL type without its padding, and the offset in the buffer of each of its bytes."""
    if type_.scalar:
        return np.dtype(_SCALARS[type_.scalar]), np.arange(type_.size)
    if type_.element:
        inner, byte_offsets = _unpadded(type_.element)
        starts = np.arange(type_.count) * type_.stride
        return np.dtype((inner.base, (type_.count, *inner.shape))), (starts[:, None] + byte_offsets).ravel()
    members = [(name, offset, *_unpadded(inner)) for name, offset, inner in type_.fields]
    dtype = np.dtype([(name, inner) for name, _, inner, _ in members])
    return dtype, np.concatenate([offset + byte_offsets for _, offset, _, byte_offsets in members])


def element_dtype(tensor: Tensor) -> np.dtype[Any]:
    """The numpy dtype of one element. For a vector or a matrix, the dtype has a shape."""
    return _unpadded(tensor.layout)[0] if tensor.layout else named_dtype(tensor.dtype)


def full_shape(tensor: Tensor) -> Shape:
    return (*tensor.shape, *element_dtype(tensor).shape)


def leaves(array: Array, name: str = "") -> Iterator[tuple[str, Array]]:
    """Each scalar field of a structured array, with its dotted path. A plain array is its own only leaf."""
    if not array.dtype.names:
        yield name, array
    for field in array.dtype.names or ():
        yield from leaves(array[field], f"{name}.{field}")


def cast(values: Any, dtype: np.dtype[Any], *, wide: bool = False) -> Array:
    """Convert to a dtype, and raise ValueError if an integer would change. With `wide`, floats are not rounded."""
    if dtype.names:
        known = values.keys() if isinstance(values, dict) else getattr(getattr(values, "dtype", None), "names", None)
        if set(known or ()) != set(dtype.names):
            raise ValueError(f"it must have the fields {', '.join(dtype.names)}")
        parts = {name: cast(values[name], dtype[name].base, wide=wide) for name in dtype.names}
        first = parts[dtype.names[0]]
        array = np.empty(
            first.shape[: first.ndim - dtype[0].ndim],
            [(name, part.dtype, dtype[name].shape) for name, part in parts.items()],
        )
        for name, part in parts.items():
            array[name] = part
        return array
    array = np.asarray(values)
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "biuf" and not is_float(array.dtype):
        raise ValueError(f"it holds {array.dtype}, not numbers")
    with np.errstate(all="ignore"):
        if is_float(dtype):
            return array.astype(np.float64 if wide else dtype, copy=False)
        narrowed = array.astype(dtype)
        kept = narrowed == array
        if not kept.all():
            raise ValueError(f"it holds {array[~kept].flat[0]}, which does not fit {dtype.name}")
    return narrowed


def encode(tensor: Tensor, elements: Array) -> Array:
    """A buffer's bytes, padded to its bound size. Raises ValueError if `narrowing: checked` meets a value too large."""
    if tensor.layout:
        byte_offsets = _unpadded(tensor.layout)[1]
        rows = np.zeros((tensor.count, round_up(tensor.layout.size, tensor.layout.align)), np.uint8)
        rows[:, byte_offsets] = raw_bytes(elements).reshape(tensor.count, len(byte_offsets))
        data = rows.ravel()
    elif tensor.dtype == "int64":
        limits = np.iinfo(tensor.stored)
        if tensor.saturating:
            elements = elements.clip(limits.min, limits.max)
        data = raw_bytes(cast(elements, limits.dtype))
    else:
        data = raw_bytes(elements.astype(named_dtype(tensor.stored), copy=False))
    padding = tensor.bound_size - len(data)
    return np.concatenate([data, np.zeros(padding, np.uint8)]) if padding else data


def decode(tensor: Tensor, data: Array) -> Array:
    """The elements in a buffer's bytes, still in their stored dtype. Of a view, only those that it reaches."""
    if not tensor.layout:
        return np.asarray(as_viewed(tensor, data[: tensor.size].view(named_dtype(tensor.stored))), order="C")
    dtype, byte_offsets = _unpadded(tensor.layout)
    rows = data[: tensor.size].reshape(tensor.count, round_up(tensor.layout.size, tensor.layout.align))
    return raw_bytes(rows[:, byte_offsets]).view(dtype.base).reshape(full_shape(tensor))


def as_viewed(tensor: Tensor, elements: Array) -> Array:
    """A buffer's elements with its tensor's shape, strides and offset applied."""
    if tensor.strides is None:
        return elements.reshape(full_shape(tensor))
    if 0 in tensor.shape:
        return elements[:0].reshape(full_shape(tensor))
    strides = [stride * elements.itemsize for stride in tensor.strides]
    return np.ndarray(tensor.shape, elements.dtype, elements, tensor.offset * elements.itemsize, strides)


def raw_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def same_bits(left: Array | None, right: Array | None) -> bool:
    if left is None or right is None or left.dtype != right.dtype or left.shape != right.shape:
        return False
    words = np.uint8 if left.nbytes % 8 else np.uint64
    return np.array_equal(raw_bytes(left).view(words), raw_bytes(right).view(words))


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names:
        return np.dtype([(name, _widened(dtype[name].base), dtype[name].shape) for name in dtype.names])
    return np.dtype("<f4") if is_float(dtype) else dtype


def hashed_bytes(array: Array) -> Array:
    """The bytes that a golden hash covers: row-major, unpadded, floats as float32, and every NaN as the same bits."""
    with np.errstate(invalid="ignore"):
        wide = array.astype(_widened(array.dtype), order="C", copy=False)
    if any(is_float(leaf.dtype) and np.isnan(leaf).any() for _, leaf in leaves(wide)):
        wide = wide.copy()
        for _, leaf in leaves(wide):
            if is_float(leaf.dtype):
                leaf.view(np.uint32)[np.isnan(leaf)] = _QUIET_NAN
    return raw_bytes(wide)


def locate_element(case: Case, path: str, index: list[int]) -> tuple[Tensor, int, int]:
    """The output, the slice and the byte that hold an element. `path` is the output's name, with any struct fields."""
    name, *fields = path.split(".")
    tensor, cut = next(tensor for tensor in case.outputs if tensor.name == name), len(case.batch)
    slice_index = int(np.ravel_multi_index(index[:cut], case.batch)) if cut else 0
    rank = len(tensor.shape)
    element = int(np.ravel_multi_index([0] * cut + index[cut:rank], tensor.shape)) if rank else 0
    if tensor.strides is not None:
        element = tensor.offset + sum(at * stride for at, stride in zip(index, tensor.strides, strict=True))
    byte, layout, inner = element * (tensor.size // tensor.count), tensor.layout, index[rank:]
    while layout and not layout.scalar:
        if layout.element:
            byte, layout = byte + inner.pop(0) * layout.stride, layout.element
        else:
            field = fields.pop(0)
            offset, layout = next((offset, each) for known, offset, each in layout.fields if known == field)
            byte += offset
    return tensor, slice_index, byte
