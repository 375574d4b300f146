"""Executes as IEEE 754 does, and notes which device models would have computed something else along the way.

Only those are worth another execution.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from wgslock.simulator.core.hooks import Execute, Semantics, Watcher
from wgslock.simulator.core.memory import Access, Memory
from wgslock.simulator.core.outline import Outline
from wgslock.simulator.models.accuracy import Approximation, OppositeApproximation
from wgslock.simulator.models.catalog import SHIPPING, ModelClass
from wgslock.simulator.models.chains import is_single_step, lone_steps
from wgslock.simulator.models.conversions import NormalizedIntegers
from wgslock.simulator.models.intermediates import (
    ExactIntermediates,
    FusedMultiplyAdd,
    MixedRoundings,
    OppositeMixedRoundings,
    Reassociation,
    has_intermediates,
)
from wgslock.simulator.models.special_values import FastMath, FlushedSubnormals, SignedZeros
from wgslock.wgsl import tree, types
from wgslock.wgsl.numerics.values import Array, Function, Value

# A model on the right can differ only in a run in which one on its left does.
_IMPLIES: dict[ModelClass, tuple[ModelClass, ...]] = {
    ExactIntermediates: (FusedMultiplyAdd, Reassociation, MixedRoundings, OppositeMixedRoundings),
    NormalizedIntegers: (FusedMultiplyAdd,),
    Approximation: (OppositeApproximation,),
}
_F32, _U32, _ONE = np.dtype(np.float32), np.dtype(np.uint32), np.array(1, np.uint32)
_SINGLE_STEPS = ("+", "-", "*")
_NO_MODEL_ALTERS = {types.BOOL, types.I32, types.U32}  # but in `%` of i32
_KEEP_NORMAL = {"+", "-", "negate", "abs", "min", "max", "clamp", "select", "<", "<=", ">", ">=", "==", "!="}


def _is_tiny(x: Value) -> bool:
    """Whether an array holds an f32 between 0 and 2^-103. Any other is a multiple of the smallest normal.

    So unless a load, a constant or another operation gives such a value, none of `_KEEP_NORMAL` meets a subnormal.
    """
    if type(x) is not np.ndarray or x.dtype != _F32:
        return False
    magnitudes = (x.view(_U32) << _ONE) - _ONE  # in which zero is the largest
    return bool(magnitudes.item(magnitudes.argmin()) < (24 << 24) - 1)


def _has_constant_zero(result: Array, a: Array, b: Array) -> bool:
    constant = b if a.flags.writeable else a
    return not (constant.flags.writeable or np.count_nonzero(constant) == constant.size)


def _sum_may_be_rounded(result: Array, a: Array, b: Array) -> bool:
    """Taking the larger operand away again is exact, and gives the other only if the sum was."""
    return bool(np.count_nonzero(result - a != b) or np.count_nonzero(result - b != a))


def _difference_may_be_rounded(result: Array, a: Array, b: Array) -> bool:
    return _sum_may_be_rounded(result, a, -b)


def _both_have_zeros(result: Array, a: Array, b: Array) -> bool:
    return bool(np.count_nonzero(a) < a.size and np.count_nonzero(b) < b.size)


def _either_has_nan(result: Array, a: Array, b: Array) -> bool:
    return bool(np.count_nonzero(np.isnan(np.maximum(a, b))))


# For the commonest operations: a quick test that the result and the arguments must pass, if the model is to alter it.
_FIRST_LOOKS: dict[tuple[ModelClass, str], Callable[..., bool]] = {
    **{(SignedZeros, name): _has_constant_zero for name in _SINGLE_STEPS},
    (ExactIntermediates, "+"): _sum_may_be_rounded,
    (ExactIntermediates, "-"): _difference_may_be_rounded,
    **{(SignedZeros, name): _both_have_zeros for name in ("min", "max")},
    **{(FastMath, name): _either_has_nan for name in ("min", "max")},
}


def differing(first: Value, second: Value, mask: Array) -> Array | None:
    """Where active threads have other values, if anywhere. Zeros differ by their sign, and NaNs are alike."""
    if first is second:
        return None
    if type(first) is tuple:
        return next(
            (found for pair in zip(first, second, strict=True) if (found := differing(*pair, mask)) is not None), None
        )
    if first.dtype == second.dtype and first.dtype.kind == "f":
        unequal = first.view(f"u{first.itemsize}") != second.view(f"u{first.itemsize}")
    else:
        unequal = first != second
    if not np.count_nonzero(unequal):
        return None
    unequal = unequal & mask & ((first == first) | (second == second))
    return unequal if np.count_nonzero(unequal) else None


@lru_cache(maxsize=256)
def _may_hold_f32(type_: types.Type) -> bool:
    return isinstance(type_, (types.Texture, types.Buffer)) or types.F32 in types.parts(type_)


class Probe(Semantics, Watcher):
    """`met` holds the models that would have differed since it was last cleared."""

    def __init__(self) -> None:
        self.met: set[ModelClass] = set()
        implied = {model for models in _IMPLIES.values() for model in models}
        self._models = [model() for model in SHIPPING if model not in implied]
        self._affected: dict[tree.Node, ModelClass] = {}
        self._lone_steps: set[tree.Node] = set()

    def _meet(self, model: ModelClass) -> None:
        self.met.update((model, *_IMPLIES.get(model, ())))

    def operation(self, node: tree.Operation, function: Function) -> Function:
        scalars = types.component(node.type), types.component(node.arguments[0].type) if node.arguments else None
        if _NO_MODEL_ALTERS.issuperset(scalars) and not (node.name == "%" and scalars[0] is types.I32):
            return function
        single = is_single_step(node)
        alternatives = [
            (type(model), _FIRST_LOOKS.get((type(model), node.name)), altered)
            for model in self._models
            if (type(model) is not ExactIntermediates or (has_intermediates(node) and node not in self._lone_steps))
            and not (type(model) is FlushedSubnormals and (single or node.name in _KEEP_NORMAL))  # see `_is_tiny`
            and (altered := model.telltale(node, function))
        ]
        constants = [at for at, each in enumerate(node.arguments) if each.stage is not tree.EvaluatedAt.RUNTIME]
        may_be_tiny = scalars[0] is types.F32 and node.name not in _KEEP_NORMAL
        if not alternatives and not may_be_tiny and not constants:
            return function

        def probed(*arguments: Value, **settings: Any) -> Value:
            result, met = function(*arguments, **settings), self.met
            for model, may_differ, altered in alternatives:
                if model in met or (may_differ and not may_differ(result, *arguments)):
                    continue
                if differing(result, altered(*arguments, **settings), self.frame.mask) is not None:
                    self._meet(model)
            if FlushedSubnormals not in met:
                if may_be_tiny:
                    self._look_for_tiny_values(result)
                if constants:
                    if any(_is_tiny(arguments[at]) for at in constants):
                        self._meet(FlushedSubnormals)
                    else:
                        constants.clear()  # they never change
            return result

        return probed

    def _look_for_tiny_values(self, value: Array) -> None:
        if _is_tiny(value) and _is_tiny(np.where(self.frame.mask, value, 0)):
            self._meet(FlushedSubnormals)

    def watches(self, memory: Memory) -> bool:
        variable = memory.variable
        if variable.space in ("function", "private", "workgroup") or FlushedSubnormals in self.met:
            return False
        return _may_hold_f32(variable.type)

    def load(self, access: Access, value: Array) -> Value:
        self._look_for_tiny_values(value)
        return value

    def program(self, outline: Outline) -> None:
        self._lone_steps = lone_steps(outline)
        self._affected = {node: type(model) for model in self._models for node in model.statements(outline)}

    def statement(self, node: tree.Statement, execute: Execute) -> Execute:
        if not (model := self._affected.get(node)):
            return execute

        def noted(frame: Any) -> object:
            self._meet(model)
            return execute(frame)

        return noted
