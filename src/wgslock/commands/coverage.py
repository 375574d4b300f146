"""`coverage`. It needs neither an adapter nor golden records, and shares its simulations with the gate."""

from collections import Counter

from wgslock.base.errors import BadInput, plural
from wgslock.base.ledger import Ledger
from wgslock.cases.coverage import Coverage
from wgslock.cases.line_map import LineMap
from wgslock.gate.checks import selected_cases
from wgslock.gate.session import Session
from wgslock.golden.cases import GoldenKernel
from wgslock.model.findings import Outcome
from wgslock.model.observations import Extent
from wgslock.model.plan import Case, Plan
from wgslock.report.coverage_listing import listing
from wgslock.runner.simulation_work import SimulationWork


def run(session: Session) -> None:
    minimum, coverage, report = session.options.min or 0, Coverage(), session.report
    if minimum > 100:
        raise BadInput(f"`--min {minimum:g}` is out of range. Give a percentage up to 100.")
    for plan, cases in selected_cases(session, traced=True):
        with session.blame(plan.kernel):
            _measure(session, plan, cases, coverage)
    if not coverage.kernels:
        if not report.findings:
            raise BadInput("no selected kernel has a run, so there is no coverage. Select one that has cases.")
        return
    report.extras["coverage"] = coverage.section()
    session.show(listing(report.extras["coverage"]))
    report.fail(*coverage.shortfalls(minimum))


def _measure(session: Session, plan: Plan, cases: list[Case], coverage: Coverage) -> None:
    ledger = Ledger(session.project)
    golden = GoldenKernel(ledger, plan, accepting=True)
    keyed = [golden.case(case).keyed for case in cases]
    work = SimulationWork(session.project, plan, keyed, session.options, with_shared=True)
    session.execute(None, list(work.tasks(session.worker_count)), "simulated")
    if work.case_failures:
        name, failure = next(iter(work.case_failures.items()))
        raise BadInput(f"case `{name}`: {failure.message}", failure.file or plan.file, failure.line)
    simulations = [work.simulation(case, at) for case in keyed for at in range(len(case.case.runs))]
    extents = Counter(each.extent if each else Extent.NONE for each in simulations)
    notes = []
    if extents[Extent.NONE]:
        notes.append(f"{plural(extents[Extent.NONE], 'run')} not simulated, so not counted: `verify-golden` says why")
    files = coverage.add(LineMap(ledger, plan), work)
    if extents[Extent.SAMPLED] and any(file["never_executed"] for file in files.values()):
        notes.append("a sampled run counts only what its sampled workgroups reach; `--simulate all` counts the rest")
    counts = {extent.value: extents[extent] for extent in Extent}
    session.report.add(plan.kernel, Outcome(counts=counts, notes=notes, lines=files))
