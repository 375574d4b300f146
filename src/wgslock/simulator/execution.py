"""One execution of a run on the simulator: its passes in order, whole or sampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from wgslock.data.poison import FILLS
from wgslock.execution.reflection import INDIRECT_BYTES
from wgslock.model.observations import Extent
from wgslock.model.plan import Binding, Step, Tensor
from wgslock.simulator.core import scheduler
from wgslock.simulator.core.frame import OPERATION_WORK, Dispatch, Machine, OverBudget, Stopped
from wgslock.simulator.core.hooks import Semantics, Watcher
from wgslock.simulator.core.memory import Memory, Resource
from wgslock.simulator.core.program import Program
from wgslock.simulator.core.scheduler import Grain, Schedule, Stalled
from wgslock.wgsl import tree
from wgslock.wgsl.module import Module
from wgslock.wgsl.numerics.values import Array
from wgslock.wgsl.passes.usage import usage_of

_SAMPLE_THREADS = 1024  # in one batch of a sampled dispatch
_FEWEST_SAMPLED = 4  # workgroups
_LEAST_THREAD_WORK = 50


@dataclass(frozen=True)
class Launch:
    """A run on one slice of its case. `contents` holds the bytes that ports start with."""

    steps: Sequence[Step]
    modules: Sequence[Module]  # one for each step
    tensors: dict[str, Tensor]
    contents: dict[str, Array]
    outputs: Sequence[str]
    most_workgroups: int  # along one axis of a dispatch
    subgroup_size: int
    budget: float  # of work; infinite where the run must be simulated whole
    batch_limit: float  # the work after which one batch of workgroups counts as endless, under an infinite budget
    slices: int = 1  # with more, `tensors` and `contents` are those of a stack


@lru_cache(maxsize=128)
def compiled(module: Module, entry: str, semantics: Semantics) -> Program:
    return Program(module, entry, semantics)


@lru_cache(maxsize=128)
def _read_variables(module: Module, entry: str) -> list[tree.Variable]:
    usages = usage_of(list(tree.reachable(module.function(entry))))
    return [root for root, usage in usages.items() if usage.read and isinstance(root, tree.Variable)]


class Execution:
    """After `run`, `resources` hold the results. Unless it was `whole`, those named in `uncertain` are incomplete."""

    def __init__(self, launch: Launch, semantics: Semantics, watchers: list[Watcher], schedule: Schedule) -> None:
        self._launch, self._semantics, self._schedule = launch, semantics, schedule
        self.machine = Machine(watchers, launch.budget, launch.subgroup_size, schedule.reverse)
        if math.isinf(launch.budget):
            self.machine.batch_limit = launch.batch_limit
        self.resources: dict[str, Resource] = {}
        self.uncertain: set[str] = set()
        self.unfinished: set[str] = set()  # those that a pass which was left out, or stopped, would have written
        self.indirect_counts: dict[int, tuple[int, int, int]] = {}
        self.sampled = False
        self.stopped: Stopped | None = None

    @property
    def whole(self) -> bool:
        return not self.sampled and not self.stopped

    @property
    def over_budget(self) -> bool:
        return isinstance(self.stopped, OverBudget)

    @property
    def extent(self) -> Extent:
        if self.whole:
            return Extent.WHOLE
        return Extent.SAMPLED if self.over_budget or not self.stopped else Extent.NONE

    def resource(self, name: str) -> Resource:
        if name not in self.resources:
            tensor, contents = self._launch.tensors[name], self._launch.contents.get(name)
            data = np.zeros(tensor.bound_size, np.uint8) if contents is None else contents
            if contents is None and tensor.strides is not None:
                data[:] = FILLS[0]  # so that a zero written into a gap of the view shows
            if contents is not None and any(name in _written(step) for step in self._launch.steps):
                data = data.copy()
            extent = tensor.extent if tensor.texture else (0, 0, 0)
            written = contents is not None or tensor.source is not None
            self.resources[name] = Resource(name, data, tensor.size, written, tensor.guard, tensor.texture, extent)
        return self.resources[name]

    def run(self) -> "Execution":
        """Raises Stalled where the schedule's grain is too coarse for a spin-wait."""
        with np.errstate(all="ignore"):
            for number, step in enumerate(self._launch.steps):
                if step.skipped:
                    continue
                try:
                    finished = not self.stopped and self._pass(number, step)
                except Stopped as stopped:
                    self.stopped, finished = stopped.with_traceback(None), False
                for watcher in self.machine.watchers:
                    try:
                        watcher.dispatch_done()
                    except Stopped as stopped:  # a check gave up
                        self.stopped, finished = stopped.with_traceback(None), False
                if not finished:
                    self.uncertain |= _written(step)
                    self.unfinished |= _written(step)
        return self

    def _pass(self, number: int, step: Step) -> bool:
        """False if it is left out, because it reads what a sampled pass wrote."""
        module = self._launch.modules[number]
        program = compiled(module, step.entry, self._semantics)
        bindings = self._bindings(step, program)
        if self.uncertain:
            read = {variable.slot for variable in _read_variables(module, step.entry)}
            names = {binding.resource for binding in step.bindings if (binding.group, binding.binding) in read}
            if self.uncertain & {step.indirect and step.indirect[0], *names}:
                return False
        counts = step.dispatch
        if step.indirect:
            name, offset = step.indirect
            x, y, z = self.resource(name).data[offset : offset + INDIRECT_BYTES].view(np.uint32).tolist()
            counts = self.indirect_counts[number] = x, y, z
            if max(counts) > self._launch.most_workgroups:  # WebGPU skips it
                return True
        slices = self._launch.slices
        dispatch, total = Dispatch(number, program, counts, bindings, slices), math.prod(counts) * slices
        done = self._while_affordable(dispatch, total)
        if done < total:
            self.sampled = True
            self.uncertain |= _written(step)
            self._sample(dispatch, total, done)
        return True

    def _while_affordable(self, dispatch: Dispatch, total: int) -> int:
        """Executes the first workgroups, and then the rest if the budget looks like lasting. Returns how many."""
        machine, threads = self.machine, dispatch.program.threads
        if total * threads <= 4 * _SAMPLE_THREADS or total <= _FEWEST_SAMPLED or machine.batch_limit:
            scheduler.execute(machine, dispatch, range(total), self._schedule)
            return total
        if total * threads > machine.budget / _LEAST_THREAD_WORK:
            return 0
        first, work, operations = max(1, _SAMPLE_THREADS // 4 // threads), machine.work, machine.operations
        scheduler.execute(machine, dispatch, range(first), self._schedule)
        overhead = (machine.operations - operations) * OPERATION_WORK
        rest = (
            overhead * -(-total * threads // scheduler.BATCH_THREADS)
            + (machine.work - work - overhead) * total // first
        )
        if machine.work + rest > machine.budget:
            return first
        scheduler.execute(machine, dispatch, range(first, total), self._schedule)
        return total

    def _bindings(self, step: Step, program: Program) -> dict[tree.Variable, Any]:
        by_slot = {(binding.group, binding.binding): binding for binding in step.grouped}
        found: dict[tree.Variable, Any] = {}
        for variable in program.variables:
            if variable.space == "immediate":
                found[variable] = self.machine.watch(Memory(variable, np.frombuffer(step.immediate_data, np.uint8)))
            elif not variable.slot:
                continue
            elif (binding := by_slot[variable.slot]).sampler:
                found[variable] = binding.sampler
            elif binding.resource:
                found[variable], *smaller = [self._memory(variable, level) for level in step.levels(binding)]
                found[variable].smaller_levels = smaller
            else:
                found[variable] = self.machine.watch(Memory(variable, np.frombuffer(binding.data, np.uint8)))
        return found

    def _memory(self, variable: tree.Variable, binding: Binding) -> Memory:
        resource = self.resource(binding.resource)
        size = resource.size if resource.texture else binding.byte_size(self._launch.tensors[binding.resource])
        memory = Memory(variable, resource.data[binding.offset : binding.offset + size], resource, binding.offset)
        memory.slices = self._launch.slices
        return self.machine.watch(memory)

    def _sample(self, dispatch: Dispatch, total: int, first: int) -> None:
        """Executes the first and last workgroups and some between, then closes in on the last that does any work.

        That one holds the tail of the data. A dispatch that is folded into rows has many idle ones after it.
        """
        count, done = max(_FEWEST_SAMPLED, _SAMPLE_THREADS // dispatch.program.threads), set(range(first))
        chosen, working = {0, 1, total - 2, *np.linspace(0, total - 1, count).astype(int).tolist()}, -1
        while chosen := chosen - done:
            writers = scheduler.execute(self.machine, dispatch, np.array(sorted(chosen)), self._schedule)
            done, working = done | chosen, max([working, *writers])
            idle = min((workgroup for workgroup in done if workgroup > working >= 0), default=working)
            chosen = set(np.linspace(working, idle, count).astype(int).tolist()) - {-1}


def _written(step: Step) -> set[str]:
    return {binding.resource for binding in step.bindings if binding.kind in ("storage", "storage-texture")}


def finer(schedule: Schedule) -> Schedule:
    return schedule._replace(grain=Grain(schedule.grain + 1))


def execute(launch: Launch, semantics: Semantics, schedule: Schedule, watchers: Sequence[Watcher] = ()) -> Execution:
    """At the first grain that lets its spin-waits end."""
    try:
        return Execution(launch, semantics, list(watchers), schedule).run()
    except Stalled:
        for watcher in watchers:
            watcher.restart()
        return execute(launch, semantics, finer(schedule), watchers)


def output_bytes(launch: Launch, execution: Execution) -> list[Array]:
    return [execution.resource(name).data[: launch.tensors[name].size] for name in launch.outputs]
