"""Observes a case's runs slice by slice. The executor supplies only the execution."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from wgslock.data.case_data import CaseSlice
from wgslock.data.results import RunningHashes, RunResult
from wgslock.data.stacks import make_slices, slices_and_stacks
from wgslock.data.storage import Array
from wgslock.data.tolerances import ToleranceCheck
from wgslock.model.findings import Kind
from wgslock.model.jobs import Comparison, DeviceJob
from wgslock.model.observations import Difference, Event, Failure, Fault, Outputs, Wanted

Results = Iterator[tuple[str, RunResult | Failure | None]]
# Executes the runs with these keys on one slice or stack. Before each run it yields the key with None, which
# starts that run's timeout, and then the key with what came of it.
ExecuteSlice = Callable[[CaseSlice, Collection[str]], Results]


def observe_outputs(job: DeviceJob, notes: dict[str, list[str]], execute: ExecuteSlice) -> Iterator[Event]:
    """Yields `Outputs` or a `Failure` for each key of `notes`, and `Wanted` if the job compares with oracles.

    `notes` has an entry for each run that is to be executed: what its `Outputs` should say to the user.
    """
    if job.runs and not notes:  # every run was refused, and the case's data may be too large to make
        return
    tolerances, start = ToleranceCheck(job.case), RunningHashes.start(job.case)
    hashes = dict.fromkeys(notes, start)  # of the runs that have not failed
    oracle_hashes: dict[str, RunningHashes] = {}
    differences: dict[str, list[Difference]] = {}
    for indexes, is_last in slices_and_stacks(job):
        yield job.key, None
        case_slice = make_slices(job.setup, indexes)
        if job.comparison is Comparison.ORACLES:
            case_slice.ask_oracles()
            oracle_hashes = {
                oracle: oracle_hashes.get(oracle, start).then(arrays) for oracle, arrays in case_slice.wanted.items()
            }
            tolerances.add(case_slice)
            if is_last:
                tolerances.finish()
                yield job.key, Wanted({oracle: each.hashes() for oracle, each in oracle_hashes.items()})
        for key, result in execute(case_slice, list(hashes)) if hashes else ():
            if isinstance(result, RunResult):
                hashes[key] = hashes[key].then(result.arrays)
                differences[key] = differences.get(key) or result.differences
                if is_last:
                    guarded = key not in job.unguarded
                    yield key, Outputs(hashes[key].hashes(), differences[key], _compared_with(job), notes[key], guarded)
                continue
            if isinstance(result, Failure):
                del hashes[key]
            yield key, result
        start.forget()


def _compared_with(job: DeviceJob) -> str:
    if job.comparison is Comparison.FIRST_RUN:
        return next(iter(job.runs))
    return job.key if job.comparison is Comparison.ORACLES else ""


def hold_unchanged(name: str, after: Array, before: Array) -> None:
    """Raises a Fault if the bytes of an input are not what they were."""
    if not np.array_equal(after, before[: len(after)]):
        message = f"the shader changed the input `{name}`. Stop it, or list `{name}` under `outputs` too."
        raise Fault(Kind.INPUT_CHANGED, message, variables=[name])
