"""What a device model is, and what several of them need."""

from typing import ClassVar

import numpy as np

from wgslock.simulator.core.hooks import Execute
from wgslock.simulator.core.outline import Outline
from wgslock.wgsl import tree, types
from wgslock.wgsl.numerics.values import Array, Function, Value

MEASURED = "measured by benchmarks/float_behaviour.py"


class DeviceModel:
    """One behaviour. An instance serves the shaders of one execution at a time."""

    name: ClassVar[str]
    behaviour: ClassVar[str]  # completes "On some GPUs, ..."
    rewrite: ClassVar[str]  # how to write the line so that the behaviour has no effect
    by_operation: ClassVar[dict[str, tuple[str, str]]] = {}  # a behaviour and a rewrite in place of those two
    source: ClassVar[str]
    runtimes: ClassVar[tuple[str, ...]] = ("wgpu", "dawn")
    is_rounding: ClassVar[bool] = True  # whether its errors may be small enough for a tolerance to be the answer
    is_for_tolerances: ClassVar[bool] = False  # whether it is tried only to check or to advise a tolerance
    keeps_precision: ClassVar[bool] = False  # whether it passes on floats in a wider dtype than their type's

    @classmethod
    def advice(cls, node: tree.Node | None) -> tuple[str, str]:
        """The behaviour and the rewrite that apply at a node."""
        name = node.name if isinstance(node, tree.Operation) else ""
        return cls.by_operation.get(name, (cls.behaviour, cls.rewrite))

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        """What this device computes in place of `function`. None where that is always the same."""
        return None

    def telltale(self, node: tree.Operation, function: Function) -> Function | None:
        """A function whose result differs from that of `function` wherever this model may have an effect."""
        return self.operation(node, function)

    def statements(self, outline: Outline) -> list[tree.Statement]:
        """Those that this device executes in another way, which `statement` and `function` give."""
        return []

    def statement(self, node: tree.Statement, execute: Execute) -> Execute:
        return execute

    def function(self, node: tree.Function, execute: Execute) -> Execute:
        return execute


def float_type(node: tree.Operation) -> types.Scalar | None:
    """The floating-point type that an operation takes, if its first argument has one."""
    scalar = types.component(node.arguments[0].type) if node.arguments else None
    return scalar if scalar in (types.F32, types.F16) else None


def rounding_arguments(node: tree.Operation, function: Function) -> Function:
    """Makes a function take floats that a model has kept in a wider dtype."""
    scalars = [types.component(argument.type) for argument in node.arguments]
    dtypes = [scalar.dtype if scalar in (types.F32, types.F16) else None for scalar in scalars]
    if not any(dtypes):
        return function

    def rounded(*arguments: Value, **settings: object) -> Value:
        narrow = (
            each.astype(dtype, copy=False) if dtype and each.dtype.kind == "f" else each
            for each, dtype in zip(arguments, dtypes, strict=True)
        )
        return function(*narrow, **settings)

    return rounded


def is_power_of_two(x: Array) -> Array:
    return np.abs(np.frexp(x)[0]) == 0.5  # type: ignore[no-any-return]


def truncated(x: Array, dtype: np.dtype[np.generic] | type) -> Array:
    """Rounds towards zero."""
    nearest = x.astype(dtype)
    return np.where(np.abs(nearest) > np.abs(x), np.nextafter(nearest, nearest.dtype.type(0)), nearest)


def hashed_direction(sign: int, *values: Array) -> Array:
    """`sign` or its opposite, by a hash. So equal values go the same way, as on a GPU."""
    mixed = np.zeros((1, 1), np.uint32)
    for each in values:
        mixed = (mixed ^ each.astype(np.float32).view(np.uint32)) * np.uint32(0x9E3779B1)
        mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA6B)
    return np.where(mixed >> 31, sign, -sign)


class Origins:
    """Remembers what the latest result of each operation was made from, as a compiler sees through names."""

    def __init__(self) -> None:
        self._latest: dict[tree.Node, Array] = {}
        self._origins: dict[int, tuple[Array, ...]] = {}

    def remember(self, node: tree.Node, result: Array, *parts: Array) -> Array:
        self._origins.pop(id(self._latest.get(node)), None)
        self._latest[node], self._origins[id(result)] = result, parts
        return result

    def of(self, value: Array) -> tuple[Array, ...]:
        return self._origins.get(id(value), ())
