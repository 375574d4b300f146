"""Brings a job's runs onto their devices, for observing and for timing alike."""

from collections.abc import Collection, Generator, Iterator
from typing import NamedTuple

from wgslock.data.case_data import CaseSlice
from wgslock.execution.reflection import adapter_needs
from wgslock.gpu.adapters import Target
from wgslock.gpu.device import open_device
from wgslock.gpu.fitness import obstacle
from wgslock.gpu.programs import PreparedStep, prepare
from wgslock.gpu.stage import Stage, tensors_of
from wgslock.model.findings import Kind
from wgslock.model.jobs import CaseJob, DeviceJob, TimingJob
from wgslock.model.observations import Event, Failure, Fault
from wgslock.model.plan import Run


class PreparedRun(NamedTuple):
    run: Run
    profile: str  # the one that it executes under
    programs: list[PreparedStep]
    guarded: bool

    @property
    def notes(self) -> list[str]:
        return sorted({note for each in self.programs for note in each.notes}) if self.guarded else []


PreparedRuns = dict[str, PreparedRun]  # by key


def prepare_runs(job: CaseJob, target: Target) -> Generator[Event, None, PreparedRuns]:
    """Yields a failure for each run that exceeds a profile or that the adapter cannot execute. Returns the others."""
    prepared: PreparedRuns = {}
    for key in job.runs:
        try:
            prepared[key] = _prepare_run(job, target, key)
        except Fault as fault:
            yield key, fault.failure
    return prepared


def _prepare_run(job: CaseJob, target: Target, key: str) -> PreparedRun:
    """A run that several profiles share must fit each, and executes under the first that the adapter meets."""
    run, timed = job.runs[key], isinstance(job, TimingJob)
    guarded, borrowed = not timed, frozenset[str]()
    if isinstance(job, DeviceJob):
        guarded, borrowed = key not in job.unguarded, job.borrowed_guards.get(key, borrowed)
    tensors = tensors_of(job.case, run)
    needs = {need for step in run.steps for need in adapter_needs(step, job.shaders[step.shader], tensors)}
    obstacles = {name: obstacle(target, job.profiles[name], needs) for name in run.profiles}
    names = sorted(run.profiles, key=lambda name: bool(obstacles[name]))
    profiles = [job.profiles[name] for name in names]
    programs = [
        prepare(
            step, job.shaders[step.shader], tensors, profiles, guarded=guarded or step.shader in borrowed, timed=timed
        )
        for step in run.steps
    ]
    if obstacles[names[0]]:
        raise Fault(Kind.MACHINE, f"{obstacles[names[0]]}. Choose another adapter or runtime.")
    return PreparedRun(run, names[0], programs, guarded)


class Stages:
    """A job's stage, for one profile and one size of stack at a time. It lasts from slice to slice."""

    def __init__(self, job: CaseJob, target: Target, runs: PreparedRuns) -> None:
        self._job, self._target, self._runs = job, target, runs
        self._open: dict[tuple[str, int], Stage] = {}

    def for_slice(self, keys: Collection[str], case_slice: CaseSlice) -> Iterator[tuple[Stage, PreparedRuns]]:
        """The stage of each profile, with those of these runs that execute on it."""
        contents, count = case_slice.initial_bytes(), case_slice.count
        for profile in dict.fromkeys(self._runs[key].profile for key in keys):
            if (profile, count) not in self._open:
                self.close()
                programs = [each for run in self._runs.values() if run.profile == profile for each in run.programs]
                device = open_device(self._target, self._job.profiles[profile], timed=isinstance(self._job, TimingJob))
                self._open[profile, count] = Stage(device, self._job.case, contents, programs, count)
            stage = self._open[profile, count]
            stage.take_slice(contents)
            yield stage, {key: self._runs[key] for key in keys if self._runs[key].profile == profile}

    def close(self) -> None:
        for stage in self._open.values():
            stage.close()
        self._open = {}


def failure_of(error: Exception) -> Failure:
    """What a Fault, or an error of the runtime, says of a run."""
    if isinstance(error, Fault):
        return error.failure
    reason = " ".join(str(error).split()).removeprefix("Validation Error Caused by: ")[:600].rstrip(".")
    return Failure(Kind.LAUNCH, f"the runtime rejects the launch: {reason}. Match the bindings to the shader.")
