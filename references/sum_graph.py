"""Sum and mean over axes, with the additions in the order that MLX makes them on Metal.

Arrays keep their own dtype here, so numpy rounds every addition. Terms lie along the last axis.
"""

import math
from typing import Any

import numpy as np

Array = np.ndarray
GROUP = 32


def _split(terms: Array, *sizes: int) -> Array:
    """The last axis as `[-1, *sizes]`, filled up with zeros."""
    *lead, count = terms.shape
    rounds = math.ceil(count / math.prod(sizes))
    filled = np.zeros((*lead, rounds * math.prod(sizes)), terms.dtype)
    filled[..., :count] = terms
    return filled.reshape(*lead, rounds, *sizes)


def _chain(terms: Array) -> Array:
    total = np.zeros(terms.shape[:-1], terms.dtype)
    for term in np.moveaxis(terms, -1, 0):
        total += term
    return total


def _lanes(terms: Array, count: int, run: int = 1) -> Array:
    """Each lane's total, when `count` lanes take `run` terms each in turn."""
    dealt = _split(terms, count, run)
    totals = np.zeros((*terms.shape[:-1], count), terms.dtype)
    for turn, at in np.ndindex(dealt.shape[-3], run):
        totals += dealt[..., turn, :, at]
    return totals


def _trees(lanes: Array) -> Array:
    """Pairwise sums of each 32 lanes, and then of those. bfloat16 rounds only at a tree's root."""
    while lanes.shape[-1] > 1:
        level = _split(lanes, GROUP).astype(np.float16 if lanes.dtype == np.float16 else np.float32)
        while level.shape[-1] > 1:
            level = level[..., ::2] + level[..., 1::2]
        lanes = level[..., 0].astype(lanes.dtype)
    return lanes[..., 0]


def _lanes_for(count: int) -> int:
    return GROUP * min(GROUP, math.ceil(count / (4 * GROUP)))


def _whole(x: Array, dtype: Any) -> Array:
    in_memory = x.transpose(np.argsort(x.strides)[::-1])
    terms = (in_memory if in_memory.flags.c_contiguous else x).reshape(-1).astype(dtype, copy=False)
    if terms.size > 4096:
        parts = 4096 if x.nbytes > 64 << 20 else 128
        length = math.ceil(terms.size / parts)
        terms = _trees(_lanes(_split(terms, length), _lanes_for(length), 4))
        return _trees(_lanes(terms, parts // 4, 4))
    return _trees(_lanes(terms, _lanes_for(terms.size), 4))


def _rows(terms: Array, length: int) -> Array:
    rows = terms.shape[-1] // length
    if length > 64:
        count = GROUP if length <= 512 else 128 if length <= 1024 else _lanes_for(length)
        return _trees(_chain(_lanes(_split(terms, length), count, 4).swapaxes(-1, -2)))
    if rows <= 8 or (rows < GROUP and length <= 8):
        return _chain(terms)
    return _trees(_lanes(terms, GROUP, length))


def _columns(terms: Array, behind: int) -> Array:
    outputs, count = terms.shape
    if count < GROUP:
        return _chain(_lanes(terms, min(8, count)))
    if behind < GROUP and count >= 1024:
        blocks = _split(_lanes(terms, 4096 if count >= 32768 else 1024), GROUP)
        return _trees(_lanes(_chain(blocks), GROUP))
    return _trees(_lanes(terms, 1024 if count > 256 and outputs < 32768 else GROUP))


def _total(x: Array, axes: list[int], dtype: Any) -> Array:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    sizes = [math.prod(x.shape[axis] for axis in group) for group in (kept, axes)]
    if not kept and x.size > 1:
        return _whole(x, dtype)
    terms = x.transpose(kept + axes).reshape(sizes).astype(dtype)
    if not x.size or sizes[1] == 1:
        return _chain(terms)
    if axes[-1] == x.ndim - 1:
        return _rows(terms, x.shape[-1])
    return _columns(terms, math.prod(x.shape[axes[-1] + 1 :]))


def sum_graph(inputs: dict[str, Array], attrs: dict[str, Any]) -> dict[str, Array]:
    x = inputs["x"]
    axes = sorted(axis % x.ndim for axis in attrs["axes"])
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if attrs["keep"] or axis not in axes]
    count = math.prod(x.shape[axis] for axis in axes)
    with np.errstate(over="ignore", invalid="ignore"):
        total = _total(x, axes, x.dtype)
        wide = total if x.dtype == np.float32 else _total(x, axes, np.float32)
        mean = wide * np.float32(1 / count if count else np.nan)
    return {"sum": np.reshape(total, shape), "mean": np.reshape(mean, shape)}
