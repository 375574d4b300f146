"""Takes the simulator's jobs. Nothing here knows of golden records."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from wgslock.base.errors import Problem
from wgslock.data.case_data import CaseSlice, to_npy
from wgslock.data.results import DistinctResults, RunningHashes
from wgslock.data.stacks import make_slices, slices_and_stacks
from wgslock.execution.observing import Results
from wgslock.model.findings import Kind
from wgslock.model.jobs import ArraysJob, CaseJob, SimulationJob
from wgslock.model.observations import Difference, Event, Extent, Failure, Fault, OutputArrays, Outputs, Simulation
from wgslock.model.reach import Reach, united_steps
from wgslock.simulator.core.frame import OPERATION_WORK
from wgslock.simulator.core.hooks import PLAIN
from wgslock.simulator.core.scheduler import Schedule
from wgslock.simulator.examination import Examination
from wgslock.simulator.execution import execute, output_bytes
from wgslock.simulator.launches import CheckedRun, check_run

_SLICE_LEEWAY = 1.5
_LEAST_SLICE_WORK = 5e7
_EXAMINATION_WORK = 3e5  # what it takes to set up the checks of a slice or a stack, however small


@dataclass
class _Progress:
    """One run, over the slices so far."""

    checked: CheckedRun
    budget: float
    hashes: RunningHashes | None  # None once there are no whole outputs to hash
    stacks: bool  # whether its slices still go in stacks
    done: int = 0  # slices
    spent: float = 0  # of the budget
    work: float = 0  # of one execution of those slices, each alone
    overhead: float = 0  # the part of one slice's work that does not grow with its threads, and that a stack shares
    differences: list[Difference] = field(default_factory=list)
    failures: dict[tuple[str, ...], Failure] = field(default_factory=dict)
    extent: Extent = Extent.WHOLE
    cause: str = ""
    crashed: bool = False
    reach: list[Reach] = field(default_factory=list)

    def add(self, examination: Examination, failures: list[Failure], slices: int) -> None:
        for failure in failures:
            self.failures.setdefault((failure.kind, *failure.variables), failure)
        self.reach = united_steps(self.reach, examination.reach)
        execution = examination.execution
        if slices == 1:
            self.overhead = execution.machine.operations * OPERATION_WORK
        self.done += slices
        self.spent += execution.machine.work + _EXAMINATION_WORK
        self.work += execution.machine.work + (slices - 1) * self.overhead
        if not execution.whole:
            self.extent, self.hashes, self.cause = execution.extent, None, str(execution.stopped or "")
            return
        if self.hashes and examination.result.readable:
            self.hashes = self.hashes.then(examination.result.arrays)
            self.differences = self.differences or [each for each in examination.result.differences if each["bounded"]]
        else:
            self.hashes = None
        if not self._budget_will_last():
            self.extent, self.hashes = Extent.SAMPLED, None

    def _budget_will_last(self) -> bool:
        left = self.checked.job.case.slices - self.done
        each = self.work - self.overhead if self.stacks and self.done == 1 else self.spent / self.done
        return not left or self.spent + left * each <= self.budget

    def observation(self, wanted_key: str) -> Simulation:
        outputs = Outputs(self.hashes.hashes(), self.differences, wanted_key) if self.hashes else None
        budget = None if math.isinf(self.budget) else self.budget
        failures, needs = list(self.failures.values()), sorted(self.checked.needs)
        return Simulation(
            self.extent, budget, self.cause, failures, outputs, needs, self.crashed, self.reach, self.work
        )


class _SliceData:
    """A slice or a stack, as all the runs share it."""

    def __init__(self, case_slice: CaseSlice) -> None:
        self.count, self.contents = case_slice.count, case_slice.initial_bytes()
        self.results = DistinctResults(case_slice)

    @cached_property
    def by_slice(self) -> list["_SliceData"]:
        return list(map(_SliceData, self.results.case_slice.slices()))


def simulate(job: SimulationJob) -> Iterator[Event]:
    start, running, may_stack = RunningHashes.start(job.case), {}, job.setup.stack_size > 1
    for key, run in job.runs.items():
        try:
            checked = check_run(job, run)
        except Fault as fault:
            yield key, Simulation(Extent.NONE, None, "it cannot be launched", [fault.failure])
        else:
            running[key] = _Progress(checked, job.budgets[key], start, stacks=may_stack and checked.can_stack)
    for indexes, is_last in slices_and_stacks(job):
        if not running:
            return
        yield job.key, None
        case_slice = make_slices(job.setup, indexes)
        data = _SliceData(case_slice)
        if job.case.has_tolerance:
            case_slice.ask_oracles()
        for key, progress in list(running.items()):
            yield key, None
            if data.count > 1 and progress.stacks:
                progress.stacks = _advance(job, progress, data)
            if data.count == 1:
                _advance(job, progress, data)
            elif not progress.stacks:
                for each in data.by_slice:
                    if progress.extent is Extent.WHOLE:
                        _advance(job, progress, each)
            if is_last or progress.extent is not Extent.WHOLE:
                del running[key]
                yield key, progress.observation(job.key)
        start.forget()


def _advance(job: SimulationJob, progress: _Progress, data: _SliceData) -> bool:
    """Examines a slice or a stack. False for a stack that is not plainly sound, whose slices must then go alone."""
    # A slice that takes far more than its share dooms the run to be sampled, so it need not be finished.
    share = progress.budget * min(1, _SLICE_LEEWAY * data.count / job.case.slices)
    budget = min(progress.budget - progress.spent, max(share, _LEAST_SLICE_WORK))
    try:
        launch = progress.checked.launch(data.contents, budget, data.count)
        examination = Examination(progress.checked, launch, data.results, job.runtime)
        # Only a few of the other orders of atomics are tried, and each slice is owed its own.
        unfit = data.count > 1 and (not examination.execution.whole or examination.has_atomic_conflicts)
        failures = [] if unfit else examination.failures()
    except (Problem, MemoryError):
        raise
    except Exception as error:  # invalid WGSL, which a compiler names; or a fault of ours
        if data.count > 1:
            return False
        progress.extent, progress.hashes, progress.crashed = Extent.NONE, None, True
        progress.cause = f"the simulator raised {type(error).__name__}: {str(error)[:200]}"
        return True
    if data.count > 1 and (unfit or failures or examination.result.beyond_tolerance):
        return False
    progress.add(examination, failures, data.count)
    return True


def read_arrays(job: ArraysJob) -> Iterator[Event]:
    """As on a device, a memory fault is a failure, and outputs that another GPU would round otherwise are none."""
    yield job.key, None
    results = DistinctResults(CaseSlice(job.setup, job.case.slices - 1), floats_may_vary=job.floats_may_vary)
    for key, run in job.runs.items():
        yield key, None
        try:
            checked = check_run(job, run)
        except Fault as fault:
            yield key, fault.failure
            continue
        examination = Examination(checked, checked.launch(results.case_slice.initial_bytes(), math.inf), results, None)
        if failures := [each for each in examination.failures() if each.kind is not Kind.UNPORTABLE]:
            yield key, failures[0]
        elif stopped := examination.execution.stopped:
            yield key, Failure(Kind.MACHINE, f"the simulator could not finish this run: {stopped}. Use a device.")
        else:
            yield key, OutputArrays(list(map(to_npy, examination.result.arrays)))


def stand_in(job: CaseJob, keys: Collection[str], results: DistinctResults) -> Results:
    """Executes runs in place of a device, with no checks. Each has been simulated whole before."""
    contents = results.case_slice.initial_bytes()
    for key in keys:
        yield key, None
        launch = check_run(job, job.runs[key]).launch(contents, math.inf)
        execution = execute(launch, PLAIN, Schedule())
        if execution.whole:
            yield key, results.of(output_bytes(launch, execution))
        else:
            yield key, Failure(Kind.TIMEOUT, "the simulator could not finish this run. Raise `--timeout`.")
