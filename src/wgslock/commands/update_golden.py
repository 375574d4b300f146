"""`update-golden`: applies the gate's checks, and accepts each kernel that passes them."""

from functools import partial

from wgslock.cases.emptiness import emptiness
from wgslock.gate.building import build_kernels, plans_of
from wgslock.gate.captures import verify_captured
from wgslock.gate.checks import observe, open_check, report_validation
from wgslock.gate.session import Session
from wgslock.golden.accept import accept, remove_orphans
from wgslock.golden.kernel_check import KernelCheck
from wgslock.golden.outcome import outcome_of
from wgslock.golden.snapshot_renewal import SnapshotRenewal
from wgslock.gpu.adapters import Target, needs_validation
from wgslock.model.findings import Outcome
from wgslock.model.plan import Plan
from wgslock.runner.validation_work import ValidationWork, pipeline_uses


def run(session: Session) -> None:
    project, report = session.project, session.report
    project.select(session.options.targets)
    session.lock()
    built = build_kernels(session, to_verify=True)
    built = {name: each for name, each in built.items() if not each["outcome"]["findings"]}
    plans = plans_of(session, built)
    checks = _check(session, list(plans.values()))
    for name, plan in plans.items():
        if plan.captured:
            verify_captured(session, name, built[name])
    report.fail_unused_known()
    _refuse_empty_cases(session, checks)
    failed = {finding.get("kernel") for finding in report.findings}
    for name, plan in plans.items():
        if name in failed:
            report.add(name, Outcome(notes=[f"refused: nothing of this kernel was written to {project.golden}/"]))
            continue
        with session.blame(name):
            report.add(name, Outcome(notes=accept(project, plan, built[name], checks.get(name))))
    if not session.options.targets and not report.findings:  # a kernel that failed may be a removed one, renamed
        report.notes += [f"removed {file}, whose kernel is gone" for file in remove_orphans(project)]


def _check(session: Session, plans: list[Plan]) -> dict[str, KernelCheck]:
    """Validate and execute, and report both. A locked kernel has no check."""
    by_target: dict[Target, list[KernelCheck]] = {}
    for plan in plans:
        if not plan.locked:
            (target,) = session.targets(plan.runtime)
            with session.blame(plan.kernel):
                check = open_check(session, plan, [case for case in plan.cases if case.runs], target, accepting=True)
                by_target.setdefault(target, []).append(check)
    validations = [
        ValidationWork(session.project, plan, pipeline_uses(plan), session.options, with_shared=False)
        for plan in plans
        if needs_validation(plan.runtime)
    ]
    checks, unvalidated = {}, validations
    for target, group in by_target.items():
        group = [_with_new_snapshots(session, target, c) if c.plan.uses_snapshots else c for c in group]
        observe(session, target, group, unvalidated)
        unvalidated = []
        for check in group:
            session.report.add(check.kernel, outcome_of(check), target.label)
            checks[check.kernel] = check
    observe(session, None, [], unvalidated)
    for work in validations:
        report_validation(session, work)
    return checks


def _refuse_empty_cases(session: Session, checks: dict[str, KernelCheck]) -> None:
    """Only of kernels that have no records yet, so that one which was accepted before still is."""
    failed = {finding.get("kernel") for finding in session.report.findings}
    for name, check in checks.items():
        if name not in failed and not check.golden.records:
            with session.blame(name):
                if finding := emptiness(check, partial(session.execute, None, verb="tried"), session.worker_count):
                    session.report.fail(finding)


def _with_new_snapshots(session: Session, target: Target, check: KernelCheck) -> KernelCheck:
    renewal = SnapshotRenewal(check)
    observe(session, target, [renewal.against_old])
    tasks = renewal.tasks()
    while tasks:
        session.execute(target, tasks)
        tasks = renewal.other_runs()
    session.report.add(check.kernel, Outcome(notes=renewal.notes))
    return renewal.against_new()
