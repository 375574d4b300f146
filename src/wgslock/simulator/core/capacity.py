"""The limits of what the simulator takes on. docs/checks.md states them for users."""

from wgslock.simulator.core.frame import Stopped
from wgslock.simulator.core.outline import Outline
from wgslock.wgsl import tree, types
from wgslock.wgsl.layout import layout_of

_THREAD_BYTES = 1 << 20
_DEEPEST = 1500  # each level takes several of Python's calls, to compile and to execute


def thread_bytes(variables: list[tree.Variable], outline: Outline) -> int:
    """What one thread holds: its variables and its `let`s of arrays and structs, or else the largest such value."""
    values: list[tree.Let | tree.Expression] = [
        *outline.all(tree.Let),
        *outline.all(tree.Load),
        *outline.all(tree.Construct),
    ]
    composites = [node for node in values if type(node.type) in (types.Array, types.Structure)]
    held: list[tree.Variable | tree.Let] = [*variables, *(node for node in composites if isinstance(node, tree.Let))]
    total = sum(layout_of(node.type).size for node in held)
    total = max([total, *(layout_of(node.type).size for node in composites)])
    if total > _THREAD_BYTES:
        raise Stopped(f"a thread has over {_THREAD_BYTES >> 20} MiB of variables")
    return total


def check_depth(outline: Outline) -> None:
    """Goes down one level at a time, from a call into its function too."""
    if sum(len(function.nodes) for function in outline.functions) <= _DEEPEST:
        return
    level: set[tree.Node] = {outline.entry.body}
    for _ in range(_DEEPEST):
        bodies = {node.function.body for node in level if isinstance(node, tree.Call)}
        if not (level := {child for node in level for child in tree.children(node)} | bodies):
            return
    raise Stopped(f"its blocks, expressions and calls are nested too deeply, past {_DEEPEST:,} levels")
