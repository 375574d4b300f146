"""Evaluates the constant expressions that size arrays and workgroups.

WGSL demands brackets wherever its precedence differs from Python's, so Python's parser serves.
"""

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any


class Unknown(Exception):
    """A declaration is beyond this reader. The compiler has the last word on it."""


def _divide(left: Any, right: Any) -> Any:
    return math.trunc(left / right) if type(left) is type(right) is int else left / right


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: lambda left, right: (left + 0) * (right + 0),
    ast.Div: _divide,
    ast.Mod: lambda left, right: left - right * math.trunc(left / right),
    ast.LShift: lambda left, right: left << min(right, 64),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "u32": lambda value: int(value) & 0xFFFFFFFF,
    "i32": int,
    "f32": float,
    "f16": float,
    "bool": bool,
    "min": min,
    "max": max,
    "abs": abs,
    "ceil": lambda value: float(math.ceil(value)),
    "floor": lambda value: float(math.floor(value)),
    "sqrt": math.sqrt,
    "log2": math.log2,
    "exp2": math.exp2,
    "round": lambda value: float(round(value)),
    "trunc": lambda value: float(math.trunc(value)),
    "countOneBits": int.bit_count,
    "countLeadingZeros": lambda value: 32 - int.bit_length(value),
    "firstLeadingBit": lambda value: int.bit_length(value) - 1,
    "countTrailingZeros": lambda value: int.bit_length(value & -value) - 1 if value else 32,
    "firstTrailingBit": lambda value: int.bit_length(value & -value) - 1,
    "pow": math.pow,
    "clamp": lambda value, low, high: min(max(value, low), high),
    "select": lambda no, yes, condition: yes if condition else no,
    "array": lambda *items: items,
}
_REWRITES = [
    (r"\b(?:vec([234])[iufh]?|array)\s*(?:<[^<>]*>)?\s*\(", lambda m: f"{'vec' + m[1] if m[1] else 'array'}("),
    (r"\b(0[xX][0-9a-fA-F]+|\d+)[iu]\b", r"\1"),
    (r"(?<![\w.])(\d+\.?\d*(?:[eE][+-]?\d+)?)[fh]\b", r"f32(\1)"),
    (r"&&", " and "),
    (r"\|\|", " or "),
    (r"!(?!=)", " not "),
]


def evaluate(expression: str, lookup: Callable[[str], Any]) -> Any:
    if expression.removesuffix("u").isdecimal() and len(expression) < 20:
        return int(expression.removesuffix("u"))
    source = " ".join(expression.split())
    for pattern, replacement in _REWRITES:
        source = re.sub(pattern, replacement, source)  # type: ignore[call-overload]
    try:
        return _value(ast.parse(source.strip(), mode="eval").body, lookup)
    except (SyntaxError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError, MemoryError):
        raise Unknown(f"`{expression}` cannot be evaluated") from None


def _value(node: ast.expr, lookup: Callable[[str], Any]) -> Any:
    def values(*inner: ast.expr) -> list[Any]:
        return [_value(item, lookup) for item in inner]

    match node:
        case ast.Constant(value=int() | float()):
            return node.value
        case ast.Name():
            return node.id == "true" if node.id in ("true", "false") else lookup(node.id)
        case ast.BinOp():
            result = _OPERATORS[type(node.op)](*values(node.left, node.right))
            if abs(result) < 2**64:
                return result
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](*values(node.operand))
        case ast.Compare(ops=[op], comparators=[right]):
            return _OPERATORS[type(op)](*values(node.left, right))
        case ast.BoolOp():
            return (all if isinstance(node.op, ast.And) else any)(values(*node.values))
        case ast.Attribute():
            holder = _value(node.value, lookup)
            return holder[node.attr if isinstance(holder, dict) else "xyzwrgba".index(node.attr) % 4]
        case ast.Subscript():
            return operator.getitem(*values(node.value, node.slice))
        case ast.Call(func=ast.Name(id="vec2" | "vec3" | "vec4" as name)):
            return tuple(values(*node.args)) * (int(name[3]) if len(node.args) == 1 else 1)
        case ast.Call(func=ast.Name(id=name)):
            return (_FUNCTIONS.get(name) or lookup(name))(*values(*node.args))
    raise ValueError
