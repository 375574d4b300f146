"""`explore`: looks for a case that fails, and that nobody wrote."""

import itertools
from contextlib import closing
from fnmatch import fnmatchcase

from wgslock.base.errors import BadInput
from wgslock.base.ledger import Ledger
from wgslock.cases.exploring.own_cases import own_cases
from wgslock.cases.exploring.planning import CasePlanner
from wgslock.cases.exploring.search import DEFAULT_COUNT, DEFAULT_MAX_MIB, Exploration
from wgslock.cases.exploring.summary import exploration_outcome
from wgslock.cases.exploring.trials import Trials
from wgslock.gate.checks import leave_out_capture
from wgslock.gate.exploring import ScratchGate, scratch_session
from wgslock.gate.session import Session
from wgslock.kernels.reading.kernel import read_kernel
from wgslock.report.case_listing import format_case
from wgslock.report.terminal import Progress


def run(session: Session) -> None:
    scratch = scratch_session(session)
    for name in session.project.select(session.options.targets):
        with session.blame(name):
            _explore_kernel(session, scratch, name)
    sections = session.report.extras.get("explore", {}).values()
    if not session.report.findings and not any(section["tried"] for section in sections):
        raise BadInput(
            "no new case could be tried. Select a kernel and a case that pass `wgslock verify-golden`, "
            "and whose right outputs are finite."
        )


def _explore_kernel(session: Session, scratch: Session, name: str) -> None:
    options, ledger = session.options, Ledger(session.project)
    kernel = read_kernel(ledger, name, session.project.kernels()[name])
    if kernel.spec.capture:
        leave_out_capture(session, name)
        return
    taken = {entry.spec.name for entry in kernel.cases}
    new_name = next(each for number in itertools.count(1) if (each := f"explored_{number}") not in taken)
    own = own_cases(ledger, kernel, new_name)
    patterns = options.case or ["*"]
    starts = [each for each in own if any(each.case.name == p or fnmatchcase(each.case.name, p) for p in patterns)]
    if not starts:
        return
    planner = CasePlanner(ledger, kernel)
    gate = ScratchGate(scratch, planner)
    count, seed = options.case_count or DEFAULT_COUNT, options.seed or 1
    exploration = Exploration(Trials(planner, gate), own, seed, options.max_mib or DEFAULT_MAX_MIB)
    with closing(Progress(f"{name}: explored", count, "case", quiet=session.quiet)) as progress:
        failure = exploration.first_failure(starts, count, progress.advance)
    case = format_case(failure.trial.planned.raw) if failure else None
    if case:
        session.show(f"# This case fails. Add it under `cases` in {kernel.place.file}:\n{case}\n")
    section = {"seed": seed, "tried": exploration.tried, "outside": exploration.outside, "case": case}
    session.report.extras.setdefault("explore", {})[name] = section
    session.report.add(name, exploration_outcome(exploration, failure), gate.target.label)
