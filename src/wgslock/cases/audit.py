"""Simulates a kernel's mutants, and finds out which of them its cases catch."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from itertools import islice

from msgspec import msgpack
from msgspec.structs import replace

from wgslock.base.errors import MachineFault
from wgslock.base.files import key
from wgslock.cases.candidates import Candidates, candidates_of
from wgslock.cases.line_map import LineMap
from wgslock.cases.mutants import Mutant, Mutants
from wgslock.golden.kernel_check import KernelCheck
from wgslock.model.findings import Kind
from wgslock.model.jobs import MutantJob, Trial
from wgslock.model.observations import Failure, Observation, Tried
from wgslock.runner.local_cache import LocalCache
from wgslock.runner.tasks import Task
from wgslock.wgsl.edits import apply
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.module import Module
from wgslock.wgsl.passes.mutation import BARRIER_DROPPED

_TIMEOUT = 10.0  # for a mutant of a sampled run, whose original's work is not known
MUTANT_BUDGET = 1e9  # of work. Most mutants are caught by their first run, and a survivor would take them all
# A mutant's first round has so many runs, and this share of its budget. It leaves out the checks and sampled runs.
_FIRST_RUNS, _FIRST_SHARE = 6, 1 / 8
_CHECKED_RUNS = 4  # of the first in which a mutant changes a value
_JOBS_PER_WORKER = 8
_SECONDS_PER_RUN = 0.002  # of a trial, which seldom gets to its last


class Fate(Enum):
    SURVIVED = auto()
    CAUGHT = auto()
    TIMED_OUT = auto()
    INVALID = auto()  # it does not compile


_FATES = {Kind.WGSL: Fate.INVALID, Kind.TIMEOUT: Fate.TIMED_OUT}


class Audit:
    """The audit of a kernel whose check has passed. `fates` is complete after `run`."""

    def __init__(
        self,
        check: KernelCheck,
        timeout: float | None = None,
        budget: float = MUTANT_BUDGET,
        mutants: type[Mutants] = Mutants,
    ) -> None:
        self._plan, self._timeout, self._budget = check.plan, timeout, budget
        self._line_map = LineMap(check.golden.ledger, check.plan)
        self._candidates = Candidates(list(candidates_of(check)), self._line_map)
        self._baselines = {each.key: each.baseline for each in self._candidates.runs}
        self.mutants = mutants(self._line_map, (each.run for each in self._baselines.values()))
        self.fates = dict.fromkeys(sorted(self.mutants.edits), Fate.SURVIVED)
        self._reaching = {mutant: self._candidates.reaching(self.mutants.triggers[mutant]) for mutant in self.fates}
        self._keys = {mutant: self._key(mutant) for mutant in self.fates}
        self._cache = LocalCache(check.work.state / "mutants")
        self._cache.load(set(self._keys.values()), 2 * len(self._keys))
        for mutant in self.fates:
            earlier = self._earlier(mutant)
            if mutant in self.mutants.invalid or not (self._reaching[mutant] or self._is_readable(mutant)):
                self.fates[mutant] = Fate.INVALID
            elif earlier.finding and earlier.failed in self._baselines:
                self.fates[mutant] = _FATES.get(earlier.finding, Fate.CAUGHT)

    def run(self, execute: Callable[[list[Task]], None], workers: int) -> None:
        """The first round kills most mutants, so the runs of only a few need be put in order for the second."""
        for trial_of in (self._first_trial, self._last_trial):
            trials = {mutant: trial_of(mutant) for mutant, fate in self.fates.items() if fate is Fate.SURVIVED}
            execute(self._tasks({mutant: trial for mutant, trial in trials.items() if trial.runs}, workers))

    def reaching(self, mutant: Mutant) -> int:
        """How many runs get to it."""
        return self._reaching[mutant].bit_count()

    def tried(self, mutant: Mutant) -> int:
        """How many of those its budget allows."""
        return len(self._runs(mutant))

    def _key(self, mutant: Mutant) -> str:
        edits = [(self._plan.shaders[shader].sha256, edits) for shader, edits in self.mutants.edits[mutant].items()]
        return key(msgpack.encode((edits, self._timeout, self._budget)))

    def _earlier(self, mutant: Mutant) -> Tried:
        found = self._cache.known.get(self._keys[mutant])
        return found if isinstance(found, Tried) else Tried()

    def _runs(self, mutant: Mutant) -> list[str]:
        reaching = self._reaching[mutant]
        if mutant.change == BARRIER_DROPPED:  # a small run shows a race as surely as a large one, so it gets all
            runs = sorted(self._candidates.among(reaching), key=lambda each: bool(each.baseline.sample_budget))
            return [each.key for each in runs]
        return list(self._candidates.in_order(reaching, self._budget, recompiled=mutant in self.mutants.recompiled))

    def _trial(self, mutant: Mutant, runs: list[str], checks: int) -> Trial:
        return Trial(dict(self.mutants.edits[mutant]), runs, checks, mutant not in self.mutants.recompiled)

    def _first_trial(self, mutant: Mutant) -> Trial:
        if mutant.change == BARRIER_DROPPED:  # no output shows it, since the simulator's threads go in lockstep
            return self._trial(mutant, [], 0)
        runs = self._candidates.in_order(
            self._reaching[mutant] & self._candidates.whole,
            self._budget * _FIRST_SHARE,
            recompiled=mutant in self.mutants.recompiled,
        )
        passed = self._earlier(mutant).passed
        return self._trial(mutant, [run for run in islice(runs, _FIRST_RUNS) if run not in passed], 0)

    def _last_trial(self, mutant: Mutant) -> Trial:
        runs, earlier = self._runs(mutant), self._earlier(mutant)
        checks_all = mutant.change == BARRIER_DROPPED or math.isinf(self._budget)
        passed, checked = set(earlier.passed), set(earlier.checked).intersection(runs)
        checks = len(runs) if checks_all else max(0, _CHECKED_RUNS - len(checked))
        unchecked = set(earlier.changed) - checked
        again = set([run for run in runs if run in unchecked][:checks])
        return self._trial(mutant, [run for run in runs if run in again or run not in passed], checks)

    def _is_readable(self, mutant: Mutant) -> bool:
        shader, edits = next(iter(self.mutants.edits[mutant].items()))
        try:
            Module(apply(self._line_map.text(shader), edits)).type_all()
        except WgslError:
            return False
        return True

    def _tasks(self, trials: dict[Mutant, Trial], workers: int) -> list[Task]:
        pending = sorted(trials)
        size = max(1, math.ceil(len(pending) / (workers * _JOBS_PER_WORKER)))
        groups = [pending[start : start + size] for start in range(0, len(pending), size)]
        return [
            Task(
                partial(self._job, {self._keys[mutant]: trials[mutant] for mutant in group}),
                partial(self._receive, group),
                sum(len(trials[mutant].runs) for mutant in group) * _SECONDS_PER_RUN,
                len(group),
            )
            for group in groups
        ]

    def _job(self, trials: dict[str, Trial]) -> MutantJob:
        baselines = {run: self._baselines[run] for trial in trials.values() for run in trial.runs}
        shaders = {step.shader for each in baselines.values() for step in each.run.steps}
        return MutantJob(
            key="",
            shaders={name: self._line_map.text(name) for name in shaders},
            profiles=self._plan.profiles_by_name(),
            timeout=self._timeout or _TIMEOUT,
            exhaustive=math.isinf(self._budget),
            has_own_timeout=self._timeout is not None,
            runtime=self._plan.runtime,
            baselines=baselines,
            trials=trials,
        )

    def _receive(self, group: list[Mutant], name: str, observation: Observation) -> None:
        mutant = next((each for each in group if self._keys[each] == name), None)
        if not mutant or not isinstance(observation, Tried):
            assert isinstance(observation, Failure)
            raise MachineFault(observation.message)
        if observation.finding:
            self.fates[mutant] = _FATES.get(observation.finding, Fate.CAUGHT)
        earlier = self._earlier(mutant)

        def joined(old: list[str], new: list[str]) -> list[str]:
            return [run for run in dict.fromkeys(old + new) if run in self._baselines]

        tried = replace(
            observation,
            passed=joined(earlier.passed, observation.passed),
            changed=joined(earlier.changed, observation.changed),
            checked=joined(earlier.checked, observation.checked),
        )
        self._cache.add(name, tried)
