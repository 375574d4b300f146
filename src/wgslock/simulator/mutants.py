"""Tries each mutant on its runs in turn, until one gives a finding that the gate would report."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from wgslock.base.errors import BadInput
from wgslock.base.files import key
from wgslock.data.case_data import CaseSlice
from wgslock.data.results import DistinctResults, RunningHashes
from wgslock.execution.features import SUBGROUP_SIZE
from wgslock.model.findings import Kind
from wgslock.model.jobs import Baseline, CaseJob, MutantJob, Trial
from wgslock.model.observations import Event, Fault, Tried
from wgslock.simulator.core.frame import OPERATION_WORK, Batch, Frame
from wgslock.simulator.core.hooks import PLAIN, Watcher
from wgslock.simulator.core.memory import Memory, Stray
from wgslock.simulator.core.scheduler import Schedule
from wgslock.simulator.execution import Execution, Launch, execute, output_bytes
from wgslock.simulator.launches import CheckedRun, check_run
from wgslock.simulator.swaps import Swaps
from wgslock.wgsl.edits import apply
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.numerics.values import Array, Value

# A mutant counts as endless after this many times its baseline's work, and this much more.
_ENDLESS_FACTOR, _ENDLESS_WORK = 20, 5e7
_CHECKING_WORK = 2e8  # a larger run is checked on a sample: following all of its racing reads can take gigabytes
_POSTPONED_WORK = 5e8  # a sampled run that would take more to execute whole waits until the others have been tried
_KEPT_BYTES = 64 << 20  # of cases, whose data is kept from job to job

_SWAPS = Swaps()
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
    originals = cache(lambda run_key: _checked(job, job.baselines[run_key], job.shaders))
    for name, trial in job.trials.items():
        yield name, None
        yield name, _Mutant(job, trial, originals).tried()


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


class _Watch(Watcher):
    """Counts the threads that are executed, and makes the one memory check that costs nothing."""

    def __init__(self, baseline: Baseline) -> None:
        self._is_waived = any(kind == Kind.OUT_OF_BOUNDS for kind, *_ in baseline.findings)
        self.wrote_out_of_bounds, self.threads = False, 0

    def stray(self, frame: Frame, stray: Stray, memory: Memory | None, value: Value | None) -> Value:
        if value is None and not self._is_waived:
            self.wrote_out_of_bounds = True
        return value

    def batch_done(self, batch: Batch) -> None:
        self.threads += batch.threads


class _Mutant:
    """Each test takes a run's key, and gives its finding, if any. The costly ones come last."""

    def __init__(self, job: MutantJob, trial: Trial, originals: Callable[[str], CheckedRun]) -> None:
        self._job, self._trial, self._original = job, trial, originals
        self._text = cache(lambda shader: apply(job.shaders[shader], trial.edits.get(shader, ())))
        self._changed: dict[str, None] = {}  # the runs in which it may have changed a value
        self._postponed: dict[str, float] = {}  # the work of each sampled run that has yet to be executed whole

    def tried(self) -> Tried:
        for test, run_key in self._tests():
            _data(self._job.baselines[run_key], 0)  # a failure to make it is no kill
            self._original(run_key)
            try:
                finding = test(run_key)
            except Fault as fault:
                finding = fault.failure.kind
            except WgslError:  # a constant expression that overflows, or divides by zero
                finding = Kind.WGSL
            except BadInput:  # the project's `canonical` or `compare` raised on this output
                finding = Kind.INPUT
            if finding:
                return Tried(failed=run_key, finding=finding)
        changed = list(self._changed)
        return Tried(self._trial.runs, changed=changed, checked=changed[: self._trial.checks])

    def _tests(self) -> Iterator[tuple[Callable[[str], Kind | None], str]]:
        checks = self._trial.checks
        early = min(checks, 1) if self._trial.keeps_tree else checks  # the checks compile its text
        for run_key in self._trial.runs:
            yield self._in_sample if self._job.baselines[run_key].sample_budget else self._in_outputs, run_key
            if run_key in self._changed and len(self._changed) <= early:
                yield self._in_checks, run_key
        for run_key in list(self._changed)[early:checks]:
            yield self._in_checks, run_key
        for run_key in sorted(self._postponed, key=self._postponed.__getitem__):
            yield self._in_outputs, run_key

    def _rewritten(self, run_key: str) -> CheckedRun:
        baseline = self._job.baselines[run_key]
        return _checked(self._job, baseline, {step.shader: self._text(step.shader) for step in baseline.run.steps})

    def _launch(self, run_key: str, run: CheckedRun, index: int, *, sampled: bool) -> Launch:
        baseline = self._job.baselines[run_key]
        budget = baseline.sample_budget if sampled else None
        launch = run.launch(_data(baseline, index)[0], budget or math.inf)
        if baseline.sample_budget is None and not self._job.has_own_timeout:
            return replace(launch, batch_limit=_ENDLESS_FACTOR * baseline.work + _ENDLESS_WORK)
        return launch

    def _execute(self, run_key: str, index: int, watch: _Watch, *, sampled: bool) -> tuple[Launch, Execution]:
        # A large run repays compiling the mutant's text, which executes faster than a shader that takes swaps.
        if not self._trial.keeps_tree or (self._job.baselines[run_key].sample_budget and not sampled):
            self._changed[run_key] = None
            launch = self._launch(run_key, self._rewritten(run_key), index, sampled=sampled)
            return launch, execute(launch, PLAIN, Schedule(), [watch])
        run = self._original(run_key)
        launch, steps = self._launch(run_key, run, index, sampled=sampled), zip(run.run.steps, run.modules, strict=True)
        edits = [(module, edit) for step, module in steps for edit in self._trial.edits.get(step.shader, ())]
        with _SWAPS.applied(edits):
            execution = execute(launch, _SWAPS, Schedule(), [watch])
        # The checks try other subgroup sizes, at which it may change what it leaves alone at the first.
        if _SWAPS.changed or self._job.exhaustive or SUBGROUP_SIZE in run.needs:
            self._changed[run_key] = None
        return launch, execution

    def _in_outputs(self, run_key: str) -> Kind | None:
        baseline = self._job.baselines[run_key]
        hashes, watch = RunningHashes.start(baseline.setup.case), _Watch(baseline)
        for index in range(baseline.setup.case.slices):
            launch, execution = self._execute(run_key, index, watch, sampled=False)
            if execution.stopped:
                return Kind.TIMEOUT if execution.over_budget else Kind.CRASH
            if watch.wrote_out_of_bounds:
                return Kind.OUT_OF_BOUNDS
            result = _data(baseline, index)[1].of(output_bytes(launch, execution))
            hashes = hashes.then(result.arrays)
            if result.beyond_tolerance:
                return Kind.MISMATCH
        return None if hashes.hashes() == baseline.hashes else Kind.MISMATCH

    def _in_sample(self, run_key: str) -> Kind | None:
        """A run that is over the budget is executed whole only if the mutant changes what its sample computes."""
        baseline = self._job.baselines[run_key]
        watch = _Watch(baseline)
        launch, sample = self._execute(run_key, 0, watch, sampled=True)
        if watch.wrote_out_of_bounds:
            return Kind.OUT_OF_BOUNDS
        if sample.stopped or run_key not in self._changed or _digest(launch, sample) == self._sample_digest(run_key):
            return None
        passes = (each for each in zip(launch.steps, launch.modules, strict=True) if not each[0].skipped)
        threads = sum(math.prod((*step.dispatch, *module.workgroup_size(step.entry))) for step, module in passes)
        thread_work = (sample.machine.work - sample.machine.operations * OPERATION_WORK) / max(1, watch.threads)
        if (work := thread_work * threads * baseline.setup.case.slices) <= _POSTPONED_WORK:
            return self._in_outputs(run_key)
        self._postponed[run_key] = work
        return None

    def _sample_digest(self, run_key: str) -> str:
        """Of what the sample of a run computes with no mutant."""
        name = run_key, self._job.baselines[run_key].sample_budget
        if name not in _sample_digests:
            launch = self._launch(run_key, self._original(run_key), 0, sampled=True)
            _sample_digests[name] = _digest(launch, execute(launch, _SWAPS, Schedule()))
        return _sample_digests[name]

    def _in_checks(self, run_key: str) -> Kind | None:
        """The gate's checks on the first slice, such as for a race."""
        from wgslock.simulator.examination import Examination  # slow to load, and most mutants are killed before this

        job, baseline, run = self._job, self._job.baselines[run_key], self._rewritten(run_key)
        launch = self._launch(run_key, run, 0, sampled=True)
        if not job.exhaustive and (baseline.sample_budget or baseline.work > _CHECKING_WORK):
            launch = replace(launch, budget=min(launch.budget, _CHECKING_WORK))
        failures = Examination(run, launch, _data(baseline, 0)[1], job.runtime).failures()
        return next((each.kind for each in failures if (each.kind, *each.variables) not in baseline.findings), None)


def _digest(launch: Launch, execution: Execution) -> str:
    return key(*(data.tobytes() for data in output_bytes(launch, execution)))
