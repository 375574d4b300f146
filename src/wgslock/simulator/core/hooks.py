"""The two ways to follow an execution: a Watcher sees its memory, and Semantics sees and decides its values."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from wgslock.simulator.core.memory import Access, Memory, Stray
from wgslock.simulator.core.outline import Outline
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Array, Function, Value

if TYPE_CHECKING:
    from wgslock.simulator.core.expressions import ExpressionCompiler
    from wgslock.simulator.core.frame import Batch, Frame

Evaluate = Callable[["Frame"], Value]
Execute = Callable[["Frame"], object]


class Watcher:
    """Each method does nothing here. Those that are given a value return the one that execution goes on with."""

    def watches(self, memory: Memory) -> bool:
        """Whether `load` and `store` are to be called for a variable."""
        return False

    def load(self, access: Access, value: Array) -> Value:
        """After a read. For an atomic update, `value` is its result, and `store` has been called first."""
        return value

    def store(self, access: Access, value: Value) -> Value:
        """Before a write, or an atomic update with this operand."""
        return value

    def stray(self, frame: "Frame", stray: Stray, memory: Memory | None, value: Value | None) -> Value:
        """After a read out of range, of memory or of a value. For a write, `value` is None."""
        return value

    def barrier(self, batch: "Batch", space: str, workgroups: Array) -> None:
        """The workgroups in this mask pass a barrier for `workgroup`, `storage` or `handle` (texture) memory."""

    def batch_done(self, batch: "Batch") -> None:
        pass

    def dispatch_done(self) -> None:
        pass

    def restart(self) -> None:
        """The run starts again, under another schedule."""


class Semantics:
    """Is offered each part of a shader as it is compiled, and returns what to execute in its place."""

    frame: "Frame"  # the one that is executing
    sees_every_load = False  # or else a value that cannot change may be loaded once, and kept

    def program(self, outline: Outline) -> None:
        """An entry point is about to be compiled."""

    def operation(self, node: tree.Operation, function: Function) -> Function:
        """A function that computes a new value from its arguments."""
        return function

    def moving(self, function: Function) -> Function:
        """A function that only rearranges its arguments' components. Its keyword arguments say how."""
        return function

    def control(self, node: tree.Expression, evaluate: Evaluate) -> Evaluate:
        """A value that decides a branch, or that is an index."""
        return evaluate

    def assigned(self, node: tree.Statement, evaluate: Evaluate) -> Evaluate:
        """The value of a declaration, an assignment or a `return`."""
        return evaluate

    def statement(self, node: tree.Statement, execute: Execute) -> Execute:
        return execute

    def branch(self, node: tree.If, compiler: "ExpressionCompiler", compile_if: Callable[[], Execute]) -> Execute:
        return compile_if()

    def function(self, node: tree.Function, compile_body: Callable[[], Execute]) -> Execute:
        return compile_body()


PLAIN = Semantics()
