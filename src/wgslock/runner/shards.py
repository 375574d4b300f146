"""`--shard I/N`: which cases and pipelines are this machine's share."""

import heapq
import re
from typing import NamedTuple

from wgslock.base.errors import BadInput
from wgslock.model.plan import Case
from wgslock.runner.job_division import runs_cost
from wgslock.runner.validation_work import PipelineUse


class Shard(NamedTuple):
    number: int  # from 1
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        parsed = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not parsed or not 1 <= int(parsed[1]) <= int(parsed[2]):
            raise BadInput(f"`--shard {text}` names no shard. Write I/N, with I from 1 to N.")
        return cls(int(parsed[1]), int(parsed[2]))

    def cases(self, by_kernel: dict[str, list[Case]]) -> dict[str, list[Case]]:
        """Cases are dealt, the costliest first, each to the shard that has the least work so far."""
        costs = {
            (kernel, case.name): round(1e6 * runs_cost(case, range(len(case.runs))))
            for kernel, cases in by_kernel.items()
            for case in cases
        }
        loads, mine = [(0, number) for number in range(1, self.total + 1)], set()
        for name in sorted(costs, key=lambda name: (-costs[name], name)):
            load, lightest = loads[0]
            heapq.heapreplace(loads, (load + costs[name], lightest))
            if lightest == self.number:
                mine.add(name)
        return {kernel: [case for case in cases if (kernel, case.name) in mine] for kernel, cases in by_kernel.items()}

    def pipelines(
        self, uses: dict[str, PipelineUse], every_case: list[Case], mine: list[Case]
    ) -> dict[str, PipelineUse]:
        """A pipeline goes with the first case that uses it, or to shard 1 if no shard has that case."""
        dealt, names = {case.name for case in every_case}, {case.name for case in mine}
        return {key: use for key, use in uses.items() if (use.case in names if use.case in dealt else self.number == 1)}
