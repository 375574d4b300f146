"""Compiles expressions."""

from abc import ABC, abstractmethod
from functools import lru_cache
from operator import itemgetter

import numpy as np

from wgslock.simulator.core import (
    access,
    addresses,
    atomics,
    masks,
    operators,
    sampling,
    subgroup_matrices,
    subgroups,
    textures,
)
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Evaluate, Semantics
from wgslock.wgsl import signatures, tree, types
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.module import Module
from wgslock.wgsl.numerics import values
from wgslock.wgsl.numerics.operations import implementation
from wgslock.wgsl.numerics.values import Array, Function, Value

_BARRIER_SPACES = {
    "workgroupBarrier": ("workgroup",),
    "storageBarrier": ("storage",),
    "textureBarrier": ("handle",),
    "subgroupBarrier": (),
}
_BY_COMPONENT = {*"+-*/%&|^<>", "<<", ">>", "<=", ">=", "==", "!=", "min", "max"}
_INTEGERS = (types.U32, types.I32)
_ACCESS_OPERATIONS = 6  # that a load or a store counts as, with its address and its checks


def _part(whole: Array, *, at: int | list[int]) -> Array:
    return whole[at]


def _zero_where(value: Array, *, threads: Array) -> Array:
    return np.where(threads, value.dtype.type(0), value)


@lru_cache(maxsize=1024)
def _whole_number(number: int, dtype: str) -> Array:
    """Most constants are these, and shaders share them."""
    constant = values.uniform(number, dtype)
    constant.setflags(write=False)
    return constant


@lru_cache(maxsize=1024)
def _scalars_in(type_: types.Type) -> int:
    if isinstance(type_, (types.Scalar, types.Vector, types.Matrix, types.Array, types.Structure)):
        return max(1, layout_of(type_).size // 4)
    return type_.rows * type_.columns if isinstance(type_, types.SubgroupMatrix) else 0


class ExpressionCompiler(ABC):
    """`registers` are the variables that are held as plain values, and not in memory.

    `operations` and `scalars` add up the work of what has been compiled, for the budget.
    """

    def __init__(self, module: Module, semantics: Semantics, registers: set[tree.Variable]) -> None:
        self.module, self.semantics, self.registers = module, semantics, registers
        self.slots = self.operations = self.scalars = 0
        self._slot_of: dict[tree.Node, int] = {}
        self._constants: dict[tree.Node, Value] = {}
        self._uniform_slots: dict[tuple[tree.Variable, object], int] = {}
        self._uniform_scalars: set[tree.Node] = set()  # the loads that give all threads the same scalar
        self.unused_result: tree.Expression | None = None  # the call that is being compiled as a statement

    @abstractmethod
    def call(self, node: tree.Call) -> Evaluate: ...

    def new_slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def slot(self, node: tree.Node) -> int:
        if node not in self._slot_of:
            self._slot_of[node] = self.new_slot()
        return self._slot_of[node]

    def provide(self, node: tree.Expression) -> int:
        """A slot in which the caller puts this expression's value, before what is compiled from now on needs it."""
        return self.slot(node)

    def count(self, type_: types.Type, operations: int = 1) -> None:
        self.operations += operations
        self.scalars += operations * _scalars_in(type_)

    def count_access(self, type_: types.Type) -> None:
        self.count(type_, _ACCESS_OPERATIONS)

    def memory_of(self, variable: tree.Variable) -> Evaluate:
        if variable.space in ("function", "private"):
            return itemgetter(self.slot(variable))
        return lambda frame: frame.batch.memories[variable]

    def control(self, node: tree.Expression) -> Evaluate:
        return self.semantics.control(node, self.expression(node))

    def fixed_index(self, node: tree.Index, length: int) -> int | None:
        """The index, if it is a constant that is in range."""
        if (
            node.index.stage is tree.EvaluatedAt.RUNTIME
            or not 0 <= (index := int(self.module.scalar(node.index))) < length
        ):
            return None
        return index

    def each_array(self, function: Function, type_: types.Type) -> Function:
        """A function that moves the components of arrays, made to take values of a type that may hold structs."""
        moving = self.semantics.moving(function)
        if types.component(type_):
            return moving
        return lambda *wholes, **how: values.each_array(lambda *arrays: moving(*arrays, **how), *wholes)

    def _constant(self, node: tree.Expression) -> Value:
        if type(node) is tree.Literal and type(node.value) is int and isinstance(node.type, types.Scalar):
            return _whole_number(node.value, node.type.dtype)
        name = node.declaration if type(node) is tree.Use else node
        if name not in self._constants:
            self._constants[name] = self.module.evaluator.value(node)
            values.each_array(lambda array: array.setflags(write=False), self._constants[name])
        return self._constants[name]

    def expression(self, node: tree.Expression) -> Evaluate:
        if node.stage is not tree.EvaluatedAt.RUNTIME:
            constant = self._constant(node)
            return lambda frame: constant
        if node in self._slot_of:
            return itemgetter(self._slot_of[node])
        match node:
            case tree.Use(declaration=tree.Variable(space="handle") as variable):
                return self.memory_of(variable)
            case tree.Use():
                return itemgetter(self.slot(node.declaration))
            case tree.Operation():
                return self._operation(node)
            case tree.Load() if tree.root_of(node.reference) in self.registers:
                return self.expression(node.reference)  # whose parts are then taken as those of any value
            case tree.Load():
                return self._load(node)
            case tree.Member():
                return self._member(node.base, node.position)
            case tree.Swizzle():
                self.count(node.type)
                return self._member(node.base, list(node.positions))
            case tree.Index():
                return self._index(node)
            case tree.Construct():
                return self._construct(node)
            case tree.Indirection():
                return addresses.pointer(self, node.operand)
            case tree.Call():
                return self.call(node)
        raise AssertionError(node)

    def _load(self, node: tree.Load) -> Evaluate:
        self.count_access(node.type)
        path = addresses.path_of(self, node.reference)
        if not (path.variable and path.variable.space in ("uniform", "immediate")) or path.subscripts:
            return self._load_at(node, path)
        if type(node.type) is types.Scalar:
            self._uniform_scalars.add(node)
        return self._loaded_once(path.variable, (path.offset, node.type), self._load_at(node, path))

    def _loaded_once(self, variable: tree.Variable, part: tuple[int, types.Type], load: Evaluate) -> Evaluate:
        """A part of a uniform that the host gives by value. No check can have anything to say of a second load."""
        if self.semantics.sees_every_load:
            return load
        if (variable, part) not in self._uniform_slots:
            self._uniform_slots[variable, part] = self.new_slot()
        slot = self._uniform_slots[variable, part]

        def evaluate(frame: Frame) -> Value:
            if (value := frame[slot]) is None:
                value = load(frame)
                if not frame.batch.memories[variable].resource:
                    frame[slot] = value
            return value

        return evaluate

    def _load_at(self, node: tree.Load, path: addresses.Path) -> Evaluate:
        locate, load = addresses.locator_of(path, access.unit_of(node.type)), access.loader(node, node.type)

        def evaluate(frame: Frame) -> Value:
            memory, offsets, strays = locate(frame)
            if not strays:
                return load(frame, memory, offsets, frame.mask)
            return frame.report(strays, memory, load(frame, memory, offsets, access.in_range(frame, strays)))

        return evaluate

    def _member(self, base: tree.Expression, at: int | list[int]) -> Evaluate:
        whole = self.expression(base)
        if isinstance(base.type, types.Structure):
            return lambda frame: whole(frame)[at]
        part = self.each_array(_part, _value_type(base))
        if part is _part:
            return lambda frame: whole(frame)[at]
        return lambda frame: part(whole(frame), at=at)

    def _index(self, node: tree.Index) -> Evaluate:
        type_ = _value_type(node.base)
        assert isinstance(type_, (types.Vector, types.Matrix, types.Array))
        if (fixed := self.fixed_index(node, type_.count)) is not None:
            return self._member(node.base, fixed)
        self.count_access(type_.element)
        whole, position, length = self.expression(node.base), self.control(node.index), type_.count
        element, zero_where = self.each_array(values.element, type_), self.each_array(_zero_where, type_)

        def evaluate(frame: Frame) -> Value:
            composite = whole(frame)
            index, strays = addresses.checked_index(frame, node, position(frame), length)
            found = element(composite, index=index)
            return frame.report(strays, None, zero_where(found, threads=strays[0].threads)) if strays else found

        return evaluate

    def _construct(self, node: tree.Construct) -> Evaluate:
        arguments = [self.expression(argument) for argument in node.arguments]
        if isinstance(node.type, types.Structure):
            return lambda frame: tuple([argument(frame) for argument in arguments])
        self.count(node.type, 2)
        build = values.constructor(node.type, [argument.type for argument in node.arguments])
        return operators.applied(self.each_array(build, node.type), arguments)

    def _operation(self, node: tree.Operation) -> Evaluate:
        name = node.name
        self.count(node.type)
        if name in _BY_COMPONENT:
            return self._computation(node)
        if name in ("&&", "||") and not _is_harmless(node.arguments[1], self.registers):
            return self._short_circuit(node)
        if name in _BARRIER_SPACES:
            return lambda frame: frame.synchronize(_BARRIER_SPACES[name])
        if name == "workgroupUniformLoad":
            return self._uniform_load(node)
        if name in ("arrayLength", "bufferLength"):
            return addresses.length_query(self, node)
        if name in ("bufferView", "bufferArrayView"):
            return addresses.buffer_view(self, node)
        if name in signatures.ATOMICS:
            return atomics.compile_atomic(self, node)
        if name in signatures.SUBGROUPS:
            return subgroups.compile_subgroup(self, node)
        if name in sampling.FUNCTIONS:
            return sampling.compile_sampling(self, node)
        if name in signatures.TEXTURES:
            return textures.compile_texture(self, node)
        if name.startswith("subgroupMatrix"):
            return subgroup_matrices.compile_subgroup_matrix(self, node)
        return self._computation(node)

    def _computation(self, node: tree.Operation) -> Evaluate:
        plain = implementation(node)
        function, arguments = self.semantics.operation(node, plain), list(map(self.expression, node.arguments))
        if function is plain and node.name in _BY_COMPONENT:
            left, right = node.arguments
            if (scalar := types.component(left.type)) in _INTEGERS:
                assert scalar
                if (constant := self._one_number(right, left)) is not None:
                    return operators.with_constant(function, scalar.dtype, arguments[0], constant)
                if isinstance(function, np.ufunc) and (constant := self._one_number(left, right)) is not None:
                    return operators.with_constant_first(function, constant, arguments[1])
                if right in self._uniform_scalars:
                    return operators.with_uniform(function, *arguments)
        return operators.applied(function, arguments)

    def _one_number(self, operand: tree.Expression, other: tree.Expression) -> Array | None:
        """An operand's value, if it is constant, and one number could stand for it beside the other operand."""
        if operand.stage is tree.EvaluatedAt.RUNTIME:
            return None
        value = self._constant(operand)
        is_splat = type(other.type) is types.Vector and len(set(value.ravel().tolist())) == 1
        return value if type(operand.type) is types.Scalar or is_splat else None

    def _short_circuit(self, node: tree.Operation) -> Evaluate:
        left, right, is_and = self.control(node.arguments[0]), self.expression(node.arguments[1]), node.name == "&&"
        combine = self.semantics.operation(node, implementation(node))

        def evaluate(frame: Frame) -> Value:
            first, mask = left(frame), frame.mask
            undecided = masks.split(mask, first)[0 if is_and else 1]
            if undecided is masks.NONE:
                return first
            frame.mask = undecided
            second = right(frame)
            frame.mask = mask
            return combine(first, second)

        return evaluate

    def _uniform_load(self, node: tree.Operation) -> Evaluate:
        """A load between two barriers."""
        target, load = self.expression(node.arguments[0]), access.loader(node, node.type)
        unit = access.unit_of(node.type)

        def evaluate(frame: Frame) -> Value:
            memory, offsets, strays, _ = target(frame)
            frame.synchronize(("workgroup",))
            value = frame.report(strays, memory, load(frame, memory, offsets // unit, access.in_range(frame, strays)))
            frame.synchronize(("workgroup",))
            return value

        return evaluate


def _value_type(node: tree.Expression) -> types.Type:
    return node.type.store if isinstance(node.type, types.Reference) else node.type


def _is_register_or_uniform(root: object, registers: set[tree.Variable]) -> bool:
    return isinstance(root, tree.Variable) and (root in registers or root.space in ("uniform", "immediate"))


def _is_harmless(root: tree.Expression, registers: set[tree.Variable]) -> bool:
    """Whether threads that would skip an expression can evaluate it all the same: no access in it can be a hazard."""
    for node in tree.walk(root):
        if isinstance(node, (tree.Call, tree.Index)):
            return False
        if isinstance(node, tree.Load) and not _is_register_or_uniform(tree.root_of(node.reference), registers):
            return False
        signature = signatures.SIGNATURES.get(node.name) if isinstance(node, tree.Operation) else None
        if signature and not signature.constant and signature is not signatures.SIGNATURES["arrayLength"]:
            return False
    return True
