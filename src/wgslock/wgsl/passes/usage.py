"""How an entry point uses each module-scope variable."""

from collections import defaultdict
from dataclasses import dataclass, field

from wgslock.wgsl import tree, types

# The classes that `usage_of` has a case for. Passing over the others is quicker than matching them.
_MATCHED = {tree.Load, tree.Assign, tree.Index, tree.Operation, tree.Call, tree.Let}


@dataclass
class Usage:
    read: bool = False
    written: bool = False
    indexes: list[tree.Index] = field(default_factory=list)  # into its outermost array, through any pointer
    lengths: list[tree.Operation] = field(default_factory=list)  # calls of arrayLength
    typed_pointers: list[tree.Let] = field(default_factory=list)  # each `let` that spells out that array's type
    indexed_only: bool = True  # whether `indexes` are the only ways to that array's elements


def outer_array(type_: types.Type) -> types.Array | None:
    """The array that a variable is, or the runtime-sized one that its struct ends with."""
    return type_ if isinstance(type_, types.Array) else types.runtime_array(type_)


def usage_of(functions: list[tree.Function]) -> dict[tree.Variable | tree.Let, Usage]:
    """The use of each variable in these functions, and of each of their pointer parameters."""
    found: dict[tree.Variable | tree.Let, Usage] = defaultdict(Usage)

    def note(reference: tree.Expression, *, read: bool, written: bool) -> None:
        if root := tree.root_of(reference):
            usage = found[root]
            usage.read, usage.written = usage.read or read, usage.written or written
            usage.indexed_only &= not _holds_outer_array(reference, root)

    for node in (node for function in functions for node in function.nodes if type(node) in _MATCHED):
        match node:
            case tree.Operation(name="arrayLength", arguments=[pointer]):
                if root := tree.root_of(pointer):
                    found[root].lengths.append(node)
            case tree.Operation() | tree.Call():
                for argument in node.arguments:
                    if type(argument.type) is types.Pointer:
                        note(argument, read=True, written=argument.type.access != "read")
            case tree.Load():
                note(node.reference, read=True, written=False)
            case tree.Assign():
                note(node.target, read=False, written=True)
            case tree.Index(type=types.Reference()):
                if (root := tree.root_of(node.base)) and _holds_outer_array(node.base, root):
                    found[root].indexes.append(node)
            case tree.Let(type=types.Pointer(), value=tree.Expression() as value, type_span=tuple()):
                if (root := tree.root_of(value)) and _holds_outer_array(value, root):
                    found[root].typed_pointers.append(node)
    return found


def _holds_outer_array(reference: tree.Expression, root: tree.Variable | tree.Let) -> bool:
    assert isinstance(reference.type, (types.Reference, types.Pointer))
    whole = root.type.store if isinstance(root.type, types.Pointer) else root.type
    array = outer_array(whole)
    return array is not None and reference.type.store in (array, whole)
