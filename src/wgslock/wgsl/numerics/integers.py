"""Integer operators and built-in functions, where WGSL's differ from numpy's or numpy has none."""

import numpy as np

from wgslock.wgsl.numerics.values import Array, Function

_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def _nonzero(divisor: Array) -> Array:
    return divisor if np.count_nonzero(divisor) == divisor.size else divisor + (divisor == 0)


def divide(a: Array, b: Array) -> Array:
    """Rounds towards zero. Division by zero gives the dividend, and so does the one quotient that overflows."""
    b = _nonzero(b)
    if a.dtype.kind == "u":
        return a // b
    quotient = a // b
    return quotient + ((quotient < 0) & (quotient * b != a))  # type: ignore[no-any-return]


def remainder(a: Array, b: Array) -> Array:
    """Has the sign of the dividend, and is 0 for a divisor of 0."""
    b = _nonzero(b)
    return a - (a // b if a.dtype.kind == "u" else divide(a, b)) * b  # type: ignore[no-any-return]


def _shift_count(a: Array, count: Array) -> Array:
    return (count & (8 * a.itemsize - 1)).astype(a.dtype, copy=False)


def shift_left(a: Array, count: Array) -> Array:
    return a << _shift_count(a, count)


def shift_right(a: Array, count: Array) -> Array:
    return a >> _shift_count(a, count)


def with_fixed_operand(function: Function, dtype: str, right: Array) -> tuple[Function, Array]:
    """A cheaper function and right operand, if there are any, for a left one of this dtype. `right` has no axes."""
    if function in (shift_left, shift_right):
        return np.left_shift if function is shift_left else np.right_shift, np.asarray(right & 31, dtype)
    if right.dtype.kind == "u" and right:
        if function is divide:
            return np.floor_divide, right
        if function is remainder and right.item().bit_count() == 1:
            return np.bitwise_and, np.asarray(right - 1)
    return function, right


def _bit_length(x: Array) -> Array:
    return np.frexp(x.view(np.uint32).astype(np.float64))[1].astype(x.dtype)


def _first_leading_bit(x: Array) -> Array:
    return _bit_length(x ^ (x >> 31) if x.dtype.kind == "i" else x) - 1


def _first_trailing_bit(x: Array) -> Array:
    return _bit_length(x & (~x + 1)) - 1


def _count_one_bits(x: Array) -> Array:
    return np.bitwise_count(x.view(np.uint32)).astype(x.dtype)


def _reverse_bits(x: Array) -> Array:
    return _REVERSED_BYTES[np.ascontiguousarray(x).view(np.uint8)].view(x.dtype).byteswap()


def _bit_field(offset: Array, count: Array) -> tuple[Array, Array]:
    offset = np.minimum(offset, 32).astype(np.int64)
    return offset, np.minimum(count, 32 - offset)


def _extract_bits(x: Array, offset: Array, count: Array) -> Array:
    offset, count = _bit_field(offset, count)
    field = (x.astype(np.int64) >> offset) & ((1 << count) - 1)
    if x.dtype.kind == "i":
        sign = (1 << count) >> 1
        field = (field ^ sign) - sign
    return field.astype(x.dtype)  # type: ignore[no-any-return]


def _insert_bits(x: Array, bits: Array, offset: Array, count: Array) -> Array:
    offset, count = _bit_field(offset, count)
    mask = ((1 << count) - 1) << offset
    return ((x & ~mask) | ((bits << offset) & mask)).astype(x.dtype)


INTEGER_FUNCTIONS: dict[str, Function] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": divide,
    "%": remainder,
    "<<": shift_left,
    ">>": shift_right,
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "countLeadingZeros": lambda x: 32 - _bit_length(x),
    "countOneBits": _count_one_bits,
    "countTrailingZeros": lambda x: _count_one_bits(~x & (x - 1)),
    "dot": lambda a, b: (a * b).sum(0, a.dtype),
    "extractBits": _extract_bits,
    "firstLeadingBit": _first_leading_bit,
    "firstTrailingBit": _first_trailing_bit,
    "insertBits": _insert_bits,
    "max": np.maximum,
    "min": np.minimum,
    "reverseBits": _reverse_bits,
}
