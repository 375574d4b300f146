"""WGSL's types, and the automatic conversions between them. `str` of a type spells it as WGSL."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from weakref import WeakValueDictionary

from msgspec import Struct


class _Type(Struct, frozen=True, cache_hash=True):
    pass


class Scalar(_Type, frozen=True):
    name: str
    size: int
    dtype: str  # numpy's name for it

    def __str__(self) -> str:
        return self.name


BOOL = Scalar("bool", 4, "bool")
I32, U32 = Scalar("i32", 4, "int32"), Scalar("u32", 4, "uint32")
F32, F16 = Scalar("f32", 4, "float32"), Scalar("f16", 2, "float16")
ABSTRACT_INT, ABSTRACT_FLOAT = Scalar("AbstractInt", 8, "int64"), Scalar("AbstractFloat", 8, "float64")
I8, U8 = Scalar("i8", 1, "int8"), Scalar("u8", 1, "uint8")  # only as the components of a subgroup matrix
I64, U64, F64 = Scalar("i64", 8, "int64"), Scalar("u64", 8, "uint64"), Scalar("f64", 8, "float64")  # wgpu's own
FLOATS = frozenset([F32, F16, F64, ABSTRACT_FLOAT])


class Vector(_Type, frozen=True):
    element: Scalar
    count: int

    def __str__(self) -> str:
        return f"vec{self.count}<{self.element}>"


class Matrix(_Type, frozen=True):
    element: Vector  # a column
    count: int

    def __str__(self) -> str:
        return f"mat{self.count}x{self.element.count}<{self.element.element}>"


class Array(_Type, frozen=True):
    element: Type
    count: int  # 0 for a runtime-sized array

    def __str__(self) -> str:
        return f"array<{self.element}, {self.count}>" if self.count else f"array<{self.element}>"


class Field(_Type, frozen=True):
    name: str
    type: Type
    align: int = 0  # from `@align` and `@size`; 0 where the type's own applies
    size: int = 0
    builtin: str = ""


class Structure(_Type, frozen=True, weakref=True):
    name: str
    fields: tuple[Field, ...]

    def __str__(self) -> str:
        return self.name


_structures: WeakValueDictionary[tuple[str, tuple[Field, ...]], Structure] = WeakValueDictionary()


def structure(name: str, fields: tuple[Field, ...]) -> Structure:
    """Equal structs are one object. To compare two copies field by field could take time exponential in their depth."""
    return _structures.setdefault((name, fields), Structure(name, fields))


class Atomic(_Type, frozen=True):
    element: Scalar

    def __str__(self) -> str:
        return f"atomic<{self.element}>"


class Pointer(_Type, frozen=True):
    space: str
    store: Type
    access: str

    def __str__(self) -> str:
        access = f", {self.access}" if self.space == "storage" else ""
        return f"ptr<{self.space}, {self.store}{access}>"


class Reference(_Type, frozen=True):
    """The type of an expression that names memory, before it is loaded from or stored to."""

    space: str
    store: Type
    access: str

    def __str__(self) -> str:
        return str(self.store)


class Texture(_Type, frozen=True):
    name: str  # such as texture_2d or texture_storage_2d
    channel: Scalar
    format: str = ""  # this and `access` are a storage texture's
    access: str = ""

    @property
    def is_depth(self) -> bool:
        return "depth" in self.name

    @property
    def view_dimension(self) -> str:
        """As WebGPU spells it, such as `2d-array`. Empty for a multisampled or an external texture."""
        shape = self.name.removeprefix("texture_").removeprefix("storage_").removeprefix("depth_")
        return "" if shape in ("multisampled_2d", "external") else shape.replace("_", "-")

    def __str__(self) -> str:
        if self.format:
            return f"{self.name}<{self.format}, {self.access}>"
        return self.name if self.is_depth or "external" in self.name else f"{self.name}<{self.channel}>"


class Sampler(_Type, frozen=True):
    name: str

    def __str__(self) -> str:
        return self.name


class SubgroupMatrix(_Type, frozen=True):
    role: str  # left, right or result
    element: Scalar
    columns: int
    rows: int

    def __str__(self) -> str:
        return f"subgroup_matrix_{self.role}<{self.element}, {self.columns}, {self.rows}>"


class Buffer(_Type, frozen=True):
    """Bytes with no type, which `bufferView` gives one."""

    size: int  # 0 where it is the binding's

    def __str__(self) -> str:
        return f"buffer<{self.size}>" if self.size else "buffer"


class Void(_Type, frozen=True):
    def __str__(self) -> str:
        return "no value"


VOID = Void()
Indexable = Vector | Matrix | Array
Type = (
    Scalar | Indexable | Structure | Atomic | Pointer | Reference | Texture | Sampler | SubgroupMatrix | Buffer | Void
)


def component(type_: Type) -> Scalar | None:
    """The scalar type that a scalar, vector, matrix, atomic or array of these is made of."""
    if type(type_) is Scalar:
        return type_
    while isinstance(type_, (Vector, Matrix, Array, Atomic, SubgroupMatrix)):
        type_ = type_.element
    return type_ if isinstance(type_, Scalar) else None


def with_component(type_: Type, scalar: Scalar) -> Type:
    """The same shape, made of another scalar type."""
    match type_:
        case Scalar():
            return scalar
        case Vector():
            return Vector(scalar, type_.count)
        case Matrix():
            return Matrix(Vector(scalar, type_.element.count), type_.count)
        case Array():
            return Array(with_component(type_.element, scalar), type_.count)
        case Structure() if type_.name.startswith("__"):  # the results of frexp and modf may be abstract too
            fields = (Field(field.name, _result_field(field, scalar)) for field in type_.fields)
            return Structure(type_.name, tuple(fields))
    return type_


def _result_field(field: Field, scalar: Scalar) -> Type:
    if field.name == "exp":
        return with_component(field.type, ABSTRACT_INT if scalar is ABSTRACT_FLOAT else I32)
    return with_component(field.type, scalar)


def leading_scalar(type_: Type) -> Scalar | None:
    """As `component`, but a struct gives that of its first field. It decides whether a type is abstract."""
    if type(type_) is Scalar:
        return type_
    while isinstance(type_, (Vector, Matrix, Array, Structure)):
        type_ = type_.fields[0].type if isinstance(type_, Structure) else type_.element
    return type_ if isinstance(type_, Scalar) else None


def concrete(type_: Type) -> Type:
    """What an abstract type becomes where nothing asks for another."""
    scalar = leading_scalar(type_)
    if scalar is ABSTRACT_INT:
        return with_component(type_, I32)
    return with_component(type_, F32) if scalar is ABSTRACT_FLOAT else type_


def converts(source: Scalar | None, target: Scalar | None) -> bool:
    """Whether WGSL converts one scalar type to another by itself."""
    if source is target:
        return True
    if source is ABSTRACT_INT:
        return target is not BOOL and target is not None
    return source is ABSTRACT_FLOAT and target in FLOATS


def common_scalar(scalars: Iterable[Scalar | None]) -> Scalar | None:
    """The type that all of these convert to, if there is one."""
    common: Scalar | None = None
    for scalar in scalars:
        if scalar is None:
            return None
        if common is None or converts(common, scalar):
            common = scalar
        elif not converts(scalar, common):
            return None
    return common


def parts(type_: Type) -> Iterator[Type]:
    """A type, and each distinct type that it is made of."""
    seen, pending = {type_}, [type_]
    while pending:
        yield (part := pending.pop())
        inner: list[Type] = []
        if isinstance(part, Structure):
            inner = [field.type for field in part.fields]
        elif isinstance(part, (Vector, Matrix, Array, Atomic, SubgroupMatrix)):
            inner = [part.element]
        elif isinstance(part, (Pointer, Reference)):
            inner = [part.store]
        pending += [each for each in dict.fromkeys(inner) if each not in seen]
        seen.update(inner)


@lru_cache(maxsize=4096)
def depth(type_: Type) -> int:
    """How deeply arrays and structs nest in a type."""
    if isinstance(type_, Structure):
        return 1 + max(depth(field.type) for field in type_.fields)
    return 1 + depth(type_.element) if isinstance(type_, Array) else 0


def runtime_array(type_: Type) -> Array | None:
    """The runtime-sized array that a type is, or ends with."""
    last = type_.fields[-1].type if isinstance(type_, Structure) else type_
    return last if isinstance(last, Array) and not last.count else None
