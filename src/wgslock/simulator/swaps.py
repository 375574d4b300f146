"""Puts a mutant into a shader that is already compiled, which takes far less time than compiling its text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Evaluate, Execute, Semantics
from wgslock.wgsl import tree
from wgslock.wgsl.edits import Edit
from wgslock.wgsl.module import Module
from wgslock.wgsl.numerics.operations import implementation
from wgslock.wgsl.numerics.values import Array, Function, Value, uniform
from wgslock.wgsl.passes.mutation import FORCED_TRUE, OPERATORS, condition_start

if TYPE_CHECKING:
    from wgslock.simulator.core.expressions import ExpressionCompiler


class Swaps(Semantics):
    """Executes a shader as it is written, except within `applied`.

    `changed` then tells whether the mutant gave any thread another value than the original would have.
    """

    def __init__(self) -> None:
        self.changed = False
        self._operators: dict[tree.Node, Function] = {}
        self._conditions: dict[tree.Node, Array] = {}
        self._compiling: set[tree.Node] = set()  # the conditions of the `if`s that are being compiled

    @contextmanager
    def applied(self, edits: Iterable[tuple[Module, Edit]]) -> Iterator[None]:
        """Each edit is that of a mutation that `keeps_tree`."""
        self.changed = False
        for module, edit in edits:
            for node in _sites(module).get(edit.start, ()):
                if isinstance(node, tree.If):
                    self._conditions[node.condition] = uniform(edit.text == FORCED_TRUE, np.bool_)
                else:
                    name = edit.text if edit.text in OPERATORS else edit.text[0]  # as in `-=`
                    swapped = implementation(replace(node, name=name))
                    self._operators[node] = partial(self._compared, swapped, implementation(node))
        try:
            yield
        finally:
            self._operators.clear()
            self._conditions.clear()

    def _compared(self, swapped: Function, original: Function, left: Array, right: Array) -> Value:
        value = swapped(left, right)
        if not self.changed:
            bits = f"u{value.itemsize}"
            self.changed = bool(((value.view(bits) != original(left, right).view(bits)) & self.frame.mask).any())
        return value

    def operation(self, node: tree.Operation, function: Function) -> Function:
        if node.name not in OPERATORS:
            return function
        chosen = self._operators.get
        return lambda left, right: chosen(node, function)(left, right)

    def branch(self, node: tree.If, compiler: "ExpressionCompiler", compile_if: Callable[[], Execute]) -> Execute:
        self._compiling.add(node.condition)
        execute = compile_if()
        self._compiling.remove(node.condition)
        return execute

    def control(self, node: tree.Expression, evaluate: Evaluate) -> Evaluate:
        if node not in self._compiling:
            return evaluate

        def condition(frame: Frame) -> Value:
            if node not in self._conditions:
                return evaluate(frame)
            self.changed = True
            return self._conditions[node]

        return condition


@lru_cache(maxsize=512)
def _sites(module: Module) -> dict[int, list[tree.If | tree.Operation]]:
    """The nodes that a mutation can change, by the start of its edit."""
    found: dict[int, list[tree.If | tree.Operation]] = defaultdict(list)
    for name in module.names("fn"):
        for node in module.function(name).nodes:
            if isinstance(node, tree.If):
                found[condition_start(node)].append(node)
            elif isinstance(node, tree.Operation) and node.name in OPERATORS:
                found[node.name_start].append(node)
    return found
