"""Tries each mutant on its runs in turn, until one gives a finding that the gate would report."""

import math
from collections.abc import Iterator
from dataclasses import replace

from wgslock.base.errors import BadInput
from wgslock.base.files import key
from wgslock.data.case_data import CaseSlice
from wgslock.data.results import DistinctResults, RunningHashes
from wgslock.model.findings import Kind
from wgslock.model.jobs import Baseline, CaseJob, MutantJob, Trial
from wgslock.model.observations import Event, Fault, Tried
from wgslock.simulator.core.frame import Frame
from wgslock.simulator.core.hooks import PLAIN, Watcher
from wgslock.simulator.core.memory import Memory, Stray
from wgslock.simulator.core.scheduler import Schedule
from wgslock.simulator.examination import Examination, output_bytes
from wgslock.simulator.execution import Execution, Launch, execute
from wgslock.simulator.launches import CheckedRun, check_run
from wgslock.wgsl.edits import apply
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.numerics.values import Array, Value

# A mutant counts as endless after this many times its baseline's work, and this much more.
_ENDLESS_FACTOR, _ENDLESS_WORK = 20, 5e7
_CHECKING_WORK = 2e8  # a larger run is checked on a sample: following all of its racing reads can take gigabytes
_KEPT_BYTES = 64 << 20  # of cases, whose data is kept from job to job

_Data = tuple[dict[str, Array], DistinctResults]
_kept: dict[tuple[str, int], _Data] = {}
_sample_digests: dict[tuple[str, float | None], str] = {}


def _data(baseline: Baseline, index: int) -> _Data:
    """A slice's initial bytes, and what judges its outputs."""
    if (baseline.case_key, index) not in _kept:
        if sum(results.case_slice.case.size for _, results in _kept.values()) > _KEPT_BYTES:
            _kept.clear()
        case_slice = CaseSlice(baseline.setup, index)
        if case_slice.case.has_tolerance:
            case_slice.ask_oracles()
        _kept[baseline.case_key, index] = case_slice.initial_bytes(), DistinctResults(case_slice)
    return _kept[baseline.case_key, index]


def try_mutants(job: MutantJob) -> Iterator[Event]:
    for name, trial in job.trials.items():
        yield name, None
        yield name, _try(job, trial)


def _try(job: MutantJob, trial: Trial) -> Tried:
    mutated = dict(job.shaders)
    for at, run_key in enumerate(trial.runs):
        baseline = job.baselines[run_key]
        for shader in {step.shader for step in baseline.run.steps} & trial.edits.keys():
            if mutated[shader] is job.shaders[shader]:
                mutated[shader] = apply(job.shaders[shader], trial.edits[shader])
        _data(baseline, 0)  # a failure to make it is no kill
        try:
            mutant = _checked(job, baseline, mutated)
            finding = _finding_in_outputs(job, run_key, mutant)
            if not finding and run_key in trial.checked:
                finding = _finding_in_checks(job, baseline, mutant)
        except Fault as fault:
            finding = fault.failure.kind
        except WgslError:  # a constant expression that overflows, or divides by zero
            finding = Kind.WGSL
        except BadInput:  # the project's `canonical` or `compare` raised on this output
            finding = Kind.INPUT
        if finding:
            return Tried(trial.runs[:at], run_key, finding)
    return Tried(trial.runs)


def _checked(job: MutantJob, baseline: Baseline, shaders: dict[str, str]) -> CheckedRun:
    case_job = CaseJob(
        key=baseline.case_key,
        shaders=shaders,
        profiles=job.profiles,
        timeout=job.timeout,
        setup=baseline.setup,
        runs={},
    )
    return check_run(case_job, baseline.run)


class _StrayWrites(Watcher):
    """The one memory check that costs nothing."""

    seen = False

    def stray(self, frame: Frame, stray: Stray, memory: Memory | None, value: Value | None) -> Value:
        self.seen = self.seen or value is None
        return value


def _launch(job: MutantJob, baseline: Baseline, run: CheckedRun, index: int, *, sampled: bool) -> Launch:
    budget = baseline.sample_budget if sampled else None
    launch = run.launch(_data(baseline, index)[0], budget or math.inf)
    if baseline.sample_budget is None and not job.has_own_timeout:
        return replace(launch, batch_limit=_ENDLESS_FACTOR * baseline.work + _ENDLESS_WORK)
    return launch


def _finding_in_checks(job: MutantJob, baseline: Baseline, mutant: CheckedRun) -> Kind | None:
    """Of the gate's checks on the first slice, such as a race."""
    launch = _launch(job, baseline, mutant, 0, sampled=True)
    if not job.exhaustive and (baseline.sample_budget or baseline.work > _CHECKING_WORK):
        launch = replace(launch, budget=min(launch.budget, _CHECKING_WORK))
    failures = Examination(mutant, launch, _data(baseline, 0)[1], job.runtime).failures()
    return next((each.kind for each in failures if (each.kind, *each.variables) not in baseline.findings), None)


def _finding_in_outputs(job: MutantJob, run_key: str, mutant: CheckedRun) -> Kind | None:
    """A run that is over the budget is executed whole only if the mutant changes what its sample computes."""
    baseline, strays = job.baselines[run_key], _StrayWrites()
    watchers = [] if any(kind == Kind.OUT_OF_BOUNDS for kind, *_ in baseline.findings) else [strays]
    if baseline.sample_budget:
        launch = _launch(job, baseline, mutant, 0, sampled=True)
        sample = execute(launch, PLAIN, Schedule(), watchers)
        if strays.seen:
            return Kind.OUT_OF_BOUNDS
        if sample.stopped or _digest(launch, sample) == _sample_digest(job, run_key):
            return None
    hashes = RunningHashes.start(baseline.setup.case)
    for index in range(baseline.setup.case.slices):
        launch = _launch(job, baseline, mutant, index, sampled=False)
        execution = execute(launch, PLAIN, Schedule(), watchers)
        if execution.stopped:
            return Kind.TIMEOUT if execution.over_budget else Kind.CRASH
        if strays.seen:
            return Kind.OUT_OF_BOUNDS
        result = _data(baseline, index)[1].of(output_bytes(launch, execution))
        hashes = hashes.then(result.arrays)
        if result.beyond_tolerance:
            return Kind.MISMATCH
    return None if hashes.hashes() == baseline.hashes else Kind.MISMATCH


def _digest(launch: Launch, execution: Execution) -> str:
    return key(*(data.tobytes() for data in output_bytes(launch, execution)))


def _sample_digest(job: MutantJob, run_key: str) -> str:
    """Of what the sample of a run computes with no mutant."""
    baseline = job.baselines[run_key]
    if (run_key, baseline.sample_budget) not in _sample_digests:
        launch = _launch(job, baseline, _checked(job, baseline, job.shaders), 0, sampled=True)
        _sample_digests[run_key, baseline.sample_budget] = _digest(launch, execute(launch, PLAIN, Schedule()))
    return _sample_digests[run_key, baseline.sample_budget]
