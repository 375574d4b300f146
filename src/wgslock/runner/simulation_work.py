"""One kernel's runs on the simulator: how much work each may take, and the tasks for those that lack a simulation."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from wgslock.base.options import Options
from wgslock.base.project import ProjectConfig
from wgslock.gpu.adapters import SIMULATOR
from wgslock.model.jobs import SimulationJob
from wgslock.model.observations import Extent, Failure, Observation, Simulation
from wgslock.model.plan import Plan, Run
from wgslock.runner.case_work import CaseWork
from wgslock.runner.job_division import case_cost, divide
from wgslock.runner.keys import KeyedCase
from wgslock.runner.tasks import Task

# In operations on one thread's scalar, of which a core does about a billion a second.
KERNEL_BUDGET = 4e9  # which a kernel's runs share evenly
LEAST_BUDGET = 5e7  # for one run, however many there are
LARGE_BUDGET = 1e10  # for the smallest run of each shader, so that each is simulated whole at least once
_SECONDS_FOR_THE_WHOLE_BUDGET = 60  # the default timeout


def _smallest_runs(plan: Plan) -> dict[str, list[Run]]:
    """By case name. They depend on the whole plan, so a filter or a shard changes no budget."""
    smallest: dict[object, tuple[tuple[int, int], str, Run]] = {}
    for case in plan.cases:
        case_size = case.size
        for run in case.runs:
            size = case_size, sum(math.prod(step.dispatch) for step in run.steps)
            for pipeline in ((step.shader, step.entry, step.constants) for step in run.steps if not step.skipped):
                if pipeline not in smallest or size < smallest[pipeline][0]:
                    smallest[pipeline] = size, case.name, run
    by_case: dict[str, list[Run]] = defaultdict(list)
    for _, name, run in smallest.values():
        by_case[name].append(run)
    return by_case


class SimulationWork(CaseWork):
    """`case_failures` holds, by case name, why a case's data or reference could not be made."""

    cache_name = "simulations"

    def __init__(
        self, project: ProjectConfig, plan: Plan, cases: Sequence[KeyedCase], options: Options, *, with_shared: bool
    ) -> None:
        super().__init__(project, plan, cases, f"{SIMULATOR.identity} {plan.runtime}", options, with_shared=with_shared)
        self.case_failures: dict[str, Failure] = {}
        self._budgets: dict[str, float] = {}
        smallest, runs = _smallest_runs(plan), sum(len(case.runs) for case in plan.cases)
        # It halves as the runs double, so a new case seldom changes it.
        ordinary = max(LEAST_BUDGET, KERNEL_BUDGET / (1 << runs.bit_length()))
        # An endless loop spends all of its budget, so a short timeout shortens that too.
        share = min(1, (options.timeout or project.timeout) / _SECONDS_FOR_THE_WHOLE_BUDGET)
        for case in cases:
            favoured = set(map(id, smallest[case.name]))
            for key, run in zip(self.keys[case.name], case.case.runs, strict=True):
                budget = share * (LARGE_BUDGET if id(run) in favoured else ordinary)
                self._budgets[key] = math.inf if options.simulate == "all" else budget

    def lift_budget(self, case: KeyedCase, at: int) -> None:
        self._budgets[self.keys[case.name][at]] = math.inf

    def limit_budgets(self, most: float) -> None:
        self._budgets = {key: min(budget, most) for key, budget in self._budgets.items()}

    def simulation(self, case: KeyedCase, at: int) -> Simulation | None:
        """None if there is none, or only one that a smaller budget cut short."""
        key = self.keys[case.name][at]
        found = self.cache.known.get(key)
        if isinstance(found, Failure):  # the worker died
            return Simulation(Extent.NONE, None, found.message.partition(". Run this")[0], crashed=True)
        if not isinstance(found, Simulation):
            return None
        return found if found.extent is Extent.WHOLE or (found.budget or math.inf) >= self._budgets[key] else None

    def missing_runs(self, case: KeyedCase) -> list[int]:
        if case.name in self.case_failures:
            return []
        positions = range(len(case.case.runs))
        return [at for at in positions if at not in self.trusted[case.name] and not self.simulation(case, at)]

    def is_complete(self) -> bool:
        return not any(map(self.missing_runs, self.cases))

    def tasks(self, workers: int) -> Iterator[Task]:
        divided = divide([(case.case, self.missing_runs(case)) for case in self.cases], workers)
        for case, shares in zip(self.cases, divided, strict=True):
            for worker, positions in shares:
                budgets = {key: self._budgets[key] for key in (self.keys[case.name][at] for at in positions)}
                receive = partial(self._receive, case)
                task = self.uncached_task(
                    SimulationJob, case, positions, receive, budgets=budgets, runtime=self.plan.runtime
                )
                yield task._replace(worker=worker, kernel=self.plan.kernel, cost=task.cost + case_cost(case.case))

    def _receive(self, case: KeyedCase, key: str, observation: Observation) -> None:
        if key != case.wanted_key:
            self.cache.add(key, observation)
        elif isinstance(observation, Failure):
            self.case_failures[case.name] = observation
