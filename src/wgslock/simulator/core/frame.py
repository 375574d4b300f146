"""The state of an execution: of the whole, of a dispatch, of a batch of workgroups, and of the threads in it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from wgslock.simulator.core.hooks import Watcher
from wgslock.simulator.core.masks import NONE
from wgslock.simulator.core.memory import Memory, Stray
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Array, Value

if TYPE_CHECKING:
    from wgslock.simulator.core.program import Program

# Work is counted, never timed. One unit is an operation on one thread's scalar, and starting an operation costs this.
OPERATION_WORK = 1500


class Stopped(Exception):
    """The execution cannot go on, through no fault of the shader's. The message says why."""


class OverBudget(Stopped):
    pass


@dataclass(eq=False)
class Machine:
    """What all the dispatches of one execution share."""

    watchers: list[Watcher]
    budget: float  # of work
    subgroup_size: int
    reverse: bool = False  # whether workgroups, and the threads at one atomic operation, go from last to first
    batch_limit: float = 0  # if set, each batch of workgroups gets this much work afresh
    work: int = 0
    operations: int = 0
    clock: int = 0

    def watch(self, memory: Memory) -> Memory:
        memory.watchers = [watcher for watcher in self.watchers if watcher.watches(memory)]
        return memory


@dataclass(eq=False)
class Dispatch:
    number: int  # its position among the run's passes
    program: "Program"
    counts: tuple[int, int, int]  # of workgroups
    bindings: dict[tree.Variable, Any]  # a Memory, or a sampler's settings
    slices: int = 1  # in a stack, the workgroups of each slice follow those of the one before


@dataclass(eq=False)
class Batch:
    """Whole workgroups that execute together."""

    dispatch: Dispatch
    workgroups: Array  # their linear indexes
    memories: dict[tree.Variable, Memory] = field(default_factory=dict)  # with the workgroup variables too
    wrote: Array = field(default_factory=lambda: np.zeros((1, 1), bool))  # the workgroups that stored to a resource

    def __post_init__(self) -> None:
        self.shape = len(self.workgroups), self.dispatch.program.threads
        self.threads = self.shape[0] * self.shape[1]


class Frame(list[Any]):
    """The values of a shader's names, by slot, for some threads of a batch. WGSL has no recursion, so one serves."""

    __slots__ = ("batch", "continued", "machine", "mask", "polled", "result", "returned", "spin", "synchronize")

    def __init__(self, machine: Machine, batch: Batch, mask: Array) -> None:
        super().__init__([None] * batch.dispatch.program.slots)
        self.machine, self.batch, self.mask = machine, batch, mask
        self.returned = self.continued = NONE  # the threads that left this function, and this round of a loop
        self.result: Value = None
        self.polled: list[bytes] | None = None  # in a loop that may be a spin-wait, what its atomics have read
        self.synchronize: Callable[[tuple[str, ...]], None]  # waits at a barrier for these address spaces
        self.spin: Callable[[], None]  # lets other threads go first

    def spend(self, operations: int, scalars: int) -> None:
        machine = self.machine
        machine.operations += operations
        machine.work += operations * OPERATION_WORK + scalars * self.batch.threads
        if machine.work > machine.budget:
            raise OverBudget("it is over the budget")

    def report(self, strays: tuple[Stray, ...], memory: Memory | None, value: Value | None) -> Value:
        """Tells the watchers of an access through these indexes, if any active thread's was out of range."""
        for stray in strays:
            if np.count_nonzero(threads := stray.threads & self.mask):
                self.machine.clock += 1
                for watcher in self.machine.watchers:
                    value = watcher.stray(self, stray._replace(threads=threads), memory, value)
        return value
