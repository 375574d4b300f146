"""Applies functions to their arguments.

Most operations are on few threads, so numpy's cost for starting one decides the simulator's speed. That cost halves
where an operand has no axes, so an integer that all threads share is passed as such.
"""

import numpy as np

from wgslock.simulator.core.hooks import Evaluate
from wgslock.wgsl.numerics.integers import with_fixed_operand
from wgslock.wgsl.numerics.values import Array, Function


def applied(function: Function, arguments: list[Evaluate]) -> Evaluate:
    match arguments:
        case [only]:
            return lambda frame: function(only(frame))
        case [left, right]:
            return lambda frame: function(left(frame), right(frame))
        case [first, second, third]:
            return lambda frame: function(first(frame), second(frame), third(frame))
        case [x, y, z, w]:
            return lambda frame: function(x(frame), y(frame), z(frame), w(frame))
    return lambda frame: function(*[argument(frame) for argument in arguments])


def with_constant(function: Function, dtype: str, left: Evaluate, constant: Array) -> Evaluate:
    """An integer operation whose right operand is one number."""
    function, operand = with_fixed_operand(function, dtype, constant.reshape(-1)[0, ...])
    return lambda frame: function(left(frame), operand)


def with_constant_first(function: np.ufunc, constant: Array, right: Evaluate) -> Evaluate:
    operand = constant.reshape(-1)[0, ...]
    return lambda frame: function(operand, right(frame))


def with_uniform(function: Function, left: Evaluate, right: Evaluate) -> Evaluate:
    """An integer operation whose right operand is a scalar that all threads share."""
    return lambda frame: function(left(frame), right(frame).squeeze())
