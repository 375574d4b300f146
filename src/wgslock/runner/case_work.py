"""What the work on a device and the work on the simulator share: keys, a cache, and the making of jobs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from wgslock.base.files import key as make_key
from wgslock.base.options import Options
from wgslock.base.project import ProjectConfig
from wgslock.build.folder import state_folder
from wgslock.build.saved_plan import shader_text
from wgslock.model.jobs import CaseJob
from wgslock.model.observations import Observation
from wgslock.model.plan import Plan
from wgslock.runner.job_division import runs_cost
from wgslock.runner.keys import KeyedCase
from wgslock.runner.local_cache import LocalCache
from wgslock.runner.tasks import Task

AnyCaseJob = TypeVar("AnyCaseJob", bound=CaseJob)


class CaseWork:
    """One kernel's runs on one executor. A run is named by its case and its position in `case.runs`.

    `executor` is the text that tells this executor's observations from another's, such as an adapter's identity.
    """

    cache_name: str

    def __init__(
        self,
        project: ProjectConfig,
        plan: Plan,
        cases: Sequence[KeyedCase],
        executor: str,
        options: Options,
        *,
        with_shared: bool = True,
    ) -> None:
        self.project, self.plan, self.cases, self.options = project, plan, cases, options
        self.executor_key = make_key(executor)
        self.state = project.state / state_folder(plan.kernel)
        self.keys = {case.name: [each.on(self.executor_key).key() for each in case.dependencies] for case in cases}
        self.all_keys = {key for case in cases for key in self.keys_with_wanted(case)}
        self.cache = LocalCache(self.state / self.cache_name)
        self.trusted: dict[str, set[int]] = {case.name: set() for case in cases}  # runs that need not be observed
        if not options.afresh:
            self.cache.load(self.all_keys, sum(len(case.runs) + 1 for case in plan.cases), with_shared=with_shared)

    def keys_with_wanted(self, case: KeyedCase) -> list[str]:
        return [case.wanted_key, *self.keys[case.name]]

    def uncached_task(
        self,
        kind: type[CaseJob],
        case: KeyedCase,
        positions: list[int],
        receive: Callable[[str, Observation], None],
        **settings: Any,
    ) -> Task:
        """A task whose observations go to `receive` alone. `settings` are fields of `kind`."""
        cost = runs_cost(case.case, positions)
        return Task(partial(self.job, kind, case, positions, **settings), receive, cost, len(positions))

    def job(self, kind: type[AnyCaseJob], case: KeyedCase, positions: list[int], **settings: Any) -> AnyCaseJob:
        runs = {self.keys[case.name][at]: case.case.runs[at] for at in positions}
        shaders = {step.shader for run in runs.values() for step in run.steps}
        return kind(
            key=case.wanted_key,
            setup=case.setup,
            runs=runs,
            shaders={name: shader_text(self.project, self.plan, name) for name in shaders},
            profiles=self.plan.profiles_by_name(),
            timeout=self.options.timeout or self.project.timeout,
            **settings,
        )
