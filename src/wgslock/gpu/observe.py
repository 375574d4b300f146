"""Executes a job's runs on a device. Nothing here knows of golden records."""

from collections.abc import Collection, Iterator
from contextlib import closing

from wgslock.data.case_data import CaseSlice, to_npy
from wgslock.data.poison import FILLS
from wgslock.data.results import DistinctResults, RunResult
from wgslock.execution.observing import Results
from wgslock.gpu.adapters import Target
from wgslock.gpu.resources import ECHO
from wgslock.gpu.runs import Stages, failure_of, prepare_runs
from wgslock.gpu.stage import Stage
from wgslock.model.findings import Kind
from wgslock.model.jobs import ArraysJob
from wgslock.model.observations import RACE, Event, Fault, OutputArrays

_READS_PAST_THE_END = (
    "the result depends on what lies past the end of a buffer. Some drivers read zero there, and others "
    "do not. Check the index before reading, or waive this with `guard: false` on the port."
)
_READS_UNWRITTEN = (
    "the result depends on memory that no pass wrote. Write every element, and have an earlier pass clear any that is "
    "added to. `init: zero` and `zeroInit: true` only declare that the host clears a buffer before every call."
)
# For each kind of filled memory that a result may depend on: the finding, and what is said of the elements.
_CAUSES = {
    "guards": (Kind.OUT_OF_BOUNDS, _READS_PAST_THE_END, "come from out of bounds"),
    "poison": (Kind.UNWRITTEN, _READS_UNWRITTEN, "were not written, or come from ones that were not"),
}


def read_arrays(job: ArraysJob, target: Target) -> Iterator[Event]:
    prepared = yield from prepare_runs(job, target)
    if not prepared:
        return
    yield job.key, None
    results = DistinctResults(CaseSlice(job.setup, job.case.slices - 1), floats_may_vary=job.floats_may_vary)
    with closing(Stages(job, target, prepared)) as stages:
        for key, result in execute_slice(stages, prepared, results, repeat=1):
            yield key, OutputArrays(list(map(to_npy, result.arrays))) if isinstance(result, RunResult) else result


def execute_slice(stages: Stages, keys: Collection[str], results: DistinctResults, repeat: int) -> Results:
    for stage, group in stages.for_slice(keys, results.case_slice):
        for key, prepared in group.items():
            yield key, None
            try:
                stage.set(prepared.run, prepared.programs)
                result = _execute_checked(stage, results, repeat, prepared.guarded)
            except (Fault, stage.device.error) as error:
                yield key, failure_of(error)
            else:
                yield key, result


def _execute_checked(stage: Stage, results: DistinctResults, repeat: int, guarded: bool) -> RunResult:
    """Execute a run, and make sure that its result depends on its inputs alone."""

    def execute(**fills: int) -> RunResult:
        with stage.execute(**fills) as contents:
            return results.of(contents)

    def expect_again(result: RunResult, times: int, **fills: int) -> None:
        for _ in range(times):
            again = execute(**fills)
            if not again.agrees(result):
                raise Fault(Kind.RACE, RACE, differences=result.contrast(again, "vary"))

    first = execute()
    expect_again(first, repeat - 1)
    other_fills = []
    if guarded and (stage.may_have_reached_guard or stage.may_read_poison or first.holds_poison(stage.smallest_store)):
        other_fills = [{"guards": fill, "poison": fill} for fill in FILLS[1:]]
    if stage.may_have_reached_guard:
        other_fills.append({"guards": ECHO})
    for fills in other_fills:
        refilled = execute(**fills)
        if refilled.agrees(first):
            continue
        # Chance, the guards or the poison made the two differ. Each is tried alone, more than once.
        expect_again(first, 3)
        for memory, fill in fills.items():
            other = execute(**{memory: fill})
            expect_again(other, 2, **{memory: fill})
            if not other.agrees(first):
                kind, message, says = _CAUSES[memory]
                raise Fault(kind, message, differences=first.contrast(other, says))
        raise Fault(Kind.RACE, RACE, differences=first.contrast(refilled, "vary"))
    _ = first.arrays  # raises a Fault where a word is outside its dtype's range
    return first
