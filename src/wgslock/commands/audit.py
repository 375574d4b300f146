"""`audit`."""

import math

from wgslock.base.errors import BadInput, plural
from wgslock.cases.audit import MUTANT_BUDGET, Audit
from wgslock.cases.audit_summary import audit_outcome, audit_section
from wgslock.cases.candidates import SMALL_MIB, audited_cases
from wgslock.gate.checks import observe, open_check, selected_cases
from wgslock.gate.session import Session
from wgslock.golden.outcome import outcome_of
from wgslock.model.findings import Outcome
from wgslock.model.plan import Case, Plan


def run(session: Session) -> None:
    session.expect_work(0)
    for plan, cases in selected_cases(session, traced=True):
        with session.blame(plan.kernel):
            _audit_kernel(session, plan, cases)
    sections = session.report.extras.get("audit", {}).values()
    if not session.report.findings and not any(section["mutants"] for section in sections):
        raise BadInput("no selected run has an operator, bound or barrier to mutate. Select another kernel or case.")


def _audit_kernel(session: Session, plan: Plan, cases: list[Case]) -> None:
    options, report = session.options, session.report
    max_mib, small = options.max_mib or SMALL_MIB, audited_cases(plan, cases, options.max_mib)
    if not small:
        raise BadInput(f"every case is larger than {max_mib:g} MiB. Add a small one, or raise `--max-mib`.")
    (target,) = session.targets(plan.runtime)
    check = open_check(session, plan, small, target)
    observe(session, target, [check])
    outcome = outcome_of(check)
    report.add(plan.kernel, outcome, target.label)
    if outcome["findings"]:
        report.add(plan.kernel, Outcome(notes=["not audited: it must pass `verify-golden` first"]))
        return
    audit = Audit(check, options.timeout, math.inf if options.simulate else MUTANT_BUDGET)
    audit.run(lambda tasks: session.execute(None, tasks, "tried", noun="mutant"), session.worker_count)
    section = report.extras.setdefault("audit", {})[plan.kernel] = audit_section(audit)
    for each in section["survivors"]:
        hint = "" if each["runs"] else "; no run takes the path that it changes"
        if each["tried"] < each["runs"]:
            hint = f"; tried on {each['tried']:,} of the {each['runs']:,} runs that reach it"
        session.show(f"{each['file']}:{each['line']}: no case catches: {each['change']}{hint}\n    {each['text']:.160}")
    report.add(plan.kernel, audit_outcome(plan.kernel, audit, options.min_killed))
    if any(each["tried"] < each["runs"] for each in section["survivors"]):
        report.add(plan.kernel, Outcome(notes=["`--simulate all` tries each survivor on every run that reaches it"]))
    if left_out := len(cases) - len(small):
        report.add(plan.kernel, Outcome(notes=[f"{plural(left_out, 'case')} over {max_mib:g} MiB left out"]))
