"""Small, plausible bugs that can be put into a shader's functions."""

import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from wgslock.wgsl import tree, types
from wgslock.wgsl.edits import Edit
from wgslock.wgsl.module import Module
from wgslock.wgsl.passes.coverage_points import Mark

_BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_SWAPS = {"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "<<": ">>", ">>": "<<", "&": "|", "|": "&", "^": "|"}
_SWAPS |= {"&&": "||", "||": "&&", "==": "!=", "!=": "==", "min": "max", "max": "min"}
OPERATORS = _BOUNDS | _SWAPS  # each that is mutated, with the one that replaces it
_REPLACEMENTS = OPERATORS | {"+=": "-=", "-=": "+="}
_UNMIXABLE = ("&", "|", "^", "&&", "||")  # WGSL demands parentheses between two different ones
FORCED_TRUE, FORCED_FALSE = " (true) ", " (false) "
# With this on its right, an operator and the one that replaces it give the same.
_NEUTRAL = {"+": 0, "-": 0, "/": 1, "<<": 0, ">>": 0, "^": 0}
_ON_NATURALS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "min": min,
    "max": max,
}
GUARD_DROPPED, BARRIER_DROPPED, OPERATOR_SWAPPED = "guard dropped", "barrier dropped", "operator swapped"

Triggers = tuple[tuple[Mark, int], ...]  # coverage points, each as its mark and its offset


class Mutation(NamedTuple):
    edit: Edit
    description: str
    triggers: Triggers  # it can change only a run that reaches one of these
    is_void: bool = False  # whether the shader plainly computes the same with it, as with `x * 1` for `x / 1`
    is_valid: bool = True  # False where it plainly does not compile
    keeps_tree: bool = False  # whether one node of the typed tree changes, at run time, and all else stays as it is


def mutations(module: Module, entries: Collection[str] | None = None) -> list[Mutation]:
    """Those of the functions that these entry points call, or that any does. They are in the order of the text."""
    called = {each for entry in entries or module.entries for each in tree.reachable(module.function(entry))}
    return sorted({mutation for function in called for mutation in _in_function(module, function)})


def condition_start(node: tree.If) -> int:
    return node.start + len("if")


def _in_function(module: Module, function: tree.Function) -> Iterator[Mutation]:
    nodes: list[tuple[tree.Node, tree.Node, Triggers]] = [(function.body, function, ())]
    constants: set[tree.Constant] = set()
    statements: list[tuple[Mark, int]] = []
    for node, parent, triggers in nodes:
        if type(node) is tree.Use:
            if type(node.declaration) is tree.Constant:
                constants.add(node.declaration)
            continue
        if not isinstance(node, tree.Expression | tree.Clause):
            triggers = ((Mark.STATEMENT, node.start),)
            statements += triggers
        nodes += [(child, node, triggers) for child in tree.children(node)]
        if type(node) is tree.If:
            yield _of_guard(module, node)
        elif type(node) is tree.Operation and (mutation := _of_operation(module, node, parent, triggers)):
            yield mutation
    for constant in constants:
        if function.start < constant.start < function.end:
            for parent in (constant, *tree.walk(constant.value)):
                for node in [constant.value] if parent is constant else tree.children(parent):
                    if type(node) is tree.Operation and (
                        mutation := _of_operation(module, node, parent, (*statements,))
                    ):
                        yield mutation


def _of_guard(module: Module, node: tree.If) -> Mutation:
    first = node.then.statements[0] if node.then.statements else None
    forced = not isinstance(first, tree.Jump)
    edit = Edit(condition_start(node), node.then.start, FORCED_TRUE if forced else FORCED_FALSE)
    trigger = Mark.FALSE if forced else Mark.TRUE, node.start
    return Mutation(edit, GUARD_DROPPED, (trigger,), _constant(module, node.condition) == forced, keeps_tree=True)


def _of_operation(module: Module, node: tree.Operation, parent: tree.Node, triggers: Triggers) -> Mutation | None:
    if node.name.endswith("Barrier"):
        return Mutation(Edit(node.start, node.end, ""), BARRIER_DROPPED, triggers)
    if node.name not in OPERATORS:
        return None
    start, old = node.name_start, node.name
    following = module.text[start + len(old)]
    if following == "=" or (following == old and node.arguments[1].start == node.end):
        old += following  # a compound assignment, or `++` or `--`
    if not (new := _REPLACEMENTS.get(old)):
        return None
    return Mutation(
        Edit(start, start + len(old), new),
        f"{'bound off by one' if old in _BOUNDS else OPERATOR_SWAPPED}, `{old}` to `{new}`",
        triggers,
        is_void=_is_void(module, node, new),
        is_valid=not (old in _UNMIXABLE and (_is_chained(parent, node) or _is_chained(node, node.arguments[0]))),
        keeps_tree=_keeps_tree(module, node, parent),
    )


def _is_chained(outer: tree.Node, inner: tree.Node) -> bool:
    """Whether they are the two operators of `a & b & c`, with no parentheses."""
    if not (isinstance(outer, tree.Operation) and isinstance(inner, tree.Operation)):
        return False
    return outer.name == inner.name and outer.start == inner.start


def _keeps_tree(module: Module, node: tree.Operation, parent: tree.Node) -> bool:
    if node.stage is not tree.EvaluatedAt.RUNTIME or node.name in ("&&", "||"):
        return False
    if node.name != "*":
        return True
    if any(isinstance(argument.type, types.Matrix) for argument in node.arguments):
        return False
    # A `+` binds less tightly, so without parentheses it may take other operands, as in `a * b / c` and `c - a * b`.
    if not isinstance(parent, tree.Operation) or module.text[parent.name_start + 1] == "=":
        return True
    if parent.name in ("*", "/", "%"):
        return parent.start != node.start
    is_associative = parent.name == "+" and types.component(parent.type) not in types.FLOATS
    return parent.name not in ("+", "-") or parent.end != node.end or is_associative


def _constant(module: Module, node: tree.Expression) -> bool | int | float | None:
    """The value of a constant scalar, or of a vector made from one."""
    while isinstance(node, tree.Construct) and len(node.arguments) == 1:
        node = node.arguments[0]
    return module.scalar(node) if node.stage is tree.EvaluatedAt.CONST and isinstance(node.type, types.Scalar) else None


def _is_void(module: Module, node: tree.Operation, new: str) -> bool:
    right = _constant(module, node.arguments[1])
    if right is None:
        return False
    if right == _NEUTRAL.get(node.name):
        return True
    left = _constant(module, node.arguments[0])
    if type(left) is not int or type(right) is not int or left < 0 or right <= 0:
        return False
    before, after = _ON_NATURALS.get(node.name), _ON_NATURALS.get(new)
    return bool(before and after and before(left, right) == after(left, right))
