"""Models of the error in division, roots and transcendental functions.

Each result is moved by the largest error that is known of its function. A hash of its arguments picks the direction,
so equal arguments give equal results, as on a GPU. A second model takes the opposite directions.
"""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from wgslock.simulator.models.model import MEASURED, DeviceModel, float_type, hashed_direction, is_power_of_two
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.floats import APPROXIMATED, Floats
from wgslock.wgsl.numerics.operations import implementation
from wgslock.wgsl.numerics.values import Array, Function

# From the result, one f32 ULP of it, and the arguments, to the largest absolute error.
Bound = Callable[..., Array]


def _sine(x: Array) -> Array:
    return np.maximum(4e-7, 1.2e-7 * np.abs(x)) * (x != 0)  # type: ignore[no-any-return]


def _exponential(ulp: Array, x: Array) -> Array:
    return ulp * (3.5 + 0.75 * np.abs(x)) * (x != 0)  # type: ignore[no-any-return]


def _power(result: Array, ulp: Array, x: Array, y: Array) -> Array:
    exact = (x == 1) | (y == 0) | ((x == 2) & (y == np.rint(y)))
    return ulp * (3 + 1.1 * np.abs(y * np.log2(np.abs(x))) + np.abs(y)) * ~exact  # type: ignore[no-any-return]


# The worse of an H100 and of Mesa, whose lowerings its AMD and Intel drivers share with lavapipe.
_MEASURED: dict[str, Bound] = {
    "/": lambda r, ulp, a, b: 2 * ulp * ~is_power_of_two(b),
    "sqrt": lambda r, ulp, x: ulp * (r != r.astype(np.float32)),
    "inverseSqrt": lambda r, ulp, x: 1.5 * ulp * ~is_power_of_two(r),
    "exp": lambda r, ulp, x: _exponential(ulp, x),
    "exp2": lambda r, ulp, x: 3 * ulp * (x != np.rint(x)),
    "log": lambda r, ulp, x: np.maximum(2 * ulp, 1.6e-7) * (x != 1),
    "log2": lambda r, ulp, x: np.maximum(1.1 * ulp, 2.1e-7) * ~(is_power_of_two(x) & (x >= 1)),
    "pow": _power,
    "sin": lambda r, ulp, x: _sine(x),
    "cos": lambda r, ulp, x: _sine(x),
    "tan": lambda r, ulp, x: _sine(x) * (1 + r * r),
    "asin": lambda r, ulp, x: 5e-5 * np.minimum(2 * np.abs(x), 1),
    "acos": lambda r, ulp, x: 6.8e-5 * (x != 1),
    "atan": lambda r, ulp, x: np.minimum(350 * ulp, 3.4e-6),
    "atan2": lambda r, ulp, y, x: np.minimum(350 * ulp, 3.4e-6),
    "sinh": lambda r, ulp, x: _exponential(ulp, x) + 1.2e-7 * (x != 0),
    "cosh": lambda r, ulp, x: _exponential(ulp, x),
    "tanh": lambda r, ulp, x: 1.5e-7 * ((x != 0) & (np.abs(x) < 10)),
    "asinh": lambda r, ulp, x: np.maximum(2 * ulp, 1.8e-7) * (x != 0),
    "acosh": lambda r, ulp, x: np.maximum(2.6 * ulp, 1.3e-7) * (x != 1),
    "atanh": lambda r, ulp, x: np.maximum(2.5 * ulp, 1e-7) * (x != 0),
}
# "Accuracy of Concrete Floating Point Expressions", where it gives a number. Elsewhere the measured bound stands.
_SPECIFIED: dict[str, Bound] = {
    "/": lambda r, ulp, a, b: 2.5 * ulp,
    "sqrt": lambda r, ulp, x: 4.5 * ulp,
    "inverseSqrt": lambda r, ulp, x: 2 * ulp,
    "exp": lambda r, ulp, x: ulp * (3 + 2 * np.abs(x)),
    "exp2": lambda r, ulp, x: ulp * (3 + 2 * np.abs(x)),
    "log": lambda r, ulp, x: np.maximum(3 * ulp, 2**-21),
    "log2": lambda r, ulp, x: np.maximum(3 * ulp, 2**-21),
    "pow": lambda r, ulp, x, y: ulp * (3 + 6 * np.abs(y * np.log2(np.abs(x))) + 6 * np.abs(y)),
    "sin": lambda r, ulp, x: np.maximum(_sine(x), 2**-11),
    "cos": lambda r, ulp, x: np.maximum(_sine(x), 2**-11),
    "tan": lambda r, ulp, x: np.maximum(_sine(x), 2**-11) * (1 + r * r),
    "atan": lambda r, ulp, x: 4096 * ulp,
    "atan2": lambda r, ulp, y, x: 4096 * ulp,
    "tanh": lambda r, ulp, x: np.maximum(ulp, 1e-5),
}
_INEXACT = {*APPROXIMATED, "/", "%", "length", "distance", "normalize", "smoothstep", "refract"}


class _Inaccurate(Floats):
    scale = 1.0
    f16_ulps = 0.49  # the f32 result may be rounded to either neighbour
    within_one: tuple[str, ...] = ("sin", "cos", "tanh")

    def __init__(self, bounds: dict[str, Bound], sign: int, dtype: str) -> None:
        super().__init__(dtype)
        self._bounds, self._sign = bounds, sign

    def divide(self, a: Array, b: Array) -> Array:
        return self.approximate("/", a, b)

    def approximate(self, name: str, *arguments: Array) -> Array:
        wide = [each.astype(np.float64) for each in arguments]
        exact = APPROXIMATED.get(name, np.divide)(*wide)
        ulp = np.spacing(np.abs(exact).astype(np.float32)) * (exact != 0)
        error = self._bounds[name](exact, ulp, *wide) * self.scale
        if self.dtype == np.float16:
            error = error + self.f16_ulps * np.spacing(np.abs(exact).astype(self.dtype)) * (error != 0)
        moved = np.where(np.isfinite(error) & (error != 0), exact + self._direction(*arguments) * error, exact)
        return (moved.clip(-1, 1) if name in self.within_one else moved).astype(self.dtype)

    def _direction(self, *arguments: Array) -> Array:
        return hashed_direction(self._sign, *arguments)


class _Biased(_Inaccurate):
    """An inexact result always moves, and far enough to cover the rounding of the steps around it."""

    scale, f16_ulps, within_one = 2.0, 1.5, ()

    def _direction(self, *arguments: Array) -> Array:
        return np.full((1, 1), self._sign)


class _WithAnyRounding(_Inaccurate):
    """The specification names no rounding mode: an inexact result may be either neighbour."""

    def _either(self, exact: Array) -> Array:
        nearest = exact.astype(self.dtype)
        towards = self._direction(nearest).astype(self.dtype)
        return np.where((exact - nearest) * towards > 0, np.nextafter(nearest, towards * np.inf), nearest)

    def add(self, a: Array, b: Array) -> Array:
        return self._either(np.add(a, b, dtype=np.float64))

    def subtract(self, a: Array, b: Array) -> Array:
        return self.add(a, -b)

    def multiply(self, a: Array, b: Array) -> Array:
        return self._either(np.multiply(a, b, dtype=np.float64))

    def narrow(self, x: Array, dtype: np.dtype[np.generic]) -> Array:
        return self._either(x.astype(np.float64)) if dtype == self.dtype else super().narrow(x, dtype)


class Approximation(DeviceModel):
    name = "approximate functions"
    behaviour = "this function is off by a few ULPs, even where the true result is exact"
    rewrite = "For exact bits, use integers, or a table from the host"
    by_operation: ClassVar = {
        "/": (
            "division is off by up to 2 ULPs, even where the true quotient is exact",
            "For exact bits, divide by a power of two, multiply by a reciprocal from the host, or use integers",
        ),
        "%": (
            "`%` is `x - y * trunc(x / y)` with an inexact division, so it may be off by a whole `y`",
            "Use a power of two for `y`, or integers",
        ),
        **dict.fromkeys(
            ("sin", "cos", "tan"),
            (
                "the error of `sin`, `cos` and `tan` is absolute, and grows with the argument",
                "Keep the argument within ±π; for exact bits, use a table from the host",
            ),
        ),
    }
    source = f"An H100 and lavapipe, {MEASURED}"
    sign: ClassVar[int] = 1
    floats: ClassVar[type[_Inaccurate]] = _Inaccurate

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        if not float_type(node) or node.name not in _INEXACT:
            return None
        return implementation(node, partial(self.floats, _MEASURED, self.sign))

    def telltale(self, node: tree.Operation, function: Function) -> Function | None:
        """An error in the hash's direction may be rounded away where one in the other is not."""
        if not self.operation(node, function):
            return None
        up, down = (implementation(node, partial(_Biased, _MEASURED, sign)) for sign in (1, -1))

        def either(*arguments: Array) -> Array:
            raised: Array = up(*arguments)
            lowered: Array = down(*arguments)
            return np.where(raised != function(*arguments), raised, lowered)

        return either


class OppositeApproximation(Approximation):
    sign = -1


class BiasedApproximation(Approximation):
    """Every error goes one way. Those of a chain of functions may cancel under the hash, and not here."""

    floats = _Biased


class OppositeBiasedApproximation(BiasedApproximation):
    sign = -1


class WorstCase(DeviceModel):
    name = "the specification's worst case"
    behaviour = "each operation may be as inaccurate as the WGSL specification allows"
    rewrite = "For exact bits, use integers, or floats whose every intermediate is exact"
    source = 'The WGSL specification, "Floating Point Accuracy". Only a profile\'s `floatAccuracy` turns it on'
    sign: ClassVar[int] = 1

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        rounds = node.name in _INEXACT | {"+", "-", "*", "fma", "dot", "mix", "cross", "determinant", "reflect"}
        if node.name != "convert" and not (rounds and float_type(node)):
            return None
        return implementation(node, partial(_WithAnyRounding, _MEASURED | _SPECIFIED, self.sign))


class OppositeWorstCase(WorstCase):
    sign = -1
