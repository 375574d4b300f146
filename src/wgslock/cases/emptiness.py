"""Tells whether a kernel's cases test nothing, so that its gate would pass whatever its shaders did.

A false alarm would block a correct kernel, so any sign of a test is enough: one case whose outputs are not blank, or
one mutant that is caught.
"""

from collections.abc import Callable

from wgslock.base.errors import MachineFault, plural
from wgslock.cases.audit import Audit, Fate
from wgslock.golden.cases import GoldenCase
from wgslock.golden.kernel_check import KernelCheck
from wgslock.model.findings import Finding, Kind
from wgslock.model.jobs import EffectJob
from wgslock.model.observations import Effect, Extent, Failure, Observation
from wgslock.runner.simulation_work import LARGE_BUDGET
from wgslock.runner.tasks import Task
from wgslock.wgsl.passes.mutation import OPERATOR_SWAPPED

Execute = Callable[[list[Task]], None]
_CAUSES = "A size, a count or a scale that is left at 0 is the usual cause"


def emptiness(check: KernelCheck, execute: Execute, workers: int) -> Finding | None:
    """For a kernel whose check has passed."""
    simulations = [
        check.simulations.simulation(case.keyed, at) for case in check.cases for at in range(len(case.case.runs))
    ]
    if not all(each and each.extent is not Extent.NONE and not each.failures for each in simulations):
        return None
    writes = False
    for case in sorted(check.cases, key=lambda each: (not any(t.count for t in each.case.outputs), each.case.size)):
        effects = _effects(check, case, execute)
        if not all(effect.blank_passes for effect in effects):
            return None
        writes = writes or any(effect.writes for effect in effects)
    if not writes:
        return _finding(
            check,
            f"no case makes the shaders write to an output, so the gate would test nothing. {_CAUSES}: "
            "give a case values with which the shaders reach their stores.",
        )
    audit = Audit(check)
    audit.run(execute, workers)
    survivors = [mutant for mutant, fate in audit.fates.items() if fate is Fate.SURVIVED]
    if any(fate in (Fate.CAUGHT, Fate.TIMED_OUT) for fate in audit.fates.values()):
        return None
    # A kernel that only clears its output is tested by the check for unwritten memory.
    starts_unwritten = any(not tensor.source for case in check.cases for tensor in case.case.outputs)
    if starts_unwritten and not any(mutant.change.startswith(OPERATOR_SWAPPED) for mutant in survivors):
        return None
    mutants = f", and the cases catch none of {plural(len(survivors), 'mutant')}" if survivors else ""
    return _finding(
        check,
        f"no case can fail: outputs that stay zero, or as `init` gives them, would pass{mutants}. {_CAUSES}: "
        "give a case inputs and values that change its outputs.",
    )


def _effects(check: KernelCheck, case: GoldenCase, execute: Execute) -> list[Effect]:
    found = []

    def receive(_: str, observation: Observation) -> None:
        if isinstance(observation, Failure):
            raise MachineFault(observation.message)
        assert isinstance(observation, Effect)
        found.append(observation)

    positions, hashes = list(range(len(case.case.runs))), check.verdict(case).right_hashes
    work = check.simulations
    execute([work.uncached_task(EffectJob, case.keyed, positions, receive, hashes=hashes, budget=LARGE_BUDGET)])
    return found


def _finding(check: KernelCheck, message: str) -> Finding:
    return Finding(kind=Kind.WEAK_CASES, kernel=check.kernel, message=message, file=check.plan.file)
