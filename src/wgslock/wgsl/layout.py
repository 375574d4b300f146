"""How WGSL types lie in memory (WGSL specification, "Memory Layout")."""

import struct
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from wgslock.base.errors import near_miss

_CODES = {"f32": "<f", "f16": "<e", "i32": "<i", "u32": "<I", "bool": "<I"}


class Type(Struct, frozen=True, omit_defaults=True):
    """A scalar, a struct, or a sequence: vectors and matrices are sequences too."""

    size: int
    align: int
    scalar: str = ""
    element: "Type | None" = None
    count: int = 0  # 0 for a runtime-sized array
    stride: int = 0
    fields: "tuple[tuple[str, int, Type], ...]" = ()  # name, offset, type

    @property
    def tail(self) -> "Type | None":
        """The runtime-sized array that this type is, or ends with."""
        last = self.fields[-1][2] if self.fields else self
        return last if last.element and not last.count else None

    def scalars(self) -> set[str]:
        """The scalar types that this one is made of."""
        parts = [self.element] if self.element else [inner for _, _, inner in self.fields]
        return {self.scalar} if self.scalar else {name for part in parts for name in part.scalars()}

    def sized(self, count: int) -> "Type":
        """This type with `count` elements in its runtime-sized array."""
        if not self.fields:
            assert self.element
            return array(self.element, count)
        name, offset, last = self.fields[-1]
        last = last.sized(count)
        # A binding may end where the array does, and any padding would count as elements of it.
        return Type(max(offset + last.size, self.size), 1, fields=(*self.fields[:-1], (name, offset, last)))


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def scalar(name: str) -> Type | None:
    return Type(size := struct.calcsize(_CODES[name]), size, name) if name in _CODES else None


def vector(element: Type, count: int) -> Type:
    return Type(element.size * count, element.size * (2 if count == 2 else 4), "", element, count, element.size)


def array(element: Type, count: int) -> Type:
    stride = round_up(element.size, element.align)
    return Type(stride * max(count, 1), element.align, "", element, count, stride)


def structure(members: list[tuple[str, Type, int, int]]) -> Type:
    """Members are name, type, alignment and size."""
    fields, end = [], 0
    for name, type_, align, size in members:
        fields.append((name, offset := round_up(end, align), type_))
        end = offset + size
    align = max(member[2] for member in members)
    return Type(round_up(end, align), align, fields=tuple(fields))


def pack_scalar(scalar: str, value: Any, name: str) -> bytes:
    """Raises ValueError, which names the field, for a value that the type cannot hold."""
    floating = scalar[0] == "f"
    try:
        if type(value) in (int, float, bool) and value == value and (floating or value == int(value)):
            return struct.pack(_CODES[scalar], value if floating else int(value))
    except (struct.error, OverflowError):
        pass
    wanted = "a number" if floating else "a whole number"
    raise ValueError(f"`{name}` is {value!r}. Give it {wanted} in the range of {scalar}.")


def pack(type_: Type, value: Any, name: str) -> bytes:
    """The bytes of nested lists and mappings. A matrix is a list of columns."""
    tail = value.get(type_.fields[-1][0]) if type_.fields and isinstance(value, dict) else value
    if type_.tail and isinstance(tail, list):
        type_ = type_.sized(len(tail))
    data = bytearray(type_.size)
    for offset, piece in _pieces(type_, value, name, 0):
        data[offset : offset + len(piece)] = piece
    return bytes(data)


def _pieces(type_: Type, value: Any, name: str, at: int) -> Iterator[tuple[int, bytes]]:
    if type_.scalar:
        yield at, pack_scalar(type_.scalar, value, name)
    elif type_.element:
        if not isinstance(value, list) or len(value) != type_.count:
            raise ValueError(f"`{name}` is {value!r}. Give it a list of {type_.count}.")
        for index, item in enumerate(value):
            yield from _pieces(type_.element, item, f"{name}[{index}]", at + index * type_.stride)
    else:
        names = [field[0] for field in type_.fields]
        if not isinstance(value, dict):
            raise ValueError(f"`{name}` is a struct. Give it a mapping with {', '.join(names)}.")
        for unknown in (field for field in value if field not in names):
            raise ValueError(f"`{name}` has no field `{unknown}`. {near_miss(unknown, names)}")
        for field, offset, inner in type_.fields:
            if field in value:
                yield from _pieces(inner, value[field], f"{name}.{field}", at + offset)
            elif not field.lstrip("_").startswith("pad"):
                raise ValueError(f"`{name}.{field}` has no value. Give it one.")
