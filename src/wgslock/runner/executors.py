"""Observes a job's outputs on the device, or on the simulator for the runs that it stands in for."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from itertools import groupby

from wgslock.data.case_data import CaseSlice
from wgslock.data.results import DistinctResults
from wgslock.execution.observing import Results, observe_outputs
from wgslock.gpu.adapters import Target
from wgslock.model.jobs import Comparison, DeviceJob
from wgslock.model.observations import Event


def observe(job: DeviceJob, target: Target | None) -> Iterator[Event]:
    if job.simulated:  # a stand-in executes one slice at a time
        job = job.unstacked()
    with ExitStack() as cleanup:
        yield from _observe(job, target, cleanup)


def _observe(job: DeviceJob, target: Target | None, cleanup: ExitStack) -> Iterator[Event]:
    """Each executor is imported only if a run needs it."""
    notes: dict[str, list[str]] = {key: [] for key in job.runs if key in job.simulated}
    if len(notes) < len(job.runs):
        from wgslock.gpu.observe import execute_slice
        from wgslock.gpu.runs import Stages, prepare_runs

        assert target
        prepared = yield from prepare_runs(job.without(job.simulated), target)
        stages = cleanup.enter_context(closing(Stages(job, target, prepared)))
        notes |= {key: run.notes for key, run in prepared.items()}

    def execute(case_slice: CaseSlice, keys: Collection[str]) -> Results:
        results = DistinctResults(case_slice, first_is_wanted=job.comparison is Comparison.FIRST_RUN)
        wanted = set(keys)
        for simulated, group in groupby((key for key in job.runs if key in wanted), job.simulated.__contains__):
            if simulated:
                from wgslock.simulator.observe import stand_in

                yield from stand_in(job, list(group), results)
            elif target:
                yield from execute_slice(stages, list(group), results, job.repeat)

    yield from observe_outputs(job, notes, execute)
