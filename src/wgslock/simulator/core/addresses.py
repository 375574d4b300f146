"""Compiles a reference into the memory that it names, and each thread's offset in that."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Evaluate
from wgslock.simulator.core.memory import Address, Memory, Stray
from wgslock.wgsl import tree, types
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.numerics.values import Array, uniform

if TYPE_CHECKING:
    from wgslock.simulator.core.expressions import ExpressionCompiler

_U32, _INTP = np.dtype(np.uint32), np.dtype(np.intp)
Locate = Callable[[Frame], tuple[Memory, Array, tuple[Stray, ...]]]


class _Subscript(NamedTuple):
    node: tree.Index
    position: Evaluate
    stride: int  # in bytes
    length: int  # 0 for a runtime-sized array
    start: int  # where the array lies from the root, which a runtime-sized one needs


class Path(NamedTuple):
    root: Evaluate  # gives a Memory for a variable, or an Address
    offset: int  # in bytes
    subscripts: list[_Subscript]
    variable: tree.Variable | None = None  # if the root is one


def checked_index(
    frame: Frame, node: tree.Expression, index: Array, length: Array | int
) -> tuple[Array, tuple[Stray, ...]]:
    """The index with zero in place of any that is out of range, as those of inactive threads may be."""
    unsigned = index if index.dtype is _U32 else index.view(_U32)
    if type(length) is int and unsigned.item(unsigned.argmax()) < length:  # quicker than `max`
        return index, ()
    outside = unsigned >= length
    threads = outside & frame.mask
    return index * ~outside, (Stray(node, threads, index, length),) if np.count_nonzero(threads) else ()


def array_length(end: Array | int, start: Array | int, stride: int) -> Array | int:
    length = (end - start) // stride
    return length if isinstance(length, int) or length.size > 1 else int(length.item())


def path_of(compiler: "ExpressionCompiler", node: tree.Expression) -> Path:
    match node:
        case tree.Use(declaration=tree.Variable() as variable):
            return Path(compiler.memory_of(variable), 0, [], variable)
        case tree.Indirection(operand=tree.Indirection(operand=reference)):
            return path_of(compiler, reference)
        case tree.Indirection():
            return Path(compiler.expression(node.operand), 0, [])
        case tree.Member(base=tree.Expression(type=types.Reference(store=whole))):
            path, layout = path_of(compiler, node.base), layout_of(whole)
            offset = layout.fields[node.position][1] if layout.fields else node.position * layout.stride
            return path._replace(offset=path.offset + offset)
        case tree.Index(base=tree.Expression(type=types.Reference(store=whole))):
            path, layout = path_of(compiler, node.base), layout_of(whole)
            if (fixed := compiler.fixed_index(node, layout.count)) is not None:
                return path._replace(offset=path.offset + fixed * layout.stride)
            subscript = _Subscript(node, compiler.control(node.index), layout.stride, layout.count, path.offset)
            return path._replace(subscripts=[*path.subscripts, subscript])
    raise AssertionError(node)


def locator(compiler: "ExpressionCompiler", reference: tree.Expression, unit: int) -> Locate:
    """Its offsets are in units of this many bytes."""
    return locator_of(path_of(compiler, reference), unit)


@lru_cache(maxsize=1024)
def _offset(number: int) -> Array:
    return uniform(number, np.intp)


def locator_of(path: Path, unit: int) -> Locate:
    root, fixed = path.root, _offset(path.offset // unit)
    subscripts = [(*subscript, np.array(subscript.stride // unit, _INTP)) for subscript in path.subscripts]
    first = fixed if path.offset else None

    def locate(frame: Frame) -> tuple[Memory, Array, tuple[Stray, ...]]:
        base = root(frame)
        offsets: Array | None
        start: Array | int
        if type(base) is Address:
            memory, start, strays, end = base
            offsets = base.offsets // unit + fixed
        else:
            memory, start, strays, end, offsets = base, 0, (), base.size, first
        for node, position, stride, length, array_start, step in subscripts:
            limit = length or array_length(end, start + array_start, stride)
            index, stray = checked_index(frame, node, position(frame), limit)
            strays += stray
            scaled = index.astype(_INTP) if stride == unit else index.astype(_INTP) * step
            offsets = scaled if offsets is None else offsets + scaled
        return memory, fixed if offsets is None else offsets, strays

    return locate


def pointer(compiler: "ExpressionCompiler", reference: tree.Expression) -> Evaluate:
    path = path_of(compiler, reference)
    slot = compiler.new_slot()
    locate = locator_of(path._replace(root=lambda frame: frame[slot]), 1)

    def address_of(frame: Frame) -> Address:
        base = frame[slot] = path.root(frame)
        return Address(*locate(frame), base.end if type(base) is Address else base.size)

    return address_of


def length_query(compiler: "ExpressionCompiler", node: tree.Operation) -> Evaluate:
    """`arrayLength` and `bufferLength`."""
    target, type_ = compiler.expression(node.arguments[0]), node.arguments[0].type
    assert isinstance(type_, types.Pointer)
    stride = layout_of(type_.store).stride if node.name == "arrayLength" else 1
    declared = type_.store.size if isinstance(type_.store, types.Buffer) else 0

    def length(frame: Frame) -> Array:
        found = target(frame)
        return uniform(declared, np.uint32) if declared else ((found.end - found.offsets) // stride).astype(np.uint32)

    return length


def buffer_view(compiler: "ExpressionCompiler", node: tree.Operation) -> Evaluate:
    """`bufferView` and `bufferArrayView`."""
    assert isinstance(node.type, types.Pointer)
    layout, target = layout_of(node.type.store), compiler.expression(node.arguments[0])
    offset_of, *size_of = map(compiler.control, node.arguments[1:])

    def view(frame: Frame) -> Address:
        buffer, offset = target(frame), offset_of(frame)
        start = (offset.view(np.uint32) & ~np.uint32(layout.align - 1)).astype(np.intp)
        end = start + size_of[0](frame).view(np.uint32) if size_of else np.full((1, 1), buffer.end)
        outside = (start + layout.size > end) | (end > buffer.end)
        strays = (Stray(node, outside, offset, buffer.end),) if np.count_nonzero(outside & frame.mask) else ()
        return Address(buffer.memory, start * ~outside, strays, np.where(outside, buffer.end, end))

    return view
