"""Decides which threads execute when.

By default, batches of workgroups execute one after another, each in lockstep. A shader with a spin-wait needs the
threads that it waits for to go on meanwhile, and trying another order of atomics needs some threads to go first. For
those, a batch is split into tasks, which take turns at barriers and spin-waits.
"""

import math
from collections import deque
from collections.abc import Iterator
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np
from greenlet import getcurrent, greenlet

from wgslock.simulator.core import masks
from wgslock.simulator.core.frame import Batch, Dispatch, Frame, Machine
from wgslock.simulator.core.memory import Address, Memory, WorkgroupMemory
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.numerics.values import Array

BATCH_THREADS = 16_384  # their values then stay in the processor's cache
_BATCH_BYTES = 32 << 20  # of their variables
_MOST_TASKS = 20_000


class Grain(IntEnum):
    """What takes turns."""

    BATCH = 0
    WORKGROUP = 1
    THREAD = 2  # or a subgroup, in a shader that uses them


class Stalled(Exception):
    """Threads wait for others that cannot go on. A finer grain may let them."""


class Displaced(NamedTuple):
    """Some threads of every workgroup, or one whole workgroup, go before or after all others in a dispatch."""

    dispatch: int
    first: bool
    workgroup: int | None = None
    threads: tuple[int, ...] = ()


class Schedule(NamedTuple):
    grain: Grain = Grain.BATCH
    reverse: bool = False
    displaced: Displaced | None = None


class _Wait(Enum):
    BARRIER = 0
    SPIN = 1


class _Task:
    def __init__(self, machine: Machine, batch: Batch, mask: Array, team: "list[_Task]") -> None:
        self.frame, self.team = Frame(machine, batch, mask), team  # the batch's tasks that have not ended
        self.frame.synchronize, self.frame.spin = self._synchronize, self._spin
        self.barrier: tuple[str, ...] | None = None  # the address spaces of the one that it waits at
        self._scheduler, self._greenlet = getcurrent(), greenlet(self._run)

    def _run(self) -> None:
        with np.errstate(all="ignore"):
            self.frame.batch.dispatch.program.execute(self.frame)

    def _synchronize(self, spaces: tuple[str, ...]) -> None:
        self.barrier = spaces
        if len(self.team) == 1:
            _pass_barrier(self.team)
        else:
            self._scheduler.switch(_Wait.BARRIER)

    def _spin(self) -> None:
        self._scheduler.switch(_Wait.SPIN)

    def resume(self) -> _Wait | None:
        """Executes until it must wait. None once it has ended."""
        self.frame.batch.dispatch.program.semantics.frame = self.frame
        return self._greenlet.switch()  # type: ignore[no-any-return]

    def discard(self) -> None:
        """Unwinds it if it has not ended, and breaks the cycles that would keep its arrays alive."""
        if self._greenlet:
            self._greenlet.throw()
        self.frame.clear()
        del self.frame.synchronize, self.frame.spin


def _pass_barrier(team: list[_Task]) -> None:
    frame = team[0].frame
    workgroups = masks.workgroups_in(frame.mask)
    for space in team[0].barrier or ():
        for watcher in frame.machine.watchers:
            watcher.barrier(frame.batch, space, workgroups)
    for task in team:
        task.barrier = None


def _sorted(workgroups: range | Array) -> Array:
    if isinstance(workgroups, range):  # which numpy would convert one number at a time
        workgroups = np.arange(workgroups.start, workgroups.stop, workgroups.step)
    return np.sort(workgroups)


def _batches(machine: Machine, dispatch: Dispatch, workgroups: range | Array, schedule: Schedule) -> Iterator[Batch]:
    program = dispatch.program
    sizes = {variable: layout_of(variable.type).size for variable in program.workgroup_variables}
    by_memory = _BATCH_BYTES // (program.thread_bytes * program.threads + sum(sizes.values()) + 1)
    step = max(1, min(BATCH_THREADS // program.threads, by_memory)) if schedule.grain is Grain.BATCH else 1
    ordered = workgroups[::-1] if schedule.reverse else workgroups
    groups: Iterator[Array] = (_sorted(ordered[at : at + step]) for at in range(0, len(ordered), step))
    if schedule.displaced and (moved := schedule.displaced.workgroup) is not None:
        others = [group[group != moved] for group in groups]
        groups = iter([np.array([moved]), *others] if schedule.displaced.first else [*others, np.array([moved])])
    for group in groups:
        if len(group):
            batch = Batch(dispatch, group, dict(dispatch.bindings))
            if dispatch.slices > 1:
                _point_at_own_slices(batch)
            for variable, size in sizes.items():
                batch.memories[variable] = machine.watch(WorkgroupMemory(variable, size, len(group)))
            yield batch


def _point_at_own_slices(batch: Batch) -> None:
    """Each workgroup sees only its own slice of a buffer, as through a pointer."""
    slices = batch.workgroups[:, None] // math.prod(batch.dispatch.counts)
    for variable, memory in batch.dispatch.bindings.items():
        if isinstance(memory, Memory) and memory.slices > 1:
            size = memory.size // memory.slices
            batch.memories[variable] = Address(memory, slices * size, (), (slices + 1) * size)  # type: ignore[assignment]


def _tasks(machine: Machine, batch: Batch, schedule: Schedule) -> list[_Task]:
    program, displaced = batch.dispatch.program, schedule.displaced
    parts = [masks.ALL]
    if schedule.grain is Grain.THREAD or (displaced and displaced.threads):
        together = (program.required_subgroup_size or machine.subgroup_size) if program.uses_subgroups else 1
        unit = np.arange(program.threads)[None] // together
        parts = [unit == at for at in range(unit.max() + 1)] if schedule.grain is Grain.THREAD else parts
        if displaced and displaced.threads:
            moved = np.isin(unit, np.array(displaced.threads) // together)
            others = [part > moved for part in parts]
            parts = [part for part in ([moved, *others] if displaced.first else [*others, moved]) if part.any()]
    team: list[_Task] = []
    team += [_Task(machine, batch, part, team) for part in (parts[::-1] if schedule.reverse else parts)]
    return list(team)


def execute(machine: Machine, dispatch: Dispatch, workgroups: range | Array, schedule: Schedule) -> list[int]:
    """Executes these workgroups of a dispatch. Returns, for each batch, the last that wrote to a resource, if any."""
    if schedule.displaced and schedule.displaced.dispatch != dispatch.number:
        schedule = schedule._replace(displaced=None)
    pending, ready, live = _batches(machine, dispatch, workgroups, schedule), deque[_Task](), set[_Task]()
    writers: list[int] = []
    spins = 0  # since any task last got to a barrier or to its end

    def start_batch() -> bool:
        if batch := next(pending, None):
            if machine.batch_limit:
                machine.budget = machine.work + machine.batch_limit
            tasks = _tasks(machine, batch, schedule)
            live.update(tasks)
            ready.extendleft(reversed(tasks))
        return batch is not None

    try:
        while ready or start_batch():
            task = ready.popleft()
            wait, team, batch = task.resume(), task.team, task.frame.batch
            if wait is _Wait.SPIN:
                spins += 1
                if schedule.grain is Grain.BATCH:
                    raise Stalled
                ready.append(task)
                if spins >= len(ready) and len(live) < _MOST_TASKS and start_batch():
                    spins = 0
                elif schedule.grain is Grain.WORKGROUP and spins > 4 * len(ready):
                    raise Stalled
                continue
            spins = 0
            if wait is None:
                team.remove(task)
                live.remove(task)
                task.discard()
            if not team:
                writers += batch.workgroups[np.broadcast_to(batch.wrote[:, 0], len(batch.workgroups))][-1:].tolist()
                for watcher in machine.watchers:
                    watcher.batch_done(batch)
            elif all(member.barrier is not None for member in team):
                _pass_barrier(team)
                ready.extendleft(reversed(team))
    finally:
        for task in live:
            task.team.clear()  # the team and its tasks refer to each other
            task.discard()
    return writers
