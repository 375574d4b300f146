"""Compiles the declarations of variables, and assignments to them."""

from typing import TYPE_CHECKING

import numpy as np

from wgslock.simulator.core import access, addresses, masks
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Execute
from wgslock.simulator.core.memory import ThreadMemory
from wgslock.simulator.core.outline import Outline
from wgslock.wgsl import tree, types
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.numerics import values
from wgslock.wgsl.numerics.values import Array

if TYPE_CHECKING:
    from wgslock.simulator.core.expressions import ExpressionCompiler

_START = values.uniform(0, np.intp)


def find_registers(variables: list[tree.Variable], outline: Outline) -> set[tree.Variable]:
    """The variables that need no memory: no array or struct, and none that is pointed to or stored to by index."""
    plain = (types.Scalar, types.Vector, types.Matrix, types.SubgroupMatrix)
    registers = {variable for variable in variables if isinstance(variable.type, plain)}
    registers -= {tree.root_of(node) for node in outline.all(tree.Indirection) if type(node.type) is types.Pointer}
    registers -= {tree.root_of(node.target) for node in outline.all(tree.Assign) if _has_runtime_index(node.target)}
    for node in outline.all(tree.Index):
        if node.index.stage is tree.EvaluatedAt.RUNTIME and tree.root_of(node) in registers and _has_call(node.index):
            registers -= {tree.root_of(node)}  # the call may store to it, and must do so before it is loaded
    return registers


def _has_call(expression: tree.Expression) -> bool:
    return any(isinstance(node, tree.Call) for node in tree.walk(expression))


def _has_runtime_index(reference: tree.Expression) -> bool:
    while isinstance(reference, (tree.Index, tree.Member)):
        if isinstance(reference, tree.Index) and reference.index.stage is not tree.EvaluatedAt.CONST:
            return True
        reference = reference.base
    return False


def _with_part(whole: Array, part: Array, *, at: tuple[int, ...]) -> Array:
    groups, threads = max(whole.shape[-2], part.shape[-2]), max(whole.shape[-1], part.shape[-1])
    changed = np.empty((*whole.shape[:-2], groups, threads), np.result_type(whole, part))
    changed[...] = whole
    changed[at] = part
    return changed


class VariableCompiler:
    def __init__(self, compiler: "ExpressionCompiler") -> None:
        self._compiler = compiler
        self._mask_slots: dict[tree.Variable, int] = {}

    def _mask_slot(self, variable: tree.Variable) -> int:
        """Holds the mask that a register was declared under. No other thread can read it, so none needs keeping."""
        if variable not in self._mask_slots:
            self._mask_slots[variable] = self._compiler.new_slot()
        return self._mask_slots[variable]

    def declaration(self, node: tree.Variable) -> Execute:
        compiler, slot = self._compiler, self._compiler.slot(node)
        initial = node.initializer and compiler.semantics.assigned(node, compiler.expression(node.initializer))
        if node in compiler.registers:
            zero, mask_slot = values.zero(node.type), self._mask_slot(node)

            def declare_register(frame: Frame) -> None:
                frame[slot], frame[mask_slot] = initial(frame) if initial else zero, frame.mask

            return declare_register
        compiler.count(node.type, 2)
        size, store = layout_of(node.type).size, access.storer(node, node.type) if initial else None

        def declare(frame: Frame) -> None:
            memory = frame.machine.watch(ThreadMemory(node, size, frame.batch.shape))
            if initial and store:
                store(frame, memory, _START, masks.ALL, initial(frame))
            frame[slot] = memory

        return declare

    def assignment(self, node: tree.Assign, counter: tree.Statement | None = None) -> Execute:
        """`counter` is the variable of a `for`, in its update. Threads that have left the loop cannot read it."""
        root = tree.root_of(node.target)
        if isinstance(root, tree.Variable) and root in self._compiler.registers:
            return self._to_register(node, root, root is counter)
        return self._to_memory(node)

    def _to_register(self, node: tree.Assign, variable: tree.Variable, unmasked: bool) -> Execute:
        compiler, positions, target = self._compiler, list[int](), node.target
        while isinstance(target, (tree.Index, tree.Member)):
            positions.insert(
                0, target.position if isinstance(target, tree.Member) else int(compiler.module.scalar(target.index))
            )
            target = target.base
        compiler.count(variable.type)
        value_of = compiler.semantics.assigned(node, compiler.expression(node.value))
        slot, mask_slot, at = compiler.slot(variable), self._mask_slot(variable), tuple(positions)
        with_part, merge = compiler.semantics.moving(_with_part), compiler.semantics.moving(masks.merge)

        def assign(frame: Frame) -> None:
            value = value_of(frame)
            if at:
                value = with_part(frame[slot], value, at=at)
            if not (unmasked or frame.mask is frame[mask_slot]):
                value = merge(value, frame[slot], mask=frame.mask)
            frame[slot] = value

        return assign

    def _to_memory(self, node: tree.Assign) -> Execute:
        compiler, type_ = self._compiler, node.value.type
        compiler.count_access(type_)
        locate, store = addresses.locator(compiler, node.target, access.unit_of(type_)), access.storer(node, type_)
        load = None
        if node.compound:  # its reference is evaluated once, for both the load and the store
            assert isinstance(node.value, tree.Operation)
            compiler.count_access(type_)
            load, old_slot = access.loader(node.value.arguments[0], type_), compiler.provide(node.value.arguments[0])
        value_of = compiler.semantics.assigned(node, compiler.expression(node.value))

        def assign(frame: Frame) -> None:
            memory, offsets, strays = locate(frame)
            mask = access.in_range(frame, strays) if strays else frame.mask
            if load:
                frame[old_slot] = load(frame, memory, offsets, mask)
            store(frame, memory, offsets, mask, value_of(frame))
            if strays:
                frame.report(strays, memory, None)

        return assign
