"""Finds out whether a run writes an output at all, and whether its case would notice if it did not."""

from collections.abc import Collection, Iterator

import numpy as np

from wgslock.base.errors import BadInput
from wgslock.data.case_data import CaseSlice
from wgslock.data.results import DistinctResults, RunningHashes
from wgslock.data.stacks import make_slices, slices_and_stacks
from wgslock.model.jobs import EffectJob
from wgslock.model.observations import Effect, Event
from wgslock.model.plan import Run
from wgslock.simulator.core.hooks import PLAIN, Watcher
from wgslock.simulator.core.memory import Access, Memory
from wgslock.simulator.core.scheduler import Schedule
from wgslock.simulator.execution import execute
from wgslock.simulator.launches import check_run
from wgslock.wgsl.numerics.values import Value


class _Stores(Watcher):
    def __init__(self, outputs: Collection[str]) -> None:
        self._outputs = outputs
        self.seen = False

    def watches(self, memory: Memory) -> bool:
        return bool(memory.resource and memory.resource.name in self._outputs)

    def store(self, access: Access, value: Value) -> Value:
        self.seen = self.seen or bool(access.mask.any())
        return value


def observe_effects(job: EffectJob) -> Iterator[Event]:
    yield job.key, None
    blank_passes = _blank_passes(job)
    for key, run in job.runs.items():
        yield key, None
        yield key, Effect(not blank_passes or _may_write(job, run), blank_passes)


def _blank_passes(job: EffectJob) -> bool:
    hashes = RunningHashes.start(job.case)
    for indexes, _ in slices_and_stacks(job):
        case_slice = make_slices(job.setup, indexes)
        if job.case.has_tolerance:
            case_slice.ask_oracles()
        contents, outputs = case_slice.initial_bytes(), case_slice.case.outputs
        blank = [contents.get(each.name, np.zeros(each.size, np.uint8))[: each.size] for each in outputs]
        result = DistinctResults(case_slice).of(blank)
        try:
            if not result.readable or result.beyond_tolerance:
                return False
        except BadInput:  # the project's `canonical` or `compare` refuses it
            return False
        hashes = hashes.then(result.arrays)
    return hashes.hashes() == job.hashes


def _may_write(job: EffectJob, run: Run) -> bool:
    """A run that cannot be simulated whole gets the benefit of the doubt."""
    checked, stores = check_run(job, run), _Stores([each.name for each in job.case.outputs if each.count])
    for index in range(job.case.slices):
        launch = checked.launch(CaseSlice(job.setup, index).initial_bytes(), job.budget)
        if not execute(launch, PLAIN, Schedule(), [stores]).whole or stores.seen:
            return True
    return False
