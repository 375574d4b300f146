"""Models of known faults in the runtimes' shader compilers. Valid WGSL that meets one computes a wrong result."""

import numpy as np

from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import Execute
from wgslock.simulator.core.outline import Outline
from wgslock.simulator.models.model import MEASURED, DeviceModel
from wgslock.wgsl import tree, types
from wgslock.wgsl.numerics.integers import remainder
from wgslock.wgsl.numerics.values import Function


class UnsignedRemainder(DeviceModel):
    name = "negative remainder"
    behaviour = "wgpu takes `%` of a negative i32 as if it were unsigned: `-7 % 2` is 1"
    rewrite = "Write `a - a / b * b`"
    source = f"wgpu on an H100, {MEASURED}; wgpu 8191 and 9578"
    runtimes = ("wgpu",)
    is_rounding = False

    def operation(self, node: tree.Operation, function: Function) -> Function | None:
        if node.name != "%" or types.component(node.type) is not types.I32:
            return None
        return lambda a, b: remainder(a.view(np.uint32), b.view(np.uint32)).view(np.int32)


class StaleVariable(DeviceModel):
    """The declaration is moved to the start of its function, so only the first round finds zeros."""

    name = "variable in a loop"
    behaviour = "a `var` with no initializer keeps its value from the loop's last round, where WGSL makes it zero"
    rewrite = "Give it an initializer, such as `var sum = 0;` or `var a = array<f32, 4>();`"
    source = "wgpu and Dawn on lavapipe, and wgpu on an H200; wgpu 9489"
    is_rounding = False

    def __init__(self) -> None:
        self._moved: dict[tree.Node, Execute] = {}

    def statements(self, outline: Outline) -> list[tree.Statement]:
        self._moved = {}
        return [
            variable
            for variable in outline.all(tree.Variable)
            if not variable.initializer and any(_repeats(loop, variable) for loop in outline.all(tree.Loop))
        ]

    def statement(self, node: tree.Statement, execute: Execute) -> Execute:
        self._moved[node] = execute
        return lambda frame: None

    def function(self, node: tree.Function, execute: Execute) -> Execute:
        declarations = [declare for variable, declare in self._moved.items() if node.start <= variable.start < node.end]

        def declare_first(frame: Frame) -> None:
            for declare in declarations:
                declare(frame)
            execute(frame)

        return declare_first if declarations else execute


def _repeats(loop: tree.Loop, variable: tree.Variable) -> bool:
    return loop.start <= variable.start < loop.end and variable is not loop.initializer
