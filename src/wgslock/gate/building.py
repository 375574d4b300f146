"""Brings the build folders up to date, loads their plans, and checks them for drift."""

from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from wgslock.base.errors import MachineFault, Problem
from wgslock.base.git import commit_of
from wgslock.base.project import RENDER_MARKER, ProjectConfig
from wgslock.build import folder
from wgslock.build.freshness import Built, build_stamp, restamp
from wgslock.build.parallel import build_all, build_one
from wgslock.gate.session import Session
from wgslock.golden import drift
from wgslock.kernels.misplaced import misplaced_kernels
from wgslock.model.findings import Outcome, finding_of
from wgslock.report.terminal import Progress

if TYPE_CHECKING:
    from wgslock.model.plan import Plan


_ACCEPTED_BYTES_PER_SECOND = 5_000  # roughly: a record or a digest has 100 bytes, and its run takes 20 ms


def _seconds_to_verify(project: ProjectConfig, names: Iterable[str]) -> float:
    """A guess that needs no plan, from the size of what was accepted."""
    files = (project.root / file for name in names for file in (project.records_file(name), project.digests_file(name)))
    return sum(file.stat().st_size for file in files if file.is_file()) / _ACCEPTED_BYTES_PER_SECOND


def build_kernels(session: Session, *, traced: bool = False, to_verify: bool = False) -> dict[str, Built]:
    """Bring the selected kernels up to date. Those that cannot be built are findings, and are left out.

    `traced` is for a command that goes on to count lines: it then need not plan a kernel again for its source map.
    With `to_verify`, workers start during the build.
    """
    project = session.project
    names, files, commit = project.select(session.options.targets), project.kernels(), commit_of(project.root)
    if session.options.no_cache:  # `capture` and `render` commands run again
        for marker in (RENDER_MARKER, *map(folder.capture_marker, names)):
            (project.state / marker).unlink(missing_ok=True)
    stamps = {name: build_stamp(project, name, files[name]) for name in names}
    gone = [] if session.options.targets else folder.leftover_folders(project, files)
    busy = gone or any(stamp.stale or stamp.value["commit"] != commit for stamp in stamps.values())
    if busy and session.lock():  # we waited, so the work may be done
        stamps = {name: build_stamp(project, name, files[name]) for name in names}
    results: dict[str, Built | Problem] = {}
    for name, stamp in stamps.items():
        if stamp.stale:
            session.why(name, f"building, because {stamp.stale}")
        elif stamp.value["commit"] != commit:
            session.why(name, "writing metadata.json, because it names the commit")
            results[name] = restamp(project, name, stamp, commit)
        else:
            results[name] = stamp.value
    if stale := {name: files[name] for name in names if name not in results}:
        if to_verify:
            session.expect_work(_seconds_to_verify(project, stale))
        with closing(Progress("built", len(stale), "kernel", quiet=session.quiet)) as progress:
            builds = build_all(project, stale, commit, session.options.jobs, traced=traced)
            for name, result in zip(stale, builds, strict=True):
                results[name] = result
                progress.advance()
    built = {}
    for name in names:
        if isinstance(result := results[name], Problem):
            session.report.add(name, Outcome(findings=[finding_of(result, name)]))
        else:
            session.report.add(name, result["outcome"])
            session.report.add(name, Outcome(counts={"written": result["written"]}))
            session.files_read.append(result["sources"])
            built[name] = result
    if not session.options.targets:
        session.report.fail(*misplaced_kernels(project))
    if not session.report.findings:  # a kernel that failed may be a removed one, renamed
        for name in gone:
            folder.remove(project, name)
            session.report.notes.append(f"removed {project.build}/{name}, whose kernel is gone")
    return built


def plan_of(session: Session, name: str, built: Built) -> "Plan":
    """A built kernel's plan. If the cache has lost it, the kernel is built again."""
    from wgslock.build.saved_plan import load_plan

    session.lock()
    if plan := load_plan(session.project, name, built["plan"]):
        return plan
    session.why(name, "building, because its cached plan is missing or damaged")
    result = build_one(session.project, name, session.project.kernels()[name], built["commit"])
    if isinstance(result, Problem):
        raise result
    if result["plan"] != built["plan"] or not (plan := load_plan(session.project, name, built["plan"])):
        raise MachineFault("its sources changed during the command. Run it again.")
    return plan


def plans_of(session: Session, built: dict[str, Built]) -> "dict[str, Plan]":
    plans = {}
    for name in built:
        with session.blame(name):
            plans[name] = plan_of(session, name, built[name])
    return plans


def check_drift(session: Session, built: dict[str, Built]) -> None:
    for name in built:
        with session.blame(name):
            session.report.fail(*drift.check_drift(session.project, name, built[name]))
    check_orphans(session)


def check_orphans(session: Session) -> None:
    if not session.options.targets:
        session.report.fail(*drift.orphan_findings(session.project))
