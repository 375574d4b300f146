"""Times a job's runs with GPU timestamps. The shaders are the built ones, with no guards."""

import struct
import time
from collections.abc import Iterator
from contextlib import closing

from wgslock.base.errors import MachineFault
from wgslock.data.case_data import CaseSlice
from wgslock.gpu.adapters import Target
from wgslock.gpu.device import COPY_SRC, QUERY_RESOLVE
from wgslock.gpu.runs import PreparedRuns, Stages, failure_of, prepare_runs
from wgslock.gpu.stage import Stage
from wgslock.model.jobs import TimingJob
from wgslock.model.observations import Event, Fault, Timings

_WARM_UP = 3
_BUDGET_SECONDS = 1.0  # for one run's samples, beyond the first three


def measure(job: TimingJob, target: Target) -> Iterator[Event]:
    """A sliced case is timed on its first slice, and scaled."""
    yield job.key, None
    ready = yield from prepare_runs(job, target)
    if not ready:
        return
    with closing(Stages(job, target, ready)) as stages:
        for stage, group in stages.for_slice(ready, CaseSlice(job.setup, 0)):
            yield from _measure_on(stage, job, group)


def _measure_on(stage: Stage, job: TimingJob, runs: PreparedRuns) -> Iterator[Event]:
    if "timestamp-query" not in stage.device.features:
        raise MachineFault(f"{stage.device.target.name} has no GPU timestamps. Choose another adapter.")
    # Everything is compiled first. A GPU that waits for the compiler lowers its clock.
    for timing in (False, True):
        for key, (run, _, programs, _) in list(runs.items()):
            yield key, None
            try:
                stage.set(run, programs)
                if timing:
                    yield key, Timings([job.case.slices * t for t in _samples(stage, job.samples)])
            except (Fault, stage.device.error) as error:
                del runs[key]
                yield key, failure_of(error)


def _samples(stage: Stage, wanted: int) -> list[float]:
    _batch(stage, 1)  # the driver compiles at the first dispatch
    started = time.perf_counter()
    _batch(stage, 1)
    count = max(min(3, wanted), min(wanted, int(_BUDGET_SECONDS / (time.perf_counter() - started))))
    warm_up = _WARM_UP if count == wanted else 0
    return _batch(stage, warm_up + count)[warm_up:]


def _batch(stage: Stage, count: int) -> list[float]:
    """Each sample is one compute pass, in microseconds. Buffers are reset once, before the first."""
    device = stage.device
    queries = device.handle.create_query_set(type="timestamp", count=2 * count)
    stamps = device.buffer(16 * count, QUERY_RESOLVE | COPY_SRC)
    encoder = device.handle.create_command_encoder()
    stage.reset(encoder)
    for at in range(count):
        writes = {"query_set": queries, "beginning_of_pass_write_index": 2 * at, "end_of_pass_write_index": 2 * at + 1}
        stage.dispatch(encoder, timestamp_writes=writes)
    device.queue.submit([encoder.finish()])
    device.queue.read_buffer(stamps, 0, 4)  # wait: some drivers resolve only finished queries
    encoder = device.handle.create_command_encoder()
    encoder.resolve_query_set(queries, 0, 2 * count, stamps, 0)
    device.queue.submit([encoder.finish()])
    pairs = struct.iter_unpack("<2Q", device.queue.read_buffer(stamps))
    return [(end - start) * device.tick_nanoseconds() / 1000 for start, end in pairs]
