"""Finds the floating-point sums and products that no compiler could merge with another operation.

Every GPU rounds such a result once, so that it is inexact is no reason to try the models of intermediates.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from wgslock.simulator.core.outline import Outline
from wgslock.simulator.models.intermediates import has_intermediates
from wgslock.simulator.models.model import float_type
from wgslock.wgsl import tree, types

_Flow = Mapping[tree.Node, list[tree.Node]]
_REGROUPED_WITH = {"+": "sum", "-": "sum", "*": "product"}
_SEEN_THROUGH = ("negate", "bitcast")


def is_single_step(node: tree.Operation) -> bool:
    """Whether it is one addition, subtraction or multiplication for each component."""
    return node.name in _REGROUPED_WITH and types.Matrix not in {type(each.type) for each in node.arguments}


def lone_steps(outline: Outline) -> set[tree.Node]:
    """The single steps whose results reach no other arithmetic, and whose operands come from none of their kind.

    The flow of values is followed with no regard to order or to the caller.
    """
    operations = [node for node in outline.all(tree.Operation) if float_type(node)]
    if not (steps := [node for node in operations if is_single_step(node)]):
        return set()
    users = _users([node for node in operations if _takes_unrounded(node)], _assigned_values(outline))
    lone: set[tree.Node] = {step for step in steps if step not in users}
    for kind in ("sum", "product"):
        alike = [step for step in steps if _REGROUPED_WITH[step.name] == kind]
        lone -= _reached(alike, users).intersection(alike)
    return lone


def _takes_unrounded(node: tree.Operation) -> bool:
    if node.name == "convert":
        return types.component(node.type) is types.F32
    return has_intermediates(node) or node.name.startswith(("subgroup", "quad"))


def _assigned_values(outline: Outline) -> _Flow:
    """For each variable, parameter and function, the expressions that give it a value."""
    values: dict[tree.Node, list[tree.Node]] = defaultdict(list)
    for assignment in outline.all(tree.Assign):
        if root := tree.root_of(assignment.target):
            values[root].append(assignment.value)
    for call in outline.all(tree.Call):
        for parameter, argument in zip(call.function.parameters, call.arguments, strict=True):
            values[parameter].append(argument)
    for function in outline.functions[1:]:
        values[function] = [node for node in function.nodes if type(node) is tree.Jump]
    return values


def _users(arithmetic: list[tree.Operation], assigned: _Flow) -> _Flow:
    """For each node whose value may become an operand of this arithmetic unchanged, the next nodes on its way."""
    users: dict[tree.Node, list[tree.Node]] = defaultdict(list)
    ways: list[tuple[tree.Node, tree.Node]] = [(node, argument) for node in arithmetic for argument in node.arguments]
    for user, source in ways:
        if source not in users:
            ways += [(source, each) for each in (*_passed_on(source), *assigned.get(source, ()))]
        users[source].append(user)
    return users


def _passed_on(node: tree.Node) -> list[tree.Node]:
    match node:
        case tree.Use():
            return [node.declaration]
        case tree.Operation():
            return [*node.arguments] if node.name in _SEEN_THROUGH else []
        case tree.Call():
            return [node.function]
        case tree.Index():
            return [node.base]
    return tree.children(node)


def _reached(steps: Iterable[tree.Node], users: _Flow) -> set[tree.Node]:
    """The nodes that the results of these steps come to, up to the first arithmetic on each way."""
    reached, pending = set[tree.Node](), list(steps)
    for node in pending:
        for user in users.get(node, ()):
            if user not in reached:
                reached.add(user)
                if type(user) is not tree.Operation or user.name in _SEEN_THROUGH:
                    pending.append(user)
    return reached
