"""Opens a kernel's checks, and has the workers observe what they lack."""

from collections.abc import Collection, Sequence

from wgslock.base.errors import plural
from wgslock.base.ledger import Ledger
from wgslock.gate import remembered
from wgslock.gate.building import build_kernels, plans_of
from wgslock.gate.first_failure import show_first_failure
from wgslock.gate.session import Session
from wgslock.golden.cases import GoldenKernel
from wgslock.golden.kernel_check import KernelCheck
from wgslock.golden.validation import validation_outcome
from wgslock.gpu.adapters import Target
from wgslock.kernels.planning.filters import check_filters, narrowed
from wgslock.model.findings import Outcome
from wgslock.model.plan import Case, Plan
from wgslock.runner.reasons import reasons, save_history, simulation_reasons
from wgslock.runner.tasks import Task
from wgslock.runner.validation_work import ValidationWork, validation_tasks

_MANY_RUNS = 1_000  # after simulating this many, the workers are replaced if the software driver comes next


def selected_cases(session: Session, *, traced: bool = False) -> list[tuple[Plan, list[Case]]]:
    """Build, and return each kernel that has runs which the filters match, with the cases of those runs."""
    plans = plans_of(session, build_kernels(session, traced=traced))
    check_filters(plans.values(), session.options)
    session.report.partial |= session.options.narrowed
    for plan in plans.values():
        if plan.captured:
            leave_out_capture(session, plan.kernel)
    return [(plan, cases) for plan in plans.values() if (cases := narrowed(plan, session.options))]


def leave_out_capture(session: Session, kernel: str) -> None:
    note = "left out: this command needs cases, and a `capture` kernel has none. `verify-golden` checks its dispatches"
    session.report.add(kernel, Outcome(notes=[note]))


def open_check(
    session: Session,
    plan: Plan,
    cases: list[Case],
    target: Target,
    *,
    accepting: bool = False,
    proved: Collection[str] = (),
) -> KernelCheck:
    ledger = Ledger(session.project)
    session.files_read.append(ledger.files)
    golden = GoldenKernel(ledger, plan, accepting=accepting)
    return KernelCheck(golden, [golden.case(case) for case in cases], target, session.options, proved)


def observe(
    session: Session, target: Target | None, checks: Sequence[KernelCheck], validations: Sequence[ValidationWork] = ()
) -> None:
    """Observe all that these lack. `target` is the checks' adapter, if they need one."""
    for check in checks:
        if not check.is_complete():
            remembered.forget_passes(session.project, check.kernel)  # a new observation may overturn an old pass
    for work in validations:
        if missing := work.missing():
            remembered.forget_validation(session.project, work.plan.kernel)
            session.why(work.plan.kernel, f"validating {plural(len(missing), 'pipeline')} with no saved result")
    simulate(session, target, checks, validation_tasks(validations, session.worker_count))
    if session.options.why:
        for check in checks:
            for reason in reasons(check.work):
                session.why(check.kernel, reason)
    session.execute(target, [task for check in checks for task in check.work.tasks(session.worker_count)])
    session.execute(target, [task for check in checks for task in check.diagnosis_tasks()], "examined")
    session.execute(target, [task for check in checks for task in check.writer_tasks()], "traced")
    for check in checks:
        save_history(check.work)


def simulate(
    session: Session, target: Target | None, checks: Sequence[KernelCheck], beside: Sequence[Task] = ()
) -> None:
    """This comes before the device, since it decides which runs need guards, and which the adapter can execute.

    `beside` holds other tasks, which are executed along with the simulations.
    """
    if session.options.why:
        for check in checks:
            for reason in simulation_reasons(check.simulations):
                session.why(check.kernel, reason)
    if session.shows_first_failure:
        show_first_failure(session, target, checks)
    for _ in range(2):  # a sampled run that turns out to have no other executor is simulated again, whole
        tasks = [task for check in checks for task in check.simulations.tasks(session.worker_count)]
        session.execute(target, [*tasks, *beside], "simulated")
        if not tasks:
            return
        beside = ()
        for check in checks:
            check.apply_simulations()
        if sum(task.runs for task in tasks) > _MANY_RUNS and target and target.pinned:
            session.pool.close()  # a software driver needs the memory that these workers' compiled shaders fill


def report_validation(session: Session, work: ValidationWork) -> Outcome:
    """Call this after the kernel's runs are reported, so that a shader which they blame is not blamed twice."""
    kernel = work.plan.kernel
    reported = [each for each in session.report.findings if each.get("kernel") == kernel]
    outcome = validation_outcome(work, reported, waived=session.report.kernel(kernel).get("known", ()))
    session.report.add(kernel, outcome)
    return outcome
