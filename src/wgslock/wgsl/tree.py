"""The typed tree. Names are resolved, and every load and automatic conversion is a node of its own.

A node keeps the span of the text that it came from, so a pass can edit that text and a finding can point at it.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from wgslock.wgsl.types import Type


class EvaluatedAt(IntEnum):
    """When a value is known."""

    CONST = 0
    OVERRIDE = 1
    RUNTIME = 2


class Node(Struct, eq=False):
    start: int
    end: int


class Variable(Node, eq=False):
    """A `var`. Textures and samplers are in the address space `handle`."""

    name: str
    type: Type
    space: str
    access: str
    initializer: Expression | None = None
    slot: tuple[int, int] | None = None  # its group and binding
    type_span: tuple[int, int] | None = None  # where its type is written, if it is


class Let(Node, eq=False):
    """A `let`, or a function's parameter, which has no `value`."""

    name: str
    type: Type
    value: Expression | None
    builtin: str = ""
    type_span: tuple[int, int] | None = None  # where its type is written, if it is


class Constant(Node, eq=False):
    """A `const`, or an `override` with the value that this pipeline gives it."""

    name: str
    value: Expression
    stage: EvaluatedAt


class Expression(Node, eq=False):
    type: Type
    stage: EvaluatedAt


class Literal(Expression, eq=False):
    value: bool | int | float


class Use(Expression, eq=False):
    """A name. That of a variable is a reference to it."""

    declaration: Variable | Let | Constant


class Load(Expression, eq=False):
    reference: Expression


class Indirection(Expression, eq=False):
    """`&` or `*`, which turn a reference into a pointer and back. In `p[i]` or `p.x` the `*` is `implicit`."""

    operand: Expression
    implicit: bool = False


class Index(Expression, eq=False):
    base: Expression
    index: Expression
    bracket: int  # where its `[` is


class Member(Expression, eq=False):
    """A struct's field, or one component of a vector, by its position."""

    base: Expression
    position: int


class Swizzle(Expression, eq=False):
    base: Expression
    positions: tuple[int, ...]


class Construct(Expression, eq=False):
    """Builds a composite from its parts, or a zero value from none."""

    arguments: list[Expression]


class Operation(Expression, eq=False):
    """An operator or a built-in function. `name` may also be `negate`, or `convert` for a change of scalar type."""

    name: str
    arguments: list[Expression]
    name_start: int = -1  # where the operator or the function's name is written


class Call(Expression, eq=False):
    function: Function
    arguments: list[Expression]


class Assign(Node, eq=False):
    """In a compound assignment `value` is an Operation, whose first argument is the Load of `target`."""

    target: Expression
    value: Expression
    compound: bool


class Evaluate(Node, eq=False):
    """A call as a statement, or a phony assignment."""

    value: Expression


class Block(Node, eq=False):
    statements: list[Statement]


class If(Node, eq=False):
    condition: Expression
    then: Block
    otherwise: Block | If | None


class Clause(Node, eq=False):
    selectors: list[Expression]
    default: bool
    body: Block


class Switch(Node, eq=False):
    selector: Expression
    clauses: list[Clause]


class Loop(Node, eq=False):
    initializer: Statement | None
    condition: Expression | None
    body: Block
    continuing: list[Statement]
    break_if: Expression | None


class Jump(Node, eq=False):
    keyword: str  # return, break, continue or discard
    value: Expression | None


Statement = Variable | Let | Assign | Evaluate | Block | If | Switch | Loop | Jump


class Function(Node, eq=False):
    name: str
    parameters: list[Let]
    result: Type
    body: Block
    nodes: list[Node]  # every statement and expression in it, in no particular order
    callees: list[Function]


_LEAVES = {Use, Literal}


def children(node: Node) -> list[Node]:
    """The statements and expressions directly inside a node. Declarations that it only names are not among them."""
    found: list[Node | None]
    match node:
        case Operation() | Construct() | Call():
            return [*node.arguments]
        case Use() | Literal():
            return []
        case Load():
            return [node.reference]
        case Index():
            return [node.base, node.index]
        case Member() | Swizzle():
            return [node.base]
        case Indirection():
            return [node.operand]
        case Assign():
            return [node.value] if node.compound else [node.target, node.value]
        case Block():
            return [*node.statements]
        case Let() | Evaluate() | Jump():
            found = [node.value]
        case Variable():
            found = [node.initializer]
        case If():
            found = [node.condition, node.then, node.otherwise]
        case Switch():
            found = [node.selector, *node.clauses]
        case Clause():
            found = [*node.selectors, node.body]
        case Loop():
            found = [node.initializer, node.condition, node.body, *node.continuing, node.break_if]
        case _:
            found = []
    return [child for child in found if child is not None]


def walk(root: Node) -> list[Node]:
    """A node and everything inside it, each parent before its children."""
    nodes = [root]
    for node in nodes:
        if type(node) not in _LEAVES:
            nodes += children(node)
    return nodes


def reachable(entry: Function) -> Iterator[Function]:
    """A function, and each that it calls, directly or not."""
    found = [entry]
    for function in found:
        yield function
        found += [callee for callee in function.callees if callee not in found]


def root_of(expression: Expression) -> Variable | Let | None:
    """The variable, or the pointer parameter, that a reference or a pointer leads into."""
    while True:
        match expression:
            case Index() | Member() | Swizzle():
                expression = expression.base
            case Indirection():
                expression = expression.operand
            case Operation(name="bufferView" | "bufferArrayView"):
                expression = expression.arguments[0]
            case Use(declaration=Let(value=Expression() as value)):
                expression = value
            case Use(declaration=Variable() | Let() as declaration):
                return declaration
            case _:
                return None
