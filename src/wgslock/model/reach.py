"""How much of its shader one pass reached on the simulator. Sets of numbers are kept as bits, to be small."""

from collections.abc import Iterable
from itertools import zip_longest

from msgspec import Struct


class Reach(Struct, frozen=True, array_like=True, gc=False):
    points: bytes  # those that were reached, by their positions in `points_of` the shader's text
    executed_lines: bytes  # the lines on which an executed statement starts
    statement_lines: bytes  # those on which any statement starts


def pack_numbers(numbers: Iterable[int]) -> bytes:
    return _as_bytes(sum(1 << number for number in set(numbers)))


def unpack_numbers(packed: bytes) -> list[int]:
    return set_bits(int.from_bytes(packed))


def set_bits(bits: int) -> list[int]:
    """The positions of the bits that are 1, from the lowest."""
    return [position for position, digit in enumerate(f"{bits:b}"[::-1]) if digit == "1"]


def united(first: Reach, second: Reach) -> Reach:
    """What either of two passes of one shader reached."""
    if first == second:
        return first
    points = int.from_bytes(first.points) | int.from_bytes(second.points)
    lines = int.from_bytes(first.executed_lines) | int.from_bytes(second.executed_lines)
    return Reach(_as_bytes(points), _as_bytes(lines), first.statement_lines)


def united_steps(first: list[Reach], second: list[Reach]) -> list[Reach]:
    """What either of two executions of one run reached. An empty list stands for no execution."""
    return [united(one or other, other or one) for one, other in zip_longest(first, second)]


def _as_bytes(bits: int) -> bytes:
    return bits.to_bytes((bits.bit_length() + 7) // 8)
