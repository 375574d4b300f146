"""Jobs that follow one element or one thread through a run, to explain a finding."""

import math
from collections.abc import Iterator
from dataclasses import replace

from wgslock.base.errors import BadInput, near_miss
from wgslock.data.case_data import CaseSlice
from wgslock.data.storage import locate_element
from wgslock.model.jobs import TraceJob, WriterJob
from wgslock.model.observations import Event, Fault, Followed
from wgslock.simulator.checks.evidence import Coordinates, Site
from wgslock.simulator.checks.last_writer import LastWriter
from wgslock.simulator.checks.trace import Trace
from wgslock.simulator.core.hooks import PLAIN
from wgslock.simulator.core.scheduler import Schedule
from wgslock.simulator.execution import execute
from wgslock.simulator.failures import location_of
from wgslock.simulator.launches import check_run

_MOST_TRACED = 2000


def find_writers(job: WriterJob) -> Iterator[Event]:
    """Where the run is over the budget, the sampled workgroups may hold no writer, or not the last."""
    for key, run in job.runs.items():
        yield job.key, None
        path, index = job.elements[key]
        tensor, slice_index, byte = locate_element(job.case, path, index)
        launch = check_run(job, run).launch(CaseSlice(job.setup, slice_index).initial_bytes(), job.budget)
        yield key, None
        watcher = LastWriter(tensor.name, byte)
        execution = execute(launch, PLAIN, Schedule(), [watcher])
        known = watcher.site and tensor.name not in execution.unfinished
        yield key, Followed([location_of(launch, watcher.site)] if known and watcher.site else [])


def _linear(given: Coordinates, sizes: tuple[int, ...], what: str) -> int:
    if any(at >= size for at, size in zip(given, sizes, strict=True)):
        raise BadInput(
            f"there is no {what} {list(given)}: this pass has {list(sizes)}. Give `--{what}` smaller numbers."
        )
    return given[0] + sizes[0] * (given[1] + sizes[1] * given[2])


def trace(job: TraceJob) -> Iterator[Event]:
    ((key, run),) = job.runs.items()
    yield job.key, None
    try:
        launch = check_run(job, run).launch(CaseSlice(job.setup, job.slice).initial_bytes(), math.inf)
    except Fault as fault:
        yield key, fault.failure
        return
    passes = [step.id for step in run.steps if not step.skipped]
    if (pass_id := job.pass_id or next(iter(passes), "")) not in passes:
        raise BadInput(f"this run executes no pass `{pass_id}`. {near_miss(pass_id, passes)}")
    number = next(at for at, step in enumerate(run.steps) if step.id == pass_id and not step.skipped)
    step, launch = run.steps[number], replace(launch, steps=run.steps[: number + 1])
    yield key, None
    counts = (
        execute(launch, PLAIN, Schedule()).indirect_counts.get(number, (0, 0, 0)) if step.indirect else step.dispatch
    )
    thread = _linear(job.thread, launch.modules[number].workgroup_size(step.entry), "thread")
    tracer = Trace(number, _linear(job.workgroup, counts, "workgroup"), thread, _MOST_TRACED)
    execute(launch, tracer, Schedule(), [tracer])
    sites = [Site(number, event.offset, event.text, job.thread, job.workgroup) for event in tracer.events]
    yield key, Followed([location_of(launch, site) for site in sites], tracer.omitted)
