"""Models of what a compiler does with the results between floating-point operations."""

from typing import ClassVar

import numpy as np

from wgslock.simulator.models.accuracy import Approximation, OppositeApproximation
from wgslock.simulator.models.conversions import by_reciprocal
from wgslock.simulator.models.model import (
    DeviceModel,
    Origins,
    float_type,
    hashed_direction,
    is_power_of_two,
    rounding_arguments,
)
from wgslock.wgsl import tree, types
from wgslock.wgsl.numerics.floats import Floats
from wgslock.wgsl.numerics.operations import implementation, is_matrix_product
from wgslock.wgsl.numerics.packed import NORMALIZED, reinterpret
from wgslock.wgsl.numerics.values import Array, Function, Value

_SUMS_AND_PRODUCTS = {"+", "-", "*", "fma", "dot", "mix", "cross", "determinant", "reflect", "degrees", "radians"}
_WITH_SUMS_INSIDE = {"%", "length", "distance", "normalize", "smoothstep", "refract", "faceForward", "fract"}
_ACROSS_THREADS = {f"subgroup{scan}{step}" for scan in ("", "Inclusive", "Exclusive") for step in ("Add", "Mul")}
_EXACT_DATA = "Choose data whose sums and products are exact, such as whole numbers or `dist: sawtooth`"


def has_intermediates(node: tree.Operation) -> bool:
    return bool(float_type(node)) and node.name in _SUMS_AND_PRODUCTS | _WITH_SUMS_INSIDE | _ACROSS_THREADS


class _Unrounded(Floats):
    def add(self, a: Array, b: Array) -> Array:
        return np.add(a, b, dtype=np.float64)

    def subtract(self, a: Array, b: Array) -> Array:
        return np.subtract(a, b, dtype=np.float64)

    def multiply(self, a: Array, b: Array) -> Array:
        return np.multiply(a, b, dtype=np.float64)

    def divide(self, a: Array, b: Array) -> Array:
        return super().divide(a.astype(self.dtype), b.astype(self.dtype))


class _Fused(_Unrounded):
    """A product stays exact, in float64, until it is added. Of two products in one sum, the second is rounded."""

    def add(self, a: Array, b: Array) -> Array:
        return super().add(a, b.astype(self.dtype) if a.dtype == np.float64 else b).astype(self.dtype)

    def subtract(self, a: Array, b: Array) -> Array:
        return self.add(a, -b)

    def multiply(self, a: Array, b: Array) -> Array:
        return super().multiply(a.astype(self.dtype, copy=False), b.astype(self.dtype, copy=False))


class _WiderIntermediates(DeviceModel):
    keeps_precision = True
    floats: ClassVar[type[Floats]]

    def __init__(self) -> None:
        self._cast_from = Origins()

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        scalar = float_type(node)
        if node.name == "bitcast":
            return self._seen_through(node, rounding_arguments(node, function))
        if dtype := NORMALIZED.get(node.name.removeprefix("unpack")):
            return lambda word: by_reciprocal(reinterpret(word, dtype), np.float64)
        if not scalar:
            return None
        if node.name == "negate":
            return function
        if node.name in _SUMS_AND_PRODUCTS:
            return implementation(node, self.floats)
        if node.name in _WITH_SUMS_INSIDE:
            inner = rounding_arguments(node, implementation(node, self.floats))
            return lambda *arguments: inner(*arguments).astype(scalar.dtype)
        return None

    def _seen_through(self, node: tree.Operation, cast: Function) -> Function | None:
        """A cast to bits and back is no barrier: the compiler removes both."""
        if float_type(node):
            return lambda x: self._cast_from.remember(node, cast(x), x)
        if types.component(node.type) is not types.F32:
            return None

        def cast_back(bits: Array) -> Array:
            result = cast(bits)
            return next((x for x in self._cast_from.of(bits) if x.shape == result.shape), result)

        return cast_back


class FusedMultiplyAdd(_WiderIntermediates):
    name = "fused multiply-add"
    behaviour = "a product and the sum that it goes into are rounded once, and on others twice"
    rewrite = _EXACT_DATA
    source = "An H100 fuses `a * b + c`, even through a `bitcast`; lavapipe does not"
    floats = _Fused


class ExactIntermediates(_WiderIntermediates):
    name = "dropped rounding"
    behaviour = "an intermediate result is not rounded, as when `(a + b) - a` becomes `b`"
    rewrite = _EXACT_DATA
    by_operation: ClassVar = dict.fromkeys(
        _ACROSS_THREADS, ("the lanes of a subgroup are combined in another order", _EXACT_DATA)
    )
    source = "An H100 and lavapipe both simplify `(a + b) - a`; so does Metal, in gpuweb 4562"
    floats = _Unrounded

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        if node.name in _ACROSS_THREADS and float_type(node):
            return lambda x: function(x.astype(np.float64))
        if node.name == "convert" and float_type(node) and types.component(node.type) is types.F32:
            return (lambda x: x) if float_type(node) is types.F32 else lambda x: x.astype(np.float32)
        return super().operation(node, function)


class _Raised(_Unrounded):
    """Moves a result by as much as another rounding of its operands could. Only an intermediate is a float64."""

    ulps = 2

    def _slack(self, x: Array) -> Array:
        nearest = x.astype(self.dtype)
        return np.where(np.isfinite(nearest) & (nearest != x), self.ulps * np.spacing(np.abs(nearest)), 0.0)

    def _moved(self, exact: Array, by: Array) -> Array:
        return np.where(np.isfinite(by) & (by != 0), exact + by, exact)

    def add(self, a: Array, b: Array) -> Array:
        return self._moved(super().add(a, b), self._slack(a) * (b != 0) + self._slack(b) * (a != 0))

    def subtract(self, a: Array, b: Array) -> Array:
        return self.add(a, -b)

    def multiply(self, a: Array, b: Array) -> Array:
        by = self._slack(a) * np.abs(b) * ~is_power_of_two(b) + self._slack(b) * np.abs(a) * ~is_power_of_two(a)
        return self._moved(super().multiply(a, b), by)


class _Lowered(_Raised):
    ulps = -2


class Rewriting(_WiderIntermediates):
    """Stands for all the rewrites that no other model spells out, by bounding their effect."""

    name = "rewritten arithmetic"
    behaviour = "the compiler rewrites arithmetic on a rounded result, such as `a * b + a * c` to `a * (b + c)`"
    rewrite = _EXACT_DATA
    source = "An H100 and lavapipe both factor products, as benchmarks/portability.py shows on one thread"
    floats = _Raised


class OppositeRewriting(Rewriting):
    floats = _Lowered


class _RoundedEitherWay(_Unrounded):
    """Moves each inexact operand up or down by half a ULP, the largest error of rounding to the nearest."""

    sign = 1

    def _either(self, x: Array) -> Array:
        if x.dtype != np.float64:
            return x
        nearest = x.astype(self.dtype)
        by = hashed_direction(self.sign, nearest) / 2 * np.spacing(np.abs(nearest))
        return np.where(np.isfinite(by) & (nearest != x), x + by, x)

    def add(self, a: Array, b: Array) -> Array:
        return super().add(self._either(a), self._either(b))

    def subtract(self, a: Array, b: Array) -> Array:
        return super().subtract(self._either(a), self._either(b))

    def multiply(self, a: Array, b: Array) -> Array:
        return super().multiply(self._either(a), self._either(b))


class _RoundedTheOtherWay(_RoundedEitherWay):
    sign = -1


class MixedRoundings(_WiderIntermediates):
    """A compiler fuses some steps of a chain and regroups others, on a GPU whose functions are approximate too."""

    name = "mixed roundings"
    behaviour = "several steps of one computation are each rounded in another way, and their errors add up"
    rewrite = _EXACT_DATA
    source = "An H100 exceeds the error of each single behaviour, in programs that benchmarks/portability.py generates"
    is_for_tolerances = True
    floats = _RoundedEitherWay
    functions: ClassVar[DeviceModel] = Approximation()

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        if approximated := self.functions.operation(node, function):
            return rounding_arguments(node, approximated)
        return super().operation(node, function)


class OppositeMixedRoundings(MixedRoundings):
    floats = _RoundedTheOtherWay
    functions = OppositeApproximation()


class _LastToFirst(Floats):
    def total(self, terms: Array) -> Array:
        return super().total(terms[::-1])


class Reassociation(DeviceModel):
    name = "reassociation"
    behaviour = "sums and products are taken in another order, as `a + (b + c)` for `(a + b) + c`"
    rewrite = _EXACT_DATA
    source = 'The WGSL specification, "Reassociation and Fusion"'

    def __init__(self) -> None:
        self._terms, self._factors = Origins(), Origins()

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        if not has_intermediates(node) or node.name in _ACROSS_THREADS:
            return None
        if node.name not in ("+", "-", "*") or is_matrix_product(node):
            return implementation(node, _LastToFirst)
        origins, combine = (self._factors, np.multiply) if node.name == "*" else (self._terms, np.add)

        def regrouped(a: Array, b: Array) -> Value:
            b = -b if node.name == "-" else b
            if parts := origins.of(a):
                return combine(parts[0], combine(parts[1], b))
            if parts := origins.of(b):
                return combine(combine(a, parts[0]), parts[1])
            return origins.remember(node, combine(a, b), a, b)

        return regrouped
