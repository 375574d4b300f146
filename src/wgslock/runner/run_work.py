"""One kernel's runs on one device: which are observed already, and the tasks that observe the rest."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from wgslock.model.findings import Kind
from wgslock.model.jobs import Comparison, DeviceJob
from wgslock.model.observations import RACE, Failure, Observation, Outputs
from wgslock.runner.case_work import CaseWork
from wgslock.runner.job_division import case_cost, divide, runs_cost
from wgslock.runner.keys import KeyedCase
from wgslock.runner.tasks import Task


class RunWork(CaseWork):
    cache_name = "observations"
    _guarded_shaders: frozenset[str] = frozenset()  # of the runs that were last given tasks

    @cached_property
    def unguarded(self) -> dict[str, set[int]]:
        """By case name, the runs that need no guards, since the simulator has checked every access."""
        return defaultdict(set)

    @cached_property
    def may_borrow_guards(self) -> dict[str, set[int]]:
        """By case name, those of them that may use the pipelines of guarded runs, to spare compiling a shader twice."""
        return defaultdict(set)

    @cached_property
    def stand_ins(self) -> dict[str, dict[int, str]]:
        """By case name, the runs that the simulator executes in the device's place, each with the reason."""
        return defaultdict(dict)

    def stand_in(self, case: KeyedCase, at: int, reason: str, observation: Outputs | Failure | None) -> None:
        """Takes the simulator's observation for the device's. A saved one with its hashes may list wrong elements."""
        self.stand_ins[case.name][at], key = reason, self.keys[case.name][at]
        saved = self.cache.known.pop(key, None)
        if isinstance(saved, Outputs) and isinstance(observation, Outputs) and saved.hashes == observation.hashes:
            observation = saved if saved.differences else observation
        if observation:
            self.cache.known[key] = observation

    def missing_runs(self, case: KeyedCase) -> list[int]:
        known, skipped = self.cache.known, self.trusted[case.name] | self.stand_ins[case.name].keys()
        if isinstance(known.get(case.wanted_key), Failure):
            return []
        return [
            at
            for at, key in enumerate(self.keys[case.name])
            if at not in skipped and (key not in known or self._has_other_guards(case, at, known[key]))
        ]

    def _has_other_guards(self, case: KeyedCase, at: int, observation: Observation) -> bool:
        """Guards change the text that a device executes, and a run's key does not say whether it has them."""
        return isinstance(observation, Outputs) and observation.guarded == (at in self.unguarded[case.name])

    def lacks_wanted(self, case: KeyedCase) -> bool:
        """Whether the case's oracles have yet to be asked."""
        if not case.has_oracle or case.wanted_key in self.cache.known:
            return False
        all_trusted = len(self.trusted[case.name]) == len(case.case.runs)
        return not all_trusted and not self._all_refused(case)

    def _all_refused(self, case: KeyedCase) -> bool:
        """Whether no run of a case may execute. Its data is then never made, and its reference never called."""
        observed = map(self.cache.known.get, self.keys[case.name])
        return all(isinstance(each, Failure) and each.kind in (Kind.LIMIT, Kind.MACHINE) for each in observed)

    def is_complete(self) -> bool:
        return not any(self.missing_runs(case) or self.lacks_wanted(case) for case in self.cases)

    def tasks(self, workers: int) -> Iterator[Task]:
        """Tasks for all that has not been observed, divided for this many workers."""
        work = [(case.case, self.missing_runs(case)) for case in self.cases]
        guarded = (case.runs[at] for case, missing in work for at in missing if at not in self.unguarded[case.name])
        self._guarded_shaders = frozenset(step.shader for run in guarded for step in run.steps)
        divided = divide(work, workers)
        for case, shares in zip(self.cases, divided, strict=True):
            lacks_wanted = self.lacks_wanted(case)
            if lacks_wanted and not shares:
                shares = [(None, [])]
            for index, (worker, positions) in enumerate(shares):
                # A tolerance needs the wanted elements in every job. A hash needs them in one.
                with_oracles = case.case.has_tolerance or (lacks_wanted and index == 0)
                comparison = Comparison.ORACLES if with_oracles else Comparison.NOTHING
                task = self.outputs_task(case, positions, comparison, self.options.repeat or 1)
                yield task._replace(worker=worker, kernel=self.plan.kernel)

    def outputs_task(self, case: KeyedCase, positions: list[int], comparison: Comparison, repeat: int = 1) -> Task:
        """A task whose observations go to the cache."""
        cost = case_cost(case.case) + runs_cost(case.case, positions)
        return Task(partial(self.outputs_job, case, positions, comparison, repeat), self._receive, cost, len(positions))

    def outputs_job(self, case: KeyedCase, positions: list[int], comparison: Comparison, repeat: int) -> DeviceJob:
        keys = self.keys[case.name]
        return self.job(
            DeviceJob,
            case,
            positions,
            comparison=comparison,
            repeat=repeat,
            unguarded=frozenset(keys[at] for at in self.unguarded[case.name]),
            borrowed_guards={
                keys[at]: self._guarded_shaders.intersection(step.shader for step in case.case.runs[at].steps)
                for at in self.may_borrow_guards[case.name].intersection(positions)
            },
            simulated=frozenset(keys[at] for at in self.stand_ins[case.name]),
        )

    def _receive(self, key: str, observation: Observation) -> None:
        """A run may be executed twice, to find its wrong elements. A failure stays, and other hashes are a race."""
        before = self.cache.known.get(key)
        if isinstance(before, Failure):
            return
        if (
            isinstance(before, Outputs)
            and isinstance(observation, Outputs)
            and before.guarded == observation.guarded
            and before.hashes != observation.hashes
        ):
            observation = Failure(Kind.RACE, RACE, differences=observation.differences)
        self.cache.add(key, observation)
