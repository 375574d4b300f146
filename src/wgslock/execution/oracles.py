"""Finds out whether a case can be run and judged, without running it."""

from collections.abc import Iterator

from wgslock.data.onnx_reference import NoReference
from wgslock.data.stacks import make_slices, slices_and_stacks
from wgslock.data.tolerances import ToleranceCheck
from wgslock.model.findings import Kind
from wgslock.model.jobs import OracleJob
from wgslock.model.observations import Event, Failure, Wanted


def try_oracles(job: OracleJob) -> Iterator[Event]:
    """Data or a tolerance that is unfit raises BadInput, which the parent observes as an `input` failure."""
    tolerances = ToleranceCheck(job.case)
    for indexes, _ in slices_and_stacks(job):
        yield job.key, None
        case_slice = make_slices(job.setup, indexes)
        case_slice.initial_bytes()
        try:
            case_slice.ask_oracles()
        except NoReference as error:
            yield job.key, Failure(Kind.REFERENCE, error.message)
            return
        tolerances.add(case_slice)
    tolerances.finish()
    yield job.key, Wanted({})
