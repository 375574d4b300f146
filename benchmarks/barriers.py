"""Drops each barrier of each built shader in turn, and lists those that no case misses.

    python benchmarks/barriers.py [KERNEL...]

`wgslock audit` drops a template's barrier from all its shaders at once, so one shader's race hides a gap in another's
cases. Run this in a project whose gate passes.
"""

import math
import sys
from collections import Counter
from pathlib import Path

from wgslock.base.options import Options
from wgslock.base.project import ProjectConfig
from wgslock.cases.audit import Audit, Fate
from wgslock.cases.line_map import LineMap
from wgslock.cases.mutants import Mutant, Mutants
from wgslock.gate.checks import open_check, selected_cases, simulate
from wgslock.gate.session import Session
from wgslock.wgsl.passes.mutation import BARRIER_DROPPED


class SingleBarriers(Mutants):
    def mutant_at(self, line_map: LineMap, shader: str, line: int, change: str, occurrence: int) -> Mutant | None:
        if change != BARRIER_DROPPED:
            return None
        return Mutant(*line_map.origin(shader, line), f"{shader}:{line}", occurrence)


def main() -> None:
    session = Session(ProjectConfig.find(Path.cwd()), Options(sys.argv[1:]))
    with session.cleanup:
        for plan, cases in selected_cases(session):
            (target,) = session.targets(plan.runtime)
            check = open_check(session, plan, cases, target)
            simulate(session, target, [check])
            audit = Audit(check, budget=math.inf, mutants=SingleBarriers)
            audit.run(lambda tasks: session.execute(None, tasks, "dropped", noun="barrier"), session.worker_count)
            found = Counter(audit.fates.values())[Fate.CAUGHT]
            print(f"{plan.kernel}: {found} of {len(audit.fates)} dropped barriers are found", flush=True)
            for mutant, fate in audit.fates.items():
                if fate is not Fate.CAUGHT:
                    print(f"  {mutant.file}:{mutant.line}, built as {mutant.change}")


if __name__ == "__main__":
    main()
